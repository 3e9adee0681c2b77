package tenanttest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/fakedb"
	"github.com/goproxool/proxool/manager"
)

func TestBudgetsUnderRandomOperations(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { bubble(t, "", func(r *rig) { stress(r, seed) }) })
	}
}

// stress keeps t-* and the budget "shard" on server A, whose count must never
// pass the highest limit. On server B, u-* moves between two budgets and none.
func stress(r *rig, seed uint64) {
	const most, tenants = 5, 8
	var mu sync.Mutex
	source := rand.New(rand.NewPCG(seed, 0))
	random := func(n int) int {
		mu.Lock()
		defer mu.Unlock()
		return source.IntN(n)
	}
	pick := func(choices ...string) string { return choices[random(len(choices))] }
	alias := func() string { return fmt.Sprint(pick("t-", "t-", "u-"), random(tenants)) }
	upTo := func(n int) time.Duration { return time.Duration(random(n)) * ms }
	config := func(limit int) string {
		return fmt.Sprintf(`
budgets: {shard: %d, side: 2}
groups: {any: [t-0, t-1, u-0]}
pools:
  t-*: {url: "$A/${match}", budget: shard, maxActive: 3, maxWait: 2s, %s}
  u-*: {url: "$B/${match}", budget: %q, maxActive: 2, maxWait: 2s}`, limit,
			pick("", "minIdle: 1", "testOnReturn: true", "maxUses: 2", "failFast: true", "maxPools: 4", "poolIdleTimeout: 40ms"),
			pick("shard", "side", ""))
	}
	for _, server := range []*fakedb.DB{r.a, r.b} {
		server.OnDial(func(ctx context.Context) error {
			time.Sleep(upTo(10))
			switch random(40) {
			case 0:
				return hang(ctx)
			case 1, 2:
				return errRefused
			}
			return nil
		})
		server.OnClose(func(*fakedb.Conn) error {
			time.Sleep(upTo(10))
			if random(50) == 0 {
				time.Sleep(1200 * ms) // long enough for its heir to look elsewhere
			}
			return nil
		})
	}
	r.load(config(most))

	ctx, stop := context.WithCancel(r.ctx)
	var callers sync.WaitGroup
	for range 12 {
		callers.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(ms + upTo(30)) {
				call, cancel := context.WithTimeout(ctx, upTo(1500))
				impatient := time.AfterFunc(upTo(1500), cancel)
				lease, err := r.borrow(call, pick(alias(), alias(), alias(), "any"))
				if err == nil {
					_, err = lease.Exec(call, pick("SELECT 1", "SELECT 1", "SELECT 1", "SET x = 1"))
					time.Sleep(upTo(20))
					lease.Release()
				}
				impatient.Stop()
				cancel()
				if err != nil && !slices.ContainsFunc(expected, func(e error) bool { return errors.Is(err, e) }) {
					r.Errorf("unexpected: %v", err)
				}
			}
		})
	}
	// Most of these may find that their pool is not registered just now.
	for range 100 {
		time.Sleep(upTo(100))
		switch target := alias(); random(7) {
		case 0:
			_ = r.EvictAll(target, random(2) == 0)
		case 1:
			r.ok(r.SetBudget("shard", 1+random(most)))
		case 2:
			r.load(config(1 + random(most)))
		case 3:
			drain, cancel := context.WithTimeout(ctx, upTo(20))
			_ = r.Remove(drain, pick(target, target, target, "u-*"))
			cancel()
		case 4:
			_ = r.Suspend(target)
			time.Sleep(upTo(50))
			_ = r.Resume(target)
		case 5:
			start, cancel := context.WithTimeout(ctx, upTo(50))
			_ = r.Start(start, target)
			cancel()
		case 6:
			_ = r.Update("t-*", func(def *definition.Pool) { def.User = pick("one", "two") })
		}
	}
	if seed%2 == 0 {
		r.shutDown() // under load
	}
	stop()
	callers.Wait()
	atMost(r, "most connections", r.a.PeakOpen(), most)
	if seed%2 == 0 {
		return
	}

	// No slot was lost or made up.
	slow(r.a, 0, 0)
	slow(r.b, 0, 0)
	r.load(shard(most))
	pass(10 * time.Second)
	equal(r, "used", r.Budgets()[0].Used, r.a.Open()+r.b.Open())
	r.hold("t-last", most)
	equal(r, "usage", fmt.Sprint(r.Budgets()), "[{shard 5 5 0 [{t-last 5}]}]")
}

var expected = []error{
	context.Canceled, context.DeadlineExceeded, errRefused, manager.ErrTimeout, manager.ErrDown,
	manager.ErrClosed, manager.ErrReclaimed, manager.ErrUnknownAlias, manager.ErrTooManyPools,
}
