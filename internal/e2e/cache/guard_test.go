package cache

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lib/pq"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/e2e/testbed"
)

// hotInsert returns a pool on which an insert into an integer column is hot.
func hotInsert(t *testing.T, db *testbed.Database, def definition.Pool) (p *pool, insert string) {
	t.Helper()
	db.Exec(t, "CREATE TABLE t (v integer)")
	p, insert = open(t, db, def), db.SQL("INSERT INTO t VALUES (?)")
	if !p.heat(func() { must(p.Exec(insert, nil)) }) {
		t.Fatal("the insert never became hot")
	}
	return p, insert
}

func waitForLock(t *testing.T, db *testbed.Database) {
	t.Helper()
	testbed.Eventually(t, time.Minute, "a statement to wait for a lock", func() bool {
		return db.Int(t, "SELECT count(*) FROM pg_locks WHERE NOT granted AND relation = 't'::regclass") > 0
	})
}

// The migration takes a weak lock and then a strong one, which is a deadlock if the guard holds one of its own meanwhile.
func TestAStatementThatWaitedForAMigrationSeesIt(t *testing.T) {
	db := testbed.New(t, pg)
	p, insert := hotInsert(t, db, definition.Pool{})
	migration := must(db.Admin().Begin())
	defer finish(migration.Rollback)
	exec(t, migration, "CREATE INDEX ON t (v)")
	done := make(chan string, 1)
	go func() { done <- observe(p, insert, "007") }()
	waitForLock(t, db)
	exec(t, migration, "ALTER TABLE t ALTER v TYPE text")
	check(t, migration.Commit())
	// The plain driver, too, finds its types only once it has the lock.
	if got := <-done; got != "affected 1" || db.Int(t, "SELECT count(*) FROM t WHERE v = '007'") != 1 {
		t.Errorf("got %s, and stored %s", got, observe(db.Admin(), "SELECT * FROM t WHERE v IS NOT NULL"))
	}
}

func TestAStatementCancelledBeforeItRanIsNotSentAgain(t *testing.T) {
	db := testbed.New(t, pg)
	p, insert := hotInsert(t, db, definition.Pool{})
	holder := must(db.Admin().Begin())
	defer finish(holder.Rollback)
	exec(t, holder, "LOCK t")
	impatient, cancel := context.WithCancel(ctx)
	defer cancel()
	done := make(chan error, 1)
	go func() {
		_, err := p.ExecContext(impatient, insert, 1)
		done <- err
	}()
	waitForLock(t, db)
	cancel()
	if err := <-done; err == nil {
		t.Error("the cancelled insert succeeded")
	}
	check(t, holder.Rollback())
	must(p.Exec(insert, 2))
	if n := db.Int(t, "SELECT sum(v) FROM t"); n != 2 {
		t.Errorf("the rows add up to %d, want 2", n)
	}
}

func TestAStatementThatFailedAsItRanIsNotSentAgain(t *testing.T) {
	db := testbed.New(t, pg)
	db.Exec(t, "CREATE SEQUENCE runs", "CREATE TABLE t (v integer)", "INSERT INTO t VALUES (0)")
	p, calls := open(t, db, definition.Pool{}), 0
	// Each of these is also what a stale statement can fail with.
	for code, query := range map[string]string{
		"22P02": "SELECT (CASE WHEN nextval('runs') > v THEN $1 END)::integer FROM t",
		"42P01": "SELECT (CASE WHEN nextval('runs') > v THEN $1 END)::regclass FROM t",
	} {
		var err error
		if !p.heat(func() { calls++; _, err = p.Exec(query, "nonsense") }) {
			t.Errorf("%s never became hot", query)
		}
		if e, ok := errors.AsType[*pq.Error](err); !ok || string(e.Code) != code {
			t.Errorf("got %v, want %s", err, code)
		}
	}
	if runs := db.Int(t, "SELECT last_value FROM runs"); runs != calls {
		t.Errorf("%d calls ran %d times", calls, runs)
	}
}

func TestRoutineUpkeepCausesNoErrorOnTheServer(t *testing.T) {
	server := testbed.Shared(t, pg)
	db := server.NewDatabase(t)
	p, insert := hotInsert(t, db, definition.Pool{})
	before := len(server.Log())
	for _, upkeep := range []string{"ANALYZE t", "VACUUM FULL t", "CREATE INDEX ON t (v)", "TRUNCATE t", "CREATE SCHEMA s"} {
		db.Exec(t, upkeep)
		must(p.Exec(insert, 1))
	}
	if log := server.Log()[before:]; strings.Contains(log, "ERROR") {
		t.Errorf("the server logged:\n%s", log)
	}
}

