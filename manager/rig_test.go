package manager_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/fakedb"
	"github.com/goproxool/proxool/listeners"
	"github.com/goproxool/proxool/manager"
)

const alias = "orders"

var errRefused = errors.New("connection refused")

// rig is a manager and a fake server in a synctest bubble, which fails the test if a goroutine outlives Shutdown.
type rig struct {
	*testing.T
	m      *manager.ConnectionPoolManager
	server *fakedb.DB
	leases []manager.Lease

	mu     sync.Mutex
	log    strings.Builder
	events []listeners.Event
}

// bare runs test with no pool defined.
func bare(t *testing.T, test func(r *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, m: manager.New(), server: fakedb.New()}
		r.m.SetLogger(slog.New(slog.NewTextHandler(r, nil)))
		r.m.Listen(r)
		defer func() {
			r.release(r.leases...)
			ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
			defer cancel()
			r.ok(r.m.Shutdown(ctx))
			equal(r, "connections left after Shutdown", r.server.Open(), 0)
			r.server.Check(t)
		}()
		test(r)
	})
}

// with runs test with def registered as alias.
func with(t *testing.T, def definition.Pool, test func(r *rig)) {
	t.Helper()
	bare(t, func(r *rig) {
		def.Alias, def.Driver, def.URL = alias, fakedb.DriverName, r.server.URL()
		r.ok(r.m.Register(def))
		test(r)
	})
}

func (r *rig) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(p)
}

// Kinds leaves out the per-call events, which would take borrows off their fast path.
func (*rig) Kinds() listeners.Kind { return listeners.KindAll &^ listeners.KindPerCall }

func (r *rig) Hear(e listeners.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events = append(r.events, e)
}

func heard[E listeners.Event](r *rig) (events []E) {
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range r.events {
		if e, ok := e.(E); ok {
			events = append(events, e)
		}
	}
	return events
}

func (r *rig) logged() string {
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.String()
}

func (r *rig) ok(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// fails checks that err is target, unless that is nil, and mentions each of words.
func (r *rig) fails(err, target error, words ...string) {
	r.Helper()
	if err == nil || target != nil && !errors.Is(err, target) {
		r.Fatalf("got error %v, want %v", err, target)
	}
	r.mentions(err.Error(), words...)
}

func (r *rig) mentions(text string, words ...string) {
	r.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			r.Errorf("%q is missing from: %s", word, text)
		}
	}
}

func equal[T comparable](r *rig, what string, got, want T) {
	r.Helper()
	if got != want {
		r.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func (r *rig) pool() *manager.Pool {
	r.Helper()
	p, err := r.m.Pool(alias)
	r.ok(err)
	return p
}

func (r *rig) open() *sql.DB {
	r.Helper()
	db, err := r.m.Open(alias)
	r.ok(err)
	r.Cleanup(func() { _ = db.Close() })
	return db
}

func (r *rig) borrow() manager.Lease {
	r.Helper()
	lease, err := r.pool().Borrow(r.Context())
	r.ok(err)
	r.leases = append(r.leases, lease)
	return lease
}

func (r *rig) borrowN(n int) (leases []manager.Lease) {
	r.Helper()
	for range n {
		leases = append(leases, r.borrow())
	}
	return leases
}

func (r *rig) borrowErr() error {
	lease, err := r.pool().Borrow(r.Context())
	lease.Release()
	return err
}

func (*rig) release(leases ...manager.Lease) {
	for _, lease := range leases {
		lease.Release()
	}
	synctest.Wait()
}

// cycle borrows and returns, and says which connection it had.
func (r *rig) cycle() uint64 {
	r.Helper()
	lease := r.borrow()
	defer r.release(lease)
	return lease.ID()
}

// start runs f in the background until it blocks.
func (*rig) start(f func() error) <-chan error {
	done := make(chan error, 1)
	go func() { done <- f() }()
	synctest.Wait()
	return done
}

func (*rig) sleep(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (*rig) timed(f func()) time.Duration {
	began := time.Now()
	f()
	return time.Since(began)
}

func (r *rig) update(edit func(*definition.Pool)) {
	r.Helper()
	r.ok(r.m.Update(alias, edit))
	synctest.Wait()
}

func (r *rig) snapshot() manager.Snapshot {
	r.Helper()
	synctest.Wait()
	s, err := r.m.Snapshot(alias)
	r.ok(err)
	return s
}

func (r *rig) wantCounts(want listeners.Counts) {
	r.Helper()
	equal(r, "counts", r.snapshot().Counts, want)
}

// wantClosed checks why connections have been closed so far, in any order.
func (r *rig) wantClosed(want ...listeners.Reason) {
	r.Helper()
	var got []listeners.Reason
	for _, e := range heard[listeners.ConnectionClosed](r) {
		got = append(got, e.Reason)
	}
	slices.Sort(got)
	slices.Sort(want)
	equal(r, "reasons for closing", fmt.Sprint(got), fmt.Sprint(want))
}

// wantCalls checks all that the server has been asked: each call's SQL, or else its kind.
func (r *rig) wantCalls(want ...string) {
	r.Helper()
	synctest.Wait()
	var got []string
	for _, call := range r.server.Calls() {
		if call.SQL == "" {
			call.SQL = string(call.Op)
		}
		got = append(got, call.SQL)
	}
	equal(r, "calls", strings.Join(got, "; "), strings.Join(want, "; "))
}

func (r *rig) dialsTake(d time.Duration) {
	r.server.OnDial(func(ctx context.Context) error { return wait(ctx, d) })
}

func (r *rig) refuseDials() { r.server.OnDial(func(context.Context) error { return errRefused }) }

// on runs f in each call with that SQL, or of that kind.
func (r *rig) on(what string, f func(context.Context) error) {
	r.server.OnCall(func(ctx context.Context, _ *fakedb.Conn, call fakedb.Call) error {
		if call.SQL == what || string(call.Op) == what {
			return f(ctx)
		}
		return nil
	})
}

func hang(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func wait(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func second[T any](_ T, err error) error { return err }
