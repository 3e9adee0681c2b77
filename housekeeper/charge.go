package housekeeper

import (
	"maps"
	"slices"
	"time"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/events"
	"github.com/goproxool/proxool/internal/pool"
	"github.com/goproxool/proxool/listeners"
)

// Charge is one pool in the housekeeper's care. Its functions are called on the
// housekeeper's goroutine, and must not block.
type Charge struct {
	Pool   *pool.Pool
	Events *events.Emitter
	// Def returns the effective definition.
	Def func() *definition.Pool
	// Resize is called when a schedule's sizes come into force.
	Resize func()
	// Drop, unless nil, is called when the pool has been unused for PoolIdleTimeout.
	Drop func()

	duties     []*duty
	publishers map[time.Duration]func(time.Time) // by window, so that one keeps its figures through a change of definition
	state      listeners.State                   // at the latest sweep
}

// Keep puts c on the schedules of its present definition, in place of any
// earlier ones. Calls of Keep and Release for one charge must not overlap.
func (h *Housekeeper) Keep(c *Charge) {
	def, old := c.Def(), c.duties
	defer h.remove(old) // afterwards, so that the goroutine stays

	// Definitions are validated before they get here.
	sweeps, _ := def.SweepSchedule()
	c.duties = []*duty{h.add(sweeps, c.sweep)}
	for _, s := range def.Schedules {
		when, _ := s.Parse()
		c.duties = append(c.duties, h.add(when, func(time.Time) {
			if s.Resizes() {
				c.Resize()
			}
			if s.Recycle {
				c.Pool.Recycle()
			}
		}))
	}
	maps.DeleteFunc(c.publishers, func(window time.Duration, _ func(time.Time)) bool { return !slices.Contains(def.Statistics, window) })
	for _, window := range def.Statistics {
		if c.publishers == nil {
			c.publishers = map[time.Duration]func(time.Time){}
		}
		if c.publishers[window] == nil {
			c.publishers[window] = c.publisher(window)
		}
		c.duties = append(c.duties, h.add(every(window), c.publishers[window]))
	}
}

// Release ends the care of c.
func (h *Housekeeper) Release(c *Charge) {
	h.remove(c.duties)
	c.duties = nil
}

// every fires on the multiples of a duration.
type every time.Duration

func (e every) Next(now time.Time) time.Time {
	return now.Truncate(time.Duration(e)).Add(time.Duration(e))
}

func (c *Charge) publisher(window time.Duration) func(time.Time) {
	before := c.Pool.Totals()
	return func(time.Time) {
		totals := c.Pool.Totals()
		c.Events.Emit(listeners.Statistics{
			Header: c.Events.Header(), Window: window, Totals: totals.Sub(before), Counts: c.Pool.Status().Counts,
		})
		before = totals
	}
}

// Sized returns def with the sizes of the schedule that fired last before now, if any did.
func Sized(def definition.Pool, now time.Time) definition.Pool {
	sized, latest := def, time.Time{}
	for _, s := range def.Schedules {
		if fired := lastFiring(s, now); s.Resizes() && !fired.IsZero() && !fired.Before(latest) {
			sized, latest = def.Sized(s), fired
		}
	}
	return sized
}

// lastFiring searches for it by halves, since a cron schedule only looks forward.
func lastFiring(s definition.Schedule, now time.Time) (fired time.Time) {
	when, _ := s.Parse()
	for early, late := now.AddDate(-4, 0, -1), now; late.Sub(early) > time.Second/2; {
		middle := early.Add(late.Sub(early) / 2)
		if at := next(when, middle); at.After(now) {
			late = middle
		} else {
			early, fired = middle, at
		}
	}
	return fired
}
