package pool

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/goproxool/proxool/listeners"
)

// Peaks are the highest counts that a pool has seen.
type Peaks struct {
	Active  int `json:"active"`
	Open    int `json:"open"`
	Waiters int `json:"waiters"`
}

// Status is a pool at one moment.
type Status struct {
	State     listeners.State
	Counts    listeners.Counts
	Peaks     Peaks
	Suspended bool
	// Unreachable is true when the pool is down, or has nothing but dials that hang.
	Unreachable bool
	// Connected is true once any dial has succeeded.
	Connected bool
	// Unused is how long nobody has held or asked for a connection.
	Unused        time.Duration
	LastDialError error
}

// Status reads the counts.
func (p *Pool) Status() Status {
	b := p.lock()
	defer b.mu.Unlock()
	s := Status{
		State: listeners.StateQuiet, Counts: p.countsLocked(), Peaks: p.peaks, Suspended: p.suspended,
		Connected: p.lastID > 0, LastDialError: cause(p.lastErr),
	}
	s.Peaks.Active = max(int(p.peakActive.Load()), s.Counts.Active)
	s.Unreachable = s.Counts.Open() == 0 && (p.lastErr != nil || p.stalledLocked() > 0)
	switch {
	case s.Counts.Open() == 0 && p.lastErr != nil:
		s.State = listeners.StateDown
	case p.refusing || s.Counts.Waiters > 0 && p.queuedForOthersLocked() > 0:
		s.State = listeners.StateOverloaded
	case s.Counts.Active > 0 || s.Counts.Waiters > 0:
		s.State = listeners.StateBusy
	}
	if s.Counts.Active == 0 && s.Counts.Waiters == 0 {
		usedAt := p.usedAt
		for _, c := range *p.conns.Load() {
			if uses(c.state.Load()) > 0 {
				usedAt = max(usedAt, time.Duration(c.restedAt.Load()))
			}
		}
		s.Unused = p.clock.Now() - usedAt
	}
	return s
}

// Load returns the borrowed share of MaxActive, if that can be told without the lock.
func (p *Pool) Load() (load float64, ok bool) {
	found := p.scan(0)
	return float64(found.active) / float64(p.limits.Load().MaxActive), p.gate.Load()&gateShut == 0 && found.idle+found.active > 0
}

func (p *Pool) countsLocked() listeners.Counts {
	found := p.scan(0)
	return listeners.Counts{
		Active: found.active, Leaking: found.leaking, Idle: found.idle, Tending: p.openLocked() - found.active - found.idle,
		Dialling: len(p.dials), Closing: p.closing, Waiters: p.waiters.n,
	}
}

// Totals returns the running figures since the pool was made.
func (p *Pool) Totals() listeners.Totals {
	totals := scratch.Get().(*listeners.Totals)
	defer scratch.Put(totals)
	b := p.lock()
	conns := *p.conns.Load()
	*totals = p.totals
	totals.Closes = maps.Clone(totals.Closes)
	for _, c := range conns {
		totals.Served += uses(c.state.Load()) // under the lock, or a waiter served meanwhile would count as not having waited
	}
	b.mu.Unlock()
	for _, c := range conns {
		c.addTo(totals)
	}
	totals.Wait.Observe(0, totals.Served-totals.Wait.Count())
	return *totals
}

// scratch spares a scrape of thousands of pools an allocation for each.
var scratch = sync.Pool{New: func() any { return new(listeners.Totals) }}

// addTo adds the figures that a connection keeps to itself, so that borrowers share no counter.
func (c *conn) addTo(totals *listeners.Totals) {
	c.resource.AddCounters(totals)
	c.mu.Lock()
	defer c.mu.Unlock()
	totals.Hold.Add(c.hold)
}

// ResetPeaks starts the peaks again from the present counts.
func (p *Pool) ResetPeaks() {
	p.change(func() {
		p.peaks = Peaks{Open: p.openLocked(), Waiters: p.waiters.n}
		p.peakActive.Store(0)
		p.forgetHints()
	})
}

