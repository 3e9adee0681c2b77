package convert

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/goproxool/proxool/internal/settings"
)

// element is an XML element with its content.
type element struct {
	xml.StartElement
	line     int
	text     []byte
	children []*element
}

func (e *element) attr(name string) string {
	for _, a := range e.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}

// isForeign reports whether Proxool would pass over e for its namespace.
func (e *element) isForeign() bool {
	return e.Name.Space != "" && !strings.Contains(strings.ToLower(e.Name.Space), "proxool")
}

// parseXML reads a document. encoding/xml neither loads a DTD nor expands an
// entity that one declares. If text is already decoded, its declaration is out of date.
func parseXML(text []byte, decoded bool) (*element, error) {
	decoder := xml.NewDecoder(bytes.NewReader(text))
	decoder.CharsetReader = func(label string, input io.Reader) (io.Reader, error) {
		if decoded {
			return input, nil
		}
		charset, err := htmlindex.Get(label)
		if err != nil {
			return nil, errors.New("unknown encoding: name one with -encoding")
		}
		return charset.NewDecoder().Reader(input), nil
	}
	for open := []*element{{}}; ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return open[0], nil
		} else if err != nil {
			return nil, explainXML(err)
		}
		switch parent := open[len(open)-1]; token := token.(type) {
		case xml.StartElement:
			e := &element{StartElement: token}
			if e.line, _ = decoder.InputPos(); len(open) > maxDepth {
				return nil, fmt.Errorf("line %d: nested deeper than the limit of %d levels", e.line, maxDepth)
			}
			parent.children, open = append(parent.children, e), append(open, e)
		case xml.EndElement:
			open = open[:len(open)-1]
		case xml.CharData:
			parent.text = append(parent.text, token...)
		}
	}
}

// explainXML rewords the errors that may quote a password, or that have a usual cure.
func explainXML(err error) error {
	syntax, ok := errors.AsType[*xml.SyntaxError](err)
	if !ok {
		return err
	}
	text := syntax.Msg
	if strings.Contains(text, "entity") {
		text = "an & starts none of XML's own entities: write &amp; for it; entities from a DTD are not loaded"
	} else if strings.Contains(text, "UTF-8") {
		text += ": " + nameEncoding
	}
	return fmt.Errorf("line %d: %s", syntax.Line, printable(text))
}

const nameEncoding = "name the file's encoding with -encoding, such as gbk or iso-8859-1"

func (c *converter) readXML(text []byte, decoded bool) (sources []source, err error) {
	root, err := parseXML(text, decoded)
	if err != nil {
		return nil, err
	}
	var visit func(*element)
	visit = func(e *element) {
		switch e.Name.Local {
		case "proxool":
			if !e.isForeign() {
				sources = append(sources, c.proxoolElement(e))
				return
			}
		case "Resource":
			if src, ok := c.resource(e); ok {
				sources = append(sources, src)
			}
		case "ResourceLink":
			if strings.Contains(e.attr("type"), "DataSource") {
				c.note(&node{name: e.attr("name")}, "not carried over: it links to a global resource; convert server.xml for that")
			}
		}
		for _, child := range e.children {
			visit(child)
		}
	}
	visit(root)
	return sources, nil
}

// proxoolElement reads one pool of a Proxool XML file.
func (c *converter) proxoolElement(e *element) source {
	n := &node{name: fmt.Sprintf("proxool(line %d)", e.line)}
	var repeated []*node
	for _, setting := range e.children {
		switch name := setting.Name.Local; {
		case setting.isForeign():
		case name == "proxool":
			c.fail("line %d: a proxool element cannot be inside another", setting.line)
		case settings.Fold(name) == "driverproperties":
			for _, property := range setting.children {
				if !property.isForeign() {
					n.make(name).make(strings.TrimSpace(property.attr("name"))).value = property.attr("value")
				}
			}
		default:
			child, value := n.make(name), strings.TrimSpace(string(setting.text))
			if child.value != "" && child.value != value {
				repeated = append(repeated, child)
			}
			child.value = value
		}
	}
	if alias := n.child("alias"); !alias.isEmpty() {
		n.name = alias.value
	}
	for _, child := range repeated {
		c.note(child, "is repeated, and only its last value counts")
	}
	return source{at: n, kind: settings.Proxool, layers: []*node{n}}
}

// resource reads a Resource of Tomcat's context.xml or server.xml, if it is a data source.
func (c *converter) resource(e *element) (source, bool) {
	n := &node{name: cmp.Or(e.attr("name"), fmt.Sprintf("Resource(line %d)", e.line))}
	for _, a := range e.Attr {
		if a.Name.Space == "" && a.Name.Local != "xmlns" {
			c.put(n, entry{key: a.Name.Local, value: a.Value}, 0)
		}
	}
	if url := urlOf(n); !strings.Contains(e.attr("type"), "DataSource") && (url == nil || !isJDBC(url.value)) {
		return source{}, false
	}
	kind := settings.DBCP // unless a factory is named
	if factory := e.attr("factory"); factory != "" {
		kind = c.kindOfClass(n, factory+" "+e.attr("type"))
	}
	for _, key := range []string{"name", "auth", "type", "factory", "description", "scope", "singleton", "closeMethod"} {
		if child := n.child(key); child != nil {
			child.use()
		}
	}
	alias := strings.TrimPrefix(strings.TrimPrefix(e.attr("name"), "java:comp/env/"), "jdbc/")
	return source{at: n, alias: alias, kind: kind, layers: []*node{n}, syntax: &syntax{separator: ":-"}}, true
}
