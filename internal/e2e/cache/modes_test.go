package cache

import (
	"database/sql"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/e2e/testbed"
)

// status reads one of MySQL's counters.
func status(t *testing.T, c client, scope, name string) (n int) {
	t.Helper()
	check(t, c.QueryRowContext(ctx, fmt.Sprintf("SHOW %s STATUS LIKE '%s'", scope, name)).Scan(&name, &n))
	return n
}

// held counts the statements, less guards, that are prepared on the server for c's connection.
func held(t *testing.T, db *testbed.Database, c client) int {
	t.Helper()
	if db.Kind == my {
		return status(t, c, "SESSION", "Com_stmt_prepare") - status(t, c, "SESSION", "Com_stmt_close")
	}
	return scan[int](t, c, "SELECT count(*) FROM pg_prepared_statements WHERE statement LIKE '%$%'")
}

// everPrepared counts the statements that have been prepared on c's connection. lib/pq numbers them.
func everPrepared(t *testing.T, db *testbed.Database, c client) int {
	t.Helper()
	if db.Kind == my {
		return status(t, c, "SESSION", "Com_stmt_prepare")
	}
	return scan[int](t, c, "SELECT coalesce(max(name::integer), 0) FROM pg_prepared_statements")
}

// distinct returns the nth of many statements, each of which adds n to its argument.
func distinct(db *testbed.Database, n int) string { return db.SQL(fmt.Sprintf("SELECT ? + %d", n)) }

func runDistinct(t *testing.T, db *testbed.Database, c client, n int) {
	t.Helper()
	var got int
	if err := c.QueryRowContext(ctx, distinct(db, n), 1).Scan(&got); err != nil || got != n+1 {
		t.Errorf("statement %d gave %d, %v", n, got, err)
	}
}

func TestEachModeKeepsWhatItShould(t *testing.T) {
	testbed.Each(t, func(t *testing.T, db *testbed.Database) {
		for mode, want := range map[definition.CacheMode][2]bool{
			"":                     {true, db.Kind == my},
			definition.CacheAlways: {true, true},
			definition.CacheOff:    {false, false},
		} {
			p := open(t, db, definition.Pool{StatementCache: mode})
			alone := p.heat(func() { runDistinct(t, db, p, 1) })
			tx := must(p.Begin())
			inTx := p.heat(func() { runDistinct(t, db, tx, 2) })
			check(t, tx.Commit())
			if got := [2]bool{alone, inTx}; got != want {
				t.Errorf("mode %q: kept alone and in a transaction: %v, want %v", mode, got, want)
			}
			if n := held(t, db, p); mode == definition.CacheOff && n != 0 {
				t.Errorf("off left %d statements on the server", n)
			}
		}
	})
}

func TestAlwaysFailsLoudlyInATransactionAndThenRecovers(t *testing.T) {
	db := testbed.New(t, pg)
	p, insert := hotInsert(t, db, definition.Pool{StatementCache: definition.CacheAlways})
	for hit := false; !hit; { // on a slow machine it may age out before its turn
		exec(t, p, "DELETE FROM t", "ALTER TABLE t ALTER v TYPE integer USING NULL")
		if !p.heat(func() { must(p.Exec(insert, nil)) }) {
			t.Fatal("the insert never became hot")
		}
		db.Exec(t, "ALTER TABLE t ALTER v TYPE text")
		var got string
		if hit = p.hit(func() { got = inTransaction(p, insert, "007") }); hit && !strings.Contains(got, "0A000") {
			t.Errorf("the stale statement gave %s", got)
		}
	}
	if got := inTransaction(p, insert, "007"); got != "affected 1, commit: <nil>" {
		t.Errorf("the next transaction gave %s", got)
	}
	if got := scan[string](t, db.Admin(), "SELECT string_agg(v, ' ') FROM t"); got != "007" {
		t.Errorf("stored %q", got)
	}
}

func TestAlwaysKeepsNothingThatALocalSettingShaped(t *testing.T) {
	p := open(t, testbed.New(t, pg), definition.Pool{StatementCache: definition.CacheAlways})
	const query = "SELECT extract(epoch FROM '1970-01-01'::timestamptz)::integer * $1"
	tx := must(p.Begin())
	exec(t, tx, "SET LOCAL TIME ZONE 'Asia/Tokyo'")
	p.heat(func() { scan[int](t, tx, query, 1) })
	check(t, tx.Commit())
	if got := scan[int](t, p, query, 1); got != 0 {
		t.Errorf("the transaction's time zone outlived it: got %d", got)
	}
}

func TestStatementsThatNeverRepeatAreNotKept(t *testing.T) {
	testbed.Each(t, func(t *testing.T, db *testbed.Database) {
		p := open(t, db, definition.Pool{})
		for n := range 300 {
			runDistinct(t, db, p, n)
		}
		if n, totals := held(t, db, p), p.snapshot().Totals; n != 0 || totals.CacheHits != 0 || totals.CacheMisses != 300 {
			t.Errorf("%d statements are held after %d hits and %d misses", n, totals.CacheHits, totals.CacheMisses)
		}
	})
}

