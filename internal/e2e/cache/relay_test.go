package cache

import (
	"io"
	"net"
	"sync/atomic"
	"testing"
)

// relay counts the times that a server has begun to answer its one client.
type relay struct {
	addr  string
	asked atomic.Bool
	turns atomic.Int64
}

type tap func()

func (f tap) Write(p []byte) (int, error) { f(); return len(p), nil }

func newRelay(t *testing.T, upstream string) *relay {
	ln := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { ln.Close() })
	r := &relay{addr: ln.Addr().String()}
	pipe := func(dst, src net.Conn, note tap) {
		defer dst.Close()
		_, _ = io.Copy(io.MultiWriter(note, dst), src)
	}
	go func() {
		for client, err := ln.Accept(); err == nil; client, err = ln.Accept() {
			server := must(net.Dial("tcp", upstream))
			go pipe(server, client, func() { r.asked.Store(true) })
			go pipe(client, server, func() {
				if r.asked.Swap(false) {
					r.turns.Add(1)
				}
			})
		}
	}()
	return r
}
