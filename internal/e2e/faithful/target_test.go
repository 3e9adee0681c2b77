// Package faithful checks that a program cannot tell a pool from the plain
// driver, but for what docs/differences.md lists.
package faithful

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/e2e/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// patient defines a pool whose time limits a loaded machine will not reach.
func patient(driver, dsn string) definition.Pool {
	return definition.Pool{Driver: driver, URL: dsn, MaxWait: time.Minute, ConnectTimeout: time.Minute, ValidationTimeout: time.Minute}
}

// eachDriver runs f for each network driver, with a fresh database that has the table t.
func eachDriver(t *testing.T, f func(t *testing.T, driver string, db *testbed.Database)) {
	for driver, kind := range map[string]testbed.Kind{"postgres": testbed.Postgres, "pgx": testbed.Postgres, "mysql": testbed.MySQL} {
		t.Run(driver, func(t *testing.T) {
			db := testbed.New(t, kind)
			db.Exec(t, "CREATE TABLE t (n integer)")
			f(t, driver, db)
		})
	}
}

// A target is a driver with its options, and a database.
type target struct {
	name    string
	driver  string
	options []string // names and values
}

var targets = []target{
	{"sqlite", "sqlite", nil},
	{"pq", "postgres", nil},
	{"pq-binary", "postgres", []string{"binary_parameters", "yes"}},
	{"pgx", "pgx", nil},
	{"pgx-simple", "pgx", []string{"default_query_exec_mode", "simple_protocol"}},
	{"mysql", "mysql", []string{"multiStatements", "true", "parseTime", "true"}},
	{"mysql-interpolated", "mysql", []string{"interpolateParams", "true"}},
}

// A place is a target's database, and the SQL that suits it.
type place struct {
	driver, dsn string
	bind        func(string) string // rewrites "?"
	schema      []string
	queries     []template // beside those for every database
	sleep       func(time.Duration) string
	// setUp changes a session, probe shows the change, and undo takes it back.
	setUp, probe, undo string
	// unprepared is set for pgx's simple protocol, which a pool keeps to even for a prepared statement.
	unprepared bool
}

func (tg target) open(t *testing.T) *place {
	if tg.driver == "sqlite" {
		return sqlitePlace(filepath.Join(t.TempDir(), "db"))
	}
	kind, p := testbed.Postgres, postgresPlace
	if tg.driver == "mysql" {
		kind, p = testbed.MySQL, mysqlPlace
	}
	db := testbed.New(t, kind)
	for i := 0; i < len(tg.options); i += 2 {
		db = db.With(tg.options[i], tg.options[i+1])
	}
	if kind == testbed.Postgres {
		// Whether a bad value that no row receives is an error would depend on how often a connection has run the statement.
		db = db.With("plan_cache_mode", "force_custom_plan")
	} else {
		db.Exec(t, "CREATE PROCEDURE two(k int) BEGIN SELECT k; SELECT id, name FROM item ORDER BY id; END")
	}
	p.driver, p.dsn, p.bind, p.sleep = tg.driver, db.DSN(), db.SQL, db.SleepSQL
	p.unprepared = slices.Contains(tg.options, "simple_protocol")
	return &p
}

func itemTable(bytes, timestamp string) []string {
	return []string{
		"DROP TABLE IF EXISTS item",
		"CREATE TABLE item (id integer PRIMARY KEY, name varchar(20) NOT NULL, qty bigint CHECK (qty <> 13), " +
			"price decimal(12,2), ratio double precision, ok boolean, data " + bytes + ", at " + timestamp + ")",
		"INSERT INTO item (id, name, qty, price) VALUES (1, 'one', 1, 1.25), (2, 'two', NULL, 0), (3, '', -3, NULL)",
	}
}

var postgresPlace = place{
	schema: itemTable("bytea", "timestamptz"),
	queries: []template{
		{"SELECT id FROM item WHERE id = ANY(?) ORDER BY id", "l"},
		{"SELECT 6 / (4 - n), ?::text FROM generate_series(1, 5) n", "s"}, // fails at the fourth row
		{"SELECT n, repeat('x', 500) FROM generate_series(1, 300) n WHERE n > ?", "k"},
	},
	setUp: "SET application_name = 'mine'", probe: "SHOW application_name", undo: "RESET application_name",
}

var mysqlPlace = place{
	schema: itemTable("blob", "datetime(6)"),
	queries: []template{
		{"CALL two(?)", "k"},
		{"CALL two(2)", ""},
		{"SELECT id, (SELECT 1 FROM item b WHERE b.id <= a.id) FROM item a WHERE id >= ? ORDER BY id", "k"}, // fails at the second row
		{"SELECT id, repeat('x', 30000) FROM item WHERE id > ? ORDER BY id", "k"},
	},
	setUp: "SET @mine = 5", probe: "SELECT @mine + 0e0", undo: "SET @mine = NULL",
}

func sqlitePlace(path string) *place {
	return &place{
		driver: "sqlite", dsn: "file:" + path + "?_pragma=busy_timeout(30000)&_pragma=journal_mode(wal)&_pragma=synchronous(off)",
		bind:   func(query string) string { return query },
		schema: itemTable("blob", "timestamp"),
		queries: []template{
			{"SELECT id, :a FROM item WHERE id >= :b ORDER BY id", "ab"},
			{"SELECT abs(-9223372036854775806 - id) FROM item WHERE id >= ? ORDER BY id", "k"}, // fails at the second row
		},
		sleep: func(d time.Duration) string {
			return fmt.Sprintf("WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < %d) SELECT count(*) FROM c", d.Microseconds())
		},
		setUp: "PRAGMA cache_size = 77", probe: "PRAGMA cache_size", undo: "PRAGMA cache_size = -2000",
	}
}
