package dialect

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"net"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/lib/pq"

	"github.com/goproxool/proxool/internal/socket"
	"github.com/goproxool/proxool/internal/sqltext"
)

// postgres is PostgreSQL through lib/pq.
type postgres struct {
	generic
	pid int64 // from the handshake; zero if unknown
}

func linkPQ(l *Link) {
	inner := lookInsidePQ(l.Conn)
	l.Dialect = postgres{pid: int64(inner.pid)}
	l.Traits = Traits{Syntax: sqltext.Postgres, HotAfter: 8, KeepFor: 5 * time.Second, Fragile: true}
	l.Shared = true
	if inner.conn == nil {
		return
	}
	if l.Socket == nil {
		l.Socket = socket.Adopt(inner.conn)
	}
	l.Cancel = inner.cancel
}

func (postgres) Defaults(isolation sql.IsolationLevel, readOnly bool) []string {
	return characteristics("SET SESSION CHARACTERISTICS AS TRANSACTION", isolation, readOnly)
}

func (d postgres) Probe(ctx context.Context, l *Link) error {
	row, err := l.row(ctx, "SELECT pg_catalog.pg_backend_pid(), pg_catalog.current_setting('transaction_read_only')")
	if err != nil {
		return err
	}
	// A pooler makes up the process id in its handshake.
	l.Shared, l.ReadOnly = row[0] != strconv.FormatInt(d.pid, 10), row[1] == "on"
	return nil
}

func (postgres) Reset(ctx context.Context, l *Link, _ sqltext.Effect) (bool, error) {
	// On older servers DISCARD ALL drops a role that the login itself set.
	return true, l.Run(ctx, "DISCARD ALL", "RESET ROLE")
}

func (postgres) Classify(err error) Class {
	state := sqlState(err)
	switch {
	case state == "25006", state == "0A000" && strings.Contains(err.Error(), "read-write mode during recovery"):
		return ReadOnly
	case strings.HasPrefix(state, "08") && state != "08P01", strings.HasPrefix(state, "57P"), state == "25P03", state == "25P04":
		// The same codes may be passed on from another server, by postgres_fdw say, and then only cost a reconnect.
		return Fatal
	case state == "57014":
		return Cancelled
	case strings.HasPrefix(state, "22"):
		return Misfit
	}
	// A kept statement is analysed again when its tables change. An error from
	// that points into the statement's text, and not into a routine that it ran.
	if e, ok := errors.AsType[*pq.Error](err); ok && e.Where == "" &&
		(state == "26000" || e.Routine == "RevalidateCachedQuery" || strings.HasPrefix(state, "42") && e.Position != "") {
		return Stale
	}
	return Ordinary
}

func postgresRejected(err error) bool {
	state := sqlState(err)
	// A bad login, no such database, no right to it, or a bad parameter or initSQL.
	for _, class := range []string{"28", "3D", "42", "22"} {
		if strings.HasPrefix(state, class) {
			return true
		}
	}
	return errors.Is(err, pq.ErrSSLNotSupported) || state == "08P01" && strings.Contains(err.Error(), "authentication failed")
}

// pgx is PostgreSQL through pgx's database/sql driver, which this module does not import.
type pgx struct {
	postgres
	conn pgxConn
}

type pgxConn interface {
	Conn() net.Conn
	IsClosed() bool
	PID() uint32
	CancelRequest(context.Context) error
}

func linkPgx(l *Link) {
	l.Traits = Traits{Syntax: sqltext.Postgres, NoCache: "pgx has its own", OwnCache: true, HonestBadConn: true, ReadsContext: true}
	inner := reflect.ValueOf(l.Conn)
	for _, name := range []string{"Conn", "PgConn"} {
		if method := inner.MethodByName(name); method.IsValid() && method.Type().NumIn() == 0 {
			inner = method.Call(nil)[0]
		}
	}
	l.Dialect, l.Shared = pgx{}, true
	if conn, ok := inner.Interface().(pgxConn); ok {
		l.Dialect, l.Socket = pgx{postgres{pid: int64(conn.PID())}, conn}, socket.Adopt(conn.Conn())
		l.Cancel = func(ctx context.Context, _ Sibling) error {
			return cmp.Or(conn.CancelRequest(ctx), ctx.Err()) // pgx does not say if it gave up waiting
		}
	}
}

// pgxReset is DISCARD ALL less the statements in pgx's cache.
const pgxReset = `CLOSE ALL; SET SESSION AUTHORIZATION DEFAULT; RESET ROLE; RESET ALL; UNLISTEN *;
SELECT pg_catalog.pg_advisory_unlock_all(); DISCARD TEMP; DISCARD SEQUENCES;
DO $$ DECLARE n text; BEGIN
  FOR n IN SELECT name FROM pg_catalog.pg_prepared_statements WHERE from_sql LOOP
    EXECUTE pg_catalog.format('DEALLOCATE %I', n);
  END LOOP;
END $$`

func (pgx) Reset(ctx context.Context, l *Link, effects sqltext.Effect) (bool, error) {
	if effects&sqltext.Deallocates != 0 {
		return false, nil // pgx's cache now names statements that are gone
	}
	return true, l.Run(ctx, pgxReset)
}

func (d pgx) Valid(*Link) bool { return d.conn == nil || !d.conn.IsClosed() }
