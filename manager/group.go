package manager

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/goproxool/proxool/internal/pool"
)

// group is an alias for several pools that hold the same data.
type group struct {
	m       *ConnectionPoolManager
	alias   string
	file    string
	members []string
	turn    atomic.Uint32 // so that equally busy members take turns
}

func (m *ConnectionPoolManager) defineGroupLocked(alias string, members []string, file string) {
	if old := m.group(alias); old != nil {
		file = old.file
	}
	displaced := m.entry(alias)
	m.aliases.Store(alias, &group{m: m, alias: alias, file: file, members: members})
	if displaced != nil {
		displaced.retireLocked()
	}
}

type candidate struct {
	*entry
	load float64
	out  bool // down or suspended
}

// lookAgain is how often a borrower looks at a group whose members are all out.
const lookAgain = 50 * time.Millisecond

func (g *group) borrow(ctx context.Context) (pool.Lease, error) {
	var buffer [8]candidate
	var since time.Time
	for {
		candidates, err := g.rank(ctx, buffer[:0])
		if len(candidates) == 0 {
			return pool.Lease{}, err
		}
		var lease pool.Lease
		var refusal error // by a member that is up
		for _, c := range candidates {
			if c.out {
				break
			}
			if lease, err = c.source.Borrow(ctx, true); !passable(err) {
				return lease, err
			} else if errors.Is(err, ErrExhausted) {
				refusal = err
			}
		}
		if refusal != nil {
			return lease, refusal
		}

		// Any of them may be first to recover, so wait on none in particular.
		if since.IsZero() {
			since = time.Now()
		}
		def := candidates[0].source.Def()
		if left := def.MaxWait - time.Since(since); left > 0 && !def.FailFast {
			select {
			case <-time.After(min(left, lookAgain)):
				continue
			case <-ctx.Done():
			}
		}
		return lease, g.outage(ctx, candidates)
	}
}

// outage explains why no member could serve.
func (g *group) outage(ctx context.Context, candidates []candidate) error {
	errs := []error{fmt.Errorf("proxool: group %q: no member is up: %w", g.alias, ErrDown), ctx.Err()}
	for _, c := range candidates {
		if err := c.source.Pool.Status().LastDialError; err != nil {
			errs = append(errs, aliasError(c.alias, err))
		}
	}
	return errors.Join(errs...)
}

// passable reports whether another member might do better than the one that gave err.
func passable(err error) bool {
	return err != nil && (errors.Is(err, ErrDown) || errors.Is(err, ErrClosed) || errors.Is(err, ErrExhausted))
}

// rank lists the members, those that are up first, and the least busy first among them.
func (g *group) rank(ctx context.Context, candidates []candidate) (_ []candidate, err error) {
	turn := int(g.turn.Add(1) % uint32(len(g.members)))
	for i := range g.members {
		var target any
		target, err = g.m.resolve(ctx, g.members[(turn+i)%len(g.members)])
		e, ok := target.(*entry)
		if !ok || err != nil {
			continue
		}
		e.start()
		c := candidate{entry: e}
		if c.load, ok = e.source.Pool.Load(); !ok {
			status := e.source.Pool.Status()
			c.load += float64(status.Counts.Waiters) / float64(e.source.Def().MaxActive)
			if c.out = status.Unreachable || status.Suspended; status.Unreachable {
				e.source.Pool.Probe()
			}
		}
		candidates = append(candidates, c)
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int {
		switch {
		case a.out == b.out:
			return cmp.Compare(a.load, b.load)
		case a.out:
			return 1
		}
		return -1
	})
	return candidates, cmp.Or(err, ErrUnknownAlias)
}
