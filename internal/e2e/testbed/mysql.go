package testbed

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
)

var mysqlEngine = engine{
	install: installMySQL,
	stop:    syscall.SIGTERM,
	kill:    syscall.SIGKILL,

	createUser:     []string{`CREATE USER {user} IDENTIFIED BY '{password}'`},
	createDatabase: []string{"CREATE DATABASE `{name}`", "GRANT ALL ON `{name}`.* TO {user}"},
	// No dropDatabase: one costs little disk, and an XA transaction left in it would block the drop.

	sessions: `SELECT id, coalesce(db, ''), info IS NOT NULL, coalesce(info, '')
		FROM information_schema.processlist WHERE user = ? ORDER BY id`,
	killSession: "KILL %d",
	sessionID:   "SELECT CONNECTION_ID()",
	sleep:       "SELECT SLEEP(%f)",

	setReadOnly: "SET GLOBAL read_only = %t",
	isReadOnly:  "SELECT @@read_only + 0",
}

// mysqlInit runs at every start. It removes the accounts that have no password.
const mysqlInit = `CREATE USER IF NOT EXISTS %[1]s IDENTIFIED BY '%[2]s';
GRANT ALL ON *.* TO %[1]s WITH GRANT OPTION;
DROP USER IF EXISTS root@localhost, root@'127.0.0.1', root@'::1';
`

func installMySQL(s *Server) ([]string, error) {
	b := s.box
	common := []string{
		"--no-defaults", "--datadir=" + b.path("data"), "--skip-name-resolve",
		"--innodb-flush-log-at-trx-commit=2", "--innodb-doublewrite=0", "--innodb-flush-method=nosync",
	}
	var install, serve []string
	if mysqld := os.Getenv("PROXOOL_TEST_MYSQLD"); mysqld != "" {
		s.Oracle = true
		common = append(common, "--skip-log-bin", "--mysqlx=OFF")
		install = slices.Concat([]string{mysqld}, common, []string{"--initialize-insecure"})
		serve = []string{mysqld}
	} else {
		mariadbd, serverErr := findProgram("mariadbd", "mariadb-server")
		installer, err := findProgram("mariadb-install-db", "mariadb-server")
		if err := errors.Join(serverErr, err); err != nil {
			return nil, err
		}
		common = append(common, "--innodb-log-file-size=16M", "--debug-no-sync")
		install = slices.Concat([]string{installer}, common, []string{"--skip-test-db", "--auth-root-authentication-method=normal"})
		serve = []string{mariadbd}
	}
	if err := b.write(map[string]string{"init.sql": fmt.Sprintf(mysqlInit, adminUser, s.password)}); err != nil {
		return nil, err
	}
	return slices.Concat(serve, common, []string{
		"--bind-address=127.0.0.1", "--port=" + port(s.Addr), "--socket=" + b.path("sock"), "--pid-file=" + b.path("pid"),
		"--init-file=" + b.path("init.sql"), "--character-set-server=utf8mb4", "--secure-file-priv=" + b.dir,
		"--max-connections=300", "--max-connect-errors=1000000",
		"--ssl-ca=" + s.CAFile, "--ssl-cert=" + b.path("server.crt"), "--ssl-key=" + b.path("server.key"),
	}), b.run(install)
}
