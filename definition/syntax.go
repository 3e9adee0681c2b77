package definition

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"gopkg.in/yaml.v3"
)

// oddSpaces come with text that is copied from a web page.
const oddSpaces = "\u00a0\u3000"

// open returns the file's one document, or nil.
func (t *tree) open(data []byte) *yaml.Node {
	nowhere := &yaml.Node{}
	if len(data) > MaxFileSize {
		t.stop(nowhere, "the file is over the limit of %d MiB", MaxFileSize>>20)
		return nil
	}
	// The library would decode UTF-16 itself, but its positions are looked up in the text.
	data, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	roots, err := documents(data)
	switch {
	case err != nil:
		line, text := explain(err)
		if bytes.ContainsAny(data, oddSpaces) {
			text += "; the file also has non-breaking or wide spaces, which YAML does not take for spaces"
		}
		t.stop(&yaml.Node{Line: locate(data, err, line)}, "%s", text)
	case len(roots) == 0:
		t.stop(nowhere, "the file is empty; if that is meant, write pools: {}")
	case len(roots) > 1:
		t.stop(roots[1], "a second YAML document starts here, and a file holds one")
	default:
		t.aliased, t.bareTags = map[*yaml.Node]bool{}, bareTags(data)
		t.survey(roots[0], 0)
	}
	if t.stopped {
		return nil
	}
	return roots[0]
}

// documents returns the first two that are not blank.
func documents(data []byte) (roots []*yaml.Node, err error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); len(roots) < 2; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if root := document.Content[0]; !isBlank(root) {
			roots = append(roots, root)
		}
	}
	return roots, nil
}

// maxSearched is the size of the largest file that is parsed several times over to locate an error.
const maxSearched = 256 << 10

// locate finds the first line by which the file has the error. The library's
// own line, if it gives one, is often where the enclosing mapping starts.
func locate(data []byte, err error, own int) int {
	if len(data) > maxSearched {
		return own
	}
	lines := slices.Collect(bytes.Lines(data))
	return 1 + sort.Search(len(lines)-1, func(i int) bool {
		_, found := documents(append(bytes.Join(lines[:i+1], nil), "   "...)) // room for the rest of a bad UTF-8 sequence
		return found != nil && found.Error() == err.Error()
	})
}

var yamlError = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)

const (
	saveAsUTF8   = "save the file as UTF-8"
	singleQuotes = "use 'single quotes' round a value with backslashes"
)

// hints pairs a piece of the library's message with the likely cure.
var hints = [][2]string{
	{"UTF-", saveAsUTF8},
	{"Unicode character escape", `write the character itself, or \U and eight digits`},
	{"Unicode character", saveAsUTF8},
	{"control characters", saveAsUTF8},
	{"cannot start any token", "indent with spaces, not tabs, and put quotes round a value that starts with @, % or `"},
	{"tab character", "indent with spaces"},
	{"alphabetic or numeric", "put quotes round a value that starts with * or &"},
	{"',' or", "inside [ ] and { }, put quotes round a value that holds ${...}, ? or a comma"},
	{"mapping values", `check the indentation, and put quotes round a value that holds ": " or ends in ":"`},
	{"expected key", "check the indentation and the quotes"},
	{"expected ':'", "put a colon and a space after each key"},
	{"escape", singleQuotes},
	{"hexdecimal", singleQuotes},
}

// explain rewords the library's error, which may quote a password, and adds the likely cure.
func explain(err error) (line int, text string) {
	text = err.Error()
	if m := yamlError.FindStringSubmatch(text); m != nil {
		line, _ = strconv.Atoi(m[1])
		text = text[len(m[0]):]
	}
	if strings.HasPrefix(text, "unknown anchor") {
		return line, "a * refers to no anchor; put quotes round a value that starts with *"
	}
	for _, hint := range hints {
		if strings.Contains(text, hint[0]) {
			return line, text + "; " + hint[1]
		}
	}
	return line, text
}

// position is a line and a column, counted as the library does.
type position struct{ line, column int }

// bareTags finds each lone "!". At the start of a value it is a tag that leaves no trace in the node.
func bareTags(data []byte) map[position]bool {
	if !bytes.Contains(data, []byte("!")) {
		return nil
	}
	const breaks = "\n\r\u0085\u2028\u2029"
	found := map[position]bool{}
	at, previous := position{1, 1}, rune(0)
	for _, r := range string(data) {
		isBreak := strings.ContainsRune(breaks, r)
		if previous == '!' && (isBreak || r == ' ' || r == '\t') {
			found[position{at.line, at.column - 1}] = true
		}
		if !isBreak {
			at.column++
		} else if previous != '\r' || r != '\n' {
			at = position{at.line + 1, 1}
		}
		previous = r
	}
	return found
}
