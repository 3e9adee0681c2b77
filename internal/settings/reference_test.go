package settings_test

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	. "github.com/goproxool/proxool/internal/settings"
)

var update = flag.Bool("update", false, "rewrite the files under docs/ that are made from the table")

const updateCommand = "go test ./internal/settings -update"

func TestDocsFollowTheTable(t *testing.T) {
	for name, want := range map[string]string{"settings.md": reference(), "proxool.schema.json": schema()} {
		path := "../../docs/" + name
		if *update {
			if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if got, err := os.ReadFile(path); err != nil || strings.ReplaceAll(string(got), "\r\n", "\n") != want {
			t.Errorf("docs/%s is out of date (%v): run %s", name, err, updateCommand)
		}
	}
}

// Backquotes are written as ´ here.
const introduction = `# Settings

Every setting of a pool. Only ´url´ is required. [yaml.md](yaml.md) describes the file, and how values are written.

In Go, each is the field of ´definition.Pool´ with the same name, capitalised, and a zero field takes its default. So
´never´ is ´definition.Never´, ´maxIdle: 0´ is ´definition.None´, and a switch that is on by default is turned off with
´definition.Off´. Three fields exist only in Go: ´Connector´, ´Credentials´ and ´IsFatal´.

"Other names" are those of Proxool, Druid, Tomcat JDBC, HikariCP and DBCP that the loader also accepts. "(ms)" or "(s)"
after a name is the unit of a bare number under that name; under any other, a duration needs its unit. The defaults
are always the ones below. To keep a Java pool's own, [convert its file](from-java.md).
`

var kindNames = map[Kind]string{
	Text: "text", Secret: "text", Switch: "switch", Count: "number", Size: "number from 1", Limit: "number; 0 is no limit",
	Quota: "number", Timeout: "duration", Timer: "duration or `never`", Wait: "duration or `never`", Period: "duration or cron",
	URL: "URL or list", Texts: "list", Words: "list", Windows: "list of durations", Parameters: "mapping", Schedules: "[list](#a-schedule)",
}

func reference() string {
	var b strings.Builder
	fmt.Fprintf(&b, "<!-- Made from internal/settings by: %s -->\n\n%s", updateCommand, strings.ReplaceAll(introduction, "´", "`"))
	for _, section := range append(Sections, Section{Title: "A schedule", Settings: Schedule}) {
		fmt.Fprintf(&b, "\n## %s\n\n| Setting | Value | Default | Meaning | Other names |\n|---|---|---|---|---|\n", section.Title)
		for _, s := range section.Settings {
			var others []string
			for _, name := range s.Synonyms() {
				others = append(others, withUnit(name.Key))
			}
			value := cmp.Or(kindNames[s.Kind], "`"+strings.Join(s.Values, "`, `")+"`")
			fmt.Fprintf(&b, "| %s | %s | %s | %s | %s |\n", withUnit(s.Name), value, defaultText(&s), s.Doc, strings.Join(others, ", "))
		}
	}
	return b.String()
}

func withUnit(name string) string {
	key, _ := Lookup(name)
	return "`" + name + "`" + map[time.Duration]string{time.Millisecond: " (ms)", time.Second: " (s)"}[key.As.Unit]
}

// defaultValue is nil where the default is no constant.
func defaultValue(s *Setting) any {
	if d, ok := s.Default.(time.Duration); ok {
		return FormatDuration(d)
	} else if s.Default != nil || s.Derived != "" {
		return s.Default
	}
	return map[Kind]any{Switch: false, Count: 0, Limit: 0}[s.Kind]
}

func defaultText(s *Setting) string {
	if value := defaultValue(s); value != nil {
		return fmt.Sprintf("`%v`", value)
	}
	return cmp.Or(s.Derived, "none")
}

func TestNoSpellingHasTwoMeanings(t *testing.T) {
	for _, s := range All {
		for _, name := range append(s.Synonyms(), Name{Key: s.Name}) {
			if key, _ := Lookup(name.Key); key.Setting != s || Uncarried(name.Key) != "" {
				t.Errorf("%s stands for %s, and for something else", name.Key, s.Name)
			}
		}
	}
}
