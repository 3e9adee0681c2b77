package sqltext

import (
	"slices"
	"strings"
	"testing"
)

func TestNamesOfFindsEveryRelation(t *testing.T) {
	for sql, want := range map[string]string{
		`SELECT a, b FROM t WHERE id = $1 ORDER BY a, b`:                                                   "t",
		`select * from S."T""x" x, db.s.U as "from", only v`:                                               `s.T"x s.u v`,
		`SELECT 1 FROM a JOIN b USING (x, y) LEFT JOIN c ON c.x = ANY (ARRAY[p, q]), d GROUP BY e, f`:      "a b c d",
		`SELECT 1 FROM ((a CROSS JOIN b) JOIN (SELECT x, y FROM c, d) s ON true), e FOR UPDATE OF a, b`:    "a b c d e",
		`SELECT 1 FROM a JOIN b ON CASE WHEN x THEN y END, c, LATERAL f(x, y) WITH ORDINALITY z(p, q), d`:  "a b c d",
		`SELECT 1 FROM ROWS FROM (f(1), g(2)), a, (VALUES (1), (2)) v, b`:                                  "a b",
		`SELECT extract(day FROM x), y IS DISTINCT FROM z, t.from, 1 AS join, update, delete FROM t`:       "t",
		`SELECT x::timestamp with time zone, (SELECT 1 FROM a), y FROM b UNION SELECT p, q FROM c`:         "a b c",
		`SELECT 1 FROM a WHERE x IN (TABLE b) AND EXISTS (SELECT FROM c) -- FROM d`:                        "a b c",
		`INSERT INTO t (a, b) VALUES ($1, $2), ($3, $4) ON CONFLICT (a) DO UPDATE SET a = 1, b = 2`:        "t",
		`INSERT INTO t SELECT * FROM a ON CONFLICT (a) DO UPDATE SET a = 1, b = 2 RETURNING a, b`:          "t a",
		`UPDATE ONLY t SET a = 1, (b, c) = (SELECT 1, 2 FROM u) FROM v, w RETURNING a, b`:                  "t u v w",
		`DELETE FROM t USING a, (b JOIN c USING (x)) WHERE a.x = $1`:                                       "t a b c",
		`WITH RECURSIVE p(n) AS (SELECT 1 FROM a), q AS (UPDATE b SET x = 1, y = 2) DELETE FROM c USING p`: "a b c p",
		`WITH p AS MATERIALIZED (DELETE FROM a RETURNING *) UPDATE b SET x = 1, y = 2 FROM p`:              "a b p",
		`MERGE INTO t USING a ON x WHEN MATCHED THEN UPDATE SET a = 1, b = 2`:                              "t a",
		`SELECT 1 FROM update, delete, "values", recursive, rows`:                                          "update delete values recursive rows",
	} {
		names, ok := NamesOf(sql)
		var got []string
		for _, name := range names.Relations {
			got = append(got, strings.TrimPrefix(name.Schema+"."+name.Name, "."))
		}
		if !ok || strings.Join(got, " ") != want {
			t.Errorf("%s: relations %q (%v), want %s", sql, got, ok, want)
		}
	}
}

func TestNamesOfFindsQueriesFunctionsAndStrings(t *testing.T) {
	names, _ := NamesOf(`WITH p(n) AS (SELECT s.F('a')), "Q" AS (SELECT * FROM g($$b$$)) INSERT INTO t (x) SELECT (r).h(1)`)
	if !slices.Equal(names.Queries, []string{"p", "Q"}) || !slices.Equal(names.Strings, []string{"'a'", "$$b$$"}) {
		t.Errorf("got %+v", names)
	}
	for name, want := range map[string]bool{"f": true, "g": true, "h": true, "t": false, "p": false} {
		if slices.Contains(names.Functions, name) != want {
			t.Errorf("functions %q: is %s among them? want %v", names.Functions, name, want)
		}
	}
}

func TestNamesOfDistrustsWhatSettingsCouldSplitOtherwise(t *testing.T) {
	for _, sql := range []string{`SELECT 'a\', 1 FROM t --' FROM u`, `SELECT (1 FROM t`} {
		if _, ok := NamesOf(sql); ok {
			t.Errorf("%s was trusted", sql)
		}
	}
}
