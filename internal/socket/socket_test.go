//go:build unix

package socket

import (
	"errors"
	"io"
	"net"
	"testing"
	"time"
)

// pair returns both ends of a loopback connection.
func pair(t *testing.T) (*Conn, net.Conn) {
	t.Helper()
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer ln.Close()
	client, dialErr := net.Dial("tcp", ln.Addr().String())
	server, err := ln.Accept()
	if err := errors.Join(dialErr, err); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		client.Close()
		server.Close()
	})
	return wrap(client), server
}

func waitForSign(t *testing.T, c *Conn, want Sign) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); c.Peek() != want; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("the sign is %d, want %d", c.Peek(), want)
		}
	}
}

func TestPeekSeesWordsAndDeathAndTakesNothing(t *testing.T) {
	c, server := pair(t)
	waitForSign(t, c, Quiet)
	_, _ = server.Write([]byte("bye"))
	server.Close()
	waitForSign(t, c, Pending)
	if words, err := io.ReadAll(c); string(words) != "bye" {
		t.Errorf("read %q, %v", words, err)
	}
	waitForSign(t, c, Dead)
}

func TestFinishWaitsForTheServerToLetGo(t *testing.T) {
	c, server := pair(t)
	go func() {
		_, _ = io.Copy(io.Discard, server)
		server.Close()
	}()
	if !c.Finish(time.Minute) {
		t.Error("the server's close went unseen")
	}
}

func TestWhatWasNeverDeliveredIsDropped(t *testing.T) {
	c, server := pair(t)
	// More than the buffers hold, to a server that is not reading.
	_ = c.SetWriteDeadline(time.Now().Add(200 * time.Millisecond))
	sent, _ := c.Write(make([]byte, 32<<20))
	if c.Finish(time.Millisecond) {
		t.Error("a server that said nothing was taken to have let go")
	}
	if received, err := io.Copy(io.Discard, server); err == nil && sent > 0 {
		t.Errorf("%d of %d bytes arrived, and then an orderly end", received, sent)
	}
}
