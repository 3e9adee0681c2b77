package session

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"time"

	"github.com/goproxool/proxool/internal/dialect"
	"github.com/goproxool/proxool/internal/sqltext"
)

// ErrQueryTimeout is documented where the manager exports it.
var ErrQueryTimeout = fmt.Errorf("proxool: the statement ran past queryTimeout: %w", context.DeadlineExceeded)

var errInterrupted = errors.New("proxool: a statement of this transaction was cancelled, so it can only be rolled back")

// call is one use of the driver, from the first byte sent to the last row read.
type call struct {
	ctx      context.Context // for the driver
	timed    context.Context // the caller's with queryTimeout, if that is set
	watch    *watch
	cancels  [2]context.CancelFunc
	unlink   func() bool
	writes   uint64 // the socket's count when the statement was about to be sent
	harmless bool   // nothing that was sent could change anything
	quick    bool   // see looksQuick
}

// callKind says how a call is to be limited.
type callKind uint8

const (
	statement callKind = iota
	opening            // its context lasts as long as a transaction
	closing            // a commit or rollback
	raw                // the borrower drives the driver, under contexts of its own
)

// begin prepares c for a call under the caller's context.
func (s *Session) begin(ctx context.Context, c *call, kind callKind) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if s.lost == nil {
		if err := s.awaitCancellation(ctx); s.lost == nil && err != nil {
			return err
		}
	}
	switch {
	case s.lost != nil:
		return driver.ErrBadConn
	case s.interrupted && kind != closing:
		return errInterrupted
	}
	if timeout := s.settings().QueryTimeout; timeout > 0 && (kind == statement || kind == opening && s.link.Cancel != nil) {
		ctx, c.cancels[0] = context.WithTimeoutCause(ctx, timeout, ErrQueryTimeout)
		c.timed = ctx
	}

	switch {
	case kind == raw:
	case s.link.Cancel != nil || kind == closing && s.link.Socket != nil:
		c.ctx = context.Background()
		txCtx := c.ctx
		if s.link.ReadsContext {
			c.ctx = context.WithoutCancel(ctx)
		}
		if s.tx != nil && kind != closing && s.tx.ctx.Done() != ctx.Done() {
			txCtx = s.tx.ctx
		}
		if ctx.Done() != nil || txCtx.Done() != nil {
			c.watch = &watch{session: s, gentle: kind != closing}
			s.watching = c.watch
			c.watch.follow(0, ctx)
			c.watch.follow(1, txCtx)
		}
	case s.link.Socket != nil:
		c.ctx = ctx // Abort cuts the socket
	case c.quick:
		c.ctx = ctx
	case ctx == context.Background():
		c.ctx = s.life
	default:
		c.ctx, c.cancels[1] = context.WithCancel(ctx)
		c.unlink = context.AfterFunc(s.life, c.cancels[1])
	}
	s.used, s.inDriver = true, true
	s.aboutToSend(c)
	return nil
}

func (s *Session) aboutToSend(c *call) {
	if s.link.Socket != nil {
		c.writes = s.link.Socket.Writes()
	}
}

// release frees the call's contexts. It is safe to repeat, from any goroutine.
func (c *call) release() {
	if c.watch != nil {
		_, _ = c.watch.stop()
	}
	if c.unlink != nil {
		c.unlink()
	}
	for _, cancel := range c.cancels {
		if cancel != nil {
			cancel()
		}
	}
}

// end finishes a call, and returns the error that its caller should get.
func (s *Session) end(c *call, err error) error {
	err = s.judge(c, err)
	c.release()
	return err
}

// judge works out what the end of a call means for the session and for its caller.
func (s *Session) judge(c *call, err error) error {
	s.inDriver = false
	if err == nil && c.watch == nil {
		return nil
	}
	if c.watch != nil {
		err = s.judgeCancellation(c.watch, err)
	}
	if err == nil {
		return nil
	}
	timedOut := c.timed != nil && errors.Is(context.Cause(c.timed), ErrQueryTimeout)
	switch {
	case s.lost != nil:
	case s.aborted.Load():
		s.lost, s.cut = err, true
	case s.isFatal(err):
		if c.ctx.Err() != nil {
			s.lost = err // the driver's way of cancelling, which says nothing about its siblings
			break
		}
		s.unsent = c.harmless || s.wroteNothing(c, err)
		s.lose(err)
	case s.link.Dialect.Classify(err) == dialect.ReadOnly && (s.tx == nil || !s.tx.readOnly):
		s.refused = true
	}
	if s.lost == nil && !s.origin.memory && s.isFatalToUser(err) {
		s.lost = err
	}
	switch {
	case timedOut:
		return ErrQueryTimeout
	case !errors.Is(err, driver.ErrBadConn) || s.unsent:
		return err
	case c.ctx.Err() != nil:
		return c.ctx.Err()
	}
	return ErrOutcomeUnknown
}

func (s *Session) wroteNothing(c *call, err error) bool {
	if sock := s.link.Socket; sock != nil && !sock.Adopted() {
		return sock.Writes() == c.writes
	}
	return s.link.HonestBadConn && errors.Is(err, driver.ErrBadConn)
}

func (s *Session) judgeCancellation(w *watch, err error) error {
	cut, cause := w.stop()
	switch {
	case cut:
		s.lost, s.cut = cause, w.gentle
		if err == nil {
			return nil
		}
		s.factory.owner.Suspect() // it did not answer
		if !w.gentle {
			return fmt.Errorf("%w: %w", ErrOutcomeUnknown, cause)
		}
		return cause
	case w.sent.Load():
		s.cancelling = w
		if s.link.CancelUnclear {
			s.interrupted = s.inTransaction()
			return cause
		}
		if s.link.ReadsContext && err != nil && s.link.Dialect.Classify(err) == dialect.Cancelled {
			return cause
		}
	}
	return err
}

// Ping checks the connection for its borrower.
func (s *Session) Ping(ctx context.Context) error {
	c := call{harmless: true}
	used := s.used
	if err := s.begin(ctx, &c, statement); err != nil {
		return err
	}
	if s.used = used; !used {
		s.last.Store(nil)
	}
	return s.end(&c, s.link.Ping(c.ctx))
}

// Raw hands the driver's own connection to f. What f does cannot be seen, so the worst is assumed.
func (s *Session) Raw(f func(driver.Conn) error) error {
	var c call
	if err := s.begin(context.Background(), &c, raw); err != nil {
		return err
	}
	s.last.Store(nil)
	s.note(sqltext.Dirty | sqltext.OpensTx | sqltext.Flushes)
	err := f(s.link.Conn)
	s.inDriver = false
	c.release()
	if errors.Is(err, driver.ErrBadConn) || !s.link.Dialect.Valid(s.link) {
		s.lost = driver.ErrBadConn
	}
	return err
}

// pause waits for d, unless ctx ends first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
