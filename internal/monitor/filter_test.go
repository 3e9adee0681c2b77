package monitor_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/fakedb"
	"github.com/goproxool/proxool/internal/monitor/rig"
	"github.com/goproxool/proxool/listeners"
)

var (
	errRefused = errors.New("refused by a filter")
	everyOp    = []listeners.Op{
		listeners.OpDial, listeners.OpBorrow, listeners.OpPrepare, listeners.OpExec,
		listeners.OpQuery, listeners.OpBegin, listeners.OpCommit, listeners.OpRollback,
	}
)

// filtered opens a pool of one connection behind filters.
func filtered(r *rig.Rig, filters ...listeners.Filter) *sql.DB {
	def := definition.Pool{Alias: "p", MaxActive: 1, SQLStatistics: true}
	for i, filter := range filters {
		def.Filters = append(def.Filters, fmt.Sprint("filter", i))
		r.RegisterFilter(def.Filters[i], filter)
	}
	r.Add(def)
	return r.DB("p")
}

// perform does the least that involves op.
func perform(db *sql.DB, op listeners.Op) error {
	switch op {
	case listeners.OpPrepare:
		stmt, err := db.Prepare("SELECT 1")
		if err != nil {
			return err
		}
		return stmt.Close()
	case listeners.OpQuery:
		return db.QueryRow("SELECT 1").Scan(new(int))
	case listeners.OpBegin, listeners.OpCommit, listeners.OpRollback:
		tx, err := db.Begin()
		if err != nil {
			return err
		} else if op == listeners.OpCommit {
			return tx.Commit()
		}
		return tx.Rollback()
	}
	_, err := db.Exec("DELETE FROM t")
	return err
}

func sent(r *rig.Rig) (ops []fakedb.Op) {
	synctest.Wait()
	for _, call := range r.Server.Calls() {
		if call.Op != fakedb.Ping {
			ops = append(ops, call.Op)
		}
	}
	return ops
}

// trail notes what filters see. Dials come from another goroutine.
type trail struct {
	mu    sync.Mutex
	steps []string
}

func (tr *trail) note(format string, args ...any) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.steps = append(tr.steps, fmt.Sprintf(format, args...))
}

func (tr *trail) String() string {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return strings.Join(tr.steps, "; ")
}

// watch returns a filter that notes its turns at op, and answers with verdict.
func (tr *trail) watch(name string, op listeners.Op, verdict error) listeners.Filter {
	return listeners.FilterFuncs{
		BeforeFunc: func(_ context.Context, call *listeners.Call) error {
			if call.Op != op {
				return nil
			}
			tr.note("before %s", name)
			return verdict
		},
		AfterFunc: func(_ context.Context, call *listeners.Call) {
			if call.Op == op {
				tr.note("after %s %v", name, call.Err)
			}
		},
	}
}

func forEachOp(t *testing.T, test func(*testing.T, *rig.Rig, listeners.Op)) {
	for _, op := range everyOp {
		t.Run(string(op), func(t *testing.T) {
			rig.Run(t, func(t *testing.T, r *rig.Rig) { test(t, r, op) })
		})
	}
}

func TestFiltersNestAroundEveryOperation(t *testing.T) {
	forEachOp(t, func(t *testing.T, r *rig.Rig, op listeners.Op) {
		tr := new(trail)
		r.Must(perform(filtered(r, tr.watch("a", op, nil), tr.watch("b", op, nil)), op))
		rig.Equal(t, "turns", tr, "before a; before b; after b <nil>; after a <nil>")
	})
}

func TestARefusalReachesTheCallerAndNotTheServer(t *testing.T) {
	forEachOp(t, func(t *testing.T, r *rig.Rig, op listeners.Op) {
		tr := new(trail)
		err := perform(filtered(r, tr.watch("a", op, nil), tr.watch("b", op, errRefused), tr.watch("c", op, nil)), op)
		rig.Equal(t, "sent", sent(r), map[listeners.Op][]string{
			listeners.OpCommit: {"begin", "rollback"}, listeners.OpRollback: {"begin", "rollback"},
		}[op])
		rig.Equal(t, "borrowed", r.Look("p").Counts.Active, 0)
		if op == listeners.OpRollback {
			wantError(t, err, nil)
			return
		}
		wantError(t, err, errRefused)
		rig.Equal(t, "turns", tr, "before a; before b; after a refused by a filter")
		if op == listeners.OpDial || op == listeners.OpBorrow {
			rig.Equal(t, "dials", r.Server.Dials(), 0)
		}
	})
}

