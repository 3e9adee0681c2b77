package tenanttest

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/manager"
)

func template(settings ...string) string {
	return fmt.Sprintf(`pools:
  t-*: {url: "$A/db_${match}", %s}
`, strings.Join(settings, ", "))
}

func (r *rig) db(alias string) *sql.DB {
	r.Helper()
	db, err := r.Open(alias)
	r.ok(err)
	r.Cleanup(func() { db.Close() })
	return db
}

// path returns the database on server A that answers a query.
func (r *rig) path(row *sql.Row) string {
	r.Helper()
	var id int
	r.ok(row.Scan(&id))
	return r.a.Conns()[id-1].Path
}

func (r *rig) aliases() string { return strings.Join(r.Aliases(), " ") }

func TestTemplateRegistersOnFirstUse(t *testing.T) {
	bubble(t, template("maxActive: 1"), func(r *rig) {
		equal(r, "at first", r.aliases(), "")
		var racers sync.WaitGroup
		for range 20 {
			racers.Go(func() { equal(r, "error", r.use("t-42", ms), nil) })
		}
		racers.Wait()
		equal(r, "dials", r.a.Dials(), 1)
		equal(r, "database", r.path(r.db("t-42").QueryRow("SELECT 1")), "/db_42")
		equal(r, "database", r.path(r.db("proxool.t-Acme_7-x").QueryRow("SELECT 1")), "/db_Acme_7-x")
		equal(r, "pools", r.aliases(), "t-42 t-Acme_7-x")
		equal(r, "template", r.snapshot("t-42").Template, "t-*")
	})
}

func TestMostSpecificDefinitionWins(t *testing.T) {
	bubble(t, template(), func(r *rig) {
		eu, vip := r.db("t-eu-1"), r.db("t-vip")
		equal(r, "before", r.path(eu.QueryRow("SELECT 1"))+r.path(vip.QueryRow("SELECT 1")), "/db_eu-1/db_vip")
		r.load(template() + "  t-eu-*: {url: '$A/europe_${match}'}\n  t-vip: {url: $A/own}")
		equal(r, "after", r.path(eu.QueryRow("SELECT 1"))+r.path(vip.QueryRow("SELECT 1")), "/europe_1/own")
		r.load(template())
		equal(r, "undone", r.path(eu.QueryRow("SELECT 1"))+r.path(vip.QueryRow("SELECT 1")), "/db_eu-1/db_vip")
	})
}

func TestReloadedTemplateChangesItsPools(t *testing.T) {
	bubble(t, template(), func(r *rig) {
		db, dashed := r.db("t-1"), r.db("t-a--b")
		r.ok(db.Ping())
		r.ok(dashed.Ping())
		r.load(`pools: {t-*: {url: "$A/new_${match}", maxActive: 2, initSQL: ["SET ROLE r_${match}"]}}`)
		equal(r, "database", r.path(db.QueryRow("SELECT 1")), "/new_1")
		equal(r, "maxActive", r.snapshot("t-1").MaxActive, 2)
		r.is(dashed.Ping(), manager.ErrUnknownAlias) // it no longer fits, and must not keep the old login

		r.ok(r.Remove(r.ctx, "t-*"))
		r.is(db.Ping(), manager.ErrUnknownAlias)
		equal(r, "pools", r.aliases(), "")
	})
}

func TestIdlePoolIsDroppedAndComesBackUnseen(t *testing.T) {
	bubble(t, template("poolIdleTimeout: 1m", "minIdle: 1"), func(r *rig) {
		db := r.db("t-1")
		stmt, err := db.Prepare("SELECT 1")
		r.ok(err)
		for range 3 {
			equal(r, "database", r.path(stmt.QueryRow())+r.path(db.QueryRow("SELECT 1")), "/db_1/db_1")
			pass(50 * time.Second)
			equal(r, "before its time", r.aliases(), "t-1")
			pass(30 * time.Second)
			equal(r, "after it", r.aliases(), "")
			equal(r, "connections", r.a.Open(), 0)
		}
	})
}

func TestPoolInUseIsNotDropped(t *testing.T) {
	bubble(t, template("poolIdleTimeout: 1m"), func(r *rig) {
		r.hold("t-held", 1)
		for range 10 {
			r.ok(r.use("t-used", 0))
			pass(40 * time.Second)
		}
		equal(r, "pools", r.aliases(), "t-held t-used")
		equal(r, "dials", r.a.Dials(), 2)
	})
}

