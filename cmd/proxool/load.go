package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/dsn"
	"github.com/goproxool/proxool/manager"
)

// definitions are the content of some files, which a manager has accepted.
type definitions struct {
	definition.Config
	// manager holds stand-ins for the pools, and resolves aliases. Nothing borrows from it.
	manager *manager.ConnectionPoolManager
}

func newManager() *manager.ConnectionPoolManager {
	m := manager.New()
	m.SetLogger(slog.New(slog.DiscardHandler))
	return m
}

// load reads files in order, as a program would, but dials nothing. imported
// reports whether the program has a driver that this command does not know.
func load(paths []string, imported func(driver string) bool) (*definitions, error) {
	d := &definitions{
		Config:  definition.Config{Budgets: map[string]int{}, Groups: map[string][]string{}},
		manager: newManager(),
	}
	for _, path := range paths {
		if err := d.add(path, imported); err != nil {
			d.close()
			return nil, err
		}
	}
	return d, nil
}

func (d *definitions) add(path string, imported func(string) bool) error {
	cfg, err := definition.ReadFile(path)
	if err != nil {
		return err
	}
	d.Pools = append(d.Pools, cfg.Pools...)
	maps.Copy(d.Budgets, cfg.Budgets)
	maps.Copy(d.Groups, cfg.Groups)

	var errs []error
	linked := sql.Drivers()
	for i := range cfg.Pools {
		p := &cfg.Pools[i]
		p.InitialSync, p.Filters = false, nil // the one would dial, and the others are the program's to register
		driver, _ := dsn.Driver(p.Driver, p.URL)
		if slices.Contains(linked, driver) {
			continue
		}
		if dsn.Family(driver) == "" && !imported(driver) {
			errs = append(errs, fmt.Errorf("%s: pool %q: driver: %q is unknown; if the program imports it, check with -driver %[3]s", path, p.Alias, driver))
		}
		p.Driver, p.URL, p.FallbackURLs, p.Options = "", "postgres://stand-in.invalid/", nil, nil
	}
	if err := d.manager.Apply(path, cfg); err != nil {
		errs = append(errs, fmt.Errorf("%s: %w", path, err))
	}
	return errors.Join(errs...)
}

// close has no connection to wait for.
func (d *definitions) close() { _ = d.manager.Shutdown(context.Background()) }
