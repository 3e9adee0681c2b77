package manager

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/dsn"
)

func (m *ConnectionPoolManager) entry(alias string) *entry {
	target, _ := m.aliases.Load(alias)
	e, _ := target.(*entry)
	return e
}

func (m *ConnectionPoolManager) group(alias string) *group {
	target, _ := m.aliases.Load(alias)
	g, _ := target.(*group)
	return g
}

// resolve returns the *entry or *group that alias stands for, making the pool
// if a template or the resolver can. It takes no lock if there already is one.
func (m *ConnectionPoolManager) resolve(ctx context.Context, alias string) (any, error) {
	if target, ok := m.aliases.Load(alias); ok {
		return target, nil
	}
	m.mu.Lock()
	if target, ok := m.aliases.Load(alias); ok {
		m.mu.Unlock()
		return target, nil
	}
	if f := m.familyLocked(alias); f != nil {
		defer m.mu.Unlock()
		return m.instantiateLocked(f, alias)
	}
	if c := m.catalog; c != nil {
		q, err := c.askLocked(alias)
		m.mu.Unlock()
		if err != nil {
			return nil, err
		}
		return q.await(ctx)
	}
	defer m.mu.Unlock()
	return nil, m.unknownLocked(alias)
}

// defineInline registers the pool that a DSN spells out, or checks that it is the one registered.
func (m *ConnectionPoolManager) defineInline(def definition.Pool, since *era) error {
	if err := def.Validate(); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	switch e := m.entry(def.Alias); {
	case m.era != since:
		return errShutDown
	case def.IsTemplate():
		return aliasError(def.Alias, fmt.Errorf("%w: a DSN cannot define a template", definition.ErrInvalid))
	case e != nil && e.family == nil:
		if name, _ := dsn.Driver(def.Driver, def.URL); e.given.URL != def.URL || e.source.Def().Driver != name {
			return aliasError(def.Alias, fmt.Errorf("%w with another driver or URL", ErrAliasInUse))
		}
		return nil
	case m.familyLocked(def.Alias) != nil || m.familyLocked(def.Alias+":"+def.URL) != nil || m.catalog != nil:
		// The alias may come from a request, and with it the rest of the DSN.
		return aliasError(def.Alias, fmt.Errorf("%w by a template or the resolver, so a DSN cannot define it", ErrAliasInUse))
	}
	c := change{Config: definition.Config{Pools: []definition.Pool{def}}}
	if err := m.checkLocked(&c); err != nil {
		return err
	}
	m.commitLocked(&c, m.budgets, nil)
	return nil
}

// pool returns the registered pool with alias, for the operations that need one.
func (m *ConnectionPoolManager) pool(alias string) (*entry, error) {
	if err := m.loadEnvironment(); err != nil {
		return nil, err
	}
	if e := m.entry(alias); e != nil {
		return e, nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return nil, m.notAPoolLocked(alias)
}

func (m *ConnectionPoolManager) notAPoolLocked(alias string) error {
	switch {
	case m.group(alias) != nil:
		return fmt.Errorf("proxool: %w: %q is a group, not a pool", ErrUnknownAlias, alias)
	case m.families[alias] != nil:
		return fmt.Errorf("proxool: %w: %q is a template, not a pool", ErrUnknownAlias, alias)
	case m.familyLocked(alias) != nil:
		return fmt.Errorf("proxool: %w: the template %q has no such pool in use now", ErrUnknownAlias, m.familyLocked(alias).name)
	}
	return m.unknownLocked(alias)
}

func (m *ConnectionPoolManager) unknownLocked(alias string) error {
	if m.afterShutdown {
		return errShutDown
	}
	err := &unknownAliasError{alias: alias, m: m}
	for template := range m.families {
		err.templates = append(err.templates, template)
	}
	return err
}

// unknownAliasError ranks the known aliases only if its text is asked for, and never under a lock.
type unknownAliasError struct {
	alias     string
	m         *ConnectionPoolManager
	templates []string
}

func (e *unknownAliasError) Unwrap() error { return ErrUnknownAlias }

func (e *unknownAliasError) Error() string {
	const most, longest = 8, 64
	// What follows a colon may be the rest of a URL, password and all.
	asked, _, _ := strings.Cut(dsn.Mask(e.alias[:min(len(e.alias), 1024)]), ":")
	asked = fmt.Sprintf("%.*s", longest, asked)
	type candidate struct {
		alias    string
		distance int
	}
	var known []candidate
	for _, alias := range append(e.m.registered(), e.templates...) {
		known = append(known, candidate{alias, levenshtein.ComputeDistance(strings.ToLower(asked), strings.ToLower(alias))})
	}
	slices.SortFunc(known, func(a, b candidate) int { return cmp.Or(a.distance-b.distance, strings.Compare(a.alias, b.alias)) })

	text := fmt.Sprintf("proxool: %v %q", ErrUnknownAlias, asked)
	if len(known) == 0 {
		return text + ": no pool is defined; load a file, set PROXOOL_CONFIG or register one"
	}
	names := make([]string, min(len(known), most))
	for i := range names {
		names[i] = fmt.Sprintf("%q", known[i].alias)
	}
	if text += "; known: " + strings.Join(names, ", "); len(known) > most {
		text += fmt.Sprintf(" and %d more", len(known)-most)
	}
	return text
}

func (m *ConnectionPoolManager) registered() (aliases []string) {
	for alias := range m.aliases.Range {
		aliases = append(aliases, alias.(string))
	}
	return aliases
}
