package session

import (
	"context"
	"crypto/tls"
	"database/sql/driver"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/dialect"
	"github.com/goproxool/proxool/internal/dsn"
)

var errNotWritable = errors.New("proxool: the server accepts no writes, and requireWritable is set")

// setupError is a fault in the definition or the login, not in the network or the server.
type setupError struct{ error }

func (e setupError) Unwrap() error { return e.error }

// Open dials the pool's URLs in order. With an error it says whether waiting could not cure it.
func (f *Factory) Open(ctx context.Context) (_ *Session, rejected bool, _ error) {
	o := f.origin.Load()
	var errs []error
	rejected = true
	for i := range o.urls {
		s, err := f.open(ctx, o, i)
		if err == nil {
			why := s.cache.whyOff(s)
			f.cacheOff.Store(&why)
			return s, false, nil
		}
		rejected = rejected && isRejection(err)
		errs = append(errs, err)
		if ctx.Err() != nil {
			break
		}
	}
	if len(errs) == 1 {
		return nil, rejected, errs[0]
	}
	return nil, rejected, errors.Join(errs...)
}

func isRejection(err error) bool {
	if scrubbed, ok := errors.AsType[scrubbedError](err); ok {
		return scrubbed.rejection
	}
	_, setup := errors.AsType[setupError](err)
	_, badDSN := errors.AsType[dialect.BadDSN](err)
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	return setup || badDSN || badCertificate || dialect.Rejected(err)
}

// open dials one URL. The dial runs on a goroutine of its own, so that a driver
// or a credentials function that ignores its context cannot keep the slot.
func (f *Factory) open(ctx context.Context, o *origin, index int) (*Session, error) {
	timeout := f.settings.Load().ConnectTimeout
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	type outcome struct {
		s   *Session
		err error
	}
	done, abandoned := make(chan outcome), make(chan struct{})
	go func() {
		var out outcome
		out.s, out.err = f.connect(ctx, o, index)
		select {
		case done <- out:
		case <-abandoned:
			if out.s != nil {
				out.s.Close()
			}
		}
	}()

	var out outcome
	select {
	case out = <-done:
	case <-ctx.Done():
		select {
		case out = <-done:
		case <-time.After(cancelGrace):
			close(abandoned)
			out.err = ctx.Err()
		}
	}
	if out.err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return nil, fmt.Errorf("proxool: no connection within connectTimeout (%v): %w", timeout, out.err)
	}
	return out.s, out.err
}

func (f *Factory) connect(ctx context.Context, o *origin, index int) (s *Session, err error) {
	var login definition.Credentials
	defer func() {
		if r := recover(); r != nil {
			err = setupError{fmt.Errorf("proxool: panic while connecting: %v", r)}
		}
		if err == nil {
			return
		}
		if s != nil {
			s.Close()
		}
		s, err = nil, scrub(err, append(dsn.Secrets(o.urls[index], o.Options), login.Password))
	}()

	var name string
	if o.Connector == nil {
		if login, err = o.login(ctx); err != nil {
			return nil, err
		}
		if name, err = dsn.Native(o.Driver, o.urls[index], login.User, login.Password, o.Options); err != nil {
			return nil, setupError{err}
		}
	}
	began := time.Now()
	link, err := o.source.Connect(ctx, name)
	if err != nil {
		return nil, err
	}
	s = newSession(f, o, index, link)
	if err := s.bounded(ctx, s.setUp); err != nil {
		return s, err
	}
	s.grace = graceAfter(time.Since(began))
	if f.settings.Load().TestOnConnect {
		return s, s.Test(ctx)
	}
	return s, nil
}

func (o *origin) login(ctx context.Context) (definition.Credentials, error) {
	login := definition.Credentials{User: o.User, Password: o.Password}
	if o.Credentials != nil {
		given, err := o.Credentials(ctx)
		if err != nil {
			return login, fmt.Errorf("proxool: credentials: %w", err)
		}
		if login.Password = given.Password; given.User != "" {
			login.User = given.User
		}
	} else if o.PasswordFile != "" {
		content, err := os.ReadFile(o.PasswordFile)
		if err != nil {
			return login, setupError{fmt.Errorf("proxool: passwordFile: %w", err)}
		}
		login.Password = strings.TrimRight(strings.TrimPrefix(string(content), "\ufeff"), "\r\n")
	}
	return login, nil
}

// setUp readies a new connection.
func (s *Session) setUp(ctx context.Context) error {
	undo := s.link.NameNothing() // until the probe has ruled out a pooler
	defer func() {
		if s.mayName() {
			undo()
		}
	}()
	if err := s.link.Run(ctx, s.origin.InitSQL...); err != nil {
		return err
	}
	// A server that only speaks the same protocol may not know the question.
	// Then nothing that depends on the answer is done.
	if err := s.link.Dialect.Probe(ctx, s.link); err != nil && (s.origin.RequireWritable || s.isFatal(err)) {
		return err
	}
	if s.origin.RequireWritable && s.link.ReadOnly {
		return errNotWritable
	}
	return s.link.Run(ctx, s.link.Dialect.Defaults(s.origin.Isolation, s.origin.ReadOnly)...)
}

// scrubbedError is a dial error that could not be passed on as it was.
type scrubbedError struct {
	text      string
	rejection bool
}

func (e scrubbedError) Error() string { return e.text }

// scrub keeps secrets out of a dial error, and ErrBadConn too, for which
// database/sql would wait all over again.
func scrub(err error, secrets []string) error {
	text := err.Error()
	// A server never repeats a password, so one in its message is there by
	// chance, as when it is also the user's name. Masking that would give it away.
	if dialect.Codes(err) == nil {
		for _, secret := range secrets {
			if secret != "" {
				text = strings.NewReplacer(secret, dsn.Masked, url.QueryEscape(secret), dsn.Masked, url.PathEscape(secret), dsn.Masked).Replace(text)
			}
		}
	}
	if text == err.Error() && !errors.Is(err, driver.ErrBadConn) {
		return err
	}
	return scrubbedError{text, isRejection(err)}
}
