package bench

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"testing"

	"github.com/jackc/puddle/v2"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/facade"
	"github.com/goproxool/proxool/internal/fakedb"
	"github.com/goproxool/proxool/listeners"
	"github.com/goproxool/proxool/manager"
)

var noop = definition.Pool{Connector: fakedb.Noop}

func borrowing(pool *manager.Pool) op {
	return func(ctx context.Context, _ int) error {
		lease, err := pool.Borrow(ctx)
		lease.Release()
		return err
	}
}

func BenchmarkBorrow(b *testing.B) {
	compare(b, crowds,
		contender{"proxool", func(b *testing.B) op { return borrowing(must(ours(b, noop).Pool(alias))) }},
		contender{"puddle", func(b *testing.B) op {
			pool := must(puddle.NewPool(&puddle.Config[driver.Conn]{
				Constructor: fakedb.Noop.Connect, Destructor: func(c driver.Conn) { c.Close() }, MaxSize: poolSize,
			}))
			b.Cleanup(pool.Close)
			return func(ctx context.Context, _ int) error {
				resource, err := pool.Acquire(ctx)
				if err == nil {
					resource.Release()
				}
				return err
			}
		}},
		contender{"sql", func(b *testing.B) op {
			db := plain(b, fakedb.Noop)
			return func(ctx context.Context, _ int) error {
				conn, err := db.Conn(ctx)
				if err != nil {
					return err
				}
				return conn.Close()
			}
		}},
	)
}

func executing(db *sql.DB) op {
	return func(ctx context.Context, _ int) error {
		_, err := db.ExecContext(ctx, "UPDATE t SET a = 1")
		return err
	}
}

func BenchmarkNoopExec(b *testing.B) {
	compare(b, crowds,
		contender{"proxool", func(b *testing.B) op { return executing(closing(b, must(ours(b, noop).Open(alias)))) }},
		contender{"proxool-sql.Open", func(b *testing.B) op {
			must(0, facade.Register(definition.Pool{Alias: alias, Connector: fakedb.Noop, MaxActive: poolSize}))
			b.Cleanup(func() { must(0, facade.Shutdown(context.Background())) })
			return executing(closing(b, must(sql.Open("proxool", alias))))
		}},
		contender{"sql", func(b *testing.B) op { return executing(plain(b, fakedb.Noop)) }},
	)
}

// BenchmarkFeature shows what each feature adds to a call.
func BenchmarkFeature(b *testing.B) {
	with := func(name string, def definition.Pool, extras ...func(*manager.ConnectionPoolManager)) contender {
		def.Connector = fakedb.Noop
		return contender{name, func(b *testing.B) op { return executing(closing(b, must(ours(b, def, extras...).Open(alias)))) }}
	}
	listening := func(l listeners.Listener) func(*manager.ConnectionPoolManager) {
		return func(m *manager.ConnectionPoolManager) { m.Listen(l) }
	}
	compare(b, []int{1, 64},
		with("none", noop),
		with("leak-listener", noop, listening(listeners.On(func(listeners.Leak) {}))),
		with("borrow-listener", noop, listening(listeners.On(func(listeners.Borrowed) {}))),
		with("statement-listener", noop, listening(listeners.On(func(listeners.StatementExecuted) {}))),
		with("filter", definition.Pool{Filters: []string{"f"}}, func(m *manager.ConnectionPoolManager) { m.RegisterFilter("f", listeners.FilterFuncs{}) }),
		with("sqlStatistics", definition.Pool{SQLStatistics: true}),
		with("budget", definition.Pool{Budget: "b"}, func(m *manager.ConnectionPoolManager) { must(0, m.SetBudget("b", poolSize)) }),
		contender{"group", func(b *testing.B) op {
			m := ours(b, noop)
			must(0, m.Register(definition.Pool{Alias: "twin", Connector: fakedb.Noop}))
			must(0, m.SetGroup("group", alias, "twin"))
			return executing(closing(b, must(m.Open("group"))))
		}},
		contender{"lease", func(b *testing.B) op {
			pool := must(ours(b, noop).Pool(alias))
			return func(ctx context.Context, _ int) error {
				lease, err := pool.Borrow(ctx)
				if err == nil {
					_, err = lease.Exec(ctx, "UPDATE t SET a = 1")
				}
				lease.Release()
				return err
			}
		}},
	)
}
