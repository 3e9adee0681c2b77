package faults

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/e2e/testbed"
	"github.com/goproxool/proxool/manager"
)

// behindProxy opens a subject through a fault proxy.
func behindProxy(t *testing.T, s *subject, bed *testbed.Database) (client, *testbed.Proxy) {
	proxy := testbed.NewProxy(t, bed.Addr)
	c := s.open(t, bed.Via(proxy.Addr))
	t.Cleanup(func() { proxy.CutAll() }) // frees the calls that a peer is stuck in
	return c, proxy
}

// The server is reached directly, so that a session that it has ended is never still open in a proxy.
func killedWhileIdle(t *testing.T, s *subject, bed *testbed.Database) (v verdict) {
	bed.Exec(t, "CREATE TABLE t (n integer)")
	ctx, insert := t.Context(), bed.SQL("INSERT INTO t VALUES (?)")
	var errs []error
	calls := 0
	for _, login := range []*testbed.Database{bed, bed.WithTLS()} {
		c := s.open(t, login)
		for _, round := range []struct {
			idle time.Duration
			call func(int) error
		}{
			{0, func(i int) error { return c.exec(ctx, insert, i) }},
			{0, func(int) error { return c.exec(ctx, "INSERT INTO t VALUES (0)") }},
			{0, func(i int) error { return c.tx(ctx, false, func(q querier) error { return q.exec(ctx, insert, i) }) }},
			{1100 * time.Millisecond, func(i int) error { return c.exec(ctx, insert, i) }},
		} {
			check(t, fill(ctx, c))
			check(t, fill(ctx, c)) // just used, however long the slowest dial took
			bed.KillSessions(t)
			time.Sleep(round.idle)
			errs = append(errs, crowd(2*maxActive, round.call)...)
			calls += 2 * maxActive
		}
	}
	v.errors(t, errs, 0, "failed")
	stored := bed.Int(t, "SELECT count(*) FROM t")
	v.require(stored == calls-len(errs), "%d rows for %d inserts", stored, calls-len(errs))
	return v
}

// A lone caller is the harder case, as it may meet each dead connection in turn.
func silentWhileIdle(t *testing.T, s *subject, bed *testbed.Database) (v verdict) {
	alone, first := behindProxy(t, s, bed)
	busy, second := behindProxy(t, s, bed)
	check(t, errors.Join(fill(t.Context(), alone), fill(t.Context(), busy)))
	first.Silence()
	second.Silence()
	time.Sleep(2 * time.Second)

	began := time.Now()
	errs := crowd(1+2*maxActive, func(i int) error {
		if i > 0 {
			return ask(busy, 5*time.Second)
		}
		for range 2 * maxActive {
			if err := ask(alone, 5*time.Second); err != nil {
				return err
			}
		}
		return nil
	})
	if v.errors(t, errs, 0, "failed"); v.held() {
		took := time.Since(began)
		v.measure(took < allow(4*time.Second), "all served in %.1f s", took.Seconds())
	}
	return v
}

// unanswered silences the proxy, and cancels call once it has sent something.
func unanswered(t *testing.T, proxy *testbed.Proxy, cancel func(), call func() error) error {
	t.Helper()
	proxy.Silence()
	done := start(call)
	testbed.Eventually(t, patience, "the call to be sent", func() bool { return proxy.Dropped() > 0 })
	cancel()
	return within(0, func(context.Context) error { return <-done })
}

// Without tests on borrow, the first caller's timeout is the only warning.
func TestOneSilentConnectionCondemnsItsSiblings(t *testing.T) {
	each(t, func(t *testing.T, bed *testbed.Database) {
		proxy := testbed.NewProxy(t, bed.Addr)
		p := open(t, definition.Pool{URL: bed.Via(proxy.Addr).URL(), MaxActive: maxActive, TestOnBorrow: definition.Off})
		check(t, fill(t.Context(), p))
		ctx, cancel := context.WithCancel(t.Context())
		wantError(t, "the first caller", unanswered(t, proxy, cancel, func() error { return p.exec(ctx, "SELECT 1") }), context.Canceled)
		check(t, fill(t.Context(), p))
	})
}

// A notification that nobody has read looks like a server's last words, so the pool tests the connection.
func TestACheckBeforeTheFirstSendKeepsToTheDeadline(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t, testbed.Postgres)
	proxy := testbed.NewProxy(t, bed.Addr)
	p := open(t, definition.Pool{
		URL: bed.Via(proxy.Addr).URL(), ResetSession: definition.ResetNever, TestOnBorrow: definition.Off, ValidationTimeout: patience,
	})
	check(t, p.exec(t.Context(), "LISTEN news"))
	bed.Exec(t, "NOTIFY news", bed.SleepSQL(100*time.Millisecond))
	proxy.Silence()
	wantError(t, "the call", ask(p, 100*time.Millisecond), context.DeadlineExceeded)
}

func TestAnUnansweredCommitEndsWithItsContext(t *testing.T) {
	eachDriver(t, func(t *testing.T, bed *testbed.Database, def definition.Pool) {
		proxy := testbed.NewProxy(t, bed.Addr)
		def.URL = bed.Via(proxy.Addr).URL()
		p := open(t, def)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		tx := must(p.db.BeginTx(ctx, nil))
		wantError(t, "Commit", unanswered(t, proxy, cancel, tx.Commit), manager.ErrOutcomeUnknown)
	})
}