func TestDropsRacingWithQueriesAreUnseen(t *testing.T) {
	bubble(t, template("poolIdleTimeout: 20ms")+"groups: {g: [t-0]}", func(r *rig) {
		var callers sync.WaitGroup
		for _, alias := range []string{"t-1", "t-1", "t-2", "g"} {
			db := r.db(alias)
			callers.Go(func() {
				for range 100 {
					time.Sleep(20 * ms) // to wake with the sweep that drops it
					equal(r, "error", db.Ping(), nil)
				}
			})
		}
		callers.Wait()
		if r.a.Dials() <= 4 {
			r.Error("no pool was dropped")
		}
	})
}

func TestPoolThatNeverConnectsIsSoonDropped(t *testing.T) {
	bubble(t, template("failFast: true", "minIdle: 1"), func(r *rig) {
		r.a.OnDial(refuse)
		r.is(r.use("t-made-up", 0), errRefused)
		r.db("t-only-opened")
		pass(20 * time.Second)
		equal(r, "pools", r.aliases(), "")
	})
}

func TestHostileAliasesAreRefused(t *testing.T) {
	bubble(t, template()+`  "*-db": {url: "$A/db_${match}"}`, func(r *rig) {
		for _, match := range []string{
			"", "x?sslmode=disable", "x&host=other", "x host=other", "../other", "x/y", "x@other", "x#", "x%2Fy", "x'; --",
			"${match}", "${HOME}", "*", "x\n", "x\x00", "\xff", "é", "x.y", strings.Repeat("x", 64), strings.Repeat("x", 1<<20),
			"x:fakedb:" + r.b.URL() + "/", "x::" + r.b.URL() + "/",
		} {
			for _, alias := range []string{"t-" + match, match + "-db"} {
				_, poolErr := r.Pool(alias)
				_, openErr := r.Open(alias)
				_, prefixedErr := r.Open("proxool." + alias)
				for _, err := range []error{poolErr, openErr, prefixedErr} {
					if err == nil {
						r.Fatalf("%.80q was accepted", alias)
					}
					atMost(r, "length of the error", len(err.Error()), 500)
				}
			}
		}
		equal(r, "pools", r.aliases(), "")
	})
}

func TestMatchCannotChooseTheHost(t *testing.T) {
	bubble(t, "", func(r *rig) {
		for _, url := range []string{
			"postgres://${match}/db", "postgres://db:${match}/db", "postgres://db/db?host=${match}", "postgres://db/db?${match}=1",
		} {
			r.is(r.Register(definition.Pool{Alias: "t-*", URL: url}), definition.ErrInvalid)
		}
	})
}

func TestMaxPoolsDropsUnusedPoolsAndThenRefuses(t *testing.T) {
	bubble(t, template("maxPools: 3"), func(r *rig) {
		first := r.db("t-0")
		r.fill(4)
		equal(r, "the longest unused goes", r.aliases(), "t-1 t-2 t-3")
		for n := range 100 {
			_, err := r.Pool(fmt.Sprint("t-made-up-", n))
			r.ok(err)
		}
		equal(r, "made-up aliases push out each other", r.aliases(), "t-2 t-3 t-made-up-99")
		equal(r, "the dropped one comes back", r.path(first.QueryRow("SELECT 1")), "/db_0")

		r.hold("t-0", 1)
		r.hold("t-2", 1)
		release := r.hold("t-3", 1)
		r.is(r.use("t-4", 0), manager.ErrTooManyPools)
		release()
		r.ok(r.use("t-4", 0))
	})
}

func TestDroppedPoolsFiguresStayInTheRollup(t *testing.T) {
	bubble(t, template("maxPools: 2"), func(r *rig) {
		r.fill(10)
		pass(0)
		equal(r, "served", r.Rollup()[0].Totals.Served, 10)
	})
}

func TestMadeUpAliasesDoNotGrowMemory(t *testing.T) {
	bubble(t, "budgets: {shard: 4}\n"+template("maxPools: 50", "budget: shard", "failFast: true"), func(r *rig) {
		r.a.OnDial(refuse)
		r.SetResolver(func(context.Context, string) (definition.Pool, error) {
			return definition.Pool{}, manager.ErrUnknownAlias
		})
		const round = 1500 // more than the failures that are remembered
		ask := func(from int) int {
			for n := from; n < from+round; n++ {
				r.is(r.use(tenant(n), 0), errRefused)
				r.is(r.use(fmt.Sprint("other-", n), 0), manager.ErrUnknownAlias)
			}
			pass(time.Second)
			return heap()
		}
		before := ask(0)
		atMost(r, "bytes kept for each further alias", (ask(round)-before)/round, 100)
		equal(r, "pools", len(r.Aliases()), 50)
	})
}
