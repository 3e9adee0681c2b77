package faults

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/e2e/testbed"
	"github.com/goproxool/proxool/manager"
)

// maxActive is the size of every subject's pool, and its only setting.
const maxActive = 4

// A subject is a pool under test, on one kind of server.
type subject struct {
	name string
	kind testbed.Kind
	open func(*testing.T, *testbed.Database) client
}

var (
	oursOnPostgres = &subject{"proxool, PostgreSQL", testbed.Postgres, openOurs("")}
	oursOnMySQL    = &subject{"proxool, MariaDB", testbed.MySQL, openOurs("")}
	oursOverPgx    = &subject{"proxool over pgx", testbed.Postgres, openOurs("pgx")}
	plainPQ        = &subject{"database/sql, pq", testbed.Postgres, openPlain}
	plainMySQL     = &subject{"database/sql, mysql", testbed.MySQL, openPlain}
	plainPgxpool   = &subject{"pgxpool", testbed.Postgres, openPgxpool}
)

// A querier is a pool, one of its connections, or a transaction.
type querier interface {
	exec(ctx context.Context, query string, args ...any) error
	// row returns the first row's values, joined by commas.
	row(ctx context.Context, query string, args ...any) (string, error)
}

// A client is an open subject.
type client interface {
	querier
	// pin runs f on one connection.
	pin(ctx context.Context, f func(querier) error) error
	// tx runs f in a transaction, and commits unless f fails.
	tx(ctx context.Context, readOnly bool, f func(querier) error) error
}

func joined(values []any) (text string) {
	for i, value := range values {
		if bytes, ok := value.([]byte); ok {
			value = string(bytes)
		}
		if i > 0 {
			text += ","
		}
		text += fmt.Sprint(value)
	}
	return text
}

type sqlQuerier struct {
	on interface {
		ExecContext(context.Context, string, ...any) (sql.Result, error)
		QueryContext(context.Context, string, ...any) (*sql.Rows, error)
	}
}

func (q sqlQuerier) exec(ctx context.Context, query string, args ...any) error {
	_, err := q.on.ExecContext(ctx, query, args...)
	return err
}

func (q sqlQuerier) row(ctx context.Context, query string, args ...any) (string, error) {
	rows, err := q.on.QueryContext(ctx, query, args...)
	if err != nil {
		return "", err
	}
	defer rows.Close()
	if !rows.Next() {
		return "", rows.Err()
	}
	columns, _ := rows.Columns() // Scan reports the same error
	values, targets := make([]any, len(columns)), make([]any, len(columns))
	for i := range values {
		targets[i] = &values[i]
	}
	if err := rows.Scan(targets...); err != nil {
		return "", err
	}
	return joined(values), rows.Close()
}

type sqlClient struct {
	sqlQuerier
	db      *sql.DB
	waiters func() int
}

func (c *sqlClient) pin(ctx context.Context, f func(querier) error) error {
	conn, err := c.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	return f(sqlQuerier{conn})
}

func (c *sqlClient) tx(ctx context.Context, readOnly bool, f func(querier) error) error {
	tx, err := c.db.BeginTx(ctx, &sql.TxOptions{ReadOnly: readOnly})
	if err != nil {
		return err
	}
	if err := f(sqlQuerier{tx}); err != nil {
		_ = tx.Rollback()
		return err
	}
	return tx.Commit()
}

func openPlain(t *testing.T, bed *testbed.Database) client {
	db := bed.Open(t)
	db.SetMaxOpenConns(maxActive)
	db.SetMaxIdleConns(maxActive)
	return &sqlClient{sqlQuerier{db}, db, func() int { return int(db.Stats().WaitCount) }}
}

// ours is a proxool pool with a manager of its own.
type ours struct {
	*sqlClient
	manager *manager.ConnectionPoolManager
}

func openOurs(driver string) func(*testing.T, *testbed.Database) client {
	return func(t *testing.T, bed *testbed.Database) client {
		return open(t, definition.Pool{Driver: driver, URL: bed.URL(), MaxActive: maxActive}).sqlClient
	}
}

func open(t *testing.T, def definition.Pool) *ours {
	t.Helper()
	m, db := testbed.OpenPool(t, def)
	m.SetLogger(slog.New(slog.DiscardHandler))
	p := &ours{manager: m}
	p.sqlClient = &sqlClient{sqlQuerier{db}, db, func() int { return p.snapshot().Counts.Waiters }}
	return p
}

func (p *ours) snapshot() manager.Snapshot { return must(p.manager.Snapshot(testbed.Alias)) }

func (p *ours) shutdown(drain time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), drain)
	defer cancel()
	return p.manager.Shutdown(ctx)
}

type pgxQuerier struct {
	on interface {
		Exec(context.Context, string, ...any) (pgconn.CommandTag, error)
		Query(context.Context, string, ...any) (pgx.Rows, error)
	}
}

func (q pgxQuerier) exec(ctx context.Context, query string, args ...any) error {
	_, err := q.on.Exec(ctx, query, args...)
	return err
}

func (q pgxQuerier) row(ctx context.Context, query string, args ...any) (string, error) {
	rows, _ := q.on.Query(ctx, query, args...) // the rows carry the error
	values, err := pgx.CollectOneRow(rows, pgx.CollectableRow.Values)
	return joined(values), err
}

type pgxClient struct {
	pgxQuerier
	pool *pgxpool.Pool
}

func (c pgxClient) pin(ctx context.Context, f func(querier) error) error {
	return c.pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error { return f(pgxQuerier{conn}) })
}

func (c pgxClient) tx(ctx context.Context, readOnly bool, f func(querier) error) error {
	var options pgx.TxOptions
	if readOnly {
		options.AccessMode = pgx.ReadOnly
	}
	return pgx.BeginTxFunc(ctx, c.pool, options, func(tx pgx.Tx) error { return f(pgxQuerier{tx}) })
}

func openPgxpool(t *testing.T, bed *testbed.Database) client {
	config := must(pgxpool.ParseConfig(bed.URL()))
	config.MaxConns = maxActive
	pool := must(pgxpool.NewWithConfig(context.Background(), config))
	t.Cleanup(pool.Close)
	return pgxClient{pgxQuerier{pool}, pool}
}

// eachDriver is [each] with a definition for each driver that the pool knows.
func eachDriver(t *testing.T, f func(*testing.T, *testbed.Database, definition.Pool)) {
	t.Parallel()
	for driver, kind := range map[string]testbed.Kind{"postgres": testbed.Postgres, "pgx": testbed.Postgres, "mysql": testbed.MySQL} {
		t.Run(driver, func(t *testing.T) {
			t.Parallel()
			bed := testbed.New(t, kind)
			f(t, bed, definition.Pool{Driver: driver, URL: bed.URL()})
		})
	}
}
