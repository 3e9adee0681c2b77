// Package rig sets up a manager over a fake database, for the tests of what watches pools.
package rig

import (
	"context"
	"database/sql"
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

// Rig is a manager and the one server that its pools dial. Its own methods fail the test on an error.
type Rig struct {
	*manager.ConnectionPoolManager
	Server *fakedb.DB

	t   testing.TB
	log lines
}

// New returns a rig that is shut down when the test ends.
func New(t testing.TB) *Rig {
	r := &Rig{ConnectionPoolManager: manager.New(), Server: fakedb.New(), t: t}
	r.SetLogger(slog.New(slog.NewTextHandler(&r.log, nil)))
	t.Cleanup(func() {
		ctx, cancel := context.WithCancel(context.Background())
		cancel()
		_ = r.Shutdown(ctx) // tests may leave connections borrowed
		r.Server.Check(t)
	})
	return r
}

// Run runs test with a rig, in a synctest bubble.
func Run(t *testing.T, test func(*testing.T, *Rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, New(t)) })
}

// Must fails the test if there is an error.
func (r *Rig) Must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// Add registers a pool or template, by default on the rig's server.
func (r *Rig) Add(def definition.Pool) {
	r.t.Helper()
	if def.URL == "" && def.Connector == nil {
		def.Driver, def.URL = fakedb.DriverName, r.Server.URL()
	}
	r.Must(r.Register(def))
}

// DB opens a pool through database/sql.
func (r *Rig) DB(alias string) *sql.DB {
	r.t.Helper()
	db, err := r.Open(alias)
	r.Must(err)
	r.t.Cleanup(func() { db.Close() })
	return db
}

// Try borrows a connection.
func (r *Rig) Try(alias string) (manager.Lease, error) {
	pool, err := r.Pool(alias)
	if err != nil {
		return manager.Lease{}, err
	}
	return pool.Borrow(r.t.Context())
}

// Hold borrows a connection, and runs statements on it.
func (r *Rig) Hold(alias string, statements ...string) manager.Lease {
	r.t.Helper()
	lease, err := r.Try(alias)
	r.Must(err)
	for _, statement := range statements {
		_, err := lease.Exec(r.t.Context(), statement)
		r.Must(err)
	}
	return lease
}

// Queue starts n borrowers, which give back at once whatever they get.
func (r *Rig) Queue(alias string, n int) {
	for range n {
		go func() {
			if lease, err := r.Try(alias); err == nil {
				lease.Release()
			}
		}()
	}
}

// Tenants makes n pools from the template "tenant-*", each with an idle connection.
func (r *Rig) Tenants(n int) {
	r.t.Helper()
	r.Add(definition.Pool{Alias: "tenant-*", Sweep: "1h"})
	for i := range n {
		r.Hold(fmt.Sprint("tenant-", i)).Release()
	}
}

// Look takes a snapshot.
func (r *Rig) Look(alias string) manager.Snapshot {
	r.t.Helper()
	s, err := r.Snapshot(alias)
	r.Must(err)
	return s
}

// Delay makes each call whose SQL holds word take d, and the others no time.
func (r *Rig) Delay(word string, d time.Duration) {
	r.Server.OnCall(func(_ context.Context, _ *fakedb.Conn, call fakedb.Call) error {
		if call.Op != fakedb.Prepare && strings.Contains(call.SQL, word) {
			time.Sleep(d)
		}
		return nil
	})
}

// Logged returns the lines of the log that hold text. It needs a bubble.
func (r *Rig) Logged(text string) []string {
	synctest.Wait()
	r.log.mu.Lock()
	defer r.log.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.log.all), func(line string) bool { return !strings.Contains(line, text) })
}

type lines struct {
	mu  sync.Mutex
	all []string
}

func (l *lines) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.all = append(l.all, string(line))
	return len(line), nil
}

// Record listens for one type of event, and returns a function that lists those so far. It needs a bubble.
func Record[E listeners.Event](r *Rig) func() []E {
	var mu sync.Mutex
	var heard []E
	r.Listen(listeners.On(func(e E) {
		mu.Lock()
		defer mu.Unlock()
		heard = append(heard, e)
	}))
	return func() []E {
		synctest.Wait()
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(heard)
	}
}

// Equal reports a difference between two values as they print.
func Equal(t testing.TB, what string, got, want any) {
	t.Helper()
	if got, want := fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want); got != want {
		t.Errorf("%s:\n got %s\nwant %s", what, got, want)
	}
}

// Contains reports each of parts that text lacks.
func Contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in %.2000s", part, text)
		}
	}
}

// Lacks reports each of parts that text holds.
func Lacks(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q is in %.2000s", part, text)
		}
	}
}
