package pool

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/goproxool/proxool/listeners"
)

// settleLocked brings the pool into line after any change. It is the one place
// that decides what happens to idle connections and free slots.
func (p *Pool) settleLocked() {
	b, limits, now := p.budget.Load(), p.limits.Load(), p.clock.Coarse()
	p.setGateLocked(limits) // before the scan: see shelved

	found := p.scan(now)
	for ; found.idle > 0; found = p.scan(now) {
		if !p.placeLocked(b, found, limits, now) {
			break
		}
	}
	p.notePeak(found.active)
	if p.openLocked() >= min(p.warm, limits.MaxActive) {
		p.warm = 0
	}
	p.growLocked(b, found.idle)
	p.setGateLocked(limits)

	if p.changed != nil {
		close(p.changed)
		p.changed = nil
	}
	if p.closed && p.slots == 0 && p.onClosed != nil {
		go func(closed func()) {
			closed()
			close(p.done)
		}(p.onClosed)
		p.onClosed = nil
	}
}

// placeLocked finds a use for one idle connection, and reports whether there was one.
func (p *Pool) placeLocked(b *Budget, found survey, limits *Limits, now time.Duration) bool {
	serving := p.waiters.n > 0 && !p.suspended
	switch {
	case p.openLocked() > limits.MaxActive:
		p.closeIdleLocked(found.oldest, listeners.ReasonShrunk)
	case b.overLocked() && !limits.Precious:
		p.closeIdleLocked(found.oldest, listeners.ReasonShrunk)
	case serving && b.yieldLocked(found.oldest, p.waiters.head):
	case serving && found.newest != nil:
		p.handLocked(found.newest)
	case serving && now >= found.stale.expiry(limits):
		p.closeIdleLocked(found.stale, listeners.ReasonLifetime)
	case serving && p.waiters.n > p.covering:
		if found.stale.claim(reserved) {
			p.tendLocked(found.stale, chore{test: true, covers: true})
		}
	case found.idle > limits.MaxIdle && p.openLocked() > max(limits.MinTotal, p.warm):
		p.closeIdleLocked(found.oldest, listeners.ReasonMaxIdle)
	default:
		return false
	}
	return true
}

func (p *Pool) setGateLocked(limits *Limits) {
	var gate uint32
	if p.waiters.n > 0 || p.suspended || p.closed {
		gate |= gateShut
	}
	if p.openLocked() > min(limits.MaxIdle, limits.MaxActive) {
		gate |= gateTrim
	}
	if p.gate.Load() != gate {
		p.gate.Store(gate)
	}
}

func (p *Pool) openLocked() int { return len(*p.conns.Load()) - p.closing }

// chore is what to do with a reserved connection before it is lent again.
type chore struct {
	restore, test bool
	covers        bool // it should be quick, so a waiter need not dial instead
	used          bool // it has just come back from a borrower
	suspected     bool // a sibling's failure prompted it
}

func (p *Pool) tendLocked(c *conn, job chore) {
	count := &p.testing
	if job.covers {
		count = &p.covering
	}
	*count++
	go func() {
		reason, err := job.run(c.resource)
		p.change(func() {
			*count--
			if reason != "" {
				p.closeLocked(c, reason, err)
				if reason == listeners.ReasonTestFailed && !job.suspected {
					p.suspectLocked()
				}
				return
			}
			if job.used {
				c.order.Store(p.returns.Add(1))
			}
			p.admitLocked(c)
		})
	}()
}

func (job chore) run(r Resource) (reason listeners.Reason, err error) {
	defer func() {
		if r := recover(); r != nil {
			reason, err = listeners.ReasonBroken, fmt.Errorf("proxool: panic: %v", r)
		}
	}()
	if job.restore {
		if reason, err = r.Restore(context.Background()); reason != "" {
			return reason, err
		}
	}
	if job.test {
		if err = r.Test(context.Background()); err != nil {
			return listeners.ReasonTestFailed, err
		}
	}
	return "", nil
}

// admitLocked puts a reserved connection, just proved sound, to work.
func (p *Pool) admitLocked(c *conn) {
	limits := p.limits.Load()
	c.soundAt.Store(int64(p.clock.Now()))
	c.renew(limits)
	switch s := c.state.Load(); {
	case s&doomed != 0:
		p.closeLocked(c, "", nil)
	case p.waiters.n > 0 && !p.suspended && p.openLocked() <= limits.MaxActive:
		c.take(s, p.clock.Coarse())
		p.serveLocked(c, uses(s)+1)
	default:
		p.forgetHints()
		c.state.Store(moved(s, idle))
	}
}

// Suspect tests every idle connection at once, because one of their kind has died.
func (p *Pool) Suspect() { p.change(p.suspectLocked) }

func (p *Pool) suspectLocked() {
	for _, c := range *p.conns.Load() {
		if c.claim(reserved) {
			p.tendLocked(c, chore{test: true, suspected: true})
		}
	}
}

// condemnLocked closes c now if it is idle, or else when it next would be.
func (p *Pool) condemnLocked(c *conn, reason listeners.Reason) {
	for !p.closeIdleLocked(c, reason) {
		s := c.state.Load()
		if s&phase == gone || s&doomed != 0 {
			return
		}
		if s&phase != idle && c.state.CompareAndSwap(s, s|doomed) {
			c.reason = reason
			return
		}
	}
}

func (p *Pool) closeIdleLocked(c *conn, reason listeners.Reason) bool {
	if !c.claim(reserved) {
		return false
	}
	p.closeLocked(c, reason, nil)
	return true
}

// closeLocked closes a reserved connection. An earlier doom's reason stands.
func (p *Pool) closeLocked(c *conn, reason listeners.Reason, err error) {
	c.state.Store(moved(c.state.Load(), gone))
	if c.reason == "" {
		c.reason = reason
	}
	c.cause = err
	p.closing++
	p.forgetHints()
	go p.destroy(c)
}

// destroy closes a connection that is gone, and only then frees its slot.
func (p *Pool) destroy(c *conn) {
	defer p.change(func() {
		isC := func(other *conn) bool { return other == c }
		conns := slices.DeleteFunc(slices.Clone(*p.conns.Load()), isC)
		p.conns.Store(&conns)
		p.forgetHints()
		p.closing--
		p.usedAt = max(p.usedAt, time.Duration(c.tick.Load()))
		c.addTo(&p.totals)
		if p.totals.Closes == nil {
			p.totals.Closes = map[listeners.Reason]uint64{}
		}
		p.totals.Closes[c.reason]++
		if p.events.Wants(listeners.KindConnectionClosed) {
			p.events.Emit(listeners.ConnectionClosed{
				Header: p.events.Header(), ConnID: c.id, Reason: c.reason, Err: c.cause,
				Age: p.clock.Now() - c.born, Uses: uses(c.state.Load()),
			})
		}
		p.budget.Load().vacateLocked(p, c)
	})
	defer func() { _ = recover() }() // a driver that panics in Close has still let go
	c.resource.Close()
}
