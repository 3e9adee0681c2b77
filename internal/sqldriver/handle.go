package sqldriver

import (
	"context"
	"database/sql/driver"
	"fmt"

	"github.com/goproxool/proxool/internal/pool"
)

// handle is the driver.Conn that database/sql pools. It holds a real connection
// only from its first call until database/sql releases it.
type handle struct {
	connector *connector
	lease     Lease
	holding   bool // even if the connection was lost: then calls fail until release
	brief     bool // we may never hear of the release, but know that it comes with the end of this work
	pinned    bool // held for a sql.Conn whose Close we may not hear of
	inTx      bool
	openRows  int
}

// borrow makes sure that the handle holds a connection. s is the statement being run, or nil.
func (h *handle) borrow(ctx context.Context, s *stmt) error {
	if h.holding {
		return nil
	}
	held, err := h.connector.lender.Lend(ctx)
	if err != nil {
		return h.connector.driver.explain(err)
	}
	h.lease.Held, h.holding = held, true
	if h.connector.hearing.Load() != heard {
		h.foreseeRelease(s)
	}
	return nil
}

// after is deferred by each call. database/sql releases nothing after a panic, so we must.
func (h *handle) after(returned *bool) {
	switch {
	case !*returned:
		Release(h.lease.Held)
	case h.brief && !h.inTx && h.openRows == 0:
		h.release()
	case h.lease.Held == pool.Lease{}:
		h.release() // its connection was dead and no other could be had; nothing has run, so it may try again
	}
}

func (h *handle) release() {
	if !h.holding {
		return
	}
	if h.pinned {
		h.connector.driver.pins.Delete(h)
	}
	held := h.lease.Held
	*h = handle{connector: h.connector, lease: Lease{Lender: h.lease.Lender}}
	Release(held)
}

// do runs one call on the handle's connection.
func do[T any](ctx context.Context, h *handle, s *stmt, call func() (T, error)) (result T, err error) {
	if err := h.borrow(ctx, s); err != nil {
		return result, err
	}
	returned := false
	defer h.after(&returned)
	result, err = call()
	returned = true
	return result, err
}

// IsValid is how database/sql tells a driver that it has released a connection.
func (h *handle) IsValid() bool {
	if h.connector.hearing.Load() == unheard {
		h.connector.hearing.CompareAndSwap(unheard, heard)
	}
	h.release()
	return true
}

// ResetSession comes before the handle's next use, and finds a connection only if IsValid was hidden.
func (h *handle) ResetSession(context.Context) error {
	if c, ok := h.lease.Held.Resource().(*connection); ok {
		h.connector.hearing.Store(hidden)
		c.source.warn(warnWrapper, wrapperAdvice)
	}
	h.release()
	return nil
}

func (h *handle) Close() error {
	h.release()
	return nil
}

// CheckNamedValue leaves arguments as they are until we know which driver they are for.
func (*handle) CheckNamedValue(*driver.NamedValue) error { return nil }

func (h *handle) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	return h.exec(ctx, &Request{SQL: query, Args: args, handle: h})
}

func (h *handle) exec(ctx context.Context, r *Request) (driver.Result, error) {
	return do(ctx, h, r.stmt, func() (driver.Result, error) { return h.lease.Exec(ctx, r) })
}

func (h *handle) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	return h.query(ctx, &Request{SQL: query, Args: args, handle: h})
}

func (h *handle) query(ctx context.Context, r *Request) (driver.Rows, error) {
	return do(ctx, h, r.stmt, func() (driver.Rows, error) {
		opened, err := h.lease.Query(ctx, r)
		if err != nil {
			return nil, err
		}
		h.openRows++
		return opened.(*rows).offer(), nil
	})
}

func (h *handle) Ping(ctx context.Context) error {
	_, err := do(ctx, h, nil, func() (struct{}, error) { return struct{}{}, h.lease.Ping(ctx) })
	return err
}

func (h *handle) Begin() (driver.Tx, error) {
	return h.BeginTx(context.Background(), driver.TxOptions{})
}

func (h *handle) BeginTx(ctx context.Context, opts driver.TxOptions) (driver.Tx, error) {
	return do(ctx, h, nil, func() (driver.Tx, error) {
		t, err := h.lease.begin(ctx, opts)
		if err != nil {
			return nil, err
		}
		t.handle, h.inTx = h, true
		return t, nil
	})
}

// Raw hands f the driver's own connection behind conn, which is what sql.Conn.Raw gave.
func Raw(ctx context.Context, conn any, f func(driver.Conn) error) error {
	for {
		switch c := conn.(type) {
		case *handle:
			_, err := do(ctx, c, nil, func() (struct{}, error) { return struct{}{}, c.lease.Raw(ctx, f) })
			return err
		case interface{ Raw() driver.Conn }: // the tracing wrappers
			conn = c.Raw()
		default:
			return fmt.Errorf("proxool: a %T is not a proxool connection", conn)
		}
	}
}
