package convert

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/settings"
)

// header starts the file, and each pool's text is written under one.
const header = "pools:\n"

var (
	notInAlias = regexp.MustCompile(`^(?:proxool\.)+|[:*=@\p{C}\p{Zl}\p{Zp}]`)
	// The loader's messages start with a place in text that the user never sees.
	loaderPlace = regexp.MustCompile(`(?m)^[^ ]*: (?:pool "(?:[^"\\]|\\.)*": )?`)
)

// write returns the pool's YAML, once the loader has accepted it with each variable at its default.
func (p *pool) write() ([]byte, error) {
	alias := p.chooseAlias()
	trial := &encoder{pool: p, trial: true}
	text, err := trial.encode(alias)
	if err != nil {
		return nil, err
	}
	if _, err := definition.Parse("-", text); err != nil {
		return nil, errors.New(strings.ReplaceAll(loaderPlace.ReplaceAllString(err.Error(), ""), "\n", "; "))
	}
	if trial.varies {
		if text, err = (&encoder{pool: p}).encode(alias); err != nil {
			return nil, err
		}
	}
	var origin []string
	if p.kind != 0 {
		origin = append(origin, p.kind.String())
	}
	if path := p.at.path(); path != "" && path != alias {
		origin = append(origin, printable(path))
	}
	comment := "  # From " + cmp.Or(strings.Join(origin, ": "), "Java") + "\n"
	return append([]byte(comment), text[len(header):]...), nil
}

func (p *pool) chooseAlias() string {
	named, _ := p.take("name", "poolName", "alias")
	name := p.fixed(named, p.text(named))
	if named != nil && named.parent != p.at && named.parent.parent != p.at && p.alias != "" {
		name = "" // an inherited name is none of this pool's
	}
	wanted := cmp.Or(p.alias, name, "default")
	if name != "" && name != wanted && named.value != p.at.name {
		p.note(named, "not carried over: the pool's alias is %q", wanted)
	}
	if strings.Contains(wanted, "\uFFFD") {
		p.fail("%s: the name is not valid in the file's encoding: %s", p.at.path(), nameEncoding)
	}
	wanted += p.suffix
	base := strings.TrimSpace(notInAlias.ReplaceAllString(strings.TrimSpace(wanted), "-"))
	alias := base
	for p.aliases[alias] > 0 {
		p.aliases[base]++
		alias = base + "-" + strconv.Itoa(p.aliases[base])
	}
	if p.aliases[alias]++; alias != wanted {
		p.note(p.at, "the alias is %q, since %q is taken or cannot be one", alias, wanted)
	}
	return alias
}

// format writes a value that is no list and no free text.
func format(s *settings.Setting, v value) string {
	switch s.Kind {
	case settings.Switch:
		return strconv.FormatBool(v.n == 1)
	case settings.Timeout, settings.Timer, settings.Wait, settings.Period:
		return settings.FormatDuration(time.Duration(v.n))
	case settings.Choice, settings.Isolation:
		return v.text
	}
	return strconv.FormatInt(v.n, 10)
}

// isOurDefault reports whether a value need not be written.
func isOurDefault(s *settings.Setting, v value) bool {
	switch d := s.Default.(type) {
	case int:
		return v.n == int64(d)
	case time.Duration:
		return v.n == int64(d)
	case bool:
		return (v.n == 1) == d
	case string:
		return v.text == d
	}
	return v.n == 0 && v.text == "" && s.Kind != settings.Quota && s.Kind != settings.Timer
}

// encoder builds one pool's YAML. For a trial, it puts each variable's default in its place.
type encoder struct {
	*pool
	trial  bool
	varies bool // it has met a variable
	err    error
}

func (e *encoder) encode(alias string) ([]byte, error) {
	body := &yaml.Node{Kind: yaml.MappingNode}
	for _, s := range settings.All {
		if n := e.setting(s); n != nil {
			body.Content = append(body.Content, word(s.Name), n)
		}
	}
	var out bytes.Buffer
	library := yaml.NewEncoder(&out)
	library.SetIndent(2)
	err := cmp.Or(e.err, library.Encode(mapping(word("pools"), mapping(quoted(alias), body))), library.Close())
	return out.Bytes(), err
}

// setting returns nil for one that is not to be written.
func (e *encoder) setting(s *settings.Setting) *yaml.Node {
	v, ok := e.values[s.Name]
	switch {
	case s.Kind == settings.Parameters && len(e.options) > 0:
		n := mapping()
		for _, o := range e.options {
			n.Content = append(n.Content, quoted(o.key), e.text(o.value, o.from))
		}
		return n
	case len(v.list) > 0:
		n := &yaml.Node{Kind: yaml.SequenceNode}
		for _, item := range v.list {
			n.Content = append(n.Content, e.text(item, v.from))
		}
		return n
	case !ok, s.Kind >= settings.Texts:
		return nil
	case s.Kind == settings.Text || s.Kind == settings.Secret || s.Kind == settings.URL:
		if v.text == "" {
			return nil
		}
		n := e.text(v.text, v.from)
		if s.Kind == settings.Secret && !strings.Contains(v.text, mark) {
			n.Style = cmp.Or(n.Style, yaml.SingleQuotedStyle) // so that it stays safe when edited
		}
		return n
	case format(s, v) == "":
		return nil
	case v.open && e.trial:
		e.varies = true
	case v.variable != "":
		return e.text(v.variable, v.from)
	case v.from == nil && isOurDefault(s, v):
		return nil
	}
	return word(format(s, v))
}

func (e *encoder) text(text string, from *node) *yaml.Node {
	if e.varies = e.varies || strings.Contains(text, mark); e.trial {
		return quoted(escape(e.sample(text)))
	}
	for _, v := range e.variablesIn(text) {
		if !v.hasDefault {
			e.note(nil, "the environment variable %s must be set", v.name)
		}
	}
	text, err := e.written(text)
	if err != nil {
		e.err = fmt.Errorf("%s: %w", from.path(), err)
	}
	return quoted(text)
}

func mapping(content ...*yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.MappingNode, Content: content}
}

func word(text string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: text} }

// quoted returns text with the quotes that it needs to be read back as it is.
func quoted(text string) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	if printable(text) != text || text == "<<" {
		n.Style = yaml.DoubleQuotedStyle
	}
	return n
}
