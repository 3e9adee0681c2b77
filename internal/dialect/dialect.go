// Package dialect holds all that differs between PostgreSQL, MySQL, SQLite and
// any other driver.
package dialect

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"reflect"
	"strings"
	"time"

	"github.com/goproxool/proxool/internal/socket"
	"github.com/goproxool/proxool/internal/sqltext"
)

// Link is a driver's connection, with what is known about it.
type Link struct {
	driver.Conn
	Dialect Dialect
	Traits
	// Socket is nil where the driver's cannot be reached.
	Socket *socket.Conn

	// Retype is true if arguments must go through [Link.Retyped].
	Retype bool

	// Probe fills in the rest.

	// ReadOnly is true of a session that accepts no writes.
	ReadOnly bool
	// ManualCommit is true where any statement opens a transaction.
	ManualCommit bool
	// Infers is true of a MySQL server that gives parameters types of their own; see [ArgumentKinds].
	Infers bool
	// Shared is true unless there is evidence that the server session is this connection's alone.
	Shared bool
	// MaxStatements is this connection's fair part of a server-wide limit; negative if there is none.
	MaxStatements int
	// Cancel stops the statement that is running and keeps the connection. It is
	// nil where that must be left to the driver's handling of contexts.
	Cancel func(context.Context, Sibling) error
	// Kill ends the session on the server, with its statement and its locks. It may be nil where Cancel is not.
	Kill func(context.Context, Sibling) error
}

// Sibling runs f on another connection to the same URL. While f returns
// [ErrOtherServer] it tries again, on one that is more surely at the same server.
type Sibling func(ctx context.Context, f func(context.Context, *Link) error) error

// ErrOtherServer says that a sibling connection leads somewhere else.
var ErrOtherServer = errors.New("proxool: the connection leads to another server")

// Traits are the fixed facts about a driver and its database.
type Traits struct {
	Syntax sqltext.Syntax
	// NoCache says why keeping statements unasked gains nothing or is unsafe; it is empty if they may be kept.
	NoCache string
	// OwnCache is true if the driver keeps statements itself, and ours would get in its way.
	OwnCache bool
	// HotAfter is the use at which a statement has earned the cost of keeping it.
	HotAfter uint16
	// KeepFor is how long a statement is kept before it is prepared again; zero is for ever.
	KeepFor time.Duration
	// Fragile is true if statements are named by the client, and freeze their
	// parameter types, and a stale one aborts a transaction.
	Fragile bool
	// CancelUnclear is true if a cancelled statement may report success, and leaves its transaction going.
	CancelUnclear bool
	// ReadsContext is true if the driver passes a context's values to its tracers, and answers its end with its error.
	ReadsContext bool
	// HonestBadConn is true if the driver returns ErrBadConn only for what it has not sent.
	HonestBadConn bool
	// KeepsState is true if sessions are only ever rolled back.
	KeepsState bool
}

// Class is what an error means for a connection.
type Class uint8

// The classes.
const (
	Ordinary          Class = iota
	Fatal                   // the connection is of no more use
	ReadOnly                // a write was refused, perhaps after a failover
	Stale                   // a kept statement was refused before it ran
	Misfit                  // a value did not suit its type, which a kept statement may have frozen
	TooManyStatements       // the server will prepare no more
	Cancelled               // the statement was stopped on the server
)

// Dialect is one kind of database, as one driver reaches it.
type Dialect interface {
	// Defaults returns the statements that set a session's isolation and read-only mode.
	Defaults(isolation sql.IsolationLevel, readOnly bool) []string
	// Probe asks the server about the session.
	Probe(context.Context, *Link) error
	// Rollback ends any transaction, and does no harm if there is none.
	Rollback(context.Context, *Link) error
	// Reset clears all session state, kept statements included, given the
	// effects of the SQL that ran. It reports false if only a new connection will do.
	Reset(context.Context, *Link, sqltext.Effect) (bool, error)
	// Classify says what an error from the driver means.
	Classify(error) Class
	// Valid reports, without I/O, whether the driver still trusts the connection.
	Valid(*Link) bool
}

// newLink wraps a connection, telling its dialect from the package that made it.
func newLink(conn driver.Conn, sock *socket.Conn) *Link {
	l := &Link{Conn: conn, Socket: sock, MaxStatements: -1}
	t := reflect.TypeOf(conn)
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch pkg := t.PkgPath(); {
	case pkg == "github.com/lib/pq":
		linkPQ(l)
	case strings.HasPrefix(pkg, "github.com/jackc/pgx/"):
		linkPgx(l)
	case pkg == "github.com/go-sql-driver/mysql":
		linkMySQL(l)
	case strings.Contains(pkg, "sqlite"):
		linkSQLite(l, pkg == "modernc.org/sqlite")
	default:
		l.Dialect, l.NoCache = generic{}, "nothing is known about this driver's prepared statements"
	}
	return l
}

// Rejected reports whether a dial error is one that waiting will not cure.
func Rejected(err error) bool {
	return postgresRejected(err) || mysqlRejected(err) || sqliteRejected(err)
}

// Codes returns the SQLSTATE and the error number of an error, where it has them.
func Codes(err error) []string {
	codes := mysqlCodes(err)
	if state := sqlState(err); state != "" {
		codes = append(codes, state)
	}
	return append(codes, sqliteCodes(err)...)
}

// generic is any other driver.
type generic struct{}

// Defaults has none: the session applies them to each transaction, which is all that a driver must support.
func (generic) Defaults(sql.IsolationLevel, bool) []string { return nil }

func (generic) Probe(context.Context, *Link) error { return nil }

func (generic) Rollback(ctx context.Context, l *Link) error { return l.Run(ctx, "ROLLBACK") }

func (generic) Reset(context.Context, *Link, sqltext.Effect) (bool, error) { return false, nil }

func (generic) Classify(err error) Class {
	if strings.HasPrefix(sqlState(err), "08") {
		return Fatal
	}
	return Ordinary
}

func (generic) Valid(l *Link) bool {
	validator, ok := l.Conn.(driver.Validator)
	return !ok || validator.IsValid()
}

func sqlState(err error) string {
	var coded interface{ SQLState() string }
	if errors.As(err, &coded) {
		return coded.SQLState()
	}
	return ""
}

// characteristics words a transaction mode as the SQL standard does.
func characteristics(prefix string, isolation sql.IsolationLevel, readOnly bool) []string {
	var modes []string
	if isolation != sql.LevelDefault {
		modes = append(modes, "ISOLATION LEVEL "+strings.ToUpper(isolation.String()))
	}
	if readOnly {
		modes = append(modes, "READ ONLY")
	}
	if modes == nil {
		return nil
	}
	return []string{prefix + " " + strings.Join(modes, ", ")}
}
