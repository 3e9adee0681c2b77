package dialect

import (
	"context"
	"crypto/tls"
	"database/sql/driver"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"time"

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
	cfg    *pq.Config // with the one host that was connected to
	dialer pq.Dialer
}

func lookInsidePQ(conn driver.Conn) pqInside {
	c, pid, key := field[net.Conn](conn, "c"), field[int](conn, "pid"), field[[]byte](conn, "secretKey")
	cfg, dialer := field[pq.Config](conn, "cfg"), field[pq.Dialer](conn, "dialer")
	if c == nil || pid == nil || key == nil || cfg == nil || dialer == nil {
		return pqInside{}
	}
	return pqInside{conn: *c, pid: int32(*pid), key: *key, cfg: cfg, dialer: *dialer}
}

// redial opens another connection to the session's server, by the way that the session took.
func (in pqInside) redial(ctx context.Context) (net.Conn, error) {
	port := strconv.Itoa(int(in.cfg.Port))
	network, address := "tcp", net.JoinHostPort(in.cfg.Host, port)
	_, ours := in.dialer.(*socket.Dialer)
	switch {
	case in.cfg.Hostaddr.IsValid():
		address = net.JoinHostPort(in.cfg.Hostaddr.String(), port)
	case filepath.IsAbs(in.cfg.Host) || strings.HasPrefix(in.cfg.Host, "@"):
		network, address = "unix", filepath.Join(in.cfg.Host, ".s.PGSQL."+port)
	case ours || reflect.TypeOf(in.dialer).PkgPath() == reflect.TypeFor[pq.Config]().PkgPath():
		address = in.conn.RemoteAddr().String() // the name may lead elsewhere by now
	}
	if dialer, ok := in.dialer.(pq.DialerContext); ok {
		return dialer.DialContext(ctx, network, address)
	}
	deadline, _ := ctx.Deadline() // a cancellation always has one
	return in.dialer.DialTimeout(network, address, time.Until(deadline))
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
	raw, err := in.redial(ctx)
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
	if !ok || in.cfg.SSLMode == pq.SSLModeDisable { // then any TLS is the dialer's own
		return conn, nil
	}
	if in.cfg.SSLNegotiation != pq.SSLNegotiationDirect {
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
