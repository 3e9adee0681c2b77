package sqldriver

import (
	"errors"
	"fmt"

	"github.com/goproxool/proxool/internal/pool"
)

// A handle learns of its release through IsValid, which some tracing wrappers do
// not forward. This file is what handles do until they know that theirs does.

const wrapperAdvice = "a driver wrapper that hides IsValid keeps a closed sql.Conn's connection until the sql.DB is next used: " +
	"upgrade the wrapper, or call SetMaxIdleConns(0)"

// The values of connector.hearing.
const (
	unheard = iota
	heard
	hidden // for good, though another sql.DB on the same connector may call IsValid
)

// A pin is a connection that a closed sql.Conn may be keeping from a pool.
type pin struct {
	connector *connector
	alias     string
}

// foreseeRelease works out from the caller when a new borrow will end.
func (h *handle) foreseeRelease(s *stmt) {
	from, _ := callOrigin()
	if h.brief = from == fromDB || s != nil && s.onDB; !h.brief {
		h.pinned = true
		h.connector.driver.pins.Store(h, pin{h.connector, h.lease.Held.Resource().(*connection).source.Def().Alias})
	}
}

// explain adds advice to a borrow's error if a wrapper may be to blame.
func (d *Driver) explain(err error) error {
	timeout, timedOut := errors.AsType[*pool.TimeoutError](err)
	if !timedOut && !errors.Is(err, pool.ErrExhausted) {
		return err
	}
	for _, value := range d.pins.Range {
		// Under a budget, any pool's connection may be the one that is missed.
		if p := value.(pin); p.connector.hearing.Load() != heard && (!timedOut || timeout.Budget != nil || timeout.Alias == p.alias) {
			return fmt.Errorf("%w; note that %s", err, wrapperAdvice)
		}
	}
	return err
}
