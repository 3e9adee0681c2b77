package faults

import (
	"database/sql"
	"fmt"
	"strings"
	"testing"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/e2e/testbed"
	"github.com/goproxool/proxool/manager"
)

func zoneSQL(bed *testbed.Database) (set, show string) {
	return pick(bed, "SET TIME ZONE 'Asia/Tokyo'", "SET time_zone = '+09:00'"), pick(bed, "SHOW timezone", "SELECT @@time_zone")
}

// PostgreSQL keeps the session, and MySQL can only have a new one.
func TestEveryKindOfStateIsCleared(t *testing.T) {
	eachDriver(t, func(t *testing.T, bed *testbed.Database, def definition.Pool) {
		bed.Exec(t, "CREATE TABLE t (n integer)")
		def.MaxActive = 1
		ctx, p := t.Context(), open(t, def)
		for _, tr := range append(traces(t, bed), pick(bed, []trace{
			{"statement", "PREPARE mine AS SELECT 1", "SELECT count(*) FROM pg_prepared_statements WHERE name = 'mine'"},
			{"cursor", "DECLARE c CURSOR WITH HOLD FOR SELECT 1", "SELECT count(*) FROM pg_cursors WHERE name = 'c'"},
			{"channel", "LISTEN news", "SELECT count(*) FROM pg_listening_channels()"},
			{"SELECT INTO", "SELECT 1 AS n INTO TEMP made", "SELECT n FROM made"},
			{"second statement", "SELECT 1; SET work_mem = '77MB'", "SHOW work_mem"},
			{"block", "DO $$ BEGIN SET work_mem = '77MB'; END $$", "SHOW work_mem"},
			{"read-only mode", "SET SESSION CHARACTERISTICS AS TRANSACTION READ ONLY", "SHOW transaction_read_only"},
		}, []trace{
			{"statement", "PREPARE mine FROM 'SELECT 1'", "EXECUTE mine"},
			{"table lock", "LOCK TABLES t READ", "SELECT count(*) FROM t AS other"},
			{"SELECT INTO", "SELECT 1 INTO @made", "SELECT @made"},
			{"comment", "/*!40014 SET foreign_key_checks = 0 */", "SELECT @@foreign_key_checks"},
			{"character set", "SET NAMES latin1", "SELECT @@character_set_client"},
		})...) {
			fresh, left, id := tr.look(ctx, p), "", value(t, p, bed.SessionIDSQL())
			check(t, p.pin(ctx, func(q querier) error {
				defer func() { left = tr.look(ctx, q) }()
				return q.exec(ctx, tr.leave)
			}))
			if next := tr.look(ctx, p); left == fresh || next != fresh {
				t.Errorf("%s: at first %q, then %q, and for the next borrower %q", tr.name, fresh, left, next)
			}
			if kept := value(t, p, bed.SessionIDSQL()) == id; kept != (bed.Kind == testbed.Postgres) {
				t.Errorf("%s: the session was kept: %t", tr.name, kept)
			}
		}
	})
}

func TestALoneSessionStatementIsRefused(t *testing.T) {
	eachDriver(t, func(t *testing.T, bed *testbed.Database, def definition.Pool) {
		bed.Exec(t, "CREATE TABLE t (n integer)")
		ctx, p := t.Context(), open(t, def)
		setZone, _ := zoneSQL(bed)
		for _, query := range append(pick(bed,
			[]string{"SELECT pg_advisory_lock(1)", "SELECT set_config('search_path', 'x', false)"},
			[]string{"SELECT GET_LOCK('" + bed.Name + "', 0)", "USE " + bed.Name, "LOCK TABLES t WRITE", "SET @x = 1"}), setZone, "BEGIN") {
			err := p.exec(ctx, query)
			wantError(t, query, err, manager.ErrSessionStatement)
			for _, advice := range []string{"initSQL", "db.Conn", "db.Begin"} {
				wantText(t, err, advice)
			}
			_, err = p.row(ctx, query)
			wantError(t, query+", as a query", err, manager.ErrSessionStatement)
			check(t, borrow(ctx, p, query))
		}
		stmt := must(p.db.Prepare(setZone))
		_, err := stmt.Exec()
		wantError(t, "prepared", err, manager.ErrSessionStatement)
		check(t, p.tx(ctx, false, func(q querier) error { return q.exec(ctx, setZone) }))
		if bed.Kind == testbed.MySQL {
			if err := p.exec(ctx, "SET GLOBAL max_connect_errors = 1000000"); code(err) != "1227" {
				t.Errorf("SET GLOBAL gave %v, want the server's own refusal", err)
			}
		}
	})
}

func TestResetSessionAlwaysClearsWhatARoutineSet(t *testing.T) {
	each(t, func(t *testing.T, bed *testbed.Database) {
		setZone, showZone := zoneSQL(bed)
		bed.Exec(t, pick(bed,
			"CREATE FUNCTION hidden() RETURNS int LANGUAGE plpgsql AS $$ BEGIN "+setZone+"; RETURN 1; END $$",
			"CREATE FUNCTION hidden() RETURNS int NO SQL BEGIN "+setZone+"; RETURN 1; END"))
		for mode, stays := range map[definition.ResetMode]bool{definition.ResetAuto: true, definition.ResetAlways: false} {
			p := open(t, definition.Pool{URL: bed.URL(), MaxActive: 1, ResetSession: mode})
			value(t, p, "SELECT hidden()")
			if zone := value(t, p, showZone); strings.Contains(setZone, zone) != stays {
				t.Errorf("under %s the next borrower's zone is %s", mode, zone)
			}
		}
	})
}

