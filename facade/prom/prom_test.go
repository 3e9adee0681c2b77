package prom_test

import (
	"database/sql"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/facade/prom"
	"github.com/goproxool/proxool/internal/fakedb"
	"github.com/goproxool/proxool/internal/monitor/rig"
	"github.com/goproxool/proxool/manager"
)

func collector(r *rig.Rig, ungrouped bool) prometheus.Collector {
	return prom.NewCollector(prom.Options{Manager: r.ConnectionPoolManager, Ungrouped: ungrouped})
}

func scrape(t testing.TB, cs ...prometheus.Collector) string {
	t.Helper()
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(cs...)
	w := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
	if w.Code != http.StatusOK {
		t.Fatal(w.Body)
	}
	return w.Body.String()
}

func stockLines(text string) []string {
	return slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool { return !strings.Contains(line, "go_sql_") })
}

func TestStockMetricsMatchThoseOfAPlainDBUnderTheSameLoad(t *testing.T) {
	rig.Run(t, func(t *testing.T, r *rig.Rig) {
		r.Add(definition.Pool{Alias: "orders", MaxActive: 3, MaxIdle: 1})
		plain := sql.OpenDB(fakedb.New())
		defer plain.Close()
		plain.SetMaxOpenConns(3)
		plain.SetMaxIdleConns(1)
		for _, db := range []*sql.DB{plain, r.DB("orders")} {
			begin := func() *sql.Tx {
				tx, err := db.BeginTx(t.Context(), nil)
				r.Must(err)
				return tx
			}
			first, second, _ := begin(), begin(), begin()
			time.AfterFunc(2*time.Second, func() { _ = first.Commit() })
			r.Must(begin().Commit())
			r.Must(second.Commit())
		}
		synctest.Wait()
		stock := stockLines(scrape(t, collectors.NewDBStatsCollector(plain, "orders")))
		rig.Contains(t, fmt.Sprint(stock), `go_sql_wait_count_total{db_name="orders"} 1`, `go_sql_max_idle_closed_total{db_name="orders"} 1`)
		rig.Equal(t, "names, types, help and values", stockLines(scrape(t, collector(r, false))), stock)
	})
}

func TestItRegistersBesideAStockCollector(t *testing.T) {
	r := rig.New(t)
	r.Add(definition.Pool{Alias: "orders"})
	plain := sql.OpenDB(r.Server)
	defer plain.Close()
	rig.Contains(t, scrape(t, collectors.NewDBStatsCollector(plain, "other"), collector(r, false)),
		`go_sql_open_connections{db_name="orders"} 0`, `go_sql_open_connections{db_name="other"} 0`)
}

func TestAStarvedPoolShows(t *testing.T) {
	rig.Run(t, func(t *testing.T, r *rig.Rig) {
		r.Must(r.SetBudget("shard", 1))
		r.Add(definition.Pool{Alias: "p", Budget: "shard", MaxWait: time.Minute, LeakThreshold: time.Second})
		first := r.Hold("p")
		time.Sleep(40 * time.Second)
		r.Must(r.Evict("p", first.ID(), manager.OnReturn))
		first.Release()
		r.Hold("p")
		_, _ = r.Try("p")
		r.Queue("p", 2)
		r.Must(r.ResetStatistics("p"))
		synctest.Wait()
		rig.Contains(t, scrape(t, collector(r, false)),
			`proxool_state{db_name="p",state="overloaded"} 1`, `proxool_state{db_name="p",state="busy"} 0`,
			`proxool_waiters{db_name="p"} 2`, `proxool_served_total{db_name="p"} 2`, `proxool_timeouts_total{db_name="p"} 1`,
			`proxool_leaks_total{db_name="p"} 2`, `proxool_closed_total{db_name="p",reason="evicted"} 1`,
			`proxool_hold_seconds_bucket{db_name="p",le="30"} 0`, `proxool_hold_seconds_bucket{db_name="p",le="+Inf"} 1`,
			`proxool_hold_seconds_sum{db_name="p"} 40`, `proxool_wait_seconds_bucket{db_name="p",le="30"} 2`,
			`proxool_dial_seconds_count{db_name="p"} 2`, `proxool_leaking_connections{db_name="p"} 1`,
			`proxool_budget_max_connections{budget="shard"} 1`, `proxool_budget_used_connections{budget="shard"} 1`,
			`proxool_budget_waiters{budget="shard"} 2`)

		problems, err := testutil.CollectAndLint(collector(r, false))
		r.Must(err)
		rig.Equal(t, "lint", problems, "[]")
	})
}

func TestTemplatesAreGroupedAndRemovedPoolsGo(t *testing.T) {
	rig.Run(t, func(t *testing.T, r *rig.Rig) {
		grouped, ungrouped := collector(r, false), collector(r, true)
		r.Tenants(3)
		r.Add(definition.Pool{Alias: `a"b\c`})
		rig.Contains(t, scrape(t, grouped), `go_sql_idle_connections{db_name="tenant-*"} 3`, `db_name="a\"b\\c"`)
		rig.Lacks(t, scrape(t, grouped), "tenant-1")
		rig.Contains(t, scrape(t, ungrouped), `go_sql_idle_connections{db_name="tenant-1"} 1`)

		r.Must(r.Remove(t.Context(), "tenant-1"))
		r.Must(r.Remove(t.Context(), `a"b\c`))
		rig.Contains(t, scrape(t, grouped), `go_sql_idle_connections{db_name="tenant-*"} 2`, `proxool_served_total{db_name="tenant-*"} 3`)
		rig.Lacks(t, scrape(t, grouped)+scrape(t, ungrouped), "tenant-1", `a\"b`)

		r.Must(r.Remove(t.Context(), "tenant-*"))
		rig.Equal(t, "what is left", scrape(t, grouped)+scrape(t, ungrouped), "")
	})
}

func TestAStuckScrapeHoldsNobodyUp(t *testing.T) {
	for _, ungrouped := range []bool{false, true} {
		rig.Run(t, func(t *testing.T, r *rig.Rig) {
			r.Must(r.SetBudget("shard", 1))
			r.Add(definition.Pool{Alias: "t-*", Budget: "shard"})
			r.Hold("t-0").Release()
			metrics := make(chan prometheus.Metric)
			go func() {
				defer close(metrics)
				collector(r, ungrouped).Collect(metrics)
			}()
			served := 1
			for range metrics { // the scrape stands still at each in turn
				synctest.Wait()
				r.Hold(fmt.Sprint("t-", served%2)).Release()
				served++
			}
			rig.Equal(t, "served", r.Rollup()[0].Totals.Served, served)
		})
	}
}

func BenchmarkScrape(b *testing.B) {
	for _, pools := range []int{10, 10000} {
		r := rig.New(b)
		r.Tenants(pools)
		for _, ungrouped := range []bool{false, true} {
			b.Run(fmt.Sprintf("pools=%d/ungrouped=%v", pools, ungrouped), func(b *testing.B) {
				registry := prometheus.NewRegistry()
				registry.MustRegister(collector(r, ungrouped))
				b.ReportAllocs()
				for b.Loop() {
					if _, err := registry.Gather(); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
