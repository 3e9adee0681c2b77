// Package basics tests the library's main job on each real database.
package basics

import (
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/lib/pq"
	"go.uber.org/goleak"
	_ "modernc.org/sqlite"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/facade"
	"github.com/goproxool/proxool/internal/e2e/testbed"
	"github.com/goproxool/proxool/manager"
)

func TestMain(m *testing.M) { testbed.Main(m) }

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

func scan[T any](t *testing.T, row *sql.Row) (v T) {
	t.Helper()
	check(t, row.Scan(&v))
	return v
}

func TestOneFileThreeDatabases(t *testing.T) {
	pg, my := testbed.New(t, testbed.Postgres), testbed.New(t, testbed.MySQL)
	pg.Exec(t, "SELECT 1")
	my.Exec(t, "SELECT 1")
	before := goleak.IgnoreCurrent()
	dir := t.TempDir()
	path := filepath.Join(dir, "pools.yaml")
	check(t, os.WriteFile(path, fmt.Appendf(nil, `
defaults: {maxActive: 3, minIdle: 1}
pools:
  pg: {url: %q}
  my: {driver: mysql, url: %q}
  lite: {url: "sqlite:%s/lite.db"}
`, pg.URL(), my.DSN(), dir), 0o600))
	check(t, facade.Load(path))
	if n := len(pg.Sessions(t)) + len(my.Sessions(t)); n != 0 {
		t.Errorf("Load opened %d connections", n)
	}

	for alias, placeholder := range map[string]string{"pg": "$1", "my": "?", "lite": "?"} {
		db := must(sql.Open("proxool", "proxool."+alias))
		check(t, db.Ping())
		must(db.Exec("CREATE TABLE t (n integer)"))
		insert := must(db.Prepare("INSERT INTO t VALUES (" + placeholder + ")"))
		var wg sync.WaitGroup
		for i := range 20 {
			wg.Go(func() {
				must(insert.Exec(i))
				tx := must(db.Begin())
				must(tx.Stmt(insert).Exec(1000))
				must(0, tx.Rollback())
			})
		}
		wg.Wait()
		for range 10 {
			if sum := scan[int](t, db.QueryRow("SELECT sum(n) FROM t WHERE n >= "+placeholder, 0)); sum != 190 {
				t.Fatalf("%s: the sum is %d, want 190", alias, sum)
			}
		}
		cached := alias != "my" || !my.Server.Oracle // by default, Oracle MySQL keeps only db.Prepare's statements
		if s := must(facade.Snapshot(alias)); s.Peaks.Open > 3 || s.Totals.Rollbacks != 20 || s.Totals.CacheHits == 0 || (s.CacheOff == "") != cached {
			t.Errorf("%s: %+v", alias, s)
		}
		check(t, db.Close())
	}

	check(t, facade.Shutdown(t.Context()))
	pg.WaitSessions(t, 0)
	my.WaitSessions(t, 0)
	goleak.VerifyNone(t, before, goleak.IgnoreAnyFunction("github.com/go-sql-driver/mysql.(*mysqlConn).startWatcher.func1"))
}

func TestFiveDBsTakeTurnsOnOneConnection(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Database) {
		m, first := testbed.OpenPool(t, definition.Pool{URL: bed.URL(), MaxActive: 1})
		want := scan[int](t, first.QueryRow(bed.SessionIDSQL()))
		var wg sync.WaitGroup
		for range 5 {
			wg.Go(func() {
				db := sql.OpenDB(must(m.Connector("db")))
				defer db.Close()
				for range 50 {
					var id int
					if err := db.QueryRow(bed.SessionIDSQL()).Scan(&id); err != nil || id != want {
						t.Errorf("session %d, %v; want %d", id, err, want)
					}
				}
			})
		}
		wg.Wait()
	})
}

func TestSessionDefaults(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Database) {
		bed.Exec(t, "CREATE TABLE t (n integer)")
		zone, showZone, showIsolation := "SET TIME ZONE 'Asia/Tokyo'", "SHOW timezone", "SHOW transaction_isolation"
		if bed.Kind == testbed.MySQL {
			zone, showZone, showIsolation = "SET time_zone = '+09:00'", "SELECT @@time_zone", "SELECT @@tx_isolation"
			if bed.Server.Oracle {
				showIsolation = "SELECT @@transaction_isolation"
			}
		}
		_, db := testbed.OpenPool(t, definition.Pool{
			URL: bed.URL(), MaxActive: 1, InitSQL: []string{"SELECT 1", zone}, Isolation: sql.LevelSerializable, ReadOnly: true,
			TestOnConnect: true, TestOnReturn: true, ValidationQuery: "SELECT 1",
		})
		for range 2 { // the second time after a reset
			if got := scan[string](t, db.QueryRow(showZone)); !strings.Contains(zone, got) {
				t.Errorf("the time zone is %q", got)
			}
			if got := scan[string](t, db.QueryRow(showIsolation)); !strings.EqualFold(got, "serializable") {
				t.Errorf("the isolation is %q", got)
			}
			if _, err := db.Exec("INSERT INTO t VALUES (1)"); err == nil {
				t.Error("a read-only pool wrote")
			}
			tx := must(db.Begin())
			if _, err := tx.Exec("INSERT INTO t VALUES (1)"); err == nil {
				t.Error("a read-only pool wrote in a transaction")
			}
			check(t, tx.Rollback())
			conn := must(db.Conn(t.Context()))
			check(t, facade.Raw(t.Context(), conn, func(driver.Conn) error { return nil }))
			check(t, conn.Close())
		}
	})
}

