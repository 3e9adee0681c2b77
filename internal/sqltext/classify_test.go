package sqltext

import (
	"strings"
	"testing"
)

const (
	clean   = Single
	query   = Single | Keepable
	ddl     = Single | Flushes
	dirty   = Single | Dirty
	changed = Single | changes
	tx      = Single | txControl
)

var (
	pg      = []Syntax{Postgres}
	my      = []Syntax{MySQL}
	lite    = []Syntax{SQLite}
	generic = []Syntax{Generic}
	servers = []Syntax{Postgres, MySQL}
	every   = []Syntax{Generic, Postgres, MySQL, SQLite}
)

var verdicts = []struct {
	syntaxes []Syntax
	want     Effect
	texts    []string
}{
	{every, 0, []string{"", " \n", ";", "-- ping", "/* ping */ ;", "SELECT 1; SELECT 2"}},
	{every, query, []string{
		"SELECT 1", "select 1;", "SELECT 1; -- done", "/* a; SET x=1 */ SeLeCt\n1", "(SELECT 1) UNION (SELECT 2)", "VALUES (1)",
		"SELECT temp, temporary, get_lock, t.set_limit FROM temp", "INSERT INTO temp (temp) SELECT temp FROM temp",
		"WITH a AS (SELECT 1) INSERT INTO temp SELECT * FROM a", "UPDATE t SET a = 1", "DELETE FROM t", "REPLACE INTO t VALUES (1)",
		"MERGE INTO t USING u ON a = b WHEN MATCHED THEN UPDATE SET a = 1", "SELECT * FROM t FOR UPDATE",
		"INSERT INTO t VALUES (1) ON CONFLICT (a) DO UPDATE SET b = 2", `SELECT 'a''; SET x=1', "b""; SET x=1"`,
		"SELECT 'get_lock(1) pg_advisory_lock(1) @x := 1'", `SELECT 'C:\\'`, "SELECT now(), 'snow', 'nowhere'", "SELECT é, a$b$ FROM t",
	}},
	{every, clean, []string{"EXPLAIN SELECT 1", "EXPLAIN ANALYZE UPDATE t SET a = 1", "RELEASE SAVEPOINT a", "ROLLBACK TO SAVEPOINT a",
		"ROLLBACK TRANSACTION TO a", "SHOW TABLES", "SHOW CREATE TABLE temp", "DESCRIBE temp", "ANALYZE t", "VACUUM"}},
	{every, ddl, []string{"CREATE TABLE temp (temp int, `begin` int)", "CREATE UNIQUE INDEX i ON t (a)", "DROP TABLE IF EXISTS t",
		"ALTER TABLE t ALTER COLUMN a SET DEFAULT 1", "TRUNCATE t", "CREATE OR REPLACE VIEW v AS SELECT 1", "COMMENT ON TABLE t IS 'a; b'",
		"GRANT CREATE TEMPORARY TABLES, EXECUTE ON d TO u", "CREATE TABLE event (begin int)", "DROP TEMPORARY TABLE t"}},
	{every, changed, []string{"CREATE TEMP TABLE t (a int)", "create or replace temporary view v as select 1",
		"CREATE GLOBAL TEMPORARY TABLE t (a int)", "RESET ALL", "PRAGMA foreign_keys = on"}},
	{every, tx | Lone, []string{"BEGIN", "begin;", "BEGIN WORK", "START TRANSACTION READ ONLY"}},
	{every, tx, []string{"COMMIT", "ROLLBACK", "END", "COMMIT AND CHAIN", "ROLLBACK WORK AND CHAIN"}},
	{every, txControl, []string{"BEGIN; UPDATE t SET a = 1; COMMIT", "SELECT 1; BEGIN"}},
	{every, Single | OpensTx, []string{"CALL p(1)"}},
	{every, Single | unknown, []string{"FROBNICATE", "EXECUTE p", "{call p()}", "SELECT 'open", "SELECT (1", "SELECT 1 /* open", "\ufeffBEGIN"}},
	{servers, clean, []string{"SAVEPOINT a"}},
	{servers, changed | Lone, []string{"SET x = 1", "SET SESSION x = 1", "SET ROLE r", "SET NAMES 'utf8'", "/**/set/**/x=1;"}},
	{servers, changes | Lone, []string{"SET a = 1; SET b = 2"}},
	{servers, changes, []string{"SET x = 1; SELECT 1", "SELECT 1;SET x=1", `SELECT 'a\'; SET x=1; -- '`, `SELECT 'a\''; SET x=1; -- '`}},

	{pg, query, []string{
		"SELECT $$; SET x=1$$, $a$ $$; SET x=1 $a$", "SELECT $1, $2", "SELECT 1 /* a /* b */ ; SET x=1 */", "SELECT a #> b, c @> d, e[1:2] FROM t",
		"SELECT pg_advisory_xact_lock(1)", "SELECT pg_advisory_unlock(1)", "SELECT * FROM pg_settings", "SELECT get_lock(1)", "SELECT f(a := @b)",
		`SELECT a LIKE b ESCAPE '\' AND c = 'one; two'`, `SELECT 'C:\'`, "SELECT current_setting('x')", "SELECT 1 --x; SET x=1",
	}},
	{pg, clean, []string{
		"SELECT 'now'::timestamptz", "SELECT date ' Today '", "INSERT INTO t VALUES ('tomorrow 10:00')", "SELECT $$yesterday$$::date",
		"SELECT '[now,)'::tsrange", `SELECT E'\x6eow'::date`, "SELECT 'no'\n'w'::date", `SELECT E'\'; SET x=1'`,
		"SET TRANSACTION READ ONLY", "SET CONSTRAINTS ALL DEFERRED", "LOCK TABLE t", "NOTIFY c", "TABLE t",
		"DECLARE c CURSOR WITHOUT HOLD FOR SELECT 1", "FETCH 1 FROM c", "CLOSE c", "/* /* */ */ COPY t FROM STDIN",
	}},
	{pg, clean | Copy, []string{"COPY t FROM STDIN", "-- a\n /* b */ copy t FROM STDIN"}},
	{pg, ddl, []string{
		"SET LOCAL search_path = a", "SELECT set_config('a.b', f(1, false), true)", "SELECT set_config($1, $2, 't')", "SELECT 1 INTO t",
		"CREATE FUNCTION f() RETURNS int SET search_path = a, pg_temp AS $$ BEGIN SET x = 1; END $$ LANGUAGE plpgsql",
		"CREATE FUNCTION f(begin int) RETURNS int BEGIN ATOMIC SELECT 1; SELECT CASE WHEN a THEN 1 END; END",
		"CREATE TRIGGER g BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION f()", "ALTER ROLE r SET search_path = a", "DROP SCHEMA s",
		"CREATE RULE r AS ON INSERT TO t DO (NOTIFY a; NOTIFY b)",
	}},
	{pg, dirty, []string{
		"LISTEN c", "UNLISTEN *", "PREPARE p AS SELECT 1", "PREPARE transaction AS SELECT 1", "DECLARE c CURSOR WITH HOLD FOR SELECT 1",
		"SELECT setseed(0.5)", "SELECT public.dblink_connect('x')", "SELECT pg_advisory_lock(id) FROM t", "SELECT pg_advisory_lock(1), f()",
		"EXPLAIN (ANALYZE) SELECT pg_advisory_lock(1)", "UPDATE t SET a = 1 WHERE pg_try_advisory_lock(id)", "SELECT (1::bigint).pg_advisory_lock",
	}},
	{pg, dirty | Lone, []string{"SELECT pg_advisory_lock(1)", `SELECT "pg_catalog"."pg_try_advisory_lock" /**/ (hashtext($1)) AS ok;`,
		"SELECT PG_ADVISORY_LOCK_SHARED(1), pg_advisory_lock(2)"}},
	{pg, changed | Lone, []string{"SELECT pg_catalog.set_config('search_path', '', false)", "SET local.tenant = 1", "SET global.x = 1",
		"SET SESSION CHARACTERISTICS AS TRANSACTION READ ONLY", "SET TIME ZONE LOCAL"}},
	{pg, changed, []string{
		"SELECT set_config($1, $2, $3)", "SELECT set_config('a', 'b', true AND false)", "SELECT set_config('a', set_config('b', 'c', false), true)",
		"SELECT set_config('a', 'b', false) FROM t", "SELECT 1 INTO TEMP t", "SELECT 1into local temporary table t", "SELECT 1 INTO pg_temp.t",
		"WITH a AS (SELECT 1) SELECT * INTO TEMP t FROM a", `CREATE TABLE "pg_temp" . t (a int)`, "CREATE TABLE pg_temp_3.t (a int)",
		"CREATE FUNCTION pg_temp.f() RETURNS int RETURN 1", "UPDATE pg_catalog.pg_settings SET setting = 'a'", `EXPLAIN ANALYZE UPDATE "pg_settings" SET setting = 'a'`,
		"EXPLAIN ANALYZE CREATE TEMP TABLE t AS SELECT 1", "CREATE TABLE t AS SELECT pg_advisory_lock(1)", "DISCARD TEMP",
		"SET LOCAL search_path = pg_temp", "SELECT set_config('search_path', 'pg_temp', true)", `SELECT U&"set\005fconfig"('a', 'b', false)`,
	}},
	{pg, changes, []string{"SELECT 1 -- a\r; SET x=1", "SELECT 1 # 2; SET x=1", `SELECT E'\\'; SET x=1`, "SELECT a$$; SET x=1; --$$"}},
	{pg, changed | Deallocates, []string{"DISCARD ALL", "DEALLOCATE ALL", "DEALLOCATE p"}},
	{pg, tx, []string{"PREPARE TRANSACTION 'a'", "COMMIT PREPARED 'a'", "ABORT"}},
	{pg, Single | unknown, []string{"DO $$ BEGIN END $$", "LOAD 'x'", "EXPLAIN ANALYZE EXECUTE p"}},

	{my, query, []string{
		"SELECT @@version, @@session.sql_mode", "SELECT 'now'", "SELECT `a;``b` FROM t # ; SET x=1", "SELECT 1 -- a\r; SET x=1", "SELECT RELEASE_LOCK('a')",
		`INSERT INTO t VALUES ('it\'s; set x', "a \"b\"; use c")`, `UPDATE t SET a = 'it\'s; fine', b = 'x; y'`, `UPDATE t SET a = 'it\'s; use Bob\'s'`,
		`SELECT '{\"a\": \"b; set c\"}'`, "SELECT /*+ SET_VAR(a=1) */ 1", "SELECT /*!40001 SQL_NO_CACHE */ 1", "SELECT a INTO OUTFILE 'f' FROM t", `SELECT \N`,
	}},
	{my, clean, []string{
		"SELECT @x", "SELECT @x = 1", "SET GLOBAL a = 1", "SET @@global.a = 1, PERSIST b = f(1, 2)", "SET PASSWORD = 'a'", "SET DEFAULT ROLE r FOR u",
		"SET STATEMENT max_statement_time = 1 FOR SELECT 1", "UNLOCK TABLES", "FLUSH PRIVILEGES", "DO SLEEP(1)", "KILL QUERY 1", "XA RECOVER",
		"LOAD DATA LOCAL INFILE 'f' INTO TABLE t (a, b)",
	}},
	{my, ddl, []string{
		"CREATE USER 'a'@'%' IDENTIFIED BY 'b'", "RENAME TABLE a TO b", "CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW SET @n := @n + 1",
		"CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW IF (NEW.begin > 1) THEN SET NEW.a = 1; ELSEIF b THEN IF c THEN SET @a = 1; END IF; END IF",
		"CREATE DEFINER=`a`@`%` PROCEDURE p(begin int) l: BEGIN DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN END; START TRANSACTION; " +
			"IF a THEN SET x = CASE WHEN b THEN 1 END; END IF; CASE a WHEN 1 THEN SELECT end FROM t; END CASE; " +
			"WHILE a DO BEGIN SET @a = 1; END; END WHILE; REPEAT SET a = 1; UNTIL a END REPEAT; END l;",
		"CREATE FUNCTION IF NOT EXISTS f() RETURNS int RETURN CASE WHEN a THEN IF(a, 1, 2) END", "ALTER EVENT e DO BEGIN SET @a = 1; END",
		"/*!50003 CREATE*/ /*!50017 DEFINER=a@localhost*/ /*!50003 TRIGGER g BEFORE INSERT ON t FOR EACH ROW BEGIN SET @a = 1; END */",
	}},
	{my, dirty, []string{
		"SELECT @x := 1", "SELECT @`x`:=1", "SELECT @'x' := 1", "UPDATE t SET a = (@n := @n + 1)", "SELECT 1 INTO @x", "SELECT 1.0INTO@x", "DO @x := 1",
		"SELECT 1 /*!, GET_LOCK('a', 0) */", "SELECT 1 /*M!100000 , @x := 1 */", "SELECT 1 --@x:=1", "HANDLER t OPEN", "FLUSH TABLES WITH READ LOCK",
		"FLUSH TABLES t FOR EXPORT", "PREPARE p FROM 'SELECT 1'", "LOAD DATA INFILE 'f' INTO TABLE t (@a) SET a = @a", "SET GLOBAL a = 1, @x = 2",
		"SET STATEMENT a = 1 FOR SELECT GET_LOCK('a', 0)", "ANALYZE SELECT @x := 1", "LOCK INSTANCE FOR BACKUP",
	}},
	{my, dirty | Lone, []string{"SET @x = 1", "SELECT GET_LOCK(?, 10)", "DO `get_lock`('a', 0)", "LOCK TABLES t WRITE"}},
	{my, changed | Lone, []string{"USE d", "SET LOCAL a = 1", "SET @@a = 1", "SET TRANSACTION READ ONLY", "/*!40101 SET NAMES utf8 */;"}},
	{my, changed, []string{"SET GLOBAL a = 1, SESSION b = 2", "DROP DATABASE d", "DEALLOCATE PREPARE p"}},
	{my, changes, []string{
		"SELECT 1 /* /* */; SET x=1", "SELECT $$; SET x=1; -- $$", "/*!99999 SELECT */ SET x=1",
		`SELECT 'a\'b' AS "c\"; SET x=1; -- "`, "CREATE PROCEDURE p() BEGIN SELECT 1; END; SET x=1",
	}},
	{my, changed | OpensTx | Lone, []string{"SET autocommit = 0", "SET @@session.autocommit = 0", "SET SESSION autocommit = 0"}},
	{my, dirty | OpensTx, []string{"CALL p(1, @out)"}},
	{my, dirty | tx | Lone, []string{"XA START 'a'"}},
	{my, dirty | tx, []string{"XA END 'a'", "XA COMMIT 'a'"}},
	{my, Single | unknown, []string{"EXECUTE IMMEDIATE 'BEGIN'", "START SLAVE", "CREATE PROCEDURE p() BEGIN SELECT begin FROM t; END; SET x=1"}},
	{my, unknown, []string{"SELECT 1 /*M! ' */; SET x=1; -- ' */", "SELECT 1 /*M!999999 /*!*/ # */; SET x=1"}},
	{my, unknown | TxControl, []string{"BEGIN NOT ATOMIC SELECT 1; END"}},

	{lite, query, []string{"SELECT [a;'b], `c;`, @d, :e, $f FROM t", `SELECT '\'`, "INSERT OR REPLACE INTO temp VALUES (1)"}},
	{lite, Single | OpensTx, []string{"SAVEPOINT a"}},
	{lite, tx | Lone, []string{"BEGIN IMMEDIATE"}},
	{lite, ddl, []string{"CREATE TRIGGER IF NOT EXISTS g AFTER INSERT ON t BEGIN SELECT CASE WHEN a THEN 1 END; UPDATE t SET begin = 1; END;"}},
	{lite, Flushes | txControl, []string{"CREATE TRIGGER g AFTER INSERT ON t BEGIN SELECT 1; END; BEGIN"}},

	{generic, query, []string{"SELECT [a] FROM t WHERE b = @p1 AND c = :2", `SELECT 'it\''' FROM t USE INDEX (i)`}},
	{generic, changed | Lone, []string{"SET x = 1", "USE d"}},
	{generic, changed, []string{"SET NOCOUNT ON SELECT 1", "ALTER SESSION SET x = 1", "SELECT 1 INTO #t", "CREATE TABLE #t (a int)"}},
	{generic, dirty | Lone, []string{"SELECT GET_LOCK('a', 0)", "SELECT pg_advisory_lock(1)"}},
	{generic, Single | unknown, []string{"SELECT 1 SET ROWCOUNT 1", "SELECT 1 USE d", "DELETE FROM t BEGIN TRAN", "SET LOCAL x = 1", "EXEC p"}},
	{generic, changes, []string{"SELECT 1 /*! ; SET x=1 */"}},
}

