package bench

import (
	"context"
	"database/sql"
	"path/filepath"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/e2e/testbed"
)

// opener is one way to get a sql.DB.
type opener struct {
	name string
	open func(*testing.B) *sql.DB
}

func viaProxool(def definition.Pool) opener {
	return opener{"proxool", func(b *testing.B) *sql.DB { return closing(b, must(ours(b, def).Open(alias))) }}
}

func viaSQL(name string, db *testbed.Database) opener {
	return opener{name, func(b *testing.B) *sql.DB { return sized(db.Open(b)) }}
}

// openers lists proxool, the plain driver, and the quickest that users can have without proxool.
func openers(db *testbed.Database) []opener {
	best := viaSQL("interpolate", db.With("interpolateParams", "true"))
	if db.Kind == testbed.Postgres {
		best = opener{"pgxpool", func(b *testing.B) *sql.DB {
			config := must(pgxpool.ParseConfig(db.URL()))
			config.MaxConns = poolSize
			pool := must(pgxpool.NewWithConfig(context.Background(), config))
			b.Cleanup(pool.Close)
			return closing(b, stdlib.OpenDBFromPool(pool))
		}}
	}
	return []opener{viaProxool(definition.Pool{URL: db.URL()}), viaSQL("sql", db), best}
}

func (w work) compare(b *testing.B, crowds []int, dialect func(string) string, openers ...opener) {
	var contenders []contender
	for _, o := range openers {
		contenders = append(contenders, contender{o.name, func(b *testing.B) op { return w.setUp(o.open(b), dialect) }})
	}
	b.Run("work="+w.name, func(b *testing.B) { compare(b, crowds, contenders...) })
}

func onEachServer(b *testing.B, run func(*testing.B, *testbed.Database)) {
	for _, kind := range testbed.Kinds {
		b.Run("db="+string(kind), func(b *testing.B) {
			db := testbed.New(b, kind)
			fill(db.Admin())
			if kind == testbed.Postgres {
				db.Exec(b, "ANALYZE regions, customers, orders")
			}
			run(b, db)
		})
	}
}

func BenchmarkServer(b *testing.B) {
	onEachServer(b, func(b *testing.B, db *testbed.Database) {
		for _, w := range works {
			w.compare(b, crowds, db.SQL, openers(db)...)
		}
	})
}

func BenchmarkSQLite(b *testing.B) {
	dsn := filepath.Join(b.TempDir(), "bench.db") + "?_pragma=busy_timeout(60000)&_pragma=journal_mode(wal)&_pragma=synchronous(off)"
	open := func(b *testing.B) *sql.DB { return sized(closing(b, must(sql.Open("sqlite", dsn)))) }
	fill(open(b))
	for _, w := range works {
		crowds := crowds
		if w.name == "bulk" || w.name == "transaction" {
			crowds = crowds[:1] // more writers would only time SQLite's sleeps between tries
		}
		w.compare(b, crowds, func(query string) string { return query }, viaProxool(definition.Pool{Driver: "sqlite", URL: dsn}), opener{"sql", open})
	}
}

// BenchmarkDelayed puts the server a millisecond further away.
func BenchmarkDelayed(b *testing.B) {
	onEachServer(b, func(b *testing.B, db *testbed.Database) {
		proxy := testbed.NewProxy(b, db.Addr)
		proxy.SetLatency(time.Millisecond / 2)
		keyWork.compare(b, crowds, db.SQL, openers(db.Via(proxy.Addr))...)
	})
}

// BenchmarkUnpooled opens a connection for each query.
func BenchmarkUnpooled(b *testing.B) {
	onEachServer(b, func(b *testing.B, db *testbed.Database) {
		keyWork.compare(b, crowds[:2], db.SQL, openers(db)[0], opener{"none", func(b *testing.B) *sql.DB {
			unpooled := db.Open(b)
			unpooled.SetMaxIdleConns(0)
			return unpooled
		}})
	})
}
