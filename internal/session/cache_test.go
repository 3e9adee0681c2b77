package session

import (
	"context"
	"database/sql/driver"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/clock"
	"github.com/goproxool/proxool/internal/dialect"
	"github.com/goproxool/proxool/internal/fakedb"
	"github.com/goproxool/proxool/internal/sqltext"
)

// cacheRig is a session on the fake driver, with the traits of one whose statements may be kept.
type cacheRig struct {
	*testing.T
	Owner
	db      *fakedb.DB
	session *Session
}

const (
	rigHotAfter = 3
	rigKeepFor  = 20 * time.Second
)

var errServerFull = errors.New("no more statements")

type limitedDialect struct{ dialect.Dialect }

func (limitedDialect) Classify(err error) dialect.Class {
	if errors.Is(err, errServerFull) {
		return dialect.TooManyStatements
	}
	return dialect.Ordinary
}

func (*cacheRig) Suspect() {}

func withCacheRig(t *testing.T, size int, test func(*cacheRig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &cacheRig{T: t, db: fakedb.New()}
		def := definition.Pool{Connector: r.db, StatementCacheSize: size}.Effective()
		f := NewFactory(&def, clock.New(), r)
		defer f.Close()
		var err error
		if r.session, _, err = f.Open(t.Context()); err != nil {
			t.Fatal(err)
		}
		defer r.session.Close()
		link := r.session.link
		link.Dialect, link.Traits = limitedDialect{link.Dialect}, dialect.Traits{Syntax: sqltext.MySQL, HotAfter: rigHotAfter, KeepFor: rigKeepFor}
		test(r)
		r.db.Check(t)
	})
}

// run runs a statement n times, and reports whether the last run was of a prepared one.
func (r *cacheRig) run(sql string, n int) bool {
	r.Helper()
	for range n {
		st := Statement{Text: r.session.Classify(sql), Args: []driver.NamedValue{{Ordinal: 1, Value: int64(1)}}}
		if _, err := r.session.Exec(r.Context(), &st); err != nil {
			r.Fatal(err)
		}
	}
	calls := r.db.Calls()
	return calls[len(calls)-1].Prepared
}

func (r *cacheRig) expect(when string, prepared, open int) {
	r.Helper()
	got := 0
	for _, call := range r.db.Calls() {
		if call.Op == fakedb.Prepare {
			got++
		}
	}
	if gotOpen := r.db.Conns()[0].OpenStmts(); got != prepared || gotOpen != open {
		r.Errorf("%s: %d prepared and %d open, want %d and %d", when, got, gotOpen, prepared, open)
	}
}

func TestOnlyAHotStatementIsKept(t *testing.T) {
	withCacheRig(t, 4, func(r *cacheRig) {
		for range 10 {
			r.run("SELECT ?", rigHotAfter-1)
			time.Sleep(heatWindow)
		}
		r.expect("used now and then", 0, 0)
		r.run("SELECT ?", 100)
		r.expect("used often", 1, 1)
	})
}

func TestAnAgedStatementIsPreparedAgainOnlyIfItWasUsed(t *testing.T) {
	withCacheRig(t, 4, func(r *cacheRig) {
		r.run("SELECT ?", 100)
		time.Sleep(rigKeepFor)
		r.run("SELECT ?", 1)
		r.expect("aged while in use", 2, 1)
		time.Sleep(rigKeepFor)
		r.run("SELECT ?", 1)
		r.expect("aged while not", 2, 0)
	})
}

func TestAFullCacheEvictsOnlyWhatHasGoneUnused(t *testing.T) {
	withCacheRig(t, 2, func(r *cacheRig) {
		for range 20 {
			for _, sql := range []string{"SELECT ?, 1", "SELECT ?, 2", "SELECT ?, 3"} {
				r.run(sql, rigHotAfter)
			}
		}
		r.expect("more hot statements than places", 2, 2)
		time.Sleep(heatWindow)
		r.run("SELECT ?, 1", 1)
		if !r.run("SELECT ?, 3", rigHotAfter) || !r.run("SELECT ?, 1", 1) || r.run("SELECT ?, 2", 1) {
			r.Error("the least recently used statement was not the one to go")
		}
		r.expect("one gone unused", 3, 2)
	})
}

func TestDDLAndSettingsOutdateStatements(t *testing.T) {
	for _, change := range []string{"ALTER TABLE t ADD c int DEFAULT ?", "SET sql_mode = ?"} {
		withCacheRig(t, 4, func(r *cacheRig) {
			r.run("SELECT ?", 100)
			r.run(change, 1)
			r.run("SELECT ?", 100)
			r.expect(change, 2, 1)
		})
	}
}

func TestASqueezedCacheGrowsBack(t *testing.T) {
	withCacheRig(t, 2, func(r *cacheRig) {
		r.run("SELECT ?, 1", rigHotAfter)
		r.db.OnCall(func(_ context.Context, c *fakedb.Conn, call fakedb.Call) error {
			if call.Op == fakedb.Prepare && c.OpenStmts() > 0 {
				return errServerFull
			}
			return nil
		})
		r.run("SELECT ?, 2", rigHotAfter)
		r.db.OnCall(nil)
		if r.run("SELECT ?, 1", 100) {
			r.Error("a statement was kept just after the server ran out")
		}
		time.Sleep(squeezeFor + time.Second)
		if !r.run("SELECT ?, 1", 100) || !r.run("SELECT ?, 2", 100) {
			r.Error("the cache stayed small")
		}
	})
}
