package testbed

import (
	"context"
	"database/sql"
	"testing"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/manager"
)

// Alias is the alias under which [OpenPool] registers a pool.
const Alias = "db"

// OpenPool registers def with a manager of its own, and opens it. The test fails
// if a connection is still borrowed when it ends.
func OpenPool(t testing.TB, def definition.Pool) (*manager.ConnectionPoolManager, *sql.DB) {
	t.Helper()
	m := manager.New()
	def.Alias = Alias
	check(t, m.Register(def))
	db, err := m.Open(Alias)
	check(t, err)
	t.Cleanup(func() {
		db.Close()
		ctx, cancel := context.WithTimeout(context.Background(), patience/4)
		defer cancel()
		check(t, m.Shutdown(ctx))
	})
	return m, db
}
