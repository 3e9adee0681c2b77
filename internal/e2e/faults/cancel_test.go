package faults

import (
	"context"
	"errors"
	"net"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/lib/pq"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/e2e/testbed"
)

// endlessRows returns a query that sends more rows than any buffer holds, and then stalls.
func endlessRows(bed *testbed.Database) string {
	const digits = "(SELECT 0 AS d UNION ALL SELECT 1 UNION ALL SELECT 2 UNION ALL SELECT 3)"
	return "SELECT repeat('x', 2000) FROM " + digits + " a, " + digits + " b, " + digits + " c UNION ALL " +
		pick(bed, bed.SleepSQL(forever)+"::text", bed.SleepSQL(forever))
}

// stall starts a call, and returns once the server is running one more statement.
func stall(t *testing.T, bed *testbed.Database, call func() error) <-chan error {
	t.Helper()
	before := len(running(t, bed, sleepWord(bed)))
	done := start(call)
	testbed.Eventually(t, patience, "the statement to start", func() bool { return len(running(t, bed, sleepWord(bed))) > before })
	return done
}

// blockedSQL returns a statement that waits for a lock until the test ends. Unlike MySQL's SLEEP, it never notices that its client has gone.
func blockedSQL(t *testing.T, bed *testbed.Database) string {
	bed.Exec(t, "CREATE TABLE locked (n integer)", "INSERT INTO locked VALUES (0)")
	holder := must(bed.Admin().Begin())
	t.Cleanup(func() { _ = holder.Rollback() })
	must(holder.Exec("UPDATE locked SET n = 1"))
	return "UPDATE locked SET n = length('" + sleepWord(bed) + "')"
}

// sleepWord marks the statements that stall waits for.
func sleepWord(bed *testbed.Database) string { return pick(bed, "pg_sleep", "SLEEP") }

// A loaded machine can delay a cancellation until the connection is cut, so one kept connection in several tries is the proof.
func TestACancelledStatementStopsAndKeepsItsConnection(t *testing.T) {
	eachDriver(t, func(t *testing.T, bed *testbed.Database, def definition.Pool) {
		distant := testbed.NewProxy(t, bed.Addr)
		distant.SetLatency(20 * time.Millisecond)
		logins := []*testbed.Database{bed, bed.Via(distant.Addr).WithTLS()}
		if bed.Kind == testbed.Postgres {
			logins = append(logins, bed.PgBouncer(t, 1))
		}
		for _, login := range logins {
			def.URL, def.MaxActive = login.URL(), 1
			p := open(t, def)
			testbed.Eventually(t, patience, "a connection to survive", func() bool {
				id := value(t, p, bed.SessionIDSQL())
				ctx, cancel := context.WithCancel(t.Context())
				done := stall(t, bed, func() error { return p.exec(ctx, bed.SleepSQL(forever)) })
				cancel()
				if err := <-done; !errors.Is(err, context.Canceled) && (def.Driver != "postgres" || code(err) != "57014") {
					t.Fatalf("got %v, want what the plain driver gives", err)
				}
				waitRunning(t, bed, 0)
				return value(t, p, bed.SessionIDSQL()) == id
			})
		}
	})
}

func TestACancellationOnItsWayNeverHitsTheNextStatement(t *testing.T) {
	eachDriver(t, func(t *testing.T, bed *testbed.Database, def definition.Pool) {
		proxy := testbed.NewProxy(t, bed.Addr)
		def.URL, def.MaxActive = bed.Via(proxy.Addr).URL(), 1
		p := open(t, def)
		check(t, p.db.Ping())
		proxy.SetDialDelay(200 * time.Millisecond) // a cancellation needs a new connection
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		defer cancel()
		_ = p.exec(ctx, bed.SleepSQL(40*time.Millisecond))
		if got := value(t, p, bed.SleepSQL(600*time.Millisecond)); got == "1" {
			t.Error("the next borrower's SLEEP was killed")
		}
	})
}

func TestAKillThatGotNoAnswerNeverHitsTheNextStatement(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t, testbed.MySQL)
	proxy := testbed.NewProxy(t, bed.Addr)
	p := open(t, definition.Pool{URL: bed.Via(proxy.Addr).URL(), MaxActive: 2, TestOnBorrow: definition.Off})
	killer, victim := must(p.db.Conn(t.Context())), must(p.db.Conn(t.Context()))
	check(t, killer.PingContext(t.Context()))
	proxy.DelayExisting(3 * time.Second) // longer than the pool waits for it
	check(t, victim.PingContext(t.Context()))
	check(t, killer.Close())

	_ = within(10*time.Millisecond, func(ctx context.Context) error {
		return sqlQuerier{victim}.exec(ctx, bed.SleepSQL(50*time.Millisecond))
	})
	check(t, victim.Close())
	becomes(allow(2*time.Second), func() bool { return len(p.snapshot().Totals.Closes) > 0 }) // unless no KILL was needed
	if got := value(t, p, bed.SleepSQL(1500*time.Millisecond)); got != "0" {
		t.Error("the next borrower's SLEEP was killed")
	}
}

// tunnel is a lib/pq dialer like those for SSH, whose connections have no address that could be dialled.
type tunnel struct{ to string }

type tunnelled struct{ net.Conn }

func (tunnelled) RemoteAddr() net.Addr { return &net.UnixAddr{Net: "tunnel"} }

func (d tunnel) Dial(string, string) (net.Conn, error) { return d.DialTimeout("", "", patience) }

func (d tunnel) DialTimeout(_, _ string, timeout time.Duration) (net.Conn, error) {
	conn, err := net.DialTimeout("tcp", d.to, timeout)
	return tunnelled{conn}, err
}

