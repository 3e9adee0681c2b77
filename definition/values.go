package definition

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/goproxool/proxool/internal/dsn"
	"github.com/goproxool/proxool/internal/settings"
)

// setting reads one value into p. keys are those of the same mapping that have been read.
func (l *loader) setting(p *Pool, key settings.Key, n *yaml.Node, keys map[string]written) {
	field := p.field(key.Setting)
	var value any
	var ok bool
	switch key.Kind {
	case settings.Text, settings.Secret:
		var text string
		if text, ok = l.text(n, key.Kind == settings.Secret); key.Name == "driver" || key.Name == "budget" {
			text = strings.TrimSpace(text)
		}
		value = text
	case settings.URL:
		l.urls(p, n, keys)
	case settings.Texts:
		if key.Name == "fallbackUrls" && keys["url"].line > 0 && len(p.FallbackURLs) > 0 {
			l.fail(n, urlListTwice)
		}
		value, ok = l.texts(n, key.As.Separator)
	case settings.Words:
		value, ok = l.texts(n, ",")
	case settings.Windows:
		value, ok = l.windows(n)
	case settings.Parameters:
		if value, ok = l.options(n, key.As.Separator); ok {
			value = mergeOptions(p.Options, value.(map[string]string))
		}
	case settings.Schedules:
		value, ok = l.schedules(n, keys)
	default:
		if value, ok = l.word(n, key); ok && value == nil {
			field.SetZero()
			return
		}
	}
	if ok {
		assign(field, value)
	}
}

const urlListTwice = "give a list under url, or fallbackUrls, but not both"

func (l *loader) urls(p *Pool, n *yaml.Node, keys map[string]written) {
	urls, ok := l.texts(n, "")
	if !ok {
		return
	}
	for i := range urls {
		urls[i] = strings.TrimSpace(urls[i])
		l.spend(n, nodeCost*strings.Count(urls[i], "=")) // a parameter is as much work as a key
	}
	p.URL = ""
	if len(urls) > 0 {
		p.URL = urls[0]
	}
	switch _, own := keys["fallbackUrls"]; {
	case own && len(urls) > 1:
		l.fail(n, urlListTwice)
	case len(urls) > 1:
		p.FallbackURLs = urls[1:]
	case !own: // another database's fallbacks are not this one's
		p.FallbackURLs = nil
	}
}

// word reads a value that is no free text. It is nil for "default".
func (l *loader) word(n *yaml.Node, key settings.Key) (any, bool) {
	text, ok := l.text(n, false)
	if text = strings.TrimSpace(text); !ok || strings.EqualFold(text, "default") {
		return nil, ok
	}
	value, err := parseWord(text, key)
	if err != nil {
		l.fail(n, "%s %v", quote(text), err)
	}
	return value, err == nil
}

func parseWord(text string, key settings.Key) (any, error) {
	switch key.Kind {
	case settings.Switch:
		return settings.ParseSwitch(text)
	case settings.Timeout, settings.Timer, settings.Wait:
		return parseTimer(text, key)
	case settings.Period:
		if d, err := settings.ParseDuration(text, key.As.Unit); err == nil {
			text = settings.FormatDuration(max(d, 0))
		}
		return text, nil // which validation checks
	case settings.Choice:
		if on, err := settings.ParseSwitch(text); err == nil && !on && slices.Contains(key.Values, "off") {
			return "off", nil
		}
		if text = strings.ToLower(text); !slices.Contains(key.Values, text) {
			return nil, errors.New(mustBeOneOf(key.Setting))
		}
		return text, nil
	case settings.Isolation:
		if i := slices.Index(key.Values, settings.IsolationName(text)); i >= 0 {
			return isolations[i], nil
		}
		return nil, errors.New(mustBeOneOf(key.Setting))
	}
	n, err := settings.ParseCount(text, key.Kind)
	if key.Kind == settings.Quota && n == 0 {
		n = None
	}
	return n, err
}

