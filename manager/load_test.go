package manager_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/fakedb"
	"github.com/goproxool/proxool/listeners"
	"github.com/goproxool/proxool/manager"
)

// yaml returns a file of the pools given in flow style, on the rig's server unless they say otherwise.
func (r *rig) yaml(pools ...string) []byte {
	return fmt.Appendf(nil, "defaults:\n  driver: fakedb\n  url: %s\npools:\n  %s\n", r.server.URL(), strings.Join(pools, "\n  "))
}

func (r *rig) write(path string, content []byte) {
	r.Helper()
	r.ok(os.MkdirAll(filepath.Dir(path), 0o700))
	r.ok(os.WriteFile(path, content, 0o600))
	r.ok(os.Chtimes(path, time.Now(), time.Now())) // the bubble's clock, so that each version is newer
}

func (r *rig) wantAliases(want string) {
	r.Helper()
	equal(r, "aliases", strings.Join(r.m.Aliases(), " "), want)
}

func TestFilesAddUpAndEachReplacesOnlyItself(t *testing.T) {
	bare(t, func(r *rig) {
		path := filepath.Join(r.TempDir(), "pools.yaml")
		r.write(path, r.yaml("a: {}", "b: {}"))
		r.ok(r.m.Load(path))
		r.ok(r.m.LoadFS(fstest.MapFS{"more.yaml": {Data: r.yaml("c: {}")}}, "more.yaml"))
		r.fails(r.m.LoadBytes("third", r.yaml("d: {}", "a: {}")), manager.ErrAliasInUse, path)
		r.wantAliases("a b c")

		r.write(path, r.yaml("b: {}", "e: {}"))
		r.ok(r.m.Load(path))
		r.wantAliases("b c e")
		equal(r, "dials", r.server.Dials(), 0)
	})
}

func TestABadReloadChangesNothing(t *testing.T) {
	bare(t, func(r *rig) {
		r.ok(r.m.LoadBytes("pools", r.yaml("orders: {maxActive: 3}", "gone: {}")))
		r.refuseDials()
		for _, bad := range []string{"b: {maxActiv: 1}", "b: {", "b: {budget: none}", "b: {driver: oracle}", "b: {initialSync: true}"} {
			r.fails(r.m.LoadBytes("pools", r.yaml("orders: {maxActive: 5}", "a: {}", bad)), nil)
			r.wantAliases("gone orders")
			equal(r, "maxActive", r.snapshot().MaxActive, 3)
		}
		r.fails(r.m.LoadBytes("pools", nil), nil)
		r.wantAliases("gone orders")
	})
}

func TestReloadUnderLoadFailsNoCall(t *testing.T) {
	bare(t, func(r *rig) {
		other := fakedb.New()
		versions := []string{"{maxActive: 8}", "{maxActive: 2}", "{url: '" + other.URL() + "'}", "{user: eve, minIdle: 3}", "{initSQL: [SET a = 1]}"}
		r.ok(r.m.LoadBytes("pools", r.yaml("orders: {}")))
		db := r.open()
		var wg sync.WaitGroup
		for range 12 {
			wg.Go(func() {
				for range 60 {
					tx, err := db.Begin()
					if err == nil {
						time.Sleep(time.Millisecond)
						_, err = tx.Exec("DELETE FROM t")
						equal(r, "commit", tx.Commit(), nil)
					}
					equal(r, "error", err, nil)
				}
			})
		}
		for i := range 25 {
			r.ok(r.m.LoadBytes("pools", r.yaml("orders: "+versions[i%len(versions)])))
			time.Sleep(3 * time.Millisecond)
		}
		wg.Wait()
		equal(r, "commits", r.snapshot().Totals.Commits, 12*60)
		equal(r, "the other server was used, and let go", other.Dials() > 0 && other.Open() == 0, true)
	})
}