func TestACancellationTakesTheWayThatItsConnectionDid(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t, testbed.Postgres)
	plain, custom := must(pq.NewConnector(bed.DSN())), must(pq.NewConnector(bed.DSN()))
	custom.Dialer(tunnel{bed.Addr})
	for _, connector := range []*pq.Connector{plain, custom} {
		p := open(t, definition.Pool{Connector: connector})
		ctx, cancel := context.WithCancel(t.Context())
		done := stall(t, bed, func() error { return p.exec(ctx, bed.SleepSQL(forever)) })
		cancel()
		<-done
		waitRunning(t, bed, 0)
	}
}

func TestATransactionWithACancelledStatementCannotCommit(t *testing.T) {
	eachDriver(t, func(t *testing.T, bed *testbed.Database, def definition.Pool) {
		bed.Exec(t, "CREATE TABLE t (n integer)")
		def.MaxActive = 1
		p := open(t, def)
		err := p.tx(t.Context(), false, func(q querier) error {
			check(t, q.exec(t.Context(), write))
			ctx, cancel := context.WithCancel(t.Context())
			done := stall(t, bed, func() error { return q.exec(ctx, bed.SleepSQL(forever)) })
			cancel()
			<-done
			return nil
		})
		if rows := value(t, p, "SELECT count(*) FROM t"); err == nil || rows != "0" {
			t.Errorf("Commit gave %v, and %s rows are stored", err, rows)
		}
	})
}

func TestCancellingATransactionStopsItsStatement(t *testing.T) {
	eachDriver(t, func(t *testing.T, bed *testbed.Database, def definition.Pool) {
		p := open(t, def)
		ctx, cancel := context.WithCancel(t.Context())
		done := stall(t, bed, func() error {
			return p.tx(ctx, false, func(q querier) error { return q.exec(context.Background(), bed.SleepSQL(forever)) })
		})
		if cancel(); <-done == nil {
			t.Error("the transaction succeeded")
		}
		waitRunning(t, bed, 0)
	})
}

// The statement is timed to arrive just after its connection is cut, which a loaded machine may take a few tries to hit.
func TestAStatementThatArrivesAfterItsCancellationIsStopped(t *testing.T) {
	each(t, func(t *testing.T, bed *testbed.Database) {
		proxy := testbed.NewProxy(t, bed.Addr)
		p := open(t, definition.Pool{URL: bed.Via(proxy.Addr).URL(), MaxActive: 1})
		testbed.Eventually(t, patience, "a late statement to be stopped", func() bool {
			defer bed.KillSessions(t)
			defer proxy.CutAll()
			err := p.pin(t.Context(), func(q querier) error {
				if err := q.exec(t.Context(), "SELECT 1"); err != nil {
					return err
				}
				proxy.DelayExisting(200 * time.Millisecond)
				return within(20*time.Millisecond, func(ctx context.Context) error { return q.exec(ctx, bed.SleepSQL(forever)) })
			})
			return errors.Is(err, context.DeadlineExceeded) && becomes(2*time.Second, func() bool { return len(bed.Sessions(t)) == 0 })
		})
	})
}

// The server never hears that the connection was cut, so only a KILL can free its locks.
func TestASilencedMySQLSessionIsKilled(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t, testbed.MySQL)
	proxy := testbed.NewProxy(t, bed.Addr)
	p := open(t, definition.Pool{URL: bed.Via(proxy.Addr).URL(), MaxActive: 1})
	check(t, p.pin(t.Context(), func(q querier) error {
		check(t, q.exec(t.Context(), "SELECT GET_LOCK('"+bed.Name+"', 0)"))
		ctx, cancel := context.WithCancel(t.Context())
		done := stall(t, bed, func() error { return q.exec(ctx, bed.SleepSQL(forever)) })
		proxy.DelayExisting(forever)
		cancel()
		wantError(t, "the call", <-done, context.Canceled)
		return nil
	}))
	bed.WaitSessions(t, 0)
}

// The second cancellation must come while the first one's side connection is open, which may take a few tries.
func TestASlowKillDoesNotPileUpSessions(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t, testbed.MySQL)
	proxy := testbed.NewProxy(t, bed.Addr)
	p := open(t, definition.Pool{URL: bed.Via(proxy.Addr).URL(), MaxActive: 1})
	testbed.Eventually(t, patience, "a slot to be kept until its session had ended", func() bool {
		var old string
		_ = p.pin(t.Context(), func(q querier) (err error) {
			_ = within(10*time.Millisecond, func(ctx context.Context) error { return q.exec(ctx, bed.SleepSQL(forever)) })
			old, err = q.row(t.Context(), bed.SessionIDSQL())
			proxy.DelayExisting(700 * time.Millisecond)
			return errors.Join(err, ask(q, 10*time.Millisecond))
		})
		check(t, p.db.Ping())
		return old != "" && bed.Int(t, "SELECT count(*) FROM information_schema.processlist WHERE id = ?", old) == 0
	})
}

type tracer chan any

func (tr tracer) TraceQueryStart(ctx context.Context, _ *pgx.Conn, data pgx.TraceQueryStartData) context.Context {
	if data.SQL == "SELECT 'traced'" {
		tr <- ctx.Value(tr)
	}
	return ctx
}

func (tracer) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData) {}

func TestPgxTracersStillSeeTheCallersContext(t *testing.T) {
	t.Parallel()
	config, seen := must(pgx.ParseConfig(testbed.New(t, testbed.Postgres).URL())), make(tracer, 1)
	config.Tracer = seen
	p := open(t, definition.Pool{Connector: stdlib.GetConnector(*config)})
	check(t, p.exec(context.WithValue(t.Context(), seen, "span"), "SELECT 'traced'"))
	if got := <-seen; got != "span" {
		t.Errorf("the tracer saw %v", got)
	}
}
