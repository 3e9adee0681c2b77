package cache

import (
	"database/sql"
	"path/filepath"
	"testing"

	_ "modernc.org/sqlite"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/e2e/testbed"
)

func TestASQLiteTableChangesUnderAHotStatement(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "db") + "?_pragma=synchronous(off)"
	m, db := testbed.OpenPool(t, definition.Pool{URL: "sqlite:" + path, MaxActive: 1})
	p, plain := &pool{db, m}, must(sql.Open("sqlite", path))
	defer plain.Close()
	recreate := func(columns string) string {
		return "DROP TABLE IF EXISTS t; CREATE TABLE t (id integer, " + columns + "); INSERT INTO t (id, v) VALUES (1, '007'), (2, '2024-03-10 23:30:00')"
	}
	for _, change := range []string{
		recreate("v integer"), recreate("v datetime"), recreate("w blob, v real"),
		"ALTER TABLE t ADD w date DEFAULT '2024-03-10'", "ALTER TABLE t RENAME v TO w", "ALTER TABLE t DROP v", "DROP TABLE t",
	} {
		for _, query := range []string{"SELECT * FROM t WHERE id > ?", "SELECT v FROM t WHERE v > ?", "UPDATE t SET id = id WHERE id > ? RETURNING *"} {
			exec(t, plain, recreate("v text"))
			if !p.heat(func() { observe(p, query, 0) }) {
				t.Fatalf("%s never became hot", query)
			}
			exec(t, plain, change)
			if got, want := observe(p, query, 0), observe(plain, query, 0); got != want {
				t.Errorf("%s after %s\n got %s\nwant %s", query, change, got, want)
			}
		}
	}
}
