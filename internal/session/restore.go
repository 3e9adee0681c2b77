package session

import (
	"context"
	"time"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/sqltext"
	"github.com/goproxool/proxool/listeners"
)

// NeedsRestore reports whether the next borrower could not have the session as it is.
func (s *Session) NeedsRestore() bool {
	return s.effects&sqltext.OpensTx != 0 || s.tx != nil || len(s.cursors) > 0 || s.copying != nil ||
		s.lost != nil || s.cancelling != nil || s.interrupted || s.refused ||
		s.used && s.manualCommit() || s.needsReset()
}

func (s *Session) needsReset() bool {
	if s.link.KeepsState {
		return false
	}
	mode := s.settings().ResetSession
	return mode == definition.ResetAuto && s.effects&sqltext.Dirty != 0 || mode == definition.ResetAlways && s.used
}

// Restore undoes what a borrower left, or says why the session must be closed instead.
func (s *Session) Restore(ctx context.Context) (listeners.Reason, error) {
	ctx, cancel := context.WithTimeout(ctx, s.settings().ConnectTimeout)
	defer cancel()
	if s.copying != nil && !s.copied && s.lost == nil {
		s.lost = errUnfinishedCopy
	}
	s.copying = nil
	if s.lost != nil || s.awaitCancellation(ctx) != nil {
		return listeners.ReasonBroken, s.lost
	}

	clean, reading := false, len(s.cursors) > 0
	err := s.bounded(ctx, func(ctx context.Context) (err error) {
		clean, err = s.clean(ctx)
		return err
	})
	if !clean || err != nil {
		s.cut = s.cut || reading // the rows may not have come to an end
		return listeners.ReasonDirty, err
	}
	if s.refused {
		s.refused = false
		return s.checkFailover(ctx)
	}
	return "", nil
}

func (s *Session) clean(ctx context.Context) (bool, error) {
	for _, c := range s.cursors {
		_ = c.closeDriver()
		c.call.release()
	}
	s.cursors = nil
	reset, effects := s.needsReset(), s.effects
	rollback := effects&sqltext.OpensTx != 0 || s.manualCommit()
	s.effects, s.used, s.interrupted = 0, false, false

	if tx := s.tx; tx != nil {
		s.tx = nil
		defer tx.release()
		s.rollbacks.Add(1)
		rollback = tx.Rollback() != nil || rollback
	}
	if rollback {
		if err := s.link.Dialect.Rollback(ctx, s.link); err != nil {
			return false, err
		}
	}
	if !reset {
		return s.link.Dialect.Valid(s.link), nil
	}
	if ok, err := s.link.Dialect.Reset(ctx, s.link, effects); !ok || err != nil {
		return false, err
	}
	s.cache.forget()
	s.stateful = false
	if err := s.link.Run(ctx, s.origin.InitSQL...); err != nil {
		return false, err
	}
	return true, s.link.Run(ctx, s.link.Dialect.Defaults(s.origin.Isolation, s.origin.ReadOnly)...)
}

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
	if f.failovers.CompareAndSwap(s.failovers, s.failovers+1) {
		f.owner.FailedOver()
	}
	return listeners.ReasonFailover, nil
}
