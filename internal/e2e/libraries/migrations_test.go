package libraries

import (
	"errors"
	"testing"
	"testing/fstest"

	"github.com/golang-migrate/migrate/v4"
	migratedb "github.com/golang-migrate/migrate/v4/database"
	"github.com/golang-migrate/migrate/v4/database/mysql"
	"github.com/golang-migrate/migrate/v4/database/postgres"
	"github.com/golang-migrate/migrate/v4/source/iofs"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/facade"
	"github.com/goproxool/proxool/internal/e2e/testbed"
)

func files(namesAndContents ...string) fstest.MapFS {
	fsys := fstest.MapFS{}
	for i := 0; i < len(namesAndContents); i += 2 {
		fsys[namesAndContents[i]] = &fstest.MapFile{Data: []byte(namesAndContents[i+1])}
	}
	return fsys
}

// A setting is SQL to give a session's lock timeout the value 7, and an expression that reads it.
type setting struct{ set, get string }

func (s site) lockTimeout() setting {
	if s.Kind == testbed.MySQL {
		return setting{"SET lock_wait_timeout = 7", "@@lock_wait_timeout"}
	}
	return setting{"SET lock_timeout = 7", "(SELECT setting::int FROM pg_settings WHERE name = 'lock_timeout')"}
}

func TestGoose(t *testing.T) {
	eachDriver(t, func(t *testing.T, s site) {
		timeout := s.lockTimeout()
		fsys := files(
			"1_create.sql", "-- +goose Up\nCREATE TABLE t (n integer PRIMARY KEY);\n-- +goose Down\nDROP TABLE t;",
			"2_fill.sql", "-- +goose NO TRANSACTION\n-- +goose Up\n"+timeout.set+";\nINSERT INTO t SELECT "+timeout.get+";\n-- +goose Down\nDELETE FROM t;",
			"3_clash.sql", "-- +goose Up\nINSERT INTO t VALUES (1);\nINSERT INTO t VALUES (7);",
		)
		dialect, options := goose.DialectMySQL, []goose.ProviderOption(nil)
		if s.Kind == testbed.Postgres {
			locker, err := lock.NewPostgresSessionLocker()
			check(t, err)
			dialect, options = goose.DialectPostgres, append(options, goose.WithSessionLocker(locker))
		}
		provider, err := goose.NewProvider(dialect, s.db, fsys, options...)
		check(t, err)

		_, err = provider.Up(t.Context())
		partial, ok := errors.AsType[*goose.PartialError](err)
		if !ok || len(partial.Applied) != 2 {
			t.Fatalf("got %v, want the third migration to fail", err)
		}
		wantDuplicate(t, partial.Err)
		equal(t, "the sum", s.Int(t, "SELECT sum(n) FROM t"), 7)
		wantDefaultTimeout(t, s, s.db)

		// The older API sends each statement of a NO TRANSACTION migration through the sql.DB.
		_, err = provider.DownTo(t.Context(), 0)
		check(t, err)
		goose.SetBaseFS(fsys)
		goose.SetLogger(goose.NopLogger())
		check(t, goose.SetDialect(string(dialect)))
		if err := goose.Up(s.db, "."); !errors.Is(err, facade.ErrSessionStatement) {
			t.Errorf("got %v, want %v", err, facade.ErrSessionStatement)
		}
		equal(t, "rows", s.Int(t, "SELECT count(*) FROM t"), 0)
	})
}

func TestGolangMigrate(t *testing.T) {
	eachDriver(t, func(t *testing.T, s site) {
		s.update(t, func(def *definition.Pool) { def.MaxActive = 2 })
		timeout := s.lockTimeout()
		source, err := iofs.New(files(
			"1_create.up.sql", "CREATE TABLE t (n integer PRIMARY KEY);", "1_create.down.sql", "DROP TABLE t;",
			"2_fill.up.sql", timeout.set+"; BEGIN; INSERT INTO t SELECT "+timeout.get+"; COMMIT;", "2_fill.down.sql", "DELETE FROM t;",
			"3_clash.up.sql", "INSERT INTO t VALUES (7);",
		), ".")
		check(t, err)

		own, err := s.m.Open(testbed.Alias) // migrate closes it
		check(t, err)
		var target migratedb.Driver
		if s.Kind == testbed.MySQL {
			target, err = mysql.WithInstance(own, &mysql.Config{})
		} else {
			target, err = postgres.WithInstance(own, &postgres.Config{})
		}
		check(t, err)
		m, err := migrate.NewWithInstance("iofs", source, s.Name, target)
		check(t, err)
		defer m.Close()

		check(t, m.Steps(2))
		equal(t, "the sum", s.Int(t, "SELECT sum(n) FROM t"), 7)
		failure, ok := errors.AsType[migratedb.Error](m.Up())
		if !ok {
			t.Fatal("the third migration did not fail")
		}
		wantDuplicate(t, failure.OrigErr)
		check(t, m.Force(2))
		check(t, m.Down())
		check(t, errors.Join(m.Close()))

		equal(t, "borrowed connections", s.snapshot(t).Counts.Active, 0)
		s.update(t, func(def *definition.Pool) { def.MaxActive = 1 })
		wantDefaultTimeout(t, s, s.db)
	})
}
