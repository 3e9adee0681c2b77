package admin

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/goproxool/proxool/listeners"
	"github.com/goproxool/proxool/manager"
)

// dialPatience keeps a reply inside the one second that Kubernetes allows by default.
const dialPatience = 750 * time.Millisecond

// health has no error text, since probes are often let past the login.
type health struct {
	Ready bool     `json:"ready"`
	Down  []string `json:"down"`
}

func (h *Handler) serveHealth(w http.ResponseWriter, r *http.Request) error {
	report := health{Down: []string{}}
	var doubtful []string
	named := r.URL.Query()["pool"]
	for _, alias := range slices.Compact(slices.Sorted(slices.Values(named))) {
		if s, err := h.m.Snapshot(alias); err != nil {
			report.Down = append(report.Down, alias)
		} else if s.Counts.Open() == 0 && !s.Suspended {
			doubtful = append(doubtful, alias)
		}
	}
	if len(named) == 0 {
		for s := range h.m.Named() { // one tenant's outage is no reason to turn the others away
			if s.State == listeners.StateDown && !s.Suspended {
				doubtful = append(doubtful, s.Alias)
			}
		}
	}
	report.Down = append(report.Down, h.unreachable(r.Context(), doubtful)...)
	slices.Sort(report.Down)
	if report.Ready = len(report.Down) == 0 && h.managerError() == nil; !report.Ready {
		return reply(w, http.StatusServiceUnavailable, report)
	}
	return reply(w, http.StatusOK, report)
}

// unreachable has pools dial, and returns those that do not connect. A program
// that is not ready gets no traffic, so nothing else would find its database back.
func (h *Handler) unreachable(ctx context.Context, aliases []string) []string {
	ctx, cancel := context.WithTimeout(ctx, dialPatience)
	defer cancel()
	up := make([]bool, len(aliases))
	var dials sync.WaitGroup
	for i, alias := range aliases {
		dials.Go(func() {
			if up[i] = h.m.Start(ctx, alias) == nil; !up[i] {
				s, _ := h.m.Snapshot(alias)
				up[i] = s.Counts.Open() > 0 // though not yet initialSize
			}
		})
	}
	dials.Wait()
	var down []string
	for i, alias := range aliases {
		if !up[i] {
			down = append(down, alias)
		}
	}
	return down
}

// managerError is set after a shutdown, and when PROXOOL_CONFIG cannot be loaded.
func (h *Handler) managerError() error {
	if _, err := h.m.Snapshot(""); !errors.Is(err, manager.ErrUnknownAlias) {
		return failure(http.StatusServiceUnavailable, "%w", err)
	}
	return nil
}
