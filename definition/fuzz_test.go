package definition_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"
	"gopkg.in/yaml.v3"

	. "github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/dsn"
)

// usable checks what the manager relies on in a pool that has passed validation.
func usable(t *testing.T, p Pool) {
	e := p.Effective()
	if err := e.Validate(); err != nil || !e.Effective().Equal(e) {
		t.Fatalf("the effective form %v is unsound: %v", e, err)
	}
	if _, err := json.Marshal(e); err != nil {
		t.Fatal(err)
	}
	if p.IsTemplate() {
		instance, err := e.Instantiate(strings.Replace(p.Alias, "*", "x", 1))
		other, _ := e.Instantiate(strings.Replace(p.Alias, "*", "y", 1))
		if a, b := dsn.Server(e.Driver, instance.URL, instance.Options), dsn.Server(e.Driver, other.URL, other.Options); err == nil && a != b {
			t.Fatalf("the alias chooses between %s and %s", a, b)
		}
	} else if e.Driver == dsn.MySQL {
		name, _ := dsn.Native(e.Driver, e.URL, "u", "p", e.Options)
		if cfg, err := mysql.ParseDSN(name); err == nil && (cfg.User != "u" || cfg.Passwd != "p") {
			t.Fatalf("the driver misreads the login in %s", name)
		}
	}
}

func FuzzParse(f *testing.F) {
	everything, _ := yaml.Marshal(Config{Pools: []Pool{full()}, Budgets: map[string]int{"b": 30}, Groups: map[string][]string{"g": {"x"}}})
	f.Add(string(everything))
	f.Add(string(manyPools(3)))
	f.Add("pools: {t-*: {driver: mysql, url: 'u:p@tcp(h)/${match}?a=b', connectionProperties: c=d;e=f}}")
	f.Add("pools: {a: &a {<<: *a, password: ! x, sweep: TZ=UTC}}")
	for _, saved := range asSaved(onePool("password: '0123' # é")) {
		f.Add(saved)
	}
	f.Fuzz(func(t *testing.T, text string) {
		c, err := Parse("f.yaml", []byte(text))
		if err != nil && (!errors.Is(err, ErrInvalid) || !strings.HasPrefix(err.Error(), "f.yaml:")) {
			t.Fatalf("the error is of the wrong form: %v", err)
		}
		for _, p := range c.Pools {
			usable(t, p)
		}
	})
}

func FuzzParseDSN(f *testing.F) {
	for name := range aliasDSNs {
		f.Add(name)
	}
	f.Add("proxool.a::jdbc:mysql://u:p@a,[::1]:2/db?useSSL=true&sessionVariables=a='b'&serverTimezone=GMT+8")
	f.Add(`proxool.a:postgres:host=h password='a\' b' sslmode=require`)
	f.Fuzz(func(t *testing.T, name string) {
		p, err := ParseDSN(name)
		if err != nil {
			invalid(t, name, err)
			return
		}
		if again, err := ParseDSN("proxool." + p.Alias); err != nil || again.Alias != p.Alias || !strings.HasSuffix(name, p.URL) {
			t.Fatalf("%q is read as alias %q and URL %q: %v", name, p.Alias, p.URL, err)
		}
		if _ = p.String(); p.Validate() == nil {
			usable(t, p)
		}
	})
}
