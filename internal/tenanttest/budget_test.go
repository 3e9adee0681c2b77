package tenanttest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/fakedb"
	"github.com/goproxool/proxool/listeners"
	"github.com/goproxool/proxool/manager"
)

// shard is a budget for the tenants t-* on server A, with further settings, and u-* on server B.
func shard(limit int, settings ...string) string {
	return fmt.Sprintf(`
budgets: {shard: %d}
pools:
  t-*: {url: "$A/${match}", budget: shard, %s}
  u-*: {url: "$B/${match}", budget: shard}
`, limit, strings.Join(settings, ", "))
}

// fill leaves the tenants from t-0 with one idle connection each, the first idle longest.
func (r *rig) fill(tenants int) {
	r.Helper()
	for n := range tenants {
		r.ok(r.use(tenant(n), ms))
	}
}

func TestCapCountsDialsAndCloses(t *testing.T) {
	bubble(t, shard(4), func(r *rig) {
		slow(r.a, 20*ms, 30*ms)
		outcome := Run(Zipf(0).Plan(300, 100), func(n int) error { return r.use(tenant(n), ms) })
		equal(r, "errors", len(outcome.Errors), 0)
		equal(r, "most connections", r.a.PeakOpen(), 4)
	})
}

func TestPoolWithoutBudgetIsNotHeldUp(t *testing.T) {
	bubble(t, shard(1)+"  free: {url: $A}", func(r *rig) {
		r.hold("t-0", 1)
		r.hammer("t-1", 1, ms)
		r.hold("free", 9)
		equal(r, "wait", r.wait("free"), 0)
		equal(r, "budget used", r.Budgets()[0].Used, 1)
		pool, err := r.Pool("free")
		r.ok(err)
		equal(r, "allocations of a borrow", testing.AllocsPerRun(100, func() {
			lease, _ := pool.Borrow(r.ctx)
			lease.Release()
		}), 0)
	})
}

func TestWaiterClosesLongestIdle(t *testing.T) {
	bubble(t, shard(3), func(r *rig) {
		r.fill(3)
		r.ok(r.use("t-0", ms))
		equal(r, "wait", r.wait("t-3"), 0)
		equal(r, "closed for the budget", r.totals("t-1").Closes[listeners.ReasonBudget], 1)
		equal(r, "left to the others", r.open("t-0")+r.open("t-2"), 2)
	})
}

func TestQuietTenantsYieldToBusyOne(t *testing.T) {
	bubble(t, shard(8), func(r *rig) {
		slow(r.a, 5*ms, ms)
		r.fill(8)
		r.hammer("t-busy", 8, 10*ms)
		pass(300 * ms)
		equal(r, "connections of the busy tenant", r.open("t-busy"), 8)
		equal(r, "dials", r.a.Dials(), 16)
	})
}

func TestNoisyTenantsCannotStarveAnother(t *testing.T) {
	// Each of these sends a connection back to its waiters by another path.
	for _, setting := range []string{"", "testOnReturn: true", "validationInterval: never", "maxUses: 1", "maxIdle: none"} {
		for _, noisy := range []int{1, 4, 6} {
			t.Run(fmt.Sprintf("%d noisy, %s", noisy, setting), func(t *testing.T) {
				bubble(t, shard(4, setting), func(r *rig) {
					slow(r.a, 5*ms, ms)
					for n := range noisy {
						r.hammer(tenant(n), 60, 20*ms)
					}
					pass(time.Second)
					for range 5 {
						atMost(r, "a quiet tenant's wait", r.wait("t-quiet"), 200*ms)
						pass(70 * ms)
					}
					for n := range noisy {
						equal(r, "timeouts", r.totals(tenant(n)).Timeouts, 0)
					}
					atMost(r, "most connections", r.a.PeakOpen(), 4)
				})
			})
		}
	}
}

func TestBusyTenantsShareEvenlyWithoutRedialling(t *testing.T) {
	bubble(t, shard(8), func(r *rig) {
		slow(r.a, 5*ms, ms)
		r.hammer("t-0", 200, 10*ms)
		pass(time.Second)
		r.hammer("t-1", 100, 10*ms)
		pass(time.Second)
		equal(r, "the first's share", r.open("t-0"), 4)
		equal(r, "the second's share", r.open("t-1"), 4)
		dials := r.a.Dials()
		pass(2 * time.Second)
		equal(r, "dials once the shares are even", r.a.Dials(), dials)
	})
}

