// Package facade is the way in to proxool: database connection pools, each
// known by an alias, behind one process-wide manager.
//
// Importing it registers the database/sql driver "proxool", and the PostgreSQL
// and MySQL drivers that it dials with:
//
//	err := facade.Load("pools.yaml") // or set PROXOOL_CONFIG
//	db, err := sql.Open("proxool", "proxool.orders")
//	...
//	err = facade.Shutdown(ctx)
//
// A DSN is "proxool.ALIAS", just "ALIAS", or "proxool.ALIAS:DRIVER:URL" to define
// the pool on first use. A pool starts when it is first used, and any number of
// [sql.DB] values can share it.
//
// Each function here but [Raw] calls the method of the same name on [manager.Instance],
// whose documentation has the details. All are safe for concurrent use.
package facade

import (
	"context"
	"database/sql"
	"database/sql/driver"

	"github.com/goproxool/proxool/internal/sqldriver"
	"github.com/goproxool/proxool/manager"
)

func init() { sql.Register("proxool", manager.Instance().Driver()) }

// Open is sql.Open("proxool", dsn) with database/sql's own limits set to suit, and an error now if
// the alias is unknown.
func Open(dsn string) (*sql.DB, error) {
	return manager.Instance().Open(dsn)
}

// Connector returns a connector for [sql.OpenDB] and for tracing wrappers.
func Connector(dsn string) (driver.Connector, error) {
	return manager.Instance().Connector(dsn)
}

// Pool returns a pool to borrow from directly, without database/sql.
func Pool(alias string) (*manager.Pool, error) {
	return manager.Instance().Pool(alias)
}

// DriverName returns the name of a pool's real driver, such as "postgres", for libraries that
// choose a dialect by it.
func DriverName(alias string) (string, error) {
	return manager.Instance().DriverName(alias)
}

// Start starts a pool ahead of its first use, and waits until it has connected.
func Start(ctx context.Context, alias string) error {
	return manager.Instance().Start(ctx, alias)
}

// Shutdown closes every pool. It drains until ctx ends, then forces, which a [*ForcedError]
// reports.
func Shutdown(ctx context.Context) error {
	return manager.Instance().Shutdown(ctx)
}

// Raw is [sql.Conn.Raw] reaching through to the real driver's connection, for a
// conn of any manager. f must not keep or close it. The session is reset when conn is closed.
func Raw(ctx context.Context, conn *sql.Conn, f func(driver.Conn) error) error {
	return conn.Raw(func(handle any) error { return sqldriver.Raw(ctx, handle, f) })
}
