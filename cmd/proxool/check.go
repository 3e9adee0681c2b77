package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/goproxool/proxool/definition"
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
	return printYAML(c.out, d.Config)
}

// printYAML gives each pool an encoder of its own, as one keeps all that it has
// written: a gigabyte for 10,000 pools.
func printYAML(w io.Writer, config definition.Config) error {
	parts := make([]definition.Config, max(len(config.Pools), 1))
	for i := range config.Pools {
		parts[i].Pools = config.Pools[i : i+1]
	}
	parts[0].Budgets = config.Budgets
	parts[len(parts)-1].Groups = config.Groups

	for i, part := range parts {
		var text bytes.Buffer
		encoder := yaml.NewEncoder(&text)
		encoder.SetIndent(2)
		if err := errors.Join(encoder.Encode(part), encoder.Close()); err != nil {
			return err
		}
		if i > 0 {
			text.Next(len("pools:\n"))
		}
		if _, err := text.WriteTo(w); err != nil {
			return err
		}
	}
	return nil
}
