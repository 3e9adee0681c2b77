// Servers queries a PostgreSQL and a MySQL pool, at the URLs in POSTGRES_URL and MYSQL_URL.
package main

import (
	"context"
	"database/sql"
	_ "embed"
	"errors"
	"fmt"
	"log"

	"github.com/goproxool/proxool/facade"
)

//go:embed pools.yaml
var pools []byte

func main() {
	if err := facade.LoadBytes("pools.yaml", pools); err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(show("orders"), show("legacy"), facade.Shutdown(context.Background())); err != nil {
		log.Fatal(err)
	}
}

func show(alias string) error {
	db, err := sql.Open("proxool", "proxool."+alias)
	if err != nil {
		return err
	}
	defer db.Close()
	var version string
	if err := db.QueryRow("SELECT version()").Scan(&version); err != nil {
		return err
	}
	fmt.Printf("%s: %s\n", alias, version)
	return nil
}
