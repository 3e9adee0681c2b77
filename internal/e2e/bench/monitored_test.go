package bench

import (
	"database/sql"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/facade/prom"
	"github.com/goproxool/proxool/internal/e2e/testbed"
)

// BenchmarkMonitored has SQL statistics on, and Prometheus scraping ten times a second.
func BenchmarkMonitored(b *testing.B) {
	onEachServer(b, func(b *testing.B, db *testbed.Database) {
		monitored := opener{"proxool", func(b *testing.B) *sql.DB {
			m := ours(b, definition.Pool{URL: db.URL(), SQLStatistics: true})
			registry := prometheus.NewRegistry()
			registry.MustRegister(prom.NewCollector(prom.Options{Manager: m}))
			go func() {
				for ticks := time.Tick(100 * time.Millisecond); b.Context().Err() == nil; <-ticks {
					must(registry.Gather())
				}
			}()
			return closing(b, must(m.Open(alias)))
		}}
		keyWork.compare(b, crowds, db.SQL, monitored, opener{"unmonitored", openers(db)[0].open})
	})
}
