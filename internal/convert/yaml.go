package convert

import (
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
)

// Maven fills in @name@ before Spring reads the file. Until then it is not YAML.
var mavenToken = regexp.MustCompile(`(?m)^([ \t]*(?:[\w.-]+:|-)[ \t]+)(@[\w.-]+@[^\s']*)`)

// readYAML flattens each document to dotted keys, as Spring does.
func (c *converter) readYAML(text string) (documents [][]entry, err error) {
	decoder := yaml.NewDecoder(strings.NewReader(mavenToken.ReplaceAllString(text, "$1'$2'")))
	for c.err == nil {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, explainYAML(err, strings.ContainsAny(text, oddSpaces))
		}
		var entries []entry
		c.flatten(&entries, "", document.Content[0], 0)
		documents = append(documents, entries)
	}
	return documents, c.err
}

const (
	oddSpaces   = "\u00a0\u3000"
	plainSpaces = "put plain spaces in place of non-breaking or wide ones"
)

func explainYAML(err error, hasOddSpaces bool) error {
	text := strings.TrimPrefix(err.Error(), "yaml: ")
	switch {
	case strings.Contains(text, "unknown anchor"): // which it quotes, and which may be a password
		text = "a * refers to no anchor: put quotes round a value that starts with *"
	case strings.Contains(text, "cannot start any token"):
		text += ": indent with spaces, not tabs, and put quotes round a value that starts with @, % or `"
	case strings.Contains(text, "control characters"):
		text += ": " + nameEncoding
	case hasOddSpaces:
		text += ": " + plainSpaces
	}
	return errors.New(text)
}

// step resolves an alias, and reports whether reading may go on.
func (c *converter) step(n *yaml.Node, size, depth int) (*yaml.Node, bool) {
	if depth > maxDepth {
		c.fail("line %d: nested deeper than the limit of %d levels", n.Line, maxDepth)
	}
	if n.Alias != nil {
		n = n.Alias
	}
	return n, c.spend(size + len(n.Value))
}

func (c *converter) flatten(entries *[]entry, key string, n *yaml.Node, depth int) {
	n, ok := c.step(n, len(key), depth)
	switch {
	case !ok:
	case n.Kind == yaml.MappingNode:
		c.flattenMapping(entries, key, n, map[string]bool{}, depth)
	case n.Kind == yaml.SequenceNode && len(n.Content) > 0:
		for i, item := range n.Content {
			c.flatten(entries, key+"["+strconv.Itoa(i)+"]", item, depth+1)
		}
	case !strings.HasPrefix(n.Tag, "!!"):
		c.fail("line %d: YAML reads a leading ! as a tag: put quotes round the value", n.Line)
	case n.Tag == "!!null":
		*entries = append(*entries, entry{key: key})
	default:
		*entries = append(*entries, entry{key, n.Value, n.Style == 0})
	}
}

// flattenMapping leaves out the keys that a mapping which merges n in has overridden.
func (c *converter) flattenMapping(entries *[]entry, prefix string, n *yaml.Node, overridden map[string]bool, depth int) {
	var merged []*yaml.Node
	var own []string
	for pair := range slices.Chunk(n.Content, 2) {
		key, ok := c.step(pair[0], 0, depth)
		switch {
		case !ok:
			return
		case strings.Trim(key.Value, oddSpaces) != key.Value:
			c.fail("line %d: %s", key.Line, plainSpaces)
		case key.Tag == "!!merge" && pair[1].Kind == yaml.SequenceNode:
			merged = append(merged, pair[1].Content...)
		case key.Tag == "!!merge":
			merged = append(merged, pair[1])
		case !overridden[key.Value]:
			own = append(own, key.Value)
			c.flatten(entries, strings.TrimPrefix(prefix+"."+key.Value, "."), pair[1], depth+1)
		}
	}
	for _, key := range own {
		overridden[key] = true
	}
	for _, other := range merged {
		if other, ok := c.step(other, 0, depth+1); ok && other.Kind == yaml.MappingNode {
			c.flattenMapping(entries, prefix, other, overridden, depth+1)
		}
	}
}
