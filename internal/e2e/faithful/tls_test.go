package faithful

import (
	"context"
	"crypto/x509"
	"database/sql"
	"errors"
	"testing"
	"time"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/facade"
	"github.com/goproxool/proxool/internal/e2e/testbed"
)

// openTLS opens a pool of one connection that is never pinged, and checks that the server sees it as encrypted.
func openTLS(t *testing.T, driver string, db *testbed.Database) *sql.DB {
	t.Helper()
	def := patient(driver, db.WithTLS().DSN())
	def.MaxActive, def.TestOnBorrow, def.TestWhileIdle = 1, definition.Off, definition.Off
	_, pool := testbed.OpenPool(t, def)
	query := "SELECT 'cipher', coalesce(cipher, '') FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
	if db.Kind == testbed.MySQL {
		query = "SHOW SESSION STATUS LIKE 'Ssl_cipher'"
	}
	var name, cipher string
	check(t, pool.QueryRow(query).Scan(&name, &cipher))
	if cipher == "" {
		t.Fatal("the session is not encrypted")
	}
	return pool
}

func TestTLSDeadConnectionIsReplacedUnseen(t *testing.T) {
	eachDriver(t, func(t *testing.T, driver string, db *testbed.Database) {
		proxy := testbed.NewProxy(t, db.Addr)
		pool := openTLS(t, driver, db.Via(proxy.Addr))
		direct := openTLS(t, driver, db)

		proxy.CutAll() // without a TLS alert
		db.WaitSessions(t, 1)
		_, err := pool.Exec(db.SQL("INSERT INTO t VALUES (?)"), 1)
		check(t, err)

		db.KillSessions(t) // with whatever the server says last
		_, err = direct.Exec(db.SQL("INSERT INTO t VALUES (?)"), 2)
		check(t, err)
		if sum := db.Int(t, "SELECT sum(n) FROM t"); sum != 3 {
			t.Errorf("the rows add up to %d, want 3", sum)
		}
	})
}

func TestTLSLostReplyIsNotSentAgain(t *testing.T) {
	eachDriver(t, func(t *testing.T, driver string, db *testbed.Database) {
		proxy := testbed.NewProxy(t, db.Addr)
		pool := openTLS(t, driver, db.Via(proxy.Addr))
		proxy.CutNextReply()
		_, err := pool.Exec("INSERT INTO t VALUES (1)")
		if err == nil || driver == "postgres" && !errors.Is(err, facade.ErrOutcomeUnknown) {
			t.Errorf("got %v", err)
		}
		check(t, pool.Ping())
		if n := db.Int(t, "SELECT count(*) FROM t"); n != 1 {
			t.Errorf("%d rows, want 1", n)
		}
	})
}

func TestTLSCancellationStopsTheStatement(t *testing.T) {
	eachDriver(t, func(t *testing.T, driver string, db *testbed.Database) {
		pool := openTLS(t, driver, db)
		// A cancellation that takes too long costs the connection, as it may on a loaded machine.
		testbed.Eventually(t, time.Minute, "a connection to outlive a cancellation", func() bool {
			var before, after int64
			check(t, pool.QueryRow(db.SessionIDSQL()).Scan(&before))
			running := func() bool {
				for _, s := range db.Running(t) {
					if s.ID == before && s.SQL == db.SleepSQL(time.Hour) {
						return true
					}
				}
				return false
			}
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			done := make(chan error, 1)
			go func() {
				_, err := pool.ExecContext(ctx, db.SleepSQL(time.Hour))
				done <- err
			}()
			testbed.Eventually(t, time.Minute, "the statement to start", running)
			if cancel(); <-done == nil {
				t.Fatal("a cancelled statement succeeded")
			}
			testbed.Eventually(t, time.Minute, "the statement to stop", func() bool { return !running() })
			check(t, pool.QueryRow(db.SessionIDSQL()).Scan(&after))
			return after == before
		})
	})
}

func TestTLSUntrustedServerFailsWithoutWaiting(t *testing.T) {
	eachDriver(t, func(t *testing.T, driver string, db *testbed.Database) {
		untrusting := db.With("sslmode", "verify-full")
		if db.Kind == testbed.MySQL {
			untrusting = db.With("tls", "true")
		}
		_, pool := testbed.OpenPool(t, patient(driver, untrusting.DSN()))
		err := pool.Ping()
		if _, ok := errors.AsType[x509.UnknownAuthorityError](err); !ok || errors.Is(err, facade.ErrTimeout) {
			t.Errorf("got %v", err)
		}
	})
}
