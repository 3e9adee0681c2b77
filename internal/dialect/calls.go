package dialect

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
)

// This file calls a driver through its optional interfaces, falling back as database/sql does.

// Exec returns driver.ErrSkip if the statement must be prepared.
func (l *Link) Exec(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	switch conn := l.Conn.(type) {
	case driver.ExecerContext:
		return conn.ExecContext(ctx, query, args)
	case driver.Execer: //nolint:staticcheck // old drivers have nothing else
		return positional(args, func(values []driver.Value) (driver.Result, error) { return conn.Exec(query, values) })
	}
	return nil, driver.ErrSkip
}

// Query returns driver.ErrSkip if the statement must be prepared.
func (l *Link) Query(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	switch conn := l.Conn.(type) {
	case driver.QueryerContext:
		return conn.QueryContext(ctx, query, args)
	case driver.Queryer: //nolint:staticcheck // old drivers have nothing else
		return positional(args, func(values []driver.Value) (driver.Rows, error) { return conn.Query(query, values) })
	}
	return nil, driver.ErrSkip
}

// PrepareContext prepares a statement.
func (l *Link) PrepareContext(ctx context.Context, query string) (driver.Stmt, error) {
	if conn, ok := l.Conn.(driver.ConnPrepareContext); ok {
		return conn.PrepareContext(ctx, query)
	}
	return l.Prepare(query)
}

// BeginTx starts a transaction.
func (l *Link) BeginTx(ctx context.Context, opts driver.TxOptions) (driver.Tx, error) {
	switch conn, ok := l.Conn.(driver.ConnBeginTx); {
	case ok:
		return conn.BeginTx(ctx, opts)
	case opts.Isolation != driver.IsolationLevel(sql.LevelDefault):
		return nil, errors.New("sql: driver does not support non-default isolation level")
	case opts.ReadOnly:
		return nil, errors.New("sql: driver does not support read-only transactions")
	}
	return l.Begin()
}

// Ping passes where the driver has no ping.
func (l *Link) Ping(ctx context.Context) error {
	if conn, ok := l.Conn.(driver.Pinger); ok {
		return conn.Ping(ctx)
	}
	return nil
}

// ExecStmt runs a prepared statement.
func ExecStmt(ctx context.Context, stmt driver.Stmt, args []driver.NamedValue) (driver.Result, error) {
	if stmt, ok := stmt.(driver.StmtExecContext); ok {
		return stmt.ExecContext(ctx, args)
	}
	return positional(args, stmt.Exec) //nolint:staticcheck // old drivers, and lib/pq's COPY, have nothing else
}

// QueryStmt runs a prepared query.
func QueryStmt(ctx context.Context, stmt driver.Stmt, args []driver.NamedValue) (driver.Rows, error) {
	if stmt, ok := stmt.(driver.StmtQueryContext); ok {
		return stmt.QueryContext(ctx, args)
	}
	return positional(args, stmt.Query) //nolint:staticcheck // old drivers have nothing else
}

func positional[T any](args []driver.NamedValue, call func([]driver.Value) (T, error)) (none T, _ error) {
	values := make([]driver.Value, len(args))
	for i, arg := range args {
		if arg.Name != "" {
			return none, errors.New("sql: driver does not support the use of Named Parameters")
		}
		values[i] = arg.Value
	}
	return call(values)
}

// Skipped reports whether the driver asks for the statement to be prepared.
func Skipped(err error) bool {
	return err == driver.ErrSkip //nolint:errorlint // database/sql compares by identity too
}

// Run executes the pool's own SQL.
func (l *Link) Run(ctx context.Context, statements ...string) error {
	for _, query := range statements {
		_, err := l.Exec(ctx, query, nil)
		if Skipped(err) {
			var stmt driver.Stmt
			if stmt, err = l.PrepareContext(ctx, query); err == nil {
				_, err = ExecStmt(ctx, stmt, nil)
				_ = stmt.Close()
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// row returns the first row of the pool's own query, as text.
func (l *Link) row(ctx context.Context, query string) ([]string, error) {
	rows, err := l.Query(ctx, query, nil)
	if err != nil {
		return nil, err
	}
	values := make([]driver.Value, len(rows.Columns()))
	if err := rows.Next(values); err != nil {
		_ = rows.Close()
		if errors.Is(err, io.EOF) {
			err = sql.ErrNoRows
		}
		return nil, err
	}
	texts := make([]string, len(values))
	for i, value := range values {
		if bytes, ok := value.([]byte); ok {
			value = string(bytes)
		}
		texts[i] = fmt.Sprint(value)
	}
	return texts, rows.Close()
}
