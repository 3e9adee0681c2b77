package admin

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/listeners"
	"github.com/goproxool/proxool/manager"
)

const defaultStatements = 25

type detail struct {
	envelope
	manager.Snapshot
	LeakThreshold time.Duration          `json:"leakThreshold"`
	BudgetUsage   *listeners.BudgetUsage `json:"budgetUsage,omitempty"`
	// Statements counts those with figures, and SQL lists the first of them.
	Statements int                       `json:"statements"`
	SQL        []listeners.SQLStatistics `json:"sql"`
	Events     []event                   `json:"events"`
	// Definition masks its secrets as it is marshalled.
	Definition definition.Pool `json:"definition"`
}

var sqlOrders = map[string]func(listeners.SQLStatistics) int64{
	"total":  func(s listeners.SQLStatistics) int64 { return int64(s.Latency.Sum) },
	"mean":   func(s listeners.SQLStatistics) int64 { return int64(s.Latency.Sum) / int64(max(s.Latency.Count(), 1)) },
	"max":    func(s listeners.SQLStatistics) int64 { return int64(s.Max) },
	"count":  func(s listeners.SQLStatistics) int64 { return int64(s.Latency.Count()) },
	"errors": func(s listeners.SQLStatistics) int64 { return int64(s.Errors) },
	"rows":   func(s listeners.SQLStatistics) int64 { return s.Rows },
}

func (h *Handler) servePool(w http.ResponseWriter, r *http.Request, alias string) error {
	p := params{Values: r.URL.Query()}
	key, limit := choose(&p, "sort", "total", sqlOrders), p.number("limit", 0, defaultStatements)
	if p.err != nil {
		return p.err
	}
	snapshot, err := h.m.Snapshot(alias)
	if err != nil {
		return err
	}
	def, err := h.m.Definition(alias)
	if err != nil {
		return err
	}
	list, err := h.m.SQLStatistics(alias)
	if err != nil {
		return err
	}
	slices.SortStableFunc(list, func(a, b listeners.SQLStatistics) int { return cmp.Compare(key(b), key(a)) })
	d := detail{
		envelope: h.envelope(), Snapshot: snapshot, Definition: def, LeakThreshold: max(def.LeakThreshold, 0), Events: h.journal.of(alias),
		Statements: len(list), SQL: append([]listeners.SQLStatistics{}, list[:min(len(list), limit)]...),
	}
	if d.Budget != "" {
		for _, b := range h.budgets() {
			if b.Name == d.Budget {
				d.BudgetUsage = &b
			}
		}
	}
	return reply(w, http.StatusOK, d)
}
