package manager

import (
	"context"
	"database/sql"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/goproxool/proxool/definition"
)

// A Resolver looks up the definition of an alias that nothing else has, in a
// catalogue say. The alias may come from a request. For one that the catalogue
// lacks it should return [ErrUnknownAlias].
type Resolver func(ctx context.Context, alias string) (definition.Pool, error)

// ResolvedPools is the [Snapshot.Template] of the pools that a resolver defined.
const ResolvedPools = "(resolver)"

const (
	resolveTimeout = 10 * time.Second
	failureKeptFor = time.Second
	maxQuestions   = 1024 // under way, and failures kept
)

// SetResolver sets the function that defines pools on their first use, or with
// nil unsets it. It is called once however many callers race for an alias, with
// ten seconds to answer; a failure is remembered for one second. Its pools are
// capped and dropped as a template's are.
func (m *ConnectionPoolManager) SetResolver(resolve Resolver) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if resolve == nil {
		m.catalog = nil
		return
	}
	if m.resolved == nil {
		m.resolved = &family{name: ResolvedPools, members: map[*entry]bool{}}
	}
	m.afterShutdown = false
	m.catalog = &catalog{m: m, resolve: resolve, asking: map[string]*question{}}
	m.catalog.failed, _ = simplelru.NewLRU[string, *question](maxQuestions, nil)
}

// catalog is a resolver and its recent calls. The manager's mu guards it.
type catalog struct {
	m       *ConnectionPoolManager
	resolve Resolver
	asking  map[string]*question
	failed  *simplelru.LRU[string, *question]
	running atomic.Int32 // calls, those left behind included
}

// question is one call of a resolver.
type question struct {
	answered chan struct{}
	target   any
	err      error
	at       time.Time
}

func (c *catalog) askLocked(alias string) (*question, error) {
	if q := c.asking[alias]; q != nil {
		return q, nil
	}
	if q, ok := c.failed.Get(alias); ok && time.Since(q.at) < failureKeptFor {
		return q, nil
	}
	// Only what could be a pool's alias is put to the resolver.
	if def, err := definition.ParseDSN(alias); err != nil || def.Alias != alias || def.IsTemplate() {
		return nil, c.m.unknownLocked(alias)
	}
	if c.running.Load() >= maxQuestions {
		return nil, aliasError(alias, fmt.Errorf("%w are being resolved", ErrTooManyPools))
	}
	q, present := &question{answered: make(chan struct{})}, c.m.era
	c.asking[alias] = q
	c.running.Add(1)
	// The answer outlives the caller that asked, as a dial does.
	present.background.Go(func() {
		defer close(q.answered)
		def, err := c.call(present.ctx, alias)
		c.m.mu.Lock()
		defer c.m.mu.Unlock()
		if c.m.era != present {
			err = errShutDown
		} else if err == nil {
			q.target, err = c.adoptLocked(def)
		}
		delete(c.asking, alias)
		if q.err, q.at = err, time.Now(); err != nil {
			c.failed.Add(alias, q)
		}
	})
	return q, nil
}

// call runs the resolver where it can be left behind, should it ignore its context.
func (c *catalog) call(ctx context.Context, alias string) (def definition.Pool, err error) {
	ctx, cancel := context.WithTimeout(ctx, resolveTimeout)
	defer cancel()
	var answer definition.Pool
	done := make(chan error, 1)
	go func() {
		defer c.running.Add(-1)
		defer func() {
			if r := recover(); r != nil {
				done <- fmt.Errorf("panic: %v", r)
			}
		}()
		var err error
		answer, err = c.resolve(ctx, alias)
		done <- err
	}()
	select {
	case err = <-done:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		return def, aliasError(alias, fmt.Errorf("resolver: %w", err))
	}
	def = answer.Clone()
	def.Alias = alias
	return def, def.Validate()
}

func (c *catalog) adoptLocked(def definition.Pool) (any, error) {
	if target, ok := c.m.aliases.Load(def.Alias); ok {
		return target, nil
	}
	if f := c.m.familyLocked(def.Alias); f != nil { // defined while the resolver ran
		return c.m.instantiateLocked(f, def.Alias)
	}
	if err := c.m.checkNamesLocked(new(change), &def, c.m.budgets, sql.Drivers()); err != nil {
		return nil, err
	}
	return c.m.adoptLocked(c.m.resolved, def)
}

func (q *question) await(ctx context.Context) (any, error) {
	select {
	case <-q.answered:
		return q.target, q.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// dropUnbudgetedLocked drops the resolver's pools whose budget is gone. Left
// alone they would keep its cap for themselves, beside any later one of that name.
func (m *ConnectionPoolManager) dropUnbudgetedLocked() {
	if m.resolved == nil {
		return
	}
	for e := range m.resolved.members {
		if m.budgets[e.given.Budget] == nil {
			e.retireLocked()
		}
	}
}
