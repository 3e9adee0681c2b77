package tenanttest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/fakedb"
	"github.com/goproxool/proxool/manager"
)

// resolve sets a resolver that defines each alias as that database on server A, and lets hook have the last word.
func (r *rig) resolve(hook func(context.Context, *definition.Pool) error) (calls *atomic.Int64) {
	calls = new(atomic.Int64)
	r.SetResolver(func(ctx context.Context, alias string) (definition.Pool, error) {
		calls.Add(1)
		def := definition.Pool{Driver: fakedb.DriverName, URL: r.a.URL() + "/" + alias}
		err := hook(ctx, &def)
		return def, err
	})
	return calls
}

func after(d time.Duration) func(context.Context, *definition.Pool) error {
	return func(context.Context, *definition.Pool) error {
		time.Sleep(d)
		return nil
	}
}

func TestResolverIsCalledOncePerAlias(t *testing.T) {
	bubble(t, template(), func(r *rig) {
		calls := r.resolve(after(time.Second))
		var racers sync.WaitGroup
		for n := range 60 {
			racers.Go(func() { equal(r, "error", r.use(fmt.Sprint("r", n%3), ms), nil) })
		}
		pass(ms)
		equal(r, "a template's wait meanwhile", r.wait("t-1"), 0)
		racers.Wait()
		equal(r, "database", r.path(r.db("r2").QueryRow("SELECT 1")), "/r2")
		equal(r, "calls", calls.Load(), 3)
		equal(r, "template", r.snapshot("r2").Template, manager.ResolvedPools)
	})
}

func TestResolverMayQueryAnotherPool(t *testing.T) {
	bubble(t, "pools: {catalogue: {url: $B}}", func(r *rig) {
		r.resolve(func(context.Context, *definition.Pool) error { return r.use("catalogue", ms) })
		r.ok(r.use("acme", 0))
	})
}

func TestResolverFailuresAreForgotten(t *testing.T) {
	for name, c := range map[string]struct {
		fail func(context.Context, *definition.Pool) error
		want string
	}{
		"error":          {func(context.Context, *definition.Pool) error { return errRefused }, "resolver: connection refused"},
		"panic":          {func(context.Context, *definition.Pool) error { panic("oops") }, "panic: oops"},
		"hang":           {func(ctx context.Context, _ *definition.Pool) error { return hang(ctx) }, "deadline exceeded"},
		"invalid":        {func(_ context.Context, def *definition.Pool) error { def.MaxActive = -5; return nil }, "maxActive"},
		"unknown budget": {func(_ context.Context, def *definition.Pool) error { def.Budget = "none"; return nil }, "budget"},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, "", func(r *rig) {
				var mended atomic.Bool
				calls := r.resolve(func(ctx context.Context, def *definition.Pool) error {
					if mended.Load() {
						return nil
					}
					return c.fail(ctx, def)
				})
				for range 5 {
					if err := r.use("acme", 0); err == nil || !strings.Contains(err.Error(), c.want) {
						r.Fatalf("got %v, want %q", err, c.want)
					}
				}
				equal(r, "calls", calls.Load(), 1)
				mended.Store(true)
				pass(time.Second)
				r.ok(r.use("acme", 0))
			})
		})
	}
}

func TestDroppedPoolIsResolvedAgain(t *testing.T) {
	bubble(t, "", func(r *rig) {
		var version atomic.Int64
		r.resolve(func(_ context.Context, def *definition.Pool) error {
			def.URL += fmt.Sprint(version.Add(1))
			def.MaxPools = 2
			return nil
		})
		db := r.db("acme")
		equal(r, "at first", r.path(db.QueryRow("SELECT 1")), "/acme1")
		pass(31 * time.Minute)
		equal(r, "when long idle", r.path(db.QueryRow("SELECT 1")), "/acme2")
		r.ok(r.Remove(r.ctx, "acme"))
		equal(r, "when removed", r.path(db.QueryRow("SELECT 1")), "/acme3")
		pass(ms)
		r.fill(2)
		equal(r, "at maxPools", r.aliases(), "t-0 t-1")
	})
}

func TestResolverOutlivesItsCaller(t *testing.T) {
	bubble(t, "", func(r *rig) {
		calls := r.resolve(after(time.Second))
		db := r.db("acme")
		r.ok(r.Remove(r.ctx, "acme"))
		ctx, cancel := context.WithTimeout(r.ctx, 100*ms)
		defer cancel()
		r.is(db.PingContext(ctx), context.DeadlineExceeded)
		equal(r, "the next caller's wait", r.wait("acme"), 900*ms)
		equal(r, "calls", calls.Load(), 2)
	})
}

func TestResolverNeverSeesMalformedAliases(t *testing.T) {
	bubble(t, "", func(r *rig) {
		calls := r.resolve(after(0))
		for _, alias := range []string{"", "a*", "a\nb", "\xff", " a", "proxool.a", strings.Repeat("a", 256), "postgres://u:hunter2@db/a"} {
			_, err := r.Pool(alias)
			r.is(err, manager.ErrUnknownAlias)
			equal(r, "the error has the password", strings.Contains(err.Error(), "hunter2"), false)
		}
		_, err := r.Open("proxool.a:fakedb:" + r.b.URL())
		r.is(err, manager.ErrAliasInUse)
		equal(r, "calls", calls.Load(), 0)
	})
}

func TestStuckResolverCallsAreBounded(t *testing.T) {
	bubble(t, "", func(r *rig) {
		unstick := make(chan struct{})
		calls := r.resolve(func(context.Context, *definition.Pool) error {
			<-unstick
			return nil
		})
		var refused atomic.Int64
		for round := range 2 {
			var askers sync.WaitGroup
			for n := range 600 {
				askers.Go(func() {
					if errors.Is(r.use(fmt.Sprint(round, "-", n), 0), manager.ErrTooManyPools) {
						refused.Add(1)
					}
				})
			}
			askers.Wait()
		}
		equal(r, "calls", calls.Load(), 1024)
		equal(r, "refused", refused.Load(), 1200-1024)
		close(unstick)
		pass(0)
		r.ok(r.use("acme", 0))
	})
}

func TestDefinitionMadeDuringResolverCallWins(t *testing.T) {
	for _, yaml := range []string{template(), "pools: {t-1: {url: $A/db_1}}"} {
		bubble(t, "", func(r *rig) {
			r.resolve(after(time.Second))
			r.work.Go(func() { equal(r, "error", r.use("t-1", 0), nil) })
			pass(ms)
			r.load(yaml)
			r.work.Wait()
			equal(r, "database", r.path(r.db("t-1").QueryRow("SELECT 1")), "/db_1")
		})
	}
}

func TestShutdownEndsResolverCalls(t *testing.T) {
	bubble(t, "", func(r *rig) {
		r.resolve(func(ctx context.Context, _ *definition.Pool) error {
			<-ctx.Done()
			return nil
		})
		r.work.Go(func() { equal(r, "closed", errors.Is(r.use("acme", 0), manager.ErrClosed), true) })
		pass(ms)
		r.shutDown()
		equal(r, "pools", r.aliases(), "")
	})
}

func TestResolvedPoolsDoNotOutliveTheirBudget(t *testing.T) {
	const budget = "budgets: {shard: 2}"
	bubble(t, budget, func(r *rig) {
		r.resolve(func(_ context.Context, def *definition.Pool) error {
			def.Budget = "shard"
			return nil
		})
		r.hold("old", 2)()
		r.load("budgets: {other: 1}")
		pass(0)
		r.load(budget)
		r.hold("new", 2)
		equal(r, "most connections", r.a.PeakOpen(), 2)
	})
}
