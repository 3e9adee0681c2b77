package manager

import (
	"sync/atomic"
	"time"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/housekeeper"
	"github.com/goproxool/proxool/internal/pool"
	"github.com/goproxool/proxool/internal/session"
	"github.com/goproxool/proxool/internal/sqldriver"
	"github.com/goproxool/proxool/listeners"
	"github.com/goproxool/proxool/prototyper"
)

// entry is one registered pool: the parts that make it, wired together.
type entry struct {
	m       *ConnectionPoolManager
	alias   string
	made    time.Time
	family  *family // nil unless it was made on demand
	source  *sqldriver.Source
	started atomic.Bool
	reset   atomic.Pointer[baseline] // nil until the statistics are reset

	// Guarded by the manager's mu.
	given      definition.Pool // as registered, so that defaults follow later changes
	file       string          // that defines it; empty if Go code does
	budget     *pool.Budget
	filters    []listeners.Filter
	charge     housekeeper.Charge
	stopLog    func()
	registered bool
	retired    bool
}

// baseline is the totals when the statistics were last reset.
type baseline struct {
	at     time.Time
	totals listeners.Totals
}

// newEntryLocked makes a pool that nobody can find yet.
func (m *ConnectionPoolManager) newEntryLocked(def definition.Pool, f *family, budget *pool.Budget) *entry {
	e := &entry{m: m, alias: def.Alias, made: time.Now(), family: f, given: def, budget: budget, filters: m.filtersLocked(&def)}
	e.source = sqldriver.NewSource(e.settingsLocked(), new(prototyper.Prototyper), m.clock, m.hub.Emitter(e.alias), e.closed)
	e.charge = housekeeper.Charge{Pool: e.source.Pool, Events: &e.source.Events, Def: e.source.Def, Resize: e.resize}
	if f != nil {
		e.charge.Drop = e.drop
	}
	m.living[e] = true
	return e
}

func (m *ConnectionPoolManager) filtersLocked(def *definition.Pool) (filters []listeners.Filter) {
	for _, name := range def.Filters {
		filters = append(filters, m.filters[name])
	}
	return filters
}

func (e *entry) settingsLocked() sqldriver.Settings {
	def := session.Preserving(housekeeper.Sized(e.given, time.Now()).Effective())
	return sqldriver.Settings{Def: &def, Budget: e.budget, Filters: e.filters}
}

func (e *entry) registerLocked() {
	e.registered = true
	e.source.Events.Emit(listeners.PoolRegistered{Header: e.source.Events.Header()})
	if e.family != nil {
		e.family.members[e] = true
	}
	e.keepLocked()
	e.m.aliases.Store(e.alias, e)
}

// keepLocked hands the pool to the housekeeper, if there is anything to do for it yet.
func (e *entry) keepLocked() {
	if !e.registered || e.retired || !e.started.Load() && e.family == nil && len(e.given.Schedules) == 0 {
		return
	}
	e.m.keeper.Keep(&e.charge)
	if wanted := e.source.Def().LogStatistics; wanted && e.stopLog == nil {
		e.stopLog = e.m.hub.LogStatistics(e.alias)
	} else if !wanted {
		e.stopLogLocked()
	}
}

func (e *entry) stopLogLocked() {
	if e.stopLog != nil {
		e.stopLog()
		e.stopLog = nil
	}
}

// start is the pool's first use.
func (e *entry) start() {
	if e.started.Load() {
		return
	}
	e.m.mu.Lock()
	defer e.m.mu.Unlock()
	if !e.started.Load() {
		e.source.Pool.Start(e.source.Def().InitialSize)
		e.started.Store(true)
		e.keepLocked()
	}
}

// redefineLocked changes the pool in place.
func (e *entry) redefineLocked(def definition.Pool, budget *pool.Budget) {
	same := def.Equal(e.given)
	if same && budget == e.budget && def.Filters == nil { // a filter's name may stand for another by now
		return
	}
	e.given, e.budget, e.filters = def, budget, e.m.filtersLocked(&def)
	if e.applyLocked(); !same {
		e.keepLocked()
	}
}

func (e *entry) applyLocked() {
	old, settings := e.source.Def(), e.settingsLocked()
	e.source.Configure(settings)
	if events := &e.source.Events; events.Wants(listeners.KindDefinitionChanged) && !old.Equal(*settings.Def) {
		events.Emit(listeners.DefinitionChanged{Header: events.Header(), Old: old.Redacted(), New: settings.Def.Redacted()})
	}
}

func (e *entry) resize() {
	e.m.mu.Lock()
	defer e.m.mu.Unlock()
	if !e.retired {
		e.applyLocked()
	}
}

func (e *entry) drop() {
	e.m.mu.Lock()
	defer e.m.mu.Unlock()
	e.retireLocked()
}

// retireLocked frees the alias and lets the pool drain.
func (e *entry) retireLocked() {
	if e.retired {
		return
	}
	e.retired = true
	e.m.aliases.CompareAndDelete(e.alias, e)
	if e.family != nil {
		delete(e.family.members, e)
	}
	e.m.keeper.Release(&e.charge)
	e.stopLogLocked()
	e.source.Pool.Close()
}

// closed follows the close of the pool's last connection.
func (e *entry) closed() {
	e.m.mu.Lock()
	defer e.m.mu.Unlock()
	delete(e.m.living, e)
	if e.family != nil {
		e.family.gone = e.family.gone.Add(e.source.Pool.Totals())
	}
	if e.registered {
		e.source.Events.Emit(listeners.PoolClosed{Header: e.source.Events.Header()})
	}
	e.source.Events.Close()
}
