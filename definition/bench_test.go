package definition_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/goproxool/proxool/definition"
)

// manyPools writes a file that mixes the kinds of URL, with defaults, a merge, a variable and schedules.
func manyPools(n int) []byte {
	urls := []string{
		"postgres://shop@db%[1]d.example:5432/t%[1]d?sslmode=verify-full",
		"mysql://shop@db%[1]d.example/t%[1]d?parseTime=true",
		"jdbc:mysql://db%[1]d.example/t%[1]d?useSSL=true&characterEncoding=utf8&serverTimezone=Asia/Shanghai",
	}
	var b strings.Builder
	b.WriteString("x-busy: &busy {minIdle: 2, max-wait: 3000}\ndefaults:\n  idleTimeout: 5m\n  initSQL: [SELECT 1]\npools:\n")
	for i := range n {
		fmt.Fprintf(&b, "  tenant%[1]d:\n    <<: *busy\n    url: "+urls[i%len(urls)]+"\n    password: ${PROXOOL_UNSET:-secret}\n    maxActive: 20\n", i)
		if i%10 == 0 {
			b.WriteString("    schedules:\n      - {cron: 0 7 * * 1-5, timeZone: Europe/Paris, minIdle: 10}\n")
		}
	}
	return []byte(b.String())
}

func BenchmarkParse(b *testing.B) {
	for _, n := range []int{100, 1000, 10000} {
		b.Run(strconv.Itoa(n), func(b *testing.B) {
			data := manyPools(n)
			b.ReportAllocs()
			for b.Loop() {
				if c, err := definition.Parse("pools.yaml", data); err != nil || len(c.Pools) != n {
					b.Fatal(len(c.Pools), err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*n), "µs/pool")
		})
	}
}
