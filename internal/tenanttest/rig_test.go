package tenanttest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/goproxool/proxool/internal/fakedb"
	"github.com/goproxool/proxool/listeners"
	"github.com/goproxool/proxool/manager"
)

const ms = time.Millisecond

var errRefused = errors.New("connection refused")

// rig is a manager and two fake servers. In its YAML, $A and $B stand for their URLs.
type rig struct {
	testing.TB
	*manager.ConnectionPoolManager
	a, b *fakedb.DB
	ctx  context.Context // ends before the shutdown

	work sync.WaitGroup
}

func newRig(t testing.TB, yaml string) *rig {
	r := &rig{TB: t, ConnectionPoolManager: manager.New(), a: fakedb.New(), b: fakedb.New(), ctx: t.Context()}
	r.SetLogger(slog.New(slog.DiscardHandler))
	t.Cleanup(func() {
		r.work.Wait()
		r.shutDown()
	})
	if yaml != "" {
		r.load(yaml)
	}
	return r
}

// bubble runs a test on a fake clock.
func bubble(t *testing.T, yaml string, test func(*rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(newRig(t, yaml)) })
}

func (r *rig) shutDown() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	r.ok(r.Shutdown(ctx))
	for _, server := range []*fakedb.DB{r.a, r.b} {
		equal(r, "connections after shutdown", server.Open(), 0)
		server.Check(r)
	}
}

func (r *rig) tryLoad(yaml string) error {
	yaml = strings.NewReplacer("$A", r.a.URL(), "$B", r.b.URL()).Replace(yaml)
	return r.LoadBytes("pools.yaml", []byte("defaults: {driver: fakedb}\n"+yaml))
}

func (r *rig) load(yaml string) {
	r.Helper()
	r.ok(r.tryLoad(yaml))
}

func (r *rig) ok(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) is(err, target error) {
	r.Helper()
	if !errors.Is(err, target) {
		r.Fatalf("got %v, want %v", err, target)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func atMost[T int | float64 | time.Duration](t testing.TB, what string, got, most T) {
	t.Helper()
	if got > most {
		t.Errorf("%s: got %v, want at most %v", what, got, most)
	}
}

func tenant(n int) string { return fmt.Sprint("t-", n) }

func (r *rig) borrow(ctx context.Context, alias string) (manager.Lease, error) {
	pool, err := r.Pool(alias)
	if err != nil {
		return manager.Lease{}, err
	}
	return pool.Borrow(ctx)
}

// use borrows a connection and holds it for a while.
func (r *rig) use(alias string, hold time.Duration) error {
	lease, err := r.borrow(r.ctx, alias)
	if err == nil {
		time.Sleep(hold)
		lease.Release()
	}
	return err
}

// wait returns how long a borrow takes.
func (r *rig) wait(alias string) time.Duration {
	r.Helper()
	start := time.Now()
	r.ok(r.use(alias, 0))
	return time.Since(start)
}

// hold borrows n connections until release is called or the test ends.
func (r *rig) hold(alias string, n int) (release func()) {
	r.Helper()
	var leases []manager.Lease
	release = func() {
		for _, lease := range leases {
			lease.Release()
		}
	}
	r.Cleanup(release)
	for range n {
		lease, err := r.borrow(r.ctx, alias)
		r.ok(err)
		leases = append(leases, lease)
	}
	return release
}

// hammer has callers use a pool over and over until the test ends, whatever comes of it.
func (r *rig) hammer(alias string, callers int, hold time.Duration) {
	for range callers {
		r.work.Go(func() {
			for r.ctx.Err() == nil {
				if r.use(alias, hold) != nil {
					time.Sleep(10 * ms)
				}
			}
		})
	}
}

// pass lets time go by, and then all that is due happen.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// snapshot is zero for a pool that is not registered.
func (r *rig) snapshot(alias string) manager.Snapshot {
	s, _ := r.Snapshot(alias)
	return s
}

func (r *rig) open(alias string) int { return r.snapshot(alias).Counts.Open() }

func (r *rig) totals(alias string) listeners.Totals { return r.snapshot(alias).Totals }

// slow makes a server's dials and closes take time.
func slow(server *fakedb.DB, dial, closing time.Duration) {
	server.OnDial(func(context.Context) error {
		time.Sleep(dial)
		return nil
	})
	server.OnClose(func(*fakedb.Conn) error {
		time.Sleep(closing)
		return nil
	})
}

func hang(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func refuse(context.Context) error { return errRefused }

func kill(server *fakedb.DB) {
	for _, conn := range server.Conns() {
		conn.Kill()
	}
}
