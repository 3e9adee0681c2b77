package sqldriver

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"

	"github.com/goproxool/proxool/internal/pool"
	"github.com/goproxool/proxool/internal/session"
	"github.com/goproxool/proxool/internal/sqltext"
	"github.com/goproxool/proxool/listeners"
)

// A Lender finds the pool that an alias stands for at the moment, and borrows from it.
type Lender interface {
	Lend(context.Context) (pool.Lease, error)
}

var errNoLiveConnection = errors.New("proxool: one connection after another was lost before its first use")

// Lease runs calls on a borrowed connection. If that proves dead before anything
// has run on it, another takes its place unseen.
type Lease struct {
	Held   pool.Lease
	Lender Lender
}

// Release gives back a connection, or the one that took its place.
func Release(held pool.Lease) {
	if !held.Release() {
		if next := current(held); next != held {
			Release(next)
		}
	}
}

// current follows a lease through its replacements.
func current(held pool.Lease) pool.Lease {
	for {
		c, ok := held.Resource().(*connection)
		if !ok {
			return held
		}
		r := c.replaced.Load()
		if r == nil || r.old != held {
			return held
		}
		held = r.new
	}
}

// ID returns the connection's id, or zero for the zero Lease.
func (l *Lease) ID() uint64 { return current(l.Held).ID() }

// visit runs f as the connection's only user, and keeps the books whether f returns or panics.
func visit(held pool.Lease, f func(c *connection, first bool) error) (err error) {
	first, err := held.Enter()
	if err != nil {
		return err
	}
	c, returned := held.Resource().(*connection), false
	defer func() {
		if !returned {
			c.Panicked()
		}
		if !held.Exit(c.NeedsRestore()) && err != nil {
			err = held.Err()
		}
	}()
	err = f(c, first)
	returned = true
	return err
}

// use is visit for a call that may be the borrow's first.
func (l *Lease) use(ctx context.Context, f func(*connection) error) error {
	l.Held = current(l.Held)
	for tries := 0; ; tries++ {
		var dead *connection
		err := visit(l.Held, func(c *connection, first bool) error {
			if first && !c.Lend(ctx) {
				dead = c
				return errNoLiveConnection
			}
			err := f(c)
			if err != nil && first && c.Unsent() {
				dead = c
			}
			return err
		})
		if dead == nil || errors.Is(err, pool.ErrReclaimed) {
			return err
		}
		if tries > dead.source.Def().MaxActive+1 {
			if errors.Is(err, driver.ErrBadConn) {
				return errNoLiveConnection // or database/sql would go through it all again
			}
			return err
		}
		l.Held.Release()
		next, err := l.Lender.Lend(ctx)
		if err != nil {
			l.Held = pool.Lease{}
			return err
		}
		dead.replaced.Store(&replacement{l.Held, next})
		l.Held = next
	}
}

// chain returns the lease's source, and its filters if any has work to do.
func (l *Lease) chain() (*Source, []listeners.Filter) {
	c, ok := l.Held.Resource().(*connection)
	if !ok {
		return nil, nil
	}
	return c.source, c.source.chain()
}

// Request is a statement to run.
type Request struct {
	SQL  string
	Args []driver.NamedValue

	stmt      *stmt   // set if the program prepared it
	handle    *handle // set under database/sql
	converted bool
}

// statement readies a request for a session.
func (r *Request) statement(c *connection, st *session.Statement) (err error) {
	st.Text = c.Classify(r.SQL)
	if r.handle != nil && st.Text.Has(sqltext.Lone) {
		if err := r.handle.vetLone(c.source, st.Text, r.stmt); err != nil {
			return err
		}
	}
	if r.handle != nil && st.Text.Has(sqltext.Dirty) && c.Syntax() == sqltext.SQLite {
		vetPragma(c.source, st.Text)
	}
	if r.stmt != nil {
		st.Prepared = &r.stmt.prepared
	}
	if len(r.Args) > 0 && !r.converted {
		args, err := c.Convert(r.Args)
		if err != nil {
			return err
		}
		r.Args, r.converted = args, true
	}
	st.Args = r.Args
	return nil
}

// filter passes a request through the filters' Before. It returns no passage if there are none.
func (l *Lease) filter(ctx context.Context, op listeners.Op, r *Request) (context.Context, *passage, error) {
	source, filters := l.chain()
	if filters == nil {
		return ctx, nil, nil
	}
	p, err := source.enter(ctx, filters, listeners.Call{Op: op, ConnID: l.ID(), SQL: r.SQL, Args: r.Args})
	if err != nil {
		return ctx, nil, err
	}
	r.SQL, r.Args = p.call.SQL, p.call.Args
	for i := range r.Args {
		r.Args[i].Ordinal = i + 1
	}
	return p.ctx, p, nil
}

// Exec runs a statement that returns no rows.
func (l *Lease) Exec(ctx context.Context, r *Request) (result driver.Result, err error) {
	ctx, p, err := l.filter(ctx, listeners.OpExec, r)
	if err != nil {
		return nil, err
	}
	err = l.use(ctx, func(c *connection) error {
		var st session.Statement
		err := r.statement(c, &st)
		if err == nil {
			result, err = c.Exec(ctx, &st)
		}
		return err
	})
	if err != nil {
		result = nil
	}
	if p != nil {
		if p.call.ConnID = l.ID(); result != nil {
			p.call.Rows, _ = result.RowsAffected()
		}
		p.leave(err)
	}
	return result, err
}

// Query runs a query.
func (l *Lease) Query(ctx context.Context, r *Request) (driver.Rows, error) {
	ctx, p, err := l.filter(ctx, listeners.OpQuery, r)
	if err != nil {
		return nil, err
	}
	rs := &rows{passage: p, handle: r.handle}
	err = l.use(ctx, func(c *connection) error {
		var st session.Statement
		if err := r.statement(c, &st); err != nil {
			return err
		}
		return c.Query(ctx, &st, &rs.cursor)
	})
	if rs.held = l.Held; p != nil {
		if p.call.ConnID = l.ID(); err != nil {
			p.leave(err)
		}
	}
	if err != nil {
		return nil, err
	}
	return rs, nil
}

// prepare has the server look at a statement now, as the plain driver would.
func (l *Lease) prepare(ctx context.Context, s *stmt) error {
	r := Request{SQL: s.sql}
	ctx, p, err := l.filter(ctx, listeners.OpPrepare, &r)
	if err != nil {
		return err
	}
	err = l.use(ctx, func(c *connection) (err error) {
		s.text = c.Classify(r.SQL)
		s.prepared, err = c.Prepare(ctx, s.text)
		return err
	})
	if s.preparedOn = l.Held; p != nil {
		p.leave(err)
	}
	return err
}

// Ping checks the connection.
func (l *Lease) Ping(ctx context.Context) error {
	return l.use(ctx, func(c *connection) error { return c.Ping(ctx) })
}

// Raw hands the driver's own connection to f.
func (l *Lease) Raw(ctx context.Context, f func(driver.Conn) error) error {
	return l.use(ctx, func(c *connection) error { return c.Raw(f) })
}

// Named numbers arguments, and names those that are a sql.NamedArg.
func Named[T any](args []T) []driver.NamedValue {
	named := make([]driver.NamedValue, len(args))
	for i, arg := range args {
		named[i] = driver.NamedValue{Ordinal: i + 1, Value: arg}
		if arg, ok := any(arg).(sql.NamedArg); ok {
			named[i].Name, named[i].Value = arg.Name, arg.Value
		}
	}
	return named
}
