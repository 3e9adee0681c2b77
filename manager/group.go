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

// assess says how busy a member is, and has one that is down try again.
func assess(e *entry) candidate {
	e.start()
	load, plain := e.source.Pool.Load()
	if plain {
		return candidate{entry: e, load: load}
	}
	status := e.source.Pool.Status()
	if status.Unreachable {
		e.source.Pool.Probe()
	}
	return candidate{e, load + float64(status.Counts.Waiters)/float64(e.source.Def().MaxActive), status.Unreachable || status.Suspended}
}

// lookAgain is how often a borrower that has to wait looks over the members.
const lookAgain = 50 * time.Millisecond

func (g *group) borrow(ctx context.Context) (pool.Lease, error) {
	if err := ctx.Err(); err != nil {
		return pool.Lease{}, err
	}
	var buffer [8]candidate
	candidates, err := g.rank(buffer[:0])
	if len(candidates) > 0 && len(candidates[0].source.Def().Filters) == 0 { // filters see every borrow
		if lease, ok := candidates[0].source.Pool.TryBorrow(); ok {
			return lease, nil
		}
	}
	for since, remade := time.Now(), false; ; candidates, err = g.rank(buffer[:0]) {
		patience := resolveTimeout
		if len(candidates) > 0 {
			lease, err := g.borrowFromAny(ctx, candidates, since)
			if !errors.Is(err, ErrDown) && !errors.Is(err, ErrClosed) {
				return lease, err
			}
			if errors.Is(err, ErrClosed) && !remade {
				remade = true // a member was dropped just now, which must go unseen
				continue
			}
			def := candidates[0].source.Def()
			if patience = def.MaxWait; def.FailFast {
				patience = 0
			}
		} else if !errors.Is(err, errResolving) {
			return pool.Lease{}, err
		}

		// Any of them may be first to recover, so wait on none in particular.
		if left := patience - time.Since(since); left > 0 {
			select {
			case <-time.After(min(left, lookAgain)):
				continue
			case <-ctx.Done():
			}
		}
		return pool.Lease{}, g.outage(ctx, candidates)
	}
}

// borrowFromAny tries the members that are up, in order. It returns ErrDown or ErrClosed if none turns out to be.
func (g *group) borrowFromAny(ctx context.Context, candidates []candidate, since time.Time) (pool.Lease, error) {
	refusal := ErrDown
	for _, c := range candidates {
		if c.out {
			break
		}
		lease, err := g.queue(ctx, c.entry, since)
		switch {
		case errors.Is(err, ErrDown):
		case !errors.Is(err, ErrExhausted) && !errors.Is(err, ErrClosed):
			return lease, err
		case !errors.Is(refusal, ErrExhausted):
			refusal = err
		}
	}
	return pool.Lease{}, refusal
}

// move is the cause that ends a wait for one member, when another could serve.
type move struct{ to *entry }

func (move) Error() string { return "proxool: another member of the group is free" }

// queue waits for a member's connection, and changes to another's queue if that is sure to be quicker.
func (g *group) queue(ctx context.Context, e *entry, since time.Time) (pool.Lease, error) {
	if maxWait, lost := e.source.Def().MaxWait, time.Since(since); maxWait > 0 && lost >= lookAgain {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, max(maxWait-lost, lookAgain))
		defer cancel()
	}
	wait, leave := context.WithCancelCause(ctx)
	watch := time.AfterFunc(lookAgain, func() {
		for wait.Err() == nil {
			if other := g.quicker(e); other != nil {
				leave(move{other})
			}
			select {
			case <-time.After(lookAgain):
			case <-wait.Done():
			}
		}
	})
	lease, err := e.source.Borrow(wait, true)
	watch.Stop()
	leave(nil)
	if m, ok := errors.AsType[move](context.Cause(wait)); ok && errors.Is(err, context.Canceled) {
		return g.queue(ctx, m.to, since)
	}
	return lease, err
}

// quicker returns a member with an idle connection, or with room for one where e has none.
func (g *group) quicker(e *entry) *entry {
	status := e.source.Pool.Status()
	blocked := status.Suspended || status.Counts.Active >= e.source.Def().MaxActive
	// Only registered members: this runs beside the borrower, and must not make pools after it has gone.
	for _, alias := range g.members {
		if other := g.m.entry(alias); other != nil && other != e {
			if c := assess(other); !c.out && c.load < 1 && (blocked || other.source.Pool.Status().Counts.Idle > 0) {
				return other
			}
		}
	}
	return nil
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

// errResolving means that the resolver has yet to answer for a member.
var errResolving = context.Canceled

// atOnce asks for a member without waiting for the resolver, which carries on.
var atOnce = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

// rank lists the members, those that are up first, and the least busy first
// among them. The error says why one is missing.
func (g *group) rank(candidates []candidate) (_ []candidate, missing error) {
	turn := int(g.turn.Add(1) % uint32(len(g.members)))
	for i := range g.members {
		alias := g.members[(turn+i)%len(g.members)]
		target, err := g.m.resolve(atOnce, alias)
		e, ok := target.(*entry)
		if err == nil && !ok {
			err = fmt.Errorf("proxool: %w: member %q of group %q is now a group", ErrUnknownAlias, alias, g.alias)
		}
		if err != nil {
			if !errors.Is(missing, errResolving) {
				missing = err
			}
			continue
		}
		candidates = append(candidates, assess(e))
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
	return candidates, missing
}