func TestAFilterSeesWhatEachCallDid(t *testing.T) {
	rig.Run(t, func(t *testing.T, r *rig.Rig) {
		tr := new(trail)
		db := filtered(r, listeners.FilterFuncs{AfterFunc: func(_ context.Context, c *listeners.Call) {
			tr.note("%s %s#%d %q args=%d rows=%d %v %v", c.Op, c.Alias, c.ConnID, c.SQL, len(c.Args), c.Rows, c.Took, c.TxTook)
		}})
		r.Server.OnDial(func(context.Context) error { time.Sleep(3 * ms); return nil })
		r.Delay("FROM", 5*ms)
		tx, err := db.Begin()
		r.Must(err)
		r.Must(tx.QueryRow("SELECT a FROM t").Scan(new(int)))
		_, err = tx.Exec("DELETE FROM t WHERE a = 'x' OR a = ?", 1)
		r.Must(err)
		r.Must(tx.Commit())
		rig.Equal(t, "calls", tr, strings.Join([]string{
			`dial p#0 "" args=0 rows=0 3ms 0s`,
			`borrow p#1 "" args=0 rows=0 3ms 0s`,
			`begin p#1 "" args=0 rows=0 0s 0s`,
			`query p#1 "SELECT a FROM t" args=0 rows=1 5ms 0s`,
			`exec p#1 "DELETE FROM t WHERE a = 'x' OR a = ?" args=1 rows=1 5ms 0s`,
			`commit p#1 "DELETE FROM t WHERE a = 'x' OR a = ?" args=0 rows=0 0s 10ms`,
		}, "; "))
	})
}

func TestARewriteReachesTheServerOnceAndTheStatistics(t *testing.T) {
	rig.Run(t, func(t *testing.T, r *rig.Rig) {
		db := filtered(r, listeners.FilterFuncs{BeforeFunc: func(_ context.Context, call *listeners.Call) error {
			if call.Op == listeners.OpExec || call.Op == listeners.OpQuery || call.Op == listeners.OpPrepare {
				call.SQL += " AND tenant = ?"
				call.Args = append(call.Args, driver.NamedValue{Value: 42})
			}
			return nil
		}})
		const query = "SELECT a FROM t WHERE b = ?"
		stmt, err := db.Prepare(query)
		r.Must(err)
		for range 2 {
			r.Must(db.QueryRow(query, "x").Scan(new(int)))
			r.Must(stmt.QueryRow("x").Scan(new(int)))
			_, err = db.Exec(query, "x")
			r.Must(err)
			_, err = stmt.Exec("x")
			r.Must(err)
		}
		for _, call := range r.Server.Calls() {
			if rig.Equal(t, "SQL", call.SQL, query+" AND tenant = ?"); call.Op != fakedb.Prepare {
				rig.Equal(t, "arguments", call.Args, []driver.NamedValue{{Ordinal: 1, Value: "x"}, {Ordinal: 2, Value: 42}})
			}
		}
		rig.Equal(t, "runs", runs(r), map[string]int{query + " AND tenant = ?": 8})
	})
}

func TestARewriteThatDirtiesTheSessionIsCleanedUp(t *testing.T) {
	rig.Run(t, func(t *testing.T, r *rig.Rig) {
		r.Must(perform(filtered(r, listeners.FilterFuncs{BeforeFunc: func(_ context.Context, call *listeners.Call) error {
			call.SQL = "SET role = admin; " + call.SQL
			return nil
		}}), listeners.OpExec))
		synctest.Wait()
		rig.Equal(t, "closes", r.Look("p").Totals.Closes, "map[dirty:1]")
	})
}

// tagger puts a value in the context, as a tracer does.
type tagger struct{ tr *trail }

func (tagger) Before(ctx context.Context, call *listeners.Call) (context.Context, error) {
	return context.WithValue(ctx, tagger{}, call.Op), nil
}

func (f tagger) After(ctx context.Context, _ *listeners.Call) {
	f.tr.note("after %v", ctx.Value(tagger{}))
}

func TestAFiltersContextReachesTheDriverAndAfter(t *testing.T) {
	rig.Run(t, func(t *testing.T, r *rig.Rig) {
		tr := new(trail)
		r.Server.OnDial(func(ctx context.Context) error { tr.note("driver %v", ctx.Value(tagger{})); return nil })
		r.Server.OnCall(func(ctx context.Context, _ *fakedb.Conn, _ fakedb.Call) error {
			tr.note("driver %v", ctx.Value(tagger{}))
			return nil
		})
		r.Must(perform(filtered(r, tagger{tr}), listeners.OpExec))
		rig.Equal(t, "values", tr, "driver dial; after dial; after borrow; driver exec; after exec")
	})
}

// deadline gives each call a context of its own, and ends it afterwards.
type deadline struct{}

