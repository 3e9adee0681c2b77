package convert

import (
	"iter"
	"slices"
	"strings"

	"github.com/goproxool/proxool/internal/settings"
)

// entry is a key as Spring writes it, such as a.b[0].c, with its value.
type entry struct {
	key, value string
	bare       bool // an unquoted YAML scalar
}

// node is one part of a dotted key. Every format is read into a tree of them, in
// which names match whatever their case, dashes or underscores.
type node struct {
	name     string // as first written
	value    string
	bare     bool
	parent   *node
	children []*node
	index    map[string]*node
	document int // that last gave it a list item

	used      bool // a pool or a placeholder has read it, with all below it
	entered   bool // something below it is used
	holdsPool bool // it, or something below it, is a data source
	isLayer   bool // of a pool
	reviewed  bool // for unused keys
}

func segments(key string) []string {
	return strings.FieldsFunc(key, func(r rune) bool { return r == '.' || r == '[' || r == ']' })
}

// child returns the child with the name, or nil. n may be nil.
func (n *node) child(name string) *node {
	if n == nil || n.index == nil {
		return nil
	}
	return n.index[settings.Fold(name)]
}

// find is child for a dotted key.
func (n *node) find(key string) *node {
	if !strings.ContainsAny(key, ".[") {
		return n.child(key)
	}
	for _, name := range segments(key) {
		n = n.child(name)
	}
	return n
}

// make returns the child with the name, adding it if need be.
func (n *node) make(name string) *node {
	if child := n.child(name); child != nil {
		return child
	}
	if n.index == nil {
		n.index = map[string]*node{}
	}
	child := &node{name: name, parent: n}
	n.index[settings.Fold(name)] = child
	n.children = append(n.children, child)
	return child
}

// put stores an entry below n. As in Spring, a later document's list replaces an earlier one's whole.
func (c *converter) put(n *node, e entry, document int) {
	names := segments(e.key)
	if len(names) > maxDepth {
		c.fail("a key has more than the limit of %d parts", maxDepth)
	}
	if len(names) == 0 || !c.spend(len(e.key)) {
		return
	}
	for _, name := range names {
		if name == "0" && n.document != document && strings.Contains(e.key, "[0]") {
			n.value, n.children, n.index, n.document = "", nil, nil, document
		}
		n = n.make(name)
	}
	if n.value, n.bare = e.value, e.bare; n.isList() && n.document != document {
		n.children, n.index = nil, nil
	}
}

func (n *node) isList() bool { return n.child("0") != nil }

func (n *node) isEmpty() bool {
	return n == nil || strings.TrimSpace(n.value) == "" && len(n.children) == 0
}

// use marks n as read.
func (n *node) use() {
	n.used = true
	for n = n.parent; n != nil && !n.entered; n = n.parent {
		n.entered = true
	}
}

// path returns n's whole key, for messages.
func (n *node) path() string { return n.pathBelow(nil) }

func (n *node) pathBelow(top *node) string {
	var names []string
	for ; n != top; n = n.parent {
		if n.name != "" {
			names = append(names, n.name)
		}
	}
	slices.Reverse(names)
	return strings.Join(names, ".")
}

// below yields the nodes under n that have a value, or nothing under them.
func (n *node) below() iter.Seq[*node] {
	return func(yield func(*node) bool) { n.walk(yield) }
}

func (n *node) walk(yield func(*node) bool) bool {
	for _, child := range n.children {
		if (child.value != "" || len(child.children) == 0) && !yield(child) || !child.walk(yield) {
			return false
		}
	}
	return true
}
