// Inline defines a pool in its DSN, with no file, and then reaches it by alias alone.
package main

import (
	"database/sql"
	"fmt"
	"log"

	_ "modernc.org/sqlite"

	_ "github.com/goproxool/proxool/facade"
)

func main() {
	first, err := sql.Open("proxool", "proxool.notes:sqlite::memory:")
	if err != nil {
		log.Fatal(err)
	}
	if _, err := first.Exec("CREATE TABLE notes AS SELECT 'the pool outlives its sql.DB' AS note"); err != nil {
		log.Fatal(err)
	}
	first.Close()

	second, err := sql.Open("proxool", "proxool.notes")
	if err != nil {
		log.Fatal(err)
	}
	var note string
	if err := second.QueryRow("SELECT note FROM notes").Scan(&note); err != nil {
		log.Fatal(err)
	}
	fmt.Println(note)
}
