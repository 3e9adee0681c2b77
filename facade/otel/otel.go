// Package otel exports pools as OpenTelemetry metrics, under the
// db.client.connection.* conventions:
//
//	registration, err := otel.Register(provider, otel.Options{})
//
// It depends on the metric API alone. Pools are read when a reader collects, and
// their borrowers pay nothing.
package otel

import (
	"context"
	"errors"
	"iter"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/goproxool/proxool/listeners"
	"github.com/goproxool/proxool/manager"
)

const (
	scope    = "github.com/goproxool/proxool/facade/otel"
	prefix   = "db.client.connection."
	poolName = attribute.Key(prefix + "pool.name")
	state    = attribute.Key(prefix + "state")
)

// Options configure [Register]. The zero value is ready to use.
type Options struct {
	// Manager has the pools. Default: the singleton.
	Manager *manager.ConnectionPoolManager
	// Ungrouped gives each pool of a template or resolver its own series. By
	// default they are summed under the template's alias.
	Ungrouped bool
}

type exporter struct {
	Options
	count, max, limit, idleMax, idleMin, pending metric.Int64ObservableUpDownCounter
	timeouts                                     metric.Int64ObservableCounter
	histograms                                   [3]metric.Float64Histogram // of dial, wait and hold

	mu    sync.Mutex // readers may collect at once
	known map[string]*series
	round int
}

// series is what is kept of a pool between collections.
type series struct {
	all, idle, used []metric.ObserveOption
	record          []metric.RecordOption
	recorded        [3]listeners.Histogram
	since           time.Time
	round           int // of the latest collection that saw it
}

// Register reports all pools, present and future, to provider until the registration is undone.
func Register(provider metric.MeterProvider, opts Options) (metric.Registration, error) {
	if opts.Manager == nil {
		opts.Manager = manager.Instance()
	}
	meter := provider.Meter(scope)
	var errs []error
	level := func(name, unit, description string) metric.Int64ObservableUpDownCounter {
		c, err := meter.Int64ObservableUpDownCounter(prefix+name, metric.WithUnit(unit), metric.WithDescription(description))
		errs = append(errs, err)
		return c
	}
	histogram := func(name, description string) metric.Float64Histogram {
		h, err := meter.Float64Histogram(prefix+name, metric.WithUnit("s"), metric.WithDescription(description),
			metric.WithExplicitBucketBoundaries(bounds...))
		errs = append(errs, err)
		return h
	}
	timeouts, err := meter.Int64ObservableCounter(prefix+"timeouts", metric.WithUnit("{timeout}"),
		metric.WithDescription("The number of connection timeouts that have occurred trying to obtain a connection from the pool."))

	// The descriptions are the conventions' own.
	e := &exporter{
		Options: opts, known: map[string]*series{}, timeouts: timeouts,
		count: level("count", "{connection}", "The number of connections that are currently in state described by the `state` attribute."),
		// Version 1.45 of the conventions renamed max to limit.
		max:     level("max", "{connection}", "The maximum number of open connections allowed."),
		limit:   level("limit", "{connection}", "The maximum number of open connections allowed."),
		idleMax: level("idle.max", "{connection}", "The maximum number of idle open connections allowed."),
		idleMin: level("idle.min", "{connection}", "The minimum number of idle open connections allowed."),
		pending: level("pending_requests", "{request}", "The number of current pending requests for an open connection."),
		histograms: [3]metric.Float64Histogram{
			histogram("create_time", "The time it took to create a new connection."),
			histogram("wait_time", "The time it took to obtain an open connection from the pool."),
			histogram("use_time", "The time between borrowing a connection and returning it to the pool."),
		},
	}
	if err := errors.Join(append(errs, err)...); err != nil {
		return nil, err
	}
	return meter.RegisterCallback(e.collect, e.count, e.max, e.limit, e.idleMax, e.idleMin, e.pending, e.timeouts)
}

func (e *exporter) pools() iter.Seq[manager.Snapshot] {
	if e.Ungrouped {
		return e.Manager.Itemized()
	}
	return slices.Values(e.Manager.Rollup())
}

func (e *exporter) collect(ctx context.Context, o metric.Observer) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.round++
	for pool := range e.pools() {
		s := e.known[pool.Alias]
		if s == nil {
			s = newSeries(pool.Alias)
			e.known[pool.Alias] = s
		} else if s.round == e.round {
			continue // removed and registered again just now
		}
		s.round = e.round
		o.ObserveInt64(e.count, int64(pool.Counts.Idle), s.idle...)
		o.ObserveInt64(e.count, int64(pool.Counts.Active+pool.Counts.Tending), s.used...)
		o.ObserveInt64(e.max, int64(pool.MaxActive), s.all...)
		o.ObserveInt64(e.limit, int64(pool.MaxActive), s.all...)
		o.ObserveInt64(e.idleMax, int64(pool.MaxIdle), s.all...)
		o.ObserveInt64(e.idleMin, int64(pool.MinIdle), s.all...)
		o.ObserveInt64(e.pending, int64(pool.Counts.Waiters), s.all...)
		o.ObserveInt64(e.timeouts, int64(pool.Totals.Timeouts), s.all...)
		e.record(ctx, s, &pool)
	}
	for alias, s := range e.known {
		if s.round != e.round {
			delete(e.known, alias)
		}
	}
	return nil
}

func newSeries(alias string) *series {
	name := poolName.String(alias)
	with := func(attrs ...attribute.KeyValue) metric.MeasurementOption {
		return metric.WithAttributeSet(attribute.NewSet(attrs...))
	}
	all := with(name)
	return &series{
		all: []metric.ObserveOption{all}, record: []metric.RecordOption{all},
		idle: []metric.ObserveOption{with(name, state.String("idle"))},
		used: []metric.ObserveOption{with(name, state.String("used"))},
	}
}
