package testbed

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// adminUser is the superuser of every server.
const adminUser = "testbed"

// An engine is all that differs between the kinds of server.
type engine struct {
	// install fills the data directory, and returns the command that serves it.
	install func(*Server) (argv []string, err error)

	stop, kill syscall.Signal
	adminDB    string

	// Statements for expand.
	createUser, createDatabase, dropDatabase []string

	sessions    string // takes a user; gives the columns of Session
	killSession string // a format taking the id
	sessionID   string
	sleep       string // a format taking seconds

	setReadOnly string // a format taking a bool
	isReadOnly  string
}

var engines = map[Kind]*engine{Postgres: &postgresEngine, MySQL: &mysqlEngine}

// Server is a throwaway database server. It allows 300 connections, asks for
// passwords, offers TLS, and does not sync to disk.
type Server struct {
	Kind   Kind
	Addr   string // on loopback; the same after a restart
	CAFile string // the authority behind its certificate for 127.0.0.1 and localhost
	Oracle bool   // Oracle MySQL stands in for MariaDB

	engine   *engine
	box      *sandbox
	argv     []string
	password string
	admin    *sql.DB
	shared   bool
}

func newServer(kind Kind, settings []string) (*Server, error) {
	s := &Server{Kind: kind, engine: engines[kind], password: rand.Text()}
	files, err := certificates()
	if err != nil {
		return nil, err
	}
	if s.Addr, err = freeAddr(); err != nil {
		return nil, err
	}
	if s.admin, err = sql.Open(string(kind), s.adminLogin(s.engine.adminDB).DSN()); err != nil {
		return nil, err
	}
	if s.box, err = newSandbox(s.engine.kill); err != nil {
		return nil, errors.Join(err, s.admin.Close())
	}
	s.CAFile = s.box.path("ca.crt")
	if err = s.box.write(files); err == nil {
		s.argv, err = s.engine.install(s)
	}
	if err == nil {
		err = s.start(settings)
	}
	if err != nil {
		s.remove()
		return nil, err
	}
	return s, nil
}

func (s *Server) adminLogin(database string) *Database {
	return &Database{Server: s, Kind: s.Kind, Addr: s.Addr, Name: database, User: adminUser, Password: s.password}
}

func (s *Server) start(settings []string) error {
	for _, setting := range settings {
		s.argv = append(s.argv, "--"+setting) // both servers take the last of a repeated option
	}
	return s.box.serve(s.argv, s.admin.PingContext)
}

func (s *Server) remove() {
	s.admin.Close()
	s.box.remove()
}

// Admin returns the superuser's pool, which is not in any test's database. Do not close it.
func (s *Server) Admin() *sql.DB { return s.admin }

// Log returns what the server has printed since it last started.
func (s *Server) Log() string { return s.box.log() }

// Stop shuts a private server down in good order, ending its sessions.
func (s *Server) Stop(t testing.TB) {
	t.Helper()
	s.halt(t, s.engine.stop)
}

// Crash ends a private server at once. It recovers on the next [Server.Start].
func (s *Server) Crash(t testing.TB) {
	t.Helper()
	s.halt(t, s.engine.kill)
}

func (s *Server) halt(t testing.TB, sig syscall.Signal) {
	t.Helper()
	s.mustBePrivate(t)
	check(t, s.box.stop(sig))
}

func (s *Server) mustBePrivate(t testing.TB) {
	t.Helper()
	if s.shared {
		t.Fatal("testbed: other tests need the shared server: use testbed.Private")
	}
}

// Demote makes a private server refuse writes, in open sessions too, until the test ends.
func (s *Server) Demote(t testing.TB) {
	t.Helper()
	s.mustBePrivate(t)
	set := func(readOnly bool) {
		_, err := s.admin.Exec(fmt.Sprintf(s.engine.setReadOnly, readOnly))
		check(t, err)
		Eventually(t, patience, "the server to change its mode", func() bool {
			var is bool
			check(t, s.admin.QueryRow(s.engine.isReadOnly).Scan(&is))
			return is == readOnly
		})
	}
	set(true)
	t.Cleanup(func() { set(false) })
}

// RestartAsStandby makes a private PostgreSQL server a hot standby, until promote is called or the test ends.
func (s *Server) RestartAsStandby(t testing.TB) (promote func()) {
	t.Helper()
	s.Stop(t)
	check(t, s.box.write(map[string]string{"data/standby.signal": ""}))
	s.Start(t)
	promote = sync.OnceFunc(func() {
		_, err := s.admin.Exec("SELECT pg_promote()")
		check(t, err)
	})
	t.Cleanup(promote)
	return promote
}

// Start starts a stopped server, adding settings to those it had, and waits until it answers.
func (s *Server) Start(t testing.TB, settings ...string) {
	t.Helper()
	check(t, s.start(settings))
}

// Restart is [Server.Stop] and then [Server.Start].
func (s *Server) Restart(t testing.TB, settings ...string) {
	t.Helper()
	s.Stop(t)
	s.Start(t, settings...)
}

// NewDatabase creates an empty database, owned by a new user with no other rights.
func (s *Server) NewDatabase(t testing.TB) *Database {
	t.Helper()
	name := "t" + strings.ToLower(rand.Text()[:10])
	return (&Database{Name: name, User: "u" + name, Password: rand.Text()}).CreateOn(t, s)
}

// expand runs an engine's statements for a database as the superuser.
func (s *Server) expand(statements []string, db *Database) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	r := strings.NewReplacer("{name}", db.Name, "{user}", db.User, "{password}", db.Password)
	for _, statement := range statements {
		if _, err := s.admin.ExecContext(ctx, r.Replace(statement)); err != nil {
			return err
		}
	}
	return nil
}
