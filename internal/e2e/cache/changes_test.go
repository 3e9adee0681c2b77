package cache

import (
	"database/sql"
	"slices"
	"strings"
	"testing"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/e2e/testbed"
)

// A change happens under a hot statement. Statements in its strings are separated by ";;".
type change struct {
	name    string
	only    testbed.Kind
	setup   string // after t is made
	first   string // on the statement's connection, before it is hot
	query   string
	arg     any    // 1 if nil
	next    any    // after the change; arg if nil
	outside string // on another connection
	inside  string // on the statement's connection
	after   string // shows what was stored; t's rows if empty
	unkept  bool   // PostgreSQL could not tell that it is stale, so it must never be kept there
}

const (
	pg = testbed.Postgres
	my = testbed.MySQL

	star        = "SELECT * FROM t WHERE id = ?"
	byID        = "SELECT v FROM t WHERE id = ?"
	byValue     = "SELECT id FROM t WHERE v = ? ORDER BY id"
	otherTable  = "CREATE TABLE {other}.t (id integer, v varchar(8));; INSERT INTO {other}.t VALUES (1, 'other')"
	times       = "CREATE TABLE u (id integer, at timestamptz)"
	timesDiffer = "SELECT count(DISTINCT at) = count(*) FROM u"
	moods       = "CREATE TYPE mood AS ENUM ('ab', 'AB');; ALTER TABLE t ALTER v TYPE mood USING v::mood"
)

