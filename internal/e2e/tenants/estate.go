// Package tenants tests hundreds of tenants under one budget on real servers.
package tenants

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/e2e/testbed"
	"github.com/goproxool/proxool/internal/tenanttest"
	"github.com/goproxool/proxool/manager"
)

// Estate is one user's tenants, each with a table that says whose it is.
//
// On MySQL a tenant is a database. On PostgreSQL, where 300 databases would
// take gigabytes, it is a schema that the connection's search_path is fixed to
// at login. Either way a connection serves one tenant only.
type Estate struct {
	*testbed.Database
	query string
}

// NewEstate creates [tenanttest.Tenants] tenants on the shared server of a kind.
func NewEstate(t testing.TB, kind testbed.Kind) *Estate {
	db := testbed.New(t, kind)
	e := &Estate{db, db.SQL("SELECT tenant FROM who WHERE tenant >= ?")}
	if kind == testbed.MySQL {
		db.Exec(t, fmt.Sprintf("GRANT ALL ON `%s\\_%%`.* TO %s", db.Name, db.User))
	}
	for n := range tenanttest.Tenants {
		schema := fmt.Sprintf("%s_%d", db.Name, n)
		db.Exec(t, "CREATE SCHEMA "+schema, fmt.Sprintf("CREATE TABLE %s.who AS SELECT %d AS tenant", schema, n))
	}
	return e
}

// Login returns the login of a tenant.
func (e *Estate) Login(tenant string) *testbed.Database {
	if e.Kind == testbed.Postgres {
		return e.With("search_path", e.Name+"_"+tenant)
	}
	login := *e.Database
	login.Name += "_" + tenant
	return &login
}

// Template returns the template "tenant-*", in the budget "shard".
func (e *Estate) Template() definition.Pool {
	url := strings.Replace(e.Login("MATCH").URL(), "_MATCH", "_${match}", 1)
	return definition.Pool{Alias: "tenant-*", URL: url, Budget: "shard"}
}

// Open registers template under [tenanttest.Budget] until the test ends, and opens every tenant.
func (e *Estate) Open(t testing.TB, template definition.Pool) (*manager.ConnectionPoolManager, []*sql.DB) {
	t.Helper()
	m := newManager(t)
	check(t, m.SetBudget("shard", tenanttest.Budget))
	check(t, m.Register(template))
	dbs := make([]*sql.DB, tenanttest.Tenants)
	for n := range dbs {
		db, err := m.Open("tenant-" + strconv.Itoa(n))
		check(t, err)
		t.Cleanup(func() { db.Close() })
		dbs[n] = db
	}
	return m, dbs
}

func newManager(t testing.TB) *manager.ConnectionPoolManager {
	m := manager.New()
	m.SetLogger(slog.New(slog.DiscardHandler))
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		check(t, m.Shutdown(ctx))
	})
	return m
}

// Ask runs a query on db, and fails unless the tenant answers it.
func (e *Estate) Ask(ctx context.Context, db *sql.DB, tenant int) error {
	var answer int
	if err := db.QueryRowContext(ctx, e.query, 0).Scan(&answer); err != nil {
		return err
	}
	if answer != tenant {
		return fmt.Errorf("tenant %d answered for %d", answer, tenant)
	}
	return nil
}

// Succeeded fails the test if any query failed.
func Succeeded(t testing.TB, outcome tenanttest.Outcome) {
	t.Helper()
	if errs := outcome.Errors; len(errs) > 0 {
		t.Errorf("%d queries failed, first: %v", len(errs), errs[0])
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
