package testbed

import (
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"time"
)

// rig is a proxy whose both ends the test holds.
type rig struct {
	*Proxy
	t        *testing.T
	upstream net.Listener
}

func newRig(t *testing.T) rig {
	ln, err := listen()
	check(t, err)
	t.Cleanup(func() { ln.Close() })
	return rig{NewProxy(t, ln.Addr().String()), t, ln}
}

func (r rig) keep(conn net.Conn, err error) *net.TCPConn {
	r.t.Helper()
	check(r.t, err)
	r.t.Cleanup(func() { conn.Close() })
	return conn.(*net.TCPConn)
}

func (r rig) connect() (client, server *net.TCPConn) {
	r.t.Helper()
	return r.keep(net.Dial("tcp", r.Addr)), r.keep(r.upstream.Accept())
}

// expect reads a byte from c, and fails unless the read ends with want.
func (r rig) expect(c net.Conn, want error) {
	r.t.Helper()
	limit := patience
	if errors.Is(want, os.ErrDeadlineExceeded) {
		limit = 50 * time.Millisecond
	}
	check(r.t, c.SetReadDeadline(time.Now().Add(limit)))
	if _, err := c.Read(make([]byte, 1)); !errors.Is(err, want) {
		r.t.Fatalf("read gave %v, want %v", err, want)
	}
}

func (r rig) send(from, to net.Conn, want error) {
	r.t.Helper()
	_, err := from.Write([]byte{1})
	check(r.t, err)
	r.expect(to, want)
}

func (r rig) waitOpen(n int) {
	r.t.Helper()
	Eventually(r.t, patience, "the count of open connections", func() bool { return r.Open() == n })
}

func TestProxyPassesHalfCloseAndReset(t *testing.T) {
	r := newRig(t)
	client, server := r.connect()
	check(t, client.CloseWrite())
	r.expect(server, io.EOF)
	r.send(server, client, nil)
	r.waitOpen(1)
	server.Close()
	r.expect(client, io.EOF)
	r.waitOpen(0)

	client, server = r.connect()
	reset(server)
	r.expect(client, syscall.ECONNRESET)
	r.waitOpen(0)
}

func TestProxyOutages(t *testing.T) {
	r := newRig(t)
	oldClient, oldServer := r.connect()

	r.Refuse()
	if _, err := net.Dial("tcp", r.Addr); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Fatalf("dial gave %v", err)
	}
	r.Reject()
	if conn, err := net.Dial("tcp", r.Addr); !errors.Is(err, syscall.ECONNRESET) {
		r.expect(r.keep(conn, err), syscall.ECONNRESET)
	}
	r.Hang()
	hung := r.keep(net.Dial("tcp", r.Addr))
	r.waitOpen(2)
	r.Recover()
	r.expect(hung, os.ErrDeadlineExceeded)
	hung.Close()
	r.waitOpen(1)

	next := newRig(t)
	r.upstream = next.upstream
	r.SetUpstream(next.upstream.Addr().String())
	client, server := r.connect()
	r.send(client, server, nil)
	r.send(oldClient, oldServer, nil)
	if n := r.Accepted(); n != 4 {
		t.Errorf("accepted %d", n)
	}
}

func TestProxySilencesOnlyExistingConnections(t *testing.T) {
	r := newRig(t)
	oldClient, oldServer := r.connect()
	r.Silence()
	r.send(oldClient, oldServer, os.ErrDeadlineExceeded)
	oldServer.Close()
	r.expect(oldClient, os.ErrDeadlineExceeded)
	client, server := r.connect()
	r.send(client, server, nil)
	oldClient.Close()
	r.waitOpen(1)
}

func TestProxyCuts(t *testing.T) {
	r := newRig(t)
	client, server := r.connect()
	r.CutNextReply()
	r.send(client, server, nil)
	r.send(server, client, io.EOF)

	client, server = r.connect()
	r.send(client, server, nil)
	if n := r.CutAll(); n != 1 {
		t.Errorf("cut %d", n)
	}
	r.expect(client, io.EOF)
	r.expect(server, io.EOF)

	client, server = r.connect()
	r.send(client, server, nil)
	stop := r.CutAtRandom(1, time.Millisecond)
	r.expect(client, io.EOF)
	if n := stop(); n != 1 {
		t.Errorf("cut %d at random", n)
	}
}

func TestProxyDelays(t *testing.T) {
	const d = 20 * time.Millisecond
	r := newRig(t)
	r.SetDialDelay(d)
	r.SetLatency(d)
	start := time.Now()
	client, server := r.connect()
	r.send(client, server, nil)
	r.send(server, client, nil)
	if took := time.Since(start); took < 3*d {
		t.Errorf("a dial and a round trip took %v", took)
	}
}

func TestProxyCarriesThePlainDrivers(t *testing.T) {
	Each(t, func(t *testing.T, db *Database) {
		p := NewProxy(t, db.Addr)
		plain := db.Via(p.Addr).WithTLS().Open(t)
		if got := scan[string](t, plain, "SELECT repeat('x', 1000000)"); len(got) != 1000000 || p.Accepted() != 1 {
			t.Errorf("%d bytes over %d connections", len(got), p.Accepted())
		}
		plain.Close()
		db.WaitSessions(t, 0)
	})
}
