package convert

import (
	"cmp"
	"time"

	"github.com/goproxool/proxool/internal/settings"
)

// longWait stands for Java's waiting without end.
const longWait = 24 * time.Hour

// fitLimits turns the special numbers that the Java pools share into ours.
func (p *pool) fitLimits() {
	for _, s := range tuning {
		v, ok := p.values[s.Name]
		switch {
		case !ok:
		case v.n > maxCount && s.Kind >= settings.Count && s.Kind <= settings.Quota:
			p.correct(s.Name, value{n: maxCount}, "is beyond what can be counted")
		case s.Kind == settings.Period && v.n > 0 && v.n < int64(minSweep):
			p.correct(s.Name, value{n: int64(minSweep)}, "is shorter than a sweep can be")
		case v.n > 0:
		case s.Kind == settings.Timer && v.n == 0:
			v.n = never
			p.values[s.Name] = v
		case s.Kind == settings.Timeout:
			p.drop(s.Name, "every wait has a limit, so "+s.Name+" is "+settings.FormatDuration(s.Default.(time.Duration)))
		case s.Kind == settings.Size || s.Kind == settings.Period:
			p.drop(s.Name, "it must be above zero")
		case (s.Kind == settings.Count || s.Kind == settings.Limit) && v.n < 0:
			p.set(s.Name, value{from: v.from})
		case s.Kind == settings.Quota && v.n < 0:
			delete(p.values, s.Name)
		}
	}
	if p.n("abandonWhenPercentageFull") > 100 {
		p.correct("abandonWhenPercentageFull", value{n: 100}, "is above 100")
	}
	if !p.on("removeAbandoned") {
		p.dropDefaults("removeAbandonedTimeout")
	}
	if p.has("testOnBorrow") && !p.on("testOnBorrow") {
		p.dropDefaults("validationInterval")
	}
	if p.has("testWhileIdle") && !p.on("testWhileIdle") {
		p.dropDefaults("keepaliveTime")
	}
}

const (
	maxCount = 1_000_000_000
	minSweep = 10 * time.Millisecond
)

// waitForever is for the pools in which a maxWait of zero or less has no end.
func (p *pool) waitForever() {
	if v := p.values["maxWait"]; v.n <= 0 {
		p.note(cmp.Or(v.from, p.at), "a borrow cannot wait without end, so maxWait is %s", settings.FormatDuration(longWait))
		p.set("maxWait", value{n: int64(longWait)})
	}
}

// fitSizes keeps the minimums within the maximums.
func (p *pool) fitSizes() {
	if !p.has("maxActive") {
		p.values["maxActive"] = value{n: int64(setting("maxActive").Default.(int))}
	}
	within := func(name, limit string) {
		if most := p.values[limit]; p.has(limit) && p.n(name) > most.n && !p.values[name].open {
			most.from = p.values[name].from
			p.correct(name, most, "is above the maximum")
		}
	}
	if p.n("maxIdle") >= p.n("maxActive") && p.values["maxActive"].variable == "" {
		p.dropDefaults("maxIdle")
	}
	within("maxIdle", "maxActive")
	for _, name := range []string{"minIdle", "minTotal", "initialSize"} {
		within(name, "maxActive")
		within(name, "maxIdle")
	}
}
