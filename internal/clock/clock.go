// Package clock tells the time for the price of an atomic load, which matters
// because reading the real clock costs more than the rest of a borrow.
package clock

import (
	"sync"
	"sync/atomic"
	"time"
)

// Tick is how far [Clock.Coarse] may lag.
const Tick = 10 * time.Millisecond

// Clock measures time since its creation. It runs a timer only for a tick after it was read.
type Clock struct {
	cached atomic.Int64 // zero when stale
	start  time.Time

	mu     sync.Mutex
	expire *time.Timer
}

// New returns a clock whose readings are all positive.
func New() *Clock { return &Clock{start: time.Now().Add(-time.Hour)} }

// Now reads the real clock.
func (c *Clock) Now() time.Duration { return time.Since(c.start) }

// Coarse returns a recent reading, which stays the same for a tick.
func (c *Clock) Coarse() time.Duration {
	if now := c.cached.Load(); now != 0 {
		return time.Duration(now)
	}
	return c.refresh()
}

func (c *Clock) refresh() time.Duration {
	now := c.Now()
	if !c.mu.TryLock() {
		return now // never make a borrower wait
	}
	defer c.mu.Unlock()
	c.cached.Store(int64(now))
	if c.expire == nil {
		c.expire = time.AfterFunc(Tick, func() { c.cached.Store(0) })
	} else {
		c.expire.Reset(Tick)
	}
	return now
}