func TestMoreBusyTenantsThanSlotsTakeTurns(t *testing.T) {
	bubble(t, shard(2), func(r *rig) {
		slow(r.a, 5*ms, ms)
		for n := range 3 {
			r.hammer(tenant(n), 5, ms)
		}
		pass(3 * time.Second)
		for n := range 3 {
			// Each turn lasts at least as long as the wait for it, so a tenant has a slot for about half of the time or more.
			if served := r.totals(tenant(n)).Served; served < 1300 {
				r.Errorf("tenant %d was served %d times", n, served)
			}
		}
		atMost(r, "dials", r.a.Dials(), 100)
	})
}

func TestTenantWhoseOwnConnectionIsHeldGetsAnother(t *testing.T) {
	bubble(t, shard(2), func(r *rig) {
		r.hold("t-0", 1)
		r.hammer("t-1", 10, ms)
		pass(time.Second)
		atMost(r, "wait", r.wait("t-0"), 110*ms)
	})
}

func TestShortDeadlineShortensPatience(t *testing.T) {
	bubble(t, shard(1), func(r *rig) {
		r.hammer("t-0", 3, ms)
		pass(time.Second)
		ctx, cancel := context.WithTimeout(r.ctx, 40*ms)
		defer cancel()
		lease, err := r.borrow(ctx, "t-1")
		r.ok(err)
		lease.Release()
	})
}

func TestWaitersOfDifferentPoolsAreServedInOrder(t *testing.T) {
	bubble(t, shard(1), func(r *rig) {
		release := r.hold("t-first", 1)
		var waiters sync.WaitGroup
		for n := range 5 {
			waiters.Go(func() { _ = r.use(tenant(n), ms) })
			pass(ms)
		}
		release()
		waiters.Wait()
		var order string
		for _, conn := range r.a.Conns() {
			order += conn.Path
		}
		equal(r, "order", order, "/first/0/1/2/3/4")
	})
}

func TestNeverWaitTakesOnlyIdleConnections(t *testing.T) {
	bubble(t, shard(2, "maxWait: never"), func(r *rig) {
		r.fill(2)
		r.hold("t-2", 2)
		r.is(r.use("t-0", 0), manager.ErrExhausted)
	})
}

func TestTimeoutNamesBudgetAndHolders(t *testing.T) {
	bubble(t, shard(3, "maxWait: 1s"), func(r *rig) {
		r.hold("t-small", 1)
		r.hold("t-big", 2)
		err := r.use("t-late", 0)
		r.is(err, manager.ErrTimeout)
		if want := `budget "shard" is full (3 of 3), held by "t-big":2 "t-small":1`; !strings.Contains(err.Error(), want) {
			r.Errorf("%q lacks %q", err, want)
		}
		timeout, _ := errors.AsType[*manager.TimeoutError](err)
		equal(r, "waited", timeout.Waited, time.Second)
		equal(r, "holders", fmt.Sprint(timeout.Budget.Shares), "[{t-big 2} {t-small 1}]")
	})
}

func TestTopUpsNeitherEvictNorOvertake(t *testing.T) {
	bubble(t, shard(3)+"  ready: {url: $B, budget: shard, minIdle: 2}", func(r *rig) {
		r.fill(3)
		r.ok(r.use("ready", 0))
		pass(time.Minute)
		equal(r, "topped up in a full budget", r.open("ready"), 1)

		r.hold("ready", 1)
		release := r.hold("t-1", 2)
		r.work.Go(func() { _ = r.use("t-waiting", time.Second) })
		pass(ms)
		r.ok(r.Evict("t-1", r.snapshot("t-1").Connections[0].ID, manager.Now))
		pass(ms)
		equal(r, "the waiter's connections", r.open("t-waiting"), 1)
		equal(r, "topped up ahead of a waiter", r.open("ready"), 1)

		release()
		r.ok(r.EvictAll("t-1", manager.Now))
		pass(ms)
		equal(r, "topped up once there is room", r.open("ready"), 2)
	})
}

