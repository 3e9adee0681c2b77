package faithful

import (
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/goproxool/proxool/internal/e2e/testbed"
)

// A program makes random calls on a sql.DB, and writes down all that it sees.
// Its choices follow from its seed and from what it has seen.
type program struct {
	*place
	t            *testing.T
	rng          *rand.Rand
	db           *sql.DB
	pooled       bool
	maxIdle      int
	favourites   []template // run often enough to be cached
	widened      bool
	failedInTx   *bool // nil outside a transaction
	inReadOnlyTx bool
	lines        []string
}

// querier is what DB, Conn and Tx have in common.
type querier interface {
	ExecContext(context.Context, string, ...any) (sql.Result, error)
	QueryContext(context.Context, string, ...any) (*sql.Rows, error)
	PrepareContext(context.Context, string) (*sql.Stmt, error)
}

// A scope is a DB, Conn or Tx, with the statements prepared on it.
type scope struct {
	querier
	name  string
	stmts []statement
	// readOnly is set while another connection may hold locks.
	readOnly bool
	// spoilt is set after a cancellation, which the plain drivers' connections may not survive.
	spoilt bool
}

func (s *scope) isDB() bool { return s.name == "db" }

type statement struct {
	*sql.Stmt
	template
	adopted bool // by Tx.Stmt
}

// A call is one statement with its arguments, prepared or not.
type call struct {
	exec  func(context.Context) (sql.Result, error)
	query func(context.Context) (*sql.Rows, error)
	reads bool
}

func (p *program) log(format string, args ...any) {
	p.lines = append(p.lines, fmt.Sprintf(format, args...))
}

func (p *program) ok(what string, err error) bool {
	switch {
	case err == nil:
		p.log("  %s: ok", what)
	case p.driver == "pgx" && p.mayBeAborted():
		p.log("  %s: failed", what)
	default:
		text, _, _ := strings.Cut(err.Error(), " at row ") // MariaDB's count may be left from an earlier statement
		p.log("  %s: %T %s", what, err, text)
		if p.failedInTx != nil {
			*p.failedInTx = true
		}
	}
	return err == nil
}

// mayBeAborted reports whether PostgreSQL may refuse to prepare. What a plain driver
// then says depends on what it has already prepared on that connection.
func (p *program) mayBeAborted() bool { return p.failedInTx != nil && *p.failedInTx }

// mayNotPrepare is the like for MySQL, which refuses to prepare a write in a read-only transaction.
func (p *program) mayNotPrepare(tp template) bool {
	return p.driver == "mysql" && p.inReadOnlyTx && slices.Contains(writes, tp)
}

func (p *program) oneIn(n int) bool { return p.rng.IntN(n) == 0 }

// context returns a context that can end, or one that cannot: drivers and the pool take other paths for each.
func (p *program) context() (context.Context, context.CancelFunc) {
	if p.oneIn(2) {
		return context.Background(), func() {}
	}
	return context.WithCancel(context.Background())
}

func (p *program) template(readOnly bool) template {
	for {
		var tp template
		switch n := p.rng.IntN(20); {
		case n < 8 && p.favourites != nil:
			tp = pick(p.rng, p.favourites)
		case n < 12:
			tp = pick(p.rng, reads)
		case n < 14:
			tp = pick(p.rng, p.queries)
		case n < 19:
			tp = pick(p.rng, writes)
		default:
			tp = pick(p.rng, slices.Concat(broken, empty))
		}
		if !readOnly || !slices.Contains(writes, tp) {
			return tp
		}
	}
}

func (p *program) call(s *scope) call {
	if len(s.stmts) > 0 && p.oneIn(2) {
		if st := pick(p.rng, s.stmts); !s.readOnly || !slices.Contains(writes, st.template) {
			args := p.args(st.template)
			p.log("%s, prepared %q %s", s.name, st.sql, show(args))
			return call{
				func(ctx context.Context) (sql.Result, error) { return st.ExecContext(ctx, args...) },
				func(ctx context.Context) (*sql.Rows, error) { return st.QueryContext(ctx, args...) },
				!slices.Contains(writes, st.template),
			}
		}
	}
	tp := p.template(s.readOnly)
	if p.driver != "pgx" && p.oneIn(10) { // pgx's own cache fails once on each connection
		tp = star
	}
	return p.direct(s, tp.sql, p.args(tp), !slices.Contains(writes, tp))
}

func (p *program) direct(s *scope, query string, args []any, reads bool) call {
	p.log("%s, %q %s", s.name, query, show(args))
	return call{
		func(ctx context.Context) (sql.Result, error) { return s.ExecContext(ctx, p.bind(query), args...) },
		func(ctx context.Context) (*sql.Rows, error) { return s.QueryContext(ctx, p.bind(query), args...) },
		reads,
	}
}

func show(values []any) string {
	var texts []string
	for _, v := range values {
		texts = append(texts, fmt.Sprintf("%T(%.60q)", v, fmt.Sprint(v)))
	}
	return "[" + strings.Join(texts, " ") + "]"
}

// exec and query run fixed SQL.
func (p *program) exec(s *scope, query string) bool {
	_, err := p.direct(s, query, nil, false).exec(context.Background())
	return p.ok("exec", err)
}

func (p *program) query(s *scope, query string) {
	if rows, err := p.direct(s, query, nil, true).query(context.Background()); p.ok("query", err) {
		p.read(rows, -1)
		p.ok("err", rows.Err())
		p.ok("close", rows.Close())
	}
}

