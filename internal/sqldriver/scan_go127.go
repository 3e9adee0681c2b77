//go:build go1.27

package sqldriver

import "database/sql/driver"

// offer returns r as a column scanner if the driver's rows are one. That is how
// pgx scans into slices and its own types.
func (r *rows) offer() driver.Rows {
	if _, ok := r.cursor.Rows.(driver.RowsColumnScanner); ok {
		return scanningRows{r}
	}
	return r
}

// scanningRows is one pointer, so it goes into an interface without an allocation.
type scanningRows struct{ *rows }

func (r scanningRows) NextRow() error { return r.advance(nil, true) }

func (r scanningRows) ScanColumn(ctx driver.ScanContext, i int, dest any) (err error) {
	if _, err := r.held.Enter(); err != nil {
		return err
	}
	defer func() {
		if !r.held.Exit(true) {
			err = r.held.Err()
		}
	}()
	return r.cursor.Rows.(driver.RowsColumnScanner).ScanColumn(ctx, i, dest)
}
