package libraries

import (
	"context"
	"database/sql/driver"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/facade"
)

func TestPgxByName(t *testing.T) {
	db := database(t, "pgx")
	workWithPgx(t, newSite(t, db, definition.Pool{Driver: "pgx", URL: db.URL()}))
}

func TestPgxConnector(t *testing.T) {
	db := database(t, "pgx")
	config, err := pgx.ParseConfig(db.URL())
	check(t, err)
	hooked := make(chan struct{}, 10)
	connector := stdlib.GetConnector(*config, stdlib.OptionAfterConnect(func(context.Context, *pgx.Conn) error {
		hooked <- struct{}{}
		return nil
	}))
	s := newSite(t, db, definition.Pool{Connector: connector})
	workWithPgx(t, s)
	equal(t, "calls of AfterConnect", len(hooked), 1)
}

func workWithPgx(t *testing.T, s site) {
	ctx := t.Context()
	s.Exec(t, "CREATE TABLE t (n bigint PRIMARY KEY, tags text[], doc jsonb)")
	insert := func() error {
		_, err := s.db.Exec("INSERT INTO t VALUES (@n, @tags, @doc)", pgx.NamedArgs{"n": 1, "tags": []string{"a", "b,c"}, "doc": map[string]int{"x": 1}})
		return err
	}
	check(t, insert())
	wantDuplicate(t, insert())

	conn, err := s.db.Conn(ctx)
	check(t, err)
	check(t, facade.Raw(ctx, conn, func(c driver.Conn) error {
		native := c.(*stdlib.Conn).Conn()
		if _, err := native.CopyFrom(ctx, pgx.Identifier{"t"}, []string{"n"}, pgx.CopyFromRows([][]any{{2}, {3}})); err != nil {
			return err
		}
		var batch pgx.Batch
		batch.Queue("INSERT INTO t (n) VALUES ($1)", 4)
		batch.Queue(s.lockTimeout().set)
		if err := native.SendBatch(ctx, &batch).Close(); err != nil {
			return err
		}
		_, err := native.Exec(ctx, "BEGIN; DELETE FROM t") // left open
		return err
	}))
	check(t, conn.Close())
	wantDefaultTimeout(t, s, s.db)
	wantDuplicate(t, insert()) // pgx's own cache has outlived the reset

	var sum int
	check(t, s.db.QueryRow("SELECT sum(n) FROM t WHERE n = ANY($1)", []int64{1, 3, 4, 9}).Scan(&sum))
	equal(t, "the sum", sum, 8)
	var tags []string
	check(t, s.db.QueryRow("SELECT tags FROM t WHERE n = $1", pgx.QueryExecModeSimpleProtocol, 1).Scan(pgtype.NewMap().SQLScanner(&tags)))
	if !slices.Equal(tags, []string{"a", "b,c"}) {
		t.Errorf("the tags are %q", tags)
	}
	equal(t, "dials", s.snapshot(t).Totals.Dials, 1)
}
