package housekeeper

import (
	"cmp"
	"time"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/pool"
	"github.com/goproxool/proxool/listeners"
)

// neverConnectedFor is how long a pool made on demand is kept unused if it has
// never connected: its alias was probably made up.
const neverConnectedFor = 5 * time.Second

func (c *Charge) sweep(time.Time) {
	def, status := c.Def(), c.Pool.Status()
	counts := status.Counts
	for _, conn := range c.Pool.Views() {
		switch conn.State {
		case pool.ConnIdle:
			sweepIdle(def, conn, &counts)
		case pool.ConnActive:
			sweepBorrowed(def, conn, &counts)
		}
	}

	if old := cmp.Or(c.state, listeners.StateQuiet); status.State != old {
		c.state = status.State
		c.Events.Emit(listeners.StateChanged{Header: c.Events.Header(), Old: old, New: status.State})
	}
	c.Pool.ForgetRefusals()

	if c.Drop != nil && !status.Suspended &&
		(reached(status.Unused, def.PoolIdleTimeout) || !status.Connected && status.Unused >= neverConnectedFor) {
		c.Drop()
		return
	}
	c.Pool.Settle() // which consults the prototyper
}

func reached(elapsed, limit time.Duration) bool { return limit > 0 && elapsed >= limit }

func sweepIdle(def *definition.Pool, conn pool.View, counts *listeners.Counts) {
	var reason listeners.Reason
	switch {
	case conn.Expired:
		reason = listeners.ReasonLifetime
	case reached(conn.For, def.IdleTimeout) && counts.Idle > def.MinIdle && counts.Open() > def.MinTotal:
		reason = listeners.ReasonIdle
	case def.TestWhileIdle == definition.On && reached(conn.Silent, def.KeepaliveTime):
		conn.Test()
	}
	if reason != "" && conn.Close(reason) {
		counts.Idle--
	}
}

func sweepBorrowed(def *definition.Pool, conn pool.View, counts *listeners.Counts) {
	if reached(conn.For, def.LeakThreshold) {
		conn.ReportLeak()
	}
	if def.RemoveAbandoned && reached(conn.Silent, def.RemoveAbandonedTimeout) &&
		100*counts.Active >= def.AbandonWhenPercentageFull*def.MaxActive && conn.Reclaim() {
		counts.Active--
	}
}
