package testbed

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// A link is one connection through a Proxy.
type link struct {
	proxy  *Proxy
	client *net.TCPConn
	ctx    context.Context // ends when the link is closed
	cancel context.CancelFunc
	silent atomic.Bool
	delay  atomic.Int64 // a time.Duration
	heard  bool         // the server has said something
}

// A packet is what one read gave: data, or the error that ends the stream.
type packet struct {
	data []byte
	err  error
	due  time.Time
}

func newLink(p *Proxy, client *net.TCPConn) *link {
	l := &link{proxy: p, client: client}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	return l
}

func (l *link) close() {
	l.cancel()
	l.client.Close()
}

// ignore reads from the client until it gives up.
func (l *link) ignore() { _, _ = io.Copy(io.Discard, l.client) }

// forward returns when both directions have ended.
func (l *link) forward(upstream string) {
	conn, err := new(net.Dialer).DialContext(l.ctx, "tcp", upstream)
	if err != nil {
		reset(l.client)
		return
	}
	server := conn.(*net.TCPConn)
	defer server.Close()
	context.AfterFunc(l.ctx, func() { server.Close() })

	var wg sync.WaitGroup
	wg.Go(func() { l.relay(l.client, server) })
	l.relay(server, l.client)
	if l.silent.Load() {
		l.close()
	}
	wg.Wait()
}

// relay delivers src's packets to dst when they are due. After a failed write it
// only returns: the other direction has yet to deliver what dst said before it died.
func (l *link) relay(dst, src *net.TCPConn) {
	packets := make(chan packet, 256)
	l.proxy.wg.Go(func() { l.read(src, packets) })
	for p := range packets {
		switch {
		case !sleep(l.ctx, time.Until(p.due)):
			return
		case l.silent.Load():
			l.proxy.dropped.Add(int64(len(p.data)))
		case errors.Is(p.err, io.EOF):
			_ = dst.CloseWrite() // the other direction notices if dst is gone
		case p.err != nil:
			reset(dst)
		case dst == l.client && l.proxy.cutReply.CompareAndSwap(true, false):
			l.close()
		default:
			if _, err := dst.Write(p.data); err != nil {
				return
			}
		}
	}
}

func (l *link) read(src *net.TCPConn, packets chan<- packet) {
	defer close(packets)
	buf := make([]byte, 32<<10)
	for {
		n, err := src.Read(buf) // a TCP read gives data or an error, never both
		if src != l.client && n > 0 && !l.heard {
			l.heard = true
			l.proxy.answered.Add(1)
		}
		due := time.Now().Add(time.Duration(l.proxy.latency.Load() + l.delay.Load()))
		select {
		case packets <- packet{bytes.Clone(buf[:n]), err, due}:
		case <-l.ctx.Done():
			return
		}
		if err != nil {
			return
		}
	}
}

// reset closes c with RST in place of FIN.
func reset(c *net.TCPConn) {
	_ = c.SetLinger(0) // fails only if c is closed already
	c.Close()
}
