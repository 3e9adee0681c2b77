package pool

import (
	"slices"
	"time"

	"github.com/goproxool/proxool/listeners"
)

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

// closeLocked closes a reserved connection.
func (p *Pool) closeLocked(c *conn, reason listeners.Reason, err error) {
	p.markGoneLocked(c, reason, err)
	go p.destroy(c)
}

// markGoneLocked lets the reason of an earlier doom stand.
func (p *Pool) markGoneLocked(c *conn, reason listeners.Reason, err error) {
	c.state.Store(moved(c.state.Load(), gone))
	if c.reason == "" {
		c.reason = reason
	}
	c.cause = err
	p.closing++
	p.forgetHints()
}

// destroy closes a connection that is gone, and only then frees its slot.
func (p *Pool) destroy(c *conn) {
	stuck := time.AfterFunc(p.limits.Load().WriteOffAfter, func() { p.bury(c) })
	if c.closeResource(); stuck.Stop() {
		p.bury(c)
	}
}

func (c *conn) closeResource() {
	defer func() { _ = recover() }() // a driver that panics in Close has still let go
	c.resource.Close()
}

// bury frees the slot of a connection that is gone.
func (p *Pool) bury(c *conn) {
	p.change(func() {
		isC := func(other *conn) bool { return other == c }
		conns := slices.DeleteFunc(slices.Clone(*p.conns.Load()), isC)
		p.conns.Store(&conns)
		p.forgetHints()
		p.closing--
		p.usedAt = max(p.usedAt, time.Duration(c.tick.Load()))
		p.totals.Served += uses(c.state.Load())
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
}
