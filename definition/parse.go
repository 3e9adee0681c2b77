package definition

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/goproxool/proxool/internal/settings"
)

// Parse reads and validates a YAML definition file; name is for messages. It
// expands ${VAR} from the environment and applies the file's defaults. Settings
// that the file does not give stay zero. An error matches [ErrInvalid], and
// lists every problem with its line.
func Parse(name string, data []byte) (Config, error) {
	l := loader{tree: tree{problems: problems{file: name}}, places: map[subject]*place{}}
	c := l.config(l.open(data))
	if !l.stopped {
		l.validate(c)
	}
	if len(l.list) > 0 {
		slices.SortStableFunc(l.list, func(a, b problem) int { return cmp.Compare(a.line, b.line) })
		ps := l.problems // a copy, so that the error does not keep the file's text
		return Config{}, &ps
	}
	c.where = func(alias, key string) string {
		at := cmp.Or(l.places[subject{"pool", alias}], l.places[subject{"group", alias}])
		if at == nil {
			return name
		}
		return name + ":" + strconv.Itoa(cmp.Or(at.keys[key].line, l.defaults.keys[key].line, at.line))
	}
	return c, nil
}

// Where returns the file and line that give a pool's setting, or else the pool or group. It is empty unless c was read from YAML.
func (c Config) Where(alias, setting string) string {
	if c.where == nil {
		return ""
	}
	return c.where(alias, setting)
}

// loader turns a YAML tree into a Config.
type loader struct {
	tree
	defaults place
	places   map[subject]*place
}

// place is where a pool, budget or group is written.
type place struct {
	line int
	keys map[string]written // by the setting's own name
}

type written struct {
	line   int
	as     string
	broken bool // it could not be read, which has been reported
}

var sections = []string{"defaults", "budgets", "pools", "groups"}

func (l *loader) config(root *yaml.Node) (c Config) {
	if root == nil {
		return c
	}
	found := map[string]*yaml.Node{}
	entries := l.entries(root, settings.Fold)
	for i, e := range entries {
		switch key := settings.Fold(e.key.Value); {
		case slices.Contains(sections, key) && key != "pools" && isBlank(e.value) && i < len(entries)-1:
			// Its lines are commented out. At the end of a file, they might be yet to be written.
		case slices.Contains(sections, key):
			found[key] = e.value
		case strings.HasPrefix(e.key.Value, "x-") || key == "$schema": // a place for anchors, and a hint for editors
		default:
			l.unknown(e, sections)
		}
	}
	if found["pools"] == nil && found["budgets"] == nil && found["groups"] == nil && len(l.list) == 0 {
		l.fail(root, "the file defines nothing; if that is meant, write pools: {}")
	}
	section := func(name string) []entry {
		if l.subject, l.key = (subject{}), name; found[name] == nil {
			return nil
		}
		return l.entries(found[name], nil)
	}

	var defaults Pool
	before := l.cost
	if n := found["defaults"]; n != nil {
		l.subject = subject{kind: "defaults"}
		l.defaults = l.pool(&defaults, n)
	}
	inherited := l.cost - before

	pools := section("pools")
	c.Pools = make([]Pool, 0, len(pools))
	for _, e := range pools {
		if !l.spend(e.key, inherited) {
			return c
		}
		p, at := defaults.Clone(), l.enter("pool", e)
		p.Alias = e.key.Value
		if at.keys = l.pool(&p, e.value).keys; at.keys != nil {
			c.Pools = append(c.Pools, p)
		}
	}
	for _, e := range section("budgets") {
		l.enter("budget", e)
		if n, ok := l.count(e.value, settings.Size); ok {
			c.Budgets = put(c.Budgets, e.key.Value, n)
		}
	}
	for _, e := range section("groups") {
		l.enter("group", e)
		if members, ok := l.texts(e.value, ""); ok {
			c.Groups = put(c.Groups, e.key.Value, members)
		}
	}
	return c
}