func TestAPoolGoneFromItsFileDrains(t *testing.T) {
	bare(t, func(r *rig) {
		r.ok(r.m.LoadBytes("pools", r.yaml("orders: {}", "a: {}")))
		tx, err := r.open().Begin()
		r.ok(err)
		r.ok(r.m.LoadBytes("pools", r.yaml("a: {}")))
		r.sleep(time.Minute)
		r.ok(tx.Commit())
		r.wantClosed(listeners.ReasonPoolClosed)
	})
}

func TestWatchFollowsEditsAndReportsBadOnes(t *testing.T) {
	bare(t, func(r *rig) {
		path := filepath.Join(r.TempDir(), "pools.yaml")
		version := func(maxActive int) []byte { return r.yaml("orders:", fmt.Sprint("  maxActive: ", maxActive)) }
		expect := func(maxActive, failures int) {
			r.Helper()
			r.sleep(time.Second)
			equal(r, "maxActive", r.snapshot().MaxActive, maxActive)
			equal(r, "failures", len(heard[listeners.ReloadFailed](r)), failures)
		}
		ctx, stop := context.WithCancel(r.Context())
		defer stop()
		r.fails(r.m.Watch(ctx, path), os.ErrNotExist)
		r.write(path, version(30))
		r.ok(r.m.Watch(ctx, path))
		expect(30, 0)
		whole := version(40)
		r.write(path, whole)
		expect(40, 0)
		r.write(path, whole[:len(whole)-2]) // which reads as 4
		expect(40, 1)
		r.write(path, nil)
		expect(40, 2)
		r.ok(os.Remove(path))
		expect(40, 3)
		r.write(path, version(50))
		expect(50, 3)
		r.mentions(r.logged(), "not reloaded", "half-written")
		stop()
		r.write(path, version(60))
		expect(50, 3)
	})
}

func TestWatchFollowsAConfigMapSwap(t *testing.T) {
	bare(t, func(r *rig) {
		dir := r.TempDir()
		publish := func(version string, pools ...string) {
			r.write(filepath.Join(dir, version, "pools.yaml"), r.yaml(pools...))
			r.ok(os.Symlink(version, filepath.Join(dir, "..data_tmp")))
			r.ok(os.Rename(filepath.Join(dir, "..data_tmp"), filepath.Join(dir, "..data")))
		}
		publish("..v1", "a: {}")
		r.ok(os.Symlink("..data/pools.yaml", filepath.Join(dir, "pools.yaml")))
		r.ok(r.m.Watch(context.Background(), filepath.Join(dir, "pools.yaml")))
		publish("..v2", "b: {}") // of the same size and time
		r.sleep(time.Second)
		r.wantAliases("b")
	})
}

func TestEachDialAsksForThePassword(t *testing.T) {
	logins := func(r *rig) (list []string) {
		for _, conn := range r.server.Conns() {
			list = append(list, conn.User+":"+conn.Password)
		}
		return list
	}
	path := filepath.Join(t.TempDir(), "password")
	with(t, definition.Pool{User: "shop", PasswordFile: path}, func(r *rig) {
		equal(r, "wait", r.timed(func() { r.fails(r.borrowErr(), os.ErrNotExist, "passwordFile") }), 0)
		for _, content := range []string{"one\n", "\ufefft w/o@\r\n"} {
			r.write(path, []byte(content))
			r.borrow()
		}
		equal(r, "logins", fmt.Sprint(logins(r)), "[shop:one shop:t w/o@]")
	})

	var tokens atomic.Int32
	with(t, definition.Pool{Credentials: func(context.Context) (definition.Credentials, error) {
		return definition.Credentials{User: "iam", Password: fmt.Sprint("token", tokens.Add(1))}, nil
	}}, func(r *rig) {
		r.borrowN(2)
		r.update(func(def *definition.Pool) { def.MaxActive = 5 })
		r.release(r.leases...)
		equal(r, "logins", fmt.Sprint(logins(r)), "[iam:token1 iam:token2]")
		r.wantClosed()
	})
}

