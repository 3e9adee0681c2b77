package session

import (
	"context"
	"database/sql/driver"
	"errors"
	"time"

	"github.com/goproxool/proxool/internal/dialect"
	"github.com/goproxool/proxool/internal/sqltext"
)

// errRowsOpen has lib/pq's words, since lib/pq would say them had its last query not been a kept one.
var errRowsOpen = errors.New("pq: there is already a query being processed on this connection")

// Statement is SQL with its converted arguments.
type Statement struct {
	Text *sqltext.Text
	Args []driver.NamedValue
	// Prepared is set if the program prepared it.
	Prepared *Prepared
}

// Prepared is what any session needs to run a statement that the program prepared.
type Prepared struct {
	// At is when the program prepared it. A statement kept from before then may be staler than it expects.
	At time.Duration
	// Inputs is the number of arguments, or -1 if the driver does not say.
	Inputs int

	copy driver.Stmt // lib/pq's COPY, which belongs to one session
}

// outcome is a result or rows, and the statement that the rows hold busy.
type outcome struct {
	result driver.Result
	rows   driver.Rows
	stmt   *kept
}

// Exec runs a statement.
func (s *Session) Exec(ctx context.Context, st *Statement) (driver.Result, error) {
	c := call{quick: s.looksQuick(st.Text.SQL)}
	var out outcome
	if err := s.begin(ctx, &c, statement); err != nil {
		return nil, err
	}
	err := s.run(ctx, &c, st, false, &out)
	if st.Text.Has(sqltext.Defines) {
		s.factory.schema.Add(1) // others may have prepared while it ran
	}
	return out.result, s.end(&c, err)
}

// Query runs a query, and opens cursor on its rows.
func (s *Session) Query(ctx context.Context, st *Statement, cursor *Cursor) error {
	var out outcome
	cursor.call.quick = s.looksQuick(st.Text.SQL)
	if err := s.begin(ctx, &cursor.call, statement); err != nil {
		return err
	}
	if err := s.run(ctx, &cursor.call, st, true, &out); err != nil {
		return s.end(&cursor.call, err)
	}
	s.inDriver = false
	cursor.Rows, cursor.stmt, cursor.session = out.rows, out.stmt, s
	s.cursors = append(s.cursors, cursor)
	return nil
}

func (s *Session) run(ctx context.Context, c *call, st *Statement, query bool, out *outcome) (err error) {
	if st.Prepared != nil {
		if err := checkCount(st.Prepared.Inputs, st.Args); err != nil {
			return err
		}
		if stmt := st.Prepared.copy; stmt != nil {
			s.copied = s.copied || stmt == s.copying && !query && len(st.Args) == 0
			return runPrepared(c.ctx, &kept{stmt: stmt}, st.Args, query, out)
		}
	}
	if len(s.cursors) > 0 && s.link.Fragile && s.cursors[0].stmt != nil {
		return errRowsOpen
	}
	if s.last.Load() != st.Text {
		s.last.Store(st.Text)
	}

	// Until the statement itself is sent, a lost connection has cost nothing.
	c.harmless = true
	args := st.Args
	if s.link.Retype {
		if args, err = s.link.Retyped(c.ctx, st.Text, args); err != nil {
			return err
		}
	}
	var k *kept
	if len(args) > 0 || st.Prepared != nil {
		if k, err = s.cache.find(ctx, s, c, st); err != nil {
			return err
		}
	}
	inTransaction := s.inTransaction()
	if st.Text.Effect&^(sqltext.Keepable|sqltext.Single) != 0 {
		if s.note(st.Text.Effect); st.Text.Has(sqltext.Flushes) {
			s.cache.changedIn = s.tx
		}
	}
	if k != nil {
		if err = s.send(c, k, args, query, out); err == nil {
			return nil
		}
		// A fragile statement's failure has aborted its transaction.
		// MySQL gives the same codes from inside a routine that has already done work.
		if !s.dropIfStale(k, err) || s.link.Fragile && inTransaction || s.link.Syntax == sqltext.MySQL && !st.Text.Has(sqltext.Keepable) {
			return err
		}
	}
	return s.runAfresh(ctx, c, st, args, query, out)
}

// dropIfStale drops a kept statement that err casts doubt on, and reports whether it surely did not run.
func (s *Session) dropIfStale(k *kept, err error) (refused bool) {
	class := s.link.Dialect.Classify(err)
	refused = class == dialect.Stale
	doubted := refused || class == dialect.Misfit
	if k.guarded != nil {
		refused = k.guarded.Refused(err)
		if doubted = refused; refused && class == dialect.Stale {
			s.factory.schema.Add(1) // spares the pool's other statements the same failure
		}
	}
	if doubted && !k.dropped {
		s.cache.drop(s, k)
	}
	return refused
}

