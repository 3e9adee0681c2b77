package dialect

import (
	"context"
	"crypto/tls"
	"database/sql/driver"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"reflect"

	"github.com/lib/pq"

	"github.com/goproxool/proxool/internal/socket"
)

func pqConnector(name string, pooled bool, dialer *socket.Dialer) (driver.Connector, func(*Link), error) {
	cfg, err := pq.NewConfig(name)
	if err != nil {
		return nil, nil, err
	}
	// Otherwise lib/pq parses and executes in two transactions, which a pooler
	// may give to two server sessions.
	retype := pooled && !cfg.BinaryParameters
	cfg.BinaryParameters = cfg.BinaryParameters || pooled
	connector, err := pq.NewConnectorConfig(cfg)
	if err != nil {
		return nil, nil, err
	}
	connector.Dialer(dialer)
	return connector, func(l *Link) { l.Retype = retype }, nil
}

// pqInside is what lib/pq knows about a connection and does not export. Its own
// cancellation throws the connection away, so we send the request ourselves.
type pqInside struct {
	conn   net.Conn // nil if this version of lib/pq is laid out differently
	pid    int32
	key    []byte
	direct bool // TLS starts without being asked for
}

func lookInsidePQ(conn driver.Conn) pqInside {
	v := reflect.Indirect(reflect.ValueOf(conn))
	c, pid, key, cfg := v.FieldByName("c"), v.FieldByName("pid"), v.FieldByName("secretKey"), v.FieldByName("cfg")
	is := func(field reflect.Value, t reflect.Type) bool { return field.IsValid() && field.Type() == t }
	if !is(c, reflect.TypeFor[net.Conn]()) || !is(pid, reflect.TypeFor[int]()) ||
		!is(key, reflect.TypeFor[[]byte]()) || !is(cfg, reflect.TypeFor[pq.Config]()) {
		return pqInside{}
	}
	return pqInside{
		conn: *(*net.Conn)(c.Addr().UnsafePointer()), pid: int32(pid.Int()), key: key.Bytes(),
		direct: (*pq.Config)(cfg.Addr().UnsafePointer()).SSLNegotiation == pq.SSLNegotiationDirect,
	}
}

// The request codes of the PostgreSQL protocol.
const (
	cancelRequest = 1234<<16 | 5678
	sslRequest    = 1234<<16 | 5679
)

func startupPacket(code uint32, body []byte) []byte {
	packet := binary.BigEndian.AppendUint32(nil, uint32(8+len(body)))
	return append(binary.BigEndian.AppendUint32(packet, code), body...)
}

// cancel sends a CancelRequest, and waits for the server to have acted on it.
func (in pqInside) cancel(ctx context.Context, _ Sibling) error {
	address := in.conn.RemoteAddr()
	raw, err := new(net.Dialer).DialContext(ctx, address.Network(), address.String())
	if err != nil {
		return err
	}
	defer raw.Close()
	defer context.AfterFunc(ctx, func() { _ = raw.Close() })()

	conn, err := in.secure(raw)
	if err != nil {
		return err
	}
	body := append(binary.BigEndian.AppendUint32(nil, uint32(in.pid)), in.key...)
	if _, err := conn.Write(startupPacket(cancelRequest, body)); err != nil {
		return err
	}
	// The server answers by hanging up, abruptly or not.
	_, _ = io.Copy(io.Discard, raw)
	return ctx.Err()
}

// secure starts TLS if the session has it, trusting only the certificate that the session accepted.
func (in pqInside) secure(conn net.Conn) (net.Conn, error) {
	session, ok := in.conn.(*tls.Conn)
	if !ok {
		return conn, nil
	}
	if !in.direct {
		var answer [1]byte
		if _, err := conn.Write(startupPacket(sslRequest, nil)); err != nil {
			return nil, err
		}
		if _, err := io.ReadFull(conn, answer[:]); err != nil || answer[0] != 'S' {
			return nil, errors.Join(pq.ErrSSLNotSupported, err)
		}
	}
	known := session.ConnectionState()
	return tls.Client(conn, &tls.Config{
		ServerName:         known.ServerName,
		NextProtos:         []string{"postgresql"},
		InsecureSkipVerify: true, // VerifyConnection is stricter
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(known.PeerCertificates) == 0 || !state.PeerCertificates[0].Equal(known.PeerCertificates[0]) {
				return ErrOtherServer
			}
			return nil
		},
	}), nil
}
