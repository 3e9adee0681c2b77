package monitor_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/monitor/rig"
	"github.com/goproxool/proxool/listeners"
	"github.com/goproxool/proxool/manager"
)

const ms = time.Millisecond

func histogram(durations ...time.Duration) (h listeners.Histogram) {
	for _, d := range durations {
		h.Observe(d, 1)
	}
	return h
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("got error %v, want %v", got, want)
	}
}

func TestBorrowsAreCountedByOutcome(t *testing.T) {
	rig.Run(t, func(t *testing.T, r *rig.Rig) {
		r.Add(definition.Pool{Alias: "p", MaxActive: 2, MaxWaiters: 3, MaxWait: time.Second})
		first, second := r.Hold("p"), r.Hold("p")
		r.Queue("p", 3)
		synctest.Wait()
		_, err := r.Try("p")
		wantError(t, err, manager.ErrExhausted)
		rig.Equal(t, "counts", r.Look("p").Counts, listeners.Counts{Active: 2, Waiters: 3})

		time.Sleep(2 * time.Second)
		first.Release()
		second.Release()
		r.Hold("p").Release()

		s := r.Look("p")
		rig.Equal(t, "served, refused, timeouts", []uint64{s.Totals.Served, s.Totals.Refused, s.Totals.Timeouts}, []int{3, 1, 3})
		rig.Equal(t, "waits at the limit", s.Totals.Waits, 3)
		rig.Equal(t, "wait time", s.Totals.WaitTime, 3*time.Second)
		rig.Equal(t, "peaks", s.Peaks, manager.Peaks{Active: 2, Open: 2, Waiters: 3})
	})
}

func TestHistogramsHoldEachWaitHoldAndDial(t *testing.T) {
	rig.Run(t, func(t *testing.T, r *rig.Rig) {
		r.Server.OnDial(func(context.Context) error { time.Sleep(7 * ms); return nil })
		r.Add(definition.Pool{Alias: "p", MaxActive: 1})
		first := r.Hold("p")
		time.AfterFunc(200*ms, first.Release)
		second := r.Hold("p")
		time.Sleep(3 * ms)
		second.Release()
		r.Hold("p").Release()

		for _, when := range []string{"open", "closed"} {
			totals := r.Look("p").Totals
			rig.Equal(t, when+": wait", totals.Wait, histogram(7*ms, 200*ms, 0))
			rig.Equal(t, when+": hold", totals.Hold, histogram(200*ms, 3*ms, 0))
			rig.Equal(t, when+": dial", totals.Dial, histogram(7*ms))
			r.Must(r.EvictAll("p", manager.Now))
			synctest.Wait()
		}
	})
}

func TestSampledHoldsStandForAllBorrows(t *testing.T) {
	rig.Run(t, func(t *testing.T, r *rig.Rig) {
		r.Add(definition.Pool{Alias: "p"})
		for range 100 {
			for range 200 {
				r.Hold("p").Release()
			}
			time.Sleep(11 * ms)
		}
		totals := r.Look("p").Totals
		if held := totals.Hold.Count(); totals.Served != 20000 || held < 19000 || held > 20000 {
			t.Errorf("%d holds were counted for %d borrows", held, totals.Served)
		}
	})
}

func TestDialsAndTheirErrorsAreCounted(t *testing.T) {
	rig.Run(t, func(t *testing.T, r *rig.Rig) {
		r.Server.OnDial(func(context.Context) error {
			if r.Server.Dials() <= 2 {
				return errors.New("connection refused")
			}
			return nil
		})
		r.Add(definition.Pool{Alias: "p"})
		r.Hold("p").Release()
		totals := r.Look("p").Totals
		rig.Equal(t, "dials, errors, timed", []uint64{totals.Dials, totals.DialErrors, totals.Dial.Count()}, []int{3, 2, 1})
	})
}

func TestClosesAreCountedByReason(t *testing.T) {
	release := func(_ *rig.Rig, l manager.Lease) { l.Release() }
	for reason, c := range map[listeners.Reason]struct {
		def  definition.Pool
		then func(*rig.Rig, manager.Lease)
	}{
		listeners.ReasonIdle:      {definition.Pool{IdleTimeout: 30 * time.Second}, release},
		listeners.ReasonMaxIdle:   {definition.Pool{MaxIdle: definition.None}, release},
		listeners.ReasonLifetime:  {definition.Pool{MaxLifetime: 30 * time.Second}, release},
		listeners.ReasonMaxUses:   {definition.Pool{MaxUses: 1}, release},
		listeners.ReasonAbandoned: {definition.Pool{RemoveAbandoned: true, RemoveAbandonedTimeout: time.Minute}, func(*rig.Rig, manager.Lease) {}},
		listeners.ReasonEvicted:   {then: func(r *rig.Rig, l manager.Lease) { r.Must(r.Evict("p", l.ID(), manager.Now)) }},
		listeners.ReasonTestFailed: {then: func(r *rig.Rig, l manager.Lease) {
			l.Release()
			r.Server.Conns()[0].Kill()
		}},
		listeners.ReasonDirty: {then: func(r *rig.Rig, l manager.Lease) {
			l.Release()
			r.Hold("p", "SET x = 1").Release()
		}},
	} {
		t.Run(string(reason), func(t *testing.T) {
			rig.Run(t, func(t *testing.T, r *rig.Rig) {
				c.def.Alias = "p"
				r.Add(c.def)
				c.then(r, r.Hold("p"))
				time.Sleep(2 * time.Minute)
				rig.Equal(t, "closes", r.Look("p").Totals.Closes, map[listeners.Reason]int{reason: 1})
			})
		})
	}
}

