package pool

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/goproxool/proxool/listeners"
)

// The errors of borrowing, documented where the manager exports them.
var (
	ErrTimeout   = errors.New("timed out waiting for a connection")
	ErrExhausted = errors.New("no connection is free")
	ErrDown      = errors.New("the database is down")
	ErrClosed    = errors.New("the pool is closed")
	ErrReleased  = errors.New("proxool: the lease was already released")
	ErrReclaimed = errors.New("the connection was taken back")

	errConcurrentUse = errors.New("proxool: a lease is in use by another goroutine")
)

func (p *Pool) named(err error) error { return fmt.Errorf("proxool: pool %q: %w", p.alias, err) }

// TimeoutError is a borrow that ran out of time, with what is needed to see why.
type TimeoutError struct {
	Alias     string
	Waited    time.Duration
	MaxActive int
	Counts    listeners.Counts
	Suspended bool
	// LastDialError is nil if the latest dial succeeded.
	LastDialError error
	// Holders are the few that have held their connections longest.
	Holders []listeners.Holder
	// Budget is set if the pool's budget was full.
	Budget *listeners.BudgetUsage

	ctxErr error
}

// Error explains the timeout on one line.
func (e *TimeoutError) Error() string {
	var s strings.Builder
	fmt.Fprintf(&s, "proxool: pool %q: %v after %v (%s)", e.Alias, ErrTimeout, e.Waited.Round(time.Millisecond),
		describe(e.MaxActive, e.Counts, e.Suspended))
	if e.ctxErr != nil {
		fmt.Fprintf(&s, ": %v", e.ctxErr)
	}
	if e.LastDialError != nil {
		fmt.Fprintf(&s, "; last dial error: %v", e.LastDialError)
	}
	if b := e.Budget; b != nil {
		fmt.Fprintf(&s, "; budget %q is full (%d of %d), held by", b.Name, b.Used, b.Limit)
		const most = 5
		for _, share := range b.Shares[:min(len(b.Shares), most)] {
			fmt.Fprintf(&s, " %q:%d", share.Alias, share.Connections)
		}
		if len(b.Shares) > most {
			fmt.Fprintf(&s, " and %d more", len(b.Shares)-most)
		}
	}
	for _, h := range e.Holders {
		fmt.Fprintf(&s, "; held: %v", h)
	}
	return s.String()
}

// Unwrap returns ErrTimeout, the context's error if its deadline ended the wait, and the last dial error.
func (e *TimeoutError) Unwrap() []error { return present(ErrTimeout, e.ctxErr, e.LastDialError) }

func present(errs ...error) (kept []error) {
	for _, err := range errs {
		if err != nil {
			kept = append(kept, err)
		}
	}
	return kept
}

func describe(maxActive int, c listeners.Counts, suspended bool) string {
	s := fmt.Sprintf("maxActive %d, active %d, idle %d, dialling %d, waiting %d", maxActive, c.Active, c.Idle, c.Dialling, c.Waiters)
	if suspended {
		s += ", suspended"
	}
	return s
}

type exhaustedError struct {
	alias     string
	limits    *Limits
	counts    listeners.Counts
	suspended bool
}

func (e *exhaustedError) Error() string {
	why := "maxWait is never"
	if e.limits.MaxWaiters > 0 {
		why = fmt.Sprintf("maxWaiters is %d", e.limits.MaxWaiters)
	}
	return fmt.Sprintf("proxool: pool %q: %v, and %s (%s)", e.alias, ErrExhausted, why, describe(e.limits.MaxActive, e.counts, e.suspended))
}

func (e *exhaustedError) Unwrap() error { return ErrExhausted }

type downError struct {
	alias string
	cause error // nil if a dial hangs
}

func (e *downError) Error() string {
	if e.cause == nil {
		return fmt.Sprintf("proxool: pool %q: %v: it does not answer", e.alias, ErrDown)
	}
	return fmt.Sprintf("proxool: pool %q: %v: %v", e.alias, ErrDown, e.cause)
}

func (e *downError) Unwrap() []error { return present(ErrDown, cause(e.cause)) }

type reclaimedError struct {
	alias  string
	reason listeners.Reason
}

func (e *reclaimedError) Error() string {
	why := string(e.reason)
	switch e.reason {
	case listeners.ReasonAbandoned:
		why = "it was unused for removeAbandonedTimeout"
	case listeners.ReasonPoolClosed:
		why = "the pool was closed and the time to drain ran out"
	}
	return fmt.Sprintf("proxool: pool %q: %v: %s", e.alias, ErrReclaimed, why)
}

func (e *reclaimedError) Unwrap() error { return ErrReclaimed }