func parseTimer(text string, key settings.Key) (time.Duration, error) {
	word := strings.ToLower(text)
	off := slices.Contains([]string{"never", "off", "none", "false", "no", "disabled"}, word)
	d, err := Never, error(nil)
	if !off {
		d, err = settings.ParseDuration(text, key.As.Unit)
	}
	switch {
	case err != nil || d > 0:
		return d, err
	case key.Kind == settings.Timeout:
		return 0, errors.New(cannotBeOff)
	case key.Kind == settings.Wait && word != "never":
		return 0, errors.New("is ambiguous, since to Java pools it is no limit: write a duration, or never for no waiting")
	case key.As.Positive && !off:
		return 0, errors.New("does not switch it off in every Java pool: write a duration, or never")
	case d < Never:
		return 0, errors.New("is negative: write a duration, or never")
	}
	return Never, nil
}

func (l *loader) count(n *yaml.Node, kind settings.Kind) (int, bool) {
	text, ok := l.text(n, false)
	if !ok {
		return 0, false
	}
	count, err := settings.ParseCount(strings.TrimSpace(text), kind)
	if err != nil {
		l.fail(n, "%s %v", quote(text), err)
	}
	return count, err == nil
}

// texts reads a list, or one text that a separator may divide. An empty one is nil.
func (l *loader) texts(n *yaml.Node, separator string) (list []string, ok bool) {
	if resolve(n).Kind != yaml.SequenceNode {
		text, ok := l.text(n, false)
		list = settings.SplitList(text, separator)
		return list, ok && l.spend(n, nodeCost*len(list))
	}
	ok = true
	for _, item := range resolve(n).Content {
		text, read := l.text(item, false)
		if list, ok = append(list, text), ok && read; l.stopped {
			break
		}
	}
	return list, ok
}

func (l *loader) windows(n *yaml.Node) (windows []time.Duration, ok bool) {
	texts, ok := l.texts(n, ",")
	if !ok {
		return nil, false
	}
	for _, text := range texts {
		d, err := settings.ParseDuration(text, 0)
		if err != nil {
			l.fail(n, "%s %v", quote(text), err)
			return nil, false
		}
		windows = append(windows, d)
	}
	return windows, true
}

func (l *loader) options(n *yaml.Node, separator string) (options map[string]string, ok bool) {
	if separator != "" && resolve(n).Kind == yaml.ScalarNode {
		pairs, ok := l.texts(n, separator)
		for _, pair := range pairs {
			key, value, found := strings.Cut(pair, "=")
			if !found {
				l.fail(n, "must be a mapping, or name=value%sname=value", separator)
				return nil, false
			}
			options = put(options, strings.TrimSpace(key), value)
		}
		return options, ok
	}
	entries := l.entries(n, nil)
	ok = entries != nil
	for _, e := range entries {
		value, read := l.text(e.value, dsn.IsSecret(e.key.Value, ""))
		options, ok = put(options, e.key.Value, value), ok && read
	}
	return options, ok
}

// scheduleName lets a schedule's sizes go by any of their names.
func scheduleName(key string) string { return settings.Fold(settingName(key)) }

// schedules also notes in keys where each schedule and its keys are written.
func (l *loader) schedules(n *yaml.Node, keys map[string]written) (list []Schedule, ok bool) {
	if resolve(n).Kind != yaml.SequenceNode {
		l.fail(n, `must be a list, with "- cron: ..." starting each item; [] is an empty one`)
		return nil, false
	}
	var names []string
	for _, s := range settings.Schedule {
		names = append(names, s.Name)
	}
	before := len(l.list)
	for i, item := range resolve(n).Content {
		var schedule Schedule
		at := scheduleKey(i)
		keys[at], l.key = written{line: item.Line}, at
		for _, e := range l.entries(item, scheduleName) {
			j := slices.IndexFunc(names, func(name string) bool { return settings.Fold(name) == scheduleName(e.key.Value) })
			if l.key = at; j < 0 {
				l.unknown(e, names)
				continue
			}
			s := &settings.Schedule[j]
			l.key = at + "." + s.Name
			keys[l.key] = written{line: e.key.Line}
			var value any
			if s.Kind == settings.Text {
				value, ok = l.text(e.value, false)
			} else {
				value, ok = l.word(e.value, settings.Key{Setting: s})
			}
			if size, isSize := value.(int); isSize {
				value = &size
			}
			if ok && value != nil {
				assign(reflect.ValueOf(&schedule).Elem().FieldByName(s.Field), value)
			}
		}
		if list = append(list, schedule); l.stopped {
			break
		}
	}
	return list, len(l.list) == before
}
