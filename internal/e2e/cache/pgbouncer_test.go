package cache

import (
	"database/sql"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/lib/pq"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/e2e/testbed"
)

const serverConns = 3

// named counts the statements that have been named on PgBouncer's connections to the server.
func named(t *testing.T, bouncer *testbed.Database) (n int) {
	t.Helper()
	plain := bouncer.Open(t)
	for range serverConns {
		tx := must(plain.Begin())
		defer finish(tx.Rollback)
		n += scan[int](t, tx, "SELECT count(*) FROM pg_prepared_statements")
	}
	return n
}

// probe is a statement that each of its clients alters, so that another's would give another result.
type probe struct {
	query string // takes the client's number
	arg   any
}

var probes = []probe{
	{"SELECT $1::bigint + %d", int64(1<<53 + 1)},
	{"SELECT $1::float8, %d", 0.1},
	{"SELECT NOT $1, %d", true},
	{"SELECT $1::text IS NULL, %d", nil},
	{"SELECT $1 || '-%d'", "é'x"},
	{"SELECT $1 || '-%d' AS slashed", `a\\b`},
	{"SELECT $1::bytea, %d", []byte{0, '\\', 0xff}},
	{"SELECT $1::bytea, %d AS from_string", `a\\b`},
	{"SELECT $1::jsonb -> 'a', %d", []byte(`{"a": [1]}`)},
	{"SELECT $1::integer, %d", []byte("1234")},
	{"SELECT $1::uuid, %d; -- ends", []byte("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11")},
	{"SELECT extract(epoch FROM $1::timestamptz), %d", time.Date(2024, 3, 10, 23, 30, 0, 0, time.FixedZone("", -7*3600))},
	{"SELECT $1::text[], %d", pq.Array([]string{"a", `b"\`})},
	{"SELECT id FROM t WHERE id = $1 + %d", 1},
	{"SELECT $1::integer, %d AS unreadable", "x"},
	{"SELECT $1::bytea, %d FROM missing", []byte("x")},
	{"SELECT $1::bytea, %d FROM WHERE", []byte("x")},
	{"UPDATE t SET b = $1 WHERE id = %d RETURNING b", []byte{1, 2}},
}

// prepared is a client that prepares each statement itself, and closes it with the test.
func prepared(t *testing.T, c client) client {
	n := newNaive(c)
	t.Cleanup(n.close)
	return n
}

// outcome reduces an error to its code. Which step of the protocol meets it decides its wording.
func outcome(observed string) string {
	if _, code, ok := strings.Cut(observed, " (SQLSTATE "); ok {
		return "error " + code
	}
	if i := strings.LastIndex(observed, " ("); failed(observed) && i >= 0 {
		return "error " + observed[i+2:]
	}
	return observed
}

func TestEveryResultIsRightBehindPgBouncer(t *testing.T) {
	for _, driver := range []string{"postgres", "pgx"} {
		t.Run(driver, func(t *testing.T) {
			db := testbed.New(t, pg)
			db.Exec(t, "CREATE TABLE t (id integer PRIMARY KEY, b bytea)", "INSERT INTO t SELECT generate_series(0, 99)")
			bouncer := db.PgBouncer(t, serverConns, "server_round_robin=1")
			direct := must(sql.Open(driver, db.DSN()))
			defer direct.Close()

			const clients = 12
			def := definition.Pool{Driver: driver, Pooler: definition.PoolerTransaction, MaxActive: clients / 2, StatementCache: definition.CacheAlways}
			pools := []*pool{open(t, bouncer, def), open(t, bouncer, def)}
			var wg sync.WaitGroup
			var reported sync.Map
			for n := range clients {
				want := make([]string, len(probes))
				for i, probe := range probes {
					want[i] = observe(direct, fmt.Sprintf(probe.query, n), probe.arg)
				}
				p := pools[n%2]
				explicit := prepared(t, p)
				inTx := func(wrap func(client) client) func(string, any) string {
					return func(query string, arg any) string {
						tx := must(p.Begin())
						defer finish(tx.Commit)
						return observe(wrap(tx), query, arg)
					}
				}
				ways := map[string]func(string, any) string{
					"implicit":                  func(query string, arg any) string { return observe(p, query, arg) },
					"explicit":                  func(query string, arg any) string { return observe(explicit, query, arg) },
					"implicit in a transaction": inTx(func(c client) client { return c }),
					"explicit in a transaction": inTx(func(c client) client { return newNaive(c) }),
				}
				wg.Go(func() {
					for range 3 {
						for i, probe := range probes {
							for way, run := range ways {
								got := run(fmt.Sprintf(probe.query, n), probe.arg)
								if outcome(got) == outcome(want[i]) {
									continue
								}
								if _, again := reported.LoadOrStore(way+probe.query, true); !again {
									t.Errorf("%s, %s\n got %s\nwant %s", probe.query, way, got, want[i])
								}
							}
						}
					}
				})
			}
			wg.Wait()
			if n := named(t, bouncer); n != 0 {
				t.Errorf("%d statements were named", n)
			}
		})
	}
}

func TestNoStatementIsNamedBehindAPoolerThatWasNotDeclared(t *testing.T) {
	bouncer := testbed.New(t, pg).PgBouncer(t, serverConns)
	for _, def := range []definition.Pool{{}, {StatementCache: definition.CacheAlways}, {Driver: "pgx"}} {
		p := open(t, bouncer, def)
		tx := must(p.Begin())
		for _, c := range []client{tx, prepared(t, tx), p, prepared(t, p)} {
			if c == client(p) {
				check(t, tx.Commit())
			}
			for range warmUp {
				if got := observe(c, "SELECT $1 + 1", 1); !strings.HasSuffix(got, "int64(2);") {
					t.Fatal(got)
				}
			}
		}
		if why := p.snapshot().CacheOff; def.Driver == "" && !strings.Contains(why, "pooler") {
			t.Errorf("the reason is %q", why)
		}
	}
	if n := named(t, bouncer); n != 0 {
		t.Errorf("%d statements were named", n)
	}
}

func TestPgxKeepsItsOwnCacheOnADirectConnection(t *testing.T) {
	db := testbed.New(t, pg)
	p := open(t, db, definition.Pool{Driver: "pgx"})
	runDistinct(t, db, p, 1)
	if n := scan[int](t, p, "SELECT count(*) FROM pg_prepared_statements WHERE statement = $1", distinct(db, 1)); n != 1 {
		t.Errorf("pgx holds the statement %d times", n)
	}
}

func TestPoolerNoneKeepsStatementsBehindASessionPooler(t *testing.T) {
	bouncer := testbed.New(t, pg).PgBouncer(t, serverConns, "pool_mode=session")
	p, insert := hotInsert(t, bouncer, definition.Pool{Pooler: definition.PoolerNone})
	bouncer.Exec(t, "ALTER TABLE t ALTER v TYPE text")
	must(p.Exec(insert, "007"))
	if got := scan[string](t, p, "SELECT max(v) FROM t"); got != "007" {
		t.Errorf("stored %q", got)
	}
}
