package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/goproxool/proxool/definition"
)

var pingCommand = command{
	name: "ping", args: "FILE [ALIAS...]", summary: "connect to each pool's database",
	help: `Ping opens one connection for each pool, side by side, as the pool itself would.
It prints the time to connect, the latency, the server's version, and whether the
maximums of the file's pools on that server fit its connection limit.

An alias may be a pool's, a group's, or one that a template covers. With none,
every pool is tried. The exit status is 1 if any pool cannot connect.`,
	flags: func(flags *flag.FlagSet) action {
		var opts pingOptions
		flags.IntVar(&opts.parallel, "parallel", 16, "try at most `n` pools at one time")
		flags.DurationVar(&opts.timeout, "timeout", 10*time.Second, "the longest wait for a connected server's answers; connectTimeout bounds the dial")
		flags.BoolVar(&opts.strict, "strict", false, "also fail if maximums do not fit")
		before := listFlag(flags, "with", "load `file` first, for its budgets and pools (may be repeated)")
		return func(ctx context.Context, c console, args []string) error {
			switch {
			case len(args) == 0:
				return usageError("no file is named")
			case opts.parallel < 1 || opts.timeout <= 0:
				return usageError("-parallel and -timeout must be above zero")
			}
			return ping(ctx, c, append(*before, args[0]), args[1:], opts)
		}
	},
}

type pingOptions struct {
	parallel int
	timeout  time.Duration
	strict   bool
}

// target is a pool to try, and what came of that.
type target struct {
	pool   definition.Pool
	origin string // the alias in the file: the pool's own, or its template's
	report
	err error
}

func ping(ctx context.Context, c console, paths, aliases []string, opts pingOptions) error {
	// A driver that is not linked here fails only its own pools.
	d, err := load(paths, func(string) bool { return true })
	if err != nil {
		return err
	}
	defer d.close()
	targets, err := d.targets(c, aliases)
	if err != nil {
		return err
	}
	var wg sync.WaitGroup
	turns := make(chan struct{}, opts.parallel)
	for _, t := range targets {
		turns <- struct{}{}
		wg.Go(func() {
			t.report, t.err = probe(ctx, t.pool, opts.timeout)
			<-turns
		})
	}
	wg.Wait()

	failed, over := false, false
	var remarks []string
	tally := newTally(d.Config, targets)
	table := tabwriter.NewWriter(c.out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "POOL\tSTATUS\tCONNECT\tLATENCY\tSERVER\tNEEDS\tLIMIT\tFITS")
	for _, t := range targets {
		if t.err != nil {
			fmt.Fprintf(table, "%s\tFAILED\t-\t-\t-\t-\t-\t-\n", t.pool.Alias)
			failed, remarks = true, append(remarks, t.err.Error())
			continue
		}
		fit := "-\t-\t-"
		if f, ok := tally.tightest(t); ok && f.needs <= f.limit.n {
			fit = fmt.Sprintf("%d\t%d\tyes", f.needs, f.limit.n)
		} else if ok {
			fit = fmt.Sprintf("%d\t%d\tNO", f.needs, f.limit.n)
			over, remarks = true, append(remarks, fmt.Sprintf("proxool: pool %q: %v", t.pool.Alias, f))
		}
		fmt.Fprintf(table, "%s\tok\t%s\t%s\t%s\t%s\n", t.pool.Alias, milliseconds(t.connect), milliseconds(t.latency), cmp.Or(t.version, "-"), fit)
	}
	if err := table.Flush(); err != nil {
		return err
	}
	for _, remark := range remarks {
		fmt.Fprintln(c.err, remark)
	}
	if failed || over && opts.strict {
		return errReported
	}
	return nil
}

func milliseconds(d time.Duration) string {
	return fmt.Sprintf("%.2fms", float64(d)/float64(time.Millisecond))
}

// targets returns the pools that the aliases stand for, each once.
func (d *definitions) targets(c console, aliases []string) (targets []*target, err error) {
	defined := make(map[string]definition.Pool, len(d.Pools))
	for _, p := range d.Pools {
		defined[p.Alias] = p
	}
	if len(aliases) == 0 {
		for _, p := range d.Pools {
			if p.IsTemplate() {
				fmt.Fprintf(c.err, "proxool: %v\n", templateError(p.Alias))
			} else {
				aliases = append(aliases, p.Alias)
			}
		}
		aliases = append(aliases, slices.Sorted(maps.Keys(d.Groups))...) // whose members may be a template's
	}
	seen := map[string]bool{}
	for _, alias := range aliases {
		members, isGroup := d.Groups[alias]
		if !isGroup {
			members = []string{alias}
		}
		for _, member := range members {
			if seen[member] {
				continue
			}
			seen[member] = true
			t, err := d.target(defined, member)
			if err != nil {
				return nil, err
			}
			targets = append(targets, t)
		}
	}
	if len(targets) == 0 {
		return nil, errors.New("proxool: there is no pool to try")
	}
	return targets, nil
}

func templateError(alias string) error {
	return fmt.Errorf("%q is a template: to try it, name one of its pools, such as %s", alias, strings.Replace(alias, "*", "1", 1))
}

func (d *definitions) target(defined map[string]definition.Pool, alias string) (*target, error) {
	if p, ok := defined[alias]; ok && p.IsTemplate() {
		return nil, fmt.Errorf("proxool: %w", templateError(alias))
	} else if ok {
		return &target{pool: p, origin: alias}, nil
	}
	// The manager knows which template wins, and the nearest names if none does.
	if _, err := d.manager.Pool(alias); err != nil {
		return nil, errors.New(err.Error()) // worded now, while the manager has them
	}
	snapshot, err := d.manager.Snapshot(alias)
	if err != nil {
		return nil, err
	}
	p, err := defined[snapshot.Template].Instantiate(alias)
	return &target{pool: p, origin: snapshot.Template}, err
}
