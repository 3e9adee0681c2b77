package sqldriver

import (
	"context"
	"database/sql/driver"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/goproxool/proxool/internal/session"
)

// Driver is the database/sql driver.
type Driver struct {
	// Find returns the lender for a DSN.
	Find func(dsn string) (Lender, error)

	// pins has a [pin] for each *handle that is pinned. A wrapper that calls Open
	// has a connector for each handle, and any sql.DB can be starved by another's.
	pins sync.Map
}

// Open implements driver.Driver.
func (d *Driver) Open(dsn string) (driver.Conn, error) {
	connector, err := d.OpenConnector(dsn)
	if err != nil {
		return nil, err
	}
	return connector.Connect(context.Background())
}

// OpenConnector implements driver.DriverContext.
func (d *Driver) OpenConnector(dsn string) (driver.Connector, error) {
	lender, err := d.Find(dsn)
	if err != nil {
		return nil, err
	}
	return d.Connector(lender), nil
}

// Connector returns a connector that borrows from lender. It has no Close: a pool outlives any one sql.DB.
func (d *Driver) Connector(lender Lender) driver.Connector {
	return &connector{driver: d, lender: lender}
}

// maxRemembered bounds what a connector remembers of the program's prepared statements.
const maxRemembered = 4096

// connector is what the handles of one sql.DB share.
type connector struct {
	driver *Driver
	lender Lender
	// hearing says whether IsValid reaches the handles.
	hearing atomic.Uint32

	mu       sync.Mutex
	prepared *simplelru.LRU[string, session.Prepared]
}

func (c *connector) Connect(context.Context) (driver.Conn, error) {
	return &handle{connector: c, lease: Lease{Lender: c.lender}}, nil
}

func (c *connector) Driver() driver.Driver { return c.driver }

func (c *connector) remember(sql string, prepared session.Prepared) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.prepared == nil {
		c.prepared, _ = simplelru.NewLRU[string, session.Prepared](maxRemembered, nil)
	}
	c.prepared.Add(sql, prepared)
}

func (c *connector) recall(sql string) (session.Prepared, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.prepared == nil {
		return session.Prepared{}, false
	}
	return c.prepared.Get(sql)
}
