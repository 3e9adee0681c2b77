package admin_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/facade/admin"
	"github.com/goproxool/proxool/internal/fakedb"
	"github.com/goproxool/proxool/internal/monitor/rig"
)

// addDown registers a pool or template on a server that refuses connections.
func addDown(r *rig.Rig, def definition.Pool) *fakedb.DB {
	server := fakedb.New()
	server.OnDial(func(context.Context) error { return errors.New("connection refused") })
	def.Connector, def.FailFast = server, true
	r.Add(def)
	return server
}

func TestStarvedPoolsComeFirst(t *testing.T) {
	run(t, func(t *testing.T, r *rig.Rig, s site) {
		r.Tenants(200)
		r.Hold("tenant-7")
		r.Add(definition.Pool{Alias: "leaking", LeakThreshold: time.Second})
		r.Hold("leaking")
		time.Sleep(2 * time.Second)
		addDown(r, definition.Pool{Alias: "down"})
		_, _ = r.Try("down")
		r.Must(r.Suspend("tenant-9"))
		for alias, waiters := range map[string]int{"y-starved": 1, "z-starved": 4} {
			r.Add(definition.Pool{Alias: alias, MaxActive: 1})
			r.Hold(alias)
			r.Queue(alias, waiters)
		}
		synctest.Wait()

		got := s.get("?limit=7")
		rig.Equal(t, "order", got.aliases(), "[z-starved y-starved down tenant-9 leaking tenant-7 tenant-0]")
		rig.Equal(t, "summary", got.Summary, "{Pools:204 Troubled:5 Waiters:5}")
		rig.Equal(t, "default page", len(s.get("").Pools), 100)

		got = s.get("?q=NANT-19&sort=alias&reverse=true&offset=1&limit=2")
		rig.Equal(t, "search", fmt.Sprint(got.Matched, got.aliases()), "11 [tenant-198 tenant-197]")
		rig.Equal(t, "attention, whatever the search", got.Attention, "[z-starved y-starved down]")
		rig.Equal(t, "by state", s.get("?state=down").aliases(), "[down]")
		rig.Equal(t, "by failures", s.get("?sort=failed&limit=1").aliases(), "[down]")
		rig.Equal(t, "by usage", s.get("?sort=usage&limit=3").aliases(), "[y-starved z-starved leaking]")
		rig.Contains(t, s.ask(http.StatusOK, "GET /api/pools?offset=2147483647&limit=2147483647"), `"pools":[]`)

		r.Must(r.ResetStatistics("leaking"))
		rig.Equal(t, "leaks after a reset", s.get("?q=leaking").Pools[0].Counts.Leaking, 1)
	})
}

func TestPagesAreSlicesOfTheWholeOrder(t *testing.T) {
	run(t, func(t *testing.T, r *rig.Rig, s site) {
		random := rand.New(rand.NewPCG(3, 4))
		r.Tenants(40)
		for range 80 {
			r.Hold(fmt.Sprint("tenant-", random.IntN(40))).Release()
		}
		for _, query := range []string{"?sort=served", "?sort=served&reverse=true", "?sort=alias"} {
			whole := s.get(query).aliases()
			for range 10 {
				offset, limit := random.IntN(20), random.IntN(8)
				rig.Equal(t, query, s.get(fmt.Sprintf("%s&offset=%d&limit=%d", query, offset, limit)).aliases(), whole[offset:offset+limit])
			}
		}
	})
}

func TestAPoolShowsHoldersSQLEventsAndNoSecrets(t *testing.T) {
	run(t, func(t *testing.T, r *rig.Rig, s site) {
		r.Must(r.SetBudget("shard", 5))
		r.Add(definition.Pool{
			Alias: "p", Driver: fakedb.DriverName, URL: strings.Replace(r.Server.URL(), "://", "://shop:hunter2@", 1), Budget: "shard",
			SQLStatistics: true, SlowQuery: time.Second, LeakThreshold: 5 * time.Second,
		})
		r.Delay("slow", 4*time.Second)
		lease, err := r.DB("p").Conn(t.Context())
		r.Must(err)
		for _, table := range []string{"quick", "quick", "quick", "slow", "slow"} {
			_, err = lease.ExecContext(t.Context(), "DELETE FROM "+table+" WHERE card = 'literal-4111' AND owner = ?", "argument-ann")
			r.Must(err)
		}
		r.Must(r.Update("p", func(def *definition.Pool) { def.MaxActive, def.MaxIdle, def.Password = 4, 10, "swordfish" }))
		synctest.Wait()

		const slow = "DELETE FROM slow WHERE card = ? AND owner = ?"
		got := s.get("/p?limit=1")
		holder := got.Connections[0].Holder
		rig.Contains(t, holder.Site, "TestAPoolShowsHoldersSQLEventsAndNoSecrets", "api_test.go:")
		rig.Equal(t, "holder", fmt.Sprint(holder.Held, " ", holder.SQL, got.Counts.Leaking), "8s "+slow+"1")
		rig.Equal(t, "top SQL", fmt.Sprint(got.Statements, len(got.SQL), got.SQL[0].SQL), "2 1"+slow)
		rig.Contains(t, s.get("/p?sort=count").SQL[0].SQL, "quick")
		rig.Equal(t, "budget", got.BudgetUsage, s.get("").Budgets[0])
		rig.Equal(t, "budget in use", got.BudgetUsage.Used, 1)
		rig.Equal(t, "definition", got.Definition["maxActive"], 4)
		rig.Contains(t, fmt.Sprintf("%+v", got.Events), "maxActive: 10 → 4", "Kind:slowQuery Text:Slow query SQL:"+slow+" Site: Count:2", "Kind:leak")
		for _, path := range []string{"", "/p"} {
			rig.Lacks(t, s.ask(http.StatusOK, "GET /api/pools"+path), "hunter2", "swordfish", "literal-4111", "argument-ann")
		}
	})
}

