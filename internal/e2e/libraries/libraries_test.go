// Package libraries runs the recipes of docs/libraries.md on real servers.
package libraries

import (
	"database/sql"
	"errors"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"
	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/lib/pq"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/e2e/testbed"
	"github.com/goproxool/proxool/manager"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// errUndo makes a library roll a transaction back.
var errUndo = errors.New("undo")

// A site is a pool on a fresh database.
type site struct {
	*testbed.Database
	driver string // as the manager tells it
	m      *manager.ConnectionPoolManager
	db     *sql.DB
}

func database(t *testing.T, driver string) *testbed.Database {
	if driver == "mysql" {
		return testbed.New(t, testbed.MySQL).With("parseTime", "true").With("multiStatements", "true")
	}
	return testbed.New(t, testbed.Postgres)
}

// newSite opens a pool of one connection, so that a library that keeps it, or needs a second, fails.
func newSite(t *testing.T, db *testbed.Database, def definition.Pool) site {
	def.MaxActive, def.MaxWait, def.ConnectTimeout, def.ValidationTimeout = 1, 30*time.Second, time.Minute, time.Minute
	s := site{Database: db}
	s.m, s.db = testbed.OpenPool(t, def)
	var err error
	s.driver, err = s.m.DriverName(testbed.Alias)
	check(t, err)
	return s
}

func eachDriver(t *testing.T, f func(t *testing.T, s site)) {
	for _, driver := range []string{"postgres", "pgx", "mysql"} {
		t.Run(driver, func(t *testing.T) {
			db := database(t, driver)
			f(t, newSite(t, db, definition.Pool{Driver: driver, URL: db.URL()}))
		})
	}
}

func (s site) update(t *testing.T, edit func(*definition.Pool)) {
	t.Helper()
	check(t, s.m.Update(testbed.Alias, edit))
}

func (s site) snapshot(t *testing.T) manager.Snapshot {
	t.Helper()
	snapshot, err := s.m.Snapshot(testbed.Alias)
	check(t, err)
	return snapshot
}

// wantDuplicate asserts on the error itself, as many libraries do, and not on what it wraps.
func wantDuplicate(t *testing.T, err error) {
	t.Helper()
	switch e := err.(type) { //nolint:errorlint // the point is that nothing wraps it
	case *pq.Error:
		equal(t, "code", string(e.Code), "23505")
	case *pgconn.PgError:
		equal(t, "code", e.Code, "23505")
	case *mysql.MySQLError:
		equal(t, "number", e.Number, 1062)
	default:
		t.Errorf("got %T %v, want the driver's error for a duplicate", err, err)
	}
}
