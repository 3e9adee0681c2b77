package manager_test

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/fakedb"
	"github.com/goproxool/proxool/listeners"
	"github.com/goproxool/proxool/manager"
)

func TestBorrowTakesTheMostRecentlyUsed(t *testing.T) {
	with(t, definition.Pool{}, func(r *rig) {
		leases := r.borrowN(3)
		r.release(leases[2], leases[0], leases[1])
		for i, lease := range r.borrowN(3) {
			equal(r, "connection", lease.ID(), leases[[]int{1, 0, 2}[i]].ID())
		}
	})
}

func TestBorrowOfAnIdleConnectionAllocatesNothing(t *testing.T) {
	bare(t, func(r *rig) {
		r.ok(r.m.Register(definition.Pool{Alias: alias, Connector: fakedb.Noop}))
		pool, ctx := r.pool(), r.Context()
		equal(r, "allocations", testing.AllocsPerRun(5000, func() {
			lease, _ := pool.Borrow(ctx)
			lease.Release()
		}), 0)
		equal(r, "served", r.snapshot().Totals.Served, 5001)
	})
}

func TestWaitersAreServedInOrder(t *testing.T) {
	with(t, definition.Pool{MaxActive: 1}, func(r *rig) {
		held, pool := r.borrow(), r.pool()
		var order []int
		queue := func(i int) error {
			lease, err := pool.Borrow(r.Context())
			order = append(order, i)
			lease.Release()
			return err
		}
		for i := range 5 {
			r.start(func() error { return queue(i) })
		}
		r.wantCounts(listeners.Counts{Active: 1, Waiters: 5})
		held.Release()
		r.ok(queue(5)) // the one that gave it back cannot jump the queue
		equal(r, "order", fmt.Sprint(order), "[0 1 2 3 4 5]")
		equal(r, "peak of waiters", r.snapshot().Peaks.Waiters >= 5, true)
	})
}

func TestWaitIsBoundedAndExplainsItself(t *testing.T) {
	with(t, definition.Pool{MaxActive: 2}, func(r *rig) {
		r.ok(second(r.borrow().Exec(r.Context(), "UPDATE t SET card = '4111'")))
		r.refuseDials()
		var err error
		equal(r, "wait", r.timed(func() { err = r.borrowErr() }), 10*time.Second)
		r.fails(err, manager.ErrTimeout, `"orders"`, "10s", "maxActive 2, active 1", "connection refused", "UPDATE t SET card = ?", "rig_test.go")
		r.fails(err, errRefused)
		timeout, _ := errors.AsType[*manager.TimeoutError](err)
		equal(r, "holders", len(timeout.Holders), 1)
		equal(r, "timeouts", r.snapshot().Totals.Timeouts, 1)
	})
}

func TestContextEndsAWait(t *testing.T) {
	with(t, definition.Pool{MaxActive: 1}, func(r *rig) {
		held, db := r.borrow(), r.open()
		ctx, cancel := context.WithTimeout(r.Context(), time.Second)
		defer cancel()
		err := db.PingContext(ctx)
		r.fails(err, context.DeadlineExceeded)
		r.fails(err, manager.ErrTimeout, "after 1s")

		ctx, cancel = context.WithCancel(r.Context())
		waiting := r.start(func() error { return db.PingContext(ctx) })
		cancel()
		equal(r, "error", <-waiting, context.Canceled)
		r.release(held)
		r.wantCounts(listeners.Counts{Idle: 1})
		equal(r, "borrow under an ended context", second(r.pool().Borrow(ctx)), context.Canceled)
	})
}

func TestNeverWaitStillWaitsForItsOwnDial(t *testing.T) {
	with(t, definition.Pool{MaxActive: 1, MaxWait: definition.Never}, func(r *rig) {
		r.dialsTake(time.Second)
		r.borrow()
		equal(r, "wait", r.timed(func() { r.fails(r.borrowErr(), manager.ErrExhausted, "maxWait is never") }), 0)
		equal(r, "refused", r.snapshot().Totals.Refused, 1)
	})
}

func TestMaxWaiters(t *testing.T) {
	with(t, definition.Pool{MaxActive: 1, MaxWaiters: 2}, func(r *rig) {
		held := r.borrow()
		first, next := r.start(r.borrowErr), r.start(r.borrowErr)
		r.fails(r.borrowErr(), manager.ErrExhausted, "maxWaiters is 2")
		held.Release()
		r.ok(errors.Join(<-first, <-next))
	})
}

func TestAStaleLeaseCannotTouchTheNextBorrower(t *testing.T) {
	with(t, definition.Pool{MaxActive: 1}, func(r *rig) {
		ctx, stale := r.Context(), r.borrow()
		tx, err := stale.Begin(ctx, driver.TxOptions{})
		r.ok(err)
		rows, err := stale.Query(ctx, "SELECT 1")
		r.ok(err)
		r.release(stale)

		next := r.borrow()
		r.release(stale, manager.Lease{})
		r.fails(second(stale.Exec(ctx, "DELETE FROM t")), manager.ErrReleased)
		r.fails(rows.Next(make([]driver.Value, 1)), manager.ErrReleased)
		r.fails(tx.Commit(), manager.ErrReleased)
		r.fails(manager.Lease{}.Ping(ctx), manager.ErrReleased)
		r.wantCounts(listeners.Counts{Active: 1})
		r.ok(second(next.Exec(ctx, "SELECT 2")))
		r.wantCalls("begin", "SELECT 1", "rollback", "SELECT 2")
	})
}

func TestALeaseReleasedMidCallIsNotLentAgain(t *testing.T) {
	with(t, definition.Pool{MaxActive: 1}, func(r *rig) {
		r.on("SELECT slow()", hang)
		lease := r.borrow()
		running := r.start(func() error { return second(lease.Exec(r.Context(), "SELECT slow()")) })
		r.fails(lease.Ping(r.Context()), nil, "another goroutine")
		r.release(lease)
		r.fails(<-running, manager.ErrReclaimed)
		equal(r, "next connection", r.cycle(), 2)
	})
}

func TestSuspendHoldsBorrowersUntilResume(t *testing.T) {
	with(t, definition.Pool{MinIdle: 1}, func(r *rig) {
		held := r.borrow()
		r.ok(r.m.Suspend(alias))
		r.ok(held.Ping(r.Context()))
		r.release(held)
		r.fails(r.borrowErr(), manager.ErrTimeout, "suspended")

		r.ok(r.m.EvictAll(alias, manager.OnReturn))
		waiting := r.start(r.borrowErr)
		r.wantCounts(listeners.Counts{Waiters: 1})
		equal(r, "suspended", r.snapshot().Suspended, true)
		r.ok(r.m.Resume(alias))
		r.ok(<-waiting)
	})
}

func TestFiveDBsTakeTurnsOnOneConnection(t *testing.T) {
	with(t, definition.Pool{MaxActive: 1}, func(r *rig) {
		var wg sync.WaitGroup
		for range 5 {
			db := r.open()
			wg.Go(func() {
				defer db.Close()
				for range 20 {
					var id int
					if err := db.QueryRow("SELECT id").Scan(&id); err != nil || id != 1 {
						r.Errorf("connection %d, error %v", id, err)
					}
				}
			})
		}
		wg.Wait()
		equal(r, "connection after every DB was closed", r.cycle(), 1)
	})
}
