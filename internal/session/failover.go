package session

import (
	"context"
	"time"

	"github.com/goproxool/proxool/listeners"
)

// scoutEvery is how often writes to a replica may make us look for a primary behind the same URL.
const scoutEvery = time.Second

// checkFailover follows a read-only error. It replaces the pool's sessions only
// if this one is read-only in itself, and a new one might not be.
func (s *Session) checkFailover(ctx context.Context) (listeners.Reason, error) {
	f, wasReadOnly := s.factory, s.link.ReadOnly
	if s.origin.ReadOnly || s.stateful {
		return "", nil
	}
	if err := s.bounded(ctx, func(ctx context.Context) error { return s.link.Dialect.Probe(ctx, s.link) }); err != nil {
		if s.isFatal(err) {
			return listeners.ReasonBroken, err
		}
		return "", nil
	}
	switch {
	case !s.link.ReadOnly:
		return "", nil
	case wasReadOnly && s.settings().Budget != "":
		// A budget has no room for a scout, so this session's successor is one.
		if f.side.mayScout(f.clock.Now()) {
			return listeners.ReasonFailover, nil
		}
		return "", nil
	case wasReadOnly && !f.side.scout(ctx, s):
		return "", nil
	}
	s.declareFailover()
	return listeners.ReasonFailover, nil
}

// declareFailover has the pool's sessions replaced, once for all that were opened before.
func (s *Session) declareFailover() {
	if f := s.factory; f.failovers.CompareAndSwap(s.failovers, s.failovers+1) {
		f.owner.FailedOver()
	}
}

func (sd *side) mayScout(now time.Duration) bool {
	last := sd.scoutedAt.Load()
	return now-time.Duration(last) >= scoutEvery && sd.scoutedAt.CompareAndSwap(last, int64(now))
}

// scout reports whether a session opened now could write, though s cannot.
func (sd *side) scout(ctx context.Context, s *Session) bool {
	f := s.factory
	if sd.lock(ctx) != nil {
		return false
	}
	defer sd.unlock()
	if f.failovers.Load() != s.failovers {
		return true
	}
	if !sd.mayScout(f.clock.Now()) {
		return false
	}
	sd.closeLocked()
	fresh, _, err := f.Open(ctx)
	if err != nil {
		return false
	}
	defer fresh.Close()
	if fresh.link.ReadOnly {
		return false
	}
	// Before the lock is free, so that those in line need not ask again.
	s.declareFailover()
	return true
}
