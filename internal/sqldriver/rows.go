package sqldriver

import (
	"database/sql/driver"
	"errors"
	"io"
	"reflect"

	"github.com/goproxool/proxool/internal/pool"
	"github.com/goproxool/proxool/internal/session"
)

// rows guards the driver's rows against a connection that was released or taken
// away. It offers every optional interface, with database/sql's own defaults.
type rows struct {
	cursor  session.Cursor
	held    pool.Lease
	handle  *handle  // nil outside database/sql
	passage *passage // nil without filters
	columns []string
	count   int64
	err     error
	closed  bool
}

func (r *rows) Next(dest []driver.Value) error { return r.advance(dest, false) }

// advance is visit written out, because it runs for each row. With inPlace the row stays in the driver.
func (r *rows) advance(dest []driver.Value, inPlace bool) (err error) {
	if r.closed {
		return io.EOF
	}
	if _, err = r.held.Enter(); err != nil {
		r.err = err
		return err
	}
	returned := false
	defer func() {
		if !returned {
			r.held.Resource().(*connection).Panicked()
		}
		if !r.held.Exit(true) {
			err = r.held.Err()
		}
		if err == nil {
			r.count++
		} else if err != io.EOF { //nolint:errorlint // a driver ends its rows with exactly this
			r.err = err
		}
		if !returned && r.handle != nil {
			Release(r.held)
		}
	}()
	if inPlace {
		err = r.cursor.NextRow()
	} else {
		err = r.cursor.Next(dest)
	}
	returned = true
	return err
}

func (r *rows) Close() error {
	if r.closed {
		return nil
	}
	r.closed = true
	returned := false
	if h := r.handle; h != nil {
		h.openRows--
		defer h.after(&returned)
	}
	err := visit(r.held, func(*connection, bool) error { return r.cursor.Close() })
	if errors.Is(err, pool.ErrReclaimed) {
		r.cursor.Abandon()
	}
	if p := r.passage; p != nil {
		if p.call.Rows = r.count; r.err == nil {
			r.err = err
		}
		p.leave(r.err)
	}
	returned = true
	return err
}

// ask runs f on the driver's rows if they are still ours, and implement T.
func ask[T any](r *rows, f func(T)) {
	if inner, ok := r.cursor.Rows.(T); ok && !r.closed {
		_ = visit(r.held, func(*connection, bool) error {
			f(inner)
			return nil
		})
	}
}

// Columns outlasts the connection, because database/sql indexes it to word a Scan error.
func (r *rows) Columns() []string {
	ask(r, func(driver.Rows) { r.columns = r.cursor.Columns() })
	return r.columns
}

func (r *rows) HasNextResultSet() (has bool) {
	ask(r, func(inner driver.RowsNextResultSet) { has = inner.HasNextResultSet() })
	return has
}

func (r *rows) NextResultSet() error {
	if r.closed {
		return io.EOF
	}
	return visit(r.held, func(*connection, bool) error { return r.cursor.NextResultSet() })
}

func (r *rows) ColumnTypeScanType(i int) reflect.Type {
	t := reflect.TypeFor[any]()
	ask(r, func(inner driver.RowsColumnTypeScanType) { t = inner.ColumnTypeScanType(i) })
	return t
}

func (r *rows) ColumnTypeDatabaseTypeName(i int) (name string) {
	ask(r, func(inner driver.RowsColumnTypeDatabaseTypeName) { name = inner.ColumnTypeDatabaseTypeName(i) })
	return name
}

func (r *rows) ColumnTypeLength(i int) (length int64, ok bool) {
	ask(r, func(inner driver.RowsColumnTypeLength) { length, ok = inner.ColumnTypeLength(i) })
	return length, ok
}

func (r *rows) ColumnTypeNullable(i int) (nullable, ok bool) {
	ask(r, func(inner driver.RowsColumnTypeNullable) { nullable, ok = inner.ColumnTypeNullable(i) })
	return nullable, ok
}

func (r *rows) ColumnTypePrecisionScale(i int) (precision, scale int64, ok bool) {
	ask(r, func(inner driver.RowsColumnTypePrecisionScale) {
		precision, scale, ok = inner.ColumnTypePrecisionScale(i)
	})
	return precision, scale, ok
}
