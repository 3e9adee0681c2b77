// This is a user's first program. It needs no server, since a pool dials only when it is used.
package main

import (
	"fmt"
	"log"

	"github.com/goproxool/proxool/facade"
)

func main() {
	if err := facade.LoadBytes("pools.yaml", []byte("pools: {orders: {url: 'postgres://shop@127.0.0.1/orders'}}")); err != nil {
		log.Fatal(err)
	}
	fmt.Println(facade.DriverName("orders"))
}
