package definition

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/goproxool/proxool/internal/settings"
)

var cronParser = cron.NewParser(cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor)

// interval fires on the multiples of a duration, so that pools with the same
// one share a wake-up. cron's own rounds to whole seconds.
type interval time.Duration

// Next implements cron.Schedule. It keeps t's monotonic reading.
func (i interval) Next(t time.Time) time.Time {
	d := time.Duration(i)
	return t.Add(d - t.Sub(t.Truncate(d)))
}

// SweepSchedule returns the times at which the housekeeper sweeps the pool.
func (p Pool) SweepSchedule() (cron.Schedule, error) {
	if p.Sweep == "" {
		p = p.Effective()
	}
	return parseSweep(p.Sweep)
}

func parseSweep(text string) (cron.Schedule, error) {
	text = strings.TrimSpace(text)
	if len(strings.Fields(text)) >= 5 || strings.ContainsAny(text, "@*") {
		return parseCron(text, "")
	}
	return parseInterval(text)
}

func parseInterval(text string) (cron.Schedule, error) {
	d, err := settings.ParseDuration(text, 0)
	if err != nil {
		return nil, fmt.Errorf("%s %w", quote(text), err)
	}
	if d < minSweep {
		return nil, fmt.Errorf("must be at least %v", minSweep)
	}
	return interval(d), nil
}

// Parse returns the times at which s fires.
func (s Schedule) Parse() (cron.Schedule, error) {
	return parseCron(strings.TrimSpace(s.Cron), s.TimeZone)
}

func parseCron(text, zone string) (cron.Schedule, error) {
	if len(text) > 1024 {
		return nil, errors.New("a cron expression has at most 1024 bytes")
	}
	// The parser would take the prefix itself, but panics if nothing follows it.
	for strings.HasPrefix(text, "TZ=") || strings.HasPrefix(text, "CRON_TZ=") {
		if zone != "" {
			return nil, errors.New("the time zone is given twice")
		}
		_, text, _ = strings.Cut(text, "=")
		zone, text, _ = strings.Cut(text, " ")
		text = strings.TrimSpace(text)
	}
	location, err := settings.Zone(cmp.Or(zone, "Local"))
	if err != nil {
		return nil, fmt.Errorf("%s %w", quote(zone), errZone)
	}
	if every, ok := strings.CutPrefix(text, "@every "); ok {
		return parseInterval(strings.TrimSpace(every))
	}
	schedule, err := cronParser.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("not a cron expression (minute hour day month weekday, with Sunday as 0): %w", err)
	}
	if spec, ok := schedule.(*cron.SpecSchedule); ok {
		// An empty field would cost Next five years of seconds.
		if spec.Second == 0 || spec.Minute == 0 || spec.Hour == 0 {
			return nil, errNeverFires
		}
		spec.Location = location
	}
	if schedule.Next(time.Now()).IsZero() {
		return nil, errNeverFires
	}
	return schedule, nil
}

var (
	errNeverFires = errors.New("the cron expression never fires")
	errZone       = errors.New("is no known time zone: give an IANA name such as Europe/Paris, and import time/tzdata where the system has no zones")
)

// Resizes reports whether s sets any size.
func (s Schedule) Resizes() bool {
	return s.MaxActive != nil || s.MinIdle != nil || s.MinTotal != nil || s.MaxIdle != nil
}

// Sized returns p with the sizes of s. The sizes that s leaves to the pool are
// lowered to fit, and a MaxIdle that equals MaxActive, as by default, follows it.
func (p Pool) Sized(s Schedule) Pool {
	if s.MaxActive != nil {
		if p.MaxIdle > *s.MaxActive || p.MaxIdle > 0 && p.MaxIdle == p.MaxActive {
			p.MaxIdle = *s.MaxActive
		}
		p.MaxActive = *s.MaxActive
	}
	if s.MaxIdle != nil {
		p.MaxIdle = cmp.Or(*s.MaxIdle, None)
	}
	for _, room := range []int{p.MaxActive, p.MaxIdle} {
		if room != 0 { // zero is a default, which the pool's own minimums fit
			room = max(room, 0)
			p.MinIdle, p.MinTotal, p.InitialSize = min(p.MinIdle, room), min(p.MinTotal, room), min(p.InitialSize, room)
		}
	}
	if s.MinIdle != nil {
		p.MinIdle = *s.MinIdle
	}
	if s.MinTotal != nil {
		p.MinTotal = *s.MinTotal
	}
	return p
}