// step does one thing that a DB, a Conn and a Tx can all do.
func (p *program) step(s *scope) {
	ctx, cancel := p.context()
	defer cancel()
	switch n := p.rng.IntN(100); {
	case n < 10 && !p.unprepared && (p.driver != "pgx" || !p.mayBeAborted()):
		tp := p.template(s.readOnly)
		if p.driver == "pgx" && slices.Contains(empty, tp) {
			return // see args
		}
		p.log("%s, prepare %q", s.name, tp.sql)
		if stmt, err := s.PrepareContext(ctx, p.bind(tp.sql)); p.ok("prepare", err) {
			s.stmts = append(s.stmts, statement{Stmt: stmt, template: tp})
		}
	case n < 13 && len(s.stmts) > 0:
		i := p.rng.IntN(len(s.stmts))
		p.close(s.stmts[i])
		if !p.oneIn(4) { // otherwise it is used, or closed, again
			s.stmts = slices.Delete(s.stmts, i, i+1)
		}
	case n == 13:
		p.interrupt(s)
	case n < 45:
		if result, err := p.call(s).exec(ctx); p.ok("exec", err) {
			p.result(result)
		}
	default:
		p.rows(ctx, s)
	}
}

// close does not compare errors: the plain driver's depend on the connections that the statement has been on.
func (p *program) close(st statement) {
	p.log("close %q", st.sql)
	if err := st.Close(); err != nil && p.pooled && !st.adopted {
		p.ok("close", err)
	}
}

func (p *program) result(result sql.Result) {
	if p.driver == "sqlite" && !strings.Contains(p.lines[len(p.lines)-2], "INSERT") {
		return // SQLite reports the connection's last write, whoever made it
	}
	affected, affectedErr := result.RowsAffected()
	id, idErr := result.LastInsertId()
	p.log("  affected %d %v, id %d %v", affected, affectedErr, id, idErr)
}

func (p *program) rows(ctx context.Context, s *scope) {
	c, cancel := p.call(s), func() {}
	abandon := c.reads && p.oneIn(40)
	if abandon {
		ctx, cancel = context.WithCancel(ctx)
	}
	defer cancel()
	rows, err := c.query(ctx)
	if !p.ok("query", err) {
		return
	}
	defer rows.Close()
	ended := c.reads && p.oneIn(3) && p.read(rows, p.rng.IntN(3))
	switch {
	case ended:
	case abandon:
		cancel()
		p.wait("cancelled rows to close", func() bool { _, err := rows.Columns(); return err != nil })
		p.ok("cancelled", rows.Err())
		p.spoil(s)
		return
	case c.reads && p.oneIn(8) && (s.isDB() || p.driver == "sqlite"): // the others have no steady answer to this on one connection
		inner := *s
		if inner.readOnly = true; !s.isDB() {
			inner.stmts = nil // SQLite's driver garbles a statement that runs while its rows are open
		}
		p.log("with rows open:")
		p.rows(ctx, &inner)
		s.spoilt = inner.spoilt
	}
	if !s.spoilt && !p.oneIn(4) {
		for p.read(rows, -1); !p.oneIn(8) && rows.NextResultSet(); {
			p.read(rows, -1)
		}
	}
	p.ok("close", rows.Close())
	p.ok("err", rows.Err())
	if p.oneIn(8) {
		p.read(rows, 1)
		p.ok("close again", rows.Close())
	}
}

var destinations = []reflect.Type{
	reflect.TypeFor[any](), reflect.TypeFor[any](), reflect.TypeFor[any](),
	reflect.TypeFor[[]byte](), reflect.TypeFor[sql.NullString](), reflect.TypeFor[int8](),
}

// read describes the columns and up to limit rows, and reports whether it came to their end.
func (p *program) read(rows *sql.Rows, limit int) bool {
	types, err := rows.ColumnTypes()
	p.ok("columns", err)
	for _, c := range types {
		p.log("    %s %s %v, length %s, size %s, nullable %s", c.Name(), c.DatabaseTypeName(), c.ScanType(),
			fmt.Sprint(c.Length()), fmt.Sprint(c.DecimalSize()), fmt.Sprint(c.Nullable()))
	}
	destination := pick(p.rng, destinations)
	for ; limit != 0 && rows.Next(); limit-- {
		row, into := make([]any, len(types)), make([]any, len(types))
		for i := range into {
			into[i] = reflect.New(destination).Interface()
		}
		err := rows.Scan(into...)
		for i := range row {
			row[i] = reflect.ValueOf(into[i]).Elem().Interface()
		}
		p.log("    %s %v", show(row), err)
	}
	return limit != 0
}

func (p *program) wait(what string, done func() bool) {
	testbed.Eventually(p.t, time.Minute, what, done)
}

// interrupt cancels a statement, before it starts or while it runs. The plain drivers
// each report that in their own way, and may miss it, so only the pool's answer is checked.
func (p *program) interrupt(s *scope) {
	lasts := 30 * time.Millisecond
	if p.pooled {
		lasts = time.Minute
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Duration(p.rng.IntN(2))*3*time.Millisecond)
	defer cancel()
	p.log("%s, interrupted", s.name)
	if _, err := s.ExecContext(ctx, p.sleep(lasts)); p.pooled && err == nil {
		p.log("  ran to its end")
	}
	p.spoil(s)
}

func (p *program) spoil(s *scope) {
	if s.spoilt = !s.isDB(); s.isDB() {
		p.dropIdle()
	}
}

// dropIdle keeps a plain driver's late cancellation from hitting another statement.
func (p *program) dropIdle() {
	p.db.SetMaxIdleConns(0)
	p.db.SetMaxIdleConns(p.maxIdle)
}

func (p *program) settle(inUse int) {
	p.wait("a connection's release", func() bool { return p.db.Stats().InUse == inUse })
	p.dropIdle()
}