var changes = []change{
	{name: "added column", query: star, outside: "ALTER TABLE t ADD w integer DEFAULT 7"},
	{name: "dropped column", query: star, outside: "ALTER TABLE t DROP v"},
	{name: "renamed column", query: star, outside: "ALTER TABLE t RENAME COLUMN v TO w"},
	{name: "named column dropped", query: byID, outside: "ALTER TABLE t DROP v"},
	{name: "named column renamed", query: "UPDATE t SET v = ?", arg: "x", outside: "ALTER TABLE t RENAME COLUMN v TO w"},
	{name: "column added under an insert", query: "INSERT INTO t VALUES (?, 'x')", outside: "ALTER TABLE t ADD w integer DEFAULT 7"},
	{name: "column added through the pool", query: star, inside: "ALTER TABLE t ADD w integer DEFAULT 7"},
	{name: "added column hides an outer one", setup: "CREATE TABLE u (n integer);; INSERT INTO u VALUES (1)",
		query: "SELECT id FROM t WHERE EXISTS (SELECT 1 FROM u WHERE id = ?) ORDER BY id", outside: "ALTER TABLE u ADD id integer DEFAULT 1"},
	{name: "default", query: "INSERT INTO t (id) VALUES (?)", outside: "ALTER TABLE t ALTER v SET DEFAULT 'new'"},
	{name: "dropped table", query: byID, outside: "DROP TABLE t", after: "SELECT 1"},
	{name: "recreated table", query: byID, outside: "DROP TABLE t;; CREATE TABLE t (id integer, v varchar(8));; INSERT INTO t VALUES (1, 'new')"},
	{name: "recreated with columns swapped", query: "INSERT INTO t VALUES (?, NULL)", arg: "007",
		outside: "DROP TABLE t;; CREATE TABLE t (v varchar(8), id integer)"},
	{name: "table swapped by renaming", setup: "CREATE TABLE u (id varchar(8), v varchar(8))", query: "INSERT INTO t (id) VALUES (?)", arg: "007",
		outside: "ALTER TABLE t RENAME TO old;; ALTER TABLE u RENAME TO t"},
	{name: "joined table", setup: "CREATE TABLE u (n integer)", query: "SELECT CONCAT(n / ?) AS q FROM t, u ORDER BY id", arg: 3,
		outside: "DROP TABLE u;; CREATE TABLE u (n float4);; INSERT INTO u VALUES (1)"},
	{name: "replaced view", setup: "CREATE VIEW w AS SELECT id, v FROM t", query: "SELECT v FROM w WHERE id = ?",
		outside: "CREATE OR REPLACE VIEW w AS SELECT id - 1 AS id, v FROM t"},
	{name: "recreated view", setup: "CREATE VIEW w AS SELECT id, id AS n FROM t", query: "SELECT id FROM w WHERE n = ?", arg: "01",
		outside: "DROP VIEW w;; CREATE VIEW w AS SELECT id, CONCAT('0', 3 - id) AS n FROM t"},
	{name: "temporary table hides it", query: byID, inside: "CREATE TEMPORARY TABLE t (id integer, v integer);; INSERT INTO t VALUES (1, 9)"},

	{name: "result type", only: pg, query: byID, outside: "ALTER TABLE t ALTER v TYPE bytea USING v::bytea"},
	{name: "result length", only: pg, query: byID, outside: "ALTER TABLE t ALTER v TYPE varchar(20)"},
	{name: "returned type", only: pg, query: "INSERT INTO t (id) VALUES (?) RETURNING id", outside: "ALTER TABLE t ALTER id TYPE numeric"},
	{name: "collation", only: pg, query: "SELECT id FROM t WHERE v < ? ORDER BY id", arg: "B", outside: `ALTER TABLE t ALTER v TYPE varchar(8) COLLATE "und-x-icu"`},
	{name: "citext", only: pg, query: byValue, arg: "ab", outside: "CREATE EXTENSION citext;; ALTER TABLE t ALTER v TYPE citext"},
	{name: "write in a WITH", only: pg, query: "WITH w AS (UPDATE t SET id = ? WHERE v = 'ab' RETURNING 1) SELECT FROM w", arg: "01",
		outside: "ALTER TABLE t ALTER id TYPE text"},
	{name: "merge", only: pg, query: "MERGE INTO t USING (SELECT 1) s ON v = 'ab' WHEN MATCHED THEN UPDATE SET id = ?", arg: "01",
		outside: "ALTER TABLE t ALTER id TYPE text"},
	{name: "quoted names", only: pg, setup: `CREATE TABLE {other}."T'""\" (n integer)`, query: `INSERT INTO {other}."T'""\" VALUES (?)`, arg: "01",
		outside: `ALTER TABLE {other}."T'""\" ALTER n TYPE text`, after: `SELECT DISTINCT n FROM {other}."T'""\" ORDER BY 1`},
	{name: "array", only: pg, query: "SELECT id FROM t WHERE id = ANY (?)", arg: []int64{1<<24 + 1},
		outside: "ALTER TABLE t ALTER id TYPE real;; UPDATE t SET id = 16777217"},
	{name: "enum label added", only: pg, setup: moods, query: byValue, arg: "ab", next: "new", outside: "ALTER TYPE mood ADD VALUE 'new'"},
	{name: "enum label renamed", only: pg, setup: moods, query: byValue, arg: "ab", outside: "ALTER TYPE mood RENAME VALUE 'ab' TO 'x'"},
	{name: "enum literal renamed", only: pg, setup: moods, query: "SELECT id FROM t WHERE v = 'ab' AND id = ?", unkept: true,
		outside: "ALTER TYPE mood RENAME VALUE 'ab' TO 'x'"},
	{name: "enum literal in an array", only: pg, setup: moods, query: "SELECT id FROM t WHERE v = ANY ('{ab}') AND id = ?", unkept: true,
		outside: "ALTER TYPE mood RENAME VALUE 'ab' TO 'x'"},
	{name: "enum recreated", only: pg, setup: moods, query: byValue, arg: "ab",
		outside: "ALTER TYPE mood RENAME TO old;; CREATE TYPE mood AS ENUM ('AB', 'ab');; ALTER TABLE t ALTER v TYPE mood USING v::text::mood;; DROP TYPE old"},
	{name: "type in a cast recreated", only: pg, setup: "CREATE TYPE mood AS ENUM ('a', 'b')", query: "SELECT ?::mood = enum_first(NULL::mood)", arg: "a",
		outside: "DROP TYPE mood;; CREATE TYPE mood AS ENUM ('b', 'a')"},
	{name: "domain constrained", only: pg, setup: "CREATE DOMAIN d AS integer;; ALTER TABLE t ALTER id TYPE d", query: "INSERT INTO t (id) VALUES (?)",
		outside: "ALTER DOMAIN d ADD CHECK (VALUE > 1) NOT VALID"},
	{name: "domain left behind", only: pg, setup: "CREATE DOMAIN d AS integer;; ALTER TABLE t ALTER id TYPE d", query: "INSERT INTO t (id) VALUES (?)",
		outside: "ALTER TABLE t ALTER id TYPE integer;; ALTER DOMAIN d ADD CHECK (VALUE > 1)"},
	{name: "recreated function", only: pg, setup: "CREATE FUNCTION f(timestamp) RETURNS text RETURN $1::text", query: "SELECT f(?)", arg: "2024-03-10 23:30-07",
		unkept: true, outside: "DROP FUNCTION f;; CREATE FUNCTION f(timestamptz) RETURNS text RETURN $1::text"},
	{name: "overloaded function", only: pg, setup: "CREATE FUNCTION f(integer) RETURNS text RETURN 'integer'", query: "SELECT f(?)",
		unkept: true, outside: "CREATE FUNCTION f(text) RETURNS text RETURN 'text'"},
	{name: "extension's function", only: pg, setup: "CREATE EXTENSION citext", query: "SELECT id FROM t WHERE citext_eq(v::citext, ?) ORDER BY id", arg: "ab",
		outside: "ALTER TABLE t ADD w integer"},
	{name: "row security", only: pg, query: byID,
		outside: "CREATE POLICY p ON t USING (id = 2);; ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY"},
	{name: "right revoked", only: pg, query: byID, outside: "REVOKE SELECT ON t FROM CURRENT_USER", after: "SELECT 1"},
	{name: "no right to read", only: pg, setup: "REVOKE SELECT ON t FROM CURRENT_USER", query: "INSERT INTO t (id) VALUES (?)", arg: "01",
		outside: "ALTER TABLE t ALTER id TYPE text", after: "SELECT 1"},
	{name: "search_path", only: pg, setup: otherTable, query: byID, inside: "SET search_path = {other}"},
	{name: "search_path set unseen", only: pg, query: "INSERT INTO t (id) VALUES (?)", arg: "01", inside: "SELECT hop()", after: "SELECT * FROM {other}.t",
		setup: "CREATE TABLE {other}.t (id text);; CREATE FUNCTION hop() RETURNS text RETURN set_config('search_path', '{other}', false)"},
	{name: "table hidden by a new one", only: pg, first: "SET search_path = {other}, public", query: byID, unkept: true, outside: otherTable},
	{name: "time zone", only: pg, query: "SELECT extract(epoch FROM '2024-03-10'::timestamptz) + ?", inside: "SET TIME ZONE 'Asia/Tokyo'"},
	{name: "DISCARD ALL", only: pg, query: byID, inside: "DISCARD ALL"},
	{name: "DEALLOCATE ALL", only: pg, query: byID, inside: "DEALLOCATE ALL"},
	{name: "DEALLOCATE of the guard", only: pg, query: byID, inside: "SELECT forget()", setup: `CREATE FUNCTION forget() RETURNS void LANGUAGE plpgsql AS $$
		DECLARE n text; BEGIN FOR n IN SELECT name FROM pg_prepared_statements WHERE statement ~ 'proxool_guard' LOOP EXECUTE format('DEALLOCATE %I', n); END LOOP; END $$`},
	{name: "DEALLOCATE unseen", only: pg, query: byID, inside: "SELECT forget()",
		setup: "CREATE FUNCTION forget() RETURNS void LANGUAGE plpgsql AS $$ BEGIN EXECUTE 'DEALLOCATE ALL'; END $$"},
	{name: "now", only: pg, setup: times, query: "INSERT INTO u VALUES (?, 'now')", after: timesDiffer, unkept: true},
	{name: "now, spelt oddly", only: pg, setup: times, query: `INSERT INTO u VALUES (?, E'\x6eow')`, after: timesDiffer, unkept: true},
	{name: "now in a range", only: pg, setup: times, query: "INSERT INTO u VALUES (?, lower('[NOW,)'::tstzrange))", after: timesDiffer, unkept: true},
	{name: "now in dollars", only: pg, setup: times, query: "INSERT INTO u VALUES (?, $$now$$)", after: timesDiffer, unkept: true},
	{name: "now()", only: pg, setup: times, query: "INSERT INTO u VALUES (?, now())", after: timesDiffer},
	{name: "today", only: pg, query: "SELECT 'today'::date = current_date AND 1 = ?", unkept: true},

	{name: "result type", only: my, query: byID, outside: "ALTER TABLE t MODIFY v blob"},
	{name: "result becomes a number", only: my, query: "SELECT id FROM t WHERE v = ? ORDER BY v", arg: "ab", outside: "ALTER TABLE t MODIFY id decimal(5,2) NOT NULL"},
	{name: "collation", only: my, query: byValue, arg: "ab", outside: "ALTER TABLE t MODIFY v varchar(8) COLLATE utf8mb4_bin"},
	{name: "character set", only: my, query: "UPDATE t SET v = ?", arg: "é€ж", outside: "DELETE FROM t WHERE id = 1;; UPDATE t SET v = '';; ALTER TABLE t CONVERT TO CHARACTER SET latin1"},
	{name: "enum reordered", only: my, setup: "DELETE FROM t;; ALTER TABLE t MODIFY v enum('a','b')", query: "INSERT INTO t VALUES (?, 'b')",
		outside: "ALTER TABLE t MODIFY v enum('b','a')"},
	{name: "recreated function", only: my, setup: "CREATE FUNCTION f(n integer) RETURNS integer DETERMINISTIC RETURN n", query: "SELECT f(?) AS n", arg: "01",
		outside: "DROP FUNCTION f;; CREATE FUNCTION f(n text) RETURNS text DETERMINISTIC RETURN n"},
	{name: "trigger", only: my, query: "INSERT INTO t (id) VALUES (?)", outside: "CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW SET NEW.v = 'g'"},
	{name: "USE", only: my, setup: otherTable, query: byID, inside: "USE {other}"},
	{name: "sql_mode", only: my, query: `SELECT "v" || 'x' AS a FROM t WHERE id = ?`, inside: "SET sql_mode = 'ANSI'"},
	{name: "strict mode", only: my, query: "UPDATE t SET v = ?", arg: "much too long", inside: "SET SESSION sql_mode = ''"},
	{name: "time zone", only: my, query: "SELECT FROM_UNIXTIME(?) AS a", inside: "SET time_zone = '+09:00'"},
	{name: "connection collation", only: my, query: "SELECT 'a' = ? AS same", arg: "A", inside: "SET NAMES utf8mb4 COLLATE utf8mb4_bin"},
	{name: "the clock", only: my, query: "SELECT NOW() + INTERVAL ? DAY AS a", inside: "SET timestamp = 1700000000"},
}

