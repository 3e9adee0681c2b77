package fakedb

import (
	"context"
	"database/sql/driver"
	"io"
)

// Noop is a connector for benchmarks. Its connections do nothing, allocate
// nothing per call, and return no rows.
var Noop driver.Connector = noopConnector{}

type noopConnector struct{}

// Connect returns a distinct value each time, as a pool may key a map by connection.
func (noopConnector) Connect(context.Context) (driver.Conn, error) { return new(noopConn), nil }
func (noopConnector) Open(string) (driver.Conn, error)             { return new(noopConn), nil }
func (c noopConnector) Driver() driver.Driver                      { return c }

type noopConn struct{ _ byte }

func (*noopConn) Close() error                        { return nil }
func (*noopConn) IsValid() bool                       { return true }
func (*noopConn) Ping(context.Context) error          { return nil }
func (*noopConn) ResetSession(context.Context) error  { return nil }
func (*noopConn) Prepare(string) (driver.Stmt, error) { return noop{}, nil }
func (*noopConn) Begin() (driver.Tx, error)           { return noop{}, nil }

func (*noopConn) PrepareContext(context.Context, string) (driver.Stmt, error)  { return noop{}, nil }
func (*noopConn) BeginTx(context.Context, driver.TxOptions) (driver.Tx, error) { return noop{}, nil }

func (*noopConn) ExecContext(context.Context, string, []driver.NamedValue) (driver.Result, error) {
	return driver.ResultNoRows, nil
}

func (*noopConn) QueryContext(context.Context, string, []driver.NamedValue) (driver.Rows, error) {
	return noop{}, nil
}

// noop is a statement, a transaction and an empty result set.
type noop struct{ contextOnly }

func (noop) Close() error              { return nil }
func (noop) Commit() error             { return nil }
func (noop) Rollback() error           { return nil }
func (noop) Columns() []string         { return nil }
func (noop) Next([]driver.Value) error { return io.EOF }

func (noop) ExecContext(context.Context, []driver.NamedValue) (driver.Result, error) {
	return driver.ResultNoRows, nil
}

func (noop) QueryContext(context.Context, []driver.NamedValue) (driver.Rows, error) {
	return noop{}, nil
}