// ForgetRefusals lets past refusals stop counting as overload.
func (p *Pool) ForgetRefusals() {
	b := p.lock()
	defer b.mu.Unlock()
	p.refusing = false
}

// ConnState is what a connection is doing.
type ConnState string

// The states of a connection.
const (
	ConnIdle    ConnState = "idle"
	ConnActive  ConnState = "active"
	ConnTending ConnState = "tending"
	ConnClosing ConnState = "closing"
)

// View is one connection at one moment. Its methods do nothing if the
// connection has been lent or returned since.
type View struct {
	ID      uint64
	State   ConnState
	Age     time.Duration
	Uses    uint64
	Expired bool
	// For is how long it has been idle, or borrowed.
	For time.Duration
	// Silent is how long since its last use or test, or its borrower's last call.
	Silent time.Duration

	c     *conn
	state uint64
}

// Views returns the connections, those that have been idle or borrowed longest first.
func (p *Pool) Views() []View {
	conns := *p.conns.Load()
	if len(conns) == 0 {
		return nil
	}
	now, limits := p.clock.Now(), p.limits.Load()
	views := make([]View, len(conns))
	for i, c := range conns {
		s := c.state.Load()
		v := View{
			ID: c.id, State: [...]ConnState{ConnIdle, ConnActive, ConnTending, ConnClosing}[s&phase],
			Age: now - c.born, Uses: uses(s), Expired: now >= c.expiry(limits), c: c, state: s,
		}
		if v.State == ConnActive {
			v.For = now - c.heldSince(s)
			v.Silent = min(v.For, now-time.Duration(c.activeAt.Load()))
		} else {
			v.For = now - time.Duration(c.restedAt.Load())
			v.Silent = now - time.Duration(c.soundAt.Load())
		}
		views[i] = v
	}
	slices.SortStableFunc(views, func(x, y View) int { return cmp.Compare(y.For, x.For) })
	return views
}

func (p *Pool) oldestHolders(n int) (holders []listeners.Holder) {
	for _, v := range p.Views() {
		if v.State == ConnActive && len(holders) < n {
			holders = append(holders, v.Holder())
		}
	}
	return holders
}

// Holder describes the borrower of an active connection.
func (v View) Holder() listeners.Holder { return v.c.holder(v.state) }

// Close closes an idle connection.
func (v View) Close(reason listeners.Reason) bool {
	return v.reserve(func(p *Pool) { p.closeLocked(v.c, reason, nil) })
}

// Test tests an idle connection in the background.
func (v View) Test() bool {
	return v.reserve(func(p *Pool) { p.tendLocked(v.c, chore{test: true}) })
}

func (v View) reserve(then func(*Pool)) (ok bool) {
	v.c.pool.change(func() {
		if ok = v.State == ConnIdle && v.c.state.CompareAndSwap(v.state, moved(v.state, reserved)); ok {
			then(v.c.pool)
		}
	})
	return ok
}

// ReportLeak reports the borrow as a leak, unless that has been done.
func (v View) ReportLeak() {
	c, p := v.c, v.c.pool
	lease := Lease{c, v.state}
	if v.state&leaked != 0 {
		return
	}
	holder := v.Holder()
	// Under the lock, so that a LeakReturned cannot be queued first.
	b := p.lock()
	defer b.mu.Unlock()
	for s := c.state.Load(); lease.owns(s); s = c.state.Load() {
		if c.state.CompareAndSwap(s, s|leaked) {
			p.totals.Leaks++
			p.reportLeak(holder, false)
			return
		}
	}
}

// Reclaim takes the connection from its borrower.
func (v View) Reclaim() bool {
	holder, ok := v.c.revoke(v.state, listeners.ReasonAbandoned)
	if ok {
		v.c.pool.reportLeak(holder, true)
	}
	return ok
}

func (p *Pool) reportLeak(holder listeners.Holder, reclaimed bool) {
	if holder.Site == "" {
		p.traceAll.Store(true)
	}
	p.events.Emit(listeners.Leak{Header: p.events.Header(), Holder: holder, Reclaimed: reclaimed})
}
