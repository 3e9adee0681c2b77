// Package bench times proxool beside its peers. Every pool has 8 connections and
// otherwise its default settings, statistics included.
//
// A benchmark's name ends in /g=GOROUTINES/pool=POOL, for benchstat -col /pool.
package bench

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"log/slog"
	"sync"
	"testing"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/e2e/testbed"
	"github.com/goproxool/proxool/manager"
)

func TestMain(m *testing.M) { testbed.Main(m) }

const (
	poolSize = 8
	alias    = "bench"
)

var crowds = []int{1, 8, 64}

// op is one unit of work. i differs on every call.
type op func(ctx context.Context, i int) error

// contender is one pool's way to do the work.
type contender struct {
	name  string
	setUp func(*testing.B) op
}

// compare times each contender under each number of goroutines.
func compare(b *testing.B, crowds []int, contenders ...contender) {
	for _, goroutines := range crowds {
		for _, c := range contenders {
			b.Run(fmt.Sprintf("g=%d/pool=%s", goroutines, c.name), func(b *testing.B) {
				work := c.setUp(b)
				warmUp := max(goroutines, min(b.N, 200))
				spread(b, goroutines, 0, warmUp, work)
				b.ReportAllocs()
				b.ResetTimer()
				spread(b, goroutines, warmUp, warmUp+b.N, work)
				b.StopTimer()
			})
		}
	}
}

// spread deals out the calls beforehand, so that the goroutines share no counter.
func spread(b *testing.B, goroutines, from, to int, work op) {
	var wg sync.WaitGroup
	for g := range goroutines {
		wg.Go(func() {
			for i := from + g; i < to; i += goroutines {
				if err := work(context.Background(), i); err != nil {
					b.Error(err)
					return
				}
			}
		})
	}
	wg.Wait()
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// ours registers def as alias, with a manager of its own that each of extras may first add to.
func ours(b *testing.B, def definition.Pool, extras ...func(*manager.ConnectionPoolManager)) *manager.ConnectionPoolManager {
	m := manager.New()
	m.SetLogger(slog.New(slog.DiscardHandler)) // a warning of overload would split a line of results
	for _, extra := range extras {
		extra(m)
	}
	def.Alias, def.MaxActive = alias, poolSize
	must(0, m.Register(def))
	b.Cleanup(func() { must(0, m.Shutdown(context.Background())) })
	return m
}

func closing(b *testing.B, db *sql.DB) *sql.DB {
	b.Cleanup(func() { db.Close() })
	return db
}

// sized lets database/sql keep all its connections, which by default it would not.
func sized(db *sql.DB) *sql.DB {
	db.SetMaxOpenConns(poolSize)
	db.SetMaxIdleConns(poolSize)
	return db
}

func plain(b *testing.B, connector driver.Connector) *sql.DB {
	return sized(closing(b, sql.OpenDB(connector)))
}
