package sqltext

import (
	"strings"
	"testing"
	"unicode/utf8"
)

var masks = []struct {
	syntax    Syntax
	sql, want string
}{
	{Postgres, "", ""},
	{Postgres, "SELECT  a,b\n\tFROM t /* c */ WHERE id=$1 AND n > 1.5e-3 AND ok = true; -- d", "SELECT a, b FROM t WHERE id = ? AND n > ? AND ok = ?"},
	{Postgres, `SELECT count(*) AS n FROM "t1" WHERE "t1"."a" IN ( $1 , $2, -3, NULL, 'x' ) AND b IS NULL`, `SELECT count(*) AS n FROM "t1" WHERE "t1"."a" IN (?) AND b IS NULL`},
	{Postgres, "INSERT INTO t (a, b) VALUES (1, now()), (2, DEFAULT), (3, f(4)) RETURNING a, b", "INSERT INTO t (a, b) VALUES (?, now()) RETURNING a, b"},
	{Postgres, "SELECT * FROM (VALUES (1), (2)) v, (SELECT 3) w", "SELECT * FROM (VALUES (?)) v, (SELECT ?) w"},
	{Postgres, "SELECT value, (a), (b) FROM t", "SELECT value, (a), (b) FROM t"},
	{Postgres, "ALTER ROLE r PASSWORD 'secret'", "ALTER ROLE r PASSWORD ?"},
	{Postgres, `SELECT E'a\'secret', $$secret$$, $func$ 'secret $func$, 0x5ec7e7`, "SELECT ?, ?, ?, ?"},
	{Postgres, "SELECT /* /* */ it's */ 'secret'", "SELECT ?"},
	{Postgres, "SELECT a =-- it's\n'secret'", "SELECT a = ?"},
	{Postgres, "SELECT 'secret", "SELECT ?…"},
	{Postgres, "ALTER ROLE r PASSWORD 'it's secret'", "ALTER ROLE r PASSWORD ?…"},
	{Postgres, `ALTER ROLE r PASSWORD 'it\'s secret'`, "ALTER ROLE r PASSWORD ?…"},
	{MySQL, "CREATE USER u IDENTIFIED BY\"secret\"", "CREATE USER u IDENTIFIED BY ?"},
	{MySQL, "UPDATE `t` SET `a b` = 'it\\'s secret' WHERE `t`.`id` = ? # secret", "UPDATE `t` SET `a b` = ? WHERE `t`.`id` = ?"},
	{MySQL, `INSERT INTO t VALUES ('C:\', 'secret')`, "INSERT INTO t VALUES (?…"},
	{MySQL, `SELECT 'a\', ' secret -- ', 'b'`, "SELECT ?…"},
	{MySQL, "INSERT INTO t VALUES (1,2),(3,4) ON DUPLICATE KEY UPDATE a = VALUES(a), b = 5", "INSERT INTO t VALUES (?) ON DUPLICATE KEY UPDATE a = VALUES (a), b = ?"},
	{MySQL, "/*!40101 SET @a = 'secret' */", "SET @a = ?"},
	{SQLite, `UPDATE "t" SET a = "secret" WHERE "t"."b" = x'5ec7e7'`, `UPDATE "t" SET a = ? WHERE "t"."b" = x ?`},
	{Generic, "ALTER USER u IDENTIFIED BY secret", "ALTER USER u IDENTIFIED BY ?"},
	{Generic, "SELECT q'[it's secret]' FROM dual", "SELECT q ?…"},
}

func TestMasked(t *testing.T) {
	for _, m := range masks {
		if got := Of(m.syntax, m.sql).Masked(); got != m.want {
			t.Errorf("syntax %d: %q\n got %q\nwant %q", m.syntax, m.sql, got, m.want)
		}
	}
}

func TestMaskedIgnoresTheSizeOfABatch(t *testing.T) {
	batch := func(n int) string {
		return "INSERT INTO t VALUES (1, 'a')" + strings.Repeat(", (NULL, 'b')", n) +
			" ON CONFLICT (a) DO UPDATE SET b = 1 WHERE a IN (1" + strings.Repeat(", 2", n) + ") RETURNING a"
	}
	if one, many := Of(Postgres, batch(0)).Masked(), Of(Postgres, batch(10_000)).Masked(); one != many {
		t.Errorf("one row gives %q, many give %q", one, many)
	}
}

func TestMaskedIsCapped(t *testing.T) {
	for _, sql := range []string{"SELECT " + strings.Repeat("é, ", 5000), "SELECT  x" + strings.Repeat("世", 5000)} {
		got := Of(Postgres, sql).Masked()
		if len(got) > maxMasked || len(got) < maxMasked/2 || !utf8.ValidString(got) || !strings.HasSuffix(got, ellipsis) {
			t.Errorf("got %d bytes: %q", len(got), got)
		}
	}
}
