package socket

import (
	"context"
	"net"
	"sync"
	"time"
)

// Dialer serves one attempt by a driver to connect, and cuts its handshake short when the context ends.
type Dialer struct {
	mu   sync.Mutex
	conn *Conn
	stop func() bool
	over bool
}

// DialContext dials for the driver.
func (d *Dialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.over {
		return conn, nil // a cancel request
	}
	if d.conn != nil {
		d.conn.Finish(0) // the driver has moved on to another host
	}
	d.conn = wrap(conn)
	return d.conn, nil
}

// Dial is required of a lib/pq dialer, though DialContext is the one used.
func (d *Dialer) Dial(network, address string) (net.Conn, error) {
	return d.DialContext(context.Background(), network, address)
}

// DialTimeout is required of a lib/pq dialer, though DialContext is the one used.
func (d *Dialer) DialTimeout(network, address string, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	return d.DialContext(ctx, network, address)
}

// Begin ties the attempt to ctx.
func (d *Dialer) Begin(ctx context.Context) {
	d.stop = context.AfterFunc(ctx, func() {
		if conn := d.Conn(); conn != nil {
			_ = conn.Close()
		}
	})
}

// Conn returns the latest connection, or nil.
func (d *Dialer) Conn() *Conn {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.conn
}

// End ends the attempt, and returns its connection, or nil.
func (d *Dialer) End() *Conn {
	d.stop()
	d.mu.Lock()
	defer d.mu.Unlock()
	d.over = true
	return d.conn
}
