package libraries

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/XSAM/otelsql"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/facade"
	"github.com/goproxool/proxool/internal/e2e/testbed"
	"github.com/goproxool/proxool/listeners"
)

func wantDefaultTimeout(t *testing.T, s site, db *sql.DB) {
	t.Helper()
	var timeout int
	check(t, db.QueryRow("SELECT "+s.lockTimeout().get).Scan(&timeout))
	if timeout == 7 {
		t.Error("an earlier borrower's setting is still in force")
	}
}

// changeSession leaves a setting on a sql.Conn, and closes it.
func changeSession(t *testing.T, s site, db *sql.DB) {
	t.Helper()
	conn, err := db.Conn(t.Context())
	check(t, err)
	defer conn.Close()
	_, err = conn.ExecContext(t.Context(), s.lockTimeout().set)
	check(t, err)
	var timeout int
	check(t, conn.QueryRowContext(t.Context(), "SELECT "+s.lockTimeout().get).Scan(&timeout))
	equal(t, "the setting on its own connection", timeout, 7)
}

// workThrough uses a wrapped sql.DB in every way but for Conn, and checks that each gives the connection back.
func workThrough(t *testing.T, s site, db *sql.DB) {
	returned := func(err error) {
		t.Helper()
		check(t, err)
		equal(t, "borrowed connections", s.snapshot(t).Counts.Active, 0)
	}
	returned(db.Ping())
	_, err := db.Exec("CREATE TABLE t (n integer PRIMARY KEY)")
	returned(err)
	stmt, err := db.Prepare(s.SQL("INSERT INTO t VALUES (?)"))
	returned(err)
	_, err = stmt.Exec(1)
	returned(err)
	_, err = stmt.Exec(1)
	wantDuplicate(t, err)

	for n, end := range []func(*sql.Tx) error{(*sql.Tx).Commit, (*sql.Tx).Rollback} {
		tx, err := db.Begin()
		check(t, err)
		_, err = tx.Stmt(stmt).Exec(n + 2)
		check(t, err)
		check(t, tx.QueryRow("SELECT count(*) FROM t").Scan(new(int)))
		returned(end(tx))
	}
	var sum int
	returned(db.QueryRow(s.SQL("SELECT sum(n) FROM t WHERE n > ?"), 0).Scan(&sum))
	equal(t, "the sum", sum, 3)

	if _, err := db.Exec(s.lockTimeout().set); !errors.Is(err, facade.ErrSessionStatement) {
		t.Errorf("got %v, want %v", err, facade.ErrSessionStatement)
	}
	returned(stmt.Close())
}

// spans records the names of spans, in place of the SDK, which is slow to compile.
type spans struct {
	noop.TracerProvider
	mu    sync.Mutex
	names []string
}

func (s *spans) Tracer(string, ...trace.TracerOption) trace.Tracer { return tracer{spans: s} }

type tracer struct {
	noop.Tracer
	spans *spans
}

func (t tracer) Start(ctx context.Context, name string, _ ...trace.SpanStartOption) (context.Context, trace.Span) {
	t.spans.mu.Lock()
	defer t.spans.mu.Unlock()
	t.spans.names = append(t.spans.names, name)
	return ctx, noop.Span{}
}

func TestOtelsql(t *testing.T) {
	eachDriver(t, func(t *testing.T, s site) {
		connector, err := s.m.Connector(testbed.Alias)
		check(t, err)
		var recorded spans
		db := otelsql.OpenDB(connector, otelsql.WithTracerProvider(&recorded))
		defer db.Close()
		workThrough(t, s, db)
		changeSession(t, s, db)
		wantDefaultTimeout(t, s, s.db)

		conn, err := db.Conn(t.Context())
		check(t, err)
		defer conn.Close()
		check(t, facade.Raw(t.Context(), conn, func(c driver.Conn) error { return c.(driver.Pinger).Ping(t.Context()) }))
		for _, name := range []string{"sql.conn.exec", "sql.conn.query", "sql.stmt.exec", "sql.tx.commit"} {
			if !slices.Contains(recorded.names, name) {
				t.Errorf("no span %s among %v", name, recorded.names)
			}
		}
	})
}

