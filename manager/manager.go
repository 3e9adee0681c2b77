// Package manager holds the [ConnectionPoolManager], which maps aliases to
// pools. Most programs use its singleton through package facade; tests and
// libraries make their own with [New].
package manager

import (
	"context"
	"database/sql/driver"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/goproxool/proxool/housekeeper"
	"github.com/goproxool/proxool/internal/clock"
	"github.com/goproxool/proxool/internal/events"
	"github.com/goproxool/proxool/internal/sqldriver"
	"github.com/goproxool/proxool/listeners"
)

// ConnectionPoolManager registers pools by alias, starts each on its first use,
// and looks after them all from one goroutine. It is safe for concurrent use.
type ConnectionPoolManager struct {
	aliases sync.Map // to *entry or *group; written under mu, read without
	clock   *clock.Clock
	hub     *events.Hub
	keeper  housekeeper.Housekeeper
	driver  sqldriver.Driver
	logger  atomic.Pointer[slog.Logger]

	// environment is the variable that names a file to load; empty but for the singleton.
	environment string
	envLoaded   atomic.Bool

	// changing orders changes of definition. It is taken before mu, and may be held while dialling.
	changing chan struct{}

	mu      sync.Mutex      // never held for I/O
	*era                    // replaced by Shutdown
	living  map[*entry]bool // registered or draining
	filters map[string]listeners.Filter
}

// era is what a manager has been told since it was made or last shut down.
type era struct {
	afterShutdown bool // and nothing has been defined since
	ctx           context.Context
	end           context.CancelFunc
	background    sync.WaitGroup // watchers and resolver calls

	families map[string]*family // templates, by alias
	catalog  *catalog
	resolved *family // the pools of any resolver
	budgets  map[string]*budget
	files    map[string]*file
}

func newEra() *era {
	e := &era{families: map[string]*family{}, budgets: map[string]*budget{"": {}}, files: map[string]*file{}}
	e.ctx, e.end = context.WithCancel(context.Background())
	return e
}

// New returns a manager that shares nothing with any other.
func New() *ConnectionPoolManager {
	m := &ConnectionPoolManager{
		clock: clock.New(), changing: make(chan struct{}, 1), era: newEra(),
		living: map[*entry]bool{}, filters: map[string]listeners.Filter{},
	}
	m.hub = events.NewHub(func() *slog.Logger {
		if logger := m.logger.Load(); logger != nil {
			return logger
		}
		return slog.Default()
	})
	m.driver.Find = m.lender
	return m
}

var instance = sync.OnceValue(func() *ConnectionPoolManager {
	m := New()
	m.environment = "PROXOOL_CONFIG"
	return m
})

// Instance returns the singleton behind package facade and the "proxool" driver.
// When first asked about a pool, it loads the files that PROXOOL_CONFIG lists.
func Instance() *ConnectionPoolManager { return instance() }

// loadEnvironment loads the files that the environment names, until that has once succeeded.
func (m *ConnectionPoolManager) loadEnvironment() error {
	if m.environment == "" || m.envLoaded.Load() || os.Getenv(m.environment) == "" {
		return nil
	}
	defer m.beginChange()()
	if m.envLoaded.Load() {
		return nil
	}
	for _, path := range splitPaths(os.Getenv(m.environment)) {
		if err := m.loadPath(path, nil); err != nil {
			return fmt.Errorf("proxool: %s: %w", m.environment, err)
		}
	}
	m.envLoaded.Store(true)
	return nil
}

func (m *ConnectionPoolManager) beginChange() (end func()) {
	m.changing <- struct{}{}
	return func() { <-m.changing }
}

// Driver returns a database/sql driver for this manager's pools, to register or to wrap.
func (m *ConnectionPoolManager) Driver() driver.Driver { return &m.driver }

// SetLogger sets where the manager logs. The default, and the meaning of nil, is [slog.Default].
func (m *ConnectionPoolManager) SetLogger(logger *slog.Logger) { m.logger.Store(logger) }

// Listen adds a listener for every pool, until stop is called. Package listeners says how events are delivered.
func (m *ConnectionPoolManager) Listen(l listeners.Listener) (stop func()) {
	return m.hub.Listen("", l)
}

// ListenTo adds a listener for one alias, which need not be registered yet.
func (m *ConnectionPoolManager) ListenTo(alias string, l listeners.Listener) (stop func()) {
	return m.hub.Listen(alias, l)
}

// RegisterFilter names a filter, so that definitions registered afterwards can list it in their filters.
func (m *ConnectionPoolManager) RegisterFilter(name string, filter listeners.Filter) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.filters[name] = filter
}

// afterDeadline bounds each wait that follows the end of a caller's context:
// for forced connections to close, and for listeners to hear of it.
const afterDeadline = time.Second

// Shutdown turns borrowers away, lets borrowed connections come back until ctx
// ends, and then takes them, which a [*ForcedError] reports. It forgets every
// definition. Listeners and filters stay, and the manager can be used again.
func (m *ConnectionPoolManager) Shutdown(ctx context.Context) error {
	m.mu.Lock()
	past, entries := m.era, slices.Collect(maps.Keys(m.living))
	m.era = newEra()
	m.afterShutdown = true
	m.envLoaded.Store(false)
	for _, e := range entries {
		e.retireLocked()
	}
	m.aliases.Clear()
	m.mu.Unlock()

	past.end()
	err := drain(ctx, entries)
	past.background.Wait()
	m.keeper.Wait()
	flush, cancel := context.WithTimeout(context.Background(), afterDeadline)
	defer cancel()
	m.hub.Flush(flush)
	return err
}

// drain waits for retired pools to close, and forces them when ctx ends.
func drain(ctx context.Context, entries []*entry) error {
	if closed(ctx, entries) {
		return nil
	}
	forced := &ForcedError{Holders: map[string][]listeners.Holder{}, cause: ctx.Err()}
	for _, e := range entries {
		if holders := e.source.Pool.Retire(listeners.ReasonPoolClosed, true); len(holders) > 0 {
			forced.Holders[e.alias] = append(forced.Holders[e.alias], holders...)
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), afterDeadline)
	defer cancel()
	if !closed(ctx, entries) || len(forced.Holders) > 0 {
		return forced
	}
	return nil
}

func closed(ctx context.Context, entries []*entry) bool {
	for _, e := range entries {
		select {
		case <-e.source.Pool.Done():
		case <-ctx.Done():
			return false
		}
	}
	return true
}
