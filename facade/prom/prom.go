// Package prom exports pools to Prometheus:
//
//	prometheus.MustRegister(prom.NewCollector(prom.Options{}))
//
// The collector replaces collectors.NewDBStatsCollector, which behind proxool
// counts only handles. It has the same go_sql_* metrics, over real connections,
// and further ones under proxool_*. Each pool is a value of the label db_name.
package prom

import (
	"iter"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/goproxool/proxool/listeners"
	"github.com/goproxool/proxool/manager"
)

// Options configure a collector. The zero value is ready to use.
type Options struct {
	// Manager has the pools. Default: the singleton.
	Manager *manager.ConnectionPoolManager
	// Ungrouped gives each pool of a template or resolver its own series, about
	// ninety of them. By default they are summed under the template's alias.
	Ungrouped bool
}

type collector struct{ Options }

// NewCollector returns one collector for all pools, present and future. It reads
// them when scraped, and costs their borrowers nothing.
func NewCollector(opts Options) prometheus.Collector {
	if opts.Manager == nil {
		opts.Manager = manager.Instance()
	}
	return collector{opts}
}

// Describe sends nothing, which makes the collector unchecked: a registry would
// otherwise refuse it beside a stock collector for a sql.DB that is not ours,
// since there db_name is a constant label.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(ch chan<- prometheus.Metric) {
	seen := map[string]bool{}
	for s := range c.pools() {
		// A pool may be removed and registered again during a scrape, which one repeated series would fail.
		if !seen[s.Alias] {
			seen[s.Alias] = true
			collectPool(ch, &s)
		}
	}
	for _, b := range c.Manager.Budgets() {
		ch <- prometheus.MustNewConstMetric(budgetLimit, gauge, float64(b.Limit), b.Name)
		ch <- prometheus.MustNewConstMetric(budgetUsed, gauge, float64(b.Used), b.Name)
		ch <- prometheus.MustNewConstMetric(budgetWaiters, gauge, float64(b.Waiters), b.Name)
	}
}

func (c collector) pools() iter.Seq[manager.Snapshot] {
	if c.Ungrouped {
		return c.Manager.Itemized()
	}
	return slices.Values(c.Manager.Rollup())
}

func collectPool(ch chan<- prometheus.Metric, s *manager.Snapshot) {
	for _, f := range figures {
		ch <- prometheus.MustNewConstMetric(f.desc, f.kind, f.value(s), s.Alias)
	}
	for _, state := range states {
		ch <- prometheus.MustNewConstMetric(stateDesc, gauge, oneIf(s.State == state), s.Alias, string(state))
	}
	for reason, n := range s.Totals.Closes {
		ch <- prometheus.MustNewConstMetric(closedDesc, counter, float64(n), s.Alias, string(reason))
	}
	ch <- histogram(waitDesc, &s.Totals.Wait, s.Alias)
	ch <- histogram(holdDesc, &s.Totals.Hold, s.Alias)
	ch <- histogram(dialDesc, &s.Totals.Dial, s.Alias)
}

var bounds = listeners.Bounds()

func histogram(desc *prometheus.Desc, h *listeners.Histogram, alias string) prometheus.Metric {
	buckets := make(map[float64]uint64, len(bounds))
	var cumulative uint64
	for i, bound := range bounds {
		cumulative += h.Buckets[i]
		buckets[bound.Seconds()] = cumulative
	}
	return prometheus.MustNewConstHistogram(desc, h.Count(), h.Sum.Seconds(), buckets, alias)
}
