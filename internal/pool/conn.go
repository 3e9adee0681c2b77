package pool

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/goproxool/proxool/internal/clock"
	"github.com/goproxool/proxool/listeners"
)

// A connection's state is one word: its phase, flags, and how often it has been
// lent. That count tells one borrow from the next, so a stale lease never matches.
const (
	idle     = 0
	borrowed = 1
	reserved = 2 // by the pool, to test, reset or hand over
	gone     = 3
	phase    = 3

	inCall  = 1 << 2 // the borrower is inside the resource
	touched = 1 << 3 // the borrower has used it
	soiled  = 1 << 4 // it needs Restore
	doomed  = 1 << 5 // close it when it comes back
	traced  = 1 << 6 // this borrow's start and call site are recorded
	leaked  = 1 << 7 // this borrow was reported as a leak

	revoked = 1 << 8 // it was taken from its borrower

	useShift = 9
	oneUse   = 1 << useShift
	flags    = oneUse - 1 - phase
)

// Recording a borrow's call site costs far more than the borrow. So a connection
// earns the right to a few with each tick of the clock, and can save some up.
// When it has none left, only a sample of its borrows is timed.
const (
	sitesPerTick = 16
	maxSites     = 256
	sampleEvery  = 1024
)

// conn is one connection's slot. It is never reused for another.
type conn struct {
	state     atomic.Uint64
	tick      atomic.Int64  // coarse time of the latest borrow
	traceTick atomic.Int64  // the same, of the latest traced borrow
	goodUntil atomic.Int64  // it is lent untested before this time
	plainTill atomic.Uint64 // borrows before this one are not traced
	order     atomic.Uint64 // higher came back later
	activeAt  atomic.Int64  // coarse time of the borrower's latest call

	pool     *Pool
	resource Resource
	id       uint64
	born     time.Duration
	jitter   float64 // the share of Limits.Jitter that shortens its life

	restedAt atomic.Int64 // when it last came back
	soundAt  atomic.Int64 // when it was last known to work

	// Guarded by the pool's lock.
	reason listeners.Reason // why it is doomed or closing
	cause  error
	heir   *Pool // gets the slot when it is closed

	mu        sync.Mutex // contended only by snapshots
	sites     int        // call sites that it may yet record
	tracedUse uint64     // the borrow that the next three describe
	lentAt    time.Duration
	depth     int
	stack     [24]uintptr
	hold      listeners.Histogram
	sample    time.Duration // the latest short hold that was timed, which stands for those that are not
}

func uses(state uint64) uint64 { return state >> useShift }

// moved returns state in another phase, with only the doom kept of its flags.
func moved(state, to uint64) uint64 { return state&^(phase|flags&^doomed) | to }

// take lends a connection that was in state. The time goes first, so that a
// sweep never sees a new borrow with an old one's age.
func (c *conn) take(state uint64, now time.Duration) bool {
	if c.tick.Load() != int64(now) {
		c.tick.Store(int64(now))
	}
	return c.state.CompareAndSwap(state, state&^phase+oneUse+borrowed)
}

// claim moves an idle connection to another phase.
func (c *conn) claim(to uint64) bool {
	s := c.state.Load()
	return s&phase == idle && c.state.CompareAndSwap(s, moved(s, to))
}

func (c *conn) expiry(limits *Limits) time.Duration {
	if limits.MaxLifetime == 0 {
		return forever
	}
	return c.born + limits.MaxLifetime - time.Duration(c.jitter*float64(limits.Jitter))
}

// renew works out goodUntil again, after a use, a test or a change of limits.
func (c *conn) renew(limits *Limits) {
	until := c.expiry(limits)
	switch {
	case limits.TrustFor == 0:
		until = 0
	case limits.TrustFor > 0:
		until = min(until, time.Duration(c.soundAt.Load())+limits.TrustFor)
	}
	c.goodUntil.Store(int64(until))
}

// trace records the start of a borrow, and decides how many after it go unrecorded.
func (c *conn) trace(use uint64, tick time.Duration) {
	p := c.pool
	limits := p.limits.Load()
	c.mu.Lock()
	defer c.mu.Unlock()
	if use > c.tracedUse {
		c.hold.Observe(c.sample, use-c.tracedUse-1)
	}
	if since := tick - time.Duration(c.traceTick.Swap(int64(tick))); since > 0 {
		c.sites = int(min(time.Duration(c.sites)+sitesPerTick*since/clock.Tick, maxSites))
	}
	var plainTill uint64
	c.depth = 0
	if c.sites > 0 || p.traceAll.Load() {
		c.sites, c.depth = max(c.sites-1, 0), runtime.Callers(4, c.stack[:])
	} else if !limits.TestOnReturn {
		plainTill = use + sampleEvery
		if limits.MaxUses > 0 {
			plainTill = min(plainTill, limits.MaxUses)
		}
	}
	c.plainTill.Store(plainTill)
	c.tracedUse, c.lentAt = use, p.clock.Now()
	c.state.Or(traced)
}