func put[K comparable, V any](m map[K]V, key K, value V) map[K]V {
	if m == nil {
		m = map[K]V{}
	}
	m[key] = value
	return m
}

func (l *loader) enter(kind string, e entry) *place {
	l.subject, l.key = subject{kind, e.key.Value}, ""
	at := &place{line: e.key.Line}
	l.places[l.subject] = at
	return at
}

// settingName makes all spellings of a setting one key.
func settingName(key string) string {
	if k, ok := settings.Lookup(key); ok {
		return k.Name
	}
	return key
}

// pool reads settings over those that p has inherited. The place has no keys if n is no mapping.
func (l *loader) pool(p *Pool, n *yaml.Node) place {
	l.key = ""
	entries := l.entries(n, settingName)
	if entries == nil {
		return place{}
	}
	keys := make(map[string]written, len(entries))
	var implied []string
	for _, e := range entries {
		key, ok := settings.Lookup(e.key.Value)
		if !ok {
			l.unknownSetting(e, p.Alias)
			continue
		}
		before := len(l.list)
		l.key = e.key.Value
		l.setting(p, key, e.value, keys)
		keys[key.Name] = written{e.key.Line, e.key.Value, len(l.list) > before}
		if key.As.Implies != "" {
			implied = append(implied, key.As.Implies)
		}
	}
	for _, name := range implied {
		if _, given := keys[name]; !given {
			key, _ := settings.Lookup(name)
			assign(p.field(key.Setting), true)
		}
	}
	// A pool's own way to the password replaces the inherited one.
	_, password := keys["password"]
	_, passwordFile := keys["passwordFile"]
	if password && !passwordFile {
		p.PasswordFile = ""
	} else if passwordFile && !password {
		p.Password = ""
	}
	return place{keys: keys}
}

var spellings = settings.Spellings()

func (l *loader) unknownSetting(e entry, alias string) {
	l.key = ""
	switch key := settings.Fold(e.key.Value); {
	case key == "alias" || key == "name" || key == "poolname":
		if resolve(e.value).Value != alias || alias == "" {
			l.fail(e.key, "%s: a pool's alias is its key under pools", e.key.Value)
		}
	case settings.Uncarried(key) != "":
		l.fail(e.key, "the Java pools' %s %s; proxool convert translates a whole Java file", e.key.Value, settings.Uncarried(key))
	default:
		l.unknown(e, spellings)
	}
}

// validate adds the problems that lie between values, each at the line of its key.
func (l *loader) validate(c Config) {
	var found problems
	c.check(&found)
	for _, p := range found.list {
		at := l.places[p.subject]
		keys := at.keys
		name, _, _ := strings.Cut(p.key, "[")
		if _, own := keys[name]; !own && p.subject.kind == "pool" {
			keys = l.defaults.keys
		}
		if name == "fallbackUrls" && at.keys[name].line == 0 { // from a list under url
			if at.keys["url"].line > 0 {
				keys = at.keys
			}
			if keys[name].line == 0 {
				name, p.key = "url", "url"
			}
		}
		if isBroken(at.keys, name) || isBroken(l.defaults.keys, name) {
			continue
		}
		item, _, _ := strings.Cut(p.key, ".")
		p.line = cmp.Or(keys[p.key].line, keys[item].line, keys[name].line, at.line)
		p.key = cmp.Or(keys[p.key].as, p.key)
		l.list = append(l.list, p)
	}
}

// isBroken reports whether a problem with the setting may only follow from a value that could not be read.
func isBroken(keys map[string]written, name string) bool {
	return keys[name].broken || name == "url" && keys["driver"].broken ||
		keys["maxActive"].broken && slices.Contains([]string{"minIdle", "minTotal", "initialSize", "schedules"}, name)
}

// mergeOptions adds to the inherited options, so that giving one cannot drop another, such as sslmode. {} drops them all.
func mergeOptions(inherited, own map[string]string) map[string]string {
	if len(own) == 0 {
		return nil
	}
	if inherited == nil {
		return own
	}
	maps.Copy(inherited, own)
	return inherited
}
