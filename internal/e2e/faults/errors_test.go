package faults

import (
	"database/sql/driver"
	"errors"
	"strconv"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/e2e/testbed"
	"github.com/goproxool/proxool/manager"
)

// code returns a server error's SQLSTATE on PostgreSQL, and its number on MySQL.
func code(err error) string {
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return strconv.Itoa(int(e.Number))
	}
	var e interface{ SQLState() string }
	if errors.As(err, &e) {
		return e.SQLState()
	}
	return ""
}

func wantText(t *testing.T, err error, fragment string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), fragment) {
		t.Errorf("got %v, want an error with %q", err, fragment)
	}
}

// defineFail makes the routine behind failSQL.
func defineFail(t *testing.T, bed *testbed.Database) {
	bed.Exec(t, pick(bed,
		`CREATE FUNCTION fail(code text) RETURNS int LANGUAGE plpgsql AS $$ BEGIN RAISE 'made-up trouble' USING ERRCODE = code; END $$`,
		`CREATE FUNCTION fail(code int) RETURNS int NO SQL BEGIN SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = code, MESSAGE_TEXT = 'made-up trouble'; RETURN 0; END`))
}

// failSQL returns a clean query that fails with a code, and leaves its session alive.
func failSQL(code string) string { return "SELECT fail('" + code + "')" }

// oneConnection opens a pool in which a new session id means an eviction.
func oneConnection(t *testing.T, bed *testbed.Database, def definition.Pool) (p *ours, evicts func(query string) (bool, error)) {
	def.URL, def.MaxActive = bed.URL(), 1
	p = open(t, def)
	return p, func(query string) (bool, error) {
		t.Helper()
		before := value(t, p, bed.SessionIDSQL())
		err := p.exec(t.Context(), query)
		return value(t, p, bed.SessionIDSQL()) != before, err
	}
}

func TestOnlyFatalErrorsEvict(t *testing.T) {
	each(t, func(t *testing.T, bed *testbed.Database) {
		defineFail(t, bed)
		bed.Exec(t, "CREATE TABLE t (n integer PRIMARY KEY)", write)
		_, evicts := oneConnection(t, bed, definition.Pool{})
		expect := func(query, wantCode string, fatal bool) {
			t.Helper()
			if evicted, err := evicts(query); code(err) != wantCode || evicted != fatal {
				t.Errorf("%s: %v; evicted: %t", query, err, evicted)
			}
		}
		for _, code := range pick(bed, []string{"57P01", "57P02", "57P03", "57P05", "25P03", "08006"}, []string{"1053", "1152", "1927", "4031"}) {
			expect(failSQL(code), code, true)
		}
		// Deadlock, lock timeout, cancellation, a full disk and the like.
		for _, code := range pick(bed, []string{"40P01", "40001", "55P03", "57014", "53100", "08P01"}, []string{"1213", "1205", "1317", "1021", "1969"}) {
			expect(failSQL(code), code, false)
		}
		expect(write, pick(bed, "23505", "1062"), false)
		expect("INSERT INTO t VALUES (NULL)", pick(bed, "23502", "1048"), false)
		expect(pick(bed, "SELECT * FROM pg_authid", "SELECT * FROM mysql.user"), pick(bed, "42501", "1142"), false)
		expect("SELECT * FROM FROM", pick(bed, "42601", "1064"), false)

		if evicted, err := evicts(pick(bed, "SELECT pg_terminate_backend(pg_backend_pid())", "KILL CONNECTION_ID()")); !evicted || err == nil || errors.Is(err, driver.ErrBadConn) {
			t.Errorf("a session that ended itself: %v; evicted: %t", err, evicted)
		}
	})
}

