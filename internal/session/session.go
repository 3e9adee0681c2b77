package session

import (
	"context"
	"database/sql/driver"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/dialect"
	"github.com/goproxool/proxool/internal/socket"
	"github.com/goproxool/proxool/internal/sqltext"
	"github.com/goproxool/proxool/listeners"
)

// Session is one real connection. Only Abort, Activity, LastSQL and AddCounters may be
// called while another of its methods runs.
type Session struct {
	factory   *Factory
	origin    *origin
	url       int
	link      *dialect.Link
	checker   driver.NamedValueChecker
	failovers uint32        // the factory's count when it was opened
	grace     time.Duration // how long a cancelled call has to end
	cache     cache
	recent    *recent // for SQLite

	life    context.Context // ends with Abort
	kill    context.CancelFunc
	aborted atomic.Bool
	orphans atomic.Int32 // see Close
	last    atomic.Pointer[sqltext.Text]

	commits, rollbacks, hits, misses atomic.Uint64

	// What the borrower has done.
	effects  sqltext.Effect
	stateful bool // state was left, under resetSession: never
	used     bool
	tx       *transaction
	cursors  []*Cursor
	copying  driver.Stmt
	copied   bool // the COPY has had its last row, so the driver has stopped reading in the background

	// What has gone wrong.
	lost        error  // why it is of no more use
	unsent      bool   // the call that lost it cannot have run
	cut         bool   // a statement may still be running on the server
	inDriver    bool   // left set by a panic
	watching    *watch // the latest call's, which a panic leaves running
	cancelling  *watch // a cancellation that may still be on its way
	interrupted bool   // a statement of its transaction has an unknown outcome
	refused     bool   // a write met a read-only error
}

func newSession(f *Factory, o *origin, url int, link *dialect.Link) *Session {
	s := &Session{factory: f, origin: o, url: url, link: link, failovers: f.failovers.Load()}
	s.checker, _ = link.Conn.(driver.NamedValueChecker)
	s.life, s.kill = context.WithCancel(context.Background())
	return s
}

func (s *Session) settings() *definition.Pool { return s.factory.settings.Load() }

// Classify returns the verdict on a statement in this session's dialect.
func (s *Session) Classify(query string) *sqltext.Text {
	if last := s.last.Load(); last != nil && last.SQL == query {
		return last
	}
	return sqltext.Of(s.link.Syntax, query)
}

// Syntax returns the session's SQL dialect.
func (s *Session) Syntax() sqltext.Syntax { return s.link.Syntax }

// Lend begins a borrower's use. It reports false if the connection has died
// while it was idle, which costs no round trip to find out.
func (s *Session) Lend(ctx context.Context) bool {
	s.used = false
	var err error
	switch {
	case !s.link.Dialect.Valid(s.link):
		err = driver.ErrBadConn
	case s.link.Socket != nil:
		if sign := s.link.Socket.Peek(); sign == socket.Dead {
			err = driver.ErrBadConn
		} else if sign == socket.Pending {
			ctx, cancel := s.withGrace(ctx)
			err = s.Test(ctx)
			cancel()
		}
	default:
		if resetter, ok := s.link.Conn.(driver.SessionResetter); ok {
			if err = resetter.ResetSession(ctx); !errors.Is(err, driver.ErrBadConn) {
				err = nil // as database/sql does
			}
		}
	}
	if err != nil {
		s.lose(err)
	}
	return err == nil
}

// Unsent reports whether the connection is lost, and the call that found so cannot have run.
func (s *Session) Unsent() bool { return s.lost != nil && s.unsent }

// Panicked notes a panic in the middle of a call.
func (s *Session) Panicked() {
	if s.inDriver && s.lost == nil && !s.origin.memory {
		s.lost = errors.New("proxool: panic in the driver")
	}
	s.effects |= sqltext.OpensTx
}

// lose notes that the connection has failed by itself, as its siblings may have.
func (s *Session) lose(err error) {
	if s.lost == nil {
		s.lost = err
		s.factory.owner.Suspect()
	}
}

// isFatal reports whether the driver or the dialect gives the connection up after err.
func (s *Session) isFatal(err error) bool {
	return errors.Is(err, driver.ErrBadConn) || !s.link.Dialect.Valid(s.link) ||
		s.link.Socket != nil && s.link.Socket.Closed() ||
		!s.origin.memory && s.link.Dialect.Classify(err) == dialect.Fatal
}

