package basics

import (
	"testing"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/e2e/testbed"
)

// GORM edits them in place.
func TestColumnNamesAreTheCallersOwn(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Database) {
		db := newSingle(t, bed).db
		for i := range 30 {
			rows := must(db.Query(bed.SQL("SELECT n FROM t WHERE n = ?"), 1))
			columns := must(rows.Columns())
			if columns[0] != "n" {
				t.Errorf("call %d: %v", i, columns)
			}
			columns[0] = "renamed"
			check(t, rows.Close())
		}
	})
}

func TestARoutineThatFailsLikeAStaleStatementRunsOnce(t *testing.T) {
	s := newSingle(t, testbed.New(t, testbed.MySQL))
	must(s.db.Exec("CREATE PROCEDURE p(x int) BEGIN INSERT INTO t VALUES (x); DEALLOCATE PREPARE missing; END"))
	if _, err := must(s.db.Prepare("CALL p(?)")).Exec(1); err == nil {
		t.Error("the call succeeded")
	}
	s.wantStoredUnless(t, nil)
}

func TestEachCopyIsItsOwn(t *testing.T) {
	s := newSingle(t, testbed.New(t, testbed.Postgres))
	s.Exec(t, "CREATE TABLE earlier (n int)")
	tx := must(s.db.Begin())
	earlier := must(tx.Prepare("COPY earlier FROM STDIN"))
	must(earlier.Exec())
	later := must(tx.Prepare("COPY t FROM STDIN"))
	if _, err := earlier.Exec(1); err == nil {
		t.Error("a finished COPY took a row")
	}
	check(t, earlier.Close())
	must(later.Exec(2))
	must(later.Exec())
	check(t, tx.Commit())
	s.wantStoredUnless(t, nil)
}

func TestCopyInATextualTransaction(t *testing.T) {
	s, ctx := newSingle(t, testbed.New(t, testbed.Postgres)), t.Context()
	conn := must(s.db.Conn(ctx))
	must(conn.ExecContext(ctx, "BEGIN"))
	stmt := must(conn.PrepareContext(ctx, "COPY t FROM STDIN"))
	must(stmt.Exec(1))
	check(t, stmt.Close())
	must(conn.ExecContext(ctx, "COMMIT"))
	check(t, conn.Close())
	s.wantStoredUnless(t, nil)
}

func TestCallAndExplainTakeAnyArgumentBehindAPooler(t *testing.T) {
	bed := testbed.New(t, testbed.Postgres)
	bed.Exec(t, "CREATE TABLE t (a text, b bytea)", "CREATE PROCEDURE p(a text, b bytea) LANGUAGE sql AS 'INSERT INTO t VALUES (a, b)'")
	_, db := testbed.OpenPool(t, definition.Pool{URL: bed.PgBouncer(t, 2).URL(), Pooler: definition.PoolerTransaction})
	for _, arg := range []any{`a\\b`, []byte(`a\\b`)} {
		must(db.Exec("EXPLAIN SELECT $1::text", arg))
		must(db.Exec("CALL p($1, $2)", arg, arg))
		tx := must(db.Begin())
		must(tx.Exec("CALL p($1, $2)", arg, arg))
		check(t, tx.Commit())
	}
	if n := bed.Int(t, `SELECT count(*) FROM t WHERE a = 'a\\b' AND b = convert_to(a, 'UTF8')`); n != 4 {
		t.Errorf("%d of 4 rows are right", n)
	}
}
