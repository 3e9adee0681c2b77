// Listeners prints what a pool reports as it starts, runs statements, is resized and shuts down.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	_ "modernc.org/sqlite"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/facade"
	"github.com/goproxool/proxool/listeners"
)

func main() {
	facade.ListenTo("notes", listeners.On(report))
	if err := errors.Join(run(), facade.Shutdown(context.Background())); err != nil {
		log.Fatal(err)
	}
}

// report hears every event. A func(listeners.Leak), say, would hear only that one.
func report(event listeners.Event) {
	switch e := event.(type) {
	case listeners.StatementExecuted:
		fmt.Println("executed:", e.SQL)
	case listeners.StatementFailed:
		fmt.Println("failed:", e.SQL)
	case listeners.DefinitionChanged:
		fmt.Println("maxWait:", e.Old.MaxWait, "to", e.New.MaxWait)
	case listeners.ConnectionClosed:
		fmt.Println("closed:", e.Reason)
	default:
		fmt.Printf("%T\n", e)
	}
}

func run() error {
	if err := facade.Register(definition.Pool{Alias: "notes", URL: "sqlite::memory:"}); err != nil {
		return err
	}
	db, err := facade.Open("notes")
	if err != nil {
		return err
	}
	defer db.Close()
	if _, err := db.Exec("SELECT 'literals are masked'"); err != nil {
		return err
	}
	_, _ = db.Exec("SELECT note FROM missing")
	return facade.Update("notes", func(def *definition.Pool) { def.MaxWait = time.Second })
}
