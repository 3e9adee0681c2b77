package pool

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/goproxool/proxool/listeners"
)

// Demand is what a [Planner] decides on.
type Demand struct {
	// Waiters counts the borrowers that no idle connection, test or reset will serve.
	Waiters int
	// Ready counts connections that are idle or soon will be, and Open all that are established.
	Ready, Open int
	// Dialling counts dials under way or promised, less those that have Stalled.
	Dialling, Stalled int
	// Room is the number of free slots.
	Room int
	// Probe asks for one dial even if nothing else does.
	Probe bool

	MinIdle, MinTotal, MaxDials int
}

// Plan is a [Planner]'s answer.
type Plan struct {
	// Urgent dials are for waiters, and Spare ones for the minimums.
	Urgent, Spare int
	// RetryIn, if not zero, is when to ask again.
	RetryIn time.Duration
}

// A Planner decides when a pool opens connections. It is called under the pool's lock.
type Planner interface {
	// Plan says how many dials to start now.
	Plan(Demand) Plan
	// Dialled notes how a dial ended.
	Dialled(ok bool)
}

// Rejected marks a dial error that waiting will not cure, such as a wrong password.
type Rejected struct{ Err error }

func (r *Rejected) Error() string { return r.Err.Error() }

// cause returns a dial error as the dialler met it.
func cause(err error) error {
	if rejected, ok := err.(*Rejected); ok { //nolint:errorlint // only the outermost is ours
		return rejected.Err
	}
	return err
}

// A dial that has run this long, and several times longer than the last good
// one, has stalled: nobody counts on it any more, though it may yet succeed.
const minStall = time.Second

type dial struct {
	cancel    context.CancelFunc
	stalled   bool
	abandoned bool
}

func (p *Pool) stalledLocked() (n int) {
	for _, d := range p.dials {
		if d.stalled {
			n++
		}
	}
	return n
}

// planLocked asks the planner what to dial, given the number of idle connections.
func (p *Pool) planLocked(idleNow int) Plan {
	if p.closed || p.suspended || !p.started {
		return Plan{}
	}
	limits, stalled := p.limits.Load(), p.stalledLocked()
	plan := p.planner.Plan(Demand{
		Waiters:  max(p.waiters.n-p.covering, 0),
		Ready:    idleNow + max(p.covering-p.waiters.n, 0) + p.testing,
		Open:     p.openLocked(),
		Dialling: len(p.dials) - stalled + p.inheriting,
		Stalled:  stalled,
		Room:     limits.MaxActive - p.slots,
		Probe:    p.probe,
		MinIdle:  limits.MinIdle, MinTotal: max(limits.MinTotal, p.warm), MaxDials: limits.MaxDials,
	})
	if plan.RetryIn > 0 {
		if p.retry == nil {
			p.retry = time.AfterFunc(plan.RetryIn, p.Settle)
		} else {
			p.retry.Reset(plan.RetryIn)
		}
	}
	return plan
}

// growLocked starts the dials that the planner and the budget allow.
func (p *Pool) growLocked(b *Budget, idleNow int) {
	plan := p.planLocked(idleNow)
	if plan.RetryIn == 0 && p.retry != nil {
		p.retry.Stop()
	}
	if p.waiters.n > 0 && p.slots >= p.limits.Load().MaxActive {
		p.unstallLocked()
	}
	if b.name != "" {
		b.requestLocked(p, plan)
		return
	}
	for range plan.Urgent + plan.Spare {
		b.occupyLocked(p)
		p.dialLocked()
	}
}

// unstallLocked frees a slot for a fresh try when every dial has stalled. The
// oldest is left to run, or a server that is merely slow would never be reached.
func (p *Pool) unstallLocked() {
	if n := len(p.dials); n > 1 && p.stalledLocked() == n {
		youngest := p.dials[n-1]
		youngest.abandoned = true
		youngest.cancel()
	}
}

// dialLocked fills a slot that the pool already occupies.
func (p *Pool) dialLocked() {
	ctx, cancel := context.WithCancel(context.Background())
	d := &dial{cancel: cancel}
	p.dials = append(p.dials, d)
	p.probe = false
	generation, began := p.generation, p.clock.Now()
	stall := time.AfterFunc(max(minStall, 4*p.dialTime), func() {
		p.change(func() {
			d.stalled = true
			p.dismissLocked()
		})
	})
	go func() {
		defer cancel()
		resource, err := p.safeDial(ctx)
		stall.Stop()
		p.change(func() {
			p.dials = slices.DeleteFunc(p.dials, func(other *dial) bool { return other == d })
			switch {
			case err == nil:
				p.bornLocked(resource, generation, began)
			case p.closed || d.abandoned || generation != p.generation:
				p.budget.Load().vacateLocked(p, nil)
			default:
				p.failedLocked(err)
				p.budget.Load().vacateLocked(p, nil)
			}
		})
	}()
}

func (p *Pool) safeDial(ctx context.Context) (resource Resource, err error) {
	defer func() {
		if r := recover(); r != nil {
			err = &Rejected{fmt.Errorf("proxool: panic while connecting: %v", r)}
		}
	}()
	return p.dial(ctx)
}

func (p *Pool) failedLocked(err error) {
	p.planner.Dialled(false)
	p.lastErr = err
	p.failures++
	p.totals.Dials++
	p.totals.DialErrors++
	p.events.Emit(listeners.DialFailed{Header: p.events.Header(), Err: cause(err), Failures: p.failures})
	p.dismissLocked()
}

func (p *Pool) bornLocked(resource Resource, generation int, began time.Duration) {
	now := p.clock.Now()
	p.planner.Dialled(true)
	p.lastErr, p.failures, p.dialTime = nil, 0, now-began
	p.totals.Dials++
	p.totals.Dial.Observe(p.dialTime, 1)

	p.lastID++
	c := &conn{pool: p, resource: resource, id: p.lastID, born: now, jitter: rand.Float64()}
	c.state.Store(reserved)
	c.restedAt.Store(int64(now))
	c.order.Store(p.returns.Add(1))
	conns := append(slices.Clone(*p.conns.Load()), c)
	p.conns.Store(&conns)
	p.peaks.Open = max(p.peaks.Open, p.openLocked())
	if p.events.Wants(listeners.KindConnectionOpened) {
		p.events.Emit(listeners.ConnectionOpened{Header: p.events.Header(), ConnID: c.id, Took: p.dialTime})
	}
	switch {
	case p.closed:
		p.closeLocked(c, listeners.ReasonPoolClosed, nil)
	case generation != p.generation:
		p.closeLocked(c, p.retiredFor, nil)
	default:
		p.admitLocked(c)
	}
}
