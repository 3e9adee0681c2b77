package faults

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/e2e/testbed"
)

var soakRounds = flag.Int("rounds", 2, "how often the soak goes through every fault")

// A footprint is what the process holds. The tests that take one do not run in parallel with others.
type footprint struct{ goroutines, descriptors, heapKB int }

func measureFootprint() footprint {
	runtime.GC()
	runtime.GC() // the second empties sync.Pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return footprint{runtime.NumGoroutine(), len(must(os.ReadDir("/dev/fd"))), int(stats.HeapAlloc >> 10)}
}

// expectFlat waits for the footprint to come back to base. The margin is for the testbed's own idle connections.
func expectFlat(t *testing.T, when string, base footprint) {
	t.Helper()
	var now footprint
	if !becomes(patience, func() bool {
		time.Sleep(100 * time.Millisecond)
		now = measureFootprint()
		return now.goroutines <= base.goroutines+4 && now.descriptors <= base.descriptors+4 && now.heapKB <= base.heapKB+512
	}) {
		t.Errorf("%s: the footprint grew from %+v to %+v", when, base, now)
	}
	t.Logf("%s: from %+v to %+v", when, base, now)
}

// A workload does everything that a borrower may, and checks what it can see.
type workload struct {
	t     *testing.T
	bed   *testbed.Database
	pool  *ours
	proxy *testbed.Proxy

	jobs, successes atomic.Int64
	mu              sync.Mutex
	acknowledged    []bool
}

func newWorkload(t *testing.T, kind testbed.Kind) *workload {
	bed := testbed.Spare(t, kind).NewDatabase(t)
	bed.Exec(t, "CREATE TABLE t (n integer)", "CREATE TABLE shifting (id integer)", "INSERT INTO shifting VALUES (0)")
	return &workload{t: t, bed: bed, proxy: testbed.NewProxy(t, bed.Addr)}
}

func (w *workload) open() {
	w.pool = open(w.t, definition.Pool{URL: w.bed.Via(w.proxy.Addr).URL(), MaxActive: maxActive})
}

// insert stores a new number by way of run, and notes whether that was acknowledged.
func (w *workload) insert(ctx context.Context, run func(func(querier) error) error) error {
	w.mu.Lock()
	n := len(w.acknowledged)
	w.acknowledged = append(w.acknowledged, false)
	w.mu.Unlock()
	err := run(func(q querier) error { return q.exec(ctx, w.bed.SQL("INSERT INTO t VALUES (?)"), n) })
	w.mu.Lock()
	defer w.mu.Unlock()
	w.acknowledged[n] = err == nil
	return err
}

func (w *workload) job(rng *rand.Rand) error {
	ctx, cancel := context.WithTimeout(context.Background(), 300*time.Millisecond)
	defer cancel()
	p, bed := w.pool, w.bed
	setZone, showZone := zoneSQL(bed)
	switch rng.IntN(12) {
	case 0:
		return borrow(ctx, p, setZone)
	case 1:
		return borrow(ctx, p, "BEGIN", "INSERT INTO shifting VALUES (-1)")
	case 2:
		return cancelAtRandom(ctx, rng, p, bed, 3*time.Second) // an outage can leave one running
	case 3:
		zone, err := p.row(ctx, showZone)
		if zone == "Asia/Tokyo" || zone == "+09:00" {
			w.t.Error("a borrower saw another's time zone")
		}
		return err
	case 4, 5:
		row, err := p.row(ctx, bed.SQL("SELECT * FROM shifting WHERE id <= ? ORDER BY id"), 0)
		if err == nil && row != "0" && row != "0,<nil>" {
			w.t.Errorf("read %q", row)
		}
		return err
	case 6, 7:
		return w.insert(ctx, func(f func(querier) error) error { return w.pool.tx(ctx, false, f) })
	}
	return w.insert(ctx, func(f func(querier) error) error { return f(p) })
}

// recovers waits for a run of successes.
func (w *workload) recovers(t *testing.T, from string) {
	want := w.successes.Load() + 30
	testbed.Eventually(t, patience, "recovery from "+from, func() bool { return w.successes.Load() >= want })
}

// under runs f while callers keep the pool busy, and leaves the pool full and idle.
func (w *workload) under(t *testing.T, f func(*testing.T, *workload)) {
	stop := keepCalling(t, 3*maxActive, 2*time.Millisecond, func(int) {
		if w.job(dice(int(w.jobs.Add(1)))) == nil {
			w.successes.Add(1)
		}
	})
	w.recovers(t, "the start")
	f(t, w)
	stop()
	testbed.Eventually(t, patience, "every slot to work", func() bool { return fill(t.Context(), w.pool) == nil })
}

