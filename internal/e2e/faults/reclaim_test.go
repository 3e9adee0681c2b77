package faults

import (
	"context"
	"database/sql/driver"
	"errors"
	"testing"
	"time"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/facade"
	"github.com/goproxool/proxool/internal/e2e/testbed"
	"github.com/goproxool/proxool/manager"
)

func TestQueryTimeout(t *testing.T) {
	eachDriver(t, func(t *testing.T, bed *testbed.Database, def definition.Pool) {
		def.MaxActive, def.QueryTimeout = 1, 200*time.Millisecond
		ctx, p := context.Background(), open(t, def)
		for name, call := range map[string]func() error{
			"a statement": func() error { return p.exec(ctx, bed.SleepSQL(forever)) },
			"a row":       func() error { _, err := p.row(ctx, bed.SleepSQL(forever)); return err },
			"a transaction": func() error {
				return p.tx(ctx, false, func(q querier) error { return q.exec(ctx, bed.SleepSQL(forever)) })
			},
			"open rows": func() error {
				rows, err := p.db.Query(endlessRows(bed))
				if err != nil {
					return err
				}
				defer rows.Close()
				for rows.Next() {
				}
				return rows.Err()
			},
		} {
			err := call()
			wantError(t, name, err, manager.ErrQueryTimeout)
			wantError(t, name, err, context.DeadlineExceeded)
			waitRunning(t, bed, 0)
		}
		testbed.Eventually(t, patience, "a transaction to outlast the limit on its statements", func() bool {
			return p.tx(ctx, false, func(q querier) error {
				time.Sleep(2 * def.QueryTimeout)
				return q.exec(ctx, "SELECT 1")
			}) == nil
		})
	})
}

func TestQueryTimeoutLeavesRawAccessAlone(t *testing.T) {
	eachDriver(t, func(t *testing.T, bed *testbed.Database, def definition.Pool) {
		def.QueryTimeout = 10 * time.Millisecond
		conn := must(open(t, def).db.Conn(t.Context()))
		defer conn.Close()
		check(t, facade.Raw(t.Context(), conn, func(raw driver.Conn) error {
			_, err := raw.(driver.ExecerContext).ExecContext(t.Context(), bed.SleepSQL(700*time.Millisecond), nil)
			return err
		}))
	})
}

func TestRemoveAbandonedStopsWhatItTakes(t *testing.T) {
	eachDriver(t, func(t *testing.T, bed *testbed.Database, def definition.Pool) {
		bed.Exec(t, "CREATE TABLE t (n integer)")
		def.MaxActive, def.Sweep = 3, "20ms"
		ctx, p := t.Context(), open(t, def)

		tx := must(p.db.Begin())
		must(tx.Exec(write))
		rows := must(p.db.Query(endlessRows(bed)))
		defer rows.Close()
		rows.Next()
		blocked := blockedSQL(t, bed)
		midCall := stall(t, bed, func() error { return p.exec(ctx, blocked) })
		reclaim := func(on bool) {
			check(t, p.manager.Update(testbed.Alias, func(def *definition.Pool) {
				def.RemoveAbandoned, def.RemoveAbandonedTimeout = on, 50*time.Millisecond
			}))
		}
		reclaim(true)

		wantError(t, "mid-call", <-midCall, manager.ErrReclaimed)
		bed.WaitSessions(t, 0)
		if rows.Next() {
			t.Error("the rows go on")
		}
		wantError(t, "open rows", rows.Err(), manager.ErrReclaimed)
		wantError(t, "a transaction", tx.Commit(), manager.ErrReclaimed)
		reclaim(false)
		if n := value(t, p, "SELECT count(*) FROM t"); n != "0" {
			t.Errorf("%s abandoned rows are stored", n)
		}
	})
}

func TestAForcedShutdownLeavesNothingRunning(t *testing.T) {
	eachDriver(t, func(t *testing.T, bed *testbed.Database, def definition.Pool) {
		bed.Exec(t, "CREATE TABLE t (n integer)")
		def.MaxActive = maxActive
		ctx, p := context.Background(), open(t, def)
		rows := must(p.db.Query(endlessRows(bed)))
		defer rows.Close()
		blocked := blockedSQL(t, bed)
		calls := []<-chan error{
			stall(t, bed, func() error { return p.exec(ctx, blocked) }),
			stall(t, bed, func() error { _, err := p.row(t.Context(), bed.SleepSQL(forever)); return err }),
			stall(t, bed, func() error {
				return p.tx(ctx, false, func(q querier) error { return errors.Join(q.exec(ctx, write), q.exec(ctx, blocked)) })
			}),
		}
		waiter := start(p.db.Ping)
		testbed.Eventually(t, patience, "a waiter", func() bool { return p.waiters() == 1 })

		err := p.shutdown(50 * time.Millisecond)
		if forced, ok := errors.AsType[*manager.ForcedError](err); !ok || len(forced.Holders[testbed.Alias]) != maxActive {
			t.Errorf("Shutdown gave %v, want all %d holders", err, maxActive)
		}
		wantError(t, "the waiter", <-waiter, manager.ErrClosed)
		for _, call := range calls {
			wantError(t, "a holder", <-call, manager.ErrReclaimed)
		}
		bed.WaitSessions(t, 0)
		if n := stored(t, bed); n != 0 {
			t.Errorf("%d uncommitted rows are stored", n)
		}
	})
}
