// Package session is one real connection: dial, initSQL, test, statement cache,
// cancellation, reset and close.
package session

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/clock"
	"github.com/goproxool/proxool/internal/dialect"
	"github.com/goproxool/proxool/internal/dsn"
)

// Owner is the pool that a factory's sessions belong to.
type Owner interface {
	// Suspect asks for every idle session to be tested.
	Suspect()
	// FailedOver asks for every session to be replaced.
	FailedOver()
	// BadTest reports a validation query that a working connection refused.
	BadTest(error)
	// WithSpare runs f on one of the pool's sessions, if one can be had, and reports whether it did.
	WithSpare(ctx context.Context, f func(*Session)) bool
}

// Factory opens one pool's sessions, and holds what they share.
type Factory struct {
	owner    Owner
	clock    *clock.Clock
	settings atomic.Pointer[definition.Pool]
	origin   atomic.Pointer[origin]

	schema     atomic.Uint32 // counts DDL that passed through the pool
	failovers  atomic.Uint32
	squeeze    atomic.Int32 // halvings of the cache size, after the server ran out of statements
	squeezedAt atomic.Int64
	cacheOff   atomic.Pointer[string] // why the latest session keeps no statements

	side side

	life       context.Context // of work that outlasts a session
	end        context.CancelFunc
	background sync.WaitGroup

	mu      sync.Mutex
	origins []*origin
}

// origin is the part of a definition that a session is stuck with once it is open.
type origin struct {
	definition.Pool
	source dialect.Source
	urls   []string
	memory bool
}

// NewFactory returns a factory for an effective definition.
func NewFactory(def *definition.Pool, clk *clock.Clock, owner Owner) *Factory {
	f := &Factory{owner: owner, clock: clk}
	f.life, f.end = context.WithCancel(context.Background())
	f.Configure(def)
	return f
}

// Configure applies a new definition, and reports whether open sessions no longer fit it.
func (f *Factory) Configure(def *definition.Pool) (outdated bool) {
	before := f.settings.Swap(def)
	next := &origin{Pool: definition.Pool{
		Driver: def.Driver, URL: def.URL, FallbackURLs: def.FallbackURLs, RequireWritable: def.RequireWritable,
		Connector: def.Connector, User: def.User, Password: def.Password, PasswordFile: def.PasswordFile,
		Credentials: def.Credentials, Options: def.Options,
		InitSQL: def.InitSQL, Isolation: def.Isolation, ReadOnly: def.ReadOnly, Pooler: def.Pooler,
	}}
	old := f.origin.Load()
	if old != nil && old.Equal(next.Pool) {
		// Sessions may hold state that was kept on purpose until now.
		return !old.memory && before.ResetSession == definition.ResetNever && def.ResetSession != definition.ResetNever
	}
	next.source = dialect.Source{Connector: def.Connector, Driver: def.Driver, Pooled: def.Pooler == definition.PoolerTransaction}
	next.urls = append([]string{def.URL}, def.FallbackURLs...)
	next.memory, _ = InMemory(def)
	f.origin.Store(next)

	f.mu.Lock()
	defer f.mu.Unlock()
	f.origins = append(f.origins, next)
	// Replacing the sessions of an in-memory database would lose it.
	return old != nil && (!old.memory || !next.memory || old.URL != next.URL)
}

// InMemory reports whether def's database lasts only as long as its
// connections, and whether each connection would have its own.
func InMemory(def *definition.Pool) (memory, private bool) {
	if dsn.Family(def.Driver) != dsn.SQLite {
		return false, false
	}
	name, err := dsn.Native(def.Driver, def.URL, "", "", def.Options)
	if err != nil {
		return false, false
	}
	return dialect.SQLiteMemory(name)
}

// Preserving returns def without the settings that would lose an in-memory database, or split it.
func Preserving(def definition.Pool) definition.Pool {
	memory, private := InMemory(&def)
	if private {
		def.MaxActive, def.MinIdle, def.MinTotal, def.InitialSize = 1, min(def.MinIdle, 1), min(def.MinTotal, 1), min(def.InitialSize, 1)
	}
	if memory {
		def.IdleTimeout, def.MaxLifetime, def.PoolIdleTimeout = definition.Never, definition.Never, definition.Never
		def.MaxIdle, def.MaxUses, def.RemoveAbandoned = def.MaxActive, 0, false
	}
	return def
}

// CacheOff says why statements are not kept, or is empty if they are.
func (f *Factory) CacheOff() string {
	mode := f.settings.Load().StatementCache
	if mode == definition.CacheOff {
		return "statementCache is off"
	}
	if why := f.cacheOff.Load(); why != nil && (*why != offUnlessAlways || mode != definition.CacheAlways) {
		return *why
	}
	return ""
}

// Close follows the close of the last session. It gives cancellations that are
// still on their way to the server a moment to arrive.
func (f *Factory) Close() {
	impatient := time.AfterFunc(f.settings.Load().ValidationTimeout, f.end)
	f.background.Wait()
	impatient.Stop()
	f.end()
	f.side.close()
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, o := range f.origins {
		o.source.Close()
	}
}

// ErrOutcomeUnknown is documented where the manager exports it.
var ErrOutcomeUnknown = errors.New("proxool: the connection was lost, and the statement may or may not have run")
