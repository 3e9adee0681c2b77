package dialect

import (
	"bytes"
	"database/sql/driver"
	"math"
	"net"
	"strings"
	"unicode/utf8"
)

// Oracle MySQL, from 8.0.22, gives each parameter a type when it prepares a statement.
// It converts an argument to that type before it sees that the column has changed, which
// stores "007" as "7". When it prepares the statement again it keeps the types of that
// call's arguments: after one float, "ab" is read as 0. It cannot be made to refuse instead.
// So a kept statement serves only arguments of one list of kinds, none of which needs converting.
// Even those may compare differently once a column has become a date or a time, so only statementCache: always keeps any.

// argumentKind is a Go type, and anything else about a value that could make the server prepare again.
type argumentKind uint64

const (
	unkeptKind argumentKind = iota
	nullKind
	textKind
	boolKind
	signedKind
	negativeKind
	unsignedKind
)

func kindOf(value driver.Value) argumentKind {
	switch v := value.(type) {
	case nil:
		return nullKind
	case bool:
		return boolKind
	case int64:
		if v < 0 {
			return negativeKind
		}
		return signedKind
	case uint64:
		if v <= math.MaxInt64 {
			return unsignedKind
		}
	case string:
		if isOnlyText(v) {
			return textKind
		}
	}
	return unkeptKind
}

// isOnlyText reports whether s is the same in any character set, and has a letter that no number or time has.
func isOnlyText(s string) bool {
	return strings.ContainsAny(s, "abcdfghijklmnopqrsuvwxyABCDFGHIJKLMNOPQRSUVWXY") &&
		!strings.ContainsFunc(s, func(r rune) bool { return r >= utf8.RuneSelf })
}

// ArgumentKinds hashes the kinds of args. It reports false if they must go to a fresh statement.
func ArgumentKinds(args []driver.NamedValue) (hash uint64, ok bool) {
	const prime = 0x9e3779b97f4a7c15
	for _, arg := range args {
		kind := kindOf(arg.Value)
		if kind == unkeptKind {
			return 0, false
		}
		hash = (hash + uint64(kind)) * prime
	}
	return hash, true
}

// recorder notes what the driver reads after its latest write.
type recorder struct {
	net.Conn
	reply []byte
}

func (r *recorder) Write(p []byte) (int, error) {
	r.reply = r.reply[:0]
	return r.Conn.Write(p)
}

func (r *recorder) Read(p []byte) (int, error) {
	n, err := r.Conn.Read(p)
	r.reply = append(r.reply, p[:n]...)
	return n, err
}

// CanSeeParameters reports whether [Link.Unconverted] can read this connection.
func (l *Link) CanSeeParameters() bool {
	compressed := field[bool](l.Conn, "compress")
	return field[net.Conn](l.Conn, "netConn") != nil && compressed != nil && !*compressed
}

// Unconverted runs prepare, and reports whether the statement that it prepared takes args as they
// are. go-sql-driver skips the parameters' types in the server's reply, so they are read as they pass.
func (l *Link) Unconverted(args []driver.NamedValue, prepare func()) bool {
	conn := field[net.Conn](l.Conn, "netConn")
	r := &recorder{Conn: *conn}
	*conn = r
	defer func() { *conn = r.Conn }()
	prepare()

	_, rest := cutPacket(r.reply) // the statement's id and counts; a definition of each parameter follows
	for _, arg := range args {
		var definition []byte
		definition, rest = cutPacket(rest)
		if !takes(definition, kindOf(arg.Value)) {
			return false
		}
	}
	return true
}

// cutPacket returns the payload of the first packet in data, or nothing if that is not whole.
func cutPacket(data []byte) (payload, rest []byte) {
	if len(data) < 4 {
		return nil, nil
	}
	end := 4 + (int(data[0]) | int(data[1])<<8 | int(data[2])<<16)
	if end > len(data) {
		return nil, nil
	}
	return data[4:end], data[end:]
}

// The protocol's numbers for types.
var (
	integerTypes = []byte{1, 2, 3, 8, 9}
	stringTypes  = []byte{15, 249, 250, 251, 252, 253, 254}
)

// takes reads the end of a definition: a collation, a length, a type, flags, a scale and padding.
func takes(definition []byte, kind argumentKind) bool {
	const tailSize, binaryCollation = 12, 63
	if len(definition) < tailSize {
		return false
	}
	tail := definition[len(definition)-tailSize:]
	switch kind {
	case nullKind:
		return true
	case textKind:
		return bytes.IndexByte(stringTypes, tail[6]) >= 0 && (tail[0] != binaryCollation || tail[1] != 0)
	}
	return bytes.IndexByte(integerTypes, tail[6]) >= 0
}
