package manager

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/pool"
	"github.com/goproxool/proxool/listeners"
)

// Snapshot is a pool at one moment. Taking one does not hold up borrowers.
type Snapshot struct {
	Alias string `json:"alias"`
	// Template is the alias of the template that made the pool, or [ResolvedPools], or empty.
	Template string `json:"template,omitempty"`
	// Driver is empty for a pool with a Connector.
	Driver string `json:"driver"`
	Budget string `json:"budget,omitempty"`

	State     listeners.State `json:"state"`
	Started   bool            `json:"started"`
	Suspended bool            `json:"suspended"`
	// LastDialError is empty if the latest dial succeeded.
	LastDialError string `json:"lastDialError,omitempty"`
	// CacheOff says why statements are not kept, or is empty if they are.
	CacheOff string `json:"cacheOff,omitempty"`

	// The sizes in force.
	MaxActive int `json:"maxActive"`
	MaxIdle   int `json:"maxIdle"`
	MinIdle   int `json:"minIdle"`
	MinTotal  int `json:"minTotal"`

	Counts listeners.Counts `json:"counts"`
	// Peaks and Totals run from Since: the registration, or the latest reset.
	Peaks  Peaks            `json:"peaks"`
	Totals listeners.Totals `json:"totals"`
	Since  time.Time        `json:"since"`

	// Connections, by id, are listed only by [ConnectionPoolManager.Snapshot].
	Connections []Connection `json:"connections,omitempty"`
}

// Peaks are the most connections that were borrowed and open at one time, and the most waiters.
type Peaks struct {
	Active  int `json:"active"`
	Open    int `json:"open"`
	Waiters int `json:"waiters"`
}

// Connection is one connection in a [Snapshot].
type Connection struct {
	ID uint64 `json:"id"`
	// State is "idle", "active", "tending" (being tested or reset) or "closing".
	State string        `json:"state"`
	Age   time.Duration `json:"age"`
	Uses  uint64        `json:"uses"`
	// Idle is how long an idle connection has been so.
	Idle time.Duration `json:"idle"`
	// Holder is set for an active connection.
	Holder *listeners.Holder `json:"holder,omitempty"`
}

// summary is the pool's snapshot, with no connections and with totals that were never reset.
func (e *entry) summary() Snapshot {
	def, status := e.source.Def(), e.source.Pool.Status()
	s := Snapshot{
		Alias: e.alias, Driver: def.Driver, Budget: def.Budget,
		State: status.State, Started: e.started.Load(), Suspended: status.Suspended, CacheOff: e.source.CacheOff(),
		MaxActive: def.MaxActive, MaxIdle: max(def.MaxIdle, 0), MinIdle: def.MinIdle, MinTotal: def.MinTotal,
		Counts: status.Counts, Peaks: Peaks(status.Peaks), Totals: e.source.Pool.Totals(), Since: e.made,
	}
	if e.family != nil {
		s.Template = e.family.name
	}
	if status.LastDialError != nil {
		s.LastDialError = status.LastDialError.Error()
	}
	return s
}

func (e *entry) snapshot() Snapshot {
	reset := e.reset.Load()
	s := e.summary()
	if reset != nil {
		s.Since, s.Totals = reset.at, s.Totals.Sub(reset.totals)
	}
	return s
}

// Snapshot describes a pool and each of its connections.
func (m *ConnectionPoolManager) Snapshot(alias string) (s Snapshot, err error) {
	err = m.with(alias, func(e *entry) {
		s = e.snapshot()
		for _, view := range e.source.Pool.Views() {
			c := Connection{ID: view.ID, State: string(view.State), Age: view.Age, Uses: view.Uses}
			switch view.State {
			case pool.ConnIdle:
				c.Idle = view.For
			case pool.ConnActive:
				holder := view.Holder()
				c.Holder = &holder
			}
			s.Connections = append(s.Connections, c)
		}
		slices.SortFunc(s.Connections, func(a, b Connection) int { return cmp.Compare(a.ID, b.ID) })
	})
	return s, err
}

// Snapshots describes every registered pool, in order of alias.
func (m *ConnectionPoolManager) Snapshots() []Snapshot {
	aliases := m.Aliases()
	snapshots := make([]Snapshot, 0, len(aliases))
	for _, alias := range aliases {
		if e := m.entry(alias); e != nil {
			snapshots = append(snapshots, e.snapshot())
		}
	}
	return snapshots
}

