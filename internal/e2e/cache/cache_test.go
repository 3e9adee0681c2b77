// Package cache tests the statement cache against the plain drivers, on real servers.
package cache

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/e2e/testbed"
	"github.com/goproxool/proxool/manager"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// warmUp is enough uses to make a statement hot on any server, even if they straddle two windows of heat.
const warmUp = 20

var ctx = context.Background()

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// pool is a pool with a manager of its own.
type pool struct {
	*sql.DB
	manager *manager.ConnectionPoolManager
}

// open opens a pool on db, of one connection unless def says otherwise.
// On Oracle MySQL the mode defaults to the only one that keeps statements there.
func open(t *testing.T, db *testbed.Database, def definition.Pool) *pool {
	t.Helper()
	if db.Server.Oracle && def.StatementCache == "" {
		def.StatementCache = definition.CacheAlways
	}
	m := manager.New()
	def.Alias, def.URL, def.MaxActive, def.MaxWait = "db", db.URL(), max(def.MaxActive, 1), time.Minute
	check(t, m.Register(def))
	p := &pool{must(m.Open("db")), m}
	t.Cleanup(func() {
		p.Close()
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		check(t, m.Shutdown(ctx))
	})
	return p
}

func (p *pool) snapshot() manager.Snapshot { return must(p.manager.Snapshot("db")) }

// hit reports whether f ran a kept statement.
func (p *pool) hit(f func()) bool {
	before := p.snapshot().Totals.CacheHits
	f()
	return p.snapshot().Totals.CacheHits > before
}

// heat calls f until it runs a kept statement, and reports whether it came to that.
func (p *pool) heat(f func()) bool {
	for range warmUp {
		if p.hit(f) {
			return true
		}
	}
	return false
}

// client is a DB, a Conn or a Tx.
type client interface {
	ExecContext(context.Context, string, ...any) (sql.Result, error)
	QueryContext(context.Context, string, ...any) (*sql.Rows, error)
	QueryRowContext(context.Context, string, ...any) *sql.Row
	PrepareContext(context.Context, string) (*sql.Stmt, error)
}

// naive is the control: a cache that prepares each statement once, and trusts it from then on.
type naive struct {
	client
	stmts map[string]*sql.Stmt
}

func newNaive(c client) *naive { return &naive{c, map[string]*sql.Stmt{}} }

func (n *naive) stmt(query string) (_ *sql.Stmt, err error) {
	if n.stmts[query] == nil {
		n.stmts[query], err = n.PrepareContext(ctx, query)
	}
	return n.stmts[query], err
}

func (n *naive) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	stmt, err := n.stmt(query)
	if err != nil {
		return nil, err
	}
	return stmt.ExecContext(ctx, args...)
}

func (n *naive) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	stmt, err := n.stmt(query)
	if err != nil {
		return nil, err
	}
	return stmt.QueryContext(ctx, args...)
}

func (n *naive) close() {
	for _, stmt := range n.stmts {
		if stmt != nil {
			stmt.Close()
		}
	}
}

// observe runs a statement, and words all that its caller can see.
func observe(c client, query string, args ...any) string {
	if !strings.Contains(query, "RETURNING") && !strings.HasPrefix(query, "SELECT") {
		result, err := c.ExecContext(ctx, query, args...)
		if err != nil {
			return failure(err)
		}
		return fmt.Sprint("affected ", must(result.RowsAffected()))
	}
	rows, err := c.QueryContext(ctx, query, args...)
	if err != nil {
		return failure(err)
	}
	defer rows.Close()
	var seen strings.Builder
	var values []any
	for _, column := range must(rows.ColumnTypes()) {
		length, _ := column.Length()
		precision, scale, _ := column.DecimalSize()
		nullable, _ := column.Nullable()
		fmt.Fprint(&seen, "<", column.Name(), " ", column.DatabaseTypeName(), " ", length, precision, scale, nullable, column.ScanType(), ">")
		values = append(values, new(any))
	}
	for rows.Next() {
		if err := rows.Scan(values...); err != nil {
			return failure(err)
		}
		for _, value := range values {
			if bytes, ok := (*value.(*any)).([]byte); ok {
				fmt.Fprintf(&seen, " %q", bytes)
			} else {
				fmt.Fprintf(&seen, " %T(%[1]v)", *value.(*any))
			}
		}
		seen.WriteString(";")
	}
	if err := rows.Err(); err != nil {
		seen.WriteString(failure(err))
	}
	return seen.String()
}

func failure(err error) string { return fmt.Sprintf("error %T: %[1]v", err) }

func failed(observed string) bool { return strings.HasPrefix(observed, "error ") }

// inTransaction is observe between a Begin and a Commit.
func inTransaction(db interface {
	BeginTx(context.Context, *sql.TxOptions) (*sql.Tx, error)
}, query string, args ...any) string {
	tx := must(db.BeginTx(ctx, nil))
	return fmt.Sprint(observe(tx, query, args...), ", commit: ", tx.Commit())
}

func scan[T any](t *testing.T, c client, query string, args ...any) (v T) {
	t.Helper()
	check(t, c.QueryRowContext(ctx, query, args...).Scan(&v))
	return v
}

func exec(t *testing.T, c client, statements ...string) {
	t.Helper()
	for _, statement := range statements {
		if _, err := c.ExecContext(ctx, statement); err != nil {
			t.Fatalf("%s: %v", statement, err)
		}
	}
}

// finish ends a transaction that may have failed, or be over already.
func finish(end func() error) { _ = end() }
