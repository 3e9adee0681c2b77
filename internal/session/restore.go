package session

import (
	"context"
	"slices"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/sqltext"
	"github.com/goproxool/proxool/listeners"
)

// note records what a statement may do to the session, before it is sent.
func (s *Session) note(effects sqltext.Effect) {
	s.effects |= effects
	if effects&sqltext.Dirty != 0 && !s.link.KeepsState && s.settings().ResetSession == definition.ResetNever {
		s.stateful = true
	}
	if effects&sqltext.Flushes != 0 {
		s.cache.outdate(effects&sqltext.Dirty != 0)
	}
	if effects&sqltext.Deallocates != 0 {
		s.cache.outdate(true)
	}
	if effects&sqltext.Defines != 0 {
		s.factory.schema.Add(1)
		if s.tx != nil {
			s.tx.ddl = true
		}
	}
}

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
	for _, c := range slices.Clone(s.cursors) {
		_ = c.Close() // what matters of its error is noted on the session
	}
	s.cursors = nil
	if s.lost != nil || s.awaitCancellation(ctx) != nil {
		return false, s.lost
	}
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
