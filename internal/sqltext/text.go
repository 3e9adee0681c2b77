// Package sqltext tells what an SQL text may do to the session that runs it, and masks its literals for logs.
//
// Clean is an allow-list: a statement that is not known, or a text that cannot be read, is [Dirty].
// What a stored routine or a trigger does when it runs cannot be seen.
package sqltext

import "sync/atomic"

// Syntax is a family of SQL dialects.
type Syntax uint8

// The syntaxes. Generic stands for any other database.
const (
	Generic Syntax = iota
	Postgres
	MySQL
	SQLite
)

// Effect is a set of facts about a text. Dirty, OpensTx, TxControl, Flushes, Defines and Deallocates hold if they hold
// for any statement in it; the others describe the text as a whole.
type Effect uint16

const (
	// Dirty text may leave session state: settings, a role, locks, temporary tables, variables and so on.
	Dirty Effect = 1 << iota
	// OpensTx text may leave a transaction open. Without Dirty, a rollback is all the cleaning it needs.
	OpensTx
	// TxControl text begins or ends a transaction; savepoints do not count. It comes with OpensTx.
	TxControl
	// Flushes text may change what a prepared statement means: DDL, settings, temporary tables.
	Flushes
	// Defines text may change tables or other objects for every session. It comes with Flushes.
	Defines
	// Deallocates text drops prepared statements on PostgreSQL.
	Deallocates
	// Lone text does nothing but set up its session, which is pointless if the connection is then given back.
	Lone
	// Keepable text is one clean query or write that may stay prepared.
	Keepable
	// Single text is exactly one statement.
	Single
	// Copy text is what lib/pq takes for COPY, and starts at once when asked to prepare it.
	Copy
)

// Text is an SQL text with its verdict. It is shared, and must not be changed or copied.
// Equal texts need not be the same *Text: compare Hash and SQL.
type Text struct {
	SQL    string
	Hash   uint64 // of SQL; differs from one process to the next
	Effect Effect

	syntax Syntax
	masked atomic.Pointer[string]
}

// Has reports whether the text has any of the effects in e.
func (t *Text) Has(e Effect) bool { return t.Effect&e != 0 }

// Masked returns the text fit for a log or a statistics key: literals and parameters become ?, comments go, spacing
// is made regular, and lists of values and of rows shrink to one. The result is valid UTF-8 of at most 2 kB.
// It ends in "…" if it was cut, for length or because it is not certain where the literals end.
func (t *Text) Masked() string {
	if m := t.masked.Load(); m != nil {
		return *m
	}
	m := mask(t.syntax, t.SQL)
	t.masked.Store(&m)
	return m
}
