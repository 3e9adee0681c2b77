package faithful

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/goproxool/proxool/internal/e2e/testbed"
	"github.com/goproxool/proxool/manager"
)

// These are cases in which the plain drivers have no steady answer to compare with.

func openOne(t *testing.T, driver, dsn string) *sql.DB {
	def := patient(driver, dsn)
	def.MaxActive = 1
	_, pool := testbed.OpenPool(t, def)
	return pool
}

func wantSeven(t *testing.T, pool *sql.DB) {
	t.Helper()
	var n int
	if err := pool.QueryRow("SELECT 7").Scan(&n); n != 7 {
		t.Errorf("the next borrower got %d, %v", n, err)
	}
}

func TestStatementWhileRowsAreOpenHarmsNoOtherBorrower(t *testing.T) {
	eachDriver(t, func(t *testing.T, driver string, db *testbed.Database) {
		db.Exec(t, "INSERT INTO t VALUES (1), (2), (3)")
		pool := openOne(t, driver, db.DSN())
		for _, args := range [][]any{nil, {0}} {
			tx, err := pool.Begin()
			check(t, err)
			rows, err := tx.Query(db.SQL("SELECT n FROM t"+map[int]string{1: " WHERE n > ?"}[len(args)]), args...)
			check(t, err)
			_, _ = tx.Exec("DELETE FROM t") // lib/pq may take the rows for its answer
			_ = rows.Close()
			_ = tx.Rollback()
			wantSeven(t, pool)
		}
		if n := db.Int(t, "SELECT count(*) FROM t"); n != 3 {
			t.Errorf("%d rows are left, want 3", n)
		}
	})
}

func TestSecondBeginOnAConnCommitsNothing(t *testing.T) {
	eachDriver(t, func(t *testing.T, driver string, db *testbed.Database) {
		conn, err := openOne(t, driver, db.DSN()).Conn(t.Context())
		check(t, err)
		defer conn.Close()
		tx, err := conn.BeginTx(t.Context(), nil)
		check(t, err)
		_, err = tx.Exec("INSERT INTO t VALUES (1)")
		check(t, err)
		if second, err := conn.BeginTx(t.Context(), nil); err == nil {
			t.Error("a second transaction began")
			_ = second.Rollback()
		}
		check(t, tx.Rollback())
		if n := db.Int(t, "SELECT count(*) FROM t"); n != 0 {
			t.Errorf("%d rows, want none", n)
		}
	})
}

func TestScanErrorAfterTheConnectionIsTakenBack(t *testing.T) {
	m, pool := testbed.OpenPool(t, patient("sqlite", filepath.Join(t.TempDir(), "db")))
	rows, err := pool.Query("SELECT 'text' AS word")
	check(t, err)
	rows.Next()
	check(t, m.EvictAll(testbed.Alias, manager.Now))
	if err := rows.Scan(new(int)); err == nil || !strings.Contains(err.Error(), `"word"`) {
		t.Errorf("got %v", err)
	}
	_ = rows.Close() // not deferred, as it would hang after a panic in Scan
}

type bomb struct{}

func (bomb) Value() (driver.Value, error) { panic("bomb") }

func TestPanicInAnArgumentGivesTheConnectionBack(t *testing.T) {
	eachDriver(t, func(t *testing.T, driver string, db *testbed.Database) {
		pool, query := openOne(t, driver, db.DSN()), db.SQL("SELECT n FROM t WHERE n = ?")
		stmt, err := pool.Prepare(query)
		check(t, err)
		for _, call := range []func(){
			func() { _, _ = pool.Exec(query, bomb{}) },
			func() { _, _ = pool.Query(query, bomb{}) },
			func() { _, _ = stmt.Exec(bomb{}) },
			func() { _, _ = stmt.Query(bomb{}) },
		} {
			func() {
				defer func() {
					if r := recover(); r != "bomb" {
						t.Errorf("recovered %v", r)
					}
				}()
				call()
			}()
			wantSeven(t, pool)
		}
	})
}

func TestSQLiteStatementRunsAgainWhileItsRowsAreOpen(t *testing.T) {
	tx, err := openOne(t, "sqlite", filepath.Join(t.TempDir(), "db")).Begin()
	check(t, err)
	defer func() { check(t, tx.Rollback()) }()
	stmt, err := tx.Prepare("SELECT value FROM json_each(?)")
	check(t, err)
	rows, err := stmt.Query("[1, 2, 3]")
	check(t, err)
	sum := 0
	for rows.Next() {
		var outer, inner int
		check(t, rows.Scan(&outer))
		check(t, stmt.QueryRow("[10]").Scan(&inner))
		sum += outer + inner
	}
	if check(t, rows.Err()); sum != 36 {
		t.Errorf("the sum is %d, want 36", sum)
	}
}

func TestSQLiteRollbackAfterACancellationFreesTheLockAtOnce(t *testing.T) {
	place := sqlitePlace(filepath.Join(t.TempDir(), "db"))
	dsn, _, _ := strings.Cut(place.dsn, "?") // with no busy timeout
	_, pool := testbed.OpenPool(t, patient(place.driver, dsn))
	_, err := pool.Exec("CREATE TABLE t (n integer)")
	check(t, err)
	for range 10 {
		tx, err := pool.Begin()
		check(t, err)
		_, err = tx.Exec("INSERT INTO t VALUES (1)")
		check(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Millisecond)
		_, err = tx.ExecContext(ctx, place.sleep(time.Hour))
		if cancel(); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("got %v", err)
		}
		check(t, tx.Rollback())
	}
}
