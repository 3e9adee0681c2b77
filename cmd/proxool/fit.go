package main

import (
	"fmt"
	"strings"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/dsn"
)

// tally adds up the connections that pools may open, for each limit that a server has.
type tally struct {
	budgets map[string]int
	demands map[scope]map[string]int64 // by budget; "" for the pools that have none
	totals  map[scope]int64
}

type scope struct{ server, within string }

// newTally counts every pool in cfg against its server, tried or not. Against a limit
// for one user or database it counts the pools that were tried, as only they have told theirs.
func newTally(cfg definition.Config, targets []*target) *tally {
	t := &tally{budgets: cfg.Budgets, demands: map[scope]map[string]int64{}, totals: map[scope]int64{}}
	byOrigin, byAddress := map[string]string{}, map[string]string{}
	for _, tried := range targets {
		if !tried.counts() {
			continue
		}
		byOrigin[tried.origin] = tried.server
		// With fallbacks, the server that answered may not be the one at the first address.
		if p := tried.pool.Effective(); len(p.FallbackURLs) == 0 || byAddress[address(p)] == "" {
			byAddress[address(p)] = tried.server
		}
		for _, l := range tried.limits {
			if l.scope != "" {
				t.add(scope{tried.server, l.scope}, tried.pool)
			}
		}
	}
	delete(byAddress, "")
	for _, p := range cfg.Pools {
		server, ok := byOrigin[p.Alias]
		if !ok {
			server, ok = byAddress[address(p.Effective())]
		}
		if ok && p.Pooler != definition.PoolerTransaction {
			t.add(scope{server, ""}, p)
		}
	}
	for s, demands := range t.demands {
		for budget, n := range demands {
			if budget != "" {
				n = min(n, int64(t.budgets[budget]))
			}
			t.totals[s] += n
		}
	}
	return t
}

// counts reports whether the server's limits bear on the pool. Behind a transaction pooler they do not.
func (t *target) counts() bool {
	return t.err == nil && len(t.limits) > 0 && t.pool.Pooler != definition.PoolerTransaction
}

// address is where an effective pool or template dials first.
func address(p definition.Pool) string {
	return dsn.Server(p.Driver, strings.ReplaceAll(p.URL, "${match}", "1"), p.Options)
}

// add counts the most that a pool or template may open at any time of day.
func (t *tally) add(s scope, p definition.Pool) {
	p = p.Effective()
	most := int64(p.MaxActive)
	for _, schedule := range p.Schedules {
		if schedule.MaxActive != nil {
			most = max(most, int64(*schedule.MaxActive))
		}
	}
	if p.IsTemplate() {
		most *= int64(p.MaxPools)
	}
	if t.demands[s] == nil {
		t.demands[s] = map[string]int64{}
	}
	const beyondAnyServer = 1 << 40 // so that sums cannot overflow
	t.demands[s][p.Budget] += min(most, beyondAnyServer)
}

// fit sets what pools may open against a limit.
type fit struct {
	needs int64
	limit limit
}

func (f fit) String() string {
	whose := f.limit.scope
	if whose == "" {
		whose = "to its server"
	}
	return fmt.Sprintf("the pools may open %d connections %s, above the limit of %d (%s): lower maxActive, or share a budget",
		f.needs, whose, f.limit.n, f.limit.name)
}

// tightest returns the limit on a pool that leaves the least room, if it has any.
func (t *tally) tightest(tried *target) (least fit, ok bool) {
	if !tried.counts() {
		return least, false
	}
	for i, l := range tried.limits {
		if f := (fit{t.totals[scope{tried.server, l.scope}], l}); i == 0 || l.n-f.needs < least.limit.n-least.needs {
			least = f
		}
	}
	return least, true
}
