package tenanttest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/manager"
)

// replicas is the group "reads" of the pools a and b, which share further settings.
func replicas(settings ...string) string {
	return fmt.Sprintf(`
budgets: {shard: 4}
groups: {reads: [a, b]}
pools:
  a: {url: $A, %[1]s}
  b: {url: $B, %[1]s}
`, strings.Join(settings, ", "))
}

// spread runs queries one at a time, and says how many each server answered.
func (r *rig) spread(queries int) string {
	r.Helper()
	db, a, b := r.db("reads"), len(r.a.Calls()), len(r.b.Calls())
	for range queries {
		_, err := db.Exec("SELECT 1")
		r.ok(err)
	}
	return fmt.Sprint(len(r.a.Calls())-a, len(r.b.Calls())-b)
}

func (r *rig) active() string {
	return fmt.Sprint(r.snapshot("a").Counts.Active, r.snapshot("b").Counts.Active)
}

func TestGroupMembersTakeTurnsWhenEquallyBusy(t *testing.T) {
	bubble(t, replicas(), func(r *rig) { equal(r, "spread", r.spread(10), "5 5") })
}

func TestGroupPrefersLeastBusy(t *testing.T) {
	bubble(t, replicas(), func(r *rig) {
		r.hold("a", 3)
		equal(r, "spread", r.spread(10), "0 10")
		r.hold("reads", 5)
		equal(r, "borrowed", r.active(), "4 4")

		r.ok(r.Update("b", func(def *definition.Pool) { def.MaxActive = 30 }))
		r.hold("reads", 12)
		equal(r, "borrowed in proportion to maxActive", r.active(), "5 15")
	})
}

func TestGroupSkipsMemberThatIsDownAndTakesItBack(t *testing.T) {
	for name, fault := range map[string]func(context.Context) error{"refuses": refuse, "hangs": hang} {
		t.Run(name, func(t *testing.T) {
			bubble(t, replicas("testOnBorrow: false"), func(r *rig) {
				r.spread(4)
				r.a.OnDial(fault)
				r.ok(r.EvictAll("a", manager.Now))
				start := time.Now()
				equal(r, "while it is down", r.spread(10), "0 10")
				atMost(r, "time lost", time.Since(start), 250*ms)
				pass(time.Second) // until a dial counts as hung
				for range 100 {
					equal(r, "wait", r.wait("reads"), 0)
					pass(100 * ms)
				}
				atMost(r, "dials in ten seconds", r.a.Dials(), 60)

				r.a.OnDial(nil)
				for range 11 {
					r.wait("reads")
					pass(100 * ms)
				}
				equal(r, "once it is back", r.spread(10), "5 5")
			})
		})
	}
}

func TestGroupPassesOverDeadConnections(t *testing.T) {
	bubble(t, replicas(), func(r *rig) {
		r.hold("reads", 6)()
		r.a.OnDial(refuse)
		kill(r.a)
		pass(time.Second)
		r.hold("reads", 6)
		equal(r, "borrowed", r.active(), "0 6")
	})
}

func TestGroupTakesMemberBackInFullBudget(t *testing.T) {
	bubble(t, replicas("budget: shard"), func(r *rig) {
		r.hold("b", 4)()
		r.a.OnDial(refuse)
		r.hammer("reads", 8, 10*ms)
		pass(2 * time.Second)
		r.a.OnDial(nil)
		pass(time.Second)
		equal(r, "connections of the member", r.open("a"), 2)
	})
}

func TestGroupSkipsSuspendedAndRemovedMembers(t *testing.T) {
	bubble(t, replicas(), func(r *rig) {
		r.ok(r.Suspend("a"))
		equal(r, "suspended", r.spread(4), "0 4")
		r.ok(r.Resume("a"))
		equal(r, "resumed", r.spread(4), "2 2")
		r.ok(r.Remove(r.ctx, "b"))
		equal(r, "removed", r.spread(4), "4 0")
		r.ok(r.Remove(r.ctx, "a"))
		r.is(r.use("reads", 0), manager.ErrUnknownAlias)
	})
}

