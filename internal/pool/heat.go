package pool

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// Closing the longest-idle connection lets a stream of one-off tenants push out
// the few that take most of the traffic, so those are kept. Spans are in
// turnovers: as many moves as the budget has slots.
const (
	heatMemory = 8 // turnovers that a pool's rate is averaged over
	hotEvery   = 2 // a pool is hot if it is used once in this many
)

// heat is how often a pool is used, measured against its budget's moves and not
// the clock, since what a connection that stays saves is moves.
type heat struct {
	rate   float64 // the share of recent moves that it was used between
	at     uint64  // the move that rate is as of
	served uint64  // its borrows until then
	kept   bool    // it is among the hottest, whose last connections are the last to go
}

// countMoveLocked updates the heat of every holder, and chooses those to keep.
func (b *Budget) countMoveLocked() {
	b.moves++
	gain := 1 / float64(heatMemory*b.limit)
	var hot []*Pool
	for _, p := range b.holders {
		served := p.totals.Served
		for _, c := range *p.conns.Load() {
			served += uses(c.state.Load())
		}
		h := &p.heat
		h.rate *= math.Pow(1-gain, float64(b.moves-h.at))
		if served != h.served {
			h.rate += gain
		}
		h.at, h.served, h.kept = b.moves, served, false
		if h.rate*float64(hotEvery*b.limit) >= 1 {
			hot = append(hot, p)
		}
	}
	slices.SortFunc(hot, func(x, y *Pool) int { return cmp.Compare(y.heat.rate, x.heat.rate) })
	// Keeping more saves few dials, and leaves too few slots for everybody else to pass through.
	for _, p := range hot[:min(len(hot), b.limit*2/3)] {
		p.heat.kept = true
	}
}

// pace is how long a budget's moves take: a close and a dial.
type pace struct{ usual, best time.Duration }

func (p *pace) observe(took time.Duration) {
	if p.usual == 0 {
		p.usual, p.best = took, took
	}
	p.usual += (took - p.usual) / 16
	p.best = min(took, p.best+(p.usual-p.best)/1024) // it forgets, in case the server has moved further off
}

// brisk reports whether moves spend their time waiting for the network, and not
// for each other. Then more of them at once get more done.
func (p pace) brisk() bool { return p.usual < 2*p.best }
