package manager_test

import (
	"context"
	"database/sql/driver"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/fakedb"
	"github.com/goproxool/proxool/listeners"
	"github.com/goproxool/proxool/manager"
)

type stateError string

func (e stateError) Error() string    { return "server says " + string(e) }
func (e stateError) SQLState() string { return string(e) }

func TestWhichErrorsEvict(t *testing.T) {
	for name, c := range map[string]struct {
		def   definition.Pool
		err   error
		fatal bool
	}{
		"a constraint":       {err: stateError("23505")},
		"a connection error": {err: stateError("08006"), fatal: true},
		"a listed code":      {def: definition.Pool{FatalCodes: []string{"XX001"}}, err: stateError("XX001"), fatal: true},
		"an unlisted code":   {def: definition.Pool{FatalCodes: []string{"XX001"}}, err: stateError("42501")},
		"a listed message":   {def: definition.Pool{FatalMessages: []string{"says XX"}}, err: stateError("XX002"), fatal: true},
		"the function's":     {def: definition.Pool{IsFatal: func(err error) bool { return errors.Is(err, errRefused) }}, err: errRefused, fatal: true},
	} {
		t.Run(name, func(t *testing.T) {
			with(t, c.def, func(r *rig) {
				r.on("exec", func(context.Context) error { return c.err })
				equal(r, "error", second(r.open().Exec("DELETE FROM t")), c.err)
				equal(r, "evicted", r.snapshot().Totals.Closes[listeners.ReasonBroken] == 1, c.fatal)
			})
		})
	}
}

func TestAStatementThatMayHaveRunIsNotSentAgain(t *testing.T) {
	with(t, definition.Pool{}, func(r *rig) {
		r.on("exec", func(context.Context) error { return driver.ErrBadConn })
		_, err := r.open().Exec("INSERT INTO t VALUES (1)")
		r.fails(err, manager.ErrOutcomeUnknown)
		equal(r, "is ErrBadConn", errors.Is(err, driver.ErrBadConn), false)
		r.wantCalls("INSERT INTO t VALUES (1)")
	})
}

func TestADeadConnectionIsReplacedUnderAHarmlessFirstCall(t *testing.T) {
	with(t, definition.Pool{MaxActive: 1}, func(r *rig) {
		lease := r.borrow()
		r.server.Conns()[0].Kill()
		tx, err := lease.Begin(r.Context(), driver.TxOptions{})
		r.ok(err)
		equal(r, "connection", lease.ID(), 2)
		r.ok(tx.Commit())
		r.release(lease)
		r.wantCounts(listeners.Counts{Idle: 1})
	})
}

func TestATransactionNeverMovesToAnotherConnection(t *testing.T) {
	with(t, definition.Pool{}, func(r *rig) {
		tx, err := r.open().Begin()
		r.ok(err)
		stmt, err := tx.Prepare("DELETE FROM t")
		r.ok(err)
		r.server.Conns()[0].Kill()
		r.fails(second(stmt.Exec()), nil)
		r.fails(second(stmt.Exec()), nil)
		r.fails(tx.Commit(), nil)
		equal(r, "dials", r.server.Dials(), 1)
	})
}

func TestWhatABorrowerLeavesIsUndone(t *testing.T) {
	for name, c := range map[string]struct {
		mode definition.ResetMode
		sql  string
		next uint64
		then []string
	}{
		"nothing":                    {sql: "DELETE FROM t", next: 1},
		"a transaction":              {sql: "BEGIN", next: 1, then: []string{"ROLLBACK"}},
		"a setting":                  {sql: "SET x = 1", next: 2},
		"nothing, under always":      {mode: definition.ResetAlways, sql: "DELETE FROM t", next: 2},
		"a transaction, under never": {mode: definition.ResetNever, sql: "BEGIN", next: 1, then: []string{"ROLLBACK"}},
	} {
		t.Run(name, func(t *testing.T) {
			with(t, definition.Pool{ResetSession: c.mode}, func(r *rig) {
				lease := r.borrow()
				r.ok(second(lease.Exec(r.Context(), c.sql)))
				r.release(lease)
				equal(r, "next connection", r.cycle(), c.next)
				r.wantCalls(append([]string{c.sql}, c.then...)...)
			})
		})
	}
}

func TestQueryTimeout(t *testing.T) {
	with(t, definition.Pool{QueryTimeout: time.Second}, func(r *rig) {
		r.on("query", hang)
		equal(r, "time", r.timed(func() { r.fails(second(r.open().Query("SELECT 1")), manager.ErrQueryTimeout) }), time.Second)
		equal(r, "active", r.snapshot().Counts.Active, 0)
	})
}

type panicky struct{}

func (panicky) Value() (driver.Value, error) { panic("boom") }

