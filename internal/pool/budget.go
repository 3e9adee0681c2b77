package pool

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/goproxool/proxool/listeners"
)

// Budget is a cap on the connections of several pools, and the lock that they
// share. This file keeps its accounts, and claim.go decides who gives way to whom.
type Budget struct {
	name    string      // empty for the private, unlimited budget of a pool that has none
	pressed atomic.Bool // somebody needs room, so every return takes the lock

	mu       sync.Mutex
	limit    int
	used     int
	moves    uint64             // of slots from one pool to another
	holders  []*Pool            // the pools that occupy slots
	hungry   []*Pool            // those that need a slot for somebody who waits
	short    map[*Pool]bool     // those below their minimums
	promises map[*conn]*promise // closing connections that have heirs
	recheck  *time.Timer
	claims   []claim // claimsLocked's buffer
	pace     pace
}

// promise is a slot that goes to an heir when its connection has closed.
type promise struct {
	made   time.Duration
	expire *time.Timer
}

// standing is what a budget knows of one of its pools. The budget's mutex guards it.
type standing struct {
	hungry   bool          // in the budget's list
	warming  int           // calls of Warm under way
	turnAt   time.Duration // when it last got a slot, or lent a connection that is now gone
	cutShort uint64        // one more than lastID, when a dial was last cancelled to make room
	heat     heat
}

// NewBudget returns a budget of limit connections. The name must not be empty.
func NewBudget(name string, limit int) *Budget {
	return &Budget{name: name, limit: limit, short: map[*Pool]bool{}, promises: map[*conn]*promise{}}
}

// SetLimit changes the cap. Connections over it are closed as they fall idle.
func (b *Budget) SetLimit(limit int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.limit = limit
	b.balanceLocked()
}

// Usage says who holds the budget.
func (b *Budget) Usage() listeners.BudgetUsage {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.usageLocked()
}

func (b *Budget) usageLocked() listeners.BudgetUsage {
	usage := listeners.BudgetUsage{Name: b.name, Limit: b.limit, Used: b.used}
	for _, p := range b.hungry {
		usage.Waiters += p.waiters.n
	}
	for _, p := range b.holders {
		usage.Shares = append(usage.Shares, listeners.Share{Alias: p.alias, Connections: p.slots - p.inheriting})
	}
	slices.SortStableFunc(usage.Shares, func(x, y listeners.Share) int { return y.Connections - x.Connections })
	return usage
}

func without(pools []*Pool, p *Pool) []*Pool {
	return slices.DeleteFunc(pools, func(other *Pool) bool { return other == p })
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

	// A promise cannot be kept across budgets.
	for c := range from.promises {
		if c.heir == p || c.pool == p {
			heir := from.disinheritLocked(c)
			from.noteLocked(heir, heir.planLocked(0))
		}
	}
	from.noteLocked(p, Plan{})
	from.holders = without(from.holders, p)
	from.used -= p.slots
	if to.used += p.slots; p.slots > 0 {
		to.holders = append(to.holders, p)
	}
	p.heat = heat{}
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

// grantLocked has p dial in a free slot.
func (b *Budget) grantLocked(p *Pool) {
	p.turnAt = p.clock.Now()
	b.occupyLocked(p)
	p.dialLocked()
}

// vacateLocked frees the slot of a closed connection, or of a failed dial if c is nil.
func (b *Budget) vacateLocked(p *Pool, c *conn) {
	b.used--
	if p.slots--; p.slots == p.inheriting {
		b.holders = without(b.holders, p)
	}
	if c == nil {
		return
	}
	p.turnAt = max(p.turnAt, time.Duration(c.tick.Load()))
	if c.heir == nil {
		return
	}
	b.pace.observe(p.clock.Now() - b.promises[c].made + p.dialTime)
	heir := b.disinheritLocked(c)
	if b.used < b.limit && heir.needsLocked(heir.planLocked(0)) {
		b.grantLocked(heir)
	}
	heir.settleLocked()
}

// bequeathLocked closes a reserved connection, and promises its slot to heir.
func (b *Budget) bequeathLocked(c *conn, heir *Pool) {
	b.countMoveLocked()
	c.pool.closeLocked(c, listeners.ReasonBudget, nil)
	c.heir = heir
	heir.inheriting++
	heir.slots++
	heir.turnAt = heir.clock.Now()
	// If the close hangs, the heir looks elsewhere.
	b.promises[c] = &promise{heir.turnAt, time.AfterFunc(minStall, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.promises[c] != nil {
			b.disinheritLocked(c).settleLocked()
		}
	})}
	b.noteLocked(heir, heir.planLocked(0))
}

