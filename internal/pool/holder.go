package pool

import (
	"fmt"
	"runtime"
	"strings"
	"time"

	"github.com/goproxool/proxool/listeners"
)

const module = "github.com/goproxool/proxool/"

// heldSince returns when the borrow in state began.
func (c *conn) heldSince(state uint64) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tracedUse == uses(state) {
		return c.lentAt
	}
	return time.Duration(c.tick.Load())
}

// holder describes the borrow in state. It is slow, so not for use under the pool's lock.
func (c *conn) holder(state uint64) listeners.Holder {
	h := listeners.Holder{ConnID: c.id, Held: c.pool.clock.Now() - c.heldSince(state)}
	if state&touched != 0 {
		h.SQL = c.resource.Activity()
	}
	c.mu.Lock()
	stack, depth, known := c.stack, c.depth, c.tracedUse == uses(state)
	c.mu.Unlock()
	if !known || depth == 0 {
		return h
	}
	frames := runtime.CallersFrames(stack[:depth])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if strings.HasPrefix(frame.Function, "runtime.") || len(h.Stack) == 0 && isPlumbing(frame) {
			continue
		}
		h.Stack = append(h.Stack, fmt.Sprintf("%s (%s:%d)", frame.Function, frame.File, frame.Line))
	}
	if len(h.Stack) > 0 {
		h.Site = h.Stack[0]
	}
	return h
}

// isPlumbing reports whether a frame only passes on somebody else's call.
func isPlumbing(frame runtime.Frame) bool {
	for _, prefix := range [...]string{"database/sql.", module + "internal/pool.", module + "internal/sqldriver.", module + "manager."} {
		if strings.HasPrefix(frame.Function, prefix) {
			return !strings.HasSuffix(frame.File, "_test.go")
		}
	}
	return false
}