func TestOtelsqlByDriverName(t *testing.T) {
	check(t, facade.Register(definition.Pool{Alias: "traced", URL: database(t, "postgres").URL(), ConnectTimeout: time.Minute, MaxWait: time.Minute}))
	defer func() { check(t, facade.Remove(t.Context(), "traced")) }()
	name, err := otelsql.Register("proxool")
	check(t, err)
	for _, open := range []func() (*sql.DB, error){
		func() (*sql.DB, error) { return otelsql.Open("proxool", "proxool.traced") },
		func() (*sql.DB, error) { return sql.Open(name, "proxool.traced") },
	} {
		db, err := open()
		check(t, err)
		check(t, db.Ping())
		check(t, db.Close())
	}
}

// hiding is a wrapper that forwards all but IsValid, as older tracing wrappers do.
type hiding struct {
	driver.Connector
	connect func(context.Context) (driver.Conn, error)
}

type allButIsValid interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.NamedValueChecker
	driver.Pinger
	driver.SessionResetter
}

func (h hiding) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := h.connect(ctx)
	if err != nil {
		return nil, err
	}
	return struct{ allButIsValid }{conn.(allButIsValid)}, nil
}

func TestWrapperThatHidesIsValid(t *testing.T) {
	for _, byDSN := range []bool{false, true} {
		t.Run(map[bool]string{false: "Connector", true: "Driver.Open"}[byDSN], func(t *testing.T) {
			eachDriver(t, func(t *testing.T, s site) {
				connector, err := s.m.Connector(testbed.Alias)
				check(t, err)
				wrapper := hiding{connector, connector.Connect}
				if byDSN {
					wrapper.connect = func(context.Context) (driver.Conn, error) { return s.m.Driver().Open(testbed.Alias) }
				}
				db := sql.OpenDB(wrapper)
				defer db.Close()
				workBehindHiding(t, s, db)
			})
		})
	}
}

func workBehindHiding(t *testing.T, s site, db *sql.DB) {
	warnings := make(chan string, 10)
	defer s.m.Listen(listeners.On(func(w listeners.Warning) { warnings <- w.Message }))()
	workThrough(t, s, db)

	// A closed Conn keeps the pool's one connection, and whoever goes without is told why.
	changeSession(t, s, db)
	for _, maxWait := range []time.Duration{time.Millisecond, definition.Never} {
		s.update(t, func(def *definition.Pool) { def.MaxWait = maxWait })
		if err := s.db.Ping(); err == nil || !strings.Contains(err.Error(), "hides IsValid") {
			t.Errorf("a starved borrower got %v", err)
		}
	}
	s.update(t, func(def *definition.Pool) { def.MaxWait = time.Minute })
	wantDefaultTimeout(t, s, db)
	if warning := <-warnings; !strings.Contains(warning, "SetMaxIdleConns(0)") {
		t.Errorf("the warning is %q", warning)
	}

	db.SetMaxIdleConns(0)
	changeSession(t, s, db)
	wantDefaultTimeout(t, s, s.db)
}

func TestHidingWrapperOnASharedConnector(t *testing.T) {
	db := database(t, "postgres")
	s := newSite(t, db, definition.Pool{URL: db.URL()})
	connector, err := s.m.Connector(testbed.Alias)
	check(t, err)
	bare, wrapped := sql.OpenDB(connector), sql.OpenDB(hiding{connector, connector.Connect})
	defer bare.Close()
	defer wrapped.Close()
	check(t, bare.Ping())    // calls IsValid, so the connector expects it
	check(t, wrapped.Ping()) // which the wrapper's next use disproves
	workThrough(t, s, wrapped)
}