func (deadline) Before(ctx context.Context, _ *listeners.Call) (context.Context, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	return context.WithValue(ctx, deadline{}, cancel), nil
}

func (deadline) After(ctx context.Context, _ *listeners.Call) {
	ctx.Value(deadline{}).(context.CancelFunc)()
}

func TestEachFilterGetsItsOwnContextBack(t *testing.T) {
	rig.Run(t, func(t *testing.T, r *rig.Rig) {
		tr := new(trail)
		r.Must(perform(filtered(r, named{"outer", tr}, named{"inner", tr}), listeners.OpExec))
		rig.Lacks(t, tr.String(), "outer got inner")
		rig.Contains(t, tr.String(), "outer got outer", "inner got inner")
	})
}

// named is one of several filters that share a context key, as all tracers do.
type named struct {
	name string
	tr   *trail
}

func (f named) Before(ctx context.Context, _ *listeners.Call) (context.Context, error) {
	return context.WithValue(ctx, named{}, f.name), nil
}

func (f named) After(ctx context.Context, _ *listeners.Call) {
	f.tr.note("%s got %v", f.name, ctx.Value(named{}))
}

func TestAFilterMayEndItsContextInAfter(t *testing.T) {
	forEachOp(t, func(t *testing.T, r *rig.Rig, op listeners.Op) {
		db := filtered(r, listeners.FilterFuncs{BeforeFunc: func(ctx context.Context, _ *listeners.Call) error { return ctx.Err() }}, deadline{})
		r.Must(perform(db, op))
		r.Must(perform(db, op))
		rig.Equal(t, "dials", r.Server.Dials(), 1)
	})
}

func TestFiltersAreChosenInYAML(t *testing.T) {
	rig.Run(t, func(t *testing.T, r *rig.Rig) {
		tr := new(trail)
		for _, name := range []string{"a", "b"} {
			r.RegisterFilter(name, tr.watch(name, listeners.OpExec, nil))
		}
		load := func(filters string) error {
			return r.LoadBytes("pools.yaml", fmt.Appendf(nil, "pools:\n  p: {driver: fakedb, url: %q, filters: [%s]}", r.Server.URL(), filters))
		}
		for _, filters := range []string{"b, a", "a", ""} {
			r.Must(load(filters))
			r.Must(perform(r.DB("p"), listeners.OpExec))
		}
		rig.Equal(t, "turns", tr, "before b; before a; after a <nil>; after b <nil>; before a; after a <nil>")
		err := load("a, audit")
		wantError(t, err, definition.ErrInvalid)
		rig.Contains(t, fmt.Sprint(err), `"audit"`)
	})
}

func TestAPanickingFilterLosesNoSlot(t *testing.T) {
	for _, side := range []string{"before", "after"} {
		t.Run(side, func(t *testing.T) {
			forEachOp(t, func(t *testing.T, r *rig.Rig, op listeners.Op) {
				var blown atomic.Bool
				blow := func(at string, call *listeners.Call) {
					if at == side && call.Op == op && !blown.Swap(true) {
						panic("filter bug")
					}
				}
				db := filtered(r, listeners.FilterFuncs{
					BeforeFunc: func(_ context.Context, call *listeners.Call) error { blow("before", call); return nil },
					AfterFunc:  func(_ context.Context, call *listeners.Call) { blow("after", call) },
				})
				outcome := func() (outcome any) {
					defer func() {
						if r := recover(); r != nil {
							outcome = r
						}
					}()
					return perform(db, op)
				}()
				rig.Contains(t, fmt.Sprint(outcome), "filter bug")

				r.Must(perform(db, listeners.OpExec))
				ops := sent(r)
				rig.Equal(t, "counts", r.Look("p").Counts, listeners.Counts{Idle: 1})
				rig.Equal(t, "open on the server", r.Server.Open(), 1)
				if slices.Contains(ops, fakedb.Begin) && r.Server.Dials() == 1 && !slices.Contains(ops, fakedb.Rollback) && !slices.Contains(ops, fakedb.Commit) {
					t.Errorf("the next borrower got an open transaction: %v", ops)
				}
			})
		})
	}
}

func TestARefusalWithErrBadConnDoesNotHurtThePool(t *testing.T) {
	rig.Run(t, func(t *testing.T, r *rig.Rig) {
		db := filtered(r, new(trail).watch("a", listeners.OpExec, driver.ErrBadConn))
		wantError(t, perform(db, listeners.OpExec), driver.ErrBadConn)
		r.Must(perform(db, listeners.OpQuery))
		rig.Equal(t, "dials", r.Server.Dials(), 1)
	})
}
