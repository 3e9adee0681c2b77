package pool

import (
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
