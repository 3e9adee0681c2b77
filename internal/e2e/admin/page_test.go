package admin_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/facade/admin"
	"github.com/goproxool/proxool/internal/fakedb"
	"github.com/goproxool/proxool/internal/monitor/rig"
	"github.com/goproxool/proxool/manager"
)

func handler(r *rig.Rig, authorize func(*http.Request, admin.Operation) bool) http.Handler {
	return admin.New(admin.Options{Manager: r.ConnectionPoolManager, Authorize: authorize})
}

func allow(*http.Request, admin.Operation) bool { return true }

// starve registers a pool whose one connection has run a slow statement and is held, with three borrowers queued.
func starve(r *rig.Rig, alias, statement string) manager.Lease {
	r.Add(definition.Pool{
		Alias: alias, MaxActive: 1, MaxWait: time.Hour, Password: "hunter2", Options: map[string]string{"note": statement},
		SQLStatistics: true, SlowQuery: time.Millisecond, LogValues: true,
	})
	r.Delay(statement, 2*time.Millisecond)
	lease := r.Hold(alias, statement)
	r.Queue(alias, 3)
	return lease
}

func TestTheFirstScreenNamesTheStarvedPoolItsHolderAndItsSQL(t *testing.T) {
	r := rig.New(t)
	h := handler(r, nil)
	r.Tenants(300)
	lease := starve(r, "orders", "SELECT sum(cents) FROM sales")
	p := open(t, h, "")

	p.sees("h1", "1 of 301 pools needs attention")
	p.sees(".incident header", "1 of 1 connection in use, 3 borrowers waiting")
	p.sees(".incident .holders", "page_test.go:")
	p.sees(".incident .slowest", "SELECT sum(cents) FROM sales")
	p.until("one('.incident').getBoundingClientRect().bottom < innerHeight", true)
	p.until("[all('.pools .alias')[0], all('.pools .alias').length]", "orders,50")

	p.click(".pools .alias")
	p.sees(".connections", "#1")
	p.sees(".statements", "FROM sales")
	p.sees(".events", "Slow query")
	p.sees(".definition", "maxWait1h")
	p.until("[document.body.textContent.includes('hunter2'), all('main button').length]", "false,0")

	// An open stack outlasts the updates that draw the chart.
	p.click(".holders summary")
	p.until("one('.chart .line').getAttribute('d').includes('L')", true)
	p.until("one('.holders details').open", true)

	p.click(".brand")
	p.sees(".incident", "overloaded")
	lease.Release()
	p.sees(".incident", "recovering")
	p.sees(".incident", "Nothing is borrowed")
}

func TestSearchSortAndPages(t *testing.T) {
	r := rig.New(t)
	r.Tenants(120)
	p := open(t, handler(r, nil), "/")
	const first = "all('.pools .alias')[0]"

	p.sees("footer", "1–50 of 120")
	p.click("footer a")
	p.sees("footer", "51–100 of 120")
	p.until("(document.dispatchEvent(new KeyboardEvent('keydown', {key: '/'})), document.activeElement.id)", "search")
	p.do(chromedp.KeyEvent("t-11"))
	p.until("all('.pools .alias').length", 11)
	p.until("[document.activeElement.id, one('#search').value]", "search,t-11")
	p.click("th.name a")
	p.until("one('th.name').ariaSort + "+first, "ascendingtenant-11")
	p.click("th.name a")
	p.until(first, "tenant-119")
	p.do(chromedp.Reload())
	p.until("one('#search').value + "+first, "t-11tenant-119")
}

func TestAliasesAndSQLStayText(t *testing.T) {
	const markup = `<img src=x onerror="console.log(1)"><b id=made>`
	r := rig.New(t)
	h := handler(r, allow)
	aliases := []string{markup + "/a?b#c&d=%2F+", "..", "__proto__"}
	for _, alias := range aliases {
		starve(r, alias, "SELECT '"+markup+"'")
	}
	p := open(t, h, "/")
	const made = "all('#made, main img, dialog img').length"
	for _, alias := range aliases {
		p.until("all('.incident').length", 3)
		p.sees(".incident .holders", markup)
		p.until(made, 0)
		p.until(fmt.Sprintf("([...document.querySelectorAll('.pools .alias')].find(a => a.textContent === %s).click(), true)", quote(alias)), true)
		p.until("all('h1 .alias')", alias)
		p.sees(".events", markup)
		p.click("[data-action=suspend]")
		p.sees("dialog", alias)
		p.until(made, 0)
		p.click("dialog .primary")
		p.sees("h1", "suspended")
		p.click(".brand")
	}
}

