package dialect

import (
	"bytes"
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/binary"
	"errors"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/goproxool/proxool/internal/socket"
	"github.com/goproxool/proxool/internal/sqltext"
)

// mysqlDialect is MySQL or MariaDB through go-sql-driver.
type mysqlDialect struct {
	generic
	server string // tells this run of this server from any other
}

func linkMySQL(l *Link) {
	l.Dialect, l.Infers = &mysqlDialect{}, true
	l.Traits = Traits{Syntax: sqltext.MySQL, HotAfter: 2, CancelUnclear: true}
}

func mysqlConnector(name string, dialer *socket.Dialer) (driver.Connector, func(*Link), error) {
	cfg, err := mysql.ParseDSN(name)
	if err != nil {
		return nil, nil, err
	}
	// Any other network is one that the program registered with the driver.
	if slices.Contains([]string{"tcp", "tcp4", "tcp6", "unix"}, cfg.Net) {
		cfg.DialFunc = dialer.DialContext
		cfg.Logger = mysqlLogger{cfg.Logger, dialer}
	}
	connector, err := mysql.NewConnector(cfg)
	return connector, func(l *Link) {
		if cfg.InterpolateParams {
			l.NoCache = "interpolateParams needs none"
		}
	}, err
}

// mysqlLogger keeps the driver from complaining about a socket that we cut.
type mysqlLogger struct {
	mysql.Logger
	dialer *socket.Dialer
}

func (l mysqlLogger) Print(v ...any) {
	if conn := l.dialer.Conn(); conn == nil || !conn.Closed() {
		l.Logger.Print(v...)
	}
}

func (*mysqlDialect) Defaults(isolation sql.IsolationLevel, readOnly bool) []string {
	return characteristics("SET SESSION TRANSACTION", isolation, readOnly)
}

// The upper bits of UUID_SHORT are the server's start time. Each of the two
// servers runs only one of the comments.
const mysqlProbe = `SELECT CONNECTION_ID(), CONCAT_WS(':', @@hostname, @@port, UUID_SHORT() >> 24),
@@max_prepared_stmt_count DIV 2 DIV @@max_connections, @@autocommit + 0,
@@read_only + 0 OR @@innodb_read_only + 0 /*M! OR @@tx_read_only + 0 */ /*!50720 OR @@transaction_read_only */,
0 /*!80022 + 1 */`

func (d *mysqlDialect) Probe(ctx context.Context, l *Link) error {
	row, err := l.row(ctx, mysqlProbe)
	if err != nil {
		return err
	}
	l.ManualCommit, l.ReadOnly = row[3] == "0", row[4] != "0"
	if l.Infers = row[5] != "0"; l.Infers {
		l.KeepFor = 5 * time.Second
	}
	if l.MaxStatements, err = strconv.Atoi(row[2]); err != nil {
		return err
	}
	// Behind a proxy that makes up its own ids, a KILL could hit a stranger.
	if id := row[0]; d.server == "" && l.Socket != nil && id == handshakeID(l.Socket.Greeting()) {
		d.server = row[1]
		l.Cancel, l.Kill = d.killer("KILL QUERY "+id), d.killer("KILL CONNECTION "+id)
	}
	return nil
}

func (d *mysqlDialect) killer(kill string) func(context.Context, Sibling) error {
	const noSuchThread = 1094
	return func(ctx context.Context, sibling Sibling) error {
		return sibling(ctx, func(ctx context.Context, from *Link) error {
			if other, ok := from.Dialect.(*mysqlDialect); !ok || other.server != d.server {
				return ErrOtherServer
			}
			if err := from.Run(ctx, kill); mysqlNumber(err) != noSuchThread {
				return err
			}
			return nil
		})
	}
}

// handshakeID finds the connection id in a greeting: after a packet header, a
// protocol version and the server's version.
func handshakeID(greeting []byte) string {
	_, rest, ok := bytes.Cut(greeting[min(5, len(greeting)):], []byte{0})
	if !ok || len(rest) < 4 {
		return ""
	}
	return strconv.FormatUint(uint64(binary.LittleEndian.Uint32(rest)), 10)
}

func (*mysqlDialect) Classify(err error) Class {
	switch mysqlNumber(err) {
	case 1053, 1152, 1927, 4031: // shutdown, aborted, killed, idle too long
		return Fatal
	case 1290, 1792, 1836:
		return ReadOnly
	case 1243, 1615:
		return Stale
	case 1461:
		return TooManyStatements
	}
	if errors.Is(err, mysql.ErrInvalidConn) {
		return Fatal
	}
	return Ordinary
}

func mysqlRejected(err error) bool {
	// A bad login, no such database, no right to it, or a bad parameter or initSQL.
	return slices.Contains([]uint16{1044, 1045, 1049, 1064, 1130, 1142, 1146, 1193, 1227, 1231, 1698, 1862, 3118, 3159, 4151}, mysqlNumber(err)) ||
		errors.Is(err, mysql.ErrNoTLS)
}

func mysqlNumber(err error) uint16 {
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return e.Number
	}
	return 0
}

func mysqlCodes(err error) []string {
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return []string{strconv.Itoa(int(e.Number)), string(e.SQLState[:])}
	}
	return nil
}

// Disown stops the goroutine that go-sql-driver keeps for a connection. Close would too,
// but it also writes to the buffer that a borrower's rows may still point into.
func (l *Link) Disown() {
	if l.Syntax != sqltext.MySQL {
		return
	}
	closed, signal := field[atomic.Bool](l.Conn, "closed"), field[chan struct{}](l.Conn, "closech")
	if closed != nil && signal != nil && !closed.Swap(true) {
		close(*signal)
	}
}
