package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/goproxool/proxool/internal/e2e/testbed"
)

// dice returns the same random numbers for the same job in every run.
func dice(job int) *rand.Rand { return rand.New(rand.NewPCG(uint64(job), 12)) }

func cancellations(t *testing.T, s *subject, bed *testbed.Database) (v verdict) {
	const queries = 2000
	storm := queries / 20
	if !*table {
		storm = queries / 8 // a cancellation that a loaded machine delays does cost its connection
	}
	// What a peer abandons must not fill the server that other tests are using.
	asRoot(t, bed, pick(bed, "ALTER ROLE "+bed.User+" CONNECTION LIMIT 40", "ALTER USER "+bed.User+" WITH MAX_USER_CONNECTIONS 40"))
	c, proxy := behindProxy(t, s, bed)
	check(t, fill(t.Context(), c))

	var peak func() int
	if *table {
		peak = bed.WatchSessions(t)
	}

	// A bystander shares the connections. MySQL answers a killed SLEEP with 1, or with an error.
	var hit, stuck atomic.Int64
	stop := keepCalling(t, 1, time.Millisecond, func(int) {
		got, err := c.row(context.Background(), bed.SleepSQL(time.Millisecond))
		if got == "1" || slices.Contains([]string{"57014", "1317"}, code(err)) {
			hit.Add(1)
		}
	})
	share(maxActive, queries, func(i int) error {
		if stuck.Load() >= maxActive || !*table && proxy.Answered()-maxActive > storm {
			return nil // the verdict is in, and logins are slow
		}
		// lib/pq waits for good if its one cancel request overtakes the statement.
		// The limit allows for MariaDB, where a KILL that meets a SLEEP can stall for 2 s.
		select {
		case <-start(func() error { return cancelAtRandom(context.Background(), dice(i), c, bed, forever) }):
		case <-time.After(6 * time.Second):
			stuck.Add(1)
		}
		return nil
	})
	stopped := start(func() error { stop(); return nil })

	var left, sessions int
	becomes(allow(2*time.Second), func() bool {
		left, sessions = len(bed.Running(t)), len(bed.Sessions(t))
		return left == 0 && sessions <= maxActive
	})
	logins := proxy.Answered() - maxActive
	v.measure(left == 0, "%d still running", left)
	v.measure(sessions <= maxActive, "%d sessions", sessions)
	if *table {
		v.measure(true, "%d at the peak", peak())
	}
	v.measure(logins <= storm, "%d reconnects", logins)
	v.require(stuck.Load() < maxActive, "callers stuck")
	v.require(hit.Load() == 0, "%d bystanders cancelled", hit.Load())
	proxy.CutAll()
	<-stopped
	return v
}

// cancelAtRandom cancels one query. Half would take long, and the rest end about when their cancellation arrives.
func cancelAtRandom(ctx context.Context, rng *rand.Rand, c client, bed *testbed.Database, long time.Duration) error {
	const span = 6 * time.Millisecond
	takes, after := long, time.Duration(rng.Int64N(int64(span)))
	if rng.IntN(2) == 0 {
		takes = time.Duration(rng.Int64N(int64(2 * span)))
	}
	query, args := bed.SleepSQL(takes), []any(nil)
	if rng.IntN(2) == 0 {
		query, args = pick(bed, "SELECT pg_sleep($1)", "SELECT SLEEP(?)"), []any{takes.Seconds()}
	}
	run := func(q querier) error {
		ctx, cancel := context.WithTimeout(ctx, after)
		defer cancel()
		_, err := q.row(ctx, query, args...)
		return err
	}
	// Most start their clocks with a connection in hand, or few would get past the queue.
	if rng.IntN(4) == 0 {
		return run(c)
	}
	return c.tx(ctx, false, run)
}

