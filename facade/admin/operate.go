package admin

import (
	"cmp"
	"io"
	"mime"
	"net/http"
	"slices"
	"strings"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/manager"
)

// Operation is a change that a request asks for.
type Operation struct {
	// Name is "evict", "suspend", "resume", "resize" or "reset".
	Name  string
	Alias string
}

type operation struct {
	takes []string
	run   func(m *manager.ConnectionPoolManager, alias string, p *params) error
}

var (
	sizes      = []string{"maxActive", "maxIdle", "minIdle", "minTotal"}
	operations = map[string]operation{
		"evict":   {[]string{"id", "now"}, evict},
		"resize":  {sizes, resize},
		"suspend": plain((*manager.ConnectionPoolManager).Suspend),
		"resume":  plain((*manager.ConnectionPoolManager).Resume),
		"reset":   plain((*manager.ConnectionPoolManager).ResetStatistics),
	}
)

func plain(f func(*manager.ConnectionPoolManager, string) error) operation {
	return operation{run: func(m *manager.ConnectionPoolManager, alias string, _ *params) error { return f(m, alias) }}
}

const maxBody = 4 << 10

func (h *Handler) operate(w http.ResponseWriter, r *http.Request, op Operation) error {
	r.Body = http.MaxBytesReader(w, cmp.Or[io.ReadCloser](r.Body, http.NoBody), maxBody)
	switch err := h.crossSite.Check(r); {
	case err != nil:
		return failure(http.StatusForbidden, "%w", err)
	case h.authorize == nil:
		return failure(http.StatusForbidden, "read-only: the program has set no authorizer")
	}
	// Parsed first: an authorizer's FormValue would swallow the error.
	p := readForm(r, operations[op.Name].takes)
	if !h.authorize(r, op) {
		return failure(http.StatusForbidden, "not authorized to %s this pool", op.Name)
	}
	if p.err != nil {
		return p.err
	}
	// Update would take a template's alias too.
	if _, err := h.m.Snapshot(op.Alias); err != nil {
		return err
	}
	if err := operations[op.Name].run(h.m, op.Alias, p); err != nil {
		return err
	}
	h.journal.note(event{Alias: op.Alias, Kind: "operation", Level: info, Text: strings.TrimSpace("Operator: " + op.Name + " " + p.Encode())})
	s, err := h.m.Snapshot(op.Alias)
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, s)
}

// readForm refuses whatever it would otherwise pass over: an evict that loses its id closes every connection.
func readForm(r *http.Request, takes []string) *params {
	p := new(params)
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); r.ContentLength != 0 && kind != "application/x-www-form-urlencoded" {
		p.fail("give parameters in the query or as a URL-encoded form")
	}
	if err := r.ParseForm(); err != nil {
		p.fail("%w", err)
	}
	p.Values = r.Form
	for name, values := range r.Form {
		if !slices.Contains(takes, name) {
			p.fail("unknown parameter %.40q: this operation takes %s", name, cmp.Or(strings.Join(takes, ", "), "none"))
		} else if len(values) > 1 {
			p.fail("%s is given more than once", name)
		}
	}
	return p
}

func evict(m *manager.ConnectionPoolManager, alias string, p *params) error {
	id, when := p.number("id", 1, 0), manager.When(choose(p, "now", "false", switches))
	switch {
	case p.err != nil:
		return p.err
	case id == 0:
		return m.EvictAll(alias, when)
	}
	return m.Evict(alias, uint64(id), when)
}

func resize(m *manager.ConnectionPoolManager, alias string, p *params) error {
	const unchanged = -1
	maxActive, maxIdle := p.number("maxActive", 1, unchanged), p.number("maxIdle", 0, unchanged)
	minIdle, minTotal := p.number("minIdle", 0, unchanged), p.number("minTotal", 0, unchanged)
	if len(p.Values) == 0 {
		p.fail("give at least one of %s", strings.Join(sizes, ", "))
	}
	if p.err != nil {
		return p.err
	}
	return m.Update(alias, func(def *definition.Pool) {
		for size, n := range map[*int]int{&def.MaxActive: maxActive, &def.MaxIdle: maxIdle, &def.MinIdle: minIdle, &def.MinTotal: minTotal} {
			if n != unchanged {
				*size = n
			}
		}
		if maxIdle == 0 {
			def.MaxIdle = definition.None
		}
	})
}
