package session

import (
	"context"
	"database/sql/driver"
	"errors"

	"github.com/goproxool/proxool/internal/sqltext"
)

var (
	errInTransaction  = errors.New("proxool: the connection is already in a transaction")
	errNoTransaction  = errors.New("proxool: the transaction is already over")
	errUnfinishedCopy = errors.New("proxool: a COPY was left unfinished, so its transaction was rolled back")
)

type transaction struct {
	driver.Tx
	call     // drivers hold on to the context of Begin
	ctx      context.Context
	readOnly bool
	ddl      bool
}

func (s *Session) inTransaction() bool {
	return s.tx != nil || s.effects&sqltext.OpensTx != 0 || s.manualCommit()
}

// manualCommit reports whether any statement may open a transaction. PostgreSQL has no such mode.
func (s *Session) manualCommit() bool {
	return s.link.ManualCommit || s.stateful && s.link.Syntax != sqltext.Postgres
}

// Begin starts a transaction.
func (s *Session) Begin(ctx context.Context, opts driver.TxOptions) error {
	if s.tx != nil {
		return errInTransaction
	}
	// lib/pq asks for READ WRITE unless it is told otherwise, and an unknown driver has no session defaults.
	opts.ReadOnly = opts.ReadOnly || s.origin.ReadOnly
	if opts.Isolation == 0 && s.link.Syntax == sqltext.Generic {
		opts.Isolation = driver.IsolationLevel(s.origin.Isolation)
	}
	tx := &transaction{ctx: ctx, readOnly: opts.ReadOnly, call: call{harmless: true, quick: s.looksQuick("BEGIN")}}
	if err := s.begin(ctx, &tx.call, opening); err != nil {
		return err
	}
	s.last.Store(s.Classify("BEGIN"))
	var err error
	tx.Tx, err = s.link.BeginTx(tx.call.ctx, opts)
	if err = s.judge(&tx.call, err); err != nil {
		tx.release()
		if tx.Tx != nil || s.cancelling != nil {
			s.effects |= sqltext.OpensTx
		}
		s.interrupted = s.interrupted || tx.Tx != nil // it is open, and its caller cannot end it
		return err
	}
	s.tx = tx
	return nil
}

// End commits or rolls back the transaction.
func (s *Session) End(commit bool) error {
	tx := s.tx
	if tx == nil {
		return errNoTransaction
	}
	if s.copying != nil && !s.copied {
		// lib/pq can do neither now, and the server rolls back when it is hung up on.
		if s.lost = errUnfinishedCopy; commit {
			return errUnfinishedCopy
		}
		s.rollbacks.Add(1)
		return nil
	}
	if !commit && s.lost != nil && s.link.Syntax == sqltext.SQLite {
		// No server frees its locks, and the caller's next write must not meet them while the pool is closing it.
		defer tx.release()
		s.tx = nil
		s.rollbacks.Add(1)
		return tx.Rollback()
	}
	var refusal error
	if commit && s.interrupted {
		commit, refusal = false, errInterrupted
	}
	ctx := tx.ctx
	if commit && ctx.Err() != nil {
		commit, refusal = false, ctx.Err()
	}
	if !commit && ctx.Err() != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.Background(), s.settings().ValidationTimeout)
		defer cancel()
	}
	var c call
	if err := s.begin(ctx, &c, closing); err != nil {
		s.interrupted = true // still open, so nothing more may run in it before Restore rolls it back
		return err
	}
	finish, count := tx.Rollback, &s.rollbacks
	if commit {
		finish, count = tx.Commit, &s.commits
	}
	err := s.end(&c, finish())
	tx.release()
	s.tx, s.interrupted = nil, false
	if tx.ddl {
		s.factory.schema.Add(1)
	}
	if err != nil {
		s.effects |= sqltext.OpensTx
		return err
	}
	count.Add(1)
	return refusal
}
