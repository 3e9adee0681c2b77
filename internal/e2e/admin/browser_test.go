// Package admin_test drives the admin page in headless Chromium.
package admin_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
)

const (
	prefix   = "/debug/pools"
	patience = time.Minute
)

// browser is shared, since starting it takes longer than a test.
var browser context.Context

func TestMain(m *testing.M) {
	options := []chromedp.ExecAllocatorOption{chromedp.Headless, chromedp.DisableGPU, chromedp.NoFirstRun, chromedp.NoDefaultBrowserCheck}
	for _, flag := range []string{"disable-quic", "disable-background-networking", "disable-component-update", "disable-sync", "disable-dev-shm-usage"} {
		options = append(options, chromedp.Flag(flag, true))
	}
	options = append(options, chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	if path := os.Getenv("PROXOOL_TEST_CHROMIUM"); path != "" {
		options = append(options, chromedp.ExecPath(path))
	}
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	allocator, release := chromedp.NewExecAllocator(context.Background(), options...)
	defer release()
	browser, _ = chromedp.NewContext(allocator)
	if err := chromedp.Do(browser); err != nil {
		log.Fatalf("cannot start Chromium (install it, or set PROXOOL_TEST_CHROMIUM): %v", err)
	}
	m.Run()
	_ = chromedp.Cancel(browser)
}

// page is a tab on a handler. It fails its test on a script error, a breach of
// the content security policy, or a request that leaves the handler's prefix.
type page struct {
	t      *testing.T
	ctx    context.Context
	server *httptest.Server
}

func open(t *testing.T, handler http.Handler, address string, alsoReaches ...string) *page {
	p := &page{t: t, server: httptest.NewServer(http.StripPrefix(prefix, handler))}
	t.Cleanup(p.server.Close)
	tab, closeTab := chromedp.NewContext(browser)
	var watchers sync.WaitGroup
	t.Cleanup(watchers.Wait)
	t.Cleanup(closeTab)
	p.ctx = tab
	p.do()

	allowed := append(alsoReaches, p.server.URL+prefix)
	messages, requests := chromedp.Console(tab), chromedp.Events(tab, network.RequestWillBeSent)
	watchers.Go(func() {
		for m, err := range messages {
			if err == nil && !strings.HasPrefix(m.Text, "Failed to load resource") { // which the page reports itself
				t.Errorf("console: %s", m.Text)
			}
		}
	})
	watchers.Go(func() {
		for e, err := range requests {
			if err == nil && !slices.ContainsFunc(allowed, func(start string) bool { return strings.HasPrefix(e.Request.URL, start) }) {
				t.Errorf("request for %s", e.Request.URL)
			}
		}
	})
	p.do(chromedp.EmulateViewport(1280, 800), chromedp.Navigate(p.server.URL+prefix+address))
	return p
}

func (p *page) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	hung := time.AfterFunc(patience, func() { _ = chromedp.Cancel(p.ctx) })
	defer hung.Stop()
	if err := chromedp.Do(p.ctx, steps...); err != nil {
		p.t.Fatal(err)
	}
}

// eval returns an expression's value as text. In it, all(selector) lists elements' texts and one(selector) is an element.
func (p *page) eval(expression string) (string, error) {
	return chromedp.Run(p.ctx, chromedp.Evaluate[string](`{
		const one = s => document.querySelector(s);
		const all = s => [...document.querySelectorAll(s)].map(el => el.textContent.replaceAll('\u00a0', ' '));
		String(`+expression+`)}`))
}

// until waits for an expression to have a value.
func (p *page) until(expression string, want any) {
	p.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		got, err := p.eval(expression)
		if err == nil && got == fmt.Sprint(want) {
			return
		} else if time.Now().After(deadline) {
			p.t.Fatalf("%s is %.500q, want %.500q", expression, cmp.Or(got, fmt.Sprint(err)), fmt.Sprint(want))
		}
	}
}

// sees waits for an element that holds text.
func (p *page) sees(selector, text string) {
	p.t.Helper()
	p.until(fmt.Sprintf("all(%[1]s).some(t => t.includes(%s)) || all(%[1]s)", quote(selector), quote(text)), true)
}

// click clicks from within the page, where no update can come between finding an element and reaching it.
func (p *page) click(selector string) {
	p.t.Helper()
	p.until(fmt.Sprintf("(one(%s).click(), true)", quote(selector)), true)
}

func (p *page) prefer(scheme string) {
	p.t.Helper()
	if _, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	}); err != nil {
		p.t.Fatal(err)
	}
}

func quote(text string) []byte {
	quoted, _ := json.Marshal(text)
	return quoted
}
