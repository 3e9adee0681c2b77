// Package admin serves a web page and a JSON API that show every pool, who holds
// its connections and which SQL is slow:
//
//	mux.Handle("/debug/pools/", admin.New(admin.Options{}))
//
// The handler works under any prefix, stripped or not, and its page makes no
// outside request. It authenticates nobody, and shows SQL, call stacks and host
// names: serve it on a private port or behind the program's own login. It changes
// nothing unless [Options.Authorize] allows it.
package admin

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/manager"
)

// Options configure a [Handler]. The zero value gives a read-only view of the singleton.
type Options struct {
	// Manager has the pools. Default: the singleton.
	Manager *manager.ConnectionPoolManager
	// Authorize says whether a request may carry out an operation. Without it all
	// are refused. A browser's cross-site request is refused before it is asked.
	Authorize func(*http.Request, Operation) bool
}

// Handler serves the page and its API.
type Handler struct {
	m         *manager.ConnectionPoolManager
	authorize func(*http.Request, Operation) bool
	crossSite http.CrossOriginProtection
	journal   *journal
	stop      func()
}

// New returns a handler, which from now on remembers the pools' notable events.
// It listens to none that comes with each borrow or statement.
func New(opts Options) *Handler {
	h := &Handler{m: opts.Manager, authorize: opts.Authorize, journal: newJournal()}
	if h.m == nil {
		h.m = manager.Instance()
	}
	h.stop = h.m.Listen(h.journal)
	return h
}

// Close stops listening for events. A handler that lasts as long as its manager needs no closing.
func (h *Handler) Close() { h.stop() }

const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// ServeHTTP implements [http.Handler].
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")

	methods, serve := h.route(r)
	var err error
	switch {
	case serve == nil:
		err = failure(http.StatusNotFound, "no such page")
	case !slices.Contains(methods, r.Method):
		header.Set("Allow", strings.Join(methods, ", "))
		err = failure(http.StatusMethodNotAllowed, "use %s", methods[0])
	default:
		err = serve(w, r)
	}
	if err != nil {
		_ = reply(w, statusOf(err), map[string]string{"error": err.Error()})
	}
}

type endpoint func(http.ResponseWriter, *http.Request) error

var (
	reading = []string{http.MethodGet, http.MethodHead}
	writing = []string{http.MethodPost}
)

// route reads the path from its end, and so need not know the prefix.
func (h *Handler) route(r *http.Request) (methods []string, serve endpoint) {
	asked := r.URL.EscapedPath()
	if strings.HasSuffix(asked, "/api/pools/") {
		asked = strings.TrimSuffix(asked, "/")
	}
	segments := strings.Split(asked, "/")
	back := func(n int) string { // the nth segment from the end
		if n > len(segments) {
			return ""
		}
		return segments[len(segments)-n]
	}
	under := func(n int) bool { return back(n+2) == "api" && back(n+1) == "pools" }
	switch last := back(1); {
	case last == "":
		return reading, servePage
	case under(0):
		return reading, h.serveOverview
	case back(2) == "api" && last == "health":
		return reading, h.serveHealth
	case back(2) == "assets" && assets[last] != nil:
		return reading, assets[last].serve
	case under(1):
		return reading, func(w http.ResponseWriter, r *http.Request) error { return h.servePool(w, r, aliasIn(last)) }
	case under(2) && operations[last].run != nil:
		return writing, func(w http.ResponseWriter, r *http.Request) error {
			return h.operate(w, r, Operation{Name: last, Alias: aliasIn(back(2))})
		}
	case strings.Contains(r.Header.Get("Accept"), "text/html"), path.Ext(last) == "" && !slices.Contains(segments, "api"):
		return reading, servePage // what is left may be the prefix itself
	}
	return nil, nil
}

// aliasIn decodes a path segment. A leading colon, which no alias has, lets a path carry "." and "..".
func aliasIn(segment string) string {
	alias, _ := url.PathUnescape(segment) // EscapedPath is always well formed
	return strings.TrimPrefix(alias, ":")
}

func reply(w http.ResponseWriter, status int, body any) error {
	text, err := json.Marshal(body)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(text) // the client has gone
	return nil
}

type statusError struct {
	error
	status int
}

func failure(status int, format string, args ...any) error {
	return statusError{fmt.Errorf(format, args...), status}
}

func statusOf(err error) int {
	var known statusError
	switch {
	case errors.As(err, &known):
		return known.status
	case errors.Is(err, manager.ErrUnknownAlias), errors.Is(err, manager.ErrUnknownConnection):
		return http.StatusNotFound
	case errors.Is(err, definition.ErrInvalid):
		return http.StatusBadRequest
	case errors.Is(err, manager.ErrClosed):
		return http.StatusServiceUnavailable
	}
	return http.StatusInternalServerError
}
