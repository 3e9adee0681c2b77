package pool

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/goproxool/proxool/listeners"
)

// Budget is a cap on the connections of several pools, and the lock that they share.
//
// Moving a slot from one pool to another costs a close and a dial, many times a
// query. So a waiter takes another pool's connection only when that pool has
// clearly more than its own, when the connection has rested for as long as a dial
// takes, or when the waiter has run out of patience.
type Budget struct {
	name    string      // empty for the private, unlimited budget of a pool that has none
	pressed atomic.Bool // somebody needs room, so every return takes the lock

	mu      sync.Mutex
	limit   int
	used    int
	holders []*Pool        // the pools that occupy slots
	hungry  []*Pool        // those with waiters that need a slot
	short   map[*Pool]bool // those below their minimums
	recheck *time.Timer
}

const (
	minPatience  = 100 * time.Millisecond
	recheckEvery = time.Millisecond
)

// NewBudget returns a budget of limit connections. The name must not be empty.
func NewBudget(name string, limit int) *Budget {
	return &Budget{name: name, limit: limit, short: map[*Pool]bool{}}
}

// SetLimit changes the cap. Connections over it are closed as they fall idle.
func (b *Budget) SetLimit(limit int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.limit = limit
	b.pressed.Store(true)
	for _, p := range slices.Clone(b.holders) {
		p.settleLocked()
	}
	b.balanceLocked()
}

// BudgetUsage is a budget at one moment.
type BudgetUsage struct {
	Name  string `json:"name"`
	Limit int    `json:"limit"`
	// Used counts connections that are dialling, open or closing.
	Used int `json:"used"`
	// Waiters counts the borrowers of pools that need room.
	Waiters int `json:"waiters"`
	// Shares lists the pools that hold connections, largest first.
	Shares []Share `json:"shares"`
}

// Share is one pool's part of a budget.
type Share struct {
	Alias       string `json:"alias"`
	Connections int    `json:"connections"`
}

// Usage says who holds the budget.
func (b *Budget) Usage() BudgetUsage {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.usageLocked()
}

func (b *Budget) usageLocked() BudgetUsage {
	usage := BudgetUsage{Name: b.name, Limit: b.limit, Used: b.used}
	for _, p := range b.hungry {
		usage.Waiters += p.waiters.n
	}
	for _, p := range b.holders {
		usage.Shares = append(usage.Shares, Share{p.alias, p.slots - p.inheriting})
	}
	slices.SortStableFunc(usage.Shares, func(x, y Share) int { return y.Connections - x.Connections })
	return usage
}

// moveTo carries p's slots to another budget, or to a private one if to is nil.
func (p *Pool) moveTo(to *Budget) {
	if to == nil {
		to = new(Budget)
	}
	from := p.lock()
	defer from.mu.Unlock()
	to.mu.Lock()
	defer to.mu.Unlock()

	// Promised slots stay behind.
	for _, holder := range from.holders {
		for _, c := range *holder.conns.Load() {
			if heir := c.heir; heir != nil && (heir == p || holder == p) {
				c.heir = nil
				heir.inheriting--
				heir.slots--
				from.noteLocked(heir, Plan{Urgent: 1})
			}
		}
	}
	from.noteLocked(p, Plan{})
	from.holders = slices.DeleteFunc(from.holders, func(other *Pool) bool { return other == p })
	from.used -= p.slots
	if to.used += p.slots; p.slots > 0 {
		to.holders = append(to.holders, p)
	}
	p.budget.Store(to)
	if from.name != "" {
		from.balanceLocked()
	}
}

func (b *Budget) occupyLocked(p *Pool) {
	b.used++
	if p.slots++; p.slots-p.inheriting == 1 {
		b.holders = append(b.holders, p)
	}
}

// vacateLocked frees the slot of a closed connection, or of a failed dial if c is nil.
func (b *Budget) vacateLocked(p *Pool, c *conn) {
	b.used--
	if p.slots--; p.slots == p.inheriting {
		b.holders = slices.DeleteFunc(b.holders, func(other *Pool) bool { return other == p })
	}
	if c == nil || c.heir == nil {
		return
	}
	heir := c.heir
	heir.inheriting--
	heir.slots--
	if b.used < b.limit && heir.planLocked(0).Urgent > 0 {
		b.occupyLocked(heir)
		heir.dialLocked()
	}
	heir.settleLocked()
}

// overLocked reports whether more must be closed to fit a lowered limit.
func (b *Budget) overLocked() bool {
	if b.name == "" || b.used <= b.limit {
		return false
	}
	staying := b.used
	for _, p := range b.holders {
		staying -= p.closing
	}
	return staying > b.limit
}

// requestLocked takes note of what p wants to dial, and shares out the room.
func (b *Budget) requestLocked(p *Pool, plan Plan) {
	b.noteLocked(p, plan)
	b.balanceLocked()
}

func (b *Budget) noteLocked(p *Pool, plan Plan) {
	if hungry := plan.Urgent > 0 && p.waiters.n > 0; hungry && !p.hungry {
		p.hungry, b.hungry = true, append(b.hungry, p)
	} else if !hungry && p.hungry {
		p.hungry, b.hungry = false, slices.DeleteFunc(b.hungry, func(other *Pool) bool { return other == p })
	}
	if plan.Spare > 0 {
		b.short[p] = true
	} else {
		delete(b.short, p)
	}
}

