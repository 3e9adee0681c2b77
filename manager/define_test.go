package manager_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/fakedb"
	"github.com/goproxool/proxool/listeners"
	"github.com/goproxool/proxool/manager"
)

func TestAnUnknownAliasListsTheNearest(t *testing.T) {
	with(t, definition.Pool{}, func(r *rig) {
		for i := range 100 {
			r.ok(r.m.Register(definition.Pool{Alias: fmt.Sprint("archive", i), Connector: r.server}))
		}
		r.fails(second(r.m.Open("proxool.odrers")), manager.ErrUnknownAlias, `"odrers"; known: "orders", `, "and 93 more")
		r.fails(r.m.Suspend("odrers"), manager.ErrUnknownAlias)
	})
}

func TestRegisterRefusesWhatCannotWork(t *testing.T) {
	with(t, definition.Pool{}, func(r *rig) {
		r.fails(r.m.Register(definition.Pool{Alias: alias, Connector: r.server}), manager.ErrAliasInUse)
		r.fails(r.m.Register(definition.Pool{Alias: "a", Driver: "oracle", URL: "x"}), definition.ErrInvalid, "oracle")
		r.fails(r.m.Register(definition.Pool{Alias: "a", Connector: r.server, Budget: "shard"}), definition.ErrInvalid, "shard")
		r.fails(r.m.Register(definition.Pool{Alias: "a", Connector: r.server, Filters: []string{"audit"}}), definition.ErrInvalid, "audit")
		r.fails(r.m.Update(alias, func(def *definition.Pool) { def.MinIdle = 99 }), definition.ErrInvalid, "minIdle")
		equal(r, "aliases", fmt.Sprint(r.m.Aliases()), "[orders]")
		equal(r, "minIdle", r.snapshot().MinIdle, 0)
	})
}

func TestTheThreeDSNFormsShareOnePool(t *testing.T) {
	bare(t, func(r *rig) {
		inline := "proxool.orders:fakedb:" + r.server.URL()
		for _, dsn := range []string{inline, inline, "proxool.orders", "orders"} {
			db, err := r.m.Open(dsn)
			r.ok(err)
			r.ok(db.Ping())
			r.ok(db.Close())
		}
		equal(r, "dials", r.server.Dials(), 1)
		r.fails(second(r.m.Open(inline+"/other")), manager.ErrAliasInUse, "another driver or URL")
	})
}

func TestUpdateMergesAndRedefineReplaces(t *testing.T) {
	with(t, definition.Pool{MaxActive: 3, MaxWait: time.Second}, func(r *rig) {
		settings := func() string {
			def, err := r.m.Definition(alias)
			r.ok(err)
			return fmt.Sprint(def.MaxActive, def.MaxIdle, def.MaxWait)
		}
		r.cycle()
		r.update(func(def *definition.Pool) { def.MaxActive = 7 })
		equal(r, "after Update", settings(), "7 7 1s")
		r.ok(r.m.Redefine(definition.Pool{Alias: alias, Driver: fakedb.DriverName, URL: r.server.URL(), MaxActive: 5}))
		equal(r, "after Redefine", settings(), "5 5 10s")
		equal(r, "connection", r.cycle(), 1)
		changed := heard[listeners.DefinitionChanged](r)
		equal(r, "first change", [...]int{len(changed), changed[0].Old.MaxActive, changed[0].New.MaxActive}, [...]int{2, 3, 7})
	})
}

func TestResizeServesWaitersAndShrinksAsConnectionsReturn(t *testing.T) {
	with(t, definition.Pool{MaxActive: 2}, func(r *rig) {
		leases := r.borrowN(2)
		waiting := r.start(r.borrowErr)
		r.update(func(def *definition.Pool) { def.MaxActive = 3 })
		r.ok(<-waiting)
		r.update(func(def *definition.Pool) { def.MaxActive = 1 })
		r.wantCounts(listeners.Counts{Active: 2})
		r.release(leases...)
		r.wantCounts(listeners.Counts{Idle: 1})
		r.wantClosed(listeners.ReasonShrunk, listeners.ReasonShrunk)
	})
}

func TestANewURLRetiresConnectionsEvenThoseBeingDialled(t *testing.T) {
	with(t, definition.Pool{}, func(r *rig) {
		held, other := r.borrow(), fakedb.New()
		r.dialsTake(100 * time.Millisecond)
		db := r.open()
		waiting := r.start(db.Ping)
		r.update(func(def *definition.Pool) { def.URL = other.URL() })
		r.ok(<-waiting)
		r.ok(second(held.Exec(r.Context(), "DELETE FROM t")))
		r.release(held)
		r.wantCalls("DELETE FROM t")
		equal(r, "open on the old and the new", [...]int{r.server.Open(), other.Open()}, [...]int{0, 1})
	})
}

