package manager_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/fakedb"
	"github.com/goproxool/proxool/listeners"
	"github.com/goproxool/proxool/manager"
)

var seeds = flag.Uint64("seeds", 60, "how many seeds the random tests try")

// chaos is a pool under random borrowers, faults and operators. It checks that:
//
//  1. the server never sees more than maxActive connections, but while the pool shrinks;
//  2. a connection has one owner, whatever stale leases do;
//  3. hung I/O and a stuck listener delay nobody, which would stop the bubble's clock;
//  4. waiters are served in order;
//  5. every wait is bounded.
type chaos struct {
	*rig
	owners sync.Map // connection id to nothing

	dice    sync.Mutex // guards the rest
	random  *rand.Rand
	ceiling int // the largest maxActive since the pool was last seen within its size
	borrows []span
}

type span struct{ asked, served time.Time }

const (
	chaosMaxWait = 300 * time.Millisecond
	// Each worker asks at its own offset within the millisecond, so that the order of asking is plain.
	chaosWorkers = 12
)

func (c *chaos) roll(n int) int {
	c.dice.Lock()
	defer c.dice.Unlock()
	return c.random.IntN(n)
}

func (c *chaos) millis(n int) time.Duration { return time.Duration(c.roll(n)) * time.Millisecond }

// misbehave is the server's answer to a dial or a call.
func (c *chaos) misbehave(ctx context.Context) error {
	switch c.roll(60) {
	case 0:
		return hang(ctx)
	case 1, 2:
		return errRefused
	}
	return wait(ctx, c.millis(4))
}

func (c *chaos) dial(ctx context.Context) error {
	c.dice.Lock()
	if open := c.server.Open(); open > c.ceiling {
		c.Errorf("%d connections, over %d", open, c.ceiling)
	}
	c.dice.Unlock()
	return c.misbehave(ctx)
}

// work borrows once, and reports whether the pool is still open.
func (c *chaos) work(pool *manager.Pool, stale *manager.Lease) bool {
	ctx, cancel := context.WithTimeout(context.Background(), c.millis(500))
	defer cancel()
	if c.roll(8) == 0 {
		defer time.AfterFunc(c.millis(10), cancel).Stop()
	}
	asked := time.Now()
	lease, err := pool.Borrow(ctx)
	if waited := time.Since(asked); waited > chaosMaxWait {
		c.Errorf("waited %v", waited)
	}
	if err != nil {
		if !errors.Is(err, manager.ErrTimeout) && !errors.Is(err, manager.ErrClosed) && ctx.Err() == nil {
			c.Errorf("borrow: %v", err)
		}
		return !errors.Is(err, manager.ErrClosed)
	}
	c.dice.Lock()
	c.borrows = append(c.borrows, span{asked, time.Now()})
	c.dice.Unlock()

	id := lease.ID()
	if _, shared := c.owners.LoadOrStore(id, nil); shared {
		c.Errorf("connection %d has two owners", id)
	}
	stale.Release()
	if _, err := stale.Exec(ctx, "stale"); !errors.Is(err, manager.ErrReleased) && !errors.Is(err, manager.ErrReclaimed) {
		c.Errorf("a stale lease gave %v", err)
	}
	for range c.roll(3) {
		_, _ = lease.Exec(ctx, []string{"DELETE FROM t", "DELETE FROM t", "BEGIN", "SET x = 1"}[c.roll(4)])
	}
	time.Sleep(c.millis(3))
	c.owners.Delete(id)
	lease.Release()
	*stale = lease
	return true
}

func (c *chaos) operate() {
	when := manager.When(c.roll(2) == 0)
	switch c.roll(7) {
	case 0:
		c.ok(c.m.EvictAll(alias, when))
	case 1:
		if conns := c.snapshot().Connections; len(conns) > 0 {
			c.ok(c.m.Evict(alias, conns[c.roll(len(conns))].ID, when))
		}
	case 2:
		if conns := c.server.Conns(); len(conns) > 0 {
			conns[len(conns)-1].Kill()
		}
	case 3:
		c.ok(c.m.Suspend(alias))
		time.Sleep(c.millis(20))
		c.ok(c.m.Resume(alias))
	case 4:
		s := c.snapshot()
		if s.Counts.Open()+s.Counts.Dialling+s.Counts.Closing <= s.MaxActive {
			c.dice.Lock()
			c.ceiling = s.MaxActive
			c.dice.Unlock()
		}
	default:
		size := 1 + c.roll(8)
		c.dice.Lock()
		c.ceiling = max(c.ceiling, size)
		c.dice.Unlock()
		c.update(func(def *definition.Pool) {
			def.MaxActive, def.MinIdle, def.TestOnReturn = size, c.roll(size+1)/2, c.roll(4) == 0
		})
	}
}