// endure puts a busy pool on each server through some rounds of trouble.
func endure(t *testing.T, rounds int, trouble func(*testing.T, *workload)) {
	var loads []*workload
	for _, kind := range testbed.Kinds {
		loads = append(loads, newWorkload(t, kind))
	}
	round := func(name string, f func(*testing.T, *workload)) {
		// Subtests, as only a test's own goroutine may stop it.
		if !t.Run(name, func(t *testing.T) {
			for _, w := range loads {
				t.Run(string(w.bed.Kind), func(t *testing.T) {
					t.Parallel()
					w.under(t, f)
				})
			}
		}) {
			t.FailNow()
		}
	}
	empty := measureFootprint()
	for _, w := range loads {
		w.open()
	}
	round("warm-up", func(*testing.T, *workload) {})
	for _, w := range loads {
		w.settle(t)
	}
	warm := measureFootprint()
	for i := range rounds {
		round(fmt.Sprint("round", i+1), trouble)
	}
	expectFlat(t, "with the pools open", warm)

	for _, w := range loads {
		w.settle(t)
		check(t, errors.Join(w.pool.db.Close(), w.pool.shutdown(patience)))
		w.bed.WaitSessions(t, 0)
		twice, lost := audit(t, w.bed, w.acknowledged)
		if abandoned := w.bed.Int(t, "SELECT count(*) FROM shifting WHERE id < 0"); twice+lost+abandoned > 0 {
			t.Errorf("%s: %d rows stored twice, %d lost, and %d committed that were abandoned", w.bed.Kind, twice, lost, abandoned)
		}
		t.Logf("%s: %d of %d jobs succeeded, on %d connections", w.bed.Kind, w.successes.Load(), w.jobs.Load(), w.proxy.Answered())
	}
	empty.heapKB = warm.heapKB // the process has filled caches of its own
	expectFlat(t, "after shutdown", empty)
}

// settle waits until the pool has no more than its own connections, and lends none.
func (w *workload) settle(t *testing.T) {
	testbed.Eventually(t, patience, "the pool to settle", func() bool {
		counts := w.pool.snapshot().Counts
		return counts.Idle == counts.Open() && counts.Dialling+counts.Closing == 0 && w.proxy.Open() <= maxActive
	})
}

func TestRestartUnderLoad(t *testing.T) {
	endure(t, 1, func(t *testing.T, w *workload) {
		server := w.bed.Server
		server.Restart(t)
		w.recovers(t, "a restart")
		server.Crash(t)
		server.Start(t)
		w.recovers(t, "a crash")
	})
}

func TestSoak(t *testing.T) {
	const spell = 150 * time.Millisecond
	endure(t, *soakRounds, func(t *testing.T, w *workload) {
		proxy, rng := w.proxy, dice(int(w.jobs.Load()))
		troubles := map[string]func(*testing.T){
			"kills":   func(t *testing.T) { w.bed.KillSessions(t) },
			"silence": func(*testing.T) { proxy.Silence() },
			"an outage": func(t *testing.T) {
				proxy.Refuse()
				proxy.CutAll()
				t.Cleanup(proxy.Recover)
			},
			"a hung server": func(t *testing.T) {
				proxy.Hang()
				proxy.CutOne(rng)
				t.Cleanup(proxy.Recover)
			},
			"a demotion": func(t *testing.T) { w.bed.Server.Demote(t) },
			"cuts": func(t *testing.T) {
				stop := proxy.CutAtRandom(rng.Uint64(), spell/10)
				t.Cleanup(func() { stop() })
			},
			"slow dials": func(t *testing.T) {
				proxy.SetDialDelay(spell)
				proxy.CutAll()
				t.Cleanup(func() { proxy.SetDialDelay(0) })
			},
			"an altered table": func(t *testing.T) {
				w.bed.Exec(t, "ALTER TABLE shifting ADD extra integer")
				t.Cleanup(func() { w.bed.Exec(t, "ALTER TABLE shifting DROP extra") })
			},
		}
		for name, begin := range troubles { // in no fixed order, each on the heels of the last
			t.Run(name, func(t *testing.T) {
				begin(t)
				time.Sleep(spell)
			})
			w.recovers(t, name)
		}
	})
}
