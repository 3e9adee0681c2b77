package sqldriver

import (
	"context"
	"database/sql/driver"

	"github.com/goproxool/proxool/internal/pool"
	"github.com/goproxool/proxool/internal/session"
	"github.com/goproxool/proxool/internal/sqltext"
)

// stmt belongs to a handle, and runs on whichever connection that holds. Each
// connection keeps its own prepared statement for it.
type stmt struct {
	handle   *handle
	sql      string
	prepared session.Prepared
	onDB     bool // prepared on the sql.DB, so each run is a borrow of its own

	text       *sqltext.Text
	preparedOn pool.Lease
}

func (h *handle) Prepare(query string) (driver.Stmt, error) {
	return h.PrepareContext(context.Background(), query)
}

func (h *handle) PrepareContext(ctx context.Context, query string) (driver.Stmt, error) {
	from, method := callOrigin()
	s := &stmt{handle: h, sql: query, onDB: from == fromDB || from == fromStmt || from == fromTx && method == "StmtContext"}
	// database/sql prepares a DB's statement again on every handle, which is not the program asking again.
	if s.onDB && from != fromDB {
		var known bool
		if s.prepared, known = h.connector.recall(query); known {
			return s, nil
		}
	}
	return do(ctx, h, s, func() (driver.Stmt, error) {
		if err := h.lease.prepare(ctx, s); err != nil {
			return nil, err
		}
		if s.onDB && !s.text.Has(sqltext.Copy) {
			h.connector.remember(query, s.prepared)
		}
		return s, nil
	})
}

// Close does I/O only in the borrow that prepared the statement. At other times
// database/sql may hold a lock that every caller needs.
func (s *stmt) Close() error {
	if h := s.handle; !h.holding || h.lease.Held != s.preparedOn {
		return nil
	}
	return visit(s.preparedOn, func(c *connection, _ bool) error { return c.Unprepare(s.text, s.prepared) })
}

// NumInput leaves the count to the session, which checks it after the driver has removed its options.
func (*stmt) NumInput() int { return -1 }

func (s *stmt) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	return s.handle.exec(ctx, &Request{SQL: s.sql, Args: args, stmt: s, handle: s.handle})
}

func (s *stmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	return s.handle.query(ctx, &Request{SQL: s.sql, Args: args, stmt: s, handle: s.handle})
}

func (s *stmt) Exec(args []driver.Value) (driver.Result, error) {
	return s.ExecContext(context.Background(), Named(args))
}

func (s *stmt) Query(args []driver.Value) (driver.Rows, error) {
	return s.QueryContext(context.Background(), Named(args))
}