func TestThePasswordAppearsNowhere(t *testing.T) {
	const secret = "hunter2"
	for _, def := range []definition.Pool{
		{Driver: "fakedb", URL: "fakedb://shop:hunter2@HOST"},
		{Driver: "fakedb", URL: "fakedb://shop@HOST", Password: "hunter2"},
		{Driver: "fakedb", URL: "fakedb://shop@HOST?password=hunter2"},
		{Driver: "fakedb", URL: "fakedb://shop@HOST", Options: map[string]string{"password": "hunter2"}},
		{Driver: "fakedb", URL: "fakedb://shop:hunter2@HOST", FallbackURLs: []string{"fakedb://shop:hunter2@nowhere"}},
		{Driver: "fakedb", URL: "fakedb://shop:hunter2%zz@HOST"},
		{Driver: "fakedb", URL: "fakedb://shop:hunter2/x@HOST"},
		{Driver: "fakedb", URL: "fakedb://shop:hunter2@HOST:port"},
		{Driver: "fakedb", URL: "fakedb://HOST", Credentials: func(context.Context) (definition.Credentials, error) {
			return definition.Credentials{User: "shop", Password: secret}, nil
		}},
		{URL: "postgres://shop:hunter2@127.0.0.1:port/db"},
		{URL: "postgres://shop:hunter2%zz@[::1/db"},
		{URL: "postgress://shop:hunter2@127.0.0.1/db"},
		{URL: "mysql://shop:hunter2@127.0.0.1:port/db"},
		{Driver: "mysql", URL: "shop:hunter2@tcp(127.0.0.1"},
		{Driver: "postgres", URL: "password='hunter2 host=127.0.0.1"},
	} {
		bare(t, func(r *rig) {
			def.Alias, def.MaxWait = alias, 10*time.Second
			def.URL = strings.Replace(def.URL, "HOST", strings.TrimPrefix(r.server.URL(), "fakedb://"), 1)
			r.server.OnDial(func(context.Context) error { return fmt.Errorf("cannot log in with %q", secret) })
			seen := []any{def, second(r.m.Connector("proxool.other:" + def.Driver + ":" + def.URL)), second(r.m.Pool(def.URL))}
			err := r.m.Register(def)
			if seen = append(seen, err); err == nil {
				if def.Driver != fakedb.DriverName {
					r.Fatalf("%q was accepted, and would be dialled", def.URL)
				}
				seen = append(seen, r.borrowErr(), r.m.Start(r.Context(), alias), r.snapshot())
				r.update(func(def *definition.Pool) { def.MaxActive = 3 })
				effective, _ := r.m.Definition(alias)
				seen = append(seen, effective, r.m.Rollup())
			}
			for _, e := range heard[listeners.Event](r) {
				seen = append(seen, e)
			}
			for _, value := range append(seen, r.logged()) {
				asJSON, _ := json.Marshal(value)
				if text := fmt.Sprintf("%v %+[1]v %s", value, asJSON); strings.Contains(text, secret) {
					r.Errorf("with %s, a %T shows it: %s", def.URL, value, text)
				}
			}
		})
	}
}

func TestWhatAFileNamesInVainIsReportedWithItsLine(t *testing.T) {
	bare(t, func(r *rig) {
		err := r.m.LoadBytes("pools.yaml", append(r.yaml("a:", "  budget: none", "  filters: [audit]"), "groups:\n  g: [b]\n"...))
		r.fails(err, definition.ErrInvalid, `pools.yaml:6: proxool: pool "a"`, "pools.yaml:7: ", "pools.yaml:9: ")
	})
}

func TestAKeyFromAnotherGoPoolIsPointedToItsOwn(t *testing.T) {
	bare(t, func(r *rig) {
		r.fails(r.m.LoadBytes("pools.yaml", r.yaml("a: {maxOpenConns: 5}")), definition.ErrInvalid, "the nearest is maxActive")
		r.fails(r.m.LoadBytes("pools.yaml", []byte("orders:\n  url: sqlite:db\n")), definition.ErrInvalid, "indent it under pools")
	})
}
