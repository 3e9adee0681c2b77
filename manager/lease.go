package manager

import (
	"context"
	"database/sql/driver"

	"github.com/goproxool/proxool/internal/pool"
	"github.com/goproxool/proxool/internal/sqldriver"
)

// A Lease is a borrowed connection, for one goroutine at a time. It is a value:
// once any copy is released, all return [ErrReleased] and cannot touch the next
// borrower's work. Arguments are converted as database/sql converts them.
type Lease struct {
	held pool.Lease
	pool *Pool
}

func (l Lease) calls() *sqldriver.Lease {
	return &sqldriver.Lease{Held: l.held, Lender: (*lender)(l.pool)}
}

// Release gives the connection back, without waiting for any clean-up. Open rows
// are closed and an open transaction is rolled back. Releasing again does nothing.
func (l Lease) Release() { sqldriver.Release(l.held) }

// ID returns the id that the connection has in snapshots and events.
func (l Lease) ID() uint64 { return l.calls().ID() }

// Exec runs a statement that returns no rows.
func (l Lease) Exec(ctx context.Context, query string, args ...any) (driver.Result, error) {
	return l.calls().Exec(ctx, &sqldriver.Request{SQL: query, Args: sqldriver.Named(args)})
}

// Query runs a query. A []byte that its rows yield is valid until the next call on them.
func (l Lease) Query(ctx context.Context, query string, args ...any) (driver.Rows, error) {
	return l.calls().Query(ctx, &sqldriver.Request{SQL: query, Args: sqldriver.Named(args)})
}

// Begin starts a transaction, which the lease's calls belong to until it ends. ctx must last that long.
func (l Lease) Begin(ctx context.Context, opts driver.TxOptions) (driver.Tx, error) {
	return l.calls().Begin(ctx, opts)
}

// Ping checks that the server answers.
func (l Lease) Ping(ctx context.Context) error { return l.calls().Ping(ctx) }

// Raw hands f the driver's own connection, which it must not keep or close. The
// session is then reset on release, whatever f did.
func (l Lease) Raw(ctx context.Context, f func(driver.Conn) error) error {
	return l.calls().Raw(ctx, f)
}
