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

func Example() {
	err := facade.LoadBytes("pools.yaml", []byte(`
pools:
  orders:
    url: "sqlite::memory:"
    maxWait: 5s
`))
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = facade.Shutdown(context.Background()) }()

	db, err := sql.Open("proxool", "proxool.orders")
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()

	var answer int
	if err := db.QueryRow("SELECT 6 * ?", 7).Scan(&answer); err != nil {
		log.Fatal(err)
	}
	fmt.Println(answer)
	// Output: 42
}

func ExampleOpen() {
	if err := facade.Register(definition.Pool{Alias: "orders", URL: "sqlite::memory:"}); err != nil {
		log.Fatal(err)
	}
	defer func() { _ = facade.Shutdown(context.Background()) }()

	_, err := facade.Open("odrers")
	fmt.Println(errors.Is(err, facade.ErrUnknownAlias), err)
	// Output: true proxool: unknown alias "odrers"; known: "orders"
}

func ExamplePool() {
	ctx := context.Background()
	if err := facade.Register(definition.Pool{Alias: "orders", URL: "sqlite::memory:"}); err != nil {
		log.Fatal(err)
	}
	defer func() { _ = facade.Shutdown(ctx) }()

	pool, err := facade.Pool("orders")
	if err != nil {
		log.Fatal(err)
	}
	lease, err := pool.Borrow(ctx)
	if err != nil {
		log.Fatal(err)
	}
	_, err = lease.Exec(ctx, "CREATE TABLE orders (id INTEGER)")
	if err != nil {
		log.Fatal(err)
	}
	lease.Release()

	fmt.Println(lease.Ping(ctx))
	// Output: proxool: the lease was already released
}

func ExampleUpdate() {
	if err := facade.Register(definition.Pool{Alias: "orders", URL: "postgres://shop@127.0.0.1/orders", MinIdle: 2}); err != nil {
		log.Fatal(err)
	}
	defer func() { _ = facade.Shutdown(context.Background()) }()

	if err := facade.Update("orders", func(def *definition.Pool) { def.MaxActive = 40 }); err != nil {
		log.Fatal(err)
	}

	snapshot, err := facade.Snapshot("orders")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(snapshot.MaxActive, snapshot.MinIdle, snapshot.State)
	// Output: 40 2 quiet
}

func ExampleListen() {
	stop := facade.Listen(listeners.On(func(e listeners.ConnectionClosed) {
		fmt.Println(e.Alias, e.ConnID, e.Reason)
	}))
	defer stop()

	if err := facade.Register(definition.Pool{Alias: "orders", URL: "sqlite::memory:", InitialSync: true}); err != nil {
		log.Fatal(err)
	}
	if err := facade.Shutdown(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output: orders 1 poolClosed
}

func ExampleShutdown() {
	db, err := facade.Open("proxool.orders:sqlite::memory:")
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()
	tx, err := db.Begin()
	if err != nil {
		log.Fatal(err)
	}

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