// stage is a database that each telling of a change starts afresh.
type stage struct {
	*testing.T
	db    *testbed.Database
	other string // a schema
}

func (s stage) split(statements string) []string {
	if statements == "" {
		return nil
	}
	return strings.Split(strings.ReplaceAll(statements, "{other}", s.other), ";;")
}

func (s stage) reset(c change) {
	blank := "DROP SCHEMA IF EXISTS public, {other} CASCADE;; CREATE SCHEMA public;; CREATE SCHEMA {other}"
	if s.db.Kind == my {
		blank = "DROP TABLE IF EXISTS t, u, old, {other}.t;; DROP VIEW IF EXISTS w;; DROP FUNCTION IF EXISTS f"
	}
	s.db.Exec(s, s.split(blank)...)
	s.db.Exec(s, "CREATE TABLE t (id integer, v varchar(8))", "INSERT INTO t VALUES (1, 'ab'), (2, 'AB')")
	s.db.Exec(s, s.split(c.setup)...)
}

// tell plays a change through on conn, and returns what its client saw from then on.
// watch runs each call before the change.
func (s stage) tell(c change, conn *sql.Conn, via client, inTx bool, watch func(call func())) []string {
	if s.db.Kind == pg {
		exec(s.T, conn, "DISCARD ALL")
	} else {
		exec(s.T, conn, "USE "+s.db.Name) // outdates what the pool has kept
	}
	s.reset(c)
	query, arg := s.db.SQL(s.split(c.query)[0]), c.arg
	if arg == nil {
		arg = 1
	}
	exec(s.T, conn, s.split(c.first)...)
	for range warmUp {
		watch(func() { observe(via, query, arg) })
	}
	s.db.Exec(s, s.split(c.outside)...)
	exec(s.T, conn, s.split(c.inside)...)
	if c.next != nil {
		arg = c.next
	}
	var seen []string
	if inTx {
		seen = append(seen, inTransaction(conn, query, arg))
	}
	for range warmUp {
		seen = append(seen, observe(via, query, arg))
	}
	after := "SELECT t.* FROM t ORDER BY 1, 2"
	if c.after != "" {
		after = s.split(c.after)[0]
	}
	return append(slices.Compact(seen), observe(s.db.Admin(), after))
}

