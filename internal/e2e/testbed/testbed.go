// Package testbed gives tests throwaway PostgreSQL, MariaDB and PgBouncer servers
// on loopback, and a proxy that injects network faults. It runs on Unix, as root
// or not, and never touches a system-wide server.
//
//	func TestMain(m *testing.M) { testbed.Main(m) }
//
//	func TestSomething(t *testing.T) {
//		testbed.Each(t, func(t *testing.T, db *testbed.Database) {
//			proxy := testbed.NewProxy(t, db.Addr)
//			url := db.Via(proxy.Addr).URL()
//			...
//		})
//	}
//
// To test Oracle MySQL in place of MariaDB, set PROXOOL_TEST_MYSQLD to the path of its mysqld.
package testbed

import (
	"os"
	"sync"
	"testing"
	"time"
)

// Kind is a family of servers. Its value is the URL scheme and the plain driver's name.
type Kind string

// The kinds of server.
const (
	Postgres Kind = "postgres"
	MySQL    Kind = "mysql"
)

// Kinds lists every kind of server.
var Kinds = []Kind{Postgres, MySQL}

// patience bounds every wait. It is long, as a loaded machine must not fail a test.
const patience = time.Minute

var shared struct {
	sync.Mutex
	servers map[Kind]*Server // nil outside Main
}

// spares holds each kind's second server while no test has it, and nil until one has been needed.
var spares = map[Kind]chan *Server{Postgres: make(chan *Server, 1), MySQL: make(chan *Server, 1)}

// Main runs the tests, removes the shared servers and exits. Call it from TestMain.
func Main(m *testing.M) {
	shared.servers = map[Kind]*Server{}
	for _, spare := range spares {
		spare <- nil
	}
	code := m.Run()
	for _, spare := range spares {
		if s := <-spare; s != nil {
			s.remove()
		}
	}
	for _, s := range shared.servers {
		s.remove()
	}
	os.Exit(code)
}

// Shared returns the test binary's one server of a kind, started on first use.
// A test that stops or reconfigures a server needs a [Private] one.
func Shared(t testing.TB, kind Kind) *Server {
	t.Helper()
	shared.Lock()
	defer shared.Unlock()
	if shared.servers == nil {
		t.Fatal("testbed: call testbed.Main from TestMain")
	}
	if shared.servers[kind] == nil {
		s, err := newServer(kind, nil)
		check(t, err)
		s.shared = true
		shared.servers[kind] = s
	}
	return shared.servers[kind]
}

// Private starts a server that is removed when the test ends.
// Settings are the server's own, such as "max_connections=20".
func Private(t testing.TB, kind Kind, settings ...string) *Server {
	t.Helper()
	s, err := newServer(kind, settings)
	check(t, err)
	t.Cleanup(s.remove)
	return s
}

// Spare is a cheaper [Private]: tests take turns on one server, and must leave it running as they found it.
func Spare(t testing.TB, kind Kind) *Server {
	t.Helper()
	s := <-spares[kind]
	t.Cleanup(func() {
		if s != nil && t.Failed() {
			s.remove()
			s = nil
		}
		spares[kind] <- s
	})
	if s == nil {
		var err error
		s, err = newServer(kind, nil)
		check(t, err)
	}
	return s
}

// New returns a fresh database on the shared server of a kind.
func New(t testing.TB, kind Kind) *Database {
	t.Helper()
	return Shared(t, kind).NewDatabase(t)
}

// Each runs f as a subtest for every kind of server, with a fresh database.
func Each(t *testing.T, f func(t *testing.T, db *Database)) {
	for _, kind := range Kinds {
		t.Run(string(kind), func(t *testing.T) { f(t, New(t, kind)) })
	}
}

// Eventually polls until done is true, and fails the test if that takes longer than limit.
func Eventually(t testing.TB, limit time.Duration, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(limit); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %v for %s", limit, what)
		}
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("testbed: %v", err)
	}
}