func cutDuringInserts(t *testing.T, s *subject, bed *testbed.Database) (v verdict) {
	const inserts = 2000
	bed.Exec(t, "CREATE TABLE t (n integer)")
	ctx := t.Context()
	c, proxy := behindProxy(t, s, bed)
	acknowledged := make([]bool, inserts)
	errs := share(2*maxActive, inserts, func(i int) (err error) {
		rng := dice(i)
		switch rng.IntN(70) {
		case 0:
			proxy.CutOne(rng)
		case 1:
			proxy.CutNextReply()
		}
		switch literal := fmt.Sprintf("INSERT INTO t VALUES (%d)", i); rng.IntN(5) {
		case 0:
			err = c.tx(ctx, false, func(q querier) error { return q.exec(ctx, literal) })
		case 1, 2:
			err = c.exec(ctx, literal)
		default:
			err = c.exec(ctx, bed.SQL("INSERT INTO t VALUES (?)"), i)
		}
		acknowledged[i] = err == nil
		return err
	})
	twice, lost := audit(t, bed, acknowledged)
	v.measure(twice == 0, "%d stored twice", twice)
	v.measure(lost == 0, "%d lost", lost)
	v.require(len(errs) <= inserts/10, "%d failed", len(errs))
	return v
}

// audit compares table t with the numbers whose inserts were acknowledged.
func audit(t *testing.T, bed *testbed.Database, acknowledged []bool) (twice, lost int) {
	t.Helper()
	copies := make([]int, len(acknowledged))
	rows := must(bed.Admin().Query("SELECT n FROM t"))
	defer rows.Close()
	for rows.Next() {
		var n int
		check(t, rows.Scan(&n))
		copies[n]++
	}
	check(t, rows.Err())
	for i, n := range copies {
		if n > 1 {
			twice++
		} else if n == 0 && acknowledged[i] {
			lost++
		}
	}
	return twice, lost
}

const callers = 200

// A latency ratio needs a quiet machine. Its cause, the order of service, does not.
func fairness(t *testing.T, s *subject, bed *testbed.Database) verdict {
	c := s.open(t, bed)
	check(t, fill(t.Context(), c))
	if *table {
		return latencyRatio(t, c, bed)
	}
	return orderOfService(t, c.(*sqlClient))
}

func latencyRatio(t *testing.T, c client, bed *testbed.Database) (v verdict) {
	const warmUp, samples = 2 * callers, 10_000
	took := make([]time.Duration, warmUp+samples)
	check(t, errors.Join(share(callers, len(took), func(i int) error {
		began := time.Now()
		err := c.exec(context.Background(), bed.SleepSQL(2*time.Millisecond))
		took[i] = time.Since(began)
		return err
	})...))
	took = slices.Sorted(slices.Values(took[warmUp:]))
	ratio := float64(took[samples*999/1000]) / float64(took[samples/2])
	v.measure(ratio <= 2, "p99.9 is %.1fx the median", ratio)
	return v
}

// orderOfService queues callers one by one, and lets a single connection serve them. Each comes straight back for more.
func orderOfService(t *testing.T, c *sqlClient) (v verdict) {
	ctx := t.Context()
	var held []func() error
	for range maxActive {
		conn := must(c.db.Conn(ctx))
		defer conn.Close()
		check(t, conn.PingContext(ctx))
		held = append(held, conn.Close)
	}
	var mu sync.Mutex
	var order []int
	var wg sync.WaitGroup
	queued := c.waiters()
	for i := range callers {
		wg.Go(func() {
			for range 2 {
				if err := c.pin(ctx, func(q querier) error {
					err := q.exec(ctx, "SELECT 1")
					mu.Lock()
					defer mu.Unlock()
					order = append(order, i)
					return err
				}); err != nil {
					t.Error(err)
				}
			}
		})
		for deadline := time.Now().Add(patience); c.waiters() <= queued+i && time.Now().Before(deadline); {
			time.Sleep(50 * time.Microsecond)
		}
	}
	check(t, held[0]())
	wg.Wait()
	overtaken := 0
	for turn, caller := range order[:callers] {
		if turn != caller {
			overtaken++
		}
	}
	v.measure(overtaken == 0, "%d of %d served out of turn", overtaken, callers)
	return v
}
