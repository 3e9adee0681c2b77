// Dashboard serves the admin page at / and Prometheus metrics at /metrics, over
// SQLite pools under a little load. One of them has a slow query and a leak to find.
//
//	go run ./examples/dashboard -addr 127.0.0.1:8080
package main

import (
	"context"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/goproxool/proxool/facade"
	"github.com/goproxool/proxool/facade/admin"
	"github.com/goproxool/proxool/facade/prom"
)

//go:embed pools.yaml
var pools []byte

func main() {
	addr := flag.String("addr", "127.0.0.1:8080", "address to listen on")
	operate := flag.Bool("operate", false, "let whoever reaches the page evict, suspend and resize")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, *addr, *operate)
	if stop(); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, addr string, operate bool) (err error) {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	defer listener.Close()
	dir, err := os.MkdirTemp("", "proxool-dashboard-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := errors.Join(os.Setenv("DASHBOARD_DIR", dir), facade.LoadBytes("pools.yaml", pools)); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, within(5*time.Second, facade.Shutdown)) }()

	var options admin.Options
	if operate {
		// A real program would check the request's login here.
		options.Authorize = func(*http.Request, admin.Operation) bool { return true }
	}
	prometheus.MustRegister(prom.NewCollector(prom.Options{}))
	mux := http.NewServeMux()
	mux.Handle("/", admin.New(options))
	mux.Handle("/metrics", promhttp.Handler())

	stopShop, err := startShop()
	if err != nil {
		return err
	}
	defer stopShop()

	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	fmt.Printf("Serving http://%s/ and /metrics. Stop with Ctrl-C.\n", listener.Addr())
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func within(limit time.Duration, f func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	return f(ctx)
}