func TestTheSchemaOrTheSessionChangesUnderAHotStatement(t *testing.T) {
	t.Parallel()
	testbed.Each(t, func(t *testing.T, db *testbed.Database) {
		other := "other"
		if db.Kind == my {
			other = db.Sibling(t, "_other").Name
		}
		plain, p := db.Open(t), open(t, db, definition.Pool{})
		if db.Kind == my {
			plain.SetMaxIdleConns(0) // the pool replaces a changed connection by itself
		}
		var naiveWrong []string
		told := 0
		for _, c := range changes {
			if c.only != "" && c.only != db.Kind {
				continue
			}
			t.Run(c.name, func(t *testing.T) {
				told++
				s, unwatched := stage{t, db, other}, func(call func()) { call() }
				for _, inTx := range []bool{false, true} {
					conn := must(plain.Conn(ctx))
					want := s.tell(c, conn, conn, inTx, unwatched)
					conn.Close()

					conn = must(p.Conn(ctx))
					hot := false
					got := s.tell(c, conn, conn, inTx, func(call func()) { hot = p.hit(call) || hot })
					conn.Close()
					if !slices.Equal(got, want) {
						t.Errorf("in a transaction: %v\n got %q\nwant %q", inTx, got, want)
					}
					if hot == c.unkept && (c.unkept || !db.Server.Oracle || c.query == star || c.query == byID) {
						t.Errorf("kept: %v, want %v; the plain driver saw %q", hot, !c.unkept, want)
					}
					if inTx {
						continue
					}
					conn = must(plain.Conn(ctx))
					control := newNaive(conn)
					if !slices.Equal(s.tell(c, conn, control, false, unwatched), want) {
						naiveWrong = append(naiveWrong, c.name)
					}
					control.close()
					conn.Close()
				}
			})
		}
		t.Logf("a naive cache differs on %d of %d: %s", len(naiveWrong), told, strings.Join(naiveWrong, "; "))
		if told > 10 && len(naiveWrong) == 0 {
			t.Error("the test cannot tell a naive cache from the plain driver")
		}
	})
}