func TestStatementCacheSizeBoundsAConnection(t *testing.T) {
	testbed.Each(t, func(t *testing.T, db *testbed.Database) {
		p := open(t, db, definition.Pool{StatementCacheSize: 4})
		for n := range 12 {
			p.heat(func() { runDistinct(t, db, p, n) })
			if got := held(t, db, p); got != min(n+1, 4) {
				t.Fatalf("%d statements are held after %d hot ones", got, n+1)
			}
		}
		check(t, p.manager.Update("db", func(def *definition.Pool) { def.StatementCacheSize = 2 }))
		runDistinct(t, db, p, 0)
		if got := held(t, db, p); got > 2 {
			t.Errorf("%d statements are held after the size went down to 2", got)
		}
		check(t, p.manager.Update("db", func(def *definition.Pool) { def.StatementCache = definition.CacheOff }))
		if p.heat(func() { runDistinct(t, db, p, 0) }) {
			t.Error("a statement was used after the cache went off")
		}
	})
}

func TestTheSnapshotSaysWhyTheCacheIsOff(t *testing.T) {
	postgres, mysql := testbed.New(t, pg), testbed.New(t, my)
	for _, c := range []struct {
		db   *testbed.Database
		def  definition.Pool
		want string
	}{
		{postgres, definition.Pool{}, ""},
		{mysql, definition.Pool{}, ""},
		{postgres, definition.Pool{StatementCache: definition.CacheOff}, "statementCache is off"},
		{postgres, definition.Pool{Pooler: definition.PoolerTransaction}, "pooler is transaction"},
		{mysql, definition.Pool{Pooler: definition.PoolerTransaction}, "pooler is transaction"},
		{postgres, definition.Pool{Driver: "pgx"}, "pgx has its own"},
		{mysql.With("interpolateParams", "true"), definition.Pool{}, "interpolateParams needs none"},
	} {
		p := open(t, c.db, c.def)
		hot := p.heat(func() { runDistinct(t, c.db, p, 1) })
		if got := p.snapshot().CacheOff; got != c.want || hot != (c.want == "") {
			t.Errorf("%s: the reason is %q, want %q; hot: %v", c.db.Kind, got, c.want, hot)
		}
	}
}

// eachConnection holds all n of a pool's connections, and calls f with each.
func eachConnection(t *testing.T, p *pool, n int, f func(*sql.Conn)) {
	for range n {
		conn := must(p.Conn(ctx))
		defer conn.Close()
		check(t, conn.PingContext(ctx))
		f(conn)
	}
}

func TestPrepareHappensOncePerConnection(t *testing.T) {
	testbed.Each(t, func(t *testing.T, db *testbed.Database) {
		for _, mode := range []definition.CacheMode{definition.CacheSafe, definition.CacheOff} {
			const conns = 3
			p := open(t, db, definition.Pool{MaxActive: conns, StatementCache: mode})
			stmt := must(p.Prepare(distinct(db, 1)))
			var wg sync.WaitGroup
			for range 12 {
				wg.Go(func() {
					for i := range 20 {
						var got int
						if err := stmt.QueryRow(i).Scan(&got); err != nil || got != i+1 {
							t.Errorf("got %d, %v", got, err)
						}
						tx := must(p.Begin())
						must(tx.Stmt(stmt).Exec(i))
						if err := tx.Commit(); err != nil {
							t.Error(err)
						}
					}
				})
			}
			wg.Wait()
			total := 0
			eachConnection(t, p, conns, func(conn *sql.Conn) {
				n := everPrepared(t, db, conn)
				if total += n; n > 1 {
					t.Errorf("mode %s: it was prepared %d times on one connection", mode, n)
				}
			})
			if total == 0 {
				t.Errorf("mode %s: it was never kept", mode)
			}
			check(t, stmt.Close())
		}
	})
}

func TestClosedStatementsDoNotPileUp(t *testing.T) {
	testbed.Each(t, func(t *testing.T, db *testbed.Database) {
		const size = 8
		use := func(c client, n int) *sql.Stmt {
			stmt := must(c.PrepareContext(ctx, distinct(db, n)))
			must(stmt.Exec(1))
			return stmt
		}
		for name, c := range map[string]struct {
			most int
			step func(p *pool, n int)
		}{
			"one text on the DB":   {1, func(p *pool, _ int) { use(p, 0).Close() }},
			"many texts on the DB": {size, func(p *pool, n int) { use(p, n).Close() }},
			"never closed":         {size, func(p *pool, n int) { use(p, n) }},
			"on a Conn": {0, func(p *pool, n int) {
				conn := must(p.Conn(ctx))
				use(conn, n).Close()
				conn.Close()
			}},
			"left to a Tx": {0, func(p *pool, n int) {
				tx := must(p.Begin())
				use(tx, n)
				check(t, tx.Commit())
			}},
		} {
			p := open(t, db, definition.Pool{StatementCacheSize: size})
			check(t, p.Ping())
			for n := range 40 {
				c.step(p, n)
			}
			if n := held(t, db, p); n > c.most {
				t.Errorf("%s: %d statements are held, want at most %d", name, n, c.most)
			}
		}
	})
}

