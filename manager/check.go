package manager

import (
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/dsn"
	"github.com/goproxool/proxool/internal/session"
)

// definerLocked returns who has defined alias. A pool made on demand gives way to any definition.
func (m *ConnectionPoolManager) definerLocked(alias string) (file string, defined bool) {
	if f := m.families[alias]; f != nil {
		return f.file, true
	}
	switch target, _ := m.aliases.Load(alias); target := target.(type) {
	case *entry:
		return target.file, target.family == nil
	case *group:
		return target.file, true
	}
	return "", false
}

func definedBy(file string) error {
	if file == "" {
		return fmt.Errorf("%w by the program", ErrAliasInUse)
	}
	return fmt.Errorf("%w in %s", ErrAliasInUse, file)
}

// checkLocked finds what is wrong with c given all that is already defined.
func (m *ConnectionPoolManager) checkLocked(c *change) error {
	if c.since != nil && c.since != m.era {
		return errShutDown
	}
	var errs []error
	claim := func(alias string, sameKind bool) {
		if file, defined := m.definerLocked(alias); defined && (file != c.file || file == "") && (!c.edit || !sameKind) {
			errs = append(errs, c.locate(alias, "", aliasError(alias, definedBy(file))))
		}
	}
	budgets, drivers := m.budgetsAfterLocked(c), sql.Drivers()
	defined := make(map[string]bool, len(c.Pools))
	for i := range c.Pools {
		def := &c.Pools[i]
		defined[def.Alias] = true
		claim(def.Alias, true)
		errs = append(errs, m.checkNamesLocked(c, def, budgets, drivers), m.checkMemoryLocked(c, def))
	}
	for _, alias := range slices.Sorted(maps.Keys(c.Groups)) {
		claim(alias, m.entry(alias) == nil)
		for _, member := range c.Groups[alias] {
			if !defined[member] && !m.survivesLocked(c, member) {
				errs = append(errs, c.locate(alias, "", fmt.Errorf("proxool: %w: group %q: no pool is called %q", definition.ErrInvalid, alias, member)))
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Budgets)) {
		if b := m.budgets[name]; b != nil && b.file != c.file && !c.edit {
			errs = append(errs, fmt.Errorf("proxool: budget %q: %w", name, definedBy(b.file)))
		}
	}
	return errors.Join(append(errs, m.checkBudgetsLocked(c, budgets, defined))...)
}

// checkNamesLocked finds what a definition names that does not exist.
func (m *ConnectionPoolManager) checkNamesLocked(c *change, def *definition.Pool, budgets map[string]*budget, drivers []string) error {
	var errs []error
	missing := func(key, format string, args ...any) {
		err := fmt.Errorf("%w: %s: %s", definition.ErrInvalid, key, fmt.Sprintf(format, args...))
		errs = append(errs, c.locate(def.Alias, key, aliasError(def.Alias, err)))
	}
	if name, _ := dsn.Driver(def.Driver, def.URL); def.Connector == nil && !slices.Contains(drivers, name) {
		hint := "import its package"
		if name == dsn.SQLite {
			hint = `import _ "modernc.org/sqlite"`
		}
		missing("driver", "%q is not registered with database/sql: %s", name, hint)
	}
	if budgets[def.Budget] == nil {
		missing("budget", "there is none called %q", def.Budget)
	}
	for _, name := range def.Filters {
		if m.filters[name] == nil {
			missing("filters", "none is registered as %q", name)
		}
	}
	return errors.Join(errs...)
}

// checkMemoryLocked refuses a change that only new connections would get, where those would lose the database.
func (m *ConnectionPoolManager) checkMemoryLocked(c *change, def *definition.Pool) error {
	e := m.replacedLocked(c, def.Alias)
	if e == nil || !e.started.Load() || e.given.URL != def.URL ||
		e.given.ReadOnly == def.ReadOnly && slices.Equal(e.given.InitSQL, def.InitSQL) && maps.Equal(e.given.Options, def.Options) {
		return nil
	}
	if memory, _ := session.InMemory(e.source.Def()); !memory {
		return nil
	}
	return c.locate(def.Alias, "", aliasError(def.Alias, fmt.Errorf(
		"%w: initSQL, readOnly and options cannot change while an in-memory database is in use", definition.ErrInvalid)))
}

// locate puts the file and line before err, if they are known.
func (c *change) locate(alias, setting string, err error) error {
	if where := c.Where(alias, setting); where != "" {
		return fmt.Errorf("%s: %w", where, err)
	}
	return err
}

// survivesLocked reports whether alias, which c does not define, will stand for a pool afterwards.
func (m *ConnectionPoolManager) survivesLocked(c *change, alias string) bool {
	stays := func(file string) bool { return file == "" || file != c.file }
	if e := m.entry(alias); e != nil && e.family == nil {
		return stays(e.file)
	}
	if _, isGroup := c.Groups[alias]; isGroup || m.group(alias) != nil {
		return false
	}
	f := m.familyLocked(alias)
	return m.catalog != nil || f != nil && stays(f.file) ||
		slices.ContainsFunc(c.Pools, func(def definition.Pool) bool { return def.IsTemplate() && def.Covers(alias) })
}

// checkBudgetsLocked makes sure that the pools which c leaves alone keep their
// budgets, and that the minimums of all fit.
func (m *ConnectionPoolManager) checkBudgetsLocked(c *change, budgets map[string]*budget, defined map[string]bool) error {
	var errs []error
	minimums := map[string]int{}
	count := func(def *definition.Pool) {
		if need := max(def.MinIdle, def.MinTotal); def.Budget != "" && need > 0 {
			minimums[def.Budget] += need
		}
	}
	for i := range c.Pools {
		count(&c.Pools[i])
	}
	if len(minimums) == 0 && len(c.Budgets) == 0 && c.file == "" {
		return nil // so that registering pools one by one takes linear time
	}
	other := func(def *definition.Pool, file string) {
		if defined[def.Alias] || file != "" && file == c.file {
			return
		}
		if count(def); budgets[def.Budget] == nil {
			errs = append(errs, aliasError(def.Alias, fmt.Errorf("%w: budget: %q is still in use", definition.ErrInvalid, def.Budget)))
		}
	}
	for _, f := range m.families {
		other(&f.template, f.file)
	}
	for e := range m.living {
		if e.registered && !e.retired && e.family == nil {
			other(&e.given, e.file)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(minimums)) {
		if b := budgets[name]; b != nil && minimums[name] > b.limit {
			errs = append(errs, fmt.Errorf("proxool: %w: budget %q: its pools' minimums add up to %d, above its %d",
				definition.ErrInvalid, name, minimums[name], b.limit))
		}
	}
	return errors.Join(errs...)
}
