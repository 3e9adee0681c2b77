package pool

import (
	"runtime"
	"time"

	"github.com/goproxool/proxool/internal/clock"
	"github.com/goproxool/proxool/listeners"
)

// A Lease is the right to use one connection until Release. It is a value, and
// every copy of it is spent at once.
type Lease struct {
	c     *conn
	token uint64 // the borrow's number, over the stripe of its hint
}

func (l Lease) owns(state uint64) bool {
	return state&phase == borrowed && uses(state) == uses(l.token)
}

// Resource returns what was lent, or nil for the zero Lease. It may be used
// only between [Lease.Enter] and [Lease.Exit].
func (l Lease) Resource() Resource {
	if l.c == nil {
		return nil
	}
	return l.c.resource
}

// ID returns the connection's id, or zero for the zero Lease.
func (l Lease) ID() uint64 {
	if l.c == nil {
		return 0
	}
	return l.c.id
}

// Enter begins a use of the resource, and reports whether it is this borrow's first.
func (l Lease) Enter() (first bool, err error) {
	c := l.c
	if c == nil {
		return false, ErrReleased
	}
	for {
		s := c.state.Load()
		switch {
		case !l.owns(s):
			return false, l.Err()
		case s&inCall != 0:
			return false, errConcurrentUse
		case c.state.CompareAndSwap(s, s|inCall|touched):
			if now := int64(c.pool.clock.Coarse()); c.activeAt.Load() != now {
				c.activeAt.Store(now)
			}
			return s&touched == 0, nil
		}
	}
}

// Exit ends a use, noting whether the resource would now need Restore. It
// reports false if the connection was taken away meanwhile.
func (l Lease) Exit(needsRestore bool) bool {
	c := l.c
	for {
		s := c.state.Load()
		if s&phase == gone {
			// Whoever took it left the closing to us: a driver cannot be closed mid-call.
			go c.pool.destroy(c)
			return false
		}
		next := s &^ (inCall | soiled)
		if needsRestore {
			next |= soiled
		}
		if c.state.CompareAndSwap(s, next) {
			return true
		}
	}
}

// Err says why the lease no longer holds.
func (l Lease) Err() error {
	c := l.c
	if s := c.state.Load(); s&phase != gone || s&revoked == 0 || uses(s) != uses(l.token) {
		return ErrReleased
	}
	b := c.pool.lock()
	defer b.mu.Unlock()
	return &reclaimedError{alias: c.pool.alias, reason: c.reason}
}

// Release gives the connection back, and reports whether the lease still held it.
func (l Lease) Release() bool {
	c := l.c
	if c == nil {
		return false
	}
	p := c.pool
	for {
		s := c.state.Load()
		switch {
		case !l.owns(s):
			return false
		case s&(flags&^touched) == 0 && int64(p.clock.Coarse()) == c.tick.Load():
			// Back within the tick, with nothing to record: no time needs writing down.
			if c.state.CompareAndSwap(s, s&^(phase|touched)) {
				p.shelved(c, uint8(l.token))
				return true
			}
		case s&inCall != 0:
			// Released under a running call, so nobody else can safely have it.
			if _, ok := c.revoke(s, listeners.ReasonBroken); ok {
				return true
			}
		case c.state.CompareAndSwap(s, moved(s, reserved)):
			p.takeBack(c, s, uint8(l.token))
			return true
		}
	}
}

// shelved follows a connection's return to idle. A borrower that queues shuts
// the gate before it looks for idle connections, and this looks at the gate
// after making one idle, so one of the two always sees the other.
func (p *Pool) shelved(c *conn, stripe uint8) {
	if hint := &p.hints[stripe%stripes]; hint.Load() != c {
		c.order.Store(p.returns.Add(1))
		hint.Store(c)
	}
	if p.gate.Load() != 0 || p.budget.Load().pressed.Load() {
		p.passOn(c)
	}
}

func (p *Pool) passOn(c *conn) {
	b := p.lock()
	queued := p.waiters.n
	if queued > 1 && p.gate.Load() == gateShut && !p.suspended && b.name == "" && p.limits.Load().TrustFor != 0 {
		p.handLocked(c) // the usual case under load, and nothing else can have changed
	} else {
		p.settleLocked()
	}
	served := p.waiters.n < queued
	b.mu.Unlock()
	if served {
		// Let the new holder run. Otherwise this goroutine soon queues behind
		// it, and a queue that formed by chance never drains.
		runtime.Gosched()
	}
}

// takeBack finishes the return of a connection that has something to record or
// to put right. Its caller has reserved it; state is from just before.
func (p *Pool) takeBack(c *conn, state uint64, stripe uint8) {
	now, limits := p.clock.Now(), p.limits.Load()
	held := c.recordHold(state, now)
	if state&leaked != 0 {
		returned := listeners.LeakReturned{Header: p.events.Header(), Holder: c.holder(state)}
		p.change(func() { p.events.Emit(returned) })
	}
	if p.events.Wants(listeners.KindReturned) {
		p.events.Emit(listeners.Returned{Header: p.events.Header(), ConnID: c.id, Held: held})
	}
	c.restedAt.Store(int64(now))
	c.soundAt.Store(int64(now))
	c.renew(limits)

	var reason listeners.Reason
	switch {
	case now >= c.expiry(limits):
		reason = listeners.ReasonLifetime
	case limits.MaxUses > 0 && uses(state) >= limits.MaxUses:
		reason = listeners.ReasonMaxUses
	case state&doomed != 0:
	case state&soiled != 0 || limits.TestOnReturn:
		p.change(func() {
			p.tendLocked(c, chore{restore: state&soiled != 0, test: limits.TestOnReturn, covers: true, used: true})
		})
		return
	case c.state.CompareAndSwap(moved(state, reserved), moved(state, idle)):
		p.shelved(c, stripe)
		return
	}
	p.change(func() { p.closeLocked(c, reason, nil) })
}

func (c *conn) recordHold(state uint64, now time.Duration) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	held := now - time.Duration(c.tick.Load())
	if c.tracedUse == uses(state) {
		if held = now - c.lentAt; held < clock.Tick {
			c.sample = held
		}
	} else if held <= 2*clock.Tick {
		return held // too short for the coarse clock to time, so the sample stands for it
	} else {
		c.hold.Observe(c.sample, uses(state)-c.tracedUse-1)
		c.tracedUse, c.lentAt, c.depth = uses(state), now-held, 0
	}
	c.hold.Observe(held, 1)
	return held
}

// revoke takes a connection from the borrow in state, even in the middle of a call.
func (c *conn) revoke(state uint64, reason listeners.Reason) (holder listeners.Holder, ok bool) {
	p := c.pool
	if state&phase == reserved && reason == listeners.ReasonPoolClosed {
		c.resource.Abort() // a test or reset that would hold up the shutdown
	}
	if state&phase != borrowed {
		return holder, false
	}
	holder = c.holder(state)
	b := p.lock()
	defer b.mu.Unlock()
	for {
		s := c.state.Load()
		if s&phase != borrowed || uses(s) != uses(state) {
			return holder, false
		}
		if c.state.CompareAndSwap(s, moved(s, gone)|revoked) {
			c.reason = reason
			p.closing++
			c.resource.Abort()
			if s&inCall == 0 {
				go p.destroy(c)
			}
			p.settleLocked()
			return holder, true
		}
	}
}
