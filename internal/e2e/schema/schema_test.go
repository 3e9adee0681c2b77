// Package schema_test holds the JSON Schema against the loader, with an independent validator.
package schema_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"gopkg.in/yaml.v3"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/settings"
)

// judge returns a function that gives the schema's verdict on a file, and the loader's.
func judge(t *testing.T) func(string) (bySchema, byLoader error) {
	t.Setenv("SIZE", "3")
	schema, err := jsonschema.NewCompiler().Compile("../../../docs/proxool.schema.json")
	if err != nil {
		t.Fatal(err)
	}
	return func(text string) (error, error) {
		var value any
		if err := yaml.Unmarshal([]byte(text), &value); err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		_, err := definition.Parse("f.yaml", []byte(text))
		return schema.Validate(value), err
	}
}

func inDefaults(line string) string { return "pools: {}\ndefaults:\n  " + line + "\n" }

func TestSchemaAgreesWithTheLoaderOnEverySpelling(t *testing.T) {
	verdicts := judge(t)
	values := []string{"3", "'3'", "0", "-1", "1.5", "3s", "1 min", "never", "'off'", "true", "default", "nonsense", "[3s]", "{a: b}", "null"}
	for _, name := range settings.Spellings() {
		key, _ := settings.Lookup(name)
		taken := false
		for i, value := range append(key.Values, values...) {
			line := []string{name, strings.ToUpper(name), name[:1] + "_" + name[1:]}[i%3] + ": " + value
			if key.Kind == settings.Schedules && i == 0 {
				line = name + ": []"
			}
			bySchema, byLoader := verdicts(inDefaults(line))
			taken = taken || byLoader == nil
			// Where a value needs parsing, or means different things to Java pools, the schema is the more lenient.
			lenient := key.Kind == settings.Period || key.Kind == settings.Windows || key.As.Positive || key.As.Separator != ""
			if (bySchema == nil) != (byLoader == nil) && (bySchema != nil && key.Kind != settings.Period || bySchema == nil && !lenient) {
				t.Errorf("%s\nschema: %v\nloader: %v", line, bySchema, byLoader)
			}
		}
		if !taken {
			t.Errorf("%s takes none of the values", name)
		}
	}
}

func TestWholeFiles(t *testing.T) {
	verdicts := judge(t)
	pool := func(settings string) string { return fmt.Sprintf("pools: {a: {url: 'mysql://h/db', %s}}", settings) }
	for text, good := range map[string]bool{
		`$schema: proxool.schema.json
x-base: &base {max-active: "${SIZE}", password: 0123}
Defaults:
budgets: {shard: 80}
pools:
  a: {<<: *base, url: [mysql://a/db, mysql://b/db], budget: shard, transactionIsolation: TRANSACTION_READ_COMMITTED}
  t-*:
    jdbcUrl: jdbc:postgresql://h/${match}
    schedules:
      - {cron: 0 7 * * 1-5, time_zone: UTC, prototype-count: 2, recycle: true}
groups: {all: [a]}
`: true,
		pool("sweep: '*/5 * * * *'"):                       true,
		pool("sweep: 0 7 1 1 1"):                           true,
		pool("sweep: 1m30s"):                               true,
		pool("house-keeping-sleep-time: 3000"):             true,
		pool("sweep: 3000"):                                false,
		pool("maxActiv: 1"):                                false,
		pool("options: {a: [b]}"):                          false,
		pool("schedules: [{cron: '@daily', maxWait: 1s}]"): false,
		"pool: {}":                 false,
		"pools: [a]":               false,
		"pools: {a: mysql://h/db}": false,
		"budgets: {shard: 0}":      false,
		"groups: {all: {a: b}}":    false,
	} {
		if bySchema, byLoader := verdicts(text); (bySchema == nil) != good || (byLoader == nil) != good {
			t.Errorf("%s\nschema: %v\nloader: %v", text, bySchema, byLoader)
		}
	}
}