func TestResetSessionNeverKeepsStateButRollsBack(t *testing.T) {
	each(t, func(t *testing.T, bed *testbed.Database) {
		bed.Exec(t, "CREATE TABLE t (n integer)")
		ctx, p := t.Context(), open(t, definition.Pool{URL: bed.URL(), MaxActive: 1, ResetSession: definition.ResetNever})
		setZone, showZone := zoneSQL(bed)
		check(t, execAll(ctx, p, setZone, "CREATE TEMPORARY TABLE scratch (n integer)", "INSERT INTO scratch VALUES (1)"))
		check(t, borrow(ctx, p, "BEGIN", write))
		zone, scratch, rows := value(t, p, showZone), value(t, p, "SELECT count(*) FROM scratch"), value(t, p, "SELECT count(*) FROM t")
		if !strings.Contains(setZone, zone) || scratch != "1" || rows != "0" {
			t.Errorf("zone %s, %s temporary rows, %s abandoned rows", zone, scratch, rows)
		}
	})
}

func TestThePoolsOwnSettingsSurviveAReset(t *testing.T) {
	eachDriver(t, func(t *testing.T, bed *testbed.Database, def definition.Pool) {
		setZone, showZone := zoneSQL(bed)
		def.MaxActive, def.InitSQL, def.Isolation, def.ReadOnly = 1, []string{setZone}, sql.LevelSerializable, true
		def.Options = map[string]string{pick(bed, "lock_timeout", "lock_wait_timeout"): "77"}
		ctx, p := t.Context(), open(t, def)
		show := pick(bed, "SELECT current_setting('transaction_isolation'), current_setting('transaction_read_only'), current_setting('lock_timeout')",
			"SELECT @@tx_isolation, @@tx_read_only, @@lock_wait_timeout")
		if bed.Server.Oracle {
			show = strings.ReplaceAll(show, "tx_", "transaction_")
		}
		for _, when := range []string{"at first", "after a reset"} {
			if zone, got := value(t, p, showZone), value(t, p, show); !strings.Contains(setZone, zone) || got != pick(bed, "serializable,on,77ms", "SERIALIZABLE,1,77") {
				t.Errorf("%s: %s, %s", when, zone, got)
			}
			check(t, borrow(ctx, p, pick(bed,
				[]string{"SET TIME ZONE 'UTC'", "SET lock_timeout = 1", "SET SESSION CHARACTERISTICS AS TRANSACTION ISOLATION LEVEL READ COMMITTED, READ WRITE"},
				[]string{"SET time_zone = '+00:00', lock_wait_timeout = 1", "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED, READ WRITE"})...))
		}
	})
}

func TestAResetKeepsTheRoleThatTheLoginSet(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t, testbed.Postgres)
	role := "r" + bed.Name
	asRoot(t, bed, "CREATE ROLE "+role, "GRANT "+role+" TO "+bed.User)
	for _, driver := range []string{"postgres", "pgx"} {
		p := open(t, definition.Pool{Driver: driver, URL: bed.With("role", role).URL(), MaxActive: 1})
		check(t, borrow(t.Context(), p, "SET ROLE NONE"))
		if got := value(t, p, "SELECT current_user::text"); got != role {
			t.Errorf("%s: the next borrower is %s, want %s", driver, got, role)
		}
	}
}

func TestTwoPhaseCommitOnAPinnedConn(t *testing.T) {
	eachDriver(t, func(t *testing.T, bed *testbed.Database, def definition.Pool) {
		bed.Exec(t, "CREATE TABLE t (n integer)")
		def.MaxActive = 1
		ctx, p := t.Context(), open(t, def)
		phases := func(n int, outcome string) (prepare []string, finish string) {
			id := fmt.Sprintf(" '%s-%d'", bed.Name, n)
			return pick(bed, []string{"BEGIN", write, "PREPARE TRANSACTION" + id}, []string{"XA START" + id, write, "XA END" + id, "XA PREPARE" + id}),
				pick(bed, outcome+" PREPARED", "XA "+outcome) + id
		}
		expect := func(when string, want int) {
			t.Helper()
			if n := stored(t, bed); n != want {
				t.Fatalf("%s: %d rows, want %d", when, n, want)
			}
		}
		prepare, finish := phases(1, "COMMIT")
		check(t, borrow(ctx, p, append(prepare, finish)...))
		expect("committed", 1)
		prepare, finish = phases(2, "ROLLBACK")
		check(t, borrow(ctx, p, append(prepare, finish)...))
		expect("rolled back", 1)

		// The pool's own rollback must not decide a prepared transaction.
		prepare, finish = phases(3, "COMMIT")
		check(t, borrow(ctx, p, prepare...))
		check(t, p.db.Ping())
		expect("prepared", 1)
		testbed.Eventually(t, patience, "the server to let another session commit", func() bool { return p.exec(ctx, finish) == nil })
		expect("committed by another borrower", 2)
	})
}

func TestAProcedureLeavesNoTransactionOpen(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t, testbed.MySQL) // PostgreSQL's cannot
	bed.Exec(t, "CREATE TABLE t (n integer)", "CREATE PROCEDURE careless() BEGIN START TRANSACTION; INSERT INTO t VALUES (-1); END")
	p, evicts := oneConnection(t, bed, definition.Pool{})
	evicted, err := evicts("CALL careless()")
	check(t, err)
	check(t, p.exec(t.Context(), write))
	if sum := bed.Int(t, "SELECT coalesce(sum(n), 0) FROM t"); sum != 1 || evicted {
		t.Errorf("the sum is %d, want 1; evicted: %t", sum, evicted)
	}
}
