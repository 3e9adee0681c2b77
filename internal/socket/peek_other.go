//go:build !unix

package socket

import "syscall"

type peeker struct{}

func (*peeker) watch(syscall.RawConn) {}

// Peek cannot look without waiting on this system, which leaves dead connections to the tests.
func (*peeker) Peek() Sign { return Quiet }