func TestEventsAreBounded(t *testing.T) {
	run(t, func(t *testing.T, r *rig.Rig, s site) {
		r.Add(definition.Pool{Alias: "t-*", SlowQuery: time.Millisecond, LogValues: true, Sweep: "1h"})
		r.Delay("", time.Millisecond)
		for i := range 300 {
			r.Hold(fmt.Sprint("t-", i), "SELECT 1").Release()
		}
		for i := range 100 {
			r.Hold("t-299", fmt.Sprintf("SELECT %d, '%s'", i, strings.Repeat("é", 1000))).Release()
		}
		synctest.Wait()
		events := s.get("/t-299").Events
		rig.Equal(t, "events of the first, a later and the last pool, and of all",
			[]int{len(s.get("/t-0").Events), len(s.get("/t-298").Events), len(events), len(s.get("").Events)}, []int{0, 1, 32, 8})
		if sql := events[0].SQL; !strings.HasPrefix(sql, "SELECT 99") || !strings.HasSuffix(sql, "é…") || len(sql) > 410 {
			t.Errorf("the newest event has %q", sql)
		}
	})
}

func TestAClosedHandlerHearsNothing(t *testing.T) {
	run(t, func(t *testing.T, r *rig.Rig, s site) {
		addDown(r, definition.Pool{Alias: "p"})
		closed := newSite(t, r)
		closed.Handler.(*admin.Handler).Close()
		_, _ = r.Try("p")
		synctest.Wait()
		rig.Contains(t, fmt.Sprint(s.get("/p").Events), "connection refused")
		rig.Equal(t, "events", closed.get("/p").Events, "[]")
	})
}

func TestWatchingCostsBorrowersNothing(t *testing.T) {
	r := rig.New(t)
	r.Add(definition.Pool{Alias: "p", Connector: fakedb.Noop})
	pool, err := r.Pool("p")
	r.Must(err)
	allocations := func() float64 {
		return testing.AllocsPerRun(1000, func() {
			lease, _ := pool.Borrow(context.Background())
			_, _ = lease.Exec(context.Background(), "SELECT 1")
			lease.Release()
		})
	}
	unwatched := allocations()
	newSite(t, r).get("/p")
	rig.Equal(t, "allocations", allocations(), unwatched)
}

func TestHealthFollowsTheDatabaseWithoutTraffic(t *testing.T) {
	run(t, func(t *testing.T, r *rig.Rig, s site) {
		const health, unready = "GET /api/health", http.StatusServiceUnavailable
		server := addDown(r, definition.Pool{Alias: "p"})
		addDown(r, definition.Pool{Alias: "t-*", PoolIdleTimeout: definition.Never})
		r.Add(definition.Pool{Alias: "full", MaxActive: 1})
		r.Hold("full")
		r.Queue("full", 1)
		_, _ = r.Try("t-1")

		s.ask(http.StatusOK, health)
		rig.Equal(t, "dials of an unused pool", server.Dials(), 0)
		rig.Equal(t, "named", s.ask(unready, health+"?pool=p&pool=full&pool=t-1&pool=t-2&pool=p"), `{"ready":false,"down":["p","t-1","t-2"]}`)
		rig.Equal(t, "t-2 was made", slices.Contains(r.Aliases(), "t-2"), false)
		rig.Equal(t, "unnamed", s.ask(unready, health), `{"ready":false,"down":["p"]}`)

		server.OnDial(nil)
		time.Sleep(time.Minute)
		rig.Equal(t, "recovered", s.ask(http.StatusOK, health), `{"ready":true,"down":[]}`)

		ended, cancel := context.WithCancel(t.Context())
		cancel()
		_ = r.Shutdown(ended)
		s.ask(unready, health)
		s.ask(unready, "GET /api/pools")
	})
}

func TestHealthAnswersWithinASecondWhenDialsHang(t *testing.T) {
	run(t, func(t *testing.T, r *rig.Rig, s site) {
		r.Server.OnDial(func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() })
		r.Add(definition.Pool{Alias: "a"})
		r.Add(definition.Pool{Alias: "b"})
		began := time.Now()
		s.ask(http.StatusServiceUnavailable, "GET /api/health?pool=a&pool=b")
		rig.Equal(t, "in time", time.Since(began) < time.Second, true)
	})
}

func BenchmarkAPI(b *testing.B) {
	for _, pools := range []int{10, 10000} {
		r := rig.New(b)
		r.Tenants(pools)
		s := newSite(b, r)
		for _, c := range [][2]string{
			{"overview", "pools?limit=50"}, {"search", "pools?limit=50&q=77&sort=wait"}, {"pool", "pools/tenant-1"}, {"health", "health"},
		} {
			b.Run(fmt.Sprintf("%s/pools=%d", c[0], pools), func(b *testing.B) {
				request := httptest.NewRequest(http.MethodGet, "/api/"+c[1], nil)
				b.ReportAllocs()
				for b.Loop() {
					w := httptest.NewRecorder()
					if s.ServeHTTP(w, request); w.Code != http.StatusOK {
						b.Fatal(w.Body)
					}
				}
			})
		}
	}
}
