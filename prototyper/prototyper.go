// Package prototyper decides when a pool opens a connection: for waiting
// borrowers first, then to keep minIdle and minTotal, within the throttle on
// simultaneous dials, and with a backoff while dials fail.
//
// A pool consults its prototyper whenever a borrow, a close or a sweep changes
// its counts. The manager wires the two together; programs need not import this package.
package prototyper

import (
	"math/rand/v2"
	"time"

	"github.com/goproxool/proxool/internal/pool"
)

// While dials fail they go one at a time, with a pause that doubles. Its cap is
// low while somebody waits, so that recovery is noticed soon.
const (
	firstPause     = 10 * time.Millisecond
	maxUrgentPause = 250 * time.Millisecond
	maxSparePause  = 10 * time.Second
)

// Prototyper plans one pool's dials. The zero value is ready, and its pool's lock guards it.
type Prototyper struct {
	pause    time.Duration // zero unless the latest dial failed
	jitter   float64       // so that a fleet does not retry in step
	failedAt time.Time
}

// Plan says how many dials to start now.
func (p *Prototyper) Plan(d pool.Demand) pool.Plan {
	urgent := max(d.Waiters-d.Dialling, 0)
	unclaimed := max(d.Dialling-d.Waiters, 0)
	spare := max(d.MinIdle-d.Ready-unclaimed, d.MinTotal-d.Open-d.Dialling-urgent, 0)
	if d.Stalled > 0 {
		spare = 0 // only a waiter is reason enough to press a server that is slow to answer
	}
	if d.Probe && d.Dialling == 0 && d.Open == 0 {
		spare = max(spare, 1)
	}

	allowed := min(d.Room, d.MaxDials-d.Dialling)
	if p.pause > 0 {
		allowed = min(d.Room, 1-d.Dialling)
	}
	if allowed <= 0 || urgent+spare == 0 {
		return pool.Plan{}
	}
	if p.pause > 0 {
		pause := p.pause
		if urgent > 0 || d.Probe {
			pause = min(pause, maxUrgentPause)
		}
		if left := time.Duration(float64(pause)*p.jitter) - time.Since(p.failedAt); left > 0 {
			return pool.Plan{RetryIn: left}
		}
	}
	urgent = min(urgent, allowed)
	return pool.Plan{Urgent: urgent, Spare: min(spare, allowed-urgent)}
}

// Dialled notes how a dial ended.
func (p *Prototyper) Dialled(ok bool) {
	if ok {
		p.pause = 0
		return
	}
	p.pause = min(max(2*p.pause, firstPause), maxSparePause)
	p.jitter = 0.75 + rand.Float64()/4
	p.failedAt = time.Now()
}