func outage(t *testing.T, s *subject, bed *testbed.Database) (v verdict) {
	c, proxy := behindProxy(t, s, bed)
	check(t, fill(t.Context(), c))
	var succeeded atomic.Pointer[time.Time] // for the first time since the outage
	var over atomic.Bool
	stop := keepCalling(t, 50, 20*time.Millisecond, func(int) {
		if ask(c, time.Second) == nil && over.Load() {
			succeeded.CompareAndSwap(nil, new(time.Now()))
		}
	})
	proxy.Reject()
	dials := proxy.Accepted()
	proxy.CutAll()
	time.Sleep(3 * time.Second)
	dials = proxy.Accepted() - dials
	over.Store(true)
	recovered := time.Now()
	proxy.Recover()
	v.measure(dials <= 60, "%d dials", dials)
	testbed.Eventually(t, patience, "a success", func() bool { return succeeded.Load() != nil })
	took := succeeded.Load().Sub(recovered)
	v.measure(took <= allow(500*time.Millisecond), "back in %d ms", took.Milliseconds())
	stop()

	proxy.Refuse()
	proxy.CutAll()
	v.require(becomes(patience, func() bool { return errors.Is(ask(c, 300*time.Millisecond), syscall.ECONNREFUSED) }), "the dial error is hidden")

	began := time.Now()
	err := ask(s.open(t, bed.WithPassword("wrong")), patience)
	v.require(isBadLogin(err) && time.Since(began) < allow(time.Second), "a wrong password gives %v after %v", err, time.Since(began))
	return v
}

func isBadLogin(err error) bool {
	return slices.Contains([]string{"28P01", "1045"}, code(err)) && !errors.Is(err, manager.ErrTimeout)
}

func hungServer(t *testing.T, s *subject, bed *testbed.Database) (v verdict) {
	c, proxy := behindProxy(t, s, bed)
	proxy.Hang()
	errs := crowd(maxActive, func(int) error { return ask(c, 300*time.Millisecond) })
	v.require(count(errs, errStuck) == 0, "%d callers stuck in the handshake", count(errs, errStuck))
	v.require(len(errs) == maxActive, "a call succeeded with no server")
	proxy.Recover() // but not the dials that hang
	v.require(ask(c, allow(1500*time.Millisecond)) == nil, "hung dials block new ones")
	proxy.CutAll()

	// Here nothing answers, not even a request to cancel.
	c, proxy = behindProxy(t, s, bed)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	sleep := bed.SleepSQL(forever)
	calls := make([]<-chan error, maxActive)
	for i := range calls {
		calls[i] = start(func() error { return c.exec(ctx, sleep) })
	}
	testbed.Eventually(t, patience, "the queries to start", func() bool { return len(running(t, bed, sleep)) == maxActive })
	proxy.Silence()
	proxy.Hang()
	cancel()
	began := time.Now()
	errs = crowd(maxActive, func(i int) error { return within(0, func(context.Context) error { return <-calls[i] }) })
	if stuck := count(errs, errStuck); stuck > 0 {
		v.require(false, "%d callers stuck mid-query", stuck)
		return v
	}
	v.measure(count(errs, context.Canceled) == maxActive, "%d of %d cancelled within %d ms", count(errs, context.Canceled), maxActive, time.Since(began).Milliseconds())
	proxy.Recover()
	v.require(within(allow(2*time.Second), func(ctx context.Context) error { return fill(ctx, c) }) == nil, "the slots stay taken")
	return v
}

func running(t *testing.T, bed *testbed.Database, query string) []testbed.Session {
	return slices.DeleteFunc(bed.Running(t), func(s testbed.Session) bool { return !strings.Contains(s.SQL, query) })
}

func slowDials(t *testing.T, s *subject, bed *testbed.Database) (v verdict) {
	dial, deadline := 300*time.Millisecond, 100*time.Millisecond
	if !*table {
		dial, deadline = 2*time.Second, 1800*time.Millisecond // a loaded machine can lose 100 ms anywhere
	}
	c, proxy := behindProxy(t, s, bed)
	proxy.SetDialDelay(dial)
	if !becomes(allow(dial), func() bool { return ask(c, deadline) == nil }) {
		v.require(false, "a lone caller never connects")
		check(t, ask(c, patience))
	}

	var failed atomic.Int64
	stop := keepCalling(t, 2*maxActive, time.Millisecond, func(int) {
		if within(deadline, func(ctx context.Context) error {
			return c.pin(ctx, func(q querier) error {
				defer time.Sleep(2 * time.Millisecond) // so that one connection is not enough
				return q.exec(ctx, "SELECT 1")
			})
		}) != nil {
			failed.Add(1)
		}
	})
	time.Sleep(dial)
	grew := becomes(allow(5*dial), func() bool { return failed.Load() > 0 || len(bed.Sessions(t)) == maxActive })
	stop()
	v.measure(failed.Load() == 0, "%d failed", failed.Load())
	v.require(grew, "the pool does not grow")
	return v
}
