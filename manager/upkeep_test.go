package manager_test

import (
	"context"
	"database/sql/driver"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/listeners"
)

func TestWhenAConnectionIsTested(t *testing.T) {
	for name, c := range map[string]struct {
		def   definition.Pool
		rest  time.Duration
		pings int
	}{
		"not within the window":  {rest: 400 * time.Millisecond},
		"on borrow after it":     {rest: 600 * time.Millisecond, pings: 1},
		"a longer window":        {def: definition.Pool{ValidationInterval: time.Second}, rest: 600 * time.Millisecond},
		"on every borrow":        {def: definition.Pool{ValidationInterval: definition.Never}, pings: 1},
		"never on borrow":        {def: definition.Pool{TestOnBorrow: definition.Off}, rest: 30 * time.Second},
		"on return":              {def: definition.Pool{TestOnReturn: true}, pings: 2},
		"while idle":             {def: definition.Pool{TestOnBorrow: definition.Off}, rest: 3*time.Minute + 30*time.Second, pings: 3},
		"while idle, more often": {def: definition.Pool{TestOnBorrow: definition.Off, KeepaliveTime: 10 * time.Second}, rest: 55 * time.Second, pings: 5},
		"never while idle":       {def: definition.Pool{TestOnBorrow: definition.Off, TestWhileIdle: definition.Off}, rest: 5 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			with(t, c.def, func(r *rig) {
				r.cycle()
				r.sleep(c.rest)
				equal(r, "connection", r.cycle(), 1)
				equal(r, "pings", len(r.server.Calls()), c.pings)
			})
		})
	}
}

func TestOneSilentConnectionMakesItsSiblingsSuspect(t *testing.T) {
	with(t, definition.Pool{MaxActive: 4, ValidationTimeout: time.Second}, func(r *rig) {
		r.release(r.borrowN(4)...)
		r.sleep(time.Second)
		r.on("ping", hang)
		if took := r.timed(func() { r.borrowN(4) }); took > 2*time.Second {
			r.Errorf("four borrows took %v", took)
		}
		failed := listeners.ReasonTestFailed
		r.wantClosed(failed, failed, failed, failed)
	})
}

func TestMaxIdle(t *testing.T) {
	with(t, definition.Pool{MaxIdle: 2}, func(r *rig) {
		r.release(r.borrowN(4)...)
		r.wantCounts(listeners.Counts{Idle: 2})
		r.wantClosed(listeners.ReasonMaxIdle, listeners.ReasonMaxIdle)
	})
	with(t, definition.Pool{MaxIdle: definition.None}, func(r *rig) {
		r.cycle()
		r.wantCounts(listeners.Counts{})
	})
}

func TestAPoolShrinksToItsLoad(t *testing.T) {
	with(t, definition.Pool{IdleTimeout: time.Minute}, func(r *rig) {
		r.release(r.borrowN(5)...)
		for range 800 {
			r.cycle()
			r.sleep(100 * time.Millisecond)
		}
		r.wantCounts(listeners.Counts{Idle: 1})
		r.sleep(70 * time.Second)
		r.wantCounts(listeners.Counts{})
		equal(r, "closed as idle", r.snapshot().Totals.Closes[listeners.ReasonIdle], 5)
	})
}

func TestIdleTimeoutKeepsTheMinimums(t *testing.T) {
	for _, def := range []definition.Pool{{MinIdle: 2}, {MinTotal: 2}} {
		def.MaxActive = 5
		with(t, def, func(r *rig) {
			r.release(r.borrowN(5)...)
			r.sleep(20 * time.Minute)
			r.wantCounts(listeners.Counts{Idle: 2})
			equal(r, "dials", r.server.Dials(), 5)
		})
	}
}

func TestLifetimesAreSpreadByJitter(t *testing.T) {
	def := definition.Pool{MaxActive: 40, InitialSize: 40, MaxLifetime: 100 * time.Second, LifetimeJitter: 20 * time.Second, Sweep: "1s"}
	with(t, def, func(r *rig) {
		r.cycle()
		r.sleep(101 * time.Second)
		closed, ages := heard[listeners.ConnectionClosed](r), map[time.Duration]bool{}
		for _, e := range closed {
			if ages[e.Age] = true; e.Reason != listeners.ReasonLifetime || e.Age < 80*time.Second {
				r.Errorf("closed for %s at %v", e.Reason, e.Age)
			}
		}
		equal(r, "closed", len(closed), 40)
		// Jitter drawn afresh at each sweep would leave none alive this late.
		if last := closed[39].Age; len(ages) < 8 || last < 92*time.Second {
			r.Errorf("%d different ages, the last %v", len(ages), last)
		}
	})
}

func TestAnExpiredConnectionFinishesItsWorkAndIsNotLentAgain(t *testing.T) {
	with(t, definition.Pool{MaxLifetime: 10 * time.Second, Sweep: "1h"}, func(r *rig) {
		leases := r.borrowN(2)
		r.release(leases[1])
		r.sleep(11 * time.Second)
		r.ok(leases[0].Ping(r.Context()))
		r.release(leases[0])
		equal(r, "connection", r.cycle(), 3)
		r.wantClosed(listeners.ReasonLifetime, listeners.ReasonLifetime)
	})
}

