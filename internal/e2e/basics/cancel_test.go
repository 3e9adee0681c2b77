package basics

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/e2e/testbed"
	"github.com/goproxool/proxool/manager"
)

// single is a pool of one connection, through a proxy, on a database with an empty table t.
type single struct {
	*testbed.Database
	proxy *testbed.Proxy
	m     *manager.ConnectionPoolManager
	db    *sql.DB
}

func newSingle(t *testing.T, bed *testbed.Database) single {
	bed.Exec(t, "CREATE TABLE t (n int)")
	s := single{Database: bed, proxy: testbed.NewProxy(t, bed.Addr)}
	s.m, s.db = testbed.OpenPool(t, definition.Pool{URL: bed.Via(s.proxy.Addr).URL(), MaxActive: 1})
	return s
}

func (s single) borrow(t *testing.T) manager.Lease {
	return must(must(s.m.Pool(testbed.Alias)).Borrow(t.Context()))
}

// wantStoredUnless checks, once the connection is back and clean, that an insert was stored or else reported err.
func (s single) wantStoredUnless(t *testing.T, err error) {
	t.Helper()
	if stored := scan[int](t, s.db.QueryRow("SELECT count(*) FROM t")) == 1; stored != (err == nil) {
		t.Errorf("stored: %v, with error %v", stored, err)
	}
}

func TestACommitWhoseContextHasEndedLeavesNoTransaction(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Database) {
		s := newSingle(t, bed)
		lease := s.borrow(t)
		ctx, cancel := context.WithCancel(t.Context())
		tx := must(lease.Begin(ctx, driver.TxOptions{}))
		cancel()
		if err := tx.Commit(); err == nil {
			t.Error("it committed")
		}
		must(lease.Exec(t.Context(), "INSERT INTO t VALUES (1)"))
		lease.Release()
		s.wantStoredUnless(t, nil)
	})
}

func TestACancelledBeginSwallowsNoLaterWrite(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Database) {
		s := newSingle(t, bed)
		lease := s.borrow(t)
		s.proxy.DelayExisting(15 * time.Millisecond)
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Millisecond)
		defer cancel()
		if tx, err := lease.Begin(ctx, driver.TxOptions{}); err == nil {
			_ = tx.Rollback()
		}
		_, err := lease.Exec(t.Context(), "INSERT INTO t VALUES (1)")
		lease.Release()
		s.wantStoredUnless(t, err)
	})
}

func TestTheCancellationOfAbandonedRowsMissesTheNextBorrower(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Database) {
		s := newSingle(t, bed)
		lease := s.borrow(t)
		ctx, cancel := context.WithCancel(t.Context())
		must(lease.Query(ctx, "SELECT 1"))
		s.proxy.SetDialDelay(60 * time.Millisecond)
		cancel()
		testbed.Eventually(t, time.Minute, "the cancellation to set out", func() bool { return s.proxy.Accepted() > 1 })
		lease.Release()

		began := time.Now()
		must(s.db.Exec(bed.SleepSQL(300 * time.Millisecond)))
		if took := time.Since(began); took < 300*time.Millisecond {
			t.Errorf("the next statement was cut short after %v", took)
		}
	})
}

func TestAConnThatNeverGotAConnectionMayTryAgain(t *testing.T) {
	s := newSingle(t, testbed.New(t, testbed.Postgres))
	check(t, s.db.Ping())
	s.proxy.Refuse()
	s.proxy.CutAll()
	conn := must(s.db.Conn(t.Context()))
	defer conn.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if conn.PingContext(ctx) == nil {
		t.Fatal("a ping passed in an outage")
	}
	s.proxy.Recover()
	check(t, conn.PingContext(t.Context()))
}

func TestRowsThatAreNeverClosedKeepNoGoroutine(t *testing.T) {
	s := newSingle(t, testbed.New(t, testbed.MySQL))
	watchers := func() int {
		stacks := make([]byte, 1<<20)
		return strings.Count(string(stacks[:runtime.Stack(stacks, true)]), "startWatcher.func1(")
	}
	before := watchers()
	for range 5 {
		must(s.borrow(t).Query(t.Context(), "SELECT 1"))
		check(t, s.m.EvictAll(testbed.Alias, manager.Now))
	}
	check(t, s.m.Shutdown(t.Context()))
	testbed.Eventually(t, 10*time.Second, "the driver's goroutines to end", func() bool { return watchers() <= before })
}
