package manager

import (
	"context"
	"fmt"
	"time"

	"github.com/goproxool/proxool/listeners"
)

// When says how soon an eviction takes a borrowed connection. An idle one goes at once.
type When bool

// The values of [When].
const (
	// OnReturn lets the borrower finish.
	OnReturn When = false
	// Now cuts the borrower short, with [ErrReclaimed].
	Now When = true
)

// with runs f on the registered pool with alias.
func (m *ConnectionPoolManager) with(alias string, f func(*entry)) error {
	e, err := m.pool(alias)
	if err == nil {
		f(e)
	}
	return err
}

// Start starts a pool ahead of its first use, and waits for InitialSize
// connections, or at least one. It returns the first dial error.
func (m *ConnectionPoolManager) Start(ctx context.Context, alias string) error {
	if err := m.loadEnvironment(); err != nil {
		return err
	}
	if _, err := m.resolve(ctx, alias); err != nil {
		return err
	}
	e, err := m.pool(alias)
	if err != nil {
		return err
	}
	return e.warm(ctx)
}

// Evict closes the connection with the id that snapshots and events give it.
func (m *ConnectionPoolManager) Evict(alias string, id uint64, when When) error {
	e, err := m.pool(alias)
	if err == nil && !e.source.Pool.Evict(id, bool(when)) {
		err = aliasError(alias, fmt.Errorf("%w: %d", ErrUnknownConnection, id))
	}
	return err
}

// EvictAll closes all of a pool's connections. New ones are opened as needed.
func (m *ConnectionPoolManager) EvictAll(alias string, when When) error {
	return m.with(alias, func(e *entry) { e.source.Pool.Retire(listeners.ReasonEvicted, bool(when)) })
}

// Suspend stops a pool from lending and dialling. Borrowers wait, up to maxWait, and those with a connection work on.
func (m *ConnectionPoolManager) Suspend(alias string) error {
	return m.with(alias, func(e *entry) { e.source.Pool.Suspend(true) })
}

// Resume undoes [ConnectionPoolManager.Suspend].
func (m *ConnectionPoolManager) Resume(alias string) error {
	return m.with(alias, func(e *entry) { e.source.Pool.Suspend(false) })
}

// ResetStatistics starts a pool's totals, peaks and SQL statistics again.
func (m *ConnectionPoolManager) ResetStatistics(alias string) error {
	return m.with(alias, func(e *entry) {
		e.reset.Store(&baseline{at: time.Now(), totals: e.source.Pool.Totals()})
		e.source.Pool.ResetPeaks()
		if statistics := e.source.SQLStatistics(); statistics != nil {
			statistics.Reset()
		}
	})
}
