package fakedb

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestURLReachesServerAndKillForcesRedial(t *testing.T) {
	db := New()
	pool := must(sql.Open(DriverName, strings.Replace(db.URL(), "//", "//ann:secret@", 1)+"/shop"))
	for want := 1; want <= 2; want++ {
		var id int
		if err := pool.QueryRow("q", 7).Scan(&id); err != nil || id != want {
			t.Fatalf("id = %d, %v; want %d", id, err, want)
		}
		db.Conns()[want-1].Kill()
	}
	pool.Close()
	c := db.Conns()[0]
	if c.User != "ann" || c.Password != "secret" || c.Path != "/shop" || !c.Closed() || db.Open() != 0 {
		t.Errorf("conn = %+v, open = %d", c, db.Open())
	}
	if calls := c.Calls(); len(calls) != 1 || calls[0].Op != Query || calls[0].Args[0].Value != int64(7) {
		t.Errorf("calls = %+v", calls)
	}
	db.Check(t)
}

func TestDialInProgressCountsAsOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := New()
		db.OnDial(func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() })
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		_, err := db.Connect(ctx)
		if !errors.Is(err, context.DeadlineExceeded) || db.Dials() != 1 || db.PeakOpen() != 1 || db.Open() != 0 {
			t.Errorf("err = %v, dials = %d, peak = %d, open = %d", err, db.Dials(), db.PeakOpen(), db.Open())
		}
	})
}

func TestMisuseIsRecorded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := New()
		db.OnCall(func(context.Context, *Conn, Call) error { time.Sleep(time.Second); return nil })
		c := must(db.Connect(t.Context())).(*Conn)
		go func() { _ = c.Ping(t.Context()) }()
		synctest.Wait()
		c.IsValid()
		c.Close()
		time.Sleep(time.Minute)
		_ = c.Ping(t.Context())
		c.Close()
		want := []string{
			"conn 1: IsValid during another call", "conn 1: Close during another call",
			"conn 1: ping after Close", "conn 1: Close after Close",
		}
		if !slices.Equal(db.misuse, want) {
			t.Errorf("misuse = %q", db.misuse)
		}
	})
}

func TestNoopAllocatesNothing(t *testing.T) {
	c := must(Noop.Connect(t.Context()))
	allocs := testing.AllocsPerRun(10, func() {
		must(c.(driver.ExecerContext).ExecContext(t.Context(), "q", nil))
		must(c.(driver.QueryerContext).QueryContext(t.Context(), "q", nil)).Close()
	})
	if allocs != 0 {
		t.Errorf("%v allocations", allocs)
	}
}
