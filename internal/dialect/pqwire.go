package dialect

import (
	"bufio"
	"encoding/binary"
	"net"
)

// wire stands between lib/pq and its connection, above any TLS. When armed, it
// adds a Describe between the Bind and the Execute that lib/pq sends next, and
// takes the answer out of the reply. lib/pq has no way to send both in one round trip.
type wire struct {
	net.Conn
	in     *bufio.Reader // the connection's bytes
	theirs *bufio.Reader // what lib/pq reads
	out    []byte

	describe []byte // to go into the next write
	waiting  bool   // for the answer to it
	passing  int    // bytes left of a message that is lib/pq's
	refused  bool   // an error came before the answer, so the server skipped the Execute
}

// The messages that a wire acts on. Each is its type, and then its length and body.
const (
	msgDescribe       = 'D'
	msgError          = 'E'
	msgParameterTypes = 't'
	msgRowDescription = 'T'
	headerSize        = 5
)

// maxScratch keeps one large argument from holding memory for good.
const maxScratch = 8 << 10

// CanGuard reports whether [Link.Guard] knows its way about this version of lib/pq.
func (l *Link) CanGuard() bool {
	return field[net.Conn](l.Conn, "c") != nil && field[*bufio.Reader](l.Conn, "buf") != nil
}

// wire returns the link's wire, putting it in place on first use.
func (l *Link) wire() *wire {
	conn, buf := field[net.Conn](l.Conn, "c"), field[*bufio.Reader](l.Conn, "buf")
	w, ok := (*conn).(*wire)
	if !ok {
		w = &wire{Conn: *conn, in: *buf}
		w.theirs = bufio.NewReader(w)
		*conn, *buf = w, w.theirs
	}
	return w
}

func describeMessage(statement string) []byte {
	body := "S" + statement + "\x00"
	return append(binary.BigEndian.AppendUint32([]byte{msgDescribe}, uint32(4+len(body))), body...)
}

func messageSize(header []byte) int { return 1 + int(binary.BigEndian.Uint32(header[1:])) }

func (w *wire) Write(p []byte) (int, error) {
	if w.describe == nil {
		return w.Conn.Write(p)
	}
	bind := messageSize(p)
	out := append(append(append(w.out[:0], p[:bind]...), w.describe...), p[bind:]...)
	if cap(out) <= maxScratch {
		w.out = out
	}
	w.describe, w.waiting = nil, true
	n, err := w.Conn.Write(out)
	return min(n, len(p)), err
}

func (w *wire) Read(p []byte) (int, error) {
	for w.waiting && w.passing == 0 {
		header, err := w.in.Peek(headerSize)
		if err != nil {
			return 0, err
		}
		switch kind, size := header[0], messageSize(header); kind {
		case msgParameterTypes, msgRowDescription:
			w.waiting = kind != msgRowDescription
			if _, err := w.in.Discard(size); err != nil {
				return 0, err
			}
		case msgError:
			w.waiting, w.refused = false, true
		default:
			w.passing = size
		}
	}
	if w.passing == 0 {
		return w.in.Read(p)
	}
	n, err := w.in.Read(p[:min(len(p), w.passing)])
	w.passing -= n
	return n, err
}
