package sqldriver

import (
	"runtime"
	"strings"
)

// origin is the database/sql type that a call was made on. A driver is not told,
// yet it decides whether the connection is the caller's to keep.
type origin string

const (
	fromUnknown origin = ""
	fromDB      origin = "DB"
	fromStmt    origin = "Stmt"
	fromTx      origin = "Tx"
)

// callOrigin finds the innermost exported database/sql method on the stack. It takes a microsecond or two.
func callOrigin() (origin, string) {
	var pcs [48]uintptr
	frames := runtime.CallersFrames(pcs[:runtime.Callers(3, pcs[:])])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		rest, inSQL := strings.CutPrefix(frame.Function, "database/sql.(*")
		receiver, method, _ := strings.Cut(rest, ").")
		if inSQL && isExported(receiver) && isExported(method) && !strings.Contains(method, ".") {
			return origin(receiver), method
		}
	}
	return fromUnknown, ""
}

func isExported(name string) bool { return name != "" && 'A' <= name[0] && name[0] <= 'Z' }
