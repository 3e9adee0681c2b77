package manager_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/listeners"
	"github.com/goproxool/proxool/manager"
)

func TestAListenerHearsAPoolsLifeInOrder(t *testing.T) {
	bare(t, func(r *rig) {
		var story []string
		r.m.ListenTo(alias, listeners.On(func(e listeners.Event) {
			story = append(story, strings.TrimPrefix(fmt.Sprintf("%T", e), "listeners."))
		}))
		r.ok(r.m.Register(definition.Pool{Alias: "other", Connector: r.server, InitialSync: true}))
		r.ok(r.m.Register(definition.Pool{Alias: alias, Connector: r.server}))
		r.on("query", func(context.Context) error { return errRefused })
		lease := r.borrow()
		r.ok(second(lease.Exec(r.Context(), "DELETE FROM t")))
		r.fails(second(lease.Query(r.Context(), "SELECT 1")), errRefused)
		r.sleep(10 * time.Second)
		lease.Release()
		r.update(func(def *definition.Pool) { def.MaxActive = 2 })
		r.ok(r.m.Shutdown(r.Context()))
		equal(r, "story", strings.Join(story, " "), "PoolRegistered ConnectionOpened Borrowed StatementExecuted "+
			"StatementFailed StateChanged Returned DefinitionChanged ConnectionClosed PoolClosed")
	})
}

func TestListenersComeAndGoWhileAPoolRuns(t *testing.T) {
	with(t, definition.Pool{}, func(r *rig) {
		var borrows, returns int
		cycles := func() {
			for range 100 {
				r.cycle()
			}
		}
		cycles()
		stopOne := r.m.Listen(listeners.On(func(listeners.Borrowed) { borrows++ }))
		stopOther := r.m.ListenTo(alias, listeners.On(func(listeners.Returned) { returns++ }))
		cycles()
		stopOne()
		cycles()
		stopOther()
		stopOther()
		cycles()
		equal(r, "borrows and returns heard", [...]int{borrows, returns}, [...]int{100, 200})
	})
}

func TestAStuckListenerLosesOnlyItsOwnEvents(t *testing.T) {
	const cycles = 40_000
	with(t, definition.Pool{}, func(r *rig) {
		unstick := make(chan struct{})
		var heard, lost int
		r.m.Listen(listeners.On(func(e listeners.Event) {
			<-unstick
			switch e := e.(type) {
			case listeners.Dropped:
				lost += e.Count
			case listeners.Borrowed, listeners.Returned, listeners.ConnectionClosed:
				heard++
			}
		}))
		for range cycles {
			r.ok(r.borrowErr())
		}
		r.ok(r.m.EvictAll(alias, manager.Now))
		r.wantClosed(listeners.ReasonEvicted)
		close(unstick)
		synctest.Wait()
		equal(r, "some were lost", lost > 0, true)
		equal(r, "heard or counted", heard+lost, 2*cycles+1)
	})
}

func TestAPanickingListenerKeepsHearing(t *testing.T) {
	with(t, definition.Pool{}, func(r *rig) {
		calls := 0
		r.m.Listen(listeners.On(func(listeners.Borrowed) { calls++; panic("boom") }))
		r.borrowN(3)
		equal(r, "panics logged", strings.Count(r.logged(), "listener panicked"), 1)
		equal(r, "calls", calls, 3)
	})
}

func TestAListenerMayCallBackIntoItsPool(t *testing.T) {
	with(t, definition.Pool{MaxActive: 1}, func(r *rig) {
		done := make(chan error)
		var stop func()
		stop = r.m.Listen(listeners.On(func(listeners.ConnectionOpened) {
			stop()
			equal(r, "borrow", r.borrowErr(), nil)
			equal(r, "update", r.m.Update(alias, func(def *definition.Pool) { def.MaxActive = 2 }), nil)
			done <- r.m.Shutdown(r.Context())
		}))
		r.ok(r.borrowErr())
		r.ok(<-done)
	})
}
