// Package sqldriver runs calls on borrowed connections: directly through a
// [Lease], and for database/sql through a handle that borrows when it is used.
package sqldriver

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/clock"
	"github.com/goproxool/proxool/internal/events"
	"github.com/goproxool/proxool/internal/monitor"
	"github.com/goproxool/proxool/internal/pool"
	"github.com/goproxool/proxool/internal/session"
	"github.com/goproxool/proxool/internal/sqltext"
	"github.com/goproxool/proxool/listeners"
)

// Settings are what a source is configured with.
type Settings struct {
	// Def is an effective definition, and is not changed afterwards.
	Def     *definition.Pool
	Budget  *pool.Budget
	Filters []listeners.Filter
}

// Source is a pool of sessions, with the filters that its calls pass through.
type Source struct {
	Pool    *pool.Pool
	Events  events.Emitter
	setup   atomic.Pointer[setup]
	factory *session.Factory
	clock   *clock.Clock
	syntax  atomic.Uint32 // of the latest session
	warned  atomic.Uint32
}

// setup is what follows from one Settings.
type setup struct {
	def        *definition.Pool
	own        []listeners.Filter // the program's, which alone see dials and borrows
	all        []listeners.Filter
	filtered   bool // there is work for all even if nobody listens
	statistics *monitor.Statistics
}

// NewSource returns a source that opens nothing until its pool is started. It calls closed after the pool has closed.
func NewSource(settings Settings, planner pool.Planner, clk *clock.Clock, emitter events.Emitter, closed func()) *Source {
	s := &Source{Events: emitter, clock: clk}
	s.factory = session.NewFactory(settings.Def, clk, owner{s})
	s.Pool = pool.New(pool.Config{
		Alias: settings.Def.Alias, Dial: s.dial, Planner: planner, Clock: clk, Events: emitter,
		Closed: func() {
			s.factory.Close()
			closed()
		},
	})
	s.setup.Store(new(setup))
	s.Configure(settings)
	return s
}

// Configure applies new settings in place. Calls must not overlap.
func (s *Source) Configure(settings Settings) {
	def := settings.Def
	next := &setup{def: def, own: settings.Filters, all: settings.Filters[:len(settings.Filters):len(settings.Filters)]}
	if def.SQLStatistics {
		if next.statistics = s.setup.Load().statistics; next.statistics == nil {
			next.statistics = monitor.NewStatistics(s.classify)
		}
		next.statistics.Resize(def.MaxSQLStatistics)
		next.all = append(next.all, next.statistics)
	}
	next.filtered = len(next.all) > 0 || def.SlowQuery > 0 || def.SlowTransaction > 0
	next.all = append(next.all, &monitor.Reporter{Def: def, Events: &s.Events, Classify: s.classify})
	s.setup.Store(next)

	outdated := s.factory.Configure(def)
	s.Pool.Configure(limits(def), settings.Budget)
	if outdated {
		s.Pool.Retire(listeners.ReasonRedefined, false)
	}
}

func limits(def *definition.Pool) pool.Limits {
	l := pool.Limits{
		MaxActive: def.MaxActive, MinIdle: def.MinIdle, MinTotal: def.MinTotal, MaxIdle: max(def.MaxIdle, 0), MaxDials: def.MaxDials,
		MaxWait: def.MaxWait, MaxWaiters: max(def.MaxWaiters, 0), FailFast: def.FailFast,
		TrustFor: max(def.ValidationInterval, 0), TestOnReturn: def.TestOnReturn,
		WriteOffAfter: def.ConnectTimeout + 2*def.ValidationTimeout,
		MaxLifetime:   max(def.MaxLifetime, 0), Jitter: max(def.LifetimeJitter, 0), MaxUses: uint64(max(def.MaxUses, 0)),
	}
	l.Precious, _ = session.InMemory(def)
	if def.TestOnBorrow == definition.Off {
		l.TrustFor = -1
	}
	if def.MaxWait == definition.Never {
		l.MaxWaiters, l.MaxWait = -1, def.ValidationTimeout+DialTime(def)
	}
	return l
}