func TestTransactionsAndLeaksAreCounted(t *testing.T) {
	rig.Run(t, func(t *testing.T, r *rig.Rig) {
		r.Add(definition.Pool{Alias: "p", LeakThreshold: time.Second})
		db := r.DB("p")
		for i := range 5 {
			tx, err := db.Begin()
			r.Must(err)
			if i < 3 {
				r.Must(tx.Commit())
			}
			_ = tx.Rollback()
		}
		r.Hold("p")
		time.Sleep(time.Minute)
		totals := r.Look("p").Totals
		rig.Equal(t, "commits, rollbacks, leaks", []uint64{totals.Commits, totals.Rollbacks, totals.Leaks}, []int{3, 2, 1})
	})
}

func TestStatementCacheUseIsCounted(t *testing.T) {
	rig.Run(t, func(t *testing.T, r *rig.Rig) {
		r.Add(definition.Pool{Alias: "p"})
		stmt, err := r.DB("p").Prepare("DELETE FROM t WHERE id = ?")
		r.Must(err)
		r.Must(r.EvictAll("p", manager.Now)) // so that the first run finds nothing kept
		for i := range 20 {
			_, err := stmt.Exec(i)
			r.Must(err)
		}
		totals := r.Look("p").Totals
		rig.Equal(t, "hits and misses", []uint64{totals.CacheHits, totals.CacheMisses}, []int{19, 1})
	})
}

func TestWindowsGoToListenersAndOptionallyTheLog(t *testing.T) {
	for _, logged := range []bool{false, true} {
		rig.Run(t, func(t *testing.T, r *rig.Rig) {
			heard := rig.Record[listeners.Statistics](r)
			r.Add(definition.Pool{Alias: "p", Statistics: []time.Duration{10 * time.Second, 30 * time.Second}, LogStatistics: logged})
			time.Sleep(time.Second)
			for _, borrows := range []int{4, 0, 2} {
				for range borrows {
					r.Hold("p").Release()
				}
				r.Must(r.ResetStatistics("p")) // which windows ignore
				time.Sleep(10 * time.Second)
			}
			served := map[time.Duration][]uint64{}
			for _, e := range heard() {
				served[e.Window] = append(served[e.Window], e.Totals.Served)
				rig.Equal(t, "alias and idle", fmt.Sprint(e.Alias, e.Counts.Idle), "p1")
			}
			rig.Equal(t, "served", served, "map[10s:[4 0 2] 30s:[6]]")
			rig.Equal(t, "logged", len(r.Logged("pool=p window=30s served=6")) == 1, logged)
			rig.Equal(t, "anything logged", len(r.Logged("statistics")) > 0, logged)
		})
	}
}

func TestAWindowKeepsItsFiguresThroughAChangeOfDefinition(t *testing.T) {
	rig.Run(t, func(t *testing.T, r *rig.Rig) {
		heard := rig.Record[listeners.Statistics](r)
		r.Add(definition.Pool{Alias: "p", Statistics: []time.Duration{time.Minute}})
		r.Hold("p").Release()
		r.Must(r.Update("p", func(def *definition.Pool) { def.MaxActive = 3 }))
		r.Hold("p").Release()
		time.Sleep(time.Minute)
		if windows := heard(); len(windows) != 1 || windows[0].Totals.Served != 2 {
			t.Errorf("want one window with 2 served, got %+v", windows)
		}
	})
}

func TestResetStartsSnapshotsAgainButNotExports(t *testing.T) {
	rig.Run(t, func(t *testing.T, r *rig.Rig) {
		r.Add(definition.Pool{Alias: "p", SQLStatistics: true})
		kept, other := r.Hold("p", "SELECT 1"), r.Hold("p")
		r.Must(r.Evict("p", other.ID(), manager.Now))
		time.Sleep(time.Second)
		r.Must(r.ResetStatistics("p"))

		s := r.Look("p")
		rig.Equal(t, "totals", s.Totals, listeners.Totals{})
		rig.Equal(t, "peaks", s.Peaks, manager.Peaks{Active: 1, Open: 1})
		rig.Equal(t, "age", time.Since(s.Since), time.Duration(0))
		rig.Equal(t, "statements", statements(r), "[]")

		kept.Release()
		r.Hold("p").Release()
		served := []uint64{r.Look("p").Totals.Served, r.Rollup()[0].Totals.Served}
		for s := range r.All() {
			served = append(served, s.Totals.Served)
		}
		for s := range r.Itemized() {
			served = append(served, s.Totals.Served)
		}
		rig.Equal(t, "served by Snapshot, Rollup, All and Itemized", served, []int{1, 3, 1, 3})
	})
}

// A scraper takes any fall in a counter for a restart.
func TestTotalsNeverGoDown(t *testing.T) {
	r := rig.New(t)
	r.Add(definition.Pool{Alias: "t-*", MaxActive: 2, MaxUses: 50, MaxPools: 100})
	var stop atomic.Bool
	var borrowers sync.WaitGroup
	defer borrowers.Wait()
	defer stop.Store(true)
	for range 8 {
		borrowers.Go(func() {
			for !stop.Load() {
				if lease, err := r.Try("t-1"); err == nil {
					runtime.Gosched()
					lease.Release()
				}
			}
		})
	}
	var before listeners.Totals
	for i := 0; before.Served < 20000; i++ {
		now := r.Rollup()[0].Totals
		fell := before.Sub(now)
		fell.WaitTime, fell.Wait.Sum, fell.Hold.Sum, fell.Dial.Sum = 0, 0, 0, 0
		if rig.Equal(t, "fall", fell, listeners.Totals{}); t.Failed() {
			return
		}
		if before = now; i%100 == 99 {
			_ = r.Remove(t.Context(), "t-1") // it may not be back yet
		}
	}
}
