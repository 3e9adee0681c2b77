// Quickstart runs concurrent queries on two SQLite pools from a YAML file, and prints their figures.
package main

import (
	"context"
	"database/sql"
	_ "embed"
	"errors"
	"fmt"
	"log"
	"os"
	"sync"
	"text/tabwriter"

	_ "modernc.org/sqlite"

	"github.com/goproxool/proxool/facade"
	"github.com/goproxool/proxool/listeners"
)

//go:embed pools.yaml
var pools []byte

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() (err error) {
	dir, err := os.MkdirTemp("", "quickstart")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := os.Setenv("DATA_DIR", dir); err != nil {
		return err
	}

	facade.Listen(listeners.On(func(event listeners.Event) {
		switch e := event.(type) {
		case listeners.ConnectionOpened:
			fmt.Printf("%s: connection %d opened\n", e.Alias, e.ConnID)
		case listeners.ConnectionClosed:
			fmt.Printf("%s: connection %d closed (%s) after %d uses\n", e.Alias, e.ConnID, e.Reason, e.Uses)
		}
	}))
	if err := facade.LoadBytes("pools.yaml", pools); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, facade.Shutdown(context.Background())) }()

	if err := work(); err != nil {
		return err
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nPOOL\tSTATE\tMAX\tOPEN\tPEAK ACTIVE\tSERVED\tWAITED\tDIALS")
	for _, s := range facade.Snapshots() {
		fmt.Fprintf(table, "%s\t%s\t%d\t%d\t%d\t%d\t%d\t%d\n",
			s.Alias, s.State, s.MaxActive, s.Counts.Open(), s.Peaks.Active, s.Totals.Served, s.Totals.Waits, s.Totals.Dials)
	}
	fmt.Fprintln(table)
	return table.Flush()
}

// work is plain database/sql: only the arguments of sql.Open are proxool's.
func work() error {
	orders, err := sql.Open("proxool", "proxool.orders")
	if err != nil {
		return err
	}
	defer orders.Close()
	audit, err := sql.Open("proxool", "proxool.audit")
	if err != nil {
		return err
	}
	defer audit.Close()

	if _, err := orders.Exec("CREATE TABLE orders (id INTEGER PRIMARY KEY, cents INTEGER); INSERT INTO orders VALUES (1, 950), (2, 1200)"); err != nil {
		return err
	}
	if _, err := audit.Exec("CREATE TABLE lookups (cents INTEGER)"); err != nil {
		return err
	}

	var wg sync.WaitGroup
	errs := make([]error, 40)
	for i := range errs {
		wg.Go(func() {
			var cents int
			if errs[i] = orders.QueryRow("SELECT cents FROM orders WHERE id = ?", 1+i%2).Scan(&cents); errs[i] == nil {
				_, errs[i] = audit.Exec("INSERT INTO lookups VALUES (?)", cents)
			}
		})
	}
	wg.Wait()

	var count, cents int
	if err := errors.Join(append(errs, audit.QueryRow("SELECT count(*), sum(cents) FROM lookups").Scan(&count, &cents))...); err != nil {
		return err
	}
	fmt.Printf("%d concurrent lookups found %d cents\n", count, cents)
	return nil
}