// runAfresh runs a statement as database/sql would on the plain driver.
func (s *Session) runAfresh(ctx context.Context, c *call, st *Statement, args []driver.NamedValue, query bool, out *outcome) (err error) {
	// On MySQL the two ways give values of different types, so what was prepared stays so.
	if st.Prepared == nil || s.link.Syntax != sqltext.MySQL {
		c.harmless = false
		s.aboutToSend(c)
		if query {
			out.rows, err = s.link.Query(c.ctx, st.Text.SQL, args)
		} else {
			out.result, err = s.link.Exec(c.ctx, st.Text.SQL, args)
		}
		if !dialect.Skipped(err) {
			return err
		}
	}
	c.harmless = true
	stmt, err := s.prepare(ctx, c, st.Text)
	if err != nil {
		return err
	}
	return s.send(c, &kept{stmt: stmt, dropped: true}, args, query, out)
}

// send runs a statement, and closes it if it is not to be kept and has no rows open.
func (s *Session) send(c *call, k *kept, args []driver.NamedValue, query bool, out *outcome) (err error) {
	if !s.link.Fragile { // lib/pq counts them itself
		err = checkCount(k.stmt.NumInput(), args)
	}
	if err == nil {
		c.harmless = false
		s.aboutToSend(c)
		err = runPrepared(c.ctx, k, args, query, out)
	}
	if k.dropped && !k.busy {
		_ = k.stmt.Close()
	}
	return err
}

func runPrepared(ctx context.Context, k *kept, args []driver.NamedValue, query bool, out *outcome) (err error) {
	if !query {
		out.result, err = dialect.ExecStmt(ctx, k.stmt, args)
	} else if out.rows, err = dialect.QueryStmt(ctx, k.stmt, args); err == nil {
		out.stmt, k.busy = k, true
	}
	return err
}

// prepare prepares a statement, making room for it if the server has none.
func (s *Session) prepare(ctx context.Context, c *call, text *sqltext.Text) (driver.Stmt, error) {
	const tries = 12
	for try := 1; ; try++ {
		stmt, err := s.link.PrepareContext(c.ctx, text.SQL)
		if err == nil || try == tries || s.link.Dialect.Classify(err) != dialect.TooManyStatements {
			return stmt, err
		}
		crowd.squeeze(s)
		s.cache.trim(s)
		if !pause(ctx, time.Duration(try*try)*time.Millisecond) {
			return nil, ctx.Err()
		}
	}
}

// Prepare prepares a statement that the program asked for, so that its errors come now.
func (s *Session) Prepare(ctx context.Context, text *sqltext.Text) (Prepared, error) {
	prepared := Prepared{At: s.factory.clock.Now(), Inputs: -1}
	isCopy := s.link.Fragile && text.Has(sqltext.Copy)
	if s.link.Syntax == sqltext.Postgres && !isCopy && !s.mayName() {
		return prepared, nil
	}
	c := call{harmless: !isCopy}
	if err := s.begin(ctx, &c, statement); err != nil {
		return prepared, err
	}
	s.last.Store(text)
	if len(s.cursors) > 0 && s.link.Fragile {
		return prepared, s.end(&c, errRowsOpen)
	}
	stmt, err := s.prepare(ctx, &c, text)
	if err == nil {
		prepared.Inputs = stmt.NumInput()
		switch {
		case isCopy:
			prepared.copy, s.copying, s.copied = stmt, stmt, false // lib/pq has begun it
		case s.link.OwnCache:
			err = stmt.Close()
		default:
			s.cache.keepPrepared(s, text, stmt, prepared.At)
		}
	}
	return prepared, s.end(&c, err)
}

// Unprepare closes what Prepare made on this session.
func (s *Session) Unprepare(text *sqltext.Text, prepared Prepared) error {
	ctx := context.Background()
	if s.tx != nil && s.copying != nil {
		ctx = s.tx.ctx // closing a COPY waits for all its rows to be stored
	}
	if s.lost != nil || ctx.Err() != nil {
		return nil
	}
	if stmt := prepared.copy; stmt != nil {
		var c call
		if stmt != s.copying {
			return nil
		}
		if s.tx == nil && s.copied {
			s.copying = nil
			return nil
		}
		if err := s.begin(ctx, &c, statement); err != nil {
			return err
		}
		s.copying = nil
		return s.end(&c, stmt.Close())
	}
	if k := s.cache.get(cacheKey{text.Hash, true}, text); k != nil && k.at == prepared.At && s.cancelling == nil {
		_ = s.within(ctx, s.settings().ValidationTimeout, func(context.Context) error {
			s.cache.drop(s, k)
			return nil
		})
	}
	return nil
}
