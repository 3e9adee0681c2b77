package facade

import "github.com/goproxool/proxool/manager"

// The errors to test for with [errors.Is]. A driver's own errors come back as the driver gave them.
var (
	ErrUnknownAlias      = manager.ErrUnknownAlias      // nothing has the alias
	ErrAliasInUse        = manager.ErrAliasInUse        // another definition has it
	ErrUnknownConnection = manager.ErrUnknownConnection // no connection has the id
	ErrTooManyPools      = manager.ErrTooManyPools      // a template's maxPools are all in use
	ErrTimeout           = manager.ErrTimeout           // a borrow ran out of time
	ErrExhausted         = manager.ErrExhausted         // maxWaiters or "never wait" refused a borrow
	ErrDown              = manager.ErrDown              // failFast refused a borrow, or no member of a group is up
	ErrClosed            = manager.ErrClosed            // the pool was removed or shut down
	ErrReleased          = manager.ErrReleased          // a lease was used after its release
	ErrReclaimed         = manager.ErrReclaimed         // a borrowed connection was taken back
	ErrOutcomeUnknown    = manager.ErrOutcomeUnknown    // the connection was lost after a statement may have been sent
	ErrQueryTimeout      = manager.ErrQueryTimeout      // a statement ran past queryTimeout
	ErrSessionStatement  = manager.ErrSessionStatement  // a lone SET or the like was sent on a sql.DB
)

type (
	// TimeoutError is the error behind [ErrTimeout], with the counts and holders that explain it.
	TimeoutError = manager.TimeoutError
	// ForcedError reports the connections that [Shutdown] or [Remove] had to take from their borrowers.
	ForcedError = manager.ForcedError
)
