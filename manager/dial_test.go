package manager_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/fakedb"
	"github.com/goproxool/proxool/listeners"
	"github.com/goproxool/proxool/manager"
)

func TestAPoolStartsOnceOnFirstUse(t *testing.T) {
	with(t, definition.Pool{InitialSize: 3, MaxActive: 3}, func(r *rig) {
		db := r.open()
		r.sleep(time.Hour)
		equal(r, "dials before use", r.server.Dials(), 0)
		equal(r, "state of an unused pool", r.snapshot().State, listeners.StateQuiet)
		var wg sync.WaitGroup
		for range 50 {
			wg.Go(func() { equal(r, "ping", db.Ping(), nil) })
		}
		wg.Wait()
		r.wantCounts(listeners.Counts{Idle: 3})
		equal(r, "dials", r.server.Dials(), 3)
	})
}

func TestInitialSyncConnectsOrFailsTheRegistration(t *testing.T) {
	bare(t, func(r *rig) {
		def := definition.Pool{Alias: alias, Connector: r.server, InitialSize: 6, InitialSync: true}
		r.refuseDials()
		r.fails(r.m.Register(def), errRefused, alias)
		equal(r, "aliases", len(r.m.Aliases()), 0)

		r.dialsTake(time.Second)
		equal(r, "time for two rounds of dials", r.timed(func() { r.ok(r.m.Register(def)) }), 2*time.Second)
		r.wantCounts(listeners.Counts{Idle: 6})
	})
}

func TestMinimumsAreToppedUpAtOnce(t *testing.T) {
	with(t, definition.Pool{MinIdle: 2, MaxActive: 4}, func(r *rig) {
		r.ok(r.m.Start(r.Context(), alias))
		r.wantCounts(listeners.Counts{Idle: 2})
		for _, want := range []listeners.Counts{{Active: 1, Idle: 2}, {Active: 2, Idle: 2}, {Active: 3, Idle: 1}} {
			r.borrow()
			r.wantCounts(want)
		}
	})
	with(t, definition.Pool{MinTotal: 3}, func(r *rig) {
		r.borrow()
		r.wantCounts(listeners.Counts{Active: 1, Idle: 2})
		r.ok(r.m.EvictAll(alias, manager.Now))
		r.wantCounts(listeners.Counts{Idle: 3})
	})
}

func TestMaxDialsThrottles(t *testing.T) {
	with(t, definition.Pool{MaxDials: 2}, func(r *rig) {
		r.dialsTake(100 * time.Millisecond)
		pool := r.pool()
		for range 6 {
			r.start(func() error {
				lease, err := pool.Borrow(r.Context())
				defer lease.Release()
				<-r.Context().Done()
				return err
			})
		}
		r.wantCounts(listeners.Counts{Dialling: 2, Waiters: 6})
		r.sleep(100 * time.Millisecond)
		r.wantCounts(listeners.Counts{Active: 2, Dialling: 2, Waiters: 4})
		r.sleep(time.Second)
		r.ok(r.m.EvictAll(alias, manager.Now))
	})
}

func TestADialOutlivesItsCallerAndAReturnOvertakesIt(t *testing.T) {
	with(t, definition.Pool{}, func(r *rig) {
		held := r.borrow()
		r.dialsTake(300 * time.Millisecond)
		waiting := r.start(r.borrowErr)
		equal(r, "wait", r.timed(func() { held.Release(); r.ok(<-waiting) }), 0)
		r.sleep(300 * time.Millisecond)
		r.wantCounts(listeners.Counts{Idle: 2})
	})
}

func TestAnOutageCostsFewDialsAndEndsPromptly(t *testing.T) {
	with(t, definition.Pool{}, func(r *rig) {
		r.refuseDials()
		var callers []<-chan error
		for range 50 {
			callers = append(callers, r.start(r.borrowErr))
		}
		r.sleep(3 * time.Second)
		if dials := r.server.Dials(); dials > 25 {
			r.Errorf("%d dials in 3s", dials)
		}
		equal(r, "state", r.snapshot().State, listeners.StateDown)
		r.server.OnDial(nil)
		if took := r.timed(func() { r.ok(<-callers[0]) }); took > 250*time.Millisecond {
			r.Errorf("recovery took %v", took)
		}
		for _, caller := range callers[1:] {
			r.ok(<-caller)
		}
		r.mentions(r.logged(), "cannot connect", "connection refused")
	})
}

func TestFailFastRefusesWhileDownAndRecovers(t *testing.T) {
	with(t, definition.Pool{FailFast: true}, func(r *rig) {
		r.refuseDials()
		equal(r, "wait", r.timed(func() {
			r.fails(r.borrowErr(), manager.ErrDown)
			r.fails(r.borrowErr(), errRefused)
		}), 0)
		r.server.OnDial(nil)
		r.sleep(250 * time.Millisecond)
		r.ok(r.borrowErr())
	})
}

func TestConnectTimeoutFreesTheSlotOfADriverThatIgnoresIt(t *testing.T) {
	with(t, definition.Pool{MaxActive: 1, ConnectTimeout: time.Second}, func(r *rig) {
		var dials atomic.Int32
		r.server.OnDial(func(context.Context) error {
			if dials.Add(1) == 1 {
				time.Sleep(time.Minute)
			}
			return nil
		})
		if took := r.timed(func() { r.cycle() }); took < time.Second || took > 1200*time.Millisecond {
			r.Errorf("the borrow took %v", took)
		}
		r.fails(heard[listeners.DialFailed](r)[0].Err, context.DeadlineExceeded, "connectTimeout (1s)")
		r.sleep(time.Minute)
		equal(r, "open after the late dial ended", r.server.Open(), 1)
	})
}

func TestAHungDialDoesNotHoldUpTheNext(t *testing.T) {
	with(t, definition.Pool{}, func(r *rig) {
		r.server.OnDial(hang)
		waiting := r.start(r.borrowErr)
		r.server.OnDial(nil)
		equal(r, "wait", r.timed(func() { r.ok(<-waiting) }), time.Second)
	})
}

func TestFallbackURLsAreTriedInOrder(t *testing.T) {
	standby, last := fakedb.New(), fakedb.New()
	with(t, definition.Pool{FallbackURLs: []string{standby.URL(), last.URL()}}, func(r *rig) {
		r.borrow()
		r.refuseDials()
		r.borrow()
		equal(r, "open on each", [...]int{r.server.Open(), standby.Open(), last.Open()}, [...]int{1, 1, 0})
	})
}

func TestSetUpOfANewConnection(t *testing.T) {
	def := definition.Pool{
		InitSQL: []string{"SET a = 1", "SET b = 2"}, TestOnConnect: true, ValidationQuery: "SELECT 'ok'",
		Isolation: sql.LevelSerializable, ReadOnly: true,
	}
	with(t, def, func(r *rig) {
		r.ok(second(r.borrow().Begin(r.Context(), driver.TxOptions{})))
		r.wantCalls("SET a = 1", "SET b = 2", "SELECT 'ok'", "begin")
		equal(r, "options", r.server.Calls()[3].TxOptions, driver.TxOptions{Isolation: driver.IsolationLevel(sql.LevelSerializable), ReadOnly: true})

		r.on("SET b = 2", func(context.Context) error { return errRefused })
		r.fails(r.borrowErr(), errRefused)
		equal(r, "open", r.server.Open(), 1)
	})
}
