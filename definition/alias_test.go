package definition_test

import (
	"strings"
	"testing"

	. "github.com/goproxool/proxool/definition"
)

var aliasDSNs = map[string]Pool{
	"Orders":                            {Alias: "Orders"},
	"proxool.eu.Orders":                 {Alias: "eu.Orders"},
	"proxool":                           {Alias: "proxool"},
	"proxool.a:postgres:" + anyURL:      {Alias: "a", Driver: "postgres", URL: anyURL},
	"proxool.a::" + anyURL:              {Alias: "a", URL: anyURL},
	"proxool.a:" + anyURL:               {Alias: "a", URL: anyURL},
	"proxool.a:mysql:u:p:q@tcp(h:1)/db": {Alias: "a", Driver: "mysql", URL: "u:p:q@tcp(h:1)/db"},
	"proxool.a:sqlite::memory:":         {Alias: "a", Driver: "sqlite", URL: ":memory:"},
	"proxool.a:jdbc:mysql://h/db":       {Alias: "a", URL: "jdbc:mysql://h/db"},
	"proxool.a:org.postgresql.Driver:jdbc:postgresql:db": {Alias: "a", Driver: "org.postgresql.Driver", URL: "jdbc:postgresql:db"},
}

func TestParseDSN(t *testing.T) {
	for name, want := range aliasDSNs {
		got, err := ParseDSN(name)
		if err == nil && got.URL != "" {
			err = got.Validate()
		}
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
		samePools(t, name, []Pool{got}, want)
	}
	for name, want := range map[string]string{
		"":                            "is empty",
		"proxool.":                    "is empty",
		"proxool.:mysql:x":            "is empty",
		"proxool.a:mysql":             "URL is missing",
		"proxool.a:u@hunter2:x":       "driver's name",
		"proxool.t-*:mysql:x":         "template",
		"proxool.proxool.a":           "which a DSN drops",
		"a\n":                         "control character",
		" a":                          "space",
		strings.Repeat("a", 256):      "longer than 255",
		"postgres://u:hunter2@h/db":   "a database's own",
		"host=h password=hunter2":     "connection string",
		"proxool.scott/hunter2@h:1:x": "connection string",
	} {
		_, err := ParseDSN(name)
		if strings.Contains(invalid(t, name, err, want), "hunter2") {
			t.Errorf("the error shows the password: %v", err)
		}
	}
}
