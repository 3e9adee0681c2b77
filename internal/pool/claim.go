package pool

import (
	"cmp"
	"context"
	"slices"
	"time"
)

// Moving a slot from one pool to another costs a close and a dial, many times a
// query. So a full budget weighs that against the wait: see [claim.beats].
const (
	minPatience  = 100 * time.Millisecond
	recheckEvery = time.Millisecond
)

// patienceLocked returns how long a new waiter lets other pools reuse their connections.
func (p *Pool) patienceLocked(ctx context.Context, limits *Limits) time.Duration {
	if limits.MaxWaiters < 0 {
		return 0
	}
	allowed := limits.MaxWait
	if deadline, ok := ctx.Deadline(); ok {
		allowed = min(allowed, time.Until(deadline))
	}
	return min(p.whileLocked(), allowed/8)
}

// whileLocked is a time beside which a dial is cheap.
func (p *Pool) whileLocked() time.Duration {
	return max(minPatience, 10*p.dialTime, 10*p.budget.Load().pace.usual)
}

// claim is a hungry pool's case for another slot.
type claim struct {
	pool  *Pool
	share int
	// waiting is when its first unserved borrower came, or a later connection of its own did.
	waiting time.Duration
	// since is when it began to get nowhere. A long queue that moves does not
	// make that earlier, or the noisiest pool would always come first.
	since   time.Duration
	starved bool // it has got nowhere for as long as that borrower's patience
}

// shareLocked counts the slots that p has or was promised, and is not giving up.
func (p *Pool) shareLocked() int { return p.slots - p.closing }

// claimsLocked returns the claims that may be met, oldest first. They last until the next call.
func (b *Budget) claimsLocked() []claim {
	now, doubtful := b.hungry[0].clock.Now(), -1
	b.claims = b.claims[:0]
	for _, p := range b.hungry {
		limits, ailing := p.limits.Load(), p.ailingLocked()
		if ailing && doubtful < 0 {
			doubtful, _ = b.doubtfulLocked()
		}
		// Until a dial has shown that its database is there, one is all that others give way for.
		unproven := ailing || p.lastID == 0 && limits.MaxWaiters >= 0
		if unproven && len(p.dials)+p.inheriting > 0 || ailing && doubtful >= b.doubtAllowedLocked() {
			continue
		}
		if p.slots < limits.MaxActive {
			b.claims = append(b.claims, p.claimLocked(now))
		}
	}
	slices.SortStableFunc(b.claims, func(x, y claim) int { return cmp.Compare(x.since, y.since) })
	return b.claims
}

func (p *Pool) claimLocked(now time.Duration) claim {
	cl := claim{pool: p, share: p.shareLocked(), waiting: p.turnAt, since: p.turnAt}
	patience := minPatience
	if w := p.unservedLocked(); w != nil {
		cl.waiting, cl.since, patience = w.since, max(cl.since, w.since), w.due-w.since
	}
	for _, c := range *p.conns.Load() {
		cl.waiting, cl.since = max(cl.waiting, c.born), max(cl.since, time.Duration(c.tick.Load()))
	}
	cl.starved = now-cl.since >= patience
	return cl
}

// firstWaiterLocked returns the borrower that would get p's next idle connection, if any.
func (p *Pool) firstWaiterLocked() *waiter {
	if p.suspended {
		return nil
	}
	return p.waiters.head
}

// unservedLocked returns the first waiter for whom nothing is on its way.
func (p *Pool) unservedLocked() *waiter {
	w := p.waiters.head
	for n := len(p.dials) - p.stalledLocked() + p.inheriting + p.covering; n > 0 && w != nil; n-- {
		w = w.next
	}
	return w
}

// heirLocked returns the pool with the oldest claim that beats that of c's own, whose first waiter is own.
func heirLocked(claims []claim, c *conn, own *waiter) *Pool {
	now := c.pool.clock.Now()
	for i := range claims {
		if cl := &claims[i]; cl.pool != c.pool && cl.beats(c, own, now) {
			return cl.pool
		}
	}
	return nil
}

