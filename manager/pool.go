package manager

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"sync/atomic"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/pool"
	"github.com/goproxool/proxool/internal/sqldriver"
)

// Pool lends connections directly, without database/sql. It stands for an alias,
// so it keeps working when the pool behind that is redefined, or dropped and made again.
type Pool struct {
	source atomic.Pointer[sqldriver.Source] // of the started pool last found
	m      *ConnectionPoolManager
	alias  string
	inline *definition.Pool // from a DSN that spells the pool out
	since  *era             // a DSN defines nothing after a shutdown
}

// Pool returns the pool or group with the alias. It dials nothing.
func (m *ConnectionPoolManager) Pool(alias string) (*Pool, error) {
	if err := m.loadEnvironment(); err != nil {
		return nil, err
	}
	return (&Pool{m: m, alias: alias}).found()
}

func (p *Pool) found() (*Pool, error) {
	if _, err := p.resolve(context.Background()); err != nil {
		return nil, err
	}
	return p, nil
}

func (m *ConnectionPoolManager) poolForDSN(dsn string) (*Pool, error) {
	if err := m.loadEnvironment(); err != nil {
		return nil, err
	}
	p := &Pool{m: m}
	if dsn == "" {
		return p, nil // tracing wrappers open this to get at the driver
	}
	def, err := definition.ParseDSN(dsn)
	if err != nil {
		return nil, err
	}
	if p.alias = def.Alias; def.URL != "" {
		m.mu.Lock()
		defer m.mu.Unlock()
		inline := def
		p.inline, p.since = &inline, m.era
	}
	return p, nil
}

func (m *ConnectionPoolManager) lender(dsn string) (sqldriver.Lender, error) {
	p, err := m.poolForDSN(dsn)
	return (*lender)(p), err
}

// Connector returns a connector for [sql.OpenDB]. dsn is "ALIAS",
// "proxool.ALIAS", or "proxool.ALIAS:DRIVER:URL" to define the pool as well.
func (m *ConnectionPoolManager) Connector(dsn string) (driver.Connector, error) {
	p, err := m.poolForDSN(dsn)
	if err == nil {
		_, err = p.found()
	}
	if err != nil {
		return nil, err
	}
	return m.driver.Connector((*lender)(p)), nil
}

// idleHandles is how many of our handles a sql.DB may keep. They hold no connection, and are small.
const idleHandles = 1024

// Open returns a sql.DB for a DSN as [ConnectionPoolManager.Connector] takes it,
// with database/sql's own limits set to suit. Closing it leaves the pool running.
func (m *ConnectionPoolManager) Open(dsn string) (*sql.DB, error) {
	connector, err := m.Connector(dsn)
	if err != nil {
		return nil, err
	}
	db := sql.OpenDB(connector)
	db.SetMaxIdleConns(idleHandles)
	return db, nil
}

func (p *Pool) resolve(ctx context.Context) (any, error) {
	if p.inline != nil {
		if err := p.m.defineInline(*p.inline, p.since); err != nil {
			return nil, err
		}
	}
	return p.m.resolve(ctx, p.alias)
}

// Borrow lends a connection, which must be released. It waits, in order of
// arrival, until there is one, ctx ends or maxWait runs out.
func (p *Pool) Borrow(ctx context.Context) (Lease, error) {
	held, err := (*lender)(p).Lend(ctx)
	return Lease{held, p}, err
}

// lender is a Pool as package sqldriver sees it.
type lender Pool

func (l *lender) Lend(ctx context.Context) (pool.Lease, error) {
	source := l.source.Load()
	if source == nil {
		return (*Pool)(l).borrowAnew(ctx, nil)
	}
	lease, err := source.Borrow(ctx, false)
	if err != nil && errors.Is(err, ErrClosed) {
		return (*Pool)(l).borrowAnew(ctx, err)
	}
	return lease, err
}

// borrowAnew looks the alias up first. closed is the error of the pool that had it before, if one did.
func (p *Pool) borrowAnew(ctx context.Context, closed error) (pool.Lease, error) {
	for previous := (*entry)(nil); ; {
		target, err := p.resolve(ctx)
		if err != nil {
			if closed != nil && !errors.Is(err, ErrClosed) {
				err = errors.Join(closed, err)
			}
			return pool.Lease{}, err
		}
		if g, ok := target.(*group); ok {
			p.source.Store(nil)
			return g.borrow(ctx)
		}
		e := target.(*entry)
		e.start()
		p.source.Store(e.source)
		lease, err := e.source.Borrow(ctx, false)
		if !errors.Is(err, ErrClosed) || e == previous {
			return lease, err
		}
		closed, previous = err, e
	}
}