func (e Effect) String() string {
	var set []string
	for i, name := range strings.Fields("Dirty OpensTx TxControl Flushes Defines Deallocates Lone Keepable Single Copy") {
		if e>>i&1 != 0 {
			set = append(set, name)
		}
	}
	return "[" + strings.Join(set, " ") + "]"
}

func TestVerdicts(t *testing.T) {
	for _, v := range verdicts {
		for _, s := range v.syntaxes {
			for _, sql := range v.texts {
				if got := Of(s, sql).Effect; got&^Defines != v.want&^Defines {
					t.Errorf("syntax %d: %q is %v, want %v", s, sql, got, v.want)
				}
			}
		}
	}
}

func TestDefinesTellsDDLFromSessionChanges(t *testing.T) {
	for sql, want := range map[string]bool{
		"ALTER TABLE t ADD a int": true, "DROP TABLE t": true, "CREATE VIEW v AS SELECT 1": true, "DO $$ BEGIN END $$": true,
		"SET x = 1; DROP TABLE t": true, "SELECT 1": false, "SET x = 1": false, "SET LOCAL x = 1": false,
		"SELECT set_config('a.b', '1', true)": false, "CREATE TEMP TABLE t (a int)": false,
	} {
		if got := Of(Postgres, sql).Has(Defines); got != want {
			t.Errorf("%q: Defines is %v, want %v", sql, got, want)
		}
	}
}
