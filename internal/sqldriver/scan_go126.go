//go:build !go1.27

package sqldriver

import "database/sql/driver"

// offer returns r, since drivers cannot scan columns themselves before Go 1.27.
func (r *rows) offer() driver.Rows { return r }