func TestAPanicLosesNoSlot(t *testing.T) {
	boom := func(context.Context) error { panic("boom") }
	for name, provoke := range map[string]func(r *rig){
		"Valuer in a query": func(r *rig) { _, _ = r.open().Query("SELECT ?", panicky{}) },
		"Valuer in a statement": func(r *rig) {
			stmt, _ := r.open().Prepare("DELETE FROM t WHERE a = ?")
			_, _ = stmt.Exec(panicky{})
		},
		"driver's query":  func(r *rig) { r.on("query", boom); _, _ = r.open().Query("SELECT 1") },
		"driver's begin":  func(r *rig) { r.on("begin", boom); _, _ = r.open().Begin() },
		"driver's commit": func(r *rig) { r.on("commit", boom); tx, _ := r.open().Begin(); _ = tx.Commit() },
		"IsFatal": func(r *rig) {
			r.update(func(def *definition.Pool) { def.IsFatal = func(error) bool { panic("boom") } })
			r.on("query", func(context.Context) error { return errRefused })
			_, _ = r.open().Query("SELECT 1")
		},
		"Update": func(r *rig) { r.update(func(*definition.Pool) { panic("boom") }) },
	} {
		t.Run(name, func(t *testing.T) {
			with(t, definition.Pool{MaxActive: 1}, func(r *rig) {
				func() {
					defer func() { equal(r, "panic", recover(), any("boom")) }()
					provoke(r)
				}()
				r.server.OnCall(nil)
				r.update(func(def *definition.Pool) { def.MaxWait = time.Second })
				r.ok(r.borrowErr())
			})
		})
	}
	t.Run("on the pool's own goroutines", func(t *testing.T) {
		with(t, definition.Pool{MaxActive: 1, TestOnReturn: true}, func(r *rig) {
			r.server.OnDial(boom)
			r.fails(r.borrowErr(), nil, "panic", "boom")
			r.server.OnDial(nil)
			r.on("ping", boom)
			r.server.OnClose(func(*fakedb.Conn) error { panic("boom") })
			r.cycle()
			equal(r, "next connection", r.cycle(), 2)
		})
	})
}

func TestALeakIsReportedOnceAndAgainOnItsReturn(t *testing.T) {
	with(t, definition.Pool{}, func(r *rig) {
		rows, err := r.open().Query("SELECT a FROM t WHERE card = '4111'")
		r.ok(err)
		r.sleep(59 * time.Second)
		equal(r, "early reports", len(heard[listeners.Leak](r)), 0)
		r.sleep(time.Hour)
		leaks := heard[listeners.Leak](r)
		equal(r, "reports", len(leaks), 1)
		equal(r, "age", leaks[0].Held, time.Minute)
		equal(r, "SQL", leaks[0].SQL, "SELECT a FROM t WHERE card = ?")
		r.mentions(leaks[0].Site, "TestALeakIsReported", "failure_test.go")

		r.ok(rows.Close())
		equal(r, "returns", len(heard[listeners.LeakReturned](r)), 1)
		r.mentions(r.logged(), "possibly leaked", "failure_test.go", "came back")
		equal(r, "the log has the literal", strings.Contains(r.logged(), "4111"), false)
	})
}

func TestALeakThatEscapedSamplingGetsTheNextOneItsCallSite(t *testing.T) {
	with(t, definition.Pool{}, func(r *rig) {
		for range 2 {
			for range 1000 {
				r.ok(r.borrowErr())
			}
			r.borrow()
			r.sleep(2 * time.Minute)
		}
		r.mentions(heard[listeners.Leak](r)[1].Site, "rig_test.go")
	})
}

func TestRemoveAbandoned(t *testing.T) {
	def := definition.Pool{MaxActive: 4, RemoveAbandoned: true, RemoveAbandonedTimeout: time.Minute}
	t.Run("activity restarts the clock", func(t *testing.T) {
		with(t, def, func(r *rig) {
			lease := r.borrow()
			for range 10 {
				r.sleep(50 * time.Second)
				r.ok(lease.Ping(r.Context()))
			}
			r.sleep(70 * time.Second)
			r.fails(lease.Ping(r.Context()), manager.ErrReclaimed, "removeAbandonedTimeout")
			r.wantClosed(listeners.ReasonAbandoned)
		})
	})
	t.Run("mid-call", func(t *testing.T) {
		with(t, def, func(r *rig) {
			r.on("exec", hang)
			r.fails(second(r.open().Exec("DELETE FROM t")), manager.ErrReclaimed)
			r.wantCounts(listeners.Counts{})
		})
	})
	t.Run("in a transaction, with rows open", func(t *testing.T) {
		with(t, def, func(r *rig) {
			tx, err := r.open().Begin()
			r.ok(err)
			rows, err := tx.Query("SELECT 1")
			r.ok(err)
			r.sleep(70 * time.Second)
			equal(r, "open", r.server.Open(), 0)
			equal(r, "a row", rows.Next(), false)
			r.fails(rows.Err(), manager.ErrReclaimed)
			r.fails(tx.Commit(), manager.ErrReclaimed)
		})
	})
	t.Run("only when full enough", func(t *testing.T) {
		def.AbandonWhenPercentageFull = 75
		with(t, def, func(r *rig) {
			r.borrowN(2)
			r.sleep(time.Hour)
			r.wantCounts(listeners.Counts{Active: 2, Leaking: 2})
			r.borrow()
			r.sleep(10 * time.Second)
			r.wantClosed(listeners.ReasonAbandoned)
		})
	})
}

func TestADriverThatIgnoresEveryDeadlineKeepsNoSlot(t *testing.T) {
	stall := func(context.Context) error { time.Sleep(time.Hour); return nil }
	for name, provoke := range map[string]func(*rig, manager.Lease){
		"close": func(r *rig, lease manager.Lease) {
			r.server.OnClose(func(*fakedb.Conn) error { return stall(r.Context()) })
			r.ok(r.m.Evict(alias, lease.ID(), manager.OnReturn))
		},
		"test": func(r *rig, _ manager.Lease) { r.on("ping", stall) },
		"rollback": func(r *rig, lease manager.Lease) {
			r.on("rollback", stall)
			r.ok(second(lease.Begin(r.Context(), driver.TxOptions{})))
		},
	} {
		t.Run(name, func(t *testing.T) {
			with(t, definition.Pool{MaxActive: 1, TestOnReturn: true}, func(r *rig) {
				lease := r.borrow()
				provoke(r, lease)
				r.release(lease)
				r.server.OnClose(nil)
				r.server.OnCall(nil)
				equal(r, "next connection", r.cycle(), 2)
				r.sleep(time.Hour)
			})
		})
	}
}
