package session

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/goproxool/proxool/internal/dialect"
)

// lib/pq, pgx and go-sql-driver answer a cancelled context by dropping the connection,
// and MySQL's leaves the statement running. So they never see the context. When
// it ends we give the statement a moment to finish, then cancel it on the
// server, and only if that brings no answer soon do we cut the socket.
const (
	cancelAfter = 2 * time.Millisecond
	cancelAgain = 20 * time.Millisecond // a cancel that overtakes its statement is ignored
	cancelGrace = 100 * time.Millisecond
	maxGrace    = 500 * time.Millisecond
)

// graceAfter allows for a distant server. A cancellation takes about as long as
// a dial, and would otherwise cost its connection every time.
func graceAfter(dial time.Duration) time.Duration { return min(max(cancelGrace, dial*3/2), maxGrace) }

// watch follows the contexts of one call.
type watch struct {
	session *Session
	gentle  bool // false for a commit or rollback, which must not be told to stop
	stops   [2]func() bool
	sent    atomic.Bool // a cancellation went, or may have gone, to the server

	mu       sync.Mutex
	over     bool
	cause    error
	cut      bool
	ended    chan struct{} // closed when the call is over
	finished chan struct{} // closed when nothing more will be sent
	err      error         // of the cancellation; readable once finished
}

func (w *watch) follow(i int, ctx context.Context) {
	if ctx.Done() != nil {
		w.stops[i] = context.AfterFunc(ctx, func() {
			if errors.Is(context.Cause(ctx), ErrQueryTimeout) {
				w.fire(ErrQueryTimeout)
			} else {
				w.fire(ctx.Err())
			}
		})
	}
}

func (w *watch) fire(cause error) {
	s := w.session
	w.mu.Lock()
	if w.over || w.cause != nil {
		w.mu.Unlock()
		return
	}
	w.cause, w.ended, w.finished = cause, make(chan struct{}), make(chan struct{})
	s.factory.background.Add(1)
	w.mu.Unlock()
	defer s.factory.background.Done()
	defer close(w.finished)

	grace := time.AfterFunc(s.grace, w.cutSocket)
	defer grace.Stop()
	for pause := cancelAfter; w.gentle && w.err == nil; pause = cancelAgain {
		select {
		case <-w.ended:
			return
		case <-time.After(pause):
		}
		if !w.ifRunning(func() { w.sent.Store(true) }) {
			return
		}
		w.err = s.tellServer(s.link.Cancel)
	}
	<-w.ended
}

func (w *watch) ifRunning(f func()) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.over || w.cut {
		return false
	}
	f()
	return true
}

func (w *watch) cutSocket() {
	w.ifRunning(func() {
		w.cut = true
		close(w.ended)
		_ = w.session.link.Socket.Close()
	})
}

// stop ends the watch, and says whether it cut the socket and what ended the call's context, if anything did. It may be called twice.
func (w *watch) stop() (cut bool, cause error) {
	for _, stop := range w.stops {
		if stop != nil {
			stop()
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.over && !w.cut && w.cause != nil {
		close(w.ended)
	}
	w.over = true
	return w.cut, w.cause
}

func (s *Session) tellServer(order func(context.Context, dialect.Sibling) error) error {
	ctx, cancel := context.WithTimeout(s.factory.life, s.settings().ConnectTimeout)
	defer cancel()
	return order(ctx, s.sibling)
}

// awaitCancellation makes sure that a cancellation meant for an earlier
// statement cannot hit the next, by waiting for it and giving it a ping to hit instead.
func (s *Session) awaitCancellation(ctx context.Context) error {
	w := s.cancelling
	if w == nil {
		return nil
	}
	select {
	case <-w.finished:
	case <-ctx.Done():
		return ctx.Err()
	}
	s.cancelling = nil
	if s.lost = w.err; s.lost == nil {
		ctx, cancel := s.withGrace(ctx)
		defer cancel()
		s.lost = s.within(ctx, s.settings().ValidationTimeout, s.link.Ping)
	}
	return s.lost
}

// withGrace returns a context that ends a grace after ctx. It is for the pool's
// own checks, which a caller's short deadline must not turn into a lost connection.
func (s *Session) withGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	later, cancel := context.WithCancel(context.Background())
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(s.grace, cancel) })
	return later, func() {
		stop()
		cancel()
	}
}

// stopOnServer stops what a cut connection left running, and returns once that has been tried or has had its time.
// A cancel can overtake its statement, so it is repeated until gone is closed.
func (s *Session) stopOnServer(ctx context.Context, gone <-chan struct{}) {
	tried := make(chan struct{})
	s.factory.background.Go(func() {
		if s.link.Kill != nil {
			_ = s.tellServer(s.link.Kill) // nothing more can be done
			close(tried)
			return
		}
		err := s.tellServer(s.link.Cancel)
		for close(tried); err == nil; err = s.tellServer(s.link.Cancel) {
			select {
			case <-gone:
				return
			case <-time.After(cancelAgain):
			}
		}
	})
	select {
	case <-tried:
		return
	case <-ctx.Done():
	}
	// A server that takes a side connection is slow, not gone. Freeing the slot now would pile sessions on it.
	if s.factory.side.open.Load() {
		select {
		case <-tried:
		case <-time.After(s.settings().ValidationTimeout):
		}
	}
}
