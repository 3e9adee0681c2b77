package fakedb

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"slices"
)

// Op is a kind of [Call].
type Op string

// The calls that a connection records and passes to the [DB.OnCall] hook.
const (
	Ping     Op = "ping"
	Exec     Op = "exec"
	Query    Op = "query"
	Prepare  Op = "prepare"
	Begin    Op = "begin"
	Commit   Op = "commit"
	Rollback Op = "rollback"
)

// Call is one round trip to the server.
type Call struct {
	ConnID    int
	Op        Op
	SQL       string
	Args      []driver.NamedValue
	Prepared  bool             // an Exec or Query came through a statement
	TxOptions driver.TxOptions // of a Begin
}

// Conn is one connection. An Exec affects one row, and a Query returns one row
// whose one column, "id", is the connection's ID.
type Conn struct {
	ID                   int    // from 1, in order of successful dial
	Path, User, Password string // from the DSN; Path keeps its leading slash

	db *DB

	// Guarded by db.mu.
	busy, stmts          int
	killed, bad, closing bool
	closed               bool
}

// Kill ends the session on the server's side: later calls give [driver.ErrBadConn].
// As with real drivers, IsValid only notices after such a call.
func (c *Conn) Kill() { c.db.locked(func() { c.killed = true }) }

// Closed reports whether Close has returned.
func (c *Conn) Closed() bool { return read(c.db, &c.closed) }

// OpenStmts counts the statements prepared and not closed.
func (c *Conn) OpenStmts() int { return read(c.db, &c.stmts) }

// Calls returns this connection's part of [DB.Calls].
func (c *Conn) Calls() []Call {
	return slices.DeleteFunc(c.db.Calls(), func(call Call) bool { return call.ConnID != c.ID })
}

// enter marks the connection as in use until the returned function is called.
func (c *Conn) enter(what string) (leave func()) {
	c.db.locked(func() {
		switch {
		case c.closing:
			c.db.misuse = append(c.db.misuse, fmt.Sprintf("conn %d: %s after Close", c.ID, what))
		case c.busy > 0:
			c.db.misuse = append(c.db.misuse, fmt.Sprintf("conn %d: %s during another call", c.ID, what))
		}
		c.busy++
	})
	return func() { c.db.locked(func() { c.busy-- }) }
}

func (c *Conn) do(ctx context.Context, call Call) (err error) {
	defer c.enter(string(call.Op))()
	if err := ctx.Err(); err != nil {
		return err
	}
	call.ConnID, call.Args = c.ID, slices.Clone(call.Args)
	c.db.locked(func() {
		if c.killed || c.closing {
			err = driver.ErrBadConn
			return
		}
		c.db.calls = append(c.db.calls, call)
	})
	if hook := read(c.db, &c.db.onCall); hook != nil && err == nil {
		err = hook(ctx, c, call)
	}
	if errors.Is(err, driver.ErrBadConn) {
		c.db.locked(func() { c.bad = true })
	}
	return err
}

// Close implements [driver.Conn].
func (c *Conn) Close() error {
	defer c.enter("Close")()
	var again bool
	c.db.locked(func() { again, c.closing = c.closing, true })
	if again {
		return nil
	}
	defer c.db.locked(func() {
		c.closed = true
		c.db.open--
	})
	if hook := read(c.db, &c.db.onClose); hook != nil {
		return hook(c)
	}
	return nil
}

// IsValid implements [driver.Validator]. It is false once a call has given [driver.ErrBadConn].
func (c *Conn) IsValid() bool {
	defer c.enter("IsValid")()
	return !read(c.db, &c.bad)
}

// ResetSession implements [driver.SessionResetter].
func (c *Conn) ResetSession(context.Context) error {
	if !c.IsValid() {
		return driver.ErrBadConn
	}
	return nil
}

// Ping implements [driver.Pinger].
func (c *Conn) Ping(ctx context.Context) error { return c.do(ctx, Call{Op: Ping}) }

// ExecContext implements [driver.ExecerContext].
func (c *Conn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	return c.exec(ctx, Call{Op: Exec, SQL: query, Args: args})
}

// QueryContext implements [driver.QueryerContext].
func (c *Conn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	return c.query(ctx, Call{Op: Query, SQL: query, Args: args})
}

func (c *Conn) exec(ctx context.Context, call Call) (driver.Result, error) {
	if err := c.do(ctx, call); err != nil {
		return nil, err
	}
	return driver.RowsAffected(1), nil
}

func (c *Conn) query(ctx context.Context, call Call) (driver.Rows, error) {
	if err := c.do(ctx, call); err != nil {
		return nil, err
	}
	return &rows{conn: c}, nil
}

// Prepare implements [driver.Conn].
func (c *Conn) Prepare(query string) (driver.Stmt, error) {
	return c.PrepareContext(context.Background(), query)
}

// PrepareContext implements [driver.ConnPrepareContext].
func (c *Conn) PrepareContext(ctx context.Context, query string) (driver.Stmt, error) {
	if err := c.do(ctx, Call{Op: Prepare, SQL: query}); err != nil {
		return nil, err
	}
	c.db.locked(func() { c.stmts++ })
	return &stmt{conn: c, sql: query}, nil
}

// Begin implements [driver.Conn].
func (c *Conn) Begin() (driver.Tx, error) { return c.BeginTx(context.Background(), driver.TxOptions{}) }

// BeginTx implements [driver.ConnBeginTx].
func (c *Conn) BeginTx(ctx context.Context, opts driver.TxOptions) (driver.Tx, error) {
	if err := c.do(ctx, Call{Op: Begin, TxOptions: opts}); err != nil {
		return nil, err
	}
	return tx{c}, nil
}

type tx struct{ conn *Conn }

func (t tx) Commit() error   { return t.conn.do(context.Background(), Call{Op: Commit}) }
func (t tx) Rollback() error { return t.conn.do(context.Background(), Call{Op: Rollback}) }

// contextOnly completes driver.Stmt for statements that have the context methods.
type contextOnly struct{}

func (contextOnly) NumInput() int                              { return -1 }
func (contextOnly) Exec([]driver.Value) (driver.Result, error) { return nil, errors.ErrUnsupported }
func (contextOnly) Query([]driver.Value) (driver.Rows, error)  { return nil, errors.ErrUnsupported }

type stmt struct {
	contextOnly
	conn *Conn
	sql  string
}

func (s *stmt) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	return s.conn.exec(ctx, Call{Op: Exec, SQL: s.sql, Args: args, Prepared: true})
}

func (s *stmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	return s.conn.query(ctx, Call{Op: Query, SQL: s.sql, Args: args, Prepared: true})
}

func (s *stmt) Close() error {
	defer s.conn.enter("Stmt.Close")()
	s.conn.db.locked(func() { s.conn.stmts-- })
	return nil
}

type rows struct {
	conn *Conn
	done bool
}

func (*rows) Columns() []string { return []string{"id"} }

func (r *rows) Next(dest []driver.Value) error {
	defer r.conn.enter("Rows.Next")()
	if r.done {
		return io.EOF
	}
	r.done, dest[0] = true, int64(r.conn.ID)
	return nil
}

func (r *rows) Close() error {
	defer r.conn.enter("Rows.Close")()
	return nil
}
