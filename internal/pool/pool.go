// Package pool lends and takes back connections: slots, waiters, budgets and
// counters. It knows no SQL and no database.
package pool

import (
	"context"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/goproxool/proxool/internal/clock"
	"github.com/goproxool/proxool/internal/events"
	"github.com/goproxool/proxool/listeners"
)

const forever = time.Duration(math.MaxInt64)

// A Resource is what a pool lends. Each method bounds its own wait, and is
// called with no lock held.
type Resource interface {
	// Test reports whether the resource still works.
	Test(context.Context) error
	// Restore makes it fit for the next borrower, or says why it must be closed.
	Restore(context.Context) (listeners.Reason, error)
	// Abort cuts short whatever it is doing. It may be called at any time, and does not block.
	Abort()
	// Close returns once the resource is gone.
	Close()
	// Activity says what it last did. It may be called at any time.
	Activity() string
	// AddCounters adds its own figures. It may be called at any time, under the lock too.
	AddCounters(*listeners.Totals)
}

// Limits are a pool's settings. Zero switches a setting off, except for the
// sizes, MaxWait, TrustFor and WriteOffAfter.
type Limits struct {
	MaxActive, MinIdle, MinTotal, MaxIdle, MaxDials int

	MaxWait time.Duration
	// MaxWaiters caps those who wait for another's connection; negative allows none.
	MaxWaiters int
	FailFast   bool

	// TrustFor is how long after use a connection is lent untested; negative is for ever.
	TrustFor     time.Duration
	TestOnReturn bool
	// WriteOffAfter frees the slot of a test, reset or close whose driver ignores every deadline.
	WriteOffAfter time.Duration

	MaxLifetime, Jitter time.Duration
	MaxUses             uint64

	// Precious connections hold the data itself, so they are never given up to save room.
	Precious bool
}

// Config is what a pool is made from.
type Config struct {
	Alias   string
	Dial    func(context.Context) (Resource, error)
	Planner Planner
	Clock   *clock.Clock
	Events  events.Emitter
	// Closed is called once, after Close, when the last connection is gone.
	Closed func()
}

// Bits of Pool.gate. Any of them sends a return through the lock.
const (
	gateShut = 1 << iota // waiters, suspension or closure: borrowers take the lock too
	gateTrim             // there may be too many connections
)

// Pool is a set of connections, with these invariants:
//
//  1. Dialling + idle + borrowed + closing never exceeds MaxActive, nor the
//     budget, except while shrinking to a new one.
//  2. A connection has one owner, decided by compare-and-swap on its state.
//  3. No I/O runs under the lock, nor in Borrow or Release: dials, tests, resets
//     and closes each get a goroutine, and outlive the borrower that caused them.
//  4. Waiters are served in order, by whichever connection is ready first.
type Pool struct {
	// Read by every borrow, and seldom written.
	gate   atomic.Uint32
	raced  atomic.Int64 // when two borrowers last reached for one connection
	hints  [stripes]atomic.Pointer[conn]
	clock  *clock.Clock
	events events.Emitter
	limits atomic.Pointer[Limits]
	conns  atomic.Pointer[[]*conn] // replaced under the lock, never changed
	budget atomic.Pointer[Budget]  // owns the lock; a pool with no budget has a private one

	traceAll   atomic.Bool // a leak had no call site, so record every one
	peakActive atomic.Int32

	alias    string
	dial     func(context.Context) (Resource, error)
	onClosed func()
	spare    sync.Pool // of *waiter

	returns atomic.Uint64 // orders idle connections by how recently they came back

	// Guarded by the budget's mutex.
	standing
	planner    Planner
	waiters    waitList
	dials      []*dial
	slots      int // dialling, open, closing and inheriting
	closing    int
	covering   int // tests and resets that will soon yield a connection
	testing    int // other tests: of idle connections that nobody asked for
	inheriting int // slots promised by connections that are closing in other pools
	warm       int // connections wanted at start, until reached
	generation int // dials begun in an earlier one are retired at birth
	retiredFor listeners.Reason
	lastID     uint64
	lastErr    error // of the latest dial
	failures   int
	dialTime   time.Duration // of the latest successful dial
	usedAt     time.Duration // the latest use that no open connection remembers
	probe      bool          // try a dial though nobody waits
	refusing   bool          // somebody was turned away since the last sweep
	started    bool
	suspended  bool
	closed     bool
	retry      *time.Timer
	changed    chan struct{} // closed at the next change, for Warm
	done       chan struct{}
	totals     listeners.Totals // less what open connections still carry
	peaks      Peaks
}

