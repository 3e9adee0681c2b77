//go:build unix

package socket

import (
	"errors"
	"syscall"
)

// peeker keeps its callback and buffer, so that a peek allocates nothing.
type peeker struct {
	raw  syscall.RawConn
	look func(fd uintptr)
	buf  [1]byte
	sign Sign
}

func (p *peeker) watch(raw syscall.RawConn) {
	p.raw = raw
	p.look = func(fd uintptr) {
		// Go's sockets never block.
		switch n, _, err := syscall.Recvfrom(int(fd), p.buf[:], syscall.MSG_PEEK); {
		case errors.Is(err, syscall.EAGAIN), errors.Is(err, syscall.EINTR):
			p.sign = Quiet
		case n > 0:
			p.sign = Pending
		default:
			p.sign = Dead
		}
	}
}

// Peek looks at an idle socket without waiting or taking anything from it.
func (p *peeker) Peek() Sign {
	if p.raw == nil {
		return Quiet
	}
	if p.raw.Control(p.look) != nil {
		return Dead
	}
	return p.sign
}
