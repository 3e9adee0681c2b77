package sqldriver

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"time"

	"github.com/goproxool/proxool/internal/pool"
	"github.com/goproxool/proxool/listeners"
)

type tx struct {
	held   pool.Lease
	handle *handle // nil outside database/sql
	ctx    context.Context
	began  time.Duration // zero if nothing was watching
	done   bool
}

// Begin starts a transaction.
func (l *Lease) Begin(ctx context.Context, opts driver.TxOptions) (driver.Tx, error) {
	t, err := l.begin(ctx, opts)
	if err != nil {
		return nil, err
	}
	return t, nil
}

func (l *Lease) begin(ctx context.Context, opts driver.TxOptions) (*tx, error) {
	// The transaction outlives the call, so it keeps the caller's context, which no filter can end.
	_, p, err := l.filter(ctx, listeners.OpBegin, &Request{})
	if err != nil {
		return nil, err
	}
	err = l.use(ctx, func(c *connection) error { return c.Begin(ctx, opts) })
	t := &tx{held: l.Held, ctx: ctx}
	if p != nil {
		t.began, p.call.ConnID = p.began, l.ID()
		p.leave(err)
	}
	return t, err
}

func (t *tx) Commit() error   { return t.end(listeners.OpCommit) }
func (t *tx) Rollback() error { return t.end(listeners.OpRollback) }

func (t *tx) end(op listeners.Op) (err error) {
	if t.done {
		return sql.ErrTxDone
	}
	t.done = true
	if h := t.handle; h != nil {
		returned := false
		h.inTx = false
		defer h.after(&returned)
		err = t.endFiltered(op)
		returned = true
		return err
	}
	return t.endFiltered(op)
}

func (t *tx) endFiltered(op listeners.Op) error {
	end := func(commit bool) error {
		return visit(t.held, func(c *connection, _ bool) error { return c.End(commit) })
	}
	c := t.held.Resource().(*connection)
	filters := c.source.chain()
	if filters == nil {
		return end(op == listeners.OpCommit)
	}
	call := listeners.Call{Op: op, ConnID: t.held.ID()}
	_ = visit(t.held, func(c *connection, _ bool) error { // not once it is another borrower's
		call.SQL = c.LastSQL()
		return nil
	})
	p, err := c.source.enter(t.ctx, filters, call)
	if err != nil {
		_ = end(false)
		return err
	}
	if err = end(op == listeners.OpCommit); t.began != 0 {
		p.call.TxTook = c.source.clock.Now() - t.began
	}
	p.leave(err)
	return err
}