func TestMinimumsAboveBudgetAreRefused(t *testing.T) {
	bubble(t, shard(3)+"  one: {url: $A, budget: shard, minIdle: 2}", func(r *rig) {
		r.is(r.Register(definition.Pool{Alias: "two", Connector: r.a, Budget: "shard", MinTotal: 2}), definition.ErrInvalid)
		r.is(r.SetBudget("shard", 1), definition.ErrInvalid)
		r.is(r.Register(definition.Pool{Alias: "two", Connector: r.a, Budget: "missing"}), definition.ErrInvalid)
		equal(r, "limit", r.Budgets()[0].Limit, 3)
	})
}

func TestStartFindsRoomInFullBudget(t *testing.T) {
	bubble(t, shard(4), func(r *rig) {
		r.fill(4)
		r.ok(r.Start(r.ctx, "u-0"))
		r.ok(r.Register(definition.Pool{Alias: "sync", Connector: r.b, Budget: "shard", InitialSize: 2, InitialSync: true}))
		equal(r, "initial connections", r.open("sync"), 2)
		equal(r, "connections", r.a.Open()+r.b.Open(), 4)
	})
}

func TestFailFastTenantRecoversInFullBudget(t *testing.T) {
	bubble(t, shard(2, "failFast: true"), func(r *rig) {
		r.a.OnDial(refuse)
		r.is(r.use("t-0", 0), manager.ErrDown)
		r.hammer("u-0", 4, ms)
		pass(time.Second)
		r.a.OnDial(nil)
		r.hammer("t-0", 1, ms)
		pass(time.Second)
		r.ok(r.use("t-0", 0))
	})
}

func TestReloadResizesBudget(t *testing.T) {
	bubble(t, shard(2), func(r *rig) {
		for n := range 3 {
			r.hammer(tenant(n), 3, 10*ms)
		}
		pass(time.Second)
		equal(r, "at first", r.a.PeakOpen(), 2)
		r.load(shard(6))
		pass(ms)
		equal(r, "grown", r.a.Open(), 6)

		r.load(shard(3))
		r.a.OnDial(func(context.Context) error {
			atMost(r, "connections at a dial", r.a.Open(), 3)
			return nil
		})
		pass(10 * ms)
		equal(r, "shrunk", r.a.Open(), 3)
		pass(time.Second)
	})
}

func TestShrinkingClosesLongestIdleAndSparesBorrowed(t *testing.T) {
	bubble(t, shard(4), func(r *rig) {
		r.fill(4)
		r.ok(r.use("t-0", ms))
		release := r.hold("t-1", 1)
		r.ok(r.SetBudget("shard", 2))
		pass(0)
		equal(r, "connections", r.a.Open(), 2)
		equal(r, "of the latest used and the borrowed", r.open("t-0")+r.open("t-1"), 2)

		r.hold("t-0", 1)
		r.ok(r.SetBudget("shard", 1))
		pass(0)
		equal(r, "while both are borrowed", r.a.Open(), 2)
		release()
		pass(0)
		equal(r, "after a return", r.a.Open(), 1)
	})
}

func TestReloadMovesPoolBetweenBudgets(t *testing.T) {
	in := func(budget string) string {
		return fmt.Sprintf(`
budgets: {east: 3, west: 3}
pools:
  mover: {url: $A, budget: %q}
  east: {url: $A, budget: east}
  west: {url: $A, budget: west}`, budget)
	}
	bubble(t, in("east"), func(r *rig) {
		used := func() string { return fmt.Sprint(r.Budgets()[0].Used, r.Budgets()[1].Used) }
		r.hold("west", 3)()
		r.hold("mover", 3)
		r.work.Go(func() { _ = r.use("east", 0) })
		pass(time.Second)

		r.load(in("west"))
		pass(0)
		equal(r, "the waiter that it leaves room for", r.totals("east").Served, 1)
		equal(r, "idle connections that make way", r.open("west"), 0)
		equal(r, "used", used(), "1 3")

		r.load(in(""))
		r.hold("mover", 5)
		equal(r, "used once it has no budget", used(), "1 0")
	})
}

