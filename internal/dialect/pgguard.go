package dialect

import (
	"context"
	"database/sql/driver"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/lib/pq"

	"github.com/goproxool/proxool/internal/sqltext"
)

// Guarded is a PostgreSQL statement that does not run once a column of its tables has changed.
//
// The server freezes a statement's parameter types when it prepares it, and after
// ALTER COLUMN … TYPE goes on reading arguments as the old type, which can change
// a value or a comparison with no error. It does refuse a statement whose result
// type has changed. So each statement has a guard, SELECT * from its tables, which
// is never run but is described on every call: after the Bind, which has locked
// the tables in the statement's own way, and before the Execute.
//
// The zero value stands for a statement that no guard could protect.
type Guarded struct {
	driver.Stmt
	guard    driver.Stmt
	describe []byte
	wire     *wire
}

// Guard prepares a statement with its guard. The result is not nil, even with an error.
func (l *Link) Guard(ctx context.Context, text *sqltext.Text) (*Guarded, error) {
	g := new(Guarded)
	query, err := l.guardQuery(ctx, text.SQL)
	if query == "" {
		return g, err
	}
	// The guard comes first, so that it is never newer than the statement.
	if g.guard, err = l.PrepareContext(ctx, query); err != nil {
		return new(Guarded), err
	}
	name := field[string](g.guard, "name")
	if name != nil {
		g.Stmt, err = l.PrepareContext(ctx, text.SQL)
	}
	if name == nil || err != nil {
		_ = g.guard.Close()
		return new(Guarded), err
	}
	g.describe, g.wire = describeMessage(*name), l.wire()
	return g, nil
}

// Takes reports whether the statement can be run now with args. It cannot while lib/pq
// holds part of a notification, since the wire could not tell where that ends.
func (g *Guarded) Takes(args []driver.NamedValue) bool {
	return g.wire != nil && g.wire.theirs.Buffered() == 0 && len(args) == g.NumInput()
}

// Refused reports whether the latest call failed before it ran, in a way that a fresh statement might not.
func (g *Guarded) Refused(err error) bool { return g.wire.refused && AboutTheStatement(err) }

// AboutTheStatement reports whether a PostgreSQL error comes of a statement's text
// or arguments, and not of a timeout, a cancellation or the state of the session.
func AboutTheStatement(err error) bool {
	state := sqlState(err)
	return state != "" && slices.Contains([]string{"0A", "22", "23", "26", "3F", "42", "XX"}, state[:min(2, len(state))])
}

// ExecContext implements driver.StmtExecContext.
func (g *Guarded) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	g.arm()
	defer g.disarm()
	return ExecStmt(ctx, g.Stmt, args)
}

// QueryContext implements driver.StmtQueryContext.
func (g *Guarded) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	g.arm()
	defer g.disarm()
	return QueryStmt(ctx, g.Stmt, args)
}

func (g *Guarded) arm() { g.wire.describe, g.wire.refused = g.describe, false }

// disarm is for a call that failed before it wrote.
func (g *Guarded) disarm() { g.wire.describe = nil }

// Close closes the statement and its guard.
func (g *Guarded) Close() error {
	if g.wire == nil {
		return nil
	}
	_ = g.guard.Close() // fails only with the connection, and then so does the next
	return g.Stmt.Close()
}

// The questions that decide whether a guard is enough.
const (
	// A function can be replaced by one that takes other types. Those of the server and its extensions stay as they are.
	callsUserFunction = `EXISTS (SELECT FROM pg_catalog.pg_proc p WHERE proname = ANY (%s::pg_catalog.name[]) AND oid >= 16384
AND NOT EXISTS (SELECT FROM pg_catalog.pg_depend WHERE classid = p.tableoid AND objid = p.oid AND deptype = 'e'))`

	// A literal is frozen as the member of an enum that it named, whatever that is renamed to.
	namesEnumLabel = `EXISTS (SELECT FROM pg_catalog.pg_enum
WHERE enumlabel = ANY (%s::pg_catalog.name[]) OR pg_catalog.strpos(%s, enumlabel::pg_catalog.text) > 0)`

	// The server does not notice a new table that hides one further along the search path, so those give -1.
	columnsOf = `(SELECT CASE WHEN %t OR relpersistence = 't' OR relnamespace = 'pg_catalog'::pg_catalog.regnamespace
OR relnamespace = pg_catalog.to_regnamespace(pg_catalog.quote_ident(pg_catalog.current_schema())) THEN relnatts ELSE -1 END
FROM pg_catalog.pg_class WHERE oid = pg_catalog.to_regclass(%s))`
)

// maxColumns is the most that one SELECT may have.
const maxColumns = 1664

// guardQuery returns the guard for a statement, or nothing if it could go stale in a way that no guard would show.
func (l *Link) guardQuery(ctx context.Context, sql string) (string, error) {
	names, ok := sqltext.NamesOf(sql)
	if !ok || len(names.Relations) >= maxColumns {
		return "", nil
	}
	questions := []string{hazards(names)}
	for _, name := range names.Relations {
		questions = append(questions, fmt.Sprintf(columnsOf, name.Schema != "", pq.QuoteLiteral(quoteName(name))))
	}
	answers, err := l.row(ctx, "SELECT "+strings.Join(questions, ", "))
	if err != nil || answers[0] != "false" {
		return "", err
	}
	var tables []string
	total := 0
	for i, name := range names.Relations {
		columns, absent := strconv.Atoi(answers[i+1])
		if absent != nil && name.Schema == "" && slices.Contains(names.Queries, name.Name) {
			continue
		}
		if total += columns; absent != nil || columns < 0 || total > maxColumns {
			return "", nil
		}
		tables = append(tables, fmt.Sprintf("%s AS proxool_guard_%d", quoteName(name), i+1))
	}
	if tables == nil {
		return "SELECT", nil
	}
	return "SELECT * FROM " + strings.Join(tables, ", "), nil
}

func hazards(names sqltext.Names) string {
	question := "false"
	if names.Functions != nil {
		question += " OR " + fmt.Sprintf(callsUserFunction, quoteArray(names.Functions))
	}
	if names.Strings != nil {
		var whole, compound []string // an array or a row may hold labels
		for _, literal := range names.Strings {
			if literal[0] == '\'' {
				whole = append(whole, strings.ReplaceAll(literal[1:len(literal)-1], "''", "'"))
			}
			if literal[0] != '\'' || strings.ContainsAny(literal, "{([") {
				compound = append(compound, literal)
			}
		}
		question += " OR " + fmt.Sprintf(namesEnumLabel, quoteArray(whole), pq.QuoteLiteral(strings.Join(compound, "")))
	}
	return question
}

func quoteName(name sqltext.Name) string {
	if name.Schema == "" {
		return pq.QuoteIdentifier(name.Name)
	}
	return pq.QuoteIdentifier(name.Schema) + "." + pq.QuoteIdentifier(name.Name)
}

func quoteArray(items []string) string {
	quoted := make([]string, len(items))
	for i, item := range items {
		quoted[i] = pq.QuoteLiteral(item)
	}
	return "ARRAY[" + strings.Join(quoted, ", ") + "]"
}
