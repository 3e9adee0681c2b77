package events

import (
	"log/slog"

	"github.com/goproxool/proxool/listeners"
)

// logger is the library's log. Being a listener keeps a slow log handler off
// the paths of borrowers and the housekeeper.
type logger func() *slog.Logger

func (logger) Kinds() listeners.Kind {
	return listeners.KindReloadFailed | listeners.KindDialFailed | listeners.KindStateChanged | listeners.KindSlowCall |
		listeners.KindLeak | listeners.KindLeakReturned | listeners.KindWarning
}

func (l logger) Hear(event listeners.Event) {
	log, pool := l(), slog.String("pool", event.About().Alias)
	switch e := event.(type) {
	case listeners.ReloadFailed:
		log.Error("proxool: definitions not reloaded", "path", e.Path, "error", e.Err)
	case listeners.DialFailed:
		if e.Failures == 1 {
			log.Warn("proxool: cannot connect", pool, "error", e.Err)
		}
	case listeners.StateChanged:
		if e.New == listeners.StateDown || e.New == listeners.StateOverloaded {
			log.Warn("proxool: pool is "+string(e.New), pool)
		} else if e.Old == listeners.StateDown {
			log.Info("proxool: pool is up again", pool)
		}
	case listeners.SlowCall:
		message, attrs := "proxool: slow query", []any{pool, "conn", e.ConnID, "took", e.Took, "sql", e.SQL}
		if e.Transaction {
			message = "proxool: slow transaction"
		} else if attrs = append(attrs, "rows", e.Rows); e.Args != nil {
			attrs = append(attrs, "args", e.Args)
		}
		log.Warn(message, attrs...)
	case listeners.Leak:
		message := "proxool: connection held too long, possibly leaked"
		if e.Reclaimed {
			message = "proxool: abandoned connection reclaimed"
		}
		log.Warn(message, pool, "conn", e.ConnID, "held", e.Held, "sql", e.SQL, "site", e.Site, "stack", e.Stack)
	case listeners.LeakReturned:
		log.Info("proxool: connection reported as leaked came back", pool, "conn", e.ConnID, "held", e.Held, "site", e.Site)
	case listeners.Warning:
		log.Warn("proxool: "+e.Message, pool)
	}
}

// LogStatistics adds a listener that logs the statistics windows of one alias.
func (h *Hub) LogStatistics(alias string) (stop func()) {
	return h.Listen(alias, listeners.On(func(e listeners.Statistics) {
		t := e.Totals
		h.log().Info("proxool: statistics", "pool", e.Alias, "window", e.Window,
			"served", t.Served, "refused", t.Refused, "timeouts", t.Timeouts, "dials", t.Dials,
			"waitP99", t.Wait.Quantile(0.99), "holdP99", t.Hold.Quantile(0.99),
			"active", e.Counts.Active, "idle", e.Counts.Idle, "waiters", e.Counts.Waiters)
	}))
}