func TestTheUsersFatalErrorsEvict(t *testing.T) {
	each(t, func(t *testing.T, bed *testbed.Database) {
		defineFail(t, bed)
		special := pick(bed, "U0001", "5001")
		for name, def := range map[string]definition.Pool{
			"code":     {FatalCodes: []string{special}},
			"SQLSTATE": {FatalCodes: []string{pick(bed, special, "HY000")}},
			"fragment": {FatalMessages: []string{"up trouble"}},
			"function": {IsFatal: func(err error) bool { return code(err) == special }},
		} {
			_, evicts := oneConnection(t, bed, def)
			if evicted, err := evicts(failSQL(special)); !evicted || code(err) != special {
				t.Errorf("by %s: %v; evicted: %t", name, err, evicted)
			}
			if evicted, err := evicts("SELECT * FROM missing"); evicted || err == nil {
				t.Errorf("by %s, another error: %v; evicted: %t", name, err, evicted)
			}
		}
	})
}

func TestALostReplyIsAnErrorAndNoRetry(t *testing.T) {
	each(t, func(t *testing.T, bed *testbed.Database) {
		bed.Exec(t, "CREATE TABLE t (n integer)")
		ctx, proxy := t.Context(), testbed.NewProxy(t, bed.Addr)
		p := open(t, definition.Pool{URL: bed.Via(proxy.Addr).URL(), MaxActive: 1, TestOnBorrow: definition.Off})
		want := pick(bed, manager.ErrOutcomeUnknown, mysql.ErrInvalidConn)
		check(t, p.db.Ping())
		proxy.CutNextReply()
		wantError(t, "a statement", p.exec(ctx, write), want)
		wantError(t, "a commit", p.tx(ctx, false, func(q querier) error {
			defer proxy.CutNextReply()
			return q.exec(ctx, write)
		}), want)
		if n := stored(t, bed); n != 2 {
			t.Errorf("%d rows are stored, want 2", n)
		}
	})
}

func TestATransactionNeverMovesToAnotherConnection(t *testing.T) {
	each(t, func(t *testing.T, bed *testbed.Database) {
		bed.Exec(t, "CREATE TABLE t (n integer)")
		p := open(t, definition.Pool{URL: bed.URL()})
		tx := must(p.db.Begin())
		stmt := must(tx.Prepare(write))
		must(stmt.Exec())
		bed.KillSessions(t)
		for i, call := range []func() error{
			func() error { _, err := stmt.Exec(); return err },
			func() error { _, err := tx.Exec(write); return err },
			tx.Commit,
		} {
			if call() == nil {
				t.Errorf("call %d succeeded on a lost transaction", i)
			}
		}
		if n := stored(t, bed); n != 0 || p.db.Ping() != nil {
			t.Errorf("%d rows are stored; the pool says %v", n, p.db.Ping())
		}
	})
}

type panicky struct{}

func (panicky) Value() (driver.Value, error) { panic("in a Valuer") }

func TestAPanicLosesNoSlot(t *testing.T) {
	eachDriver(t, func(t *testing.T, bed *testbed.Database, def definition.Pool) {
		bed.Exec(t, "CREATE TABLE t (n integer)")
		def.MaxActive, def.IsFatal = 1, func(error) bool { panic("in IsFatal") }
		ctx, p, insert := t.Context(), open(t, def), bed.SQL("INSERT INTO t VALUES (?)")
		stmt := must(p.db.Prepare(insert))
		for name, call := range map[string]func(){
			"Exec":      func() { _ = p.exec(ctx, insert, panicky{}) },
			"Query":     func() { _, _ = p.row(ctx, insert, panicky{}) },
			"Stmt.Exec": func() { _, _ = stmt.Exec(panicky{}) },
			"IsFatal":   func() { _, _ = p.row(ctx, "SELECT * FROM missing") },
			"a transaction": func() {
				_ = p.tx(ctx, false, func(q querier) error { return errors.Join(q.exec(ctx, write), q.exec(ctx, insert, panicky{})) })
			},
		} {
			func() {
				defer func() {
					if recover() == nil {
						t.Errorf("%s: the panic did not reach the caller", name)
					}
				}()
				call()
			}()
			if n := value(t, p, "SELECT count(*) FROM t"); n != "0" {
				t.Errorf("%s: the next borrower sees %s rows", name, n)
			}
		}
	})
}
