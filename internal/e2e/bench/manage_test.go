package bench

import (
	"context"
	"fmt"
	"testing"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/fakedb"
	"github.com/goproxool/proxool/manager"
)

func poolsFile(url string, pools, maxActive int) []byte {
	file := fmt.Appendf(nil, "defaults: {driver: %s, maxActive: %d}\npools:\n", fakedb.DriverName, maxActive)
	for i := range pools {
		file = fmt.Appendf(file, "  p%d:\n    url: %s/db%[1]d\n    maxWait: 5s\n", i, url)
	}
	return file
}

// BenchmarkManage times the calls that define and describe pools, among few pools and many.
func BenchmarkManage(b *testing.B) {
	ctx := context.Background()
	for _, pools := range []int{10, 10_000} {
		m, url := manager.New(), fakedb.New().URL()
		files := [][]byte{poolsFile(url, pools, 8), poolsFile(url, pools, 9)}
		must(0, m.LoadBytes("pools", files[0]))
		must(0, m.Register(definition.Pool{Alias: "tenant-*", Driver: fakedb.DriverName, URL: url + "/${match}", MaxPools: pools}))
		must(0, m.Start(ctx, "p1"))
		for _, call := range []struct {
			name string
			do   func(i int) error
		}{
			{"LoadAndShutdown", func(int) error {
				fresh := manager.New()
				must(0, fresh.LoadBytes("pools", files[0]))
				return fresh.Shutdown(ctx)
			}},
			{"ReloadUnchanged", func(int) error { return m.LoadBytes("pools", files[0]) }},
			{"ReloadAllChanged", func(i int) error { return m.LoadBytes("pools", files[i%2]) }},
			{"RegisterAndRemove", func(int) error {
				must(0, m.Register(definition.Pool{Alias: "new", Driver: fakedb.DriverName, URL: url}))
				return m.Remove(ctx, "new")
			}},
			{"Update", func(i int) error { return m.Update("p1", func(def *definition.Pool) { def.MaxActive = 8 + i%2 }) }},
			{"Pool", func(int) error { return second(m.Pool("p1")) }},
			{"OpenAndClose", func(int) error { return must(m.Open("proxool.p1")).Close() }},
			{"Snapshot", func(int) error { return second(m.Snapshot("p1")) }},
			{"Snapshots", func(int) error { m.Snapshots(); return nil }},
			{"UnknownAlias", func(int) error { _ = second(m.Pool("q1")).Error(); return nil }},
			{"NewTenant", func(i int) error { return second(m.Pool(fmt.Sprint("tenant-", i))) }},
		} {
			b.Run(fmt.Sprintf("call=%s/pools=%d", call.name, pools), func(b *testing.B) {
				for i := 1; b.Loop(); i++ {
					must(0, call.do(i))
				}
			})
		}
		must(0, m.Shutdown(ctx))
	}
}

func second[T any](_ T, err error) error { return err }
