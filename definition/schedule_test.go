package definition_test

import (
	"testing"
	"time"

	. "github.com/goproxool/proxool/definition"
)

func TestNextFiring(t *testing.T) {
	from := time.Date(2030, 3, 30, 12, 0, 0, 1, time.UTC) // a Saturday, the day before Paris changes its clocks
	for _, c := range []struct{ cron, zone, want string }{
		{"0 7 * * *", "Europe/Paris", "03-31 05:00:00"},
		{"CRON_TZ=Asia/Tokyo 0 7 * * MON", "", "03-31 22:00:00"},
		{"30 0 7 ? * 0", "UTC", "03-31 07:00:30"},
		{" @daily ", "UTC", "03-31 00:00:00"},
		{"@every 250ms", "", "03-30 12:00:00.25"},
	} {
		when, err := Schedule{Cron: c.cron, TimeZone: c.zone}.Parse()
		if err != nil {
			t.Errorf("%s: %v", c.cron, err)
		} else if got := when.Next(from).UTC().Format("01-02 15:04:05.999"); got != c.want {
			t.Errorf("%s fires at %s, want %s", c.cron, got, c.want)
		}
	}
	for sweep, want := range map[string]time.Duration{"": 10 * time.Second, "20ms": 20 * time.Millisecond, "*/5 * * * * *": 5 * time.Second} {
		when, err := Pool{Sweep: sweep}.SweepSchedule()
		if err != nil || when.Next(from).Sub(from) != want-1 {
			t.Errorf("sweep %q does not come after %v: %v", sweep, want, err)
		}
	}
}

func TestCronTraps(t *testing.T) {
	for cron, want := range map[string]string{
		"0 0 30 2 *":           "never fires",
		", * * * *":            "never fires",
		"* * , * *":            "never fires",
		"TZ=*":                 "time zone",
		"CRON_TZ=Mars @daily":  "time zone",
		"TZ=UTC TZ=UTC @daily": "given twice",
		"0 0 * * 7":            "Sunday as 0",
		"0 0 L * *":            "not a cron expression",
		"*/0 * * * *":          "not a cron expression",
		"* * * *":              "not a cron expression",
		"@every -1s":           "at least 10ms",
		"@every 1ms":           "at least 10ms",
		"@every 5":             "needs a unit",
	} {
		invalid(t, cron, Pool{Alias: "a", URL: anyURL, Sweep: cron}.Validate(), "sweep: ", want)
		invalid(t, cron, Pool{Alias: "a", URL: anyURL, Schedules: []Schedule{{Cron: cron, Recycle: true}}}.Validate(), "schedules[0].cron: ", want)
	}
	for want, s := range map[string]Schedule{
		"cron: not a cron expression":    {Cron: "TZ=UTC", Recycle: true},
		"cron: is required":              {Recycle: true},
		`timeZone: "Paris" is no known`:  {Cron: "@daily", TimeZone: "Paris", Recycle: true},
		"does nothing":                   {Cron: "@daily"},
		"sizes need a time of day":       {Cron: "@every 1h", MinIdle: new(1)},
		"maxActive: must be from 1":      {Cron: "@daily", MaxActive: new(0)},
		"minIdle: 11 is above maxActive": {Cron: "@daily", MinIdle: new(11)},
	} {
		invalid(t, want, Pool{Alias: "a", URL: anyURL, Schedules: []Schedule{s}}.Validate(), want)
	}
}

func TestSized(t *testing.T) {
	p := Pool{MaxActive: 10, MaxIdle: 10, MinIdle: 5, MinTotal: 6, InitialSize: 7}
	samePools(t, "sizes",
		[]Pool{p.Sized(Schedule{MaxActive: new(2)}), p.Sized(Schedule{MaxActive: new(50), MinIdle: new(20)}), p.Sized(Schedule{MaxIdle: new(0)})},
		Pool{MaxActive: 2, MaxIdle: 2, MinIdle: 2, MinTotal: 2, InitialSize: 2},
		Pool{MaxActive: 50, MaxIdle: 50, MinIdle: 20, MinTotal: 6, InitialSize: 7},
		Pool{MaxActive: 10, MaxIdle: None})
}
