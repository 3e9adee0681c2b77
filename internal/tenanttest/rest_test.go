//go:build unix

package tenanttest

import (
	"syscall"
	"testing"
	"time"
)

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkAtRest reports the share of one core that 10,000 unused pools take.
// Each iteration lasts one default sweep interval, and six take in a keepalive test.
func BenchmarkAtRest(b *testing.B) {
	for _, state := range []string{"never-used", "one-idle-connection"} {
		b.Run(state, func(b *testing.B) {
			r := newRig(b, "")
			if r.register(manyPools, nil); state != "never-used" {
				r.queryEach(manyPools)
			}
			heap()
			before := cpuTime(b)
			for b.Loop() {
				time.Sleep(10 * time.Second)
			}
			b.ReportMetric(100*(cpuTime(b)-before).Seconds()/b.Elapsed().Seconds(), "%core")
		})
	}
}