func TestGroupWaitsForFirstMemberToRecover(t *testing.T) {
	bubble(t, replicas("maxWait: 3s"), func(r *rig) {
		r.a.OnDial(refuse)
		r.b.OnDial(refuse)
		start := time.Now()
		err := r.use("reads", 0)
		r.is(err, manager.ErrDown)
		r.is(err, errRefused)
		equal(r, "wait", time.Since(start), 3*time.Second)

		ctx, cancel := context.WithTimeout(r.ctx, time.Second)
		defer cancel()
		_, err = r.borrow(ctx, "reads")
		r.is(err, context.DeadlineExceeded)

		time.AfterFunc(time.Second, func() { r.b.OnDial(nil) })
		atMost(r, "wait", r.wait("reads"), 1400*ms)
	})
}

func TestGroupKeepsToMaxWaitWhenMembersHang(t *testing.T) {
	bubble(t, replicas("maxWait: 3s"), func(r *rig) {
		r.a.OnDial(hang)
		r.b.OnDial(hang)
		start := time.Now()
		r.is(r.use("reads", 0), manager.ErrDown)
		equal(r, "wait", time.Since(start), 3*time.Second)
	})
}

func TestGroupFailsFastIfItsMembersDo(t *testing.T) {
	bubble(t, replicas("failFast: true"), func(r *rig) {
		r.a.OnDial(refuse)
		r.b.OnDial(refuse)
		start := time.Now()
		r.is(r.use("reads", 0), manager.ErrDown)
		equal(r, "wait", time.Since(start), 0)
	})
}

func TestFullGroupQueuesOrRefuses(t *testing.T) {
	bubble(t, replicas("maxActive: 1", "maxWait: 1s"), func(r *rig) {
		r.hold("reads", 2)
		r.is(r.use("reads", 0), manager.ErrTimeout)
		r.load(replicas("maxActive: 1", "maxWait: never"))
		r.is(r.use("reads", 0), manager.ErrExhausted)
	})
}

func TestWaiterOfGroupMovesToMemberThatFrees(t *testing.T) {
	bubble(t, replicas("maxActive: 1"), func(r *rig) {
		r.hold("a", 1) // for good
		time.AfterFunc(time.Second, r.hold("b", 1))
		for range 4 {
			r.work.Go(func() { equal(r, "error", r.use("reads", ms), nil) })
			pass(ms)
		}
		start := time.Now()
		r.work.Wait()
		atMost(r, "wait", time.Since(start), 1500*ms)
	})
}

func TestGroupIsNotHeldUpByResolvingAMember(t *testing.T) {
	bubble(t, replicas(), func(r *rig) {
		r.resolve(func(ctx context.Context, def *definition.Pool) error {
			if strings.HasSuffix(def.URL, "stuck") {
				return hang(ctx)
			}
			return after(time.Second)(ctx, def)
		})
		r.ok(r.SetGroup("mixed", "a", "stuck"))
		equal(r, "wait with a member at hand", r.wait("mixed")+r.wait("mixed"), 0)
		r.ok(r.SetGroup("unresolved", "slow", "stuck"))
		atMost(r, "wait without one", r.wait("unresolved"), 1100*ms)
	})
}

func TestGroupWithMoreMembersThanMaxPools(t *testing.T) {
	bubble(t, template("maxPools: 1")+"groups: {reads: [t-0, t-1, t-2]}", func(r *rig) {
		equal(r, "spread", r.spread(5), "5 0")
	})
}

func TestReloadChangesGroupUnderOpenDB(t *testing.T) {
	bubble(t, replicas(), func(r *rig) {
		db := r.db("reads")
		r.load(strings.Replace(replicas(), "[a, b]", "[b]", 1))
		for range 4 {
			r.ok(db.Ping())
		}
		equal(r, "dials of the former member", r.a.Dials(), 0)
		if err := r.SetGroup("reads", "a", "typo"); !errors.Is(err, definition.ErrInvalid) {
			r.Errorf("a member that is no pool: %v", err)
		}
	})
}