func TestMaxUsesIsExact(t *testing.T) {
	for _, uses := range []int{1, 3, 2000} { // the last is past where borrows are sampled
		with(t, definition.Pool{MaxUses: uses}, func(r *rig) {
			for range 2 * uses {
				r.ok(r.borrowErr())
			}
			r.wantClosed(listeners.ReasonMaxUses, listeners.ReasonMaxUses)
			equal(r, "uses", heard[listeners.ConnectionClosed](r)[0].Uses, uint64(uses))
		})
	}
}

func TestSweepSchedule(t *testing.T) {
	for sweep, first := range map[string]time.Duration{"250ms": 250 * time.Millisecond, "90s": 90 * time.Second, "*/5 * * * *": 5 * time.Minute} {
		with(t, definition.Pool{Sweep: sweep, IdleTimeout: time.Millisecond}, func(r *rig) {
			r.cycle()
			r.sleep(first - time.Millisecond)
			r.wantCounts(listeners.Counts{Idle: 1})
			r.sleep(time.Millisecond)
			r.wantCounts(listeners.Counts{})
		})
	}
}

func TestStatesFollowTheLoad(t *testing.T) {
	with(t, definition.Pool{MaxActive: 1, Sweep: "1s", MaxWait: time.Minute}, func(r *rig) {
		held := r.borrow()
		r.sleep(time.Second)
		waiting := r.start(r.borrowErr)
		r.sleep(time.Second)
		r.refuseDials()
		r.server.Conns()[0].Kill()
		r.fails(held.Raw(r.Context(), func(driver.Conn) error { return driver.ErrBadConn }), driver.ErrBadConn)
		held.Release()
		r.sleep(time.Second)
		r.server.OnDial(nil)
		r.ok(<-waiting)
		r.sleep(time.Second)
		var states []listeners.State
		for _, e := range heard[listeners.StateChanged](r) {
			states = append(states, e.New)
		}
		equal(r, "states", fmt.Sprint(states), "[busy overloaded down quiet]")
	})
}

func TestOneHousekeeperComesWithTheFirstPoolAndGoesWithTheLast(t *testing.T) {
	housekeepers := func() int {
		synctest.Wait()
		stacks := make([]byte, 1<<20)
		return strings.Count(string(stacks[:runtime.Stack(stacks, true)]), "(*Housekeeper).work(")
	}
	bare(t, func(r *rig) {
		equal(r, "before", housekeepers(), 0)
		for i := range 20 {
			r.ok(r.m.Register(definition.Pool{Alias: fmt.Sprint("p", i), Connector: r.server, InitialSync: true}))
		}
		for _, alias := range r.m.Aliases() {
			equal(r, "while there are pools", housekeepers(), 1)
			r.ok(r.m.Remove(context.Background(), alias))
		}
		equal(r, "after", housekeepers(), 0)
	})
}

func TestSchedulesResizeByTheClock(t *testing.T) {
	// The bubble starts at midnight UTC, which is 09:00 in Tokyo.
	def := definition.Pool{MaxActive: 2, IdleTimeout: time.Minute, MaxLifetime: definition.Never, Schedules: []definition.Schedule{
		{Cron: "30 7 * * *", TimeZone: "Asia/Tokyo", MaxActive: new(8), MinIdle: new(5)},
		{Cron: "0 22 * * *", TimeZone: "Asia/Tokyo", MinIdle: new(1)},
	}}
	with(t, def, func(r *rig) {
		want := func(maxActive, idle int) {
			r.Helper()
			equal(r, "maxActive", r.snapshot().MaxActive, maxActive)
			r.wantCounts(listeners.Counts{Idle: idle})
		}
		r.ok(r.m.Start(r.Context(), alias))
		want(8, 5)
		r.sleep(13*time.Hour - time.Second)
		want(8, 5)
		r.sleep(time.Minute)
		want(2, 1)
		r.sleep(9*time.Hour + 29*time.Minute + time.Second)
		want(8, 5)
		equal(r, "changes heard", len(heard[listeners.DefinitionChanged](r)), 2)
	})
}

func TestAScheduleRecyclesConnectionsWhenTheyAreFree(t *testing.T) {
	with(t, definition.Pool{Schedules: []definition.Schedule{{Cron: "*/30 * * * * *", Recycle: true}}}, func(r *rig) {
		held := r.borrow()
		r.cycle()
		r.sleep(30 * time.Second)
		r.wantClosed(listeners.ReasonRecycled)
		r.ok(held.Ping(r.Context()))
		r.release(held)
		r.wantClosed(listeners.ReasonRecycled, listeners.ReasonRecycled)
	})
}

func TestAValidationQueryThatCannotPassGetsAWarning(t *testing.T) {
	with(t, definition.Pool{ValidationQuery: "SELECT 1 FROM dual", TestOnReturn: true}, func(r *rig) {
		r.on("exec", func(context.Context) error { return stateError("42P01") })
		r.cycle()
		r.cycle()
		equal(r, "warnings", len(heard[listeners.Warning](r)), 1)
		r.mentions(r.logged(), "validationQuery fails", "42P01")
	})
}
