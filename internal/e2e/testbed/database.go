package testbed

import (
	"database/sql"
	"fmt"
	"maps"
	"net/url"
	"strings"
	"testing"
	"time"
)

// Database is one test's database and the way to log in to it.
// Methods that return a *Database leave their receiver as it was.
type Database struct {
	Server         *Server
	Kind           Kind
	Addr           string // where URL and DSN point
	Name           string
	User, Password string

	params url.Values
	admin  *sql.DB
}

// CreateOn creates an empty database with the same name, user and password on
// another server, for a client to fail over to.
func (db *Database) CreateOn(t testing.TB, s *Server) *Database {
	t.Helper()
	twin := &Database{Server: s, Kind: s.Kind, Addr: s.Addr, Name: db.Name, User: db.User, Password: db.Password}
	check(t, s.expand(s.engine.createUser, twin))
	twin.create(t)
	if s.shared {
		t.Cleanup(func() { twin.KillSessions(t) })
	}
	return twin
}

// Sibling creates the empty database db.Name+suffix for the same user, as for a tenant.
func (db *Database) Sibling(t testing.TB, suffix string) *Database {
	t.Helper()
	sibling := *db
	sibling.Name += suffix
	sibling.create(t)
	sibling.admin.SetMaxIdleConns(0) // hundreds of siblings would fill the server
	return &sibling
}

func (db *Database) create(t testing.TB) {
	t.Helper()
	s := db.Server
	check(t, s.expand(s.engine.createDatabase, db))
	if s.shared {
		t.Cleanup(func() {
			if err := s.expand(s.engine.dropDatabase, db); err != nil {
				t.Logf("testbed: %s stays until the server goes: %v", db.Name, err)
			}
		})
	}
	login := s.adminLogin(db.Name)
	if db.Kind == Postgres {
		login = login.With("role", db.User)
	}
	db.admin = login.Open(t)
}

// Via returns the same login through another address, such as a [Proxy]'s.
func (db *Database) Via(addr string) *Database {
	via := *db
	via.Addr = addr
	return &via
}

// With returns the same login with a driver option added to its URL and DSN.
func (db *Database) With(option, value string) *Database {
	with := *db
	with.params = url.Values{}
	maps.Copy(with.params, db.params)
	with.params.Set(option, value)
	return &with
}

// WithPassword returns the same login with another password.
func (db *Database) WithPassword(password string) *Database {
	with := *db
	with.Password = password
	return &with
}

// WithTLS returns the same login over TLS, with the server's certificate verified.
func (db *Database) WithTLS() *Database {
	if db.Kind == MySQL {
		return db.With("tls", mysqlTLS)
	}
	return db.With("sslmode", "verify-full").With("sslrootcert", db.Server.CAFile)
}

// URL returns a postgres:// or mysql:// URL, password included, for a pool definition.
func (db *Database) URL() string {
	if db.Kind == Postgres && !db.params.Has("sslmode") {
		db = db.With("sslmode", "disable")
	}
	u := url.URL{
		Scheme: string(db.Kind), User: url.UserPassword(db.User, db.Password), Host: db.Addr, Path: "/" + db.Name,
		RawQuery: strings.ReplaceAll(db.params.Encode(), "+", "%20"), // pgx reads "+" as itself, as libpq does
	}
	return u.String()
}

// Driver returns the plain driver's name.
func (db *Database) Driver() string { return string(db.Kind) }

// DSN returns the plain driver's data source name. PostgreSQL's suits pgx too.
func (db *Database) DSN() string {
	if db.Kind == Postgres {
		return db.URL()
	}
	return strings.TrimSuffix(fmt.Sprintf("%s:%s@tcp(%s)/%s?%s", db.User, db.Password, db.Addr, db.Name, db.params.Encode()), "?")
}

// Open opens the plain driver on DSN until the test ends.
func (db *Database) Open(t testing.TB) *sql.DB {
	t.Helper()
	plain, err := sql.Open(db.Driver(), db.DSN())
	check(t, err)
	t.Cleanup(func() { plain.Close() })
	return plain
}

// Admin returns another client's view of the database, for setting up and checking.
// It goes straight to the server, and is not among [Database.Sessions]. On PostgreSQL
// it takes the user's role, so that the user owns what it creates. Do not close it.
func (db *Database) Admin() *sql.DB { return db.admin }

// Exec runs each statement on [Database.Admin].
func (db *Database) Exec(t testing.TB, statements ...string) {
	t.Helper()
	for _, statement := range statements {
		if _, err := db.admin.Exec(statement); err != nil {
			t.Fatalf("%s: %v", statement, err)
		}
	}
}

// Int returns the one number that a query gives on [Database.Admin]. Its placeholders are "?".
func (db *Database) Int(t testing.TB, query string, args ...any) int {
	t.Helper()
	var n int
	if err := db.admin.QueryRow(db.SQL(query), args...).Scan(&n); err != nil {
		t.Fatalf("%s: %v", query, err)
	}
	return n
}

// SQL turns every "?" in query, quoted or not, into the server's placeholder.
func (db *Database) SQL(query string) string {
	for n := 1; db.Kind == Postgres && strings.Contains(query, "?"); n++ {
		query = strings.Replace(query, "?", fmt.Sprintf("$%d", n), 1)
	}
	return query
}

// SessionIDSQL returns a query for the [Session] ID of the connection that runs it.
func (db *Database) SessionIDSQL() string { return db.Server.engine.sessionID }

// SleepSQL returns a query that takes d.
func (db *Database) SleepSQL(d time.Duration) string {
	return fmt.Sprintf(db.Server.engine.sleep, d.Seconds())
}
