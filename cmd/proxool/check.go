package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/goproxool/proxool/internal/session"
)

var checkCommand = command{
	name: "check", args: "FILE...", summary: "validate definitions and print their effective settings",
	help: `Check validates definition files as a program that loaded them in this order
would, and prints each pool's effective settings with secrets masked. It dials
nothing. The environment variables that the files name must be set.`,
	flags: func(flags *flag.FlagSet) action {
		asJSON := flags.Bool("json", false, "print JSON in place of YAML")
		drivers := listFlag(flags, "driver", "accept the driver `name`, which the program imports (may be repeated)")
		return func(_ context.Context, c console, paths []string) error { return check(c, paths, *drivers, *asJSON) }
	},
}

func check(c console, paths, drivers []string, asJSON bool) error {
	if len(paths) == 0 {
		return usageError("no file is named")
	}
	d, err := load(paths, func(driver string) bool { return slices.Contains(drivers, driver) })
	if err != nil {
		return err
	}
	defer d.close()
	for i, p := range d.Pools {
		d.Pools[i] = session.Preserving(p.Effective())
	}
	if asJSON {
		encoder := json.NewEncoder(c.out)
		encoder.SetIndent("", "  ")
		return encoder.Encode(d.Config)
	}
	encoder := yaml.NewEncoder(c.out)
	encoder.SetIndent(2)
	return errors.Join(encoder.Encode(d.Config), encoder.Close())
}