func TestEvict(t *testing.T) {
	with(t, definition.Pool{}, func(r *rig) {
		leases := r.borrowN(3)
		r.release(leases[2])
		r.ok(r.m.Evict(alias, leases[0].ID(), manager.Now))
		r.ok(r.m.Evict(alias, leases[1].ID(), manager.OnReturn))
		r.ok(r.m.Evict(alias, leases[2].ID(), manager.OnReturn))
		r.fails(r.m.Evict(alias, 99, manager.Now), manager.ErrUnknownConnection)
		r.fails(leases[0].Ping(r.Context()), manager.ErrReclaimed, "evicted")
		r.ok(leases[1].Ping(r.Context()))
		r.wantCounts(listeners.Counts{Active: 1})
		r.release(leases[1])
		r.wantCounts(listeners.Counts{})
	})
}

func TestSnapshotDescribesEachConnection(t *testing.T) {
	with(t, definition.Pool{}, func(r *rig) {
		r.release(r.borrowN(3)...)
		r.ok(second(r.borrow().Exec(r.Context(), "DELETE FROM t")))
		r.sleep(time.Second)
		s := r.snapshot()
		var got []string
		for _, c := range s.Connections {
			got = append(got, fmt.Sprint(c.ID, " ", c.State, " ", c.Age, c.Uses))
		}
		equal(r, "connections", strings.Join(got, ", "), "1 idle 1s 1, 2 idle 1s 1, 3 active 1s 2")
		equal(r, "holder", s.Connections[2].Holder.SQL, "DELETE FROM t")
		equal(r, "peaks", s.Peaks, manager.Peaks{Active: 3, Open: 3, Waiters: 1})
		equal(r, "served and dials", [...]uint64{s.Totals.Served, s.Totals.Dials}, [...]uint64{4, 3})
	})
}

func TestRemovalAndShutdownDrain(t *testing.T) {
	for name, stop := range map[string]func(*rig, context.Context) error{
		"Remove":   func(r *rig, ctx context.Context) error { return r.m.Remove(ctx, alias) },
		"Shutdown": func(r *rig, ctx context.Context) error { return r.m.Shutdown(ctx) },
	} {
		t.Run(name+" lets a transaction finish", func(t *testing.T) {
			with(t, definition.Pool{MaxActive: 1}, func(r *rig) {
				db := r.open()
				tx, err := db.Begin()
				r.ok(err)
				waiting := r.start(db.Ping)
				stopping := r.start(func() error { return stop(r, r.Context()) })
				r.fails(<-waiting, manager.ErrClosed)
				r.fails(db.Ping(), manager.ErrClosed)
				r.ok(second(tx.Exec("DELETE FROM t")))
				r.ok(tx.Commit())
				r.ok(<-stopping)
				equal(r, "open", r.server.Open(), 0)
				equal(r, "closures heard", len(heard[listeners.PoolClosed](r)), 1)

				r.ok(r.m.Register(definition.Pool{Alias: alias, Connector: r.server}))
				r.ok(db.Ping())
			})
		})
		t.Run(name+" forces at its deadline", func(t *testing.T) {
			with(t, definition.Pool{}, func(r *rig) {
				r.on("exec", hang)
				db := r.open()
				running := r.start(func() error { return second(db.Exec("DELETE FROM t")) })
				r.borrow()
				r.server.OnDial(hang)
				dialling := r.start(db.Ping)
				ctx, cancel := context.WithTimeout(r.Context(), time.Second)
				defer cancel()
				equal(r, "time", r.timed(func() {
					r.fails(stop(r, ctx), context.DeadlineExceeded, "2 borrowed connections", "DELETE FROM t", "rig_test.go")
				}), time.Second)
				r.fails(<-running, manager.ErrReclaimed)
				r.fails(<-dialling, manager.ErrClosed)
				equal(r, "open", r.server.Open(), 0)
			})
		})
	}
}

func TestShutdownReturnsThoughADriverNeverDoes(t *testing.T) {
	with(t, definition.Pool{}, func(r *rig) {
		r.server.OnClose(func(*fakedb.Conn) error { time.Sleep(time.Hour); return nil })
		r.cycle()
		ctx, cancel := context.WithTimeout(r.Context(), time.Second)
		defer cancel()
		if took := r.timed(func() { _ = r.m.Shutdown(ctx) }); took > 3*time.Second {
			r.Errorf("took %v", took)
		}
		r.sleep(time.Hour)
	})
}

func TestLeavingResetNeverRetiresTheStateThatItKept(t *testing.T) {
	with(t, definition.Pool{ResetSession: definition.ResetNever}, func(r *rig) {
		r.ok(second(r.open().Exec("SET x = 1")))
		r.update(func(def *definition.Pool) { def.ResetSession = definition.ResetAuto })
		equal(r, "connection", r.cycle(), 2)
	})
}