func TestMovingPoolsWhileSlotIsPromised(t *testing.T) {
	for _, moved := range []string{"t-*", "u-*"} {
		t.Run(moved, func(t *testing.T) {
			bubble(t, shard(1), func(r *rig) {
				slow(r.a, 0, 100*ms)
				r.fill(1)
				r.work.Go(func() { _ = r.use("u-0", 0) })
				pass(10 * ms)
				r.ok(r.Update(moved, func(def *definition.Pool) { def.Budget = "" }))
				pass(0)
				equal(r, "served", r.totals("u-0").Served, 1)
				pass(time.Second)
				usage := r.Budgets()[0]
				equal(r, "used", usage.Used, len(usage.Shares))
			})
		})
	}
}

func TestHungTenantsLeaveRoomForOthers(t *testing.T) {
	for _, hung := range []int{1, 3, 10} {
		t.Run(fmt.Sprint(hung), func(t *testing.T) {
			bubble(t, shard(6), func(r *rig) {
				r.b.OnDial(hang)
				for n := range hung {
					r.hammer(fmt.Sprint("u-", n), 10, 100*ms)
				}
				pass(ms)
				// It takes a second to tell a hung dial from a slow one, for each pool that is ahead.
				atMost(r, "the first wait", r.wait("t-first"), 3*time.Second)
				for n := range hung {
					r.hammer(fmt.Sprint("u-", n), 1, 100*ms) // out of step, so that the pool is never unused and dropped
				}
				pass(5 * time.Second)
				for n := range 40 {
					atMost(r, "a later wait", r.wait(tenant(n)), 0)
					atMost(r, "connections", r.a.Open()+r.b.Open(), 6)
					pass(700 * ms)
				}

				r.b.OnDial(nil)
				pass(6 * time.Second)
				r.ok(r.use("u-0", 0))
			})
		})
	}
}

func TestUnprovenTenantClosesOnlyOneConnection(t *testing.T) {
	bubble(t, shard(4), func(r *rig) {
		r.fill(4)
		r.b.OnDial(hang)
		r.hammer("u-0", 10, ms)
		pass(3 * time.Second)
		equal(r, "left to the others", r.a.Open(), 3)
	})
}

func TestSlowServerIsStillReached(t *testing.T) {
	bubble(t, shard(4, "maxWait: 1m"), func(r *rig) {
		r.a.OnDial(func(ctx context.Context) error {
			select {
			case <-time.After(2 * time.Second):
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
		outcome := Run(Zipf(0).Plan(60, 60), func(n int) error { return r.use(tenant(n), ms) })
		equal(r, "errors", len(outcome.Errors), 0)
	})
}

func TestHungCloseDoesNotHoldUpItsHeir(t *testing.T) {
	bubble(t, shard(2), func(r *rig) {
		r.b.OnClose(func(*fakedb.Conn) error {
			time.Sleep(8 * time.Second)
			return nil
		})
		r.ok(r.use("u-0", ms))
		r.fill(1)
		atMost(r, "wait", r.wait("t-1"), time.Second)
		equal(r, "connections, the closing one among them", r.a.Open()+r.b.Open(), 2)
	})
}

func TestSkewedTrafficSeldomDials(t *testing.T) {
	// Closing the longest-idle connection alone takes 0.20 and 0.29 dials a query.
	for _, c := range []struct {
		skew  Skew
		dials float64
	}{{Busy(8, 90), 0.16}, {Zipf(1.5), 0.24}} {
		t.Run(c.skew.Name, func(t *testing.T) {
			bubble(t, shard(Budget), func(r *rig) {
				slow(r.a, 5*ms, ms)
				plan := c.skew.Plan(4000, 2000)
				outcome := Run(plan, func(n int) error { return r.use(tenant(n), ms/10) })
				equal(r, "errors", len(outcome.Errors), 0)
				r.Logf("%.3f dials a query", float64(r.a.Dials())/float64(len(plan)))
				atMost(r, "dials a query", float64(r.a.Dials())/float64(len(plan)), c.dials)
				atMost(r, "the longest wait", outcome.Quantile(1), 150*ms)
			})
		})
	}
}
