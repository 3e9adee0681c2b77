package definition_test

import (
	"strings"
	"testing"

	. "github.com/goproxool/proxool/definition"
)

func TestInstantiate(t *testing.T) {
	t.Setenv("match", "not from the environment")
	template := load(t, `pools:
  t-*-db:
    url:
      - postgres://h/${PROXOOL_UNSET:-t_${match}}
      - postgres://h2/${match}
    user: u${match}
    passwordFile: /run/${match}
    options: {search_path: '${match}'}
    initSQL: SET ROLE "${match}"
`).Pools[0]
	before := template.Clone()
	got, err := template.Instantiate("t-A_1-db")
	if err != nil || !template.Equal(before) {
		t.Fatalf("%v; the template is now %v", err, template)
	}
	samePools(t, "instance", []Pool{got}, Pool{
		Alias: "t-A_1-db", URL: "postgres://h/t_A_1", FallbackURLs: []string{"postgres://h2/A_1"}, User: "uA_1", PasswordFile: "/run/A_1",
		Options: map[string]string{"search_path": "A_1"}, InitSQL: []string{`SET ROLE "A_1"`},
	})
	for _, match := range []string{"", "a?host=x", "a host=x", "a@x", "..", "a/b", "a%2F", "a&b", `a"`, "a\n", "é", "*", "${match}", "a--", strings.Repeat("a", 64)} {
		_, err := template.Instantiate("t-" + match + "-db")
		invalid(t, match, err, `template "t-*-db"`)
	}
	if template.Covers("t-db") || !template.Covers("t-?-db") || got.Covers(got.Alias) {
		t.Error("Covers is wrong")
	}
}

func TestMatchCannotChooseTheServerOrAnOption(t *testing.T) {
	for _, c := range []struct {
		driver, url, option string // with § for the variable
		allowed             bool
	}{
		{"", "postgres://u§@h/t§?application_name=§&sslcert=/§.crt", "search_path=§", true},
		{"", "jdbc:postgresql://h/db?currentSchema=§", "options=-c search_path=§", true},
		{"", "mysql://a,b/§", "", true},
		{"", "sqlite:/data/§.db", "", true},
		{"postgres", "host=h dbname=§", "", true},
		{"mysql", "§:p@tcp(h)/§", "", true},
		{"other", "x://h/§?database=§", "", true},

		{"", "postgres://§.example/db", "", false},
		{"", "postgres://h§", "", false},
		{"", "postgres://h:§/db", "", false},
		{"", "postgres://h/db?host=§", "", false},
		{"", "postgres://h/db?§=x", "", false},
		{"", "postgres://h/db?sslmode=§", "", false},
		{"", "postgres://h/db?service=§", "", false},
		{"", "postgres://h/%§", "", false},
		{"", "postgres://h/db", "hostaddr=§", false},
		{"", "postgres://h/db", "§=x", false},
		{"", "postgres://h/db", "options=-c §=x", false},
		{"", "postgres://h/db", "options=-c a=( --§=x", false},
		{"", "mysql://a,§/db", "", false},
		{"", "mysql:///db?socket=/run/§", "", false},
		{"", "jdbc:mysql://h/db?useSSL=§", "", false},
		{"", "jdbc:mysql://h/db?sessionVariables=§=1", "", false},
		{"", "sqlite:a.db?_pragma=§(1)", "", false},
		{"postgres", "host=§ dbname=db", "", false},
		{"postgres", "host=h §=x", "", false},
		{"mysql", "u@tcp(§:3306)/db", "", false},
		{"mysql", "u@§(h)/db", "", false},
		{"mysql", "u@tcp(h)/db?§=true", "", false},
		{"mysql", "u@tcp(h)/db?tls=§", "", false},
		{"other", "x://§/db", "", false},
		{"other", "connectString=§", "", false},
		{"other", "Server=§;Database=db", "", false},
		{"other", "u:p@§/db", "", false},
		{"other", "x://h?flag", "server=§", false},
	} {
		fill := strings.NewReplacer("§", "${match}").Replace
		p := Pool{Alias: "t-*", Driver: c.driver, URL: fill(c.url)}
		if key, value, ok := strings.Cut(fill(c.option), "="); ok {
			p.Options = map[string]string{key: value}
		}
		if err := p.Validate(); !c.allowed {
			invalid(t, p.String(), err, "url: ${match}")
		} else if err != nil {
			t.Errorf("%v: %v", p, err)
		}
	}
	template := func(lines string) string { return strings.Replace(onePool(lines), "a:", "t-*:", 1) }
	refused(t, template("fallbackUrls: postgres://${match}/db"), "fallbackUrls: ${match} would choose the host")
	refused(t, template("budget: ${match}"), "cannot hold ${match}")
	refused(t, template("password: ${match}"), "cannot hold ${match}")
}