func TestMorePreparedStatementsThanPlacesAllWork(t *testing.T) {
	testbed.Each(t, func(t *testing.T, db *testbed.Database) {
		p := open(t, db, definition.Pool{StatementCacheSize: 2})
		tx := must(p.Begin())
		defer finish(tx.Rollback)
		var stmts []*sql.Stmt
		for n := range 5 {
			stmts = append(stmts, must(tx.Prepare(distinct(db, n))))
		}
		for i := range 20 {
			var got int
			if err := stmts[i%5].QueryRow(100).Scan(&got); err != nil || got != 100+i%5 {
				t.Errorf("statement %d gave %d, %v", i%5, got, err)
			}
		}
	})
}

func TestPreparingAgainSeesAChangedColumn(t *testing.T) {
	db := testbed.New(t, pg)
	db.Exec(t, "CREATE TABLE t (v integer)")
	const conns = 2
	p := open(t, db, definition.Pool{MaxActive: conns})
	insertOnEach := func() {
		stmt := must(p.Prepare("INSERT INTO t VALUES ($1)"))
		defer stmt.Close()
		for range conns {
			tx := must(p.Begin())
			defer finish(tx.Commit)
			must(tx.Stmt(stmt).Exec("007"))
		}
	}
	insertOnEach()
	db.Exec(t, "DELETE FROM t", "ALTER TABLE t ALTER v TYPE text")
	insertOnEach()
	if got := scan[string](t, db.Admin(), "SELECT string_agg(v, ' ') FROM t"); got != "007 007" {
		t.Errorf("stored %q", got)
	}
}

func TestALowMaxPreparedStmtCountCausesNoError(t *testing.T) {
	t.Parallel()
	const limit, conns = 60, 2
	server := testbed.Private(t, my, fmt.Sprint("max_prepared_stmt_count=", limit), "max_connections=15")
	db := server.NewDatabase(t)
	prepared := func() int { return status(t, server.Admin(), "GLOBAL", "Prepared_stmt_count") }
	// flood runs 2,400 distinct statements, each often enough to be kept, and returns the most that the server held.
	flood := func(t *testing.T, def definition.Pool) (peak int) {
		var wg sync.WaitGroup
		for i := range 3 {
			p := open(t, db, def)
			for j := range conns {
				wg.Go(func() {
					for n := (i*conns + j) * 400; n < (i*conns+j+1)*400 && !t.Failed(); n++ {
						stmt, err := p.Prepare(distinct(db, -n))
						if err == nil {
							_, err = stmt.Exec(1)
							stmt.Close()
						}
						if err != nil {
							t.Error(err)
						}
						for range 3 {
							runDistinct(t, db, p, n)
						}
					}
				})
			}
		}
		done := make(chan struct{})
		go func() { wg.Wait(); close(done) }()
		for {
			select {
			case <-done:
				return peak
			case <-time.After(10 * time.Millisecond):
				peak = max(peak, prepared())
			}
		}
	}

	t.Run("the default size leaves others half", func(t *testing.T) {
		if peak := flood(t, definition.Pool{MaxActive: conns}); peak == 0 || peak > limit/2 {
			t.Errorf("the server held up to %d statements", peak)
		}
	})
	t.Run("a size that is too large shrinks", func(t *testing.T) {
		flood(t, definition.Pool{MaxActive: conns, StatementCacheSize: 1000})
		// Its pools are still open.
		testbed.Eventually(t, time.Minute, "the pools to leave room", func() bool { return prepared() < limit })
	})
	t.Run("an idle pool makes room for another", func(t *testing.T) {
		testbed.Eventually(t, time.Minute, "earlier statements to go", func() bool { return prepared() == 0 })
		hog := open(t, db, definition.Pool{StatementCacheSize: limit})
		for n := range limit {
			hog.heat(func() { runDistinct(t, db, hog, n) })
		}
		if n := prepared(); n != limit {
			t.Fatalf("the first pool holds %d statements", n)
		}
		runDistinct(t, db, open(t, db, definition.Pool{}), 1)
	})
	t.Run("no room at all", func(t *testing.T) {
		exec(t, server.Admin(), "SET GLOBAL max_prepared_stmt_count = 10")
		testbed.Eventually(t, time.Minute, "earlier statements to go", func() bool { return prepared() == 0 })
		p := open(t, db, definition.Pool{})
		if hot := p.heat(func() { runDistinct(t, db, p, 1) }); hot || !strings.Contains(p.snapshot().CacheOff, "max_prepared_stmt_count") {
			t.Errorf("hot: %v, reason: %q", hot, p.snapshot().CacheOff)
		}
	})
}
