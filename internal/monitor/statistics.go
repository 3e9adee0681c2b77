// Package monitor holds the built-in filters: statistics for each statement, and the slow logs.
package monitor

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/goproxool/proxool/internal/sqltext"
	"github.com/goproxool/proxool/listeners"
)

// Classifier reads SQL in a pool's dialect.
type Classifier func(sql string) *sqltext.Text

// passive is the Before of a filter that only looks.
type passive struct{}

func (passive) Before(ctx context.Context, _ *listeners.Call) (context.Context, error) {
	return ctx, nil
}

func isStatement(call *listeners.Call) bool {
	return call.Op == listeners.OpExec || call.Op == listeners.OpQuery
}

// Statistics is a filter that keeps figures for the most recently run statements.
type Statistics struct {
	passive
	classify Classifier

	mu    sync.Mutex
	bySQL *simplelru.LRU[string, *listeners.SQLStatistics]
	rest  listeners.SQLStatistics // of those pushed out
}

// NewStatistics returns an empty set, to be sized with Resize.
func NewStatistics(classify Classifier) *Statistics {
	s := &Statistics{classify: classify}
	s.bySQL, _ = simplelru.NewLRU(math.MaxInt32, func(_ string, out *listeners.SQLStatistics) {
		s.rest.Errors += out.Errors
		s.rest.Rows += out.Rows
		s.rest.Max = max(s.rest.Max, out.Max)
		s.rest.Latency.Add(out.Latency)
	})
	return s
}

// Resize sets how many statements are told apart.
func (s *Statistics) Resize(size int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.bySQL.Resize(size)
}

// After implements [listeners.Filter].
func (s *Statistics) After(_ context.Context, call *listeners.Call) {
	if !isStatement(call) {
		return
	}
	// Nothing is left of a lone comment, and the empty text stands for those pushed out.
	masked := cmp.Or(s.classify(call.SQL).Masked(), ";")
	s.mu.Lock()
	defer s.mu.Unlock()
	figures, ok := s.bySQL.Get(masked)
	if !ok {
		figures = &listeners.SQLStatistics{SQL: masked}
		s.bySQL.Add(masked, figures)
	}
	if call.Err != nil {
		figures.Errors++
	}
	figures.Rows += call.Rows
	figures.Max = max(figures.Max, call.Took)
	figures.Latency.Observe(call.Took, 1)
}

// List returns the figures, most total time first.
func (s *Statistics) List() []listeners.SQLStatistics {
	s.mu.Lock()
	entries, rest := s.bySQL.Values(), s.rest
	s.mu.Unlock()
	list := make([]listeners.SQLStatistics, len(entries), len(entries)+1)
	for i, figures := range entries {
		s.mu.Lock() // for one at a time, so that callers hardly wait
		list[i] = *figures
		s.mu.Unlock()
	}
	if rest.Latency.Count() > 0 {
		list = append(list, rest)
	}
	slices.SortFunc(list, func(a, b listeners.SQLStatistics) int { return cmp.Compare(b.Latency.Sum, a.Latency.Sum) })
	return list
}

// Reset forgets all figures.
func (s *Statistics) Reset() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.bySQL.Purge()
	s.rest = listeners.SQLStatistics{}
}
