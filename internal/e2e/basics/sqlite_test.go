package basics

import (
	"context"
	"database/sql"
	"errors"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/e2e/testbed"
	"github.com/goproxool/proxool/listeners"
	"github.com/goproxool/proxool/manager"
)

const endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"

func TestAForcedShutdownInterruptsSQLite(t *testing.T) {
	m, db := testbed.OpenPool(t, definition.Pool{URL: "sqlite:" + filepath.Join(t.TempDir(), "db")})
	for range 100 {
		must(db.Exec("SELECT 1"))
	}
	failed := make(chan error)
	go func() { failed <- db.QueryRow(endless).Scan(new(int)) }()
	testbed.Eventually(t, time.Minute, "the query to start", func() bool {
		holder := must(m.Snapshot(testbed.Alias)).Connections[0].Holder
		return holder != nil && len(holder.SQL) > 20
	})
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, forced := errors.AsType[*manager.ForcedError](m.Shutdown(ended)); !forced {
		t.Error("nothing was forced")
	}
	if err := <-failed; !errors.Is(err, manager.ErrReclaimed) {
		t.Errorf("the query gave %v", err)
	}
}

func TestAnInMemoryDatabaseOutlastsAllThatClosesConnections(t *testing.T) {
	for _, url := range []string{"sqlite::memory:", "sqlite:file:kept?mode=memory&cache=shared"} {
		_, db := testbed.OpenPool(t, definition.Pool{
			URL: url, MaxUses: 1, MaxIdle: definition.None, MaxLifetime: time.Millisecond, IdleTimeout: time.Millisecond,
			Sweep: "10ms", ResetSession: definition.ResetAlways, Schedules: []definition.Schedule{{Cron: "* * * * * *", Recycle: true}},
		})
		must(db.Exec("CREATE TABLE t AS SELECT 7 AS n"))
		conn := must(db.Conn(t.Context()))
		must(conn.ExecContext(t.Context(), "PRAGMA foreign_keys = ON; BEGIN; DELETE FROM t"))
		check(t, conn.Close())
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		if err := db.QueryRowContext(ctx, endless).Scan(new(sql.NullInt64)); err == nil {
			t.Error("an endless query ended")
		}
		cancel()
		if n := scan[int](t, db.QueryRow("SELECT n FROM t")); n != 7 {
			t.Errorf("%s: got %d", url, n)
		}
	}
}

func TestAnInMemoryDatabaseRefusesAChangeThatItCouldNotApply(t *testing.T) {
	m, db := testbed.OpenPool(t, definition.Pool{URL: "sqlite::memory:"})
	check(t, db.Ping())
	check(t, m.Update(testbed.Alias, func(def *definition.Pool) { def.MaxWait = time.Second }))
	if err := m.Update(testbed.Alias, func(def *definition.Pool) { def.ReadOnly = true }); !errors.Is(err, definition.ErrInvalid) {
		t.Errorf("got %v", err)
	}
}

func TestAPragmaOnTheDBGetsAWarning(t *testing.T) {
	m, db := testbed.OpenPool(t, definition.Pool{URL: "sqlite:" + filepath.Join(t.TempDir(), "db")})
	warnings := make(chan string, 1)
	m.Listen(listeners.On(func(e listeners.Warning) { warnings <- e.Message }))
	must(db.Exec("PRAGMA journal_mode = WAL"))
	must(db.Exec("PRAGMA foreign_keys = ON"))
	if got := <-warnings; !strings.Contains(got, "foreign_keys") || !strings.Contains(got, "initSQL") {
		t.Error(got)
	}
}
