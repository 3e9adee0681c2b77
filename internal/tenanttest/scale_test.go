package tenanttest

import (
	"context"
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/fakedb"
	"github.com/goproxool/proxool/listeners"
)

const manyPools = 10_000

func heap() int {
	runtime.GC()
	runtime.GC() // the first only ages what a sync.Pool holds
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// register adds the tenants from t-0, on a driver that keeps no records. edit may be nil.
func (r *rig) register(pools int, edit func(n int, def *definition.Pool)) {
	r.Helper()
	defs := make([]definition.Pool, pools)
	for n := range defs {
		if defs[n] = (definition.Pool{Alias: tenant(n), Connector: fakedb.Noop}); edit != nil {
			edit(n, &defs[n])
		}
	}
	r.ok(r.Apply("tenants", definition.Config{Pools: defs}))
}

func (r *rig) queryEach(pools int) {
	r.Helper()
	for n := range pools {
		lease, err := r.borrow(r.ctx, tenant(n))
		r.ok(err)
		_, err = lease.Exec(r.ctx, "SELECT 1")
		r.ok(err)
		lease.Release()
	}
}

func TestIdlePoolsAreSmallAndHaveNoGoroutines(t *testing.T) {
	bubble(t, "", func(r *rig) {
		bytes, goroutines := heap(), runtime.NumGoroutine()
		measure := func(state string) {
			synctest.Wait()
			each := (heap() - bytes) / manyPools
			r.Logf("%s: %d bytes a pool", state, each)
			atMost(r, "bytes a pool, "+state, each, 8000)
			atMost(r, "goroutines, "+state, runtime.NumGoroutine()-goroutines, 3)
		}
		r.register(manyPools, nil)
		measure("never used")
		r.queryEach(manyPools)
		pass(time.Second)
		measure("used, with an idle connection")
	})
}

func TestIdlePoolsOfTemplateAreSmall(t *testing.T) {
	const pools = 500
	bubble(t, shard(Budget), func(r *rig) {
		r.ok(r.Update("t-*", func(def *definition.Pool) { def.Connector, def.Driver, def.URL = fakedb.Noop, "", "" }))
		before := heap()
		r.queryEach(pools)
		pass(time.Second)
		each := (heap() - before) / pools
		r.Logf("used, and its connection given up: %d bytes a pool", each)
		atMost(r, "bytes a pool", each, 8000)
	})
}

// A sweep reads a pool's list of connections, which allocates. So allocations count the pools visited.
func TestSweepCostsOnlyWhatIsDue(t *testing.T) {
	cost := func(resting int) (allocations float64) {
		bubble(t, "", func(r *rig) {
			r.register(1+resting, func(n int, def *definition.Pool) {
				if def.Sweep = "1h"; n == 0 {
					def.Sweep = "100ms"
				}
			})
			r.queryEach(1 + resting)
			allocations = testing.AllocsPerRun(5, func() { pass(time.Second) })
		})
		return allocations
	}
	alone := cost(0)
	if alone < 10 {
		t.Fatalf("ten sweeps made %v allocations, so those no longer measure them", alone)
	}
	atMost(t, "allocations beside 500 pools that are not due", cost(500), alone+5)
}

func TestHungDatabasesDelayNoOtherPool(t *testing.T) {
	const pools = 1000 // the clock is fake, so more would show nothing new
	bubble(t, "", func(r *rig) {
		hung := func(n int) bool { return n%10 == 0 }
		r.register(pools, func(n int, def *definition.Pool) {
			def.MinIdle, def.Sweep, def.KeepaliveTime, def.MaxLifetime, def.LifetimeJitter = 1, "1s", time.Second, 3*time.Second, definition.Never
			if hung(n) {
				def.Connector = r.b
			}
		})
		for n := range pools {
			r.ok(r.Start(r.ctx, tenant(n)))
		}
		var stuck atomic.Int64
		mended := make(chan struct{})
		defer close(mended)
		stick := func() error { // whatever the deadline
			stuck.Add(1)
			<-mended
			return errRefused
		}
		r.b.OnDial(func(context.Context) error { return stick() })
		r.b.OnCall(func(context.Context, *fakedb.Conn, fakedb.Call) error { return stick() })
		r.b.OnClose(func(*fakedb.Conn) error { return stick() })

		for round := range uint64(2) {
			pass(3 * time.Second)
			for n := range pools {
				if s := r.snapshot(tenant(n)); !hung(n) && (s.Totals.Closes[listeners.ReasonLifetime] != round+1 || s.Counts.Idle != 1) {
					r.Fatalf("pool %d is late: closes %v, counts %+v", n, s.Totals.Closes, s.Counts)
				}
			}
		}
		atMost(r, "pools that hang", pools/10, int(stuck.Load()))
		r.b.OnDial(nil)
		r.Cleanup(func() { pass(time.Second) })
	})
}

// BenchmarkLookup finds pools by alias from every core at once.
func BenchmarkLookup(b *testing.B) {
	for _, pools := range []int{10, manyPools} {
		r, aliases := newRig(b, ""), make([]string, pools)
		r.register(pools, nil)
		for n := range aliases {
			aliases[n] = tenant(n)
		}
		b.Run(fmt.Sprint("pools=", pools), func(b *testing.B) {
			b.RunParallel(func(pb *testing.PB) {
				for n := 0; pb.Next(); n++ {
					if _, err := r.Pool(aliases[n%pools]); err != nil {
						b.Error(err)
					}
				}
			})
		})
	}
}