// DialTime returns the longest that one dial can take.
func DialTime(def *definition.Pool) time.Duration {
	return def.ConnectTimeout * time.Duration(1+len(def.FallbackURLs))
}

// Def returns the effective definition.
func (s *Source) Def() *definition.Pool { return s.setup.Load().def }

// SQLStatistics returns nil unless the definition asks for them.
func (s *Source) SQLStatistics() *monitor.Statistics { return s.setup.Load().statistics }

// CacheOff says why statements are not kept, or is empty if they are.
func (s *Source) CacheOff() string { return s.factory.CacheOff() }

func (s *Source) classify(sql string) *sqltext.Text {
	return sqltext.Of(sqltext.Syntax(s.syntax.Load()), sql)
}

// connection is what the pool lends.
type connection struct {
	*session.Session
	source *Source
	// replaced leads the copies of a lease, which is a value, to the connection that took this one's place.
	replaced atomic.Pointer[replacement]
}

type replacement struct{ old, new pool.Lease }

func (s *Source) dial(ctx context.Context) (_ pool.Resource, err error) {
	rejected := true // if a filter refuses
	c := &connection{source: s}
	defer func() {
		if c.Session != nil && err != nil {
			c.Close()
		}
	}()
	err = errFilterPanicked // unless it returns
	err = s.around(ctx, s.setup.Load().own, listeners.Call{Op: listeners.OpDial}, func(ctx context.Context, _ *listeners.Call) (err error) {
		c.Session, rejected, err = s.factory.Open(ctx)
		return err
	})
	switch {
	case err == nil:
		s.syntax.Store(uint32(c.Syntax()))
		return c, nil
	case rejected:
		return nil, &pool.Rejected{Err: err}
	}
	return nil, err
}

var errFilterPanicked = errors.New("proxool: a filter panicked")

// Borrow lends a connection. With ifUp it gives up as soon as the database looks unreachable.
func (s *Source) Borrow(ctx context.Context, ifUp bool) (pool.Lease, error) {
	if filters := s.setup.Load().own; filters != nil {
		return s.borrowFiltered(ctx, filters, ifUp)
	}
	return s.Pool.Borrow(ctx, ifUp)
}

func (s *Source) borrowFiltered(ctx context.Context, filters []listeners.Filter, ifUp bool) (lease pool.Lease, err error) {
	defer func() {
		if err != nil {
			lease.Release()
		}
	}()
	err = errFilterPanicked // unless it returns
	err = s.around(ctx, filters, listeners.Call{Op: listeners.OpBorrow}, func(ctx context.Context, call *listeners.Call) (err error) {
		if lease, err = s.Pool.Borrow(ctx, ifUp); err == nil {
			call.ConnID = lease.ID()
		}
		return err
	})
	return lease, err
}

// The warnings that a source gives once.
const (
	warnLone = 1 << iota
	warnWrapper
	warnTest
	warnPragma
)

func (s *Source) warn(which uint32, message string) {
	if s.warned.Or(which)&which == 0 {
		s.Events.Emit(listeners.Warning{Header: s.Events.Header(), Message: message})
	}
}

// owner is a source as its sessions see it.
type owner struct{ *Source }

func (o owner) Suspect()    { o.Pool.Suspect() }
func (o owner) FailedOver() { o.Pool.Retire(listeners.ReasonFailover, false) }

func (o owner) BadTest(err error) {
	o.warn(warnTest, "validationQuery fails, so each connection that is tested is closed: "+err.Error())
}

// spareWait is how long a pool with a budget would rather wait than exceed it.
const spareWait = time.Second

func (o owner) WithSpare(ctx context.Context, f func(*session.Session)) bool {
	lease, ok := o.Pool.TryBorrow()
	if def := o.Def(); !ok && def.Budget != "" && def.MaxActive > 1 {
		ctx, cancel := context.WithTimeout(ctx, spareWait)
		defer cancel()
		var err error
		lease, err = o.Pool.Borrow(ctx, false)
		ok = err == nil
	}
	if !ok {
		return false
	}
	defer lease.Release()
	return visit(lease, func(c *connection, _ bool) error {
		f(c.Session)
		return nil
	}) == nil
}
