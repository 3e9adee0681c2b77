package facade_test

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/facade"
)

func TestTheEnvironmentNamesTheFiles(t *testing.T) {
	t.Cleanup(func() { check(facade.Shutdown(context.Background())) })
	first, second := filepath.Join(t.TempDir(), "a.yaml"), filepath.Join(t.TempDir(), "b.yaml")
	t.Setenv("PROXOOL_CONFIG", first+string(filepath.ListSeparator)+second)
	check(os.WriteFile(first, []byte(`pools: {a: {url: "sqlite::memory:"}}`), 0o600))
	if _, err := sql.Open("proxool", "proxool.a"); !errors.Is(err, os.ErrNotExist) {
		t.Fatalf("with a file missing: %v", err)
	}

	check(os.WriteFile(second, []byte(`pools: {b: {url: "sqlite::memory:"}}`), 0o600))
	db, err := sql.Open("proxool", "proxool.b")
	check(err)
	defer db.Close()
	check(db.Ping())
	if got := facade.Aliases(); !slices.Equal(got, []string{"a", "b"}) {
		t.Errorf("aliases: %v", got)
	}
}

func TestReadingDoesNotWaitForAChangeOfDefinition(t *testing.T) {
	t.Cleanup(func() { check(facade.Shutdown(context.Background())) })
	check(facade.Register(definition.Pool{Alias: "a", URL: "sqlite::memory:"}))
	check(facade.Update("a", func(*definition.Pool) {
		if _, err := facade.Snapshot("a"); err != nil {
			t.Error(err)
		}
	}))
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
