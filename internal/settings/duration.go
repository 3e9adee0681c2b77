package settings

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// ErrNoUnit is returned for a bare number where no unit is agreed.
var ErrNoUnit = errors.New("needs a unit, such as 30s or 500ms")

var (
	errDuration = errors.New("is not a duration, such as 30s, 500ms or 1h30m")

	bareNumber = regexp.MustCompile(`^[-+]?\d+(?:\.0)?$`)
	days       = regexp.MustCompile(`^(\d{1,5})d(.*)$`)
	spacedUnit = regexp.MustCompile(`(\d) ?([a-zµ]+) ?`)
	longUnits  = map[string]string{
		"millis": "ms", "millisecond": "ms", "milliseconds": "ms", "sec": "s", "secs": "s", "second": "s", "seconds": "s",
		"min": "m", "mins": "m", "minute": "m", "minutes": "m", "hour": "h", "hours": "h", "day": "d", "days": "d",
	}
)

// ParseDuration reads Go's durations, with days and spelt-out units. A bare
// number is of the given unit; zero and negative ones need none.
func ParseDuration(text string, unit time.Duration) (time.Duration, error) {
	if d, err := time.ParseDuration(text); err == nil {
		return d, nil
	}
	if bareNumber.MatchString(text) {
		n, err := strconv.ParseInt(strings.TrimSuffix(text, ".0"), 10, 64)
		switch {
		case err == nil && n <= 0:
			return time.Duration(max(n, -1)), nil
		case unit == 0:
			return 0, ErrNoUnit
		case err != nil || n > math.MaxInt64/int64(unit):
			return 0, errors.New("is too long")
		}
		return time.Duration(n) * unit, nil
	}
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		return 0, ErrNoUnit
	}
	text = spacedUnit.ReplaceAllStringFunc(strings.ToLower(text), func(part string) string {
		name := strings.TrimSpace(part[1:])
		if short := longUnits[name]; short != "" {
			name = short
		}
		return part[:1] + name
	})
	if m := days.FindStringSubmatch(text); m != nil {
		n, _ := strconv.Atoi(m[1])
		text = strconv.Itoa(24*n) + "h" + m[2]
	}
	d, err := time.ParseDuration(text)
	if err != nil {
		return 0, errDuration
	}
	return d, nil
}

// FormatDuration writes a duration as a person would: 30m, not 30m0s. A negative one is "never".
func FormatDuration(d time.Duration) string {
	if d < 0 {
		return "never"
	}
	text := d.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}
