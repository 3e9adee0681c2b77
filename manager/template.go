package manager

import (
	"fmt"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/pool"
	"github.com/goproxool/proxool/listeners"
)

// family is the pools that one template, or the resolver, has made on demand. The manager's mu guards it.
type family struct {
	name     string
	template definition.Pool // zero for the resolver's
	file     string
	members  map[*entry]bool
	gone     listeners.Totals // of the members that have closed
}

func (m *ConnectionPoolManager) defineFamilyLocked(template definition.Pool, file string) {
	f := m.families[template.Alias]
	if f == nil {
		f = &family{name: template.Alias, file: file, members: map[*entry]bool{}}
		m.families[f.name] = f
		// An alias that is now this template's must not stay with the one that had it.
		defer func() {
			for e := range m.living {
				if e.family != nil && e.family != f && m.familyLocked(e.alias) == f {
					e.retireLocked()
				}
			}
		}()
	}
	f.template = template
	for e := range f.members {
		if def, err := template.Instantiate(e.alias); err == nil {
			e.redefineLocked(def, m.budgets[def.Budget].Budget)
		} else {
			e.retireLocked()
		}
	}
}

// familyLocked returns the template that covers alias: of several, the longest.
func (m *ConnectionPoolManager) familyLocked(alias string) (best *family) {
	for _, f := range m.families {
		if f.template.Covers(alias) && (best == nil || len(f.name) > len(best.name) ||
			len(f.name) == len(best.name) && f.name < best.name) {
			best = f
		}
	}
	return best
}

// instantiateLocked registers the pool that a template defines for alias.
func (m *ConnectionPoolManager) instantiateLocked(f *family, alias string) (*entry, error) {
	def, err := f.template.Instantiate(alias)
	if err != nil {
		return nil, fmt.Errorf("proxool: %w: %w", ErrUnknownAlias, err)
	}
	return m.adoptLocked(f, def)
}

// adoptLocked registers a pool made on demand.
func (m *ConnectionPoolManager) adoptLocked(f *family, def definition.Pool) (*entry, error) {
	e := m.newEntryLocked(def, f, m.budgets[def.Budget].Budget)
	for limit := e.source.Def().MaxPools; len(f.members) >= limit; {
		if !f.dropOneLocked() {
			e.retireLocked()
			return nil, aliasError(def.Alias, fmt.Errorf("%w: %q has reached maxPools (%d)", ErrTooManyPools, f.name, limit))
		}
	}
	e.registerLocked()
	return e, nil
}

// dropOneLocked makes room by dropping an unused pool. Of a sample it prefers one
// that never connected, so that made-up aliases push out each other, and then the longest unused.
func (f *family) dropOneLocked() bool {
	const sample = 32
	var best *entry
	var bestStatus pool.Status
	seen := 0
	for e := range f.members {
		status := e.source.Pool.Status()
		if status.Counts.Active+status.Counts.Waiters > 0 || status.Suspended || status.Connected && e.source.Def().PoolIdleTimeout < 0 {
			continue
		}
		if best == nil || bestStatus.Connected && !status.Connected || bestStatus.Connected == status.Connected && status.Unused > bestStatus.Unused {
			best, bestStatus = e, status
		}
		if seen++; seen == sample {
			break
		}
	}
	if best != nil {
		best.retireLocked()
	}
	return best != nil
}
