package facade_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"

	_ "modernc.org/sqlite"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/facade"
	"github.com/goproxool/proxool/listeners"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	check(facade.LoadBytes("pools.yaml", []byte(`
pools:
  orders:
    url: "sqlite::memory:"
    maxWait: 5s
`)))
	defer facade.Shutdown(context.Background())

	db, err := sql.Open("proxool", "proxool.orders")
	check(err)
	defer db.Close()

	var answer int
	check(db.QueryRow("SELECT 6 * ?", 7).Scan(&answer))
	fmt.Println(answer)
	// Output: 42
}

func ExampleOpen() {
	check(facade.Register(definition.Pool{Alias: "orders", URL: "sqlite::memory:"}))
	defer facade.Shutdown(context.Background())

	_, err := facade.Open("odrers")
	fmt.Println(errors.Is(err, facade.ErrUnknownAlias), err)
	// Output: true proxool: unknown alias "odrers"; known: "orders"
}

func ExamplePool() {
	ctx := context.Background()
	check(facade.Register(definition.Pool{Alias: "orders", URL: "sqlite::memory:"}))
	defer facade.Shutdown(ctx)

	pool, err := facade.Pool("orders")
	check(err)
	lease, err := pool.Borrow(ctx)
	check(err)
	_, err = lease.Exec(ctx, "CREATE TABLE orders (id INTEGER)")
	check(err)
	lease.Release()

	fmt.Println(lease.Ping(ctx))
	// Output: proxool: the lease was already released
}

func ExampleUpdate() {
	check(facade.Register(definition.Pool{Alias: "orders", URL: "postgres://shop@127.0.0.1/orders", MinIdle: 2}))
	defer facade.Shutdown(context.Background())

	check(facade.Update("orders", func(def *definition.Pool) { def.MaxActive = 40 }))

	snapshot, err := facade.Snapshot("orders")
	check(err)
	fmt.Println(snapshot.MaxActive, snapshot.MinIdle, snapshot.State)
	// Output: 40 2 quiet
}

func ExampleListen() {
	stop := facade.Listen(listeners.On(func(e listeners.ConnectionClosed) {
		fmt.Println(e.Alias, e.ConnID, e.Reason)
	}))
	defer stop()

	check(facade.Register(definition.Pool{Alias: "orders", URL: "sqlite::memory:", InitialSync: true}))
	check(facade.Shutdown(context.Background()))
	// Output: orders 1 poolClosed
}

func ExampleShutdown() {
	db, err := facade.Open("proxool.orders:sqlite::memory:")
	check(err)
	defer db.Close()
	tx, err := db.Begin()
	check(err)

	ctx, cancel := context.WithCancel(context.Background())
	cancel() // a program would allow some seconds
	if forced, ok := errors.AsType[*facade.ForcedError](facade.Shutdown(ctx)); ok {
		fmt.Println("interrupted:", forced.Holders["orders"][0].SQL)
	}
	fmt.Println(errors.Is(tx.Commit(), facade.ErrReclaimed))
	// Output:
	// interrupted: BEGIN
	// true
}