// beats reports whether c, which nobody is using, should be closed to meet the claim.
func (cl *claim) beats(c *conn, own *waiter, now time.Duration) bool {
	holder := c.pool
	cost := min(max(holder.dialTime, recheckEvery), minPatience)
	share, age, rested := holder.shareLocked(), now-c.born, now-time.Duration(c.restedAt.Load())
	switch {
	case own != nil:
		// Both need it. Shares even out, and beyond that pools take turns.
		return share >= cl.share+2 && age >= cost || cl.starved && (cl.since < own.since || age >= minPatience)
	case cl.starved || rested >= holder.whileLocked():
		return true
	case share == 1 && holder.heat.kept:
		// Keeping it must not leave others queueing for slots when the server could take more dials.
		pace := holder.budget.Load().pace
		return cl.share == 0 && pace.brisk() && now-cl.waiting >= 2*pace.usual
	case cl.share == 0:
		return share == 1 || rested >= cost || now-cl.waiting >= cost
	}
	// One of the claimant's own will probably come back sooner than a dial would end.
	return len(cl.pool.dials)+cl.pool.inheriting == 0 && now-cl.waiting >= cost
}

// resting is an idle connection that could be given up.
type resting struct {
	*conn
	kept  bool
	since int64
}

// restingLocked returns each pool's longest-idle connection, in the order to give them up.
func (b *Budget) restingLocked() []resting {
	var all []resting
	for _, p := range b.holders {
		if c := p.scan(0).oldest; c != nil && !p.limits.Load().Precious {
			all = append(all, resting{c, p.heat.kept && p.shareLocked() == 1, c.restedAt.Load()})
		}
	}
	slices.SortFunc(all, func(x, y resting) int {
		switch {
		case x.kept == y.kept:
			return cmp.Compare(x.since, y.since)
		case x.kept:
			return 1
		}
		return -1
	})
	return all
}

// ailingLocked reports whether p's next dial is likely to fail or hang.
func (p *Pool) ailingLocked() bool {
	return p.lastErr != nil || p.stalledLocked() > 0 || p.cutShort == p.lastID+1
}

// doubtAllowedLocked is how many slots the ailing pools may dial in while others want room.
func (b *Budget) doubtAllowedLocked() int { return max(b.limit/2, 1) }

// doubtfulLocked counts the dials of ailing pools, and returns the pool with most, or else the latest.
func (b *Budget) doubtfulLocked() (n int, worst *Pool) {
	most := 1
	for _, p := range b.holders {
		if len(p.dials) == 0 || !p.ailingLocked() {
			continue
		}
		live := len(p.dials) - p.abandonedLocked()
		if n += live; live >= most {
			most, worst = live, p
		}
	}
	for c := range b.promises {
		if c.heir.ailingLocked() {
			n++
		}
	}
	return n, worst
}

func (p *Pool) abandonedLocked() (n int) {
	for _, d := range p.dials {
		if d.abandoned {
			n++
		}
	}
	return n
}

// cutDialsLocked cancels dials that hang, one for each claim of a sound pool. It
// leaves the oldest of them to run, or a server that is merely slow would never be reached.
func (b *Budget) cutDialsLocked(claims []claim) {
	wanted := 0
	for _, cl := range claims {
		if !cl.pool.ailingLocked() {
			wanted++
		}
	}
	for _, p := range b.holders {
		wanted -= p.abandonedLocked()
	}
	for ; wanted > 0; wanted-- {
		n, p := b.doubtfulLocked()
		if p == nil || n <= b.doubtAllowedLocked() && len(p.dials)-p.abandonedLocked() == 1 {
			return
		}
		for _, d := range slices.Backward(p.dials) {
			if !d.abandoned {
				d.abandoned, p.cutShort = true, p.lastID+1
				d.cancel()
				break
			}
		}
	}
}
