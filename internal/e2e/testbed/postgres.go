package testbed

import (
	"path/filepath"
	"syscall"

	_ "github.com/lib/pq" // the plain driver
)

var postgresEngine = engine{
	install: installPostgres,
	stop:    syscall.SIGINT,
	kill:    syscall.SIGQUIT, // SIGKILL would leave backends and shared memory behind
	adminDB: "postgres",

	createUser:     []string{`CREATE ROLE {user} LOGIN PASSWORD '{password}'`},
	createDatabase: []string{`CREATE DATABASE "{name}" OWNER {user}`},
	dropDatabase:   []string{`DROP DATABASE IF EXISTS "{name}" WITH (FORCE)`},

	sessions: `SELECT pid, coalesce(datname, ''), coalesce(state = 'active', false), coalesce(query, '')
		FROM pg_stat_activity WHERE usename = $1 AND backend_type = 'client backend' ORDER BY pid`,
	killSession: "SELECT pg_terminate_backend(%d)",
	sessionID:   "SELECT pg_backend_pid()",
	sleep:       "SELECT pg_sleep(%f)",

	setReadOnly: "ALTER SYSTEM SET default_transaction_read_only = %t",
	isReadOnly:  "SELECT pg_reload_conf() AND current_setting('default_transaction_read_only')::bool",
}

func installPostgres(s *Server) ([]string, error) {
	postgres, err := findProgram("postgres", "postgresql")
	if err != nil {
		return nil, err
	}
	if postgres, err = filepath.EvalSymlinks(postgres); err != nil {
		return nil, err
	}
	b := s.box
	if err := b.write(map[string]string{"password": s.password}); err != nil {
		return nil, err
	}
	err = b.run([]string{
		filepath.Join(filepath.Dir(postgres), "initdb"), "-D", b.path("data"), "--no-sync", "--encoding=UTF8", "--locale=C",
		"--auth=scram-sha-256", "--username=" + adminUser, "--pwfile=" + b.path("password"),
	})
	return []string{
		postgres, "-D", b.path("data"),
		"--listen_addresses=127.0.0.1", "--port=" + port(s.Addr), "--unix_socket_directories=",
		"--max_connections=300", "--max_prepared_transactions=50",
		"--fsync=off", "--full_page_writes=off", "--autovacuum=off", "--jit=off",
		"--ssl=on", "--ssl_cert_file=" + b.path("server.crt"), "--ssl_key_file=" + b.path("server.key"),
	}, err
}
