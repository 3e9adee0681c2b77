// Package convert turns the configuration files of Java's connection pools into
// a definition file. Readers find the data sources in a file; each is then read
// through the settings table, and corrected by the rules of its Java pool.
package convert

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/settings"
)

const (
	// MaxSize is the size in bytes of the largest input.
	MaxSize = 8 << 20

	maxDepth    = 64        // of elements, keys and placeholders
	maxExpanded = 256 << 20 // bytes, once anchors, placeholders and inherited keys are written out
	stepCost    = 128       // what a key or value counts for, beside its text
)

// Options adjust how a file is read. The zero value suits most.
type Options struct {
	// Format is "xml", "yaml" or "properties". By default the file's extension tells.
	Format string
	// Encoding names the charset of a file that has no byte-order mark. The default
	// is the one that an XML file declares, or else UTF-8.
	Encoding string
	// Profiles are the active Spring profiles, in place of those that the file names.
	Profiles []string
}

// Result is a converted file.
type Result struct {
	// YAML is the definition file.
	YAML []byte
	// Notes list what was left out or changed, one line each. They hold no password.
	Notes []string
}

// source is one data source in a Java file.
type source struct {
	at     *node           // where it is defined
	alias  string          // empty if only its keys can tell
	suffix string          // of the alias
	kind   settings.Source // zero for a pool that the table does not have
	layers []*node         // the nodes that hold its keys, the most specific first
	syntax *syntax         // of its placeholders; nil if it has none
	boot   bool            // Spring Boot sets it up by itself
}

// converter holds what one file's data sources share.
type converter struct {
	notes     []string
	noted     map[string]bool
	variables []variable
	aliases   map[string]int // the uses of each
	cost      int
	err       error // ends the conversion
}

// Convert translates a file, whose name is used for its extension. It fails if
// no pool can be carried over; the result's Notes may then say why.
func Convert(name string, data []byte, opts Options) (Result, error) {
	if len(data) > MaxSize {
		return Result{}, fmt.Errorf("the file is over the limit of %d MiB", MaxSize>>20)
	}
	c := &converter{noted: map[string]bool{}, aliases: map[string]int{}}
	sources, err := c.read(strings.ToLower(filepath.Base(name)), data, opts)
	if err = cmp.Or(c.err, err); err != nil {
		return Result{}, err
	}
	out := []byte(header)
	var carried []source
	for _, src := range sources {
		text, err := c.convert(&src)
		if out = append(out, text...); len(out) > definition.MaxFileSize {
			c.fail("the result would be over the %d MiB that a definition file may have: divide the file", definition.MaxFileSize>>20)
		}
		if c.err != nil {
			return Result{}, c.err
		}
		if err != nil {
			c.note(src.at, "the pool is left out: %v", err)
		} else {
			carried = append(carried, src)
		}
	}
	for _, src := range carried {
		for _, layer := range src.layers {
			c.noteUnused(layer, src.kind)
		}
	}
	switch {
	case len(sources) == 0:
		return Result{Notes: c.notes}, errors.New("found no data source with a JDBC URL")
	case len(carried) == 0:
		return Result{Notes: c.notes}, errors.New("no pool could be carried over")
	}
	return Result{YAML: out, Notes: c.notes}, nil
}

// lineEnds also lets the properties library continue a line at a CRLF, as Java does.
var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func (c *converter) read(name string, data []byte, opts Options) ([]source, error) {
	charset := encoding.Nop
	if opts.Encoding != "" {
		var err error
		if charset, err = htmlindex.Get(opts.Encoding); err != nil {
			return nil, fmt.Errorf("the encoding %q is unknown", opts.Encoding)
		}
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(charset.NewDecoder()), data)
	if err != nil {
		return nil, err
	}
	if bytes.IndexByte(text, 0) >= 0 {
		return nil, errors.New("the file is not text, or is UTF-16 with no byte-order mark: name its encoding with -encoding")
	}
	format := cmp.Or(opts.Format, strings.TrimPrefix(filepath.Ext(name), "."))
	if format == "xml" {
		return c.readXML(text, opts.Encoding != "" || !bytes.Equal(text, data))
	}
	// Stray bytes do no harm in a comment. In a value that is used, they are refused.
	valid := lineEnds.Replace(strings.ToValidUTF8(string(text), "\uFFFD"))
	var documents [][]entry
	switch format {
	case "yaml", "yml":
		documents, err = c.readYAML(valid)
	case "properties":
		documents, err = readProperties(valid)
		if err == nil && isProxool(documents) {
			return c.proxoolProperties(documents), nil
		}
	default:
		return nil, errors.New("the format must be xml, yaml or properties: give the file that extension, or name it with -format")
	}
	if err != nil {
		return nil, err
	}
	return c.underProfiles(documents, opts.Profiles, func(root *node) []source {
		return c.findSources(root, format == "properties", strings.Contains(name, "druid"))
	})
}

// note records, once, something that the user should know about a key.
func (c *converter) note(at *node, format string, args ...any) {
	if c.err != nil {
		return
	}
	text := fmt.Sprintf(format, args...)
	if path := at.path(); path != "" {
		text = path + ": " + text
	}
	if text = printable(text); c.spend(len(text)) && !c.noted[text] {
		c.noted[text] = true
		c.notes = append(c.notes, text)
	}
}

// printable keeps a file's text on its line in a message or a comment.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if !strconv.IsPrint(r) {
			return '?'
		}
		return r
	}, text)
}

func (c *converter) fail(format string, args ...any) {
	if c.err == nil {
		c.err = errors.New(printable(fmt.Sprintf(format, args...)))
	}
}

// spend counts text against maxExpanded, and reports whether the work may go on.
func (c *converter) spend(size int) bool {
	if c.cost += stepCost + size; c.cost > maxExpanded {
		c.fail("with its anchors, placeholders and inherited keys written out, the file is over the limit of %d MiB", maxExpanded>>20)
	}
	return c.err == nil
}

// noteUnused lists the keys under n that no pool has read.
func (c *converter) noteUnused(n *node, kind settings.Source) {
	if n.reviewed {
		return
	}
	n.reviewed = true
	for _, child := range n.children {
		switch {
		case child.used || child.holdsPool || child.isLayer || child.isEmpty():
		case child.entered || kind != 0 && blocks[settings.Fold(child.name)] == kind:
			c.noteUnused(child, kind)
		default:
			c.note(child, "not carried over: it %s", whyUnused(child.name, kind))
		}
	}
}

func whyUnused(key string, kind settings.Source) string {
	if why := settings.Uncarried(key); why != "" {
		return why
	}
	if settings.Fold(key) == "wall" {
		return "is Druid's wall filter, and " + noWall
	}
	if blocks[settings.Fold(key)] != 0 {
		return "is for another kind of pool than the one in use"
	}
	if known, _ := settings.Lookup(key); known.As.In != 0 && kind != 0 {
		return fmt.Sprintf("has no effect in %v", kind)
	}
	return "has no counterpart"
}
