package convert

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/goproxool/proxool/internal/settings"
)

// maxProfiles bounds the times that a file is read over.
const maxProfiles = 32

var (
	gateKey     = regexp.MustCompile(`^spring\.(?:profiles|config\.activate\.onprofile)(?:\[\d+\])?$`)
	profileName = regexp.MustCompile(`[^\s,|&!()]+`)
	innermost   = regexp.MustCompile(`\([^()]*\)`)
)

// gateOf returns the profile expression that a document applies under. It is empty if the document always does.
func gateOf(document []entry) string {
	var gates []string
	for _, e := range document {
		if gateKey.MatchString(settings.Fold(e.key)) && strings.TrimSpace(e.value) != "" {
			gates = append(gates, strings.TrimSpace(e.value))
		}
	}
	return strings.Join(gates, ",")
}

// admits evaluates a profile expression such as "prod & !(eu | us)".
func admits(gate string, active map[string]bool) bool {
	const yes = "\x00" // stands for a bracket that holds, and is no profile's name
	for range maxDepth {
		if !innermost.MatchString(gate) {
			break
		}
		gate = innermost.ReplaceAllStringFunc(gate, func(bracket string) string {
			if admits(bracket[1:len(bracket)-1], active) {
				return yes
			}
			return "!" + yes
		})
	}
	fails := func(term string) bool {
		name := strings.Trim(term, "! \t")
		return (active[name] || name == yes) == (strings.Count(term, "!")%2 == 1)
	}
	return gate == "" || slices.ContainsFunc(strings.FieldsFunc(gate, func(r rune) bool { return r == ',' || r == '|' }),
		func(choice string) bool { return !slices.ContainsFunc(strings.Split(choice, "&"), fails) })
}

// underProfiles finds the data sources that the active profiles give. If there are none
// and the caller chose no profile, it returns every profile's, each under its profile's name.
func (c *converter) underProfiles(documents [][]entry, chosen []string, find func(*node) []source) ([]source, error) {
	gates := make([]string, len(documents))
	for i, document := range documents {
		gates[i] = gateOf(document)
	}
	merge := func(applies func(gate string) bool) *node {
		root := &node{}
		for i, document := range documents {
			if applies(gates[i]) {
				for _, e := range document {
					c.put(root, e, i+1)
				}
			}
		}
		return root
	}
	base := merge(func(gate string) bool { return gate == "" })
	if strings.Join(gates, "") == "" {
		return find(base), nil
	}
	under := func(active map[string]bool) []source {
		return find(merge(func(gate string) bool { return admits(gate, active) }))
	}

	active := c.activeProfiles(base, chosen)
	sources := under(active)
	if len(sources) > 0 || len(chosen) > 0 {
		for i, gate := range gates {
			if !admits(gate, active) && slices.ContainsFunc(documents[i], concernsPools) {
				c.note(nil, "the document for the profile %q is not applied: choose profiles with -profile", gate)
			}
		}
		return sources, nil
	}
	var profiles []string
	for _, name := range profileName.FindAllString(strings.Join(gates, ","), -1) {
		if !slices.Contains(profiles, name) {
			if profiles = append(profiles, name); len(profiles) > maxProfiles {
				return nil, fmt.Errorf("the file has more than %d profiles: choose among them with -profile", maxProfiles)
			}
		}
	}
	for _, name := range profiles {
		for _, src := range under(c.activeProfiles(base, []string{name})) {
			src.suffix = "-" + name
			sources = append(sources, src)
		}
	}
	if len(sources) > 0 {
		c.note(nil, "no active profile has a data source, so each profile's pools bear its name: choose one with -profile")
	}
	return sources, nil
}

func concernsPools(e entry) bool { return namesPools(e.key) || isJDBC(e.value) }

// activeProfiles returns the chosen profiles or else the file's, with those that they bring in.
func (c *converter) activeProfiles(root *node, chosen []string) map[string]bool {
	placeholders := &syntax{separator: ":", root: root}
	named := func(key string) (names []string) {
		if n := root.find("spring.profiles." + key); n != nil {
			for _, item := range append([]*node{n}, n.children...) {
				names = append(names, settings.SplitList(c.sample(c.expand(placeholders, item)), ",")...)
			}
		}
		return names
	}
	queue := slices.Clone(chosen)
	if len(queue) == 0 {
		queue = named("active")
	}
	if queue = append(queue, named("include")...); len(queue) == 0 {
		if queue = named("default"); len(queue) == 0 {
			queue = []string{"default"}
		}
	}
	active := map[string]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		if name := queue[0]; !active[name] {
			active[name] = true
			queue = append(queue, named("group."+name)...)
		}
	}
	return active
}
