package admin_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/facade"
	"github.com/goproxool/proxool/facade/admin"
	"github.com/goproxool/proxool/internal/fakedb"
	"github.com/goproxool/proxool/internal/monitor/rig"
	"github.com/goproxool/proxool/listeners"
	"github.com/goproxool/proxool/manager"
)

// site is a handler that allows every operation.
type site struct {
	http.Handler
	t testing.TB
}

func newSite(t testing.TB, r *rig.Rig) site {
	return site{admin.New(admin.Options{Manager: r.ConnectionPoolManager, Authorize: func(*http.Request, admin.Operation) bool { return true }}), t}
}

func run(t *testing.T, test func(*testing.T, *rig.Rig, site)) {
	rig.Run(t, func(t *testing.T, r *rig.Rig) { test(t, r, newSite(t, r)) })
}

// ask sends a request such as "GET /x" or "POST /x BODY", checks the status and returns the body.
func (s site) ask(status int, request string, headers ...string) string {
	s.t.Helper()
	parts := append(strings.SplitN(request, " ", 3), "")
	r := httptest.NewRequest(parts[0], parts[1], strings.NewReader(parts[2]))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Set(name, value)
	}
	w := httptest.NewRecorder()
	if s.ServeHTTP(w, r); w.Code != status {
		s.t.Errorf("%.100s: got %d, want %d: %.300s", request, w.Code, status, w.Body)
	}
	return w.Body.String()
}

// reply has the fields of both the overview and a pool.
type reply struct {
	manager.Snapshot
	Matched, Statements int
	Operable            bool
	Summary             struct{ Pools, Troubled, Waiters int }
	Attention           []string
	Pools               []reply
	Budgets             []listeners.BudgetUsage
	BudgetUsage         listeners.BudgetUsage
	SQL                 []listeners.SQLStatistics
	Definition          map[string]any
	Events              []struct {
		Alias, Kind, Text, SQL, Site string
		Count                        int
	}
}

func (s site) get(path string) (r reply) {
	s.t.Helper()
	if err := json.Unmarshal([]byte(s.ask(http.StatusOK, "GET /api/pools"+path)), &r); err != nil {
		s.t.Fatal(err)
	}
	return r
}

func (r reply) aliases() (aliases []string) {
	for _, pool := range r.Pools {
		aliases = append(aliases, pool.Alias)
	}
	return aliases
}

func TestItMountsUnderAnyPrefix(t *testing.T) {
	r := rig.New(t)
	r.Add(definition.Pool{Alias: "a/b"})
	h := newSite(t, r)
	for _, prefix := range []string{"", "/admin", "/a/v1.2", "/api", "/api/db", "/assets", "/api/pools/ui", "/caf%C3%A9"} {
		plain, _ := url.PathUnescape(prefix)
		for name, mounted := range map[string]http.Handler{
			"whole": h, "stripped": http.StripPrefix(plain, h), "stripped with its slash": http.StripPrefix(plain+"/", h),
		} {
			if prefix != plain && name != "whole" {
				continue // StripPrefix itself cannot take it along with an escaped alias
			}
			t.Run(prefix+" "+name, func(t *testing.T) {
				mux := http.NewServeMux()
				mux.Handle(prefix+"/", mounted)
				if prefix != "" && !strings.HasPrefix(prefix, "/api/pools") && name != "stripped with its slash" {
					mux.Handle(prefix, mounted)
				}
				server := httptest.NewServer(mux)
				defer server.Close()
				for _, start := range []string{prefix, prefix + "/", prefix + "?x=1"} {
					base, _ := url.Parse(server.URL)
					page, html := browse(t, base, start)
					rig.Equal(t, "address", cmp.Or(page.EscapedPath(), "/"), prefix+"/")
					for _, link := range regexp.MustCompile(`(?:href|src)="([^"#]+)"`).FindAllStringSubmatch(html, -1) {
						_, body := browse(t, page, link[1])
						rig.Lacks(t, body, "<!doctype")
					}
					_, body := browse(t, page, "api/pools/a%2Fb")
					rig.Contains(t, body, `"alias":"a/b"`)
				}
			})
		}
	}
}