func TestTheServerSeesTheStatementAsItWasWritten(t *testing.T) {
	p := open(t, testbed.New(t, pg), definition.Pool{})
	const query = "/* tag */ SELECT current_query() WHERE 1 = $1;"
	var got string
	if hot := p.heat(func() { got = scan[string](t, p, query, 1) }); !hot || got != query {
		t.Errorf("hot: %v, text: %s", hot, got)
	}
}

func TestAKeptStatementTakesOneRoundTrip(t *testing.T) {
	testbed.Each(t, func(t *testing.T, db *testbed.Database) {
		db.Exec(t, "CREATE TABLE t (n integer, id bigint, name varchar(8), note text, at timestamp NULL, score float8)")
		relay := newRelay(t, db.Addr)
		p := open(t, db.Via(relay.addr).WithTLS(), definition.Pool{})
		query, args := "SELECT count(*) FROM t WHERE n = ? AND id = ? AND name = ? AND note = ?", []any{1, uint(2), "x", "y"}
		if !db.Server.Oracle {
			query, args = query+" AND at < ? AND score > ?", append(args, time.Now(), 0.5)
		}
		var trips int64
		hot := p.heat(func() {
			before := relay.turns.Load()
			scan[int](t, p, db.SQL(query), args...)
			trips = relay.turns.Load() - before
		})
		if !hot || trips != 1 {
			t.Errorf("hot: %v, round trips: %d", hot, trips)
		}
	})
}

// Large messages and the server's unasked ones must pass the guard whole, under TLS too.
func TestTheGuardLeavesTheRestOfTheStreamAlone(t *testing.T) {
	db := testbed.New(t, pg)
	columns := make([]string, 600)
	for i := range columns {
		columns[i] = fmt.Sprintf("column_with_a_long_name_%d text", i)
	}
	db.Exec(t, "CREATE TABLE t (id integer, "+strings.Join(columns, ", ")+")", "INSERT INTO t (id) VALUES (1)")
	for name, db := range map[string]*testbed.Database{"plain": db, "tls": db.WithTLS(), "binary": db.With("binary_parameters", "yes")} {
		t.Run(name, func(t *testing.T) {
			p := open(t, db, definition.Pool{InitSQL: []string{"LISTEN news", "SET client_min_messages = debug5", "SET debug_print_plan = on"}})
			var wg sync.WaitGroup
			defer wg.Wait()
			wg.Go(func() {
				for i := range 100 {
					must(db.Admin().Exec("SELECT pg_notify('news', $1)", strings.Repeat("n", i*79)))
				}
			})
			for i := range 100 {
				want := strings.Repeat("x", i*i*5)
				if got := scan[string](t, p, "SELECT $1::text FROM t WHERE id = 1", want); got != want {
					t.Fatalf("sent %d bytes and got %d", len(want), len(got))
				}
			}
			if s := p.snapshot(); s.Totals.CacheHits == 0 || s.Totals.Dials != 1 {
				t.Errorf("totals: %+v", s.Totals)
			}
		})
	}
}

func TestTablesTooWideToGuardAreNotKept(t *testing.T) {
	db := testbed.New(t, pg)
	columns := make([]string, 900)
	for i := range columns {
		columns[i] = fmt.Sprintf("c%d integer", i)
	}
	db.Exec(t, "CREATE TABLE a ("+strings.Join(columns, ", ")+")", "CREATE TABLE b (LIKE a)")
	p := open(t, db, definition.Pool{})
	if p.heat(func() { scan[int](t, p, "SELECT count(*) FROM a, b WHERE a.c0 = $1", 1) }) {
		t.Error("it was kept")
	}
}

func TestAnUnreadableCatalogOnlyCostsSpeed(t *testing.T) {
	db := testbed.New(t, pg)
	conn := must(db.Admin().Conn(ctx))
	defer conn.Close()
	exec(t, conn, "SET ROLE NONE", "REVOKE SELECT ON pg_proc FROM PUBLIC", "RESET ROLE")
	p := open(t, db, definition.Pool{})
	if p.heat(func() { scan[int](t, p, "SELECT abs($1::integer)", 1) }) {
		t.Error("it was kept")
	}
}
