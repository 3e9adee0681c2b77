package manager

import (
	"context"
	"maps"
	"slices"

	"github.com/goproxool/proxool/definition"
)

// Register adds a pool or a template. It dials nothing, unless the definition sets InitialSync.
func (m *ConnectionPoolManager) Register(def definition.Pool) error {
	return m.define(change{Config: definition.Config{Pools: []definition.Pool{def.Clone()}}})
}

// Redefine replaces the whole definition of a pool or template: settings left
// out return to their defaults. To change one setting, use Update. Sizes and timeouts apply at once. After a change
// of URL, login or session set-up, connections are replaced as they come back.
func (m *ConnectionPoolManager) Redefine(def definition.Pool) error {
	return m.Update(def.Alias, func(old *definition.Pool) { *old = def })
}

// Update is [ConnectionPoolManager.Redefine] for some settings: edit gets the
// definition as it was given, and changes what it likes but the alias. It must
// not itself change definitions.
func (m *ConnectionPoolManager) Update(alias string, edit func(*definition.Pool)) error {
	if err := m.loadEnvironment(); err != nil {
		return err
	}
	defer m.beginChange()()
	m.mu.Lock()
	def, err := m.givenLocked(alias)
	m.mu.Unlock()
	if err != nil {
		return err
	}
	edit(&def)
	def.Alias = alias
	return m.apply(change{Config: definition.Config{Pools: []definition.Pool{def.Clone()}}, edit: true})
}

func (m *ConnectionPoolManager) givenLocked(alias string) (definition.Pool, error) {
	if f := m.families[alias]; f != nil {
		return f.template.Clone(), nil
	}
	if e := m.entry(alias); e != nil {
		return e.given.Clone(), nil
	}
	return definition.Pool{}, m.notAPoolLocked(alias)
}

// SetBudget creates or resizes a cap on the connections of all pools that name it.
func (m *ConnectionPoolManager) SetBudget(name string, limit int) error {
	return m.define(change{Config: definition.Config{Budgets: map[string]int{name: limit}}, edit: true})
}

// SetGroup creates or changes an alias whose borrows are spread over other
// pools, least busy first, passing over those that are down.
func (m *ConnectionPoolManager) SetGroup(alias string, members ...string) error {
	return m.define(change{Config: definition.Config{Groups: map[string][]string{alias: slices.Clone(members)}}, edit: true})
}

func (m *ConnectionPoolManager) define(c change) error {
	defer m.beginChange()()
	return m.apply(c)
}

// Remove unregisters a pool, a template with its pools, or a group. It drains as
// [ConnectionPoolManager.Shutdown] does.
func (m *ConnectionPoolManager) Remove(ctx context.Context, alias string) error {
	if err := m.loadEnvironment(); err != nil {
		return err
	}
	end := m.beginChange()
	m.mu.Lock()
	entries, ok := m.removeLocked(alias)
	var err error
	if !ok {
		err = m.unknownLocked(alias)
	}
	m.mu.Unlock()
	end()
	if err != nil {
		return err
	}
	return drain(ctx, entries)
}

func (m *ConnectionPoolManager) removeLocked(alias string) (retired []*entry, ok bool) {
	if f := m.families[alias]; f != nil {
		delete(m.families, alias)
		retired, ok = slices.Collect(maps.Keys(f.members)), true
	} else if e := m.entry(alias); e != nil {
		retired, ok = []*entry{e}, true
	} else {
		_, ok = m.aliases.LoadAndDelete(alias)
	}
	for _, e := range retired {
		e.retireLocked()
	}
	return retired, ok
}
