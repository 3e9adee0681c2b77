package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/goproxool/proxool/internal/convert"
	"github.com/goproxool/proxool/internal/settings"
)

var convertCommand = command{
	name: "convert", args: "FILE", summary: "translate a Java pool's configuration",
	help: `Convert prints a definition file for Proxool XML and properties, Spring YAML and
properties (Druid, HikariCP, Tomcat JDBC, DBCP), Tomcat's context.xml, and
druid.properties. FILE may be - for standard input.

What cannot be carried over is listed on standard error. The output holds the
passwords that the input does.`,
	flags: func(flags *flag.FlagSet) action {
		var opts convert.Options
		flags.StringVar(&opts.Format, "format", "", "read the file as `xml`, yaml or properties, whatever its extension")
		flags.StringVar(&opts.Encoding, "encoding", "", "the file's `charset`, such as gbk or iso-8859-1 (default: the declared one, or UTF-8)")
		profiles := listFlag(flags, "profile", "activate the Spring `profiles`, in place of spring.profiles.active")
		return func(_ context.Context, c console, args []string) error {
			if len(args) != 1 {
				return usageError("name one file")
			}
			if !slices.Contains([]string{"", "xml", "yaml", "yml", "properties"}, opts.Format) {
				return usageError("-format must be xml, yaml or properties")
			}
			opts.Profiles = settings.SplitList(strings.Join(*profiles, ","), ",")
			return convertFile(c, args[0], opts)
		}
	},
}

func convertFile(c console, path string, opts convert.Options) error {
	in := c.in
	if path != "-" {
		f, err := os.Open(path)
		if err != nil {
			return err
		}
		defer f.Close()
		in = f
	}
	data, err := io.ReadAll(io.LimitReader(in, convert.MaxSize+1))
	if err != nil {
		return err
	}
	result, err := convert.Convert(path, data, opts)
	for _, note := range result.Notes {
		fmt.Fprintf(c.err, "%s: %s\n", path, note)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	_, err = c.out.Write(result.YAML)
	return err
}
