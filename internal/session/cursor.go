package session

import (
	"database/sql/driver"
	"io"
	"slices"
)

// Cursor is a query's open rows. Its call lasts until it is closed.
type Cursor struct {
	// Rows is the driver's own, for asking about columns.
	Rows driver.Rows

	session *Session
	call    call
	stmt    *kept
	err     error // that ended the call early
	closed  bool
}

// Columns names the columns. lib/pq would hand out a kept statement's own slice, which callers edit.
func (c *Cursor) Columns() []string {
	if c.stmt != nil && c.session.link.Fragile {
		return slices.Clone(c.Rows.Columns())
	}
	return c.Rows.Columns()
}

// Next reads a row.
func (c *Cursor) Next(dest []driver.Value) error {
	if c.err != nil {
		return c.err
	}
	c.session.inDriver = true
	return c.after(c.Rows.Next(dest))
}

// NextRow moves to a row, for a driver that scans columns itself.
func (c *Cursor) NextRow() error {
	if c.err != nil {
		return c.err
	}
	c.session.inDriver = true
	return c.after(c.Rows.(interface{ NextRow() error }).NextRow())
}

// NextResultSet moves to the next result set.
func (c *Cursor) NextResultSet() error {
	rows, ok := c.Rows.(driver.RowsNextResultSet)
	if !ok {
		return io.EOF
	}
	if c.err != nil {
		return c.err
	}
	c.session.inDriver = true
	return c.after(rows.NextResultSet())
}

func (c *Cursor) after(err error) error {
	s := c.session
	s.inDriver = false
	if err != nil && err != io.EOF { //nolint:errorlint // a driver ends its rows with exactly this
		c.err = s.judge(&c.call, err)
		return c.err
	}
	// MySQL may answer a cancelled query with a row that it made up.
	if w := c.call.watch; w != nil && s.link.CancelUnclear && w.sent.Load() {
		w.mu.Lock()
		defer w.mu.Unlock()
		return w.cause
	}
	return err
}

// Close reads past the remaining rows, and ends the call.
func (c *Cursor) Close() error {
	s := c.session
	if c.closed {
		return nil
	}
	s.inDriver = true
	err := c.closeDriver()
	s.cursors = slices.DeleteFunc(s.cursors, func(other *Cursor) bool { return other == c })
	if c.err != nil {
		s.inDriver = false
		c.call.release()
		return nil
	}
	return s.end(&c.call, err)
}

func (c *Cursor) closeDriver() error {
	if c.closed {
		return nil
	}
	c.closed = true
	err := c.Rows.Close()
	if k := c.stmt; k != nil {
		if k.busy = false; k.dropped {
			_ = k.stmt.Close()
		}
	}
	return err
}

// Abandon is Close for a borrower whose connection was taken away.
func (c *Cursor) Abandon() {
	c.call.release()
	if s := c.session; s.link.Socket != nil && s.orphans.Add(1) == 2 {
		s.closeDriver()
	}
}