// New returns a pool that opens nothing until [Pool.Configure] and [Pool.Start].
func New(cfg Config) *Pool {
	p := &Pool{
		alias: cfg.Alias, dial: cfg.Dial, planner: cfg.Planner, clock: cfg.Clock, events: cfg.Events,
		onClosed: cfg.Closed, usedAt: cfg.Clock.Now(), done: make(chan struct{}),
	}
	p.limits.Store(new(Limits))
	p.conns.Store(new([]*conn))
	p.budget.Store(new(Budget))
	return p
}

// lock takes the mutex that p shares with the other pools of its budget.
func (p *Pool) lock() *Budget {
	for {
		b := p.budget.Load()
		b.mu.Lock()
		if p.budget.Load() == b {
			return b
		}
		b.mu.Unlock()
	}
}

// change runs f under the lock, and then acts on whatever f changed.
func (p *Pool) change(f func()) {
	b := p.lock()
	defer b.mu.Unlock()
	f()
	p.settleLocked()
}

// Settle serves waiters, closes what is over the limits and tops up the minimums.
func (p *Pool) Settle() { p.change(func() {}) }

// Start begins keeping the minimums, and opens size connections in the background.
func (p *Pool) Start(size int) {
	p.change(func() { p.started, p.warm = true, max(p.warm, size) })
}

// Warm waits until size connections are open. It returns the first dial error.
func (p *Pool) Warm(ctx context.Context, size int) error {
	var dialErrors uint64
	p.change(func() {
		p.started, p.warm, dialErrors = true, max(p.warm, size), p.totals.DialErrors
		p.warming++
	})
	defer p.change(func() { p.warming-- })
	for {
		b := p.lock()
		if p.changed == nil {
			p.changed = make(chan struct{})
		}
		changed, warm, closed, err := p.changed, p.warm == 0, p.closed, p.lastErr
		failed := p.totals.DialErrors > dialErrors && err != nil
		b.mu.Unlock()
		switch {
		case closed:
			return p.named(ErrClosed)
		case warm:
			return nil
		case failed:
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Configure changes the limits in place, and moves the pool to budget, which
// may be nil. Calls that move pools between budgets must not overlap.
func (p *Pool) Configure(limits Limits, budget *Budget) {
	if from := p.budget.Load(); budget != from && (budget != nil || from.name != "") {
		p.moveTo(budget)
	}
	p.change(func() {
		p.limits.Store(&limits)
		for _, c := range *p.conns.Load() {
			c.renew(&limits)
			c.plainTill.Store(0)
		}
		p.forgetHints()
	})
}

// Suspend makes borrowers wait, or ends that. Borrowed connections work on.
func (p *Pool) Suspend(on bool) { p.change(func() { p.suspended = on }) }

// Probe asks for a dial, within the backoff, to learn whether the database is back.
func (p *Pool) Probe() { p.change(func() { p.probe = true }) }

// Retire closes every connection: idle ones now, the others when they come
// back. With force it takes those from their borrowers, and says whose they were.
func (p *Pool) Retire(reason listeners.Reason, force bool) []listeners.Holder {
	var conns []*conn
	p.change(func() {
		p.generation++
		p.retiredFor = reason
		if reason == listeners.ReasonRedefined {
			p.lastErr = nil // that was another database, or another login
			p.planner.Dialled(true)
		}
		conns = *p.conns.Load()
		for _, c := range conns {
			p.condemnLocked(c, reason)
		}
	})
	var taken []listeners.Holder
	if force {
		for _, c := range conns {
			if holder, ok := c.revoke(c.state.Load(), reason); ok {
				taken = append(taken, holder)
			}
		}
	}
	return taken
}

// Recycle replaces every connection that can be spared, each when it is not in use.
func (p *Pool) Recycle() {
	if !p.limits.Load().Precious {
		p.Retire(listeners.ReasonRecycled, false)
	}
}

// Evict is Retire for one connection. It reports whether there is one with that id.
func (p *Pool) Evict(id uint64, force bool) bool {
	conns := *p.conns.Load()
	i := slices.IndexFunc(conns, func(c *conn) bool { return c.id == id })
	if i < 0 {
		return false
	}
	p.change(func() { p.condemnLocked(conns[i], listeners.ReasonEvicted) })
	if force {
		conns[i].revoke(conns[i].state.Load(), listeners.ReasonEvicted)
	}
	return true
}

// Close turns borrowers away, and closes each connection as it comes back.
func (p *Pool) Close() {
	p.change(func() {
		p.closed = true
		for _, d := range p.dials {
			d.cancel()
		}
		for _, c := range *p.conns.Load() {
			p.condemnLocked(c, listeners.ReasonPoolClosed)
		}
		for p.waiters.head != nil {
			p.wakeLocked(p.waiters.head, p.named(ErrClosed))
		}
	})
}

// Done is closed when the pool is closed and its last connection is gone.
func (p *Pool) Done() <-chan struct{} { return p.done }
