package testbed

import (
	"context"
	"fmt"
	"net"
	"strings"
	"syscall"
	"testing"
)

const pgbouncerConfig = `[databases]
* = host=127.0.0.1 port=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users.txt
pool_mode = transaction
default_pool_size = %d
max_client_conn = 500
ignore_startup_parameters = extra_float_digits
server_tls_sslmode = disable
log_connections = 0
log_disconnections = 0
%s
`

// PgBouncer runs PgBouncer in transaction mode until the test ends, and returns
// the login through it. Its clients share serverConns connections to PostgreSQL.
// Settings are further lines for its configuration, such as "server_round_robin=1".
func (db *Database) PgBouncer(t testing.TB, serverConns int, settings ...string) *Database {
	t.Helper()
	if db.Kind != Postgres {
		t.Fatal("testbed: PgBouncer needs a PostgreSQL database")
	}
	pgbouncer, err := findProgram("pgbouncer", "pgbouncer")
	check(t, err)
	addr, err := freeAddr()
	check(t, err)
	box, err := newSandbox(syscall.SIGKILL)
	check(t, err)
	t.Cleanup(box.remove)
	check(t, box.write(map[string]string{
		"pgbouncer.ini": fmt.Sprintf(pgbouncerConfig, port(db.Addr), port(addr), serverConns, strings.Join(settings, "\n")),
		"users.txt":     fmt.Sprintf("%q %q\n", db.User, db.Password),
	}))
	check(t, box.serve([]string{pgbouncer, "pgbouncer.ini"}, func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
		if err != nil {
			return err
		}
		return conn.Close()
	}))
	return db.Via(addr)
}
