package main

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"math/rand/v2"
	"sync"
	"time"

	"modernc.org/sqlite"

	"github.com/goproxool/proxool/facade"
)

const schema = `CREATE TABLE items AS
	WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n WHERE id < 200)
	SELECT id, 'item ' || id AS name, id % 7 AS region, id * 35 AS cents FROM n`

func init() {
	// pause(ms) stands in for a busy server, without keeping a core busy.
	sqlite.MustRegisterScalarFunction("pause", 1, func(_ *sqlite.FunctionContext, args []driver.Value) (driver.Value, error) {
		time.Sleep(time.Duration(args[0].(int64) * int64(time.Millisecond)))
		return true, nil
	})
}

// startShop puts the pools under load until stop is called.
func startShop() (stop func(), err error) {
	tenants := []string{"tenant-acme", "tenant-globex", "tenant-initech"}
	dbs := map[string]*sql.DB{}
	for _, alias := range append(tenants, "orders", "catalogue") {
		if dbs[alias], err = facade.Open(alias); err != nil {
			return nil, err
		}
		if _, err := dbs[alias].Exec(schema); err != nil {
			return nil, err
		}
		if err := facade.ResetStatistics(alias); err != nil {
			return nil, err
		}
	}

	ctx, cancel := context.WithCancel(context.Background())
	var workers sync.WaitGroup
	repeat := func(n int, rest time.Duration, alias string, work func(context.Context, *sql.DB) error) {
		for range n {
			workers.Go(func() {
				for ctx.Err() == nil {
					_ = work(ctx, dbs[alias]) // failures show on the page
					select {
					case <-time.After(rand.N(2 * rest)):
					case <-ctx.Done():
					}
				}
			})
		}
	}
	for range 2 {
		if err := exportInvoice(ctx, dbs["orders"]); err != nil {
			cancel()
			return nil, err
		}
	}
	repeat(3, 150*time.Millisecond, "orders", revenueReport)
	repeat(6, 100*time.Millisecond, "orders", checkout)
	repeat(6, 40*time.Millisecond, "catalogue", browse)
	for i, alias := range tenants {
		repeat(2, time.Duration(i+1)*100*time.Millisecond, alias, browse)
	}
	return func() {
		cancel()
		workers.Wait()
	}, nil
}

func browse(ctx context.Context, db *sql.DB) error {
	return db.QueryRowContext(ctx, "SELECT name FROM items WHERE id = ? AND pause(?)", 1+rand.N(200), rand.N(50)).Scan(new(string))
}

func checkout(ctx context.Context, db *sql.DB) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if err := tx.QueryRowContext(ctx, "SELECT cents FROM items WHERE id = ? AND pause(4)", 1+rand.N(200)).Scan(new(int)); err != nil {
		return err
	}
	return tx.Commit()
}

// revenueReport is the slow query.
func revenueReport(ctx context.Context, db *sql.DB) error {
	const query = "SELECT region, sum(cents) FROM items GROUP BY region HAVING pause(? + region) ORDER BY 2 DESC"
	return db.QueryRowContext(ctx, query, 120+rand.N(100)).Scan(new(int), new(int))
}

// exportInvoice is the leak: it never ends its transaction.
func exportInvoice(ctx context.Context, db *sql.DB) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	return tx.QueryRowContext(ctx, "SELECT name, cents FROM items WHERE id = 17").Scan(new(string), new(int))
}
