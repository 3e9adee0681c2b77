package dialect

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

// replyOf returns a message for each letter of kinds. Their bodies look like the headers that a wire acts on.
func replyOf(kinds string, bodySize int) (reply []byte) {
	for _, kind := range []byte(kinds) {
		reply = binary.BigEndian.AppendUint32(append(reply, kind), uint32(4+bodySize))
		reply = append(reply, strings.Repeat("tTE", bodySize)[:bodySize]...)
	}
	return reply
}

func TestAWireTakesOutOnlyTheGuardsAnswer(t *testing.T) {
	for _, c := range []struct {
		sent, seen string
		refused    bool
	}{
		{"2tTDCZ", "2DCZ", false},
		{"AN2StNTDCZTt", "AN2SNDCZTt", false},
		{"2tTEZ", "2EZ", false},
		{"2tEZ", "2EZ", true},
		{"NEZtT", "NEZtT", true},
	} {
		for _, size := range []int{0, 7, 10000} {
			for _, split := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.HalfReader, iotest.DataErrReader} {
				w := &wire{in: bufio.NewReader(split(bytes.NewReader(replyOf(c.sent, size)))), waiting: true}
				got, err := io.ReadAll(w)
				if err != nil || !bytes.Equal(got, replyOf(c.seen, size)) || w.refused != c.refused {
					t.Errorf("%s with bodies of %d: %d bytes, refused: %v, %v", c.sent, size, len(got), w.refused, err)
				}
			}
		}
	}
}