func (c *chaos) checkOrder() {
	slices.SortFunc(c.borrows, func(a, b span) int { return a.asked.Compare(b.asked) })
	var latest span // of those that asked earlier, the one served last
	for _, b := range c.borrows {
		if latest.asked.Before(b.asked) && b.served.Before(latest.served) {
			c.Errorf("a borrower overtook one that had asked %v earlier", b.asked.Sub(latest.asked))
		}
		if b.served.After(latest.served) {
			latest = b
		}
	}
}

func TestInvariantsHoldUnderRandomUse(t *testing.T) {
	def := definition.Pool{
		MaxActive: 4, MaxWait: chaosMaxWait, ConnectTimeout: 200 * time.Millisecond, ValidationTimeout: 50 * time.Millisecond,
		ValidationInterval: 5 * time.Millisecond, MaxLifetime: 150 * time.Millisecond, IdleTimeout: 40 * time.Millisecond, Sweep: "15ms",
	}
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			with(t, def, func(r *rig) {
				c := &chaos{rig: r, random: rand.New(rand.NewPCG(seed, 0)), ceiling: def.MaxActive}
				r.server.OnDial(c.dial)
				r.server.OnCall(func(ctx context.Context, _ *fakedb.Conn, _ fakedb.Call) error { return c.misbehave(ctx) })
				r.server.OnClose(func(*fakedb.Conn) error { return wait(context.Background(), c.millis(4)) })
				unstick := make(chan struct{})
				defer close(unstick)
				r.m.Listen(listeners.On(func(listeners.ConnectionClosed) { <-unstick }))

				var wg sync.WaitGroup
				for worker := range chaosWorkers {
					pool := r.pool()
					wg.Go(func() {
						for stale := (manager.Lease{}); c.work(pool, &stale); {
							time.Sleep(time.Until(time.Now().Truncate(time.Millisecond).Add(time.Millisecond + c.millis(8) + time.Duration(worker))))
						}
					})
				}
				for range 40 {
					time.Sleep(c.millis(30))
					c.operate()
				}
				ctx, cancel := context.WithTimeout(r.Context(), c.millis(10))
				defer cancel()
				if err := r.m.Shutdown(ctx); err != nil {
					r.fails(err, context.DeadlineExceeded, "were taken")
				}
				equal(r, "open", r.server.Open(), 0)
				wg.Wait()
				c.checkOrder()
				equal(r, "enough borrows to prove something", len(c.borrows) > 20, true)
			})
		})
	}
}

// With no pause anywhere, borrowers meet each other inside the lock-free path.
func TestRacingBorrowersLoseNoConnectionAndNoWakeUp(t *testing.T) {
	const workers, rounds = 8, 5000
	for _, size := range []int{1, 3, workers} {
		with(t, definition.Pool{MaxActive: size}, func(r *rig) {
			var holders [workers + 1]atomic.Int32
			var wg sync.WaitGroup
			pool := r.pool()
			for range workers {
				wg.Go(func() {
					for range rounds {
						lease, err := pool.Borrow(context.Background())
						if err != nil || holders[lease.ID()].Add(1) != 1 {
							r.Errorf("connection %d is shared, or: %v", lease.ID(), err)
							return
						}
						holders[lease.ID()].Add(-1)
						lease.Release()
					}
				})
			}
			equal(r, "time spent stuck", r.timed(wg.Wait), 0)
			equal(r, "served", r.snapshot().Totals.Served, workers*rounds)
			equal(r, "within maxActive", r.server.PeakOpen() <= size, true)
		})
	}
}
