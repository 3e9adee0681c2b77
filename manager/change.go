package manager

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/dsn"
	"github.com/goproxool/proxool/internal/pool"
	"github.com/goproxool/proxool/internal/sqldriver"
)

// change is a set of definitions that takes effect whole or not at all.
type change struct {
	definition.Config
	// file, unless empty, is where they come from: they replace all that it defined before.
	file    string
	content []byte
	// since, unless nil, is the era that it is meant for.
	since *era
	// edit lets them replace definitions from anywhere, which stay their definer's.
	edit bool
}

// file is what a definition file last defined.
type file struct {
	aliases []string // of pools, templates and groups
	content []byte   // if it was read from a path
}

type budget struct {
	*pool.Budget
	limit int
	file  string
}

// apply checks a change, starts the new pools that must prove they can connect,
// and only then commits. Its caller has begun a change.
func (m *ConnectionPoolManager) apply(c change) error {
	if err := c.Validate(); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := m.checkLocked(&c); err != nil {
		return err
	}
	budgets := m.budgetsAfterLocked(&c)

	fresh := map[string]*entry{}
	for _, def := range c.Pools {
		if def.InitialSync && !def.IsTemplate() && m.replacedLocked(&c, def.Alias) == nil {
			fresh[def.Alias] = m.newEntryLocked(def, nil, budgets[def.Budget].Budget)
		}
	}
	if len(fresh) > 0 {
		c.since = m.era
		m.mu.Unlock()
		err := warmAll(c.since.ctx, fresh)
		m.mu.Lock()
		if err == nil {
			err = m.checkLocked(&c) // after a shutdown, or an inline DSN's taking an alias
		}
		if err != nil {
			for _, e := range fresh {
				e.retireLocked()
			}
			return err
		}
	}
	m.commitLocked(&c, budgets, fresh)
	return nil
}

var errShutDown = fmt.Errorf("proxool: the manager was shut down: %w", ErrClosed)

func warmAll(ctx context.Context, entries map[string]*entry) error {
	var wg sync.WaitGroup
	errs := make([]error, len(entries))
	for i, alias := range slices.Sorted(maps.Keys(entries)) {
		wg.Go(func() { errs[i] = entries[alias].warm(ctx) })
	}
	wg.Wait()
	return errors.Join(errs...)
}

// warm starts the pool, and waits for its initial connections.
func (e *entry) warm(ctx context.Context) error {
	e.start()
	def := e.source.Def()
	size := max(def.InitialSize, 1)
	rounds := (size + def.MaxDials - 1) / def.MaxDials
	ctx, cancel := context.WithTimeout(ctx, max(def.MaxWait, 0)+sqldriver.DialTime(def)*time.Duration(rounds+1))
	defer cancel()
	if err := e.source.Pool.Warm(ctx, size); err != nil {
		return aliasError(e.alias, fmt.Errorf("cannot start: %w", err))
	}
	return nil
}

// replacedLocked returns the live pool that c's definition of alias would change in place.
func (m *ConnectionPoolManager) replacedLocked(c *change, alias string) *entry {
	if e := m.entry(alias); e != nil && (e.family == nil || c.edit) {
		return e
	}
	return nil
}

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
			errs = append(errs, aliasError(alias, definedBy(file)))
		}
	}
	budgets, drivers := m.budgetsAfterLocked(c), sql.Drivers()
	defined := make(map[string]bool, len(c.Pools))
	for i := range c.Pools {
		def := &c.Pools[i]
		defined[def.Alias] = true
		claim(def.Alias, true)
		errs = append(errs, m.checkNamesLocked(def, budgets, drivers))
	}
	for _, alias := range slices.Sorted(maps.Keys(c.Groups)) {
		claim(alias, m.entry(alias) == nil)
		for _, member := range c.Groups[alias] {
			if !defined[member] && !m.survivesLocked(c, member) {
				errs = append(errs, fmt.Errorf("proxool: %w: group %q: no pool is called %q", definition.ErrInvalid, alias, member))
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
func (m *ConnectionPoolManager) checkNamesLocked(def *definition.Pool, budgets map[string]*budget, drivers []string) error {
	var errs []error
	missing := func(format string, args ...any) {
		errs = append(errs, aliasError(def.Alias, fmt.Errorf("%w: %s", definition.ErrInvalid, fmt.Sprintf(format, args...))))
	}
	if name, _ := dsn.Driver(def.Driver, def.URL); def.Connector == nil && !slices.Contains(drivers, name) {
		hint := "import its package"
		if name == dsn.SQLite {
			hint = `import _ "modernc.org/sqlite"`
		}
		missing("driver: %q is not registered with database/sql: %s", name, hint)
	}
	if budgets[def.Budget] == nil {
		missing("budget: there is none called %q", def.Budget)
	}
	for _, name := range def.Filters {
		if m.filters[name] == nil {
			missing("filters: none is registered as %q", name)
		}
	}
	return errors.Join(errs...)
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

// budgetsAfterLocked returns the budgets as c would leave them. The empty name stands for none.
func (m *ConnectionPoolManager) budgetsAfterLocked(c *change) map[string]*budget {
	after := map[string]*budget{"": {}}
	for name, b := range m.budgets {
		if b.file == "" || b.file != c.file {
			after[name] = b
		}
	}
	for name, limit := range c.Budgets {
		if old := m.budgets[name]; old != nil && name != "" {
			after[name] = &budget{old.Budget, limit, old.file}
		} else {
			after[name] = &budget{pool.NewBudget(name, limit), limit, c.file}
		}
	}
	return after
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

// commitLocked cannot fail. It adds before it removes, so that no alias that stays is ever missing.
func (m *ConnectionPoolManager) commitLocked(c *change, budgets map[string]*budget, fresh map[string]*entry) {
	m.afterShutdown = false
	m.budgets = budgets
	for name := range c.Budgets {
		budgets[name].SetLimit(budgets[name].limit)
	}
	defined := make(map[string]bool, len(c.Pools))
	for _, def := range c.Pools {
		defined[def.Alias] = true
		if def.IsTemplate() {
			m.defineFamilyLocked(def, c.file)
			continue
		}
		if e := m.replacedLocked(c, def.Alias); e != nil {
			e.redefineLocked(def, budgets[def.Budget].Budget)
			continue
		}
		e, displaced := fresh[def.Alias], m.entry(def.Alias)
		if e == nil {
			e = m.newEntryLocked(def, nil, budgets[def.Budget].Budget)
		}
		e.file = c.file
		if e.registerLocked(); displaced != nil {
			displaced.retireLocked()
		}
	}
	for alias, members := range c.Groups {
		defined[alias] = true
		m.defineGroupLocked(alias, members, c.file)
	}
	if c.file == "" {
		return
	}
	m.dropUnbudgetedLocked()
	if old := m.files[c.file]; old != nil {
		for _, alias := range old.aliases {
			if file, _ := m.definerLocked(alias); file == c.file && !defined[alias] {
				m.removeLocked(alias)
			}
		}
	}
	m.files[c.file] = &file{aliases: slices.Collect(maps.Keys(defined)), content: c.content}
}
