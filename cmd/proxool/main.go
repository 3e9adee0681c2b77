// Proxool checks pool definitions, tries their connections, and converts those of Java pools.
//
// Usage:
//
//	proxool check [-json] FILE...
//	proxool ping FILE [ALIAS...]
//	proxool convert FILE
//
// Run "proxool help COMMAND" for a command's flags. The exit status is 0 for
// success, 1 for a failure, and 2 for a wrong command line.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	_ "time/tzdata" // schedules name time zones, which a container may lack

	_ "modernc.org/sqlite"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

// errReported is a failure that the command has already explained.
var errReported = errors.New("failed")

// usageError is a wrong command line.
type usageError string

func (e usageError) Error() string { return string(e) }

// console is where a command reads and writes.
type console struct {
	in       io.Reader
	out, err io.Writer
}

// action runs a command on the arguments that are no flags.
type action func(ctx context.Context, c console, args []string) error

type command struct {
	name, args, summary, help string
	// flags declares the command's flags, and returns the action that reads them.
	flags func(*flag.FlagSet) action
}

var commands = []command{checkCommand, pingCommand, convertCommand}

func main() {
	os.Exit(run(context.Background(), console{os.Stdin, os.Stdout, os.Stderr}, os.Args[1:]))
}

func run(ctx context.Context, c console, args []string) int {
	if len(args) == 0 {
		fmt.Fprint(c.err, overview())
		return exitUsage
	}
	if slices.Contains([]string{"help", "-h", "-help", "--help"}, args[0]) {
		if len(args) == 1 {
			fmt.Fprint(c.out, overview())
			return 0
		}
		args = []string{args[1], "-h"}
	}
	i := slices.IndexFunc(commands, func(cmd command) bool { return cmd.name == args[0] })
	if i < 0 {
		fmt.Fprintf(c.err, "proxool %s: unknown command\nRun 'proxool help' for usage.\n", args[0])
		return exitUsage
	}
	return commands[i].run(ctx, c, args[1:])
}

func overview() string {
	var b strings.Builder
	b.WriteString("Proxool is a tool for pool definition files.\n\nUsage:\n\n\tproxool <command> [arguments]\n\nThe commands are:\n\n")
	for _, cmd := range commands {
		fmt.Fprintf(&b, "\t%-9s %s\n", cmd.name, cmd.summary)
	}
	b.WriteString("\nUse \"proxool help <command>\" for more about a command.\n")
	return b.String()
}

func (cmd command) run(ctx context.Context, c console, args []string) int {
	flags := flag.NewFlagSet(cmd.name, flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	act := cmd.flags(flags)
	args, err := parse(flags, args)
	if err == nil {
		err = act(ctx, c, args)
	}
	usage := fmt.Sprintf("usage: proxool %s [flags] %s\n", cmd.name, cmd.args)
	switch _, misused := errors.AsType[usageError](err); {
	case err == nil:
		return 0
	case errors.Is(err, flag.ErrHelp):
		fmt.Fprintf(c.out, "%s\n%s\n\nFlags:\n", usage, cmd.help)
		flags.SetOutput(c.out)
		flags.PrintDefaults()
		return 0
	case misused:
		fmt.Fprintf(c.err, "proxool %s: %v\n%sRun 'proxool help %[1]s' for details.\n", cmd.name, err, usage)
		return exitUsage
	case !errors.Is(err, errReported):
		fmt.Fprintln(c.err, err)
	}
	return exitFailure
}

// parse also takes flags that follow an argument, up to a "--".
func parse(flags *flag.FlagSet, args []string) (rest []string, err error) {
	for len(args) > 0 {
		if err := flags.Parse(args); errors.Is(err, flag.ErrHelp) {
			return nil, err
		} else if err != nil {
			return nil, usageError(err.Error())
		}
		left := flags.Args()
		if used := len(args) - len(left); len(left) == 0 || used > 0 && args[used-1] == "--" {
			return append(rest, left...), nil
		}
		rest, args = append(rest, left[0]), left[1:]
	}
	return rest, nil
}

// listFlag declares a flag that may be repeated.
func listFlag(flags *flag.FlagSet, name, usage string) *[]string {
	var list []string
	flags.Func(name, usage, func(value string) error {
		list = append(list, value)
		return nil
	})
	return &list
}