func (b *Budget) disinheritLocked(c *conn) (heir *Pool) {
	b.promises[c].expire.Stop()
	delete(b.promises, c)
	heir, c.heir = c.heir, nil
	heir.inheriting--
	heir.slots--
	return heir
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

// needsLocked reports whether plan has a dial that is more than a top-up: for a
// borrower, for Warm, or to learn whether a database that borrowers shun is back.
func (p *Pool) needsLocked(plan Plan) bool {
	return plan.Urgent > 0 || plan.Spare > 0 &&
		(p.warming > 0 && p.shareLocked() < p.warm || p.probe && p.openLocked() == 0 && p.ailingLocked())
}

func (b *Budget) noteLocked(p *Pool, plan Plan) {
	if hungry := p.needsLocked(plan); hungry && !p.hungry {
		p.hungry, b.hungry = true, append(b.hungry, p)
		if plan.Urgent == 0 {
			p.turnAt = p.clock.Now() // its place in the queue, for want of a waiter's
		}
	} else if !hungry && p.hungry {
		p.hungry, b.hungry = false, without(b.hungry, p)
	}
	if plan.Spare > 0 {
		b.short[p] = true
	} else {
		delete(b.short, p)
	}
}

// balanceLocked gives free slots and idle connections to those who have waited
// longest, and what is left to the pools below their minimums.
func (b *Budget) balanceLocked() {
	b.pressed.Store(len(b.hungry) > 0 || b.used > b.limit) // before looking for idle connections: see shelved
	for b.overLocked() {
		resting := b.restingLocked()
		if len(resting) == 0 {
			break
		}
		resting[0].pool.closeIdleLocked(resting[0].conn, listeners.ReasonShrunk)
	}
	for len(b.hungry) > 0 {
		if !b.feedLocked() {
			return
		}
	}
	b.pressed.Store(b.used > b.limit)
	for p := range b.short {
		if b.used >= b.limit {
			return
		}
		for b.used < b.limit {
			if p.planLocked(p.scan(0).idle).Spare == 0 {
				delete(b.short, p)
				break
			}
			b.grantLocked(p)
		}
	}
}

// feedLocked finds one slot for one hungry pool, and reports whether to try for another.
func (b *Budget) feedLocked() bool {
	claims := b.claimsLocked()
	if b.used < b.limit {
		p := b.hungry[0] // with no claims, nobody else wants the room
		if len(claims) > 0 {
			p = claims[0].pool
		}
		if p.needsLocked(p.planLocked(0)) {
			b.grantLocked(p)
		}
		b.noteLocked(p, p.planLocked(0))
		return true
	}
	if len(claims) == 0 {
		return false
	}
	b.cutDialsLocked(claims)
	resting := b.restingLocked()
	for _, c := range resting {
		if heir := heirLocked(claims, c.conn, c.pool.firstWaiterLocked()); heir != nil && c.claim(reserved) {
			b.bequeathLocked(c.conn, heir)
			return true
		}
	}
	if len(resting) > 0 {
		b.recheckLocked() // time alone will make one of them fair game
	}
	return false
}

func (b *Budget) recheckLocked() {
	if b.recheck != nil {
		b.recheck.Reset(recheckEvery)
		return
	}
	b.recheck = time.AfterFunc(recheckEvery, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.balanceLocked()
	})
}

// yieldLocked gives an idle connection's slot to another pool, if that has a
// better claim than own, the first waiter of the connection's own pool.
func (b *Budget) yieldLocked(c *conn, own *waiter) bool {
	heir := b.rivalLocked(c, own)
	if heir == nil || !c.claim(reserved) {
		return false
	}
	b.bequeathLocked(c, heir)
	return true
}

// yieldTendedLocked is yieldLocked for a connection that is still reserved after its reset or test.
func (b *Budget) yieldTendedLocked(c *conn) bool {
	heir := b.rivalLocked(c, c.pool.firstWaiterLocked())
	if heir != nil {
		b.bequeathLocked(c, heir)
	}
	return heir != nil
}

func (b *Budget) rivalLocked(c *conn, own *waiter) *Pool {
	if len(b.hungry) == 0 || b.used < b.limit || c.pool.limits.Load().Precious {
		return nil
	}
	return heirLocked(b.claimsLocked(), c, own)
}
