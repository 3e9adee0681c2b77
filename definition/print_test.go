package definition_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"

	. "github.com/goproxool/proxool/definition"
)

// printed returns v in every way that a program is likely to print it.
func printed(t *testing.T, v any) string {
	t.Helper()
	var out strings.Builder
	for _, verb := range strings.Fields("%v %+v %#v %s %q %d %x %20.500v") {
		fmt.Fprintf(&out, verb+"\n", v)
	}
	slog.New(slog.NewTextHandler(&out, nil)).Info("", "v", v)
	slog.New(slog.NewJSONHandler(&out, nil)).Info("", "v", v)
	if err := errors.Join(json.NewEncoder(&out).Encode(v), yaml.NewEncoder(&out).Encode(v)); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestNoPasswordIsPrinted(t *testing.T) {
	const url = "postgres://u:hunter2@h/db"
	values := []any{Credentials{Password: "hunter2"}, &Credentials{Password: "hunter2"}}
	for _, p := range []Pool{
		{URL: url}, {Password: "hunter2"}, {FallbackURLs: []string{url}}, {Alias: url}, {Driver: url},
		{URL: "postgres://u:%/hunter2#@h:x/db"}, {URL: "postgres//u:hunter2@h"}, {URL: "postgres://u:hunter2"},
		{Driver: "mysql", URL: "u:hunter2@tcp(h/db"}, {Driver: "postgres", URL: "password='a hunter2"},
		{URL: "jdbc:mysql://h/db?password=a&hunter2"},
		{Options: map[string]string{"Password": "hunter2", "auth_token": "hunter2", "proxy": url}},
		{InitSQL: []string{"PRAGMA key='hunter2'", "SET ROLE r IDENTIFIED BY hunter2"}},
		{Connector: connector{passwords: []string{"hunter2"}}},
	} {
		c := Config{Pools: []Pool{p}}
		values = append(values, p, &p, c, struct{ P *Pool }{&p}, map[string]Pool{"a": p}, fmt.Sprint(p.Validate(), c.Validate()))
	}
	for _, v := range values {
		if out := printed(t, v); strings.Contains(out, "hunter2") || strings.Contains(out, fmt.Sprintf("%x", "hunter2")) {
			t.Errorf("%T shows the password:\n%s", v, out)
		}
	}
}

func TestPrintedForm(t *testing.T) {
	p := Pool{Alias: "a", URL: "mysql://u:p@h/db", Password: "p", MaxIdle: None, MaxWait: Never, InitSQL: []string{"PRAGMA foreign_keys = on"}}
	if got, want := p.String(), "{alias:a url:mysql://u:xxxxx@h/db password:xxxxx maxIdle:0 maxWait:never initSQL:[PRAGMA foreign_keys = on]}"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestWhatIsPrintedLoadsAgain(t *testing.T) {
	least := Pool{Alias: "true", URL: "sqlite:a.db", ReadOnly: true, MaxIdle: None}
	for _, pools := range [][]Pool{{full(), least}, {full().Effective(), least.Effective()}} {
		want := Config{Pools: pools, Budgets: map[string]int{"b": 30}, Groups: map[string][]string{"g": {"true"}}}
		for _, marshal := range []func(any) ([]byte, error){json.Marshal, yaml.Marshal} {
			text, err := marshal(want)
			if err != nil {
				t.Fatal(err)
			}
			if got := load(t, string(text)); !reflect.DeepEqual(got, want) {
				t.Errorf("got %v\nfrom %s", got, text)
			}
		}
	}
}
