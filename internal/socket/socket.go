// Package socket gives the pool a hold on the network connection under a driver:
// to see that it has died, to cut it from another goroutine, to know whether a
// call sent anything, and to wait until the server has really let go of it.
package socket

import (
	"crypto/tls"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// greetingSize is enough for a MySQL server's version and connection id.
const greetingSize = 128

// Conn is a net.Conn whose Close only stops its use. [Conn.Finish] frees it.
type Conn struct {
	net.Conn
	peeker
	adopted  bool // the driver uses the bare connection, not this wrapper
	writes   atomic.Uint64
	greeting []byte

	mu     sync.Mutex // orders Close against the driver's deadlines
	closed atomic.Bool
}

// Adopt wraps a connection that a driver dialled by itself.
func Adopt(conn net.Conn) *Conn {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	c := wrap(conn)
	c.adopted = true
	return c
}

func wrap(conn net.Conn) *Conn {
	c := &Conn{Conn: conn}
	if sys, ok := conn.(syscall.Conn); ok {
		if raw, err := sys.SyscallConn(); err == nil {
			c.watch(raw)
		}
	}
	return c
}

// Adopted reports whether the driver's traffic goes past this wrapper unseen.
func (c *Conn) Adopted() bool { return c.adopted }

// Writes counts the writes that sent anything.
func (c *Conn) Writes() uint64 { return c.writes.Load() }

// Greeting returns the first bytes that the server sent.
func (c *Conn) Greeting() []byte { return c.greeting }

// Closed reports whether Close has been called.
func (c *Conn) Closed() bool { return c.closed.Load() }

func (c *Conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if room := greetingSize - len(c.greeting); room > 0 {
		c.greeting = append(c.greeting, p[:min(n, room)]...)
	}
	return n, err
}

func (c *Conn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	if n > 0 {
		c.writes.Add(1)
	}
	return n, err
}

// Close fails present and future reads and writes, and tells the server so. It
// is safe while the driver is in a call, as the driver's own Close is not.
func (c *Conn) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed.Swap(true) {
		return nil
	}
	half, ok := c.Conn.(interface{ CloseWrite() error })
	if !ok || c.adopted {
		return c.reset()
	}
	_ = c.Conn.SetDeadline(time.Unix(1, 0))
	return half.CloseWrite()
}

// Finish frees the connection, after waiting up to linger for the server to
// close its side, which it does when the session is over. It reports whether
// the server did. The driver must be done with the connection.
func (c *Conn) Finish(linger time.Duration) (acknowledged bool) {
	_ = c.Close()
	if linger > 0 && c.Conn.SetReadDeadline(time.Now().Add(linger)) == nil {
		if _, err := io.Copy(io.Discard, c.Conn); err == nil {
			_ = c.Conn.Close()
			return true
		}
	}
	_ = c.reset()
	return false
}

// reset drops what has not been delivered. After a plain close the system goes on
// trying, and a statement could run minutes after its caller gave up.
func (c *Conn) reset() error {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0) // fails only if it is closed already
	}
	return c.Conn.Close()
}

// SetDeadline implements net.Conn.
func (c *Conn) SetDeadline(t time.Time) error { return c.setDeadline(c.Conn.SetDeadline, t) }

// SetReadDeadline implements net.Conn.
func (c *Conn) SetReadDeadline(t time.Time) error { return c.setDeadline(c.Conn.SetReadDeadline, t) }

// SetWriteDeadline implements net.Conn.
func (c *Conn) SetWriteDeadline(t time.Time) error { return c.setDeadline(c.Conn.SetWriteDeadline, t) }

func (c *Conn) setDeadline(set func(time.Time) error, t time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed.Load() {
		return net.ErrClosed
	}
	return set(t)
}

// Sign is what an idle socket shows.
type Sign uint8

// The signs.
const (
	Quiet   Sign = iota // as it should be
	Pending             // the server has said something: a notification, or its last words
	Dead
)
