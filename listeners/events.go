package listeners

import (
	"time"

	"github.com/goproxool/proxool/definition"
)

// An Event is one of the structs in this package that embed [Header].
type Event interface {
	// Kind returns the kind that is named for the event's type.
	Kind() Kind
	// About returns the event's header.
	About() Header
}

// Header says which pool an event is about, and when it happened.
type Header struct {
	Alias string
	Time  time.Time
}

// About implements [Event].
func (h Header) About() Header { return h }

// Statement describes a statement that ran.
type Statement struct {
	ConnID uint64
	// SQL has its literals masked, unless the pool sets logValues.
	SQL string
	// Args is nil unless the pool sets logValues.
	Args []any
	Took time.Duration
	// Rows counts the rows read or affected.
	Rows int64
}

// PoolRegistered reports a new pool. It opens no connection until it is used.
type PoolRegistered struct {
	Header
}

// Kind implements [Event].
func (PoolRegistered) Kind() Kind { return KindPoolRegistered }

// PoolClosed reports that a pool was removed, dropped or shut down, and that its last
// connection is closed.
type PoolClosed struct {
	Header
}

// Kind implements [Event].
func (PoolClosed) Kind() Kind { return KindPoolClosed }

// DefinitionChanged reports that a live pool was updated, redefined, reloaded or resized by
// a schedule.
type DefinitionChanged struct {
	Header
	// Old and New are the effective definitions, with secrets masked.
	Old, New definition.Pool
}

// Kind implements [Event].
func (DefinitionChanged) Kind() Kind { return KindDefinitionChanged }

// ReloadFailed reports a watched file that could not be applied, and so changed nothing. It
// has no alias.
type ReloadFailed struct {
	Header
	Path string
	Err  error
}

// Kind implements [Event].
func (ReloadFailed) Kind() Kind { return KindReloadFailed }

// StateChanged reports that a sweep found a pool in another state than the last did.
type StateChanged struct {
	Header
	Old, New State
}

// Kind implements [Event].
func (StateChanged) Kind() Kind { return KindStateChanged }

// ConnectionOpened reports the birth of a connection.
type ConnectionOpened struct {
	Header
	ConnID uint64
	// Took is the time spent dialling and setting it up.
	Took time.Duration
}

// Kind implements [Event].
func (ConnectionOpened) Kind() Kind { return KindConnectionOpened }

// ConnectionClosed reports the death of a connection.
type ConnectionClosed struct {
	Header
	ConnID uint64
	Reason Reason
	// Err is the error that condemned it, if one did.
	Err  error
	Age  time.Duration
	Uses uint64
}

// Kind implements [Event].
func (ConnectionClosed) Kind() Kind { return KindConnectionClosed }

// DialFailed reports a connection that could not be opened.
type DialFailed struct {
	Header
	Err error
	// Failures counts the dials that have failed in a row, this one included.
	Failures int
}

// Kind implements [Event].
func (DialFailed) Kind() Kind { return KindDialFailed }

// Borrowed reports that a connection was lent.
type Borrowed struct {
	Header
	ConnID uint64
	Waited time.Duration
}

// Kind implements [Event].
func (Borrowed) Kind() Kind { return KindBorrowed }

// Returned reports that a connection was given back.
type Returned struct {
	Header
	ConnID uint64
	Held   time.Duration
}

// Kind implements [Event].
func (Returned) Kind() Kind { return KindReturned }

// StatementExecuted reports a statement that succeeded; for a query, when its rows are
// closed.
type StatementExecuted struct {
	Header
	Statement
}

// Kind implements [Event].
func (StatementExecuted) Kind() Kind { return KindStatementExecuted }

// StatementFailed reports a statement that ended in an error.
type StatementFailed struct {
	Header
	Statement
	// Err is what the caller got. A server may quote values in it.
	Err error
}

// Kind implements [Event].
func (StatementFailed) Kind() Kind { return KindStatementFailed }

// SlowCall reports a statement that took slowQuery or longer, or a transaction that took
// slowTransaction.
type SlowCall struct {
	Header
	// Statement is the slow one, or the last of the slow transaction.
	Statement
	Transaction bool
}

// Kind implements [Event].
func (SlowCall) Kind() Kind { return KindSlowCall }

// Leak reports, once, a connection that has been held for leakThreshold, and again if
// removeAbandoned takes it back.
type Leak struct {
	Header
	Holder
	Reclaimed bool
}

// Kind implements [Event].
func (Leak) Kind() Kind { return KindLeak }

// LeakReturned reports that a connection named in a [Leak] came back after all.
type LeakReturned struct {
	Header
	Holder
}

// Kind implements [Event].
func (LeakReturned) Kind() Kind { return KindLeakReturned }

// Statistics reports a pool's figures for one of its statistics windows, as the window ends.
type Statistics struct {
	Header
	Window time.Duration
	// Totals cover this window alone.
	Totals Totals
	// Counts are those at its end.
	Counts Counts
}

// Kind implements [Event].
func (Statistics) Kind() Kind { return KindStatistics }

// Warning reports a use of a pool that is unlikely to do what was meant.
type Warning struct {
	Header
	Message string
}

// Kind implements [Event].
func (Warning) Kind() Kind { return KindWarning }

// Dropped tells a listener that it fell behind and lost events. It has no alias, and is sent
// whatever kinds were asked for.
type Dropped struct {
	Header
	Count int
}

// Kind implements [Event].
func (Dropped) Kind() Kind { return KindDropped }