// isFatalToUser applies the definition's own list of fatal errors.
func (s *Session) isFatalToUser(err error) bool {
	def := s.settings()
	return len(def.FatalCodes) > 0 && slices.ContainsFunc(dialect.Codes(err), func(code string) bool { return slices.Contains(def.FatalCodes, code) }) ||
		slices.ContainsFunc(def.FatalMessages, func(fragment string) bool { return strings.Contains(err.Error(), fragment) }) ||
		def.IsFatal != nil && def.IsFatal(err)
}

// bounded runs the pool's own work, and cuts the connection if ctx ends first.
func (s *Session) bounded(ctx context.Context, work func(context.Context) error) error {
	if sock := s.link.Socket; sock != nil {
		stop := context.AfterFunc(ctx, func() { _ = sock.Close() })
		err := work(context.Background())
		if !stop() {
			s.lost = ctx.Err()
			return s.lost
		}
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()
	return work(ctx)
}

func (s *Session) within(ctx context.Context, timeout time.Duration, work func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return s.bounded(ctx, work)
}

// Test pings the server, or runs the validation query.
func (s *Session) Test(ctx context.Context) error {
	def := s.settings()
	err := s.within(ctx, def.ValidationTimeout, func(ctx context.Context) error {
		s.cache.trim(s)
		if def.ValidationQuery == "" {
			return s.link.Ping(ctx)
		}
		if err := s.link.Run(ctx, def.ValidationQuery); err != nil || !s.link.ManualCommit {
			return err
		}
		return s.link.Dialect.Rollback(ctx, s.link)
	})
	if err != nil && def.ValidationQuery != "" && dialect.Codes(err) != nil && !s.isFatal(err) {
		s.factory.owner.BadTest(err)
	}
	if s.origin.memory && s.link.Dialect.Valid(s.link) {
		return nil // a new connection would be no better, and empty
	}
	return err
}

// Abort cuts short whatever the session is doing, for good.
func (s *Session) Abort() {
	s.aborted.Store(true)
	s.kill()
	if s.link.Socket != nil {
		_ = s.link.Socket.Close()
	}
}

// Activity returns the latest statement, masked unless the pool logs values.
func (s *Session) Activity() string {
	if text := s.last.Load(); text != nil && !s.settings().LogValues {
		return text.Masked()
	}
	return s.LastSQL()
}

// LastSQL returns the latest statement as it was sent.
func (s *Session) LastSQL() string {
	if text := s.last.Load(); text != nil {
		return text.SQL
	}
	return ""
}

// AddCounters adds the session's figures to totals.
func (s *Session) AddCounters(totals *listeners.Totals) {
	totals.Commits += s.commits.Load()
	totals.Rollbacks += s.rollbacks.Load()
	totals.CacheHits += s.hits.Load()
	totals.CacheMisses += s.misses.Load()
}

// How long Close waits for a server to let go of a session, and then for a MySQL
// server, which hangs up first, to stop counting it.
const (
	closeLinger = 250 * time.Millisecond
	mysqlLag    = time.Millisecond
)

// Close returns when the server has let go of the connection, or has had time to.
func (s *Session) Close() {
	sock, linger, strict := s.link.Socket, closeLinger, s.settings().Budget != ""
	if strict {
		linger = s.settings().ValidationTimeout
	}
	defer s.kill()
	s.releaseCalls()
	if sock == nil {
		s.closeDriver()
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), linger)
	defer cancel()
	stop := context.AfterFunc(ctx, func() { _ = sock.Close() })
	defer stop()

	// The values of open rows point into the driver's buffers. If their borrower
	// may still be reading them, the driver is closed by whichever of us is last.
	reading := len(s.cursors) > 0
	if !reading || !s.aborted.Load() || s.orphans.Add(1) == 2 {
		s.closeDriver()
	} else {
		s.link.Disown()
	}
	if (s.cut || reading) && s.link.Cancel != nil {
		gone := make(chan struct{})
		defer close(gone)
		s.stopOnServer(ctx, gone)
	}
	deadline, _ := ctx.Deadline()
	stop()
	if sock.Finish(time.Until(deadline)) && strict && s.link.Syntax == sqltext.MySQL {
		time.Sleep(mysqlLag)
	}
}

// releaseCalls stops following the contexts of what a borrower left open.
func (s *Session) releaseCalls() {
	if s.watching != nil {
		_, _ = s.watching.stop()
	}
	for _, c := range s.cursors {
		c.call.release()
	}
	if s.tx != nil {
		s.tx.release()
	}
}

func (s *Session) closeDriver() {
	// Without a socket to close, nothing else would free them.
	if s.link.Socket == nil {
		for _, c := range s.cursors {
			_ = c.closeDriver()
		}
		s.cache.closeAll()
	}
	_ = s.link.Close()
}
