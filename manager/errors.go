package manager

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/goproxool/proxool/internal/pool"
	"github.com/goproxool/proxool/internal/session"
	"github.com/goproxool/proxool/internal/sqldriver"
	"github.com/goproxool/proxool/listeners"
)

// The errors to test for with [errors.Is]. A driver's own errors come back as the driver gave them.
var (
	// ErrUnknownAlias means that no pool, group, template or resolver has the alias.
	ErrUnknownAlias = errors.New("unknown alias")
	// ErrAliasInUse means that another definition has the alias, or the budget's name.
	ErrAliasInUse = errors.New("already defined")
	// ErrUnknownConnection means that the pool has no connection with that id.
	ErrUnknownConnection = errors.New("no such connection")
	// ErrTooManyPools means that a template or resolver has maxPools pools, all in use.
	ErrTooManyPools = errors.New("too many pools")
	// ErrTimeout means that a borrow ran out of maxWait or of its deadline. The error is a [*TimeoutError].
	ErrTimeout = pool.ErrTimeout
	// ErrExhausted means that a borrow was refused by maxWaiters or "never wait".
	ErrExhausted = pool.ErrExhausted
	// ErrDown means that a borrow was refused by failFast, or that no member of a group is up. It wraps the dial error.
	ErrDown = pool.ErrDown
	// ErrClosed means that the pool was removed, or its manager shut down.
	ErrClosed = pool.ErrClosed
	// ErrReleased means that a [Lease] was used after its release.
	ErrReleased = pool.ErrReleased
	// ErrReclaimed means that a borrowed connection was taken back: as abandoned, by eviction, or at shutdown.
	ErrReclaimed = pool.ErrReclaimed
	// ErrOutcomeUnknown means that the connection was lost after a statement may
	// have been sent. It is not sent again, and this is not driver.ErrBadConn,
	// for which database/sql would.
	ErrOutcomeUnknown = session.ErrOutcomeUnknown
	// ErrQueryTimeout means that a statement was cancelled for running past
	// queryTimeout. It wraps [context.DeadlineExceeded].
	ErrQueryTimeout = session.ErrQueryTimeout
	// ErrSessionStatement means that a lone SET, USE, BEGIN or session lock was
	// sent on a sql.DB, where it could have no lasting effect.
	ErrSessionStatement = sqldriver.ErrSessionStatement
)

// TimeoutError is a borrow that ran out of time. Its fields Alias, Waited,
// MaxActive, Counts, Suspended, LastDialError, Holders and Budget say why. It
// wraps [ErrTimeout], the last dial error, and the context's error if its deadline passed.
type TimeoutError = pool.TimeoutError

// ForcedError reports a shutdown or removal whose time to drain ran out. It wraps the context's error.
type ForcedError struct {
	// Holders are the borrowers whose connections were taken, by alias.
	Holders map[string][]listeners.Holder
	cause   error
}

// Error names the first few holders.
func (e *ForcedError) Error() string {
	const most = 5
	var named []string
	for _, alias := range slices.Sorted(maps.Keys(e.Holders)) {
		for _, holder := range e.Holders[alias] {
			named = append(named, fmt.Sprintf("pool %q: %v", alias, holder))
		}
	}
	if len(named) == 0 {
		return fmt.Sprintf("proxool: %v, and a driver has yet to let go of a connection", e.cause)
	}
	return fmt.Sprintf("proxool: %v, so %d borrowed connections were taken: %s", e.cause, len(named), strings.Join(named[:min(len(named), most)], "; "))
}

// Unwrap returns the context's error.
func (e *ForcedError) Unwrap() error { return e.cause }

// aliasError puts the alias, cut to a sane length, before err.
func aliasError(alias string, err error) error {
	return fmt.Errorf("proxool: pool %.255q: %w", alias, err)
}