// Rollup is [ConnectionPoolManager.Snapshots] for exporters. The pools of each
// template, and of the resolver, are summed into one snapshot under its name,
// with the worst state among them. Totals never go down: they ignore resets, and
// a template's include the pools that it has dropped. Peaks and Since are not set for a sum.
func (m *ConnectionPoolManager) Rollup() []Snapshot {
	_ = m.loadEnvironment() // whoever uses a pool gets the error
	m.mu.Lock()
	var entries []*entry
	sums := map[*family]*Snapshot{}
	for _, f := range append(slices.Collect(maps.Values(m.families)), m.resolved) {
		if f != nil {
			sums[f] = &Snapshot{Alias: f.name, Template: f.name, Budget: f.template.Budget, State: listeners.StateQuiet, Totals: f.gone}
		}
	}
	for e := range m.living {
		if sums[e.family] != nil || e.registered && !e.retired {
			entries = append(entries, e)
		}
	}
	m.mu.Unlock()

	var snapshots []Snapshot
	for _, e := range entries {
		if sum := sums[e.family]; sum != nil {
			sum.add(e.summary())
		} else {
			snapshots = append(snapshots, e.summary())
		}
	}
	for _, sum := range sums {
		sum.Totals.Closes = maps.Clone(sum.Totals.Closes)
		snapshots = append(snapshots, *sum)
	}
	slices.SortFunc(snapshots, func(a, b Snapshot) int { return strings.Compare(a.Alias, b.Alias) })
	return snapshots
}

var statesByGravity = []listeners.State{listeners.StateQuiet, listeners.StateBusy, listeners.StateOverloaded, listeners.StateDown}

func (s *Snapshot) add(other Snapshot) {
	if slices.Index(statesByGravity, other.State) > slices.Index(statesByGravity, s.State) {
		s.State = other.State
	}
	s.Driver, s.Started = other.Driver, s.Started || other.Started
	s.MaxActive += other.MaxActive
	s.MaxIdle += other.MaxIdle
	s.MinIdle += other.MinIdle
	s.MinTotal += other.MinTotal
	s.Counts.Active += other.Counts.Active
	s.Counts.Leaking += other.Counts.Leaking
	s.Counts.Idle += other.Counts.Idle
	s.Counts.Tending += other.Counts.Tending
	s.Counts.Dialling += other.Counts.Dialling
	s.Counts.Closing += other.Counts.Closing
	s.Counts.Waiters += other.Counts.Waiters
	s.Totals = s.Totals.Add(other.Totals)
}

// Aliases lists the registered pools and groups, in order. A template's pools appear while they exist.
func (m *ConnectionPoolManager) Aliases() []string {
	_ = m.loadEnvironment() // whoever uses a pool gets the error
	aliases := m.registered()
	slices.Sort(aliases)
	return aliases
}

// Budgets describes every budget, in order of name.
func (m *ConnectionPoolManager) Budgets() []listeners.BudgetUsage {
	_ = m.loadEnvironment() // whoever uses a pool gets the error
	m.mu.Lock()
	budgets := m.budgets // replaced, never changed
	m.mu.Unlock()
	var usages []listeners.BudgetUsage
	for _, name := range slices.Sorted(maps.Keys(budgets)) {
		if name != "" {
			usages = append(usages, budgets[name].Usage())
		}
	}
	return usages
}

// Definition returns the settings in force for a pool or template, with defaults
// filled in. It holds the real secrets, which printing it masks. To change a setting use
// [ConnectionPoolManager.Update], so that defaults which follow from it still do.
func (m *ConnectionPoolManager) Definition(alias string) (def definition.Pool, err error) {
	if err = m.with(alias, func(e *entry) { def = e.source.Def().Clone() }); err == nil {
		return def, nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if f := m.families[alias]; f != nil {
		return f.template.Effective(), nil
	}
	return def, err
}

// DriverName returns the name of a pool's real driver, such as "postgres", for
// libraries that choose a dialect by it. It is empty for a pool with a Connector.
func (m *ConnectionPoolManager) DriverName(alias string) (string, error) {
	if err := m.loadEnvironment(); err != nil {
		return "", err
	}
	if g := m.group(alias); g != nil {
		alias = g.members[0]
	}
	if _, err := m.resolve(context.Background(), alias); err != nil {
		return "", err
	}
	def, err := m.Definition(alias)
	return def.Driver, err
}

// SQLStatistics returns a pool's figures for each statement, most total time
// first. There are none unless the pool sets sqlStatistics.
func (m *ConnectionPoolManager) SQLStatistics(alias string) (list []listeners.SQLStatistics, err error) {
	err = m.with(alias, func(e *entry) {
		if statistics := e.source.SQLStatistics(); statistics != nil {
			list = statistics.List()
		}
	})
	return list, err
}
