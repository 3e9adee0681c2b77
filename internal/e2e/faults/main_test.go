// Package faults puts the pool, and its peers, through faults on real servers.
package faults

import (
	"context"
	"errors"
	"flag"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/goproxool/proxool/internal/e2e/testbed"
)

func TestMain(m *testing.M) {
	// These tests mostly wait, so more of them than there are cores can run at once.
	if err := errors.Join(flag.Set("test.parallel", "8"), mysql.SetLogger(&mysql.NopLogger{})); err != nil {
		panic(err)
	}
	testbed.Main(m)
}

const (
	// patience bounds a wait for something that must happen.
	patience = 30 * time.Second
	// forever is how long a statement takes if nothing stops it.
	forever = 10 * time.Minute
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, what string, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("%s: got %v, want %v", what, err, want)
	}
}

// each runs f on a fresh database of each kind, in parallel with other tests.
func each(t *testing.T, f func(*testing.T, *testbed.Database)) {
	t.Parallel()
	for _, kind := range testbed.Kinds {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			f(t, testbed.New(t, kind))
		})
	}
}

// pick returns the alternative for a kind of server.
func pick[T any](bed *testbed.Database, postgres, mysql T) T {
	if bed.Kind == testbed.MySQL {
		return mysql
	}
	return postgres
}

// asRoot runs statements as the superuser, outside any test's database.
func asRoot(t *testing.T, bed *testbed.Database, statements ...string) {
	t.Helper()
	for _, statement := range statements {
		_, err := bed.Server.Admin().Exec(statement)
		check(t, err)
	}
}

// execAll stops at the first error.
func execAll(ctx context.Context, q querier, statements ...string) error {
	for _, statement := range statements {
		if err := q.exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// borrow runs statements on one connection, and gives it back.
func borrow(ctx context.Context, c client, statements ...string) error {
	return c.pin(ctx, func(q querier) error { return execAll(ctx, q, statements...) })
}

func value(t *testing.T, q querier, query string) string {
	t.Helper()
	got, err := q.row(t.Context(), query)
	if err != nil {
		t.Fatalf("%s: %v", query, err)
	}
	return got
}

// crowd runs n callers at once, and returns their errors.
func crowd(n int, call func(i int) error) (errs []error) {
	var mu sync.Mutex
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() {
			if err := call(i); err != nil {
				mu.Lock()
				defer mu.Unlock()
				errs = append(errs, err)
			}
		})
	}
	wg.Wait()
	return errs
}

// share has some callers do jobs 0 to n-1 between them, and returns the errors.
func share(callers, n int, job func(i int) error) (errs []error) {
	var next atomic.Int64
	each := make([][]error, callers)
	crowd(callers, func(caller int) error {
		for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
			if err := job(i); err != nil {
				each[caller] = append(each[caller], err)
			}
		}
		return nil
	})
	for _, some := range each {
		errs = append(errs, some...)
	}
	return errs
}

// keepCalling has n callers repeat call, with a pause, until stop is called or the test ends.
func keepCalling(t *testing.T, n int, pause time.Duration, call func(i int)) (stop func()) {
	var stopped atomic.Bool
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() {
			for ; !stopped.Load(); time.Sleep(pause) {
				call(i)
			}
		})
	}
	stop = func() {
		stopped.Store(true)
		wg.Wait()
	}
	t.Cleanup(stop)
	return stop
}

// onAll runs f on maxActive connections that are all held at once.
func onAll(ctx context.Context, c client, f func(querier) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var held sync.WaitGroup
	held.Add(maxActive)
	return errors.Join(crowd(maxActive, func(int) error {
		arrived := sync.OnceFunc(held.Done)
		defer arrived()
		return c.pin(ctx, func(q querier) error {
			err := q.exec(ctx, "SELECT 1")
			arrived()
			if held.Wait(); err != nil {
				return err
			}
			return f(q)
		})
	})...)
}

// fill opens all of a pool's connections, and leaves them idle.
func fill(ctx context.Context, c client) error {
	return onAll(ctx, c, func(querier) error { return nil })
}

// becomes polls done for up to limit.
func becomes(limit time.Duration, done func() bool) bool {
	for deadline := time.Now().Add(limit); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

func waitRunning(t *testing.T, bed *testbed.Database, n int) {
	t.Helper()
	testbed.Eventually(t, patience, "the number of running statements to settle", func() bool { return len(bed.Running(t)) == n })
}

// start runs f in the background.
func start(f func() error) <-chan error {
	done := make(chan error, 1)
	go func() { done <- f() }()
	return done
}

var errStuck = errors.New("the call outlasted its deadline")

// within runs call under a deadline, and stops waiting if call ignores that.
func within(deadline time.Duration, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), deadline)
	defer cancel()
	select {
	case err := <-start(func() error { return call(ctx) }):
		return err
	case <-time.After(deadline + allow(250*time.Millisecond)):
		return errStuck
	}
}

// ask runs the simplest query under a deadline.
func ask(q querier, deadline time.Duration) error {
	return within(deadline, func(ctx context.Context) error { return q.exec(ctx, "SELECT 1") })
}

func count(errs []error, target error) (n int) {
	for _, err := range errs {
		if errors.Is(err, target) {
			n++
		}
	}
	return n
}
