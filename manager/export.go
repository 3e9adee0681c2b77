package manager

import "iter"

// All yields what [ConnectionPoolManager.Snapshots] returns, in no order and
// without building the list, which counts when there are thousands of pools.
func (m *ConnectionPoolManager) All() iter.Seq[Snapshot] { return m.each((*entry).snapshot, true) }

// Named is [ConnectionPoolManager.All] without the pools that templates and the resolver have made.
func (m *ConnectionPoolManager) Named() iter.Seq[Snapshot] { return m.each((*entry).snapshot, false) }

// Itemized is [ConnectionPoolManager.Rollup] with nothing summed: it yields every
// registered pool, in no order, with totals that run from Since whatever the resets.
func (m *ConnectionPoolManager) Itemized() iter.Seq[Snapshot] { return m.each((*entry).summary, true) }

func (m *ConnectionPoolManager) each(describe func(*entry) Snapshot, onDemand bool) iter.Seq[Snapshot] {
	return func(yield func(Snapshot) bool) {
		_ = m.loadEnvironment() // whoever uses a pool gets the error
		for _, target := range m.aliases.Range {
			if e, ok := target.(*entry); ok && (onDemand || e.family == nil) && !yield(describe(e)) {
				return
			}
		}
	}
}
