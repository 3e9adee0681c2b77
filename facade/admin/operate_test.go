package admin_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/facade/admin"
	"github.com/goproxool/proxool/internal/monitor/rig"
	"github.com/goproxool/proxool/listeners"
)

const post = "POST /api/pools/p/"

// untouched sets up a pool, and returns a check that nothing has been done to it.
func untouched(t *testing.T, r *rig.Rig) (check func()) {
	r.Add(definition.Pool{Alias: "p"})
	r.Hold("p").Release()
	before := r.Look("p")
	return func() {
		t.Helper()
		synctest.Wait()
		rig.Equal(t, "pool", r.Look("p"), before)
	}
}

func TestOperationsNeedTheAuthorizerAndTheSameOrigin(t *testing.T) {
	rig.Run(t, func(t *testing.T, r *rig.Rig) {
		var asked []admin.Operation
		s := site{admin.New(admin.Options{Manager: r.ConnectionPoolManager, Authorize: func(r *http.Request, op admin.Operation) bool {
			asked = append(asked, op)
			return r.Header.Get("Role") == "operator"
		}}), t}
		const operator = "Role: operator"
		check := untouched(t, r)
		for _, op := range []string{"evict", "suspend", "resume", "resize?maxActive=1", "reset"} {
			for _, header := range []string{"Sec-Fetch-Site: cross-site", "Sec-Fetch-Site: same-site", "Origin: https://elsewhere.test", "Origin: null"} {
				rig.Contains(t, s.ask(http.StatusForbidden, post+op, operator, header), "cross-origin")
			}
			s.ask(http.StatusForbidden, post+op)
			s.ask(http.StatusMethodNotAllowed, "GET /api/pools/p/"+op, operator)
		}
		check()
		rig.Equal(t, "asked", fmt.Sprint(asked), "[{evict p} {suspend p} {resume p} {resize p} {reset p}]")
		s.ask(http.StatusForbidden, "POST /api/pools/unknown/evict")
		for _, header := range []string{"Sec-Fetch-Site: same-origin", "Origin: http://example.com", "User-Agent: curl"} {
			s.ask(http.StatusOK, post+"suspend", operator, header)
		}
	})
}

func TestOperationsTakeEffect(t *testing.T) {
	run(t, func(t *testing.T, r *rig.Rig, s site) {
		r.Add(definition.Pool{Alias: "p"})
		leases := []func(){r.Hold("p").Release, r.Hold("p").Release, r.Hold("p").Release}
		then := func(request string) reply {
			s.ask(http.StatusOK, post+request)
			synctest.Wait()
			return s.get("/p")
		}
		rig.Equal(t, "one evicted now", then("evict id=2&now=true").Counts, listeners.Counts{Active: 2})
		rig.Equal(t, "all evicted on return", then("evict").Counts, listeners.Counts{Active: 2})
		leases[0]()
		rig.Equal(t, "suspended", then("suspend").Suspended, true)
		rig.Equal(t, "resumed", then("resume").Suspended, false)
		rig.Equal(t, "closes", then("evict?now=true").Totals.Closes, "map[evicted:3]")
		rig.Equal(t, "served after a reset", then("reset").Totals.Served, 0)
		got := then("resize?maxActive=20 minIdle=2")
		rig.Equal(t, "sizes", []int{got.MaxActive, got.MaxIdle, got.MinIdle, got.Counts.Idle}, []int{20, 20, 2, 2})
		got = then("resize minIdle=0&maxIdle=0")
		rig.Equal(t, "sizes", []int{got.MaxActive, got.MaxIdle, got.MinIdle, got.Counts.Idle}, []int{20, 0, 0, 0})
		rig.Contains(t, fmt.Sprint(got.Events), "Operator: evict id=2&now=true", "Operator: suspend")
	})
}

func TestAMisspokenOperationDoesNothing(t *testing.T) {
	run(t, func(t *testing.T, r *rig.Rig, s site) {
		defer untouched(t, r)()
		for request, want := range map[string]string{
			"evict?conn=1":                          "unknown parameter",
			`evict {"id":1}`:                        "unknown parameter",
			"evict?id=":                             "id must be",
			"evict?id=0":                            "id must be",
			"evict?id=1;now=true":                   "semicolon",
			"evict?id=1 id=2":                       "more than once",
			"evict?now=yes":                         "now must be",
			"evict id=" + strings.Repeat("1", 5000): "too large",
			"suspend?for=1m":                        "takes none",
			"resize":                                "at least one",
			"resize?maxActive=0":                    "maxActive must be",
			"resize?maxActive=2&minIdle=3":          "minIdle",
		} {
			rig.Contains(t, s.ask(http.StatusBadRequest, post+request), want)
		}
		s.ask(http.StatusBadRequest, post+`evict {"id":1}`, "Content-Type: application/json")
		s.ask(http.StatusNotFound, post+"evict?id=9")
		r.Add(definition.Pool{Alias: "t-*"})
		rig.Contains(t, s.ask(http.StatusNotFound, "POST /api/pools/t-*/resize?maxActive=1"), "template")
	})
}
