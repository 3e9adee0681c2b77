package testbed

import (
	"bufio"
	"database/sql"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

func TestMain(m *testing.M) { Main(m) }

func scan[T any](t *testing.T, db *sql.DB, query string) (v T) {
	t.Helper()
	check(t, db.QueryRow(query).Scan(&v))
	return v
}

func TestUserOwnsItsDatabaseAndNothingElse(t *testing.T) {
	Each(t, func(t *testing.T, db *Database) {
		for _, db := range []*Database{db, db.Sibling(t, "_a-1")} {
			db.Exec(t, "CREATE TABLE item (a int, b int)")
			_, err := db.Open(t).Exec(db.SQL("INSERT INTO item VALUES (?, ?)"), 1, 2)
			check(t, err)
			if b := db.Int(t, "SELECT b FROM item WHERE a = ?", 1); b != 2 {
				t.Errorf("b = %d", b)
			}
		}
		if _, err := db.Open(t).Exec("CREATE DATABASE other"); err == nil {
			t.Error("the user created a database")
		}
		root := db.WithPassword("")
		root.User = "root"
		for _, bad := range []*Database{db.WithPassword("wrong"), root} {
			if err := bad.Open(t).Ping(); err == nil {
				t.Errorf("%s was let in", bad.URL())
			}
		}
	})
}

func TestTLS(t *testing.T) {
	Each(t, func(t *testing.T, db *Database) {
		for login, want := range map[*Database]bool{db: false, db.WithTLS(): true} {
			query := "SELECT 'version', coalesce(version, '') FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
			if db.Kind == MySQL {
				query = "SHOW STATUS LIKE 'Ssl_version'"
			}
			var version string
			check(t, login.Open(t).QueryRow(query).Scan(new(string), &version))
			if strings.HasPrefix(version, "TLS") != want {
				t.Errorf("%s: version %q", login.URL(), version)
			}
		}
	})
}

func TestSessions(t *testing.T) {
	Each(t, func(t *testing.T, db *Database) {
		db.Exec(t, "SELECT 1")
		idle := scan[int64](t, db.Open(t), db.SessionIDSQL())
		busy, err := db.Open(t).Conn(t.Context())
		check(t, err)
		defer busy.Close()
		sleep, done := db.SleepSQL(time.Hour), make(chan error, 1)
		go func() { _, err := busy.ExecContext(t.Context(), sleep); done <- err }()
		Eventually(t, patience, "the sleep", func() bool {
			running := db.Running(t)
			return len(running) == 1 && running[0].SQL == sleep && running[0].Database == db.Name
		})
		if peak := db.WatchSessions(t)(); peak != 2 {
			t.Errorf("peak = %d", peak)
		}
		db.Kill(t, idle)
		if n := db.KillSessions(t); n != 1 || <-done == nil {
			t.Errorf("killed %d sessions, or the sleep succeeded", n)
		}
		db.WaitSessions(t, 0)
	})
}

func TestPrivateServerKeepsDataOverRestarts(t *testing.T) {
	Each(t, func(t *testing.T, first *Database) {
		t.Parallel()
		s := Private(t, first.Kind, "max_connections=20")
		db := first.CreateOn(t, s)
		db.Exec(t, "CREATE TABLE item (a int)", "INSERT INTO item VALUES (1)")
		s.Crash(t)
		if err := db.Open(t).Ping(); err == nil {
			t.Error("a stopped server answered")
		}
		s.Start(t)
		s.Restart(t, "max_connections=30")
		query := map[Kind]string{Postgres: "SHOW max_connections", MySQL: "SELECT @@max_connections"}[s.Kind]
		if limit := db.Int(t, query); limit != 30 {
			t.Errorf("max_connections = %d", limit)
		}
		if n := scan[int](t, first.Via(s.Addr).Open(t), "SELECT count(*) FROM item"); n != 1 {
			t.Errorf("%d rows", n)
		}
	})
}

func TestPgBouncerSharesAServerConnection(t *testing.T) {
	db := New(t, Postgres).PgBouncer(t, 1)
	if a, b := scan[int](t, db.Open(t), db.SessionIDSQL()), scan[int](t, db.Open(t), db.SessionIDSQL()); a != b {
		t.Errorf("sessions %d and %d", a, b)
	}
}

func TestServerDiesWithTheTestBinary(t *testing.T) {
	if os.Getenv("TESTBED_CHILD") != "" {
		s := Shared(t, Postgres)
		fmt.Println(s.Addr, s.box.dir)
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "TESTBED_CHILD=1")
	_, err := child.StdinPipe()
	check(t, err)
	out, err := child.StdoutPipe()
	check(t, err)
	check(t, child.Start())
	line, err := bufio.NewReader(out).ReadString('\n')
	check(t, err)
	addr, dir, _ := strings.Cut(strings.TrimSpace(line), " ")
	_, err = os.Stat(dir)
	check(t, err)
	check(t, child.Process.Kill())
	_ = child.Wait()
	Eventually(t, patience, "the directory to go", func() bool { _, err := os.Stat(dir); return os.IsNotExist(err) })
	if conn, err := net.Dial("tcp", addr); err == nil {
		conn.Close()
		t.Error("the server still listens")
	}
}