func browse(t *testing.T, from *url.URL, link string) (*url.URL, string) {
	t.Helper()
	to, _ := from.Parse(link)
	request, _ := http.NewRequest(http.MethodGet, to.String(), nil)
	if !strings.Contains(link, "assets/") && !strings.Contains(link, "api/pools") {
		request.Header.Set("Accept", "text/html")
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	rig.Equal(t, to.Path, response.StatusCode, http.StatusOK)
	return response.Request.URL, string(body)
}

func TestAssetsAreServedUnderAStrictPolicyAndNameNoOtherHost(t *testing.T) {
	h := newSite(t, rig.New(t))
	files, err := os.ReadDir("assets")
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range files {
		w := httptest.NewRecorder()
		h.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/assets/"+file.Name(), nil))
		policy := w.Header().Get("Content-Security-Policy")
		rig.Contains(t, policy, "default-src 'none'", "frame-ancestors 'none'")
		rig.Lacks(t, policy, "unsafe", "*", "data:")
		rig.Contains(t, w.Header().Get("Content-Type"), "/")
		rig.Lacks(t, strings.ReplaceAll(w.Body.String(), "http://www.w3.org/2000/svg", ""), "://", "innerHTML")
		h.ask(http.StatusNotModified, "GET /assets/"+file.Name(), "If-None-Match: "+w.Header().Get("ETag"))
	}
}

func TestBadRequestsAreNamed(t *testing.T) {
	run(t, func(t *testing.T, r *rig.Rig, s site) {
		r.Add(definition.Pool{Alias: "p"})
		r.Add(definition.Pool{Alias: "t-*"})
		for request, want := range map[string]struct {
			status int
			text   string
		}{
			"GET /api/pools/q":              {http.StatusNotFound, "unknown alias"},
			"GET /api/pools/t-1":            {http.StatusNotFound, "unknown alias"},
			"GET /api/poles":                {http.StatusNotFound, "no such page"},
			"GET /assets/gone.js":           {http.StatusNotFound, "no such page"},
			"POST /api/pools/p/explode":     {http.StatusNotFound, "no such page"},
			"GET /api/pools/p/evict":        {http.StatusMethodNotAllowed, "use POST"},
			"DELETE /api/pools/p":           {http.StatusMethodNotAllowed, "use GET"},
			"GET /api/pools?sort=size":      {http.StatusBadRequest, "sort must be one of alias, "},
			"GET /api/pools?state=sad":      {http.StatusBadRequest, "state must be one of busy, "},
			"GET /api/pools?offset=-1":      {http.StatusBadRequest, "offset must be"},
			"GET /api/pools/p?limit=1e9999": {http.StatusBadRequest, "limit must be"},
		} {
			rig.Contains(t, s.ask(want.status, request), want.text)
		}
		rig.Equal(t, "pools afterwards", r.Aliases(), "[p]")
	})
}

func TestOddAliasesCanBeReachedAndStayText(t *testing.T) {
	run(t, func(t *testing.T, r *rig.Rig, s site) {
		mux := http.NewServeMux()
		mux.Handle("/", s)
		s.Handler = mux
		for _, alias := range []string{
			"a/b", "a//b/", "../up", ".", "..", "100%", "%2F", "a b+c?d#e", "<script>alert(1)</script>", "заказы",
			"api", "pools", "api/pools", "health", "assets", "app.js", "evict", "x/evict",
		} {
			r.Add(definition.Pool{Alias: alias})
			path := "/" + url.PathEscape(alias)
			if strings.Trim(alias, ".") == "" {
				path = "/:" + alias
			}
			s.ask(http.StatusOK, "POST /api/pools"+path+"/suspend")
			got := s.get(path)
			rig.Equal(t, "alias and suspension", fmt.Sprint(got.Alias, got.Suspended), alias+"true")
		}
		rig.Lacks(t, s.ask(http.StatusOK, "GET /api/pools"), "<script>")
	})
}

func TestTheDefaultIsTheSingletonReadOnly(t *testing.T) {
	h := admin.New(admin.Options{})
	defer h.Close()
	if err := facade.Register(definition.Pool{Alias: "single", Connector: fakedb.Noop}); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = facade.Shutdown(t.Context()) }()
	s := site{h, t}
	rig.Equal(t, "pools", s.get("").aliases(), "[single]")
	rig.Equal(t, "operable", s.get("").Operable, false)
	rig.Contains(t, s.ask(http.StatusForbidden, "POST /api/pools/single/suspend"), "read-only")
	rig.Equal(t, "suspended", s.get("/single").Suspended, false)
}
