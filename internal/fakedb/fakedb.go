// Package fakedb is a scriptable in-memory database/sql driver for unit tests.
// It blocks only where a hook does, so it works inside testing/synctest bubbles.
package fakedb

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
)

// DriverName is the name registered with database/sql, and the scheme of [DB.URL].
const DriverName = "fakedb"

var (
	lastHost atomic.Int64
	hosts    sync.Map // host name to *DB
)

func init() { sql.Register(DriverName, fakeDriver{}) }

// DB is one fake database server, and a [driver.Connector] for it.
// Its methods are safe for concurrent use. A nil hook removes the previous one.
type DB struct {
	host string

	mu      sync.Mutex // also guards every Conn's state; never held in a hook
	onDial  func(context.Context) error
	onCall  func(context.Context, *Conn, Call) error
	onClose func(*Conn) error
	dials   int
	open    int
	peak    int
	conns   []*Conn
	calls   []Call
	misuse  []string
}

// New returns a server on which every dial and call succeeds at once.
func New() *DB {
	db := &DB{host: fmt.Sprintf("fake%d", lastHost.Add(1))}
	hosts.Store(db.host, db)
	return db
}

// URL returns a DSN such as "fakedb://fake1" that reaches db through [DriverName].
// A user, password and path added to it are recorded on the [Conn].
func (db *DB) URL() string { return DriverName + "://" + db.host }

// OnDial sets a hook that runs in each dial, and may block or fail it.
func (db *DB) OnDial(f func(context.Context) error) { db.locked(func() { db.onDial = f }) }

// OnCall sets a hook that runs in each [Call] on a live connection, and may block or fail it.
func (db *DB) OnCall(f func(context.Context, *Conn, Call) error) {
	db.locked(func() { db.onCall = f })
}

// OnClose sets a hook that runs in each Close. The connection counts as open until it returns.
func (db *DB) OnClose(f func(*Conn) error) { db.locked(func() { db.onClose = f }) }

// Dials counts the dials begun, failed ones included.
func (db *DB) Dials() int { return read(db, &db.dials) }

// Open counts connections from the start of their dial until Close returns.
func (db *DB) Open() int { return read(db, &db.open) }

// PeakOpen is the highest that [DB.Open] has been.
func (db *DB) PeakOpen() int { return read(db, &db.peak) }

// Conns returns every connection made, closed ones included, in order of ID.
func (db *DB) Conns() []*Conn { return slices.Clone(read(db, &db.conns)) }

// Calls returns the calls that reached a live connection, in the order they began.
func (db *DB) Calls() []Call { return slices.Clone(read(db, &db.calls)) }

// Check fails t for each misuse so far: two calls at once on a connection,
// Close during a call, use after Close, or a second Close.
func (db *DB) Check(t testing.TB) {
	t.Helper()
	for _, m := range read(db, &db.misuse) {
		t.Errorf("fakedb: %s", m)
	}
}

// Driver implements [driver.Connector].
func (db *DB) Driver() driver.Driver { return fakeDriver{} }

// Connect implements [driver.Connector]. The connection is a [*Conn].
func (db *DB) Connect(ctx context.Context) (driver.Conn, error) {
	return db.dial(ctx, &url.URL{})
}

func (db *DB) dial(ctx context.Context, u *url.URL) (driver.Conn, error) {
	db.locked(func() {
		db.dials++
		db.open++
		db.peak = max(db.peak, db.open)
	})
	c := &Conn{db: db, Path: u.Path, User: u.User.Username()}
	c.Password, _ = u.User.Password()
	defer db.locked(func() { // deferred, as a hook may panic
		if c.ID == 0 {
			db.open--
		}
	})
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if hook := read(db, &db.onDial); hook != nil {
		if err := hook(ctx); err != nil {
			return nil, err
		}
	}
	db.locked(func() {
		db.conns = append(db.conns, c)
		c.ID = len(db.conns)
	})
	return c, nil
}

func (db *DB) locked(f func()) {
	db.mu.Lock()
	defer db.mu.Unlock()
	f()
}

func read[T any](db *DB, field *T) T {
	db.mu.Lock()
	defer db.mu.Unlock()
	return *field
}

type fakeDriver struct{}

func (d fakeDriver) Open(dsn string) (driver.Conn, error) {
	c, err := d.OpenConnector(dsn)
	if err != nil {
		return nil, err
	}
	return c.Connect(context.Background())
}

func (fakeDriver) OpenConnector(dsn string) (driver.Connector, error) {
	u, err := url.Parse(dsn)
	if err != nil {
		return nil, err
	}
	db, ok := hosts.Load(u.Host)
	if !ok {
		return nil, fmt.Errorf("fakedb: no server named %q", u.Host)
	}
	return urlConnector{db.(*DB), u}, nil
}

type urlConnector struct {
	*DB
	url *url.URL
}

func (c urlConnector) Connect(ctx context.Context) (driver.Conn, error) { return c.dial(ctx, c.url) }
