package prom

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/goproxool/proxool/listeners"
	"github.com/goproxool/proxool/manager"
)

const (
	gauge   = prometheus.GaugeValue
	counter = prometheus.CounterValue
)

type snapshot = *manager.Snapshot

// figure is a metric with one series for each pool.
type figure struct {
	desc  *prometheus.Desc
	kind  prometheus.ValueType
	value func(snapshot) float64
}

func poolDesc(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, append([]string{"db_name"}, labels...), nil)
}

func newFigure[N int | uint64 | float64](kind prometheus.ValueType, name, help string, value func(snapshot) N) figure {
	return figure{poolDesc(name, help), kind, func(s snapshot) float64 { return float64(value(s)) }}
}

func oneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

var figures = []figure{
	// A registry refuses one name with two help texts, so these must be the stock collector's.
	newFigure(gauge, "go_sql_max_open_connections", "Maximum number of open connections to the database.",
		func(s snapshot) int { return s.MaxActive }),
	newFigure(gauge, "go_sql_open_connections", "The number of established connections both in use and idle.",
		func(s snapshot) int { return s.Counts.Open() }),
	newFigure(gauge, "go_sql_in_use_connections", "The number of connections currently in use.",
		func(s snapshot) int { return s.Counts.Active + s.Counts.Tending }),
	newFigure(gauge, "go_sql_idle_connections", "The number of idle connections.",
		func(s snapshot) int { return s.Counts.Idle }),
	newFigure(counter, "go_sql_wait_count_total", "The total number of connections waited for.",
		func(s snapshot) uint64 { return s.Totals.Waits }),
	newFigure(counter, "go_sql_wait_duration_seconds_total", "The total time blocked waiting for a new connection.",
		func(s snapshot) float64 { return s.Totals.WaitTime.Seconds() }),
	newFigure(counter, "go_sql_max_idle_closed_total", "The total number of connections closed due to SetMaxIdleConns.",
		func(s snapshot) uint64 { return s.Totals.Closes[listeners.ReasonMaxIdle] }),
	newFigure(counter, "go_sql_max_idle_time_closed_total", "The total number of connections closed due to SetConnMaxIdleTime.",
		func(s snapshot) uint64 { return s.Totals.Closes[listeners.ReasonIdle] }),
	newFigure(counter, "go_sql_max_lifetime_closed_total", "The total number of connections closed due to SetConnMaxLifetime.",
		func(s snapshot) uint64 { return s.Totals.Closes[listeners.ReasonLifetime] }),

	newFigure(gauge, "proxool_waiters", "Borrowers that have no connection yet.",
		func(s snapshot) int { return s.Counts.Waiters }),
	newFigure(gauge, "proxool_leaking_connections", "Connections still borrowed after being reported as leaks.",
		func(s snapshot) int { return s.Counts.Leaking }),
	newFigure(gauge, "proxool_dialling_connections", "Connections being opened.",
		func(s snapshot) int { return s.Counts.Dialling }),
	newFigure(gauge, "proxool_suspended", "Whether the pool is suspended.",
		func(s snapshot) float64 { return oneIf(s.Suspended) }),
	newFigure(counter, "proxool_served_total", "Borrows that got a connection.",
		func(s snapshot) uint64 { return s.Totals.Served }),
	newFigure(counter, "proxool_refused_total", "Borrows turned away before their time ran out.",
		func(s snapshot) uint64 { return s.Totals.Refused }),
	newFigure(counter, "proxool_timeouts_total", "Borrows that ran out of maxWait or of their deadline.",
		func(s snapshot) uint64 { return s.Totals.Timeouts }),
	newFigure(counter, "proxool_dials_total", "Finished dials, failed ones included.",
		func(s snapshot) uint64 { return s.Totals.Dials }),
	newFigure(counter, "proxool_dial_errors_total", "Dials that failed.",
		func(s snapshot) uint64 { return s.Totals.DialErrors }),
	newFigure(counter, "proxool_commits_total", "Transactions committed.",
		func(s snapshot) uint64 { return s.Totals.Commits }),
	newFigure(counter, "proxool_rollbacks_total", "Transactions rolled back.",
		func(s snapshot) uint64 { return s.Totals.Rollbacks }),
	newFigure(counter, "proxool_cache_hits_total", "Calls that ran a kept statement.",
		func(s snapshot) uint64 { return s.Totals.CacheHits }),
	newFigure(counter, "proxool_cache_misses_total", "Calls that the statement cache had nothing for.",
		func(s snapshot) uint64 { return s.Totals.CacheMisses }),
	newFigure(counter, "proxool_leaks_total", "Borrows that lasted longer than leakThreshold.",
		func(s snapshot) uint64 { return s.Totals.Leaks }),
}

var (
	states     = []listeners.State{listeners.StateQuiet, listeners.StateBusy, listeners.StateOverloaded, listeners.StateDown}
	stateDesc  = poolDesc("proxool_state", "One for the state that the pool is in; for a template, the worst among its pools.", "state")
	closedDesc = poolDesc("proxool_closed_total", "Connections closed, by reason.", "reason")

	waitDesc = poolDesc("proxool_wait_seconds", "How long served borrows waited.")
	holdDesc = poolDesc("proxool_hold_seconds", "How long connections were held.")
	dialDesc = poolDesc("proxool_dial_seconds", "How long successful dials took.")

	budgetLimit   = budgetDesc("proxool_budget_max_connections", "The budget's cap.")
	budgetUsed    = budgetDesc("proxool_budget_used_connections", "Connections of the budget that are dialling, open or closing.")
	budgetWaiters = budgetDesc("proxool_budget_waiters", "Borrowers of pools that need room in the budget.")
)

func budgetDesc(name, help string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, []string{"budget"}, nil)
}