func TestLoginApartFromTheURL(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Database) {
		file := filepath.Join(t.TempDir(), "password")
		check(t, os.WriteFile(file, []byte("not-yet-right\n"), 0o600))
		def := definition.Pool{URL: fmt.Sprintf("%s://%s/%s", bed.Kind, bed.Addr, bed.Name), User: bed.User, PasswordFile: file}
		if bed.Kind == testbed.Postgres {
			def.Options = map[string]string{"sslmode": "disable"}
		}
		_, db := testbed.OpenPool(t, def)
		if err := db.Ping(); err == nil || errors.Is(err, manager.ErrTimeout) || strings.Contains(err.Error(), "not-yet-right") {
			t.Fatalf("with a wrong password: %v", err)
		}
		check(t, os.WriteFile(file, []byte(bed.Password+"\r\n"), 0o600))
		check(t, db.Ping())
	})
}

func TestSeveralResultSetsAndColumnTypes(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Database) {
		if bed.Kind == testbed.MySQL {
			bed = bed.With("multiStatements", "true")
		}
		describe := func(db *sql.DB) (got []string) {
			rows := must(db.Query("SELECT CAST(1.5 AS DECIMAL(6,2)) AS a; SELECT 'x' AS b"))
			defer rows.Close()
			for more := true; more; more = rows.NextResultSet() {
				column := must(rows.ColumnTypes())[0]
				precision, scale, _ := column.DecimalSize()
				for rows.Next() {
					var v string
					check(t, rows.Scan(&v))
					got = append(got, fmt.Sprint(v, column.Name(), column.DatabaseTypeName(), column.ScanType(), precision, scale))
				}
			}
			check(t, rows.Err())
			return got
		}
		_, db := testbed.OpenPool(t, definition.Pool{URL: bed.URL()})
		if got, want := describe(db), describe(bed.Open(t)); len(got) != 2 || fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestCopyInArraysAndRaw(t *testing.T) {
	bed := testbed.New(t, testbed.Postgres)
	bed.Exec(t, "CREATE TABLE t (n integer)")
	for name, def := range map[string]definition.Pool{
		"by URL": {URL: bed.URL()}, "by connector": {Connector: must(pq.NewConnector(bed.DSN()))},
	} {
		t.Run(name, func(t *testing.T) {
			def.MaxActive = 1
			_, db := testbed.OpenPool(t, def)
			must(db.Exec("TRUNCATE t"))
			for _, finish := range []bool{true, false, true} {
				tx := must(db.Begin())
				stmt := must(tx.Prepare(pq.CopyIn("t", "n"))) //nolint:staticcheck // programs still use it
				for i := range 100 {
					must(stmt.Exec(i))
				}
				if !finish {
					_ = tx.Rollback() // lib/pq refuses in the middle of a COPY
					continue
				}
				must(stmt.Exec())
				check(t, stmt.Close())
				check(t, tx.Commit())
			}
			if n := scan[int](t, db.QueryRow("SELECT count(*) FROM t WHERE n = ANY($1)", []int64{1, 2, 3})); n != 6 {
				t.Errorf("found %d rows, want 6", n)
			}
			conn := must(db.Conn(t.Context()))
			defer conn.Close()
			check(t, facade.Raw(t.Context(), conn, func(raw driver.Conn) error {
				if got := fmt.Sprintf("%T", raw); got != "*pq.conn" {
					t.Errorf("Raw gave a %s", got)
				}
				return nil
			}))
		})
	}
}

func TestDirectUse(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Database) {
		bed.Exec(t, "CREATE TABLE t (n integer)")
		m, _ := testbed.OpenPool(t, definition.Pool{URL: bed.URL(), MaxActive: 1})
		pool, ctx := must(m.Pool("db")), t.Context()
		for _, commit := range []bool{false, true} {
			bed.KillSessions(t) // which a borrower must not notice
			lease := must(pool.Borrow(ctx))
			tx := must(lease.Begin(ctx, driver.TxOptions{}))
			must(lease.Exec(ctx, bed.SQL("INSERT INTO t VALUES (?)"), 7))
			if commit {
				check(t, tx.Commit())
			}
			rows := must(lease.Query(ctx, bed.SQL("SELECT count(*) FROM t WHERE n = ?"), 7))
			row := make([]driver.Value, 1)
			if check(t, rows.Next(row)); row[0] != int64(1) {
				t.Errorf("counted %v rows, want 1", row[0])
			}
			lease.Release() // with the rows open
			if err := rows.Next(row); !errors.Is(err, manager.ErrReleased) {
				t.Errorf("rows after release: %v", err)
			}
			check(t, m.Start(ctx, "db"))
			must(pool.Borrow(ctx)).Release()
		}
		if n := bed.Int(t, "SELECT count(*) FROM t"); n != 1 {
			t.Errorf("%d rows are stored, want 1", n)
		}
	})
}
