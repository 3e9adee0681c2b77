package admin

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/goproxool/proxool/listeners"
	"github.com/goproxool/proxool/manager"
)

const (
	defaultLimit = 100
	sharesShown  = 5
)

// envelope is what each reply says of the server.
type envelope struct {
	Time     time.Time `json:"time"`
	Operable bool      `json:"operable"`
	// Bounds are those of the histograms' buckets.
	Bounds []time.Duration `json:"bounds"`
}

func (h *Handler) envelope() envelope {
	return envelope{Time: time.Now(), Operable: h.authorize != nil, Bounds: listeners.Bounds()}
}

type overview struct {
	envelope
	// Summary and Attention cover all pools, whatever the search.
	Summary   summary  `json:"summary"`
	Attention []string `json:"attention"`
	// Matched counts the pools that the search found, and Pools is one page of them.
	Matched int                     `json:"matched"`
	Pools   []*row                  `json:"pools"`
	Budgets []listeners.BudgetUsage `json:"budgets"`
	Events  []event                 `json:"events"`
}

type summary struct {
	Pools int `json:"pools"`
	// Troubled counts the pools that are overloaded, down, suspended or leaking.
	Troubled int                     `json:"troubled"`
	States   map[listeners.State]int `json:"states"`
	Active   int                     `json:"active"`
	Open     int                     `json:"open"`
	Waiters  int                     `json:"waiters"`
	Served   uint64                  `json:"served"`
	Failed   uint64                  `json:"failed"`
}

func (s *summary) add(r *row) {
	s.Pools++
	if r.gravity() > 0 {
		s.Troubled++
	}
	s.States[r.State]++
	s.Active += r.Counts.Active
	s.Open += r.Counts.Open()
	s.Waiters += r.Counts.Waiters
	s.Served += r.Totals.Served
	s.Failed += r.failed()
}

// row is a snapshot, with what the overview asks of one.
type row struct{ manager.Snapshot }

func (r *row) failed() uint64 { return r.Totals.Refused + r.Totals.Timeouts }
func (r *row) usage() float64 { return float64(r.Counts.Active) / float64(r.MaxActive) }

// gravity is zero for a pool that needs no attention.
func (r *row) gravity() int {
	switch down := r.State == listeners.StateDown; {
	case r.State == listeners.StateOverloaded, down && r.Counts.Waiters > 0:
		return 4
	case down:
		return 3
	case r.Suspended:
		return 2
	case r.Counts.Leaking > 0:
		return 1
	}
	return 0
}

type order func(a, b *row) int

func most[T cmp.Ordered](of func(*row) T) order {
	return func(a, b *row) int { return cmp.Compare(of(b), of(a)) }
}

// byTrouble orders sound pools by their total of borrows, which keeps rows still between polls.
func byTrouble(a, b *row) int {
	gravity := a.gravity()
	if c := b.gravity() - gravity; c != 0 {
		return c
	}
	if c := b.Counts.Waiters - a.Counts.Waiters; c != 0 && gravity > 0 {
		return c
	}
	return cmp.Compare(b.Totals.Served, a.Totals.Served)
}

var (
	orders = map[string]order{
		"trouble": byTrouble,
		"alias":   func(a, b *row) int { return strings.Compare(a.Alias, b.Alias) },
		"usage":   most((*row).usage),
		"waiters": most(func(r *row) int { return r.Counts.Waiters }),
		"served":  most(func(r *row) uint64 { return r.Totals.Served }),
		"failed":  most((*row).failed),
		"wait":    most(func(r *row) time.Duration { return r.Totals.Wait.Quantile(0.99) }),
		"hold":    most(func(r *row) time.Duration { return r.Totals.Hold.Quantile(0.99) }),
	}
	states = map[string]listeners.State{
		"": "", "quiet": listeners.StateQuiet, "busy": listeners.StateBusy,
		"overloaded": listeners.StateOverloaded, "down": listeners.StateDown,
	}
	switches = map[string]bool{"true": true, "false": false}
)

func (h *Handler) serveOverview(w http.ResponseWriter, r *http.Request) error {
	p := params{Values: r.URL.Query()}
	search, state := strings.ToLower(p.Get("q")), choose(&p, "state", "", states)
	offset, limit := p.number("offset", 0, 0), p.number("limit", 0, defaultLimit)
	page := best{order: choose(&p, "sort", "trouble", orders), reverse: choose(&p, "reverse", "false", switches), keep: offset + limit}
	if p.err != nil {
		return p.err
	}
	if err := h.managerError(); err != nil {
		return err
	}

	o := overview{envelope: h.envelope(), Summary: summary{States: map[listeners.State]int{}}, Attention: []string{}, Events: h.journal.latest()}
	worst := best{order: byTrouble, keep: 3}
	var pool row
	for pool.Snapshot = range h.m.All() {
		if o.Summary.add(&pool); pool.gravity() > 0 {
			worst.offer(&pool)
		}
		if (state == "" || pool.State == state) && pool.matches(search) {
			o.Matched++
			page.offer(&pool)
		}
	}
	for _, r := range worst.sorted() {
		o.Attention = append(o.Attention, r.Alias)
	}
	rows := page.sorted()
	o.Pools = append([]*row{}, rows[min(offset, len(rows)):]...)
	o.Budgets = h.budgets()
	return reply(w, http.StatusOK, o)
}

func (r *row) matches(search string) bool {
	holds := func(text string) bool { return strings.Contains(strings.ToLower(text), search) }
	return search == "" || holds(r.Alias) || holds(r.Template) || holds(r.Budget)
}

// budgets lists them fullest first, each with its largest shares.
func (h *Handler) budgets() []listeners.BudgetUsage {
	budgets := append([]listeners.BudgetUsage{}, h.m.Budgets()...)
	for i, b := range budgets {
		budgets[i].Shares = b.Shares[:min(len(b.Shares), sharesShown)]
	}
	slices.SortStableFunc(budgets, func(a, b listeners.BudgetUsage) int {
		return cmp.Or(b.Waiters-a.Waiters, b.Used*a.Limit-a.Used*b.Limit)
	})
	return budgets
}

// best keeps the first rows of an order, so that one page of many pools copies and sorts few.
type best struct {
	order   order
	reverse bool
	keep    int
	rows    []*row
	cutoff  *row // a row after this one cannot be among them
}

func (b *best) compare(x, y *row) int {
	c := b.order(x, y)
	if b.reverse {
		c = -c
	}
	if c != 0 {
		return c
	}
	return strings.Compare(x.Alias, y.Alias)
}

func (b *best) offer(r *row) {
	if b.keep == 0 || b.cutoff != nil && b.compare(r, b.cutoff) > 0 {
		return
	}
	kept := *r
	if b.rows = append(b.rows, &kept); len(b.rows) == 2*b.keep {
		b.rows = b.sorted()
		b.cutoff = b.rows[b.keep-1]
	}
}

func (b *best) sorted() []*row {
	slices.SortFunc(b.rows, b.compare)
	return b.rows[:min(len(b.rows), b.keep)]
}
