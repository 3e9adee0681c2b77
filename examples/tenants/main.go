// Tenants serves forty SQLite databases through one template and a budget of four connections.
package main

import (
	"context"
	"database/sql"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"sync"
	"time"

	_ "modernc.org/sqlite"

	"github.com/goproxool/proxool/facade"
)

//go:embed pools.yaml
var pools []byte

const (
	tenants = 40
	callers = 8
	visits  = 100 // by each caller
)

func main() {
	if err := run(os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(out io.Writer) (err error) {
	dir, err := os.MkdirTemp("", "tenants")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := os.Setenv("TENANTS_DIR", dir); err != nil {
		return err
	}
	if err := facade.LoadBytes("pools.yaml", pools); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	defer func() { err = errors.Join(err, facade.Shutdown(ctx)) }()

	// A *sql.DB holds no connection, so there can be one for each tenant.
	dbs := make([]*sql.DB, tenants)
	for n := range dbs {
		if dbs[n], err = facade.Open(fmt.Sprint("tenant-", n)); err != nil {
			return err
		}
		defer dbs[n].Close()
		if _, err := dbs[n].ExecContext(ctx, "CREATE TABLE visits (caller INTEGER)"); err != nil {
			return err
		}
	}

	var wg sync.WaitGroup
	errs := make([]error, callers)
	for caller := range callers {
		wg.Go(func() { errs[caller] = visit(ctx, dbs, caller) })
	}
	wg.Wait()
	if err := errors.Join(errs...); err != nil {
		return err
	}
	return report(ctx, out, dbs)
}

// visit goes to tenant-0 four times in five, and otherwise to each tenant in turn.
func visit(ctx context.Context, dbs []*sql.DB, caller int) error {
	for i := range visits {
		db := dbs[0]
		if i%5 == 0 {
			db = dbs[(caller*visits+i)/5%tenants]
		}
		if _, err := db.ExecContext(ctx, "INSERT INTO visits VALUES (?)", caller); err != nil {
			return err
		}
	}
	return nil
}

func report(ctx context.Context, out io.Writer, dbs []*sql.DB) error {
	for _, n := range []int{0, 1, tenants - 1} {
		var count int
		if err := dbs[n].QueryRowContext(ctx, "SELECT count(*) FROM visits").Scan(&count); err != nil {
			return err
		}
		fmt.Fprintf(out, "tenant-%d had %d visits\n", n, count)
	}
	var served, dials uint64
	for _, pool := range facade.Snapshots() {
		served, dials = served+pool.Totals.Served, dials+pool.Totals.Dials
	}
	budget := facade.Budgets()[0]
	fmt.Fprintf(out, "%d pools ran %d statements with %d dials\n", len(facade.Aliases()), served, dials)
	fmt.Fprintf(out, "budget %s: %d of %d in use, by %v\n", budget.Name, budget.Used, budget.Limit, budget.Shares)

	// What the * stands for may come from a request.
	_, err := facade.Open("tenant-../secrets")
	fmt.Fprintln(out, "tenant-../secrets:", err)
	return nil
}
