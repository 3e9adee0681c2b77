package faults

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/e2e/testbed"
	"github.com/goproxool/proxool/manager"
)

// With maxWait and the deadline out of reach, any answer at all shows that nobody waited for them.
func TestARejectedLoginFailsAtOnce(t *testing.T) {
	eachDriver(t, func(t *testing.T, bed *testbed.Database, def definition.Pool) {
		const secret = "not-the-password"
		missing := *bed
		missing.Name = "missing"
		def.MaxWait = time.Hour
		for _, c := range []struct {
			url, initSQL, code string
		}{
			{bed.WithPassword(secret).URL(), "SELECT 1", pick(bed, "28P01", "1045")},
			{missing.URL(), "SELECT 1", pick(bed, "3D000", "1044")},
			{bed.URL(), "SELEKT 1", pick(bed, "42601", "1064")},
		} {
			def.URL, def.InitSQL = c.url, []string{c.initSQL}
			p := open(t, def)
			errs := crowd(20, func(int) error { return ask(p, patience) })
			for _, err := range errs {
				if code(err) != c.code || errors.Is(err, manager.ErrTimeout) || strings.Contains(err.Error(), secret) {
					t.Fatalf("got %v, want the server's %s", err, c.code)
				}
			}
			if len(errs) != 20 {
				t.Errorf("only %d of 20 callers got %s", len(errs), c.code)
			}
		}
		bed.WaitSessions(t, 0)
	})
}

func TestFailFastRefusesUntilTheServerIsBack(t *testing.T) {
	each(t, func(t *testing.T, bed *testbed.Database) {
		proxy := testbed.NewProxy(t, bed.Addr)
		p := open(t, definition.Pool{URL: bed.Via(proxy.Addr).URL(), MaxActive: maxActive, FailFast: true, MaxWait: time.Hour})
		check(t, fill(t.Context(), p))
		proxy.Refuse()
		proxy.CutAll()
		began := time.Now()
		errs := share(maxActive, 200, func(int) error { return ask(p, patience) })
		if down, refused := count(errs, manager.ErrDown), count(errs, syscall.ECONNREFUSED); down != 200 || refused != 200 {
			t.Errorf("of 200 calls %d got ErrDown, and %d the dial error: %v", down, refused, errs[:min(len(errs), 1)])
		}
		if dials := p.snapshot().Totals.DialErrors; float64(dials) > 15+6*time.Since(began).Seconds() {
			t.Errorf("%d dials in %v", dials, time.Since(began))
		}
		proxy.Recover()
		testbed.Eventually(t, patience, "the pool to notice", func() bool { return ask(p, patience) == nil })
	})
}

// The drivers' own words for this are "bad connection" and "invalid connection".
func TestAHangUpDuringTheHandshakeIsNamed(t *testing.T) {
	each(t, func(t *testing.T, bed *testbed.Database) {
		proxy := testbed.NewProxy(t, bed.Addr)
		proxy.CutNextReply()
		err := open(t, definition.Pool{URL: bed.Via(proxy.Addr).URL(), FailFast: true}).db.Ping()
		wantText(t, err, proxy.Addr+" hung up during the handshake")
	})
}

func TestARotatedPasswordIsUsedByTheNextDial(t *testing.T) {
	each(t, func(t *testing.T, bed *testbed.Database) {
		file := filepath.Join(t.TempDir(), "password")
		var current atomic.Value
		publish := func(password string) {
			check(t, os.WriteFile(file, []byte(password+"\n"), 0o600))
			current.Store(password)
		}
		publish(bed.Password)
		url := strings.Replace(bed.URL(), ":"+bed.Password, "", 1)
		pools := []*ours{
			open(t, definition.Pool{URL: url, PasswordFile: file}),
			open(t, definition.Pool{URL: url, Credentials: func(context.Context) (definition.Credentials, error) {
				return definition.Credentials{Password: current.Load().(string)}, nil
			}}),
		}
		expect := func(when string, works bool) {
			t.Helper()
			for i, p := range pools {
				if err := p.db.Ping(); works && err != nil || !works && !isBadLogin(err) {
					t.Errorf("pool %d, %s: %v", i, when, err)
				}
			}
		}
		expect("at first", true)
		const rotated = `n3w p@ss/w:rd?#&="`
		asRoot(t, bed, "ALTER USER "+bed.User+pick(bed, " PASSWORD '", " IDENTIFIED BY '")+rotated+"'")
		expect("on an open connection", true)
		bed.KillSessions(t)
		expect("with the old password", false)
		publish(rotated)
		expect("with the new password", true)
	})
}
