package faults

import (
	"errors"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/e2e/testbed"
	"github.com/goproxool/proxool/listeners"
)

const write = "INSERT INTO t VALUES (1)"

// twin makes table t in bed, and the same again on a server that the test may demote or stop.
func twin(t *testing.T, bed *testbed.Database) *testbed.Database {
	other := bed.CreateOn(t, testbed.Spare(t, bed.Kind))
	for _, db := range []*testbed.Database{bed, other} {
		db.Exec(t, "CREATE TABLE t (n integer)")
	}
	return other
}

func stored(t *testing.T, bed *testbed.Database) int { return bed.Int(t, "SELECT count(*) FROM t") }

// keepsSessions reports whether a pool has the same sessions after some calls that must fail with a read-only code.
func keepsSessions(t *testing.T, c client, bed *testbed.Database, call func() error) bool {
	t.Helper()
	sessions := func() (ids []string) {
		found := make(chan string, maxActive)
		check(t, onAll(t.Context(), c, func(q querier) error {
			id, err := q.row(t.Context(), bed.SessionIDSQL())
			found <- id
			return err
		}))
		for range maxActive {
			ids = append(ids, <-found)
		}
		return slices.Sorted(slices.Values(ids))
	}
	before := sessions()
	for range 2 * maxActive {
		if err := call(); !slices.Contains([]string{"25006", "1290", "1792"}, code(err)) {
			t.Fatalf("got %v, want a read-only error", err)
		}
	}
	return slices.Equal(before, sessions())
}

func failover(t *testing.T, s *subject, next *testbed.Database) (v verdict) {
	ctx, old := t.Context(), twin(t, next)
	alone, first := behindProxy(t, s, old)
	busy, second := behindProxy(t, s, old)
	check(t, errors.Join(fill(ctx, alone), fill(ctx, busy)))

	defineFail(t, old)
	v.require(keepsSessions(t, alone, old, func() error {
		return alone.tx(ctx, true, func(q querier) error { return q.exec(ctx, write) })
	}), "a read-only transaction costs connections")
	v.require(keepsSessions(t, alone, old, func() error {
		return alone.exec(ctx, failSQL(pick(old, "25006", "1290")))
	}), "an unrelated error costs connections")

	old.Server.Demote(t)
	replica := s.open(t, old)
	v.require(keepsSessions(t, replica, old, func() error { return replica.exec(ctx, write) }), "a replica pool loses connections")

	first.SetUpstream(next.Addr)
	second.SetUpstream(next.Addr)
	const writes = 100
	one := share(1, writes, func(int) error { return alone.exec(ctx, write) })
	many := share(4*maxActive, writes, func(int) error { return busy.exec(ctx, write) })
	if v.errors(t, slices.MaxFunc([][]error{one, many}, func(a, b []error) int { return len(a) - len(b) }), maxActive, "of 100 writes failed"); v.held() {
		v.require(stored(t, next) == 2*writes-len(one)-len(many), "writes went astray")
		v.require(onAll(ctx, alone, func(q querier) error { return q.exec(ctx, write) }) == nil, "a read-only session stays")
	}
	return v
}

func TestFallbackURLsAreTriedInOrder(t *testing.T) {
	each(t, func(t *testing.T, bed *testbed.Database) {
		var proxies []*testbed.Proxy
		var urls []string
		for range 3 {
			proxy := testbed.NewProxy(t, bed.Addr)
			proxies, urls = append(proxies, proxy), append(urls, bed.Via(proxy.Addr).URL())
		}
		p := open(t, definition.Pool{URL: urls[0], FallbackURLs: urls[1:], MaxActive: 1, ConnectTimeout: 3 * time.Second, MaxWait: patience})
		reconnectsTo := func(want int) {
			t.Helper()
			bed.KillSessions(t)
			testbed.Eventually(t, patience, "the close to pass through", func() bool { return p.db.Ping() == nil })
			if proxies[want].Answered() == 0 || proxies[want].Open() == 0 {
				t.Errorf("URL %d is not in use", want)
			}
		}
		proxies[0].Refuse()
		reconnectsTo(1)
		if n := proxies[2].Accepted(); n != 0 {
			t.Errorf("the last URL was dialled %d times, out of turn", n)
		}
		proxies[1].Hang()
		reconnectsTo(2)
		proxies[0].Recover()
		reconnectsTo(0)

		for _, proxy := range proxies {
			proxy.Refuse()
			proxy.CutAll()
		}
		testbed.Eventually(t, patience, "the dial errors", func() bool { return errors.Is(ask(p, 200*time.Millisecond), syscall.ECONNREFUSED) })
	})
}

func TestRequireWritableFollowsThePrimary(t *testing.T) {
	each(t, func(t *testing.T, next *testbed.Database) {
		ctx, old := t.Context(), twin(t, next)
		def := definition.Pool{URL: old.URL(), FallbackURLs: []string{next.URL()}, MaxActive: maxActive, RequireWritable: true}
		p := open(t, def)
		check(t, onAll(ctx, p, func(q querier) error { return q.exec(ctx, write) }))
		old.Server.Demote(t)
		errs := share(2*maxActive, 50, func(int) error { return p.exec(ctx, write) })
		if len(errs) > maxActive || stored(t, old)+stored(t, next) != maxActive+50-len(errs) || stored(t, next) == 0 {
			t.Errorf("%d rows on the old server, %d on the new, and errors %v", stored(t, old), stored(t, next), errs)
		}

		def.RequireWritable = false
		if err := open(t, def).exec(ctx, write); err == nil {
			t.Error("without requireWritable, a read-only first URL was passed over")
		}
		def.RequireWritable, def.FallbackURLs, def.FailFast = true, nil, true
		wantText(t, open(t, def).db.Ping(), "requireWritable")
	})
}

// A pool that reconnects before the address has moved gets read-only sessions, and so looks like a replica pool.
func TestPoolOnAReplicaFindsALatePrimary(t *testing.T) {
	each(t, func(t *testing.T, next *testbed.Database) {
		ctx, old := t.Context(), twin(t, next)
		if old.Kind == testbed.Postgres {
			old.Server.RestartAsStandby(t)
		} else {
			old.Server.Demote(t)
		}
		proxy := testbed.NewProxy(t, old.Addr)
		p := open(t, definition.Pool{URL: old.Via(proxy.Addr).URL(), MaxActive: maxActive})
		check(t, fill(ctx, p))
		inTx := func() error { return p.tx(ctx, false, func(q querier) error { return q.exec(ctx, write) }) }
		began := time.Now()
		if errs := share(1, 50, func(int) error { return inTx() }); len(errs) != 50 {
			t.Fatalf("a replica refused only %d of 50 writes", len(errs))
		}
		if extra, most := proxy.Accepted()-maxActive, 1+int(time.Since(began).Seconds()); extra > most || len(p.snapshot().Totals.Closes) > 0 {
			t.Errorf("%d extra dials, want at most %d; closes: %v", extra, most, p.snapshot().Totals.Closes)
		}

		proxy.SetUpstream(next.Addr)
		testbed.Eventually(t, patience, "a write to succeed", func() bool { return inTx() == nil })
		check(t, onAll(ctx, p, func(q querier) error { return q.exec(ctx, write) }))
		if n := p.snapshot().Totals.Closes[listeners.ReasonFailover]; n != maxActive {
			t.Errorf("%d connections were closed for the failover, want %d", n, maxActive)
		}
	})
}
