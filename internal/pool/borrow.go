package pool

import (
	"context"
	"time"
	"unsafe"

	"github.com/goproxool/proxool/listeners"
)

// A hint points at the connection that came back last. One hint gives strict
// most-recently-used order, but cores that share it pass its cache line to and
// fro. So for a while after two borrowers race, each goroutine uses a hint of its own.
const (
	stripeBits = 5
	stripes    = 1 << stripeBits
	stripedFor = 100 * time.Millisecond
)

func (p *Pool) stripe(now time.Duration) uint8 {
	if now-time.Duration(p.raced.Load()) > stripedFor {
		return 0
	}
	// The address of its stack is the cheapest thing that tells goroutines apart.
	var local byte
	return uint8(uint64(uintptr(unsafe.Pointer(&local))>>11) * 0x9E3779B97F4A7C15 >> (64 - stripeBits))
}

// forgetHints sends the next borrows through the scan, which also counts the idle.
func (p *Pool) forgetHints() {
	for i := range p.hints {
		if p.hints[i].Load() != nil {
			p.hints[i].Store(nil)
		}
	}
}

// Borrow lends a connection. While one is idle it takes no lock and allocates
// nothing. With ifUp, for a caller that has somewhere else to go, it gives up
// with [ErrDown] as soon as the database looks unreachable.
func (p *Pool) Borrow(ctx context.Context, ifUp bool) (Lease, error) {
	if err := ctx.Err(); err != nil {
		return Lease{}, err
	}
	if lease, ok := p.TryBorrow(); ok {
		return lease, nil
	}
	return p.wait(ctx, ifUp)
}

// TryBorrow lends a connection if one is ready and nobody is waiting.
func (p *Pool) TryBorrow() (Lease, bool) {
	if p.gate.Load()&gateShut != 0 {
		return Lease{}, false
	}
	now := p.clock.Coarse()
	stripe := p.stripe(now)
	if c := p.hints[stripe%stripes].Load(); c != nil {
		if s := c.state.Load(); s&phase == idle && int64(now) < c.goodUntil.Load() {
			if c.take(s, now) {
				return p.lend(c, uses(s)+1, stripe, now, 0), true
			}
			p.raced.Store(int64(now))
		}
	}
	for {
		found := p.scan(now)
		c := found.newest
		if c == nil {
			return Lease{}, false
		}
		s := c.state.Load()
		if s&phase != idle || !c.take(s, now) {
			p.raced.Store(int64(now))
			continue
		}
		p.notePeak(found.active + 1)
		if limits := p.limits.Load(); found.idle <= limits.MinIdle && found.idle+found.active < limits.MaxActive {
			p.Settle()
		}
		return p.lend(c, uses(s)+1, stripe, now, 0), true
	}
}

// survey is what one pass over the connections found.
type survey struct {
	idle, active, leaking int
	newest                *conn // the idle one that came back last, of those fit to lend
	stale                 *conn // the same, of those due for a test or past their lifetime
	oldest                *conn // the idle one that came back first
}

func (p *Pool) scan(now time.Duration) (found survey) {
	for _, c := range *p.conns.Load() {
		switch s := c.state.Load(); s & phase {
		case borrowed:
			if found.active++; s&leaked != 0 {
				found.leaking++
			}
		case idle:
			found.idle++
			best := &found.newest
			if int64(now) >= c.goodUntil.Load() {
				best = &found.stale
			}
			order := c.order.Load()
			if *best == nil || order > (*best).order.Load() {
				*best = c
			}
			if found.oldest == nil || order < found.oldest.order.Load() {
				found.oldest = c
			}
		}
	}
	return found
}

func (p *Pool) notePeak(active int) {
	for {
		peak := p.peakActive.Load()
		if int32(active) <= peak || p.peakActive.CompareAndSwap(peak, int32(active)) {
			return
		}
	}
}

// lend finishes a borrow, on the borrower's goroutine.
func (p *Pool) lend(c *conn, use uint64, stripe uint8, now, waited time.Duration) Lease {
	heard := p.events.Wants(listeners.KindBorrowed | listeners.KindReturned)
	if heard || use >= c.plainTill.Load() || int64(now) != c.traceTick.Load() {
		c.trace(use, now)
		if heard && p.events.Wants(listeners.KindBorrowed) {
			p.events.Emit(listeners.Borrowed{Header: p.events.Header(), ConnID: c.id, Waited: waited})
		}
	}
	return Lease{c, use<<useShift | uint64(stripe)}
}
