package definition_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/goproxool/proxool/definition"
)

// numbered repeats a format, giving it each number from 1 to n and the one before.
func numbered(n int, format string) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, format+"%.0[3]s", i+1, i, "")
	}
	return b.String()
}

var excesses = []struct{ name, text, want string }{
	{"size", "#" + strings.Repeat("x", MaxFileSize), "limit of 8 MiB"},
	{"nesting", "x-a: " + strings.Repeat("[", 40) + strings.Repeat("]", 40), "limit of 32 levels"},
	{"nesting past the library's limit", strings.Repeat("[", 300_000), "max depth"},
	{"circular merge", "pools: {a: &a {<<: *a}}", "round in a circle"},
	{"circular alias", "pools: &p {a: {url: *p, options: *p, initSQL: &l [*l]}}", "must be one value"},
	{"list bomb", "x-0: &a0 [x]\n" + numbered(30, "x-%[1]d: &a%[1]d [*a%[2]d, *a%[2]d, *a%[2]d]\n") + onePool("initSQL: *a30"), "must be one value"},
	{"merge bomb", "x-0: &a0 {}\n" + numbered(30, "x-%[1]d: &a%[1]d {<<: [*a%[2]d, *a%[2]d, *a%[2]d]}\n") + "defaults: *a30\npools: {}", "over the limit"},
	{"repeated text", "x-a: &a " + strings.Repeat("x", 100_000) + "\n" + onePool("initSQL: ["+strings.Repeat("*a,", 2000)+"]"), "over the limit"},
	{"inherited list", "defaults: {fatalCodes: '" + strings.Repeat("x,", 10_000) + "'}\npools:\n" + numbered(500, "  p%[1]d: {}\n"), "over the limit"},
	{"inherited parameters", "defaults: {url: 'mysql://h/?" + strings.Repeat("a=1&", 250) + "'}\npools:\n" + numbered(10_000, "  p%[1]d: {}\n"), "over the limit"},
	{"inherited problems", "defaults: {schedules: [&s {cron: 0 0 30 2 *}" + strings.Repeat(",*s", 999) + "]}\npools:\n" + numbered(100, "  p%[1]d: {}\n"), "more problems"},
	{"many problems", "pools:\n" + numbered(2000, "  p%[1]d: 1\n"), "and at least 950 more problems"},
}

func TestLimits(t *testing.T) {
	for _, c := range excesses {
		t.Run(c.name, func(t *testing.T) { refused(t, c.text, c.want) })
	}
}

func BenchmarkRefuse(b *testing.B) {
	for _, c := range excesses {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				if _, err := Parse("f.yaml", []byte(c.text)); err == nil {
					b.Fatal("accepted")
				}
			}
		})
	}
}