// balanceLocked gives free slots and idle connections to the oldest waiters,
// and what is left to the pools below their minimums.
func (b *Budget) balanceLocked() {
	b.pressed.Store(len(b.hungry) > 0 || b.used > b.limit) // before looking for idle connections: see shelved
	for len(b.hungry) > 0 {
		p := b.feedLocked()
		if p == nil {
			return
		}
		b.noteLocked(p, p.planLocked(0))
	}
	b.pressed.Store(b.used > b.limit)
	for p := range b.short {
		for b.short[p] && b.used < b.limit {
			plan := p.planLocked(p.scan(0).idle)
			if plan.Spare == 0 {
				delete(b.short, p)
				break
			}
			b.occupyLocked(p)
			p.dialLocked()
		}
		if b.used >= b.limit {
			return
		}
	}
}

// feedLocked finds one slot for one hungry pool, and returns that pool.
func (b *Budget) feedLocked() *Pool {
	if b.used < b.limit {
		p := slices.MinFunc(b.hungry, byWait)
		if p.planLocked(0).Urgent > 0 {
			b.occupyLocked(p)
			p.dialLocked()
		}
		return p
	}
	var resting []*conn
	for _, holder := range b.holders {
		if c := holder.scan(0).oldest; c != nil && !holder.limits.Load().Precious {
			resting = append(resting, c)
		}
	}
	if len(resting) == 0 {
		return nil
	}
	slices.SortFunc(resting, func(x, y *conn) int { return cmp.Compare(x.restedAt.Load(), y.restedAt.Load()) })
	for _, c := range resting {
		if p := b.claimantLocked(c, nil); p != nil && b.bequeathLocked(c, p) {
			return p
		}
	}
	// Time alone may make one of them fair game.
	if b.recheck == nil {
		b.recheck = time.AfterFunc(recheckEvery, func() {
			b.mu.Lock()
			defer b.mu.Unlock()
			b.balanceLocked()
		})
	} else {
		b.recheck.Reset(recheckEvery)
	}
	return nil
}

// yieldLocked gives an idle connection's slot to another pool, if that has a
// better claim than own, the first waiter of the connection's own pool.
func (b *Budget) yieldLocked(c *conn, own *waiter) bool {
	if len(b.hungry) == 0 || b.used < b.limit || c.pool.limits.Load().Precious {
		return false
	}
	p := b.claimantLocked(c, own)
	if p == nil || !b.bequeathLocked(c, p) {
		return false
	}
	b.noteLocked(p, p.planLocked(0))
	return true
}

// claimantLocked returns the longest-waiting pool that may have c's slot.
func (b *Budget) claimantLocked(c *conn, own *waiter) (best *Pool) {
	now := c.pool.clock.Now()
	rested, share := now-time.Duration(c.restedAt.Load()), c.pool.slots-c.pool.closing
	var since time.Duration
	for _, p := range b.hungry {
		w := p.unservedLocked()
		if p == c.pool || w == nil || best != nil && w.since >= since {
			continue
		}
		grace := minPatience // its own connections will come back
		if p.slots == p.closing {
			grace = min(max(c.pool.dialTime, recheckEvery), minPatience)
		}
		unfair := share >= p.slots-p.closing+2
		overdue := now >= w.due && (own == nil || w.since < own.since)
		if overdue || unfair && (own == nil || now-c.born >= grace) || own == nil && rested >= grace {
			best, since = p, w.since
		}
	}
	return best
}

// bequeathLocked closes an idle connection, and promises its slot to heir.
func (b *Budget) bequeathLocked(c *conn, heir *Pool) bool {
	if heir.slots >= heir.limits.Load().MaxActive || !c.pool.closeIdleLocked(c, listeners.ReasonBudget) {
		return false
	}
	c.heir = heir
	heir.inheriting++
	heir.slots++
	return true
}

// unservedLocked returns the first waiter for whom nothing is on its way.
func (p *Pool) unservedLocked() *waiter {
	w := p.waiters.head
	for n := len(p.dials) - p.stalledLocked() + p.inheriting + p.covering; n > 0 && w != nil; n-- {
		w = w.next
	}
	return w
}

func byWait(x, y *Pool) int {
	since := func(p *Pool) time.Duration {
		if w := p.unservedLocked(); w != nil {
			return w.since
		}
		return 0 // so that it is looked at, and leaves the list
	}
	return cmp.Compare(since(x), since(y))
}

// patienceLocked returns how long a new waiter lets other pools reuse their connections.
func (p *Pool) patienceLocked(ctx context.Context, limits *Limits) time.Duration {
	if limits.MaxWaiters < 0 {
		return 0
	}
	allowed := limits.MaxWait
	if deadline, ok := ctx.Deadline(); ok {
		allowed = min(allowed, time.Until(deadline))
	}
	return min(max(minPatience, 10*p.dialTime), allowed/8)
}
