package manager

import "iter"

// All yields what [ConnectionPoolManager.Snapshots] returns, in no order and
// without building the list, which counts when there are thousands of pools.
func (m *ConnectionPoolManager) All() iter.Seq[Snapshot] { return m.each((*entry).snapshot) }

// Itemized is [ConnectionPoolManager.Rollup] with nothing summed: it yields every
// registered pool, in no order, with totals that ignore resets.
func (m *ConnectionPoolManager) Itemized() iter.Seq[Snapshot] { return m.each((*entry).summary) }

func (m *ConnectionPoolManager) each(describe func(*entry) Snapshot) iter.Seq[Snapshot] {
	return func(yield func(Snapshot) bool) {
		_ = m.loadEnvironment() // whoever uses a pool gets the error
		for _, target := range m.aliases.Range {
			if e, ok := target.(*entry); ok && !yield(describe(e)) {
				return
			}
		}
	}
}
