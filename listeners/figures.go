package listeners

import (
	"fmt"
	"maps"
	"time"
)

// State is a pool's health at a glance.
type State string

// The states of a pool.
const (
	StateQuiet      State = "quiet"      // nothing is borrowed
	StateBusy       State = "busy"       // something is borrowed, and nobody is turned away
	StateOverloaded State = "overloaded" // borrowers queue at the limit, or were refused since the last sweep
	StateDown       State = "down"       // the last dial failed, and no connection is open
)

// Reason says why a connection was closed.
type Reason string

// The reasons for closing a connection.
const (
	ReasonIdle       Reason = "idleTimeout"
	ReasonMaxIdle    Reason = "maxIdle"
	ReasonLifetime   Reason = "maxLifetime"
	ReasonMaxUses    Reason = "maxUses"
	ReasonShrunk     Reason = "shrunk"     // maxActive or the budget was lowered
	ReasonBudget     Reason = "budget"     // another pool of its budget needed the room
	ReasonTestFailed Reason = "testFailed" // it failed a test
	ReasonBroken     Reason = "broken"     // it was lost, or met a fatal error
	ReasonDirty      Reason = "dirty"      // it held session state that could not be cleared
	ReasonFailover   Reason = "failover"   // its server no longer accepts writes
	ReasonEvicted    Reason = "evicted"    // an operator asked
	ReasonRecycled   Reason = "recycled"   // a schedule asked
	ReasonRedefined  Reason = "redefined"  // the URL, login or session set-up changed
	ReasonAbandoned  Reason = "abandoned"  // removeAbandoned took it back
	ReasonPoolClosed Reason = "poolClosed" // its pool was removed or shut down
)

// Counts are a pool's connections and borrowers at one moment.
type Counts struct {
	// Active connections are borrowed.
	Active int `json:"active"`
	// Leaking connections are the active ones that have been reported as leaks.
	Leaking int `json:"leaking"`
	// Idle connections are ready to lend.
	Idle int `json:"idle"`
	// Tending connections are being tested or reset.
	Tending  int `json:"tending"`
	Dialling int `json:"dialling"`
	Closing  int `json:"closing"`
	// Waiters are borrowers that have no connection yet.
	Waiters int `json:"waiters"`
}

// Open counts the connections that are established and not on their way out.
func (c Counts) Open() int { return c.Active + c.Idle + c.Tending }

// Totals are a pool's running figures.
type Totals struct {
	// Served counts borrows that got a connection.
	Served uint64 `json:"served"`
	// Waits counts borrows that queued at the limit, not just for a dial or a test,
	// whatever came of it. WaitTime sums their waits.
	Waits    uint64        `json:"waits"`
	WaitTime time.Duration `json:"waitTime"`
	// Refused counts borrows turned away by maxWaiters, "never wait", failFast or a dial error.
	Refused uint64 `json:"refused"`
	// Timeouts counts borrows that ran out of maxWait or of their deadline.
	Timeouts uint64 `json:"timeouts"`
	// Dials counts finished dials, of which DialErrors failed.
	Dials      uint64 `json:"dials"`
	DialErrors uint64 `json:"dialErrors"`
	// Closes counts closed connections by reason.
	Closes    map[Reason]uint64 `json:"closes"`
	Commits   uint64            `json:"commits"`
	Rollbacks uint64            `json:"rollbacks"`
	// CacheHits counts calls that ran a kept statement, and CacheMisses those
	// that the statement cache considered but had none for.
	CacheHits   uint64 `json:"cacheHits"`
	CacheMisses uint64 `json:"cacheMisses"`
	Leaks       uint64 `json:"leaks"`

	// Wait has each served borrow's wait, Hold how long connections were held
	// (sampled past 1,600 borrows a second on one connection), and
	// Dial how long successful dials took.
	Wait Histogram `json:"wait"`
	Hold Histogram `json:"hold"`
	Dial Histogram `json:"dial"`
}

// Add returns the sum of t and other.
func (t Totals) Add(other Totals) Totals { return t.combine(other, 1) }

// Sub returns what was added to t since earlier.
func (t Totals) Sub(earlier Totals) Totals { return t.combine(earlier, -1) }

func (t Totals) combine(other Totals, sign int) Totals {
	theirs := other.counters()
	for i, n := range t.counters() {
		*n = addSigned(*n, *theirs[i], sign)
	}
	t.WaitTime += time.Duration(sign) * other.WaitTime
	t.Wait.combine(&other.Wait, sign)
	t.Hold.combine(&other.Hold, sign)
	t.Dial.combine(&other.Dial, sign)
	t.Closes = maps.Clone(t.Closes)
	for reason, n := range other.Closes {
		if t.Closes == nil {
			t.Closes = map[Reason]uint64{}
		}
		if t.Closes[reason] = addSigned(t.Closes[reason], n, sign); t.Closes[reason] == 0 {
			delete(t.Closes, reason)
		}
	}
	return t
}

func (t *Totals) counters() [11]*uint64 {
	return [...]*uint64{
		&t.Served, &t.Waits, &t.Refused, &t.Timeouts, &t.Dials, &t.DialErrors,
		&t.Commits, &t.Rollbacks, &t.CacheHits, &t.CacheMisses, &t.Leaks,
	}
}

func addSigned(a, b uint64, sign int) uint64 {
	if sign < 0 {
		return a - min(a, b)
	}
	return a + b
}

// Holder describes a borrowed connection and who has it.
type Holder struct {
	ConnID uint64        `json:"connId"`
	Held   time.Duration `json:"held"`
	// SQL is the borrower's last statement, masked unless the pool sets logValues.
	SQL string `json:"sql"`
	// Site is the borrower's first frame outside this library and database/sql,
	// and Stack the frames from there. Both are empty when the connection was
	// being borrowed too fast to record each time.
	Site  string   `json:"site"`
	Stack []string `json:"stack"`
}

// String describes the holder on one line.
func (h Holder) String() string {
	s := fmt.Sprintf("connection %d for %v", h.ConnID, h.Held.Round(time.Millisecond))
	if h.Site != "" {
		s += " by " + h.Site
	}
	if h.SQL != "" {
		s += fmt.Sprintf(", last SQL %.120q", h.SQL)
	}
	return s
}

// SQLStatistics are the figures of one statement, merged across its literals.
type SQLStatistics struct {
	// SQL is the masked text. It is empty for the entry that gathers the
	// statements pushed out by maxSQLStatistics.
	SQL     string        `json:"sql"`
	Errors  uint64        `json:"errors"`
	Rows    int64         `json:"rows"`
	Max     time.Duration `json:"max"`
	Latency Histogram     `json:"latency"`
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
