package manager

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/goproxool/proxool/definition"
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
