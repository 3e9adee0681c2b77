package session

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/goproxool/proxool/internal/dialect"
)

// sideLinger spares a burst of cancellations a dial for each.
const sideLinger = 500 * time.Millisecond

// side is the one connection that a pool may briefly have beyond its limit, for
// what no pooled connection can do: to KILL a MySQL statement when all of them
// are busy, and to see whether a new session could write.
type side struct {
	once      sync.Once
	turn      chan struct{} // a lock that can be given up on; guards the next two
	session   *Session
	expire    *time.Timer
	open      atomic.Bool
	scoutedAt atomic.Int64
}

func (sd *side) lock(ctx context.Context) error {
	sd.once.Do(func() { sd.turn = make(chan struct{}, 1) })
	select {
	case sd.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (sd *side) unlock() { <-sd.turn }

func (sd *side) close() {
	_ = sd.lock(context.Background())
	defer sd.unlock()
	sd.closeLocked()
}

func (sd *side) closeLocked() {
	if sd.session != nil {
		sd.expire.Stop()
		sd.session.Close()
		sd.session = nil
		sd.open.Store(false)
	}
}

// sibling implements [dialect.Sibling], with a connection of the pool's own where it can.
// A try that got no answer may yet take effect, so it is an error even if the next succeeds.
func (s *Session) sibling(ctx context.Context, work func(context.Context, *dialect.Link) error) (err error) {
	f, sd := s.factory, &s.factory.side
	var unanswered error
	defer func() { err = cmp.Or(err, unanswered) }()
	err = dialect.ErrOtherServer
	on := func(other *Session) {
		err = other.within(ctx, s.settings().ValidationTimeout, func(ctx context.Context) error { return work(ctx, other.link) })
		if err != nil && other.isFatal(err) {
			other.lost, unanswered = err, err
		}
	}
	if !sd.open.Load() && f.owner.WithSpare(ctx, on) && err == nil {
		return nil
	}

	if err := sd.lock(ctx); err != nil {
		return err
	}
	defer sd.unlock()
	if sd.session != nil {
		if on(sd.session); err == nil {
			sd.expire.Reset(sideLinger)
			return nil
		}
		sd.closeLocked()
	}
	if sd.session, err = f.open(ctx, s.origin, s.url); err != nil {
		return err
	}
	sd.open.Store(true)
	sd.expire = time.AfterFunc(sideLinger, sd.close)
	if on(sd.session); errors.Is(err, dialect.ErrOtherServer) || s.settings().Budget != "" {
		sd.closeLocked()
	}
	return err
}
