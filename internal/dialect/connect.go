package dialect

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/goproxool/proxool/internal/dsn"
	"github.com/goproxool/proxool/internal/socket"
)

// Source opens connections with one driver.
type Source struct {
	// Connector, if set, stands for Driver and every DSN.
	Connector driver.Connector
	Driver    string
	// Pooled is true behind a transaction pooler.
	Pooled bool

	mu         sync.Mutex
	connectors map[string]driver.Connector // by DSN, for drivers whose connectors hold resources
}

// BadDSN is a DSN that the driver cannot read.
type BadDSN struct{ error }

// Unwrap returns the driver's error.
func (e BadDSN) Unwrap() error { return e.error }

// failedLinger lets a server stop counting an abandoned login before its slot is dialled again.
const failedLinger = 50 * time.Millisecond

// Connect opens a connection.
func (s *Source) Connect(ctx context.Context, name string) (*Link, error) {
	var dialer socket.Dialer
	connector, tune, err := s.connector(name, &dialer)
	if err != nil {
		return nil, BadDSN{err}
	}
	dialer.Begin(ctx)
	conn, err := connector.Connect(ctx)
	sock := dialer.End()
	if err != nil {
		if sock != nil {
			sock.Finish(failedLinger)
			if ctx.Err() == nil && isHangUp(err) {
				err = fmt.Errorf("proxool: %v hung up during the handshake: %w", sock.RemoteAddr(), err)
			}
		}
		return nil, err
	}
	l := newLink(conn, sock)
	if tune != nil {
		tune(l)
	}
	return l, nil
}

// isHangUp knows the drivers' words for an early end of the stream, none of which says what happened.
func isHangUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, driver.ErrBadConn) || errors.Is(err, mysql.ErrInvalidConn)
}

// connector also returns a function that notes on a link what its DSN implies, or nil.
func (s *Source) connector(name string, dialer *socket.Dialer) (driver.Connector, func(*Link), error) {
	switch {
	case s.Connector != nil:
		return s.Connector, nil, nil
	case s.Driver == dsn.Postgres:
		return pqConnector(name, s.Pooled, dialer)
	case s.Driver == dsn.MySQL:
		return mysqlConnector(name, dialer)
	}
	connector, err := s.registered(name)
	return connector, nil, err
}

func (s *Source) registered(name string) (driver.Connector, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if connector := s.connectors[name]; connector != nil {
		return connector, nil
	}
	// database/sql gives out a registered driver only by way of a DB.
	db, err := sql.Open(s.Driver, name)
	if err != nil {
		return nil, err
	}
	drv := db.Driver()
	_ = db.Close()
	opener, ok := drv.(driver.DriverContext)
	if !ok {
		return dsnConnector{drv, name}, nil
	}
	connector, err := opener.OpenConnector(name)
	if _, holds := connector.(io.Closer); holds && err == nil {
		if s.connectors == nil {
			s.connectors = map[string]driver.Connector{}
		}
		s.connectors[name] = connector
	}
	return connector, err
}

// Close frees the connectors that the source made. A Connector that it was given is its giver's.
func (s *Source) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, connector := range s.connectors {
		_ = connector.(io.Closer).Close()
	}
	s.connectors = nil
}

type dsnConnector struct {
	driver driver.Driver
	name   string
}

func (c dsnConnector) Connect(context.Context) (driver.Conn, error) { return c.driver.Open(c.name) }
func (c dsnConnector) Driver() driver.Driver                        { return c.driver }
