package definition

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/goproxool/proxool/internal/settings"
)

// The YAML library guards against runaway aliases only when it decodes to values, and this package walks its nodes.
const (
	maxDepth    = 32        // of mappings, lists and merges
	maxExpanded = 128 << 20 // bytes, once aliases, variables and defaults are written out
	nodeCost    = 64        // what a key or value counts for, beside its text
)

// tree reads YAML nodes within the limits, and collects the problems.
type tree struct {
	problems
	subject subject // what is being read
	key     string

	bareTags map[position]bool
	aliased  map[*yaml.Node]bool
	cost     int
	stopped  bool
}

func (t *tree) fail(n *yaml.Node, format string, args ...any) {
	if t.stopped {
		return
	}
	t.add(t.subject, t.key, format, args...)
	t.list[len(t.list)-1].line = n.Line
	t.stopped = len(t.list) >= maxProblems
}

func (t *tree) stop(n *yaml.Node, format string, args ...any) {
	t.fail(n, format, args...)
	t.stopped = true
}

// spend counts text against maxExpanded, and reports whether reading may go on.
func (t *tree) spend(n *yaml.Node, size int) bool {
	if t.cost += nodeCost + size; t.cost > maxExpanded {
		t.stop(n, "with its aliases, variables and defaults written out, the file is over the limit of %d MiB", maxExpanded>>20)
	}
	return !t.stopped
}

// survey checks the nesting, and notes which anchors are used.
func (t *tree) survey(n *yaml.Node, depth int) {
	if depth > maxDepth {
		t.stop(n, "nested deeper than the limit of %d levels", maxDepth)
		return
	}
	if n.Alias != nil {
		t.aliased[n.Alias] = true
	}
	for _, child := range n.Content {
		t.survey(child, depth+1)
	}
}

func resolve(n *yaml.Node) *yaml.Node {
	if n.Alias != nil {
		return n.Alias
	}
	return n
}

func isNull(n *yaml.Node) bool  { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }
func isBlank(n *yaml.Node) bool { return isNull(n) && n.Value == "" }

type entry struct {
	key, value *yaml.Node
	inFlow     bool
}

// entries returns a mapping's keys, with those that it merges in and does not
// override, or nil if n is no mapping. Keys with the same identity are one key;
// a nil identity compares them as written.
func (t *tree) entries(n *yaml.Node, identity func(string) string) []entry {
	if n = resolve(n); isNull(n) {
		t.fail(n, "has no value; if that is meant, write {}")
		return nil
	}
	all := make([]entry, 0, len(n.Content)/2)
	if !t.gather(n, identity, &all, make(map[string]bool, len(n.Content)/2), 0) {
		return nil
	}
	return all
}

func (t *tree) gather(n *yaml.Node, identity func(string) string, all *[]entry, seen map[string]bool, depth int) bool {
	if depth > maxDepth {
		t.stop(n, "merge keys go round in a circle, or deeper than the limit of %d levels", maxDepth)
	}
	if n = resolve(n); !t.spend(n, 0) {
		return false
	}
	if n.Kind != yaml.MappingNode {
		t.fail(n, `must be a mapping: lines of "key: value", with a space after each colon`)
		return false
	}
	var merged []*yaml.Node
	own := make(map[string]*yaml.Node, len(n.Content)/2)
	for pair := range slices.Chunk(n.Content, 2) {
		key, value := resolve(pair[0]), pair[1]
		if !t.spend(key, len(key.Value)) {
			return false
		}
		id := key.Value
		if identity != nil {
			id = identity(id)
		}
		switch first := own[id]; {
		case key.Kind != yaml.ScalarNode:
			t.fail(key, "a key must be plain text")
		case key.Tag == "!!merge" && resolve(value).Kind == yaml.SequenceNode:
			merged = append(merged, resolve(value).Content...)
		case key.Tag == "!!merge":
			merged = append(merged, value)
		case first != nil && first.Value != key.Value:
			t.fail(key, "%s is given twice: line %d has it as %s", showKey(key.Value), first.Line, showKey(first.Value))
		case first != nil:
			t.fail(key, "%s is given twice: also on line %d", showKey(key.Value), first.Line)
		default:
			if own[id] = key; !seen[id] {
				seen[id] = true
				*all = append(*all, entry{key, value, n.Style&yaml.FlowStyle != 0})
			}
		}
	}
	for _, m := range merged {
		if !t.gather(m, identity, all, seen, depth+1) {
			return false
		}
	}
	return true
}

var keyStart = regexp.MustCompile(`^[\pL\pN_.*-]{0,64}`)

// showKey stops at punctuation, since password:secret without its space is read as a key.
func showKey(key string) string {
	if start := keyStart.FindString(key); start != key {
		key = start + "..."
	}
	return strconv.Quote(key)
}

func (t *tree) unknown(e entry, known []string) {
	switch {
	case e.inFlow && isBlank(e.value): // the rest of a password, perhaps
		t.fail(e.key, "a key has no value; inside { }, put a space after each colon, and quotes round a value with a comma")
	case strings.ContainsAny(e.key.Value, oddSpaces):
		t.fail(e.key, "a key holds a non-breaking or wide space; indent with plain spaces")
	case t.subject.kind == "" && isSetting(e.key.Value):
		t.fail(e.key, "%s is a pool's setting: indent it under defaults, or under a pool in pools", showKey(e.key.Value))
	case t.subject.kind == "" && slices.ContainsFunc(resolve(e.value).Content, func(n *yaml.Node) bool { return n.Value == "url" }):
		t.fail(e.key, "%s looks like a pool: indent it under pools", showKey(e.key.Value))
	default:
		t.fail(e.key, "unknown key %s; the nearest is %s", showKey(e.key.Value), settings.Nearest(e.key.Value, known))
	}
}

func isSetting(key string) bool {
	_, ok := settings.Lookup(key)
	return ok
}

// text returns a scalar as it was typed, with its variables expanded. A secret
// is refused if YAML may have dropped any part of it.
func (t *tree) text(n *yaml.Node, secret bool) (string, bool) {
	text, err := t.scalar(resolve(n), secret)
	if err != nil {
		t.fail(n, "%v", err)
	}
	return text, err == nil && t.spend(n, len(text))
}

func (t *tree) scalar(n *yaml.Node, secret bool) (string, error) {
	const cure = "; put 'single quotes' round the value"
	plain := n.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle|yaml.LiteralStyle|yaml.FoldedStyle) == 0
	switch {
	case n.Kind != yaml.ScalarNode:
		return "", errors.New("must be one value, not a list or a mapping" + cure + " if it starts with [ or {")
	case n.Style&yaml.TaggedStyle != 0 && n.Tag != "!!str", t.bareTags[position{n.Line, n.Column}]:
		return "", errors.New("YAML reads a leading ! as a tag" + cure)
	case isBlank(n):
		return "", errors.New(`has no value; write "" for an empty one, and quotes round one that starts with # or &`)
	case isNull(n):
		return "", errors.New(`YAML reads this word as no value; write "" for an empty one, or put quotes round it`)
	case secret && n.Anchor != "" && !t.aliased[n]:
		return "", errors.New("YAML reads a leading & as an anchor" + cure)
	case secret && plain && n.LineComment != "" && !strings.HasPrefix(n.LineComment, "# "):
		return "", errors.New("YAML reads a # after a space as a comment" + cure + ", or a space after the #")
	case secret && n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 && strings.Count(n.Value, "\n") == 1 && strings.HasSuffix(n.Value, "\n"):
		return "", errors.New("YAML adds a line break to this block; start it with |- instead")
	}
	return expand(n.Value, secret)
}