func TestOperations(t *testing.T) {
	r := rig.New(t)
	starve(r, "orders", "SELECT 1")
	p := open(t, handler(r, func(_ *http.Request, op admin.Operation) bool { return op.Name != "reset" }), "/#pool=orders")

	p.click("[data-action=reset]")
	p.click("dialog .primary")
	p.sees("dialog .error", "not authorized")
	p.click("dialog [type=button]")

	p.click("[data-action=resize]")
	p.until("one('[name=maxActive]').value = 4", 4)
	p.click("dialog .primary")
	p.sees(".heading", "1 of 4 connections in use.")
	rig.Equal(t, "maxIdle, which follows", r.Look("orders").MaxIdle, 4)

	p.click("[data-action=evict][data-id='1']")
	p.click("[name=now]")
	p.click("dialog .primary")
	p.sees(".heading", "0 of 4 connections in use.")
	p.sees(".totals", "Closed: evicted1")
}

func TestAnotherSiteCannotOperate(t *testing.T) {
	r := rig.New(t)
	r.Add(definition.Pool{Alias: "orders"})
	p := open(t, handler(r, allow), "/")
	other := open(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><link rel=icon href=%s/icon><form method=post action="%s"></form>`, prefix, p.server.URL+prefix+"/api/pools/orders/suspend")
	}), "/", p.server.URL)
	other.until("(one('form').submit(), true)", true)
	other.sees("body", "cross-origin request")
	rig.Equal(t, "suspended", r.Look("orders").Suspended, false)
}

func TestThePageSaysWhenItIsStale(t *testing.T) {
	p := open(t, handler(rig.New(t), nil), "/#pool=gone")
	p.sees("#problem", "unknown alias")
	p.click("main a")
	p.sees("h1", "No pool is registered")
	p.until("[one('#problem').hidden, all('#live')]", "true,Live")
	p.server.Close()
	p.sees("#problem", "does not answer")
	p.sees("#live", "Stale")
}

// Set PROXOOL_TEST_SCREENSHOTS to a folder to see the result.
func TestLongTextFitsEveryWidthAndScheme(t *testing.T) {
	r := rig.New(t)
	long := strings.Repeat("warehouse_", 20)
	r.Must(r.SetBudget("shard", 1))
	r.Add(definition.Pool{Alias: "tenant-*", Budget: "shard", MaxWait: time.Hour})
	r.Hold("tenant-noisy")
	r.Queue("tenant-squeezed", 2)
	starve(r, long, "SELECT "+strings.Repeat(long+", ", 5)+"1")
	down := fakedb.New()
	down.OnDial(func(context.Context) error { return errors.New("dial tcp: lookup " + long + ": no such host") })
	r.Add(definition.Pool{Alias: "billing", Connector: down, FailFast: true})
	_, _ = r.Try("billing")

	p := open(t, handler(r, allow), "/")
	p.sees(".incident", "budget shard is full")
	p.sees(".incident", "no such host")
	for _, view := range []struct{ name, hash, ready string }{{"overview", "", ".pools"}, {"pool", "pool=" + url.QueryEscape(long), ".statements"}} {
		p.until(fmt.Sprintf("(location.hash = %s, all(%s).length)", quote(view.hash), quote(view.ready)), 1)
		for i, width := range []int64{340, 760, 1020, 1440} {
			scheme := []string{"light", "dark"}[i%2]
			p.prefer(scheme)
			p.do(chromedp.EmulateViewport(width, 800))
			p.until("document.documentElement.scrollWidth <= innerWidth && [...document.querySelectorAll('.card')].every(c => c.scrollWidth <= c.clientWidth)", true)
			p.until("getComputedStyle(document.body).color.match(/\\d+/)[0] > 128", scheme == "dark")
			if folder := os.Getenv("PROXOOL_TEST_SCREENSHOTS"); folder != "" {
				png, err := chromedp.Run(p.ctx, chromedp.FullScreenshot(100))
				r.Must(errors.Join(err, os.WriteFile(filepath.Join(folder, fmt.Sprintf("%s-%d-%s.png", view.name, width, scheme)), png, 0o600)))
			}
		}
	}
}
