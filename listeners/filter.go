package listeners

import (
	"context"
	"database/sql/driver"
	"time"
)

// A Filter stands in the way of a pool's calls, and may observe, rewrite or
// refuse them. Unlike a listener it runs on the caller's goroutine, so it
// should be quick, and must be safe for concurrent use.
type Filter interface {
	// Before runs ahead of the call, in the chain's order. It may change the
	// call's SQL and Args, and returns the context to go on with. An error
	// refuses the call, and goes to the caller as it is. A rollback cannot be
	// refused; a refused commit rolls back. A transaction keeps its caller's context.
	Before(ctx context.Context, call *Call) (context.Context, error)
	// After runs when the call is over (for a query, when its rows are closed),
	// in reverse order, for each filter whose Before passed, with the context that it returned.
	After(ctx context.Context, call *Call)
}

// FilterFuncs makes a [Filter] of two functions, either of which may be nil.
type FilterFuncs struct {
	BeforeFunc func(context.Context, *Call) error
	AfterFunc  func(context.Context, *Call)
}

// Before implements [Filter].
func (f FilterFuncs) Before(ctx context.Context, call *Call) (context.Context, error) {
	if f.BeforeFunc == nil {
		return ctx, nil
	}
	return ctx, f.BeforeFunc(ctx, call)
}

// After implements [Filter].
func (f FilterFuncs) After(ctx context.Context, call *Call) {
	if f.AfterFunc != nil {
		f.AfterFunc(ctx, call)
	}
}

// Op is what a [Call] does.
type Op string

// The operations that pass through filters.
const (
	OpDial     Op = "dial"
	OpBorrow   Op = "borrow"
	OpPrepare  Op = "prepare" // each execution follows as an OpExec or OpQuery of the original text
	OpExec     Op = "exec"
	OpQuery    Op = "query"
	OpBegin    Op = "begin"
	OpCommit   Op = "commit"
	OpRollback Op = "rollback"
)

// A Call is one operation on its way through a pool's filters. A filter must not keep it past After.
type Call struct {
	Op    Op
	Alias string
	// ConnID is zero for a dial, and until a borrow is served.
	ConnID uint64
	// SQL and Args are the caller's own, unmasked. For a commit or rollback,
	// SQL is the transaction's last statement.
	SQL  string
	Args []driver.NamedValue

	// Took, TxTook, Rows and Err are set for After. TxTook is the age of the
	// transaction that a commit or rollback ended. Rows counts those read or affected.
	Took   time.Duration
	TxTook time.Duration
	Rows   int64
	Err    error
}
