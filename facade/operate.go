package facade

import (
	"log/slog"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/listeners"
	"github.com/goproxool/proxool/manager"
)

// When an eviction takes a borrowed connection.
const (
	Now      = manager.Now      // cutting its borrower short
	OnReturn = manager.OnReturn // letting its borrower finish
)

// Aliases lists the registered pools and groups, in order.
func Aliases() []string {
	return manager.Instance().Aliases()
}

// Definition returns the settings in force for a pool or template. Printing it masks its secrets.
func Definition(alias string) (definition.Pool, error) {
	return manager.Instance().Definition(alias)
}

// Snapshot describes a pool and each of its connections.
func Snapshot(alias string) (manager.Snapshot, error) {
	return manager.Instance().Snapshot(alias)
}

// Snapshots describes every pool, without its connections.
func Snapshots() []manager.Snapshot {
	return manager.Instance().Snapshots()
}

// Budgets describes every budget.
func Budgets() []listeners.BudgetUsage {
	return manager.Instance().Budgets()
}

// SQLStatistics returns the figures for each statement of a pool that sets sqlStatistics.
func SQLStatistics(alias string) ([]listeners.SQLStatistics, error) {
	return manager.Instance().SQLStatistics(alias)
}

// ResetStatistics starts a pool's totals, peaks and SQL statistics again.
func ResetStatistics(alias string) error {
	return manager.Instance().ResetStatistics(alias)
}

// Evict closes one connection, [Now] or [OnReturn].
func Evict(alias string, id uint64, when manager.When) error {
	return manager.Instance().Evict(alias, id, when)
}

// EvictAll closes all of a pool's connections, [Now] or [OnReturn].
func EvictAll(alias string, when manager.When) error {
	return manager.Instance().EvictAll(alias, when)
}

// Suspend stops a pool from lending and dialling. Borrowers wait, up to maxWait.
func Suspend(alias string) error {
	return manager.Instance().Suspend(alias)
}

// Resume undoes [Suspend].
func Resume(alias string) error {
	return manager.Instance().Resume(alias)
}

// Listen adds a listener for every pool, until stop is called.
func Listen(l listeners.Listener) (stop func()) {
	return manager.Instance().Listen(l)
}

// ListenTo adds a listener for one alias, until stop is called.
func ListenTo(alias string, l listeners.Listener) (stop func()) {
	return manager.Instance().ListenTo(alias, l)
}

// SetLogger sets where the pools log. The default is [slog.Default].
func SetLogger(logger *slog.Logger) {
	manager.Instance().SetLogger(logger)
}
