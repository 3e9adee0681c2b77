package definition

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"fmt"
	"log/slog"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/goproxool/proxool/internal/dsn"
	"github.com/goproxool/proxool/internal/settings"
)

// secretSQL finds where a statement such as PRAGMA key = '…' starts to speak of a secret.
var secretSQL = regexp.MustCompile(`(?is)^(.*?(?:password|passwd|secret|token|identified|key\b)\S*?[\s=(,]+).+`)

// Redacted returns a copy of p with its secrets masked: the password, those in
// URLs and options, and the rest of any InitSQL after a word such as "password" or "key".
func (p Pool) Redacted() Pool {
	p = p.Clone()
	if p.Password != "" {
		p.Password = dsn.Masked
	}
	if aliasFault(p.Alias) != "" { // perhaps a URL in the wrong place
		p.Alias = dsn.Mask(p.Alias)
	}
	p.URL = dsn.Mask(p.URL)
	if p.Driver != "" && !dsn.IsDriverName(p.Driver) {
		p.Driver = dsn.Masked
	}
	for i, url := range p.FallbackURLs {
		p.FallbackURLs[i] = dsn.Mask(url)
	}
	for key, value := range p.Options {
		if dsn.IsSecret(key, value) {
			p.Options[key] = dsn.Masked
		} else if strings.ContainsAny(value, "=@") {
			p.Options[key] = dsn.Mask(value)
		}
	}
	for i, statement := range p.InitSQL {
		p.InitSQL[i] = secretSQL.ReplaceAllString(statement, "${1}"+dsn.Masked)
	}
	return p
}

// object is a JSON object that keeps its order.
type object []member

type member struct {
	key   string
	value any
}

func (o object) MarshalJSON() ([]byte, error) {
	out := bytes.NewBufferString("{")
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false) // the caller's encoder decides
	for i, m := range o {
		if i > 0 {
			out.WriteByte(',')
		}
		_ = encoder.Encode(m.key)
		out.WriteByte(':')
		if err := encoder.Encode(m.value); err != nil {
			return nil, err
		}
	}
	var compact bytes.Buffer
	err := json.Compact(&compact, append(out.Bytes(), '}'))
	return compact.Bytes(), err
}

func (o object) MarshalYAML() (any, error) { return yamlNode(o) }

// yamlNode builds the usual nodes itself, since Node.Encode writes YAML and parses it back.
func yamlNode(value any) (*yaml.Node, error) {
	node := new(yaml.Node)
	switch v := value.(type) {
	case object:
		node.Kind = yaml.MappingNode
		for _, m := range v {
			key, _ := yamlNode(m.key)
			value, err := yamlNode(m.value)
			if err != nil {
				return nil, err
			}
			node.Content = append(node.Content, key, value)
		}
	case string:
		node.SetString(v)
	case int, bool:
		node.Kind, node.Value = yaml.ScalarNode, fmt.Sprint(v)
	default:
		return node, node.Encode(v)
	}
	return node, nil
}

func (o object) String() string {
	parts := make([]string, len(o))
	for i, m := range o {
		parts[i] = fmt.Sprintf("%s:%v", m.key, m.value)
	}
	return "{" + strings.Join(parts, " ") + "}"
}

// shown returns the alias and then the settings, masked and as YAML writes
// them. With zeros it includes those that are zero, where that is their value
// and does not stand for a default.
func (p Pool) shown(zeros bool) object {
	p = p.Redacted()
	o := object{{"alias", p.Alias}}
	for _, s := range settings.All {
		plainZero := s.Default == nil && (s.Kind == settings.Switch || s.Kind == settings.Count || s.Kind == settings.Limit)
		if field := p.field(s); !isEmpty(field) || zeros && plainZero {
			o = append(o, member{s.Name, shownValue(s, field)})
		}
	}
	if p.Connector != nil {
		o = append(o, member{"connector", fmt.Sprintf("%T", p.Connector)})
	}
	if p.Credentials != nil {
		o = append(o, member{"credentials", "func"})
	}
	if p.IsFatal != nil {
		o = append(o, member{"isFatal", "func"})
	}
	return o
}

func shownValue(s *settings.Setting, field reflect.Value) any {
	switch v := field.Interface().(type) {
	case Toggle:
		return v == On
	case int:
		if s.Kind == settings.Quota && v == None {
			return 0
		}
	case *int:
		return max(*v, 0)
	case time.Duration:
		return settings.FormatDuration(v)
	case sql.IsolationLevel:
		if i := slices.Index(isolations, v); i >= 0 {
			return s.Values[i]
		}
		return v.String()
	case []time.Duration:
		windows := make([]string, len(v))
		for i, d := range v {
			windows[i] = settings.FormatDuration(d)
		}
		return windows
	case []Schedule:
		schedules := make([]object, len(v))
		for i, schedule := range v {
			for _, key := range settings.Schedule {
				if f := reflect.ValueOf(schedule).FieldByName(key.Field); !f.IsZero() {
					schedules[i] = append(schedules[i], member{key.Name, shownValue(&key, f)})
				}
			}
		}
		return schedules
	}
	return field.Interface()
}

// MarshalJSON writes the alias and the settings under their YAML names, with secrets masked.
func (p Pool) MarshalJSON() ([]byte, error) { return p.shown(true).MarshalJSON() }

// MarshalYAML writes what MarshalJSON does, so that yaml.Marshal shows no secret either.
func (p Pool) MarshalYAML() (any, error) { return p.shown(true).MarshalYAML() }

// String lists the settings that are not zero, with secrets masked.
func (p Pool) String() string { return p.shown(false).String() }

// Format prints [Pool.String] under every verb, so that none reaches a secret.
func (p Pool) Format(f fmt.State, verb rune) { format(f, verb, p.String()) }

func format(f fmt.State, verb rune, text string) {
	if verb != 'q' {
		verb = 's'
	}
	_, _ = fmt.Fprintf(f, fmt.FormatString(f, verb), text)
}

// LogValue lists the settings that are not zero, with secrets masked.
func (p Pool) LogValue() slog.Value {
	var attrs []slog.Attr
	for _, m := range p.shown(false) {
		attrs = append(attrs, slog.Any(m.key, m.value))
	}
	return slog.GroupValue(attrs...)
}

func (c Config) shown() object {
	var o object
	if len(c.Budgets) > 0 {
		o = append(o, member{"budgets", c.Budgets})
	}
	pools := make(object, len(c.Pools))
	for i, p := range c.Pools {
		shown := p.shown(true)
		pools[i] = member{shown[0].value.(string), shown[1:]}
	}
	o = append(o, member{"pools", pools})
	if len(c.Groups) > 0 {
		o = append(o, member{"groups", c.Groups})
	}
	return o
}

// MarshalJSON writes c in the shape of a definition file, with secrets masked.
func (c Config) MarshalJSON() ([]byte, error) { return c.shown().MarshalJSON() }

// MarshalYAML writes c in the shape of a definition file, with secrets masked.
func (c Config) MarshalYAML() (any, error) { return c.shown().MarshalYAML() }

func (c Credentials) shown() object {
	if c.Password != "" {
		c.Password = dsn.Masked
	}
	return object{{"user", c.User}, {"password", c.Password}}
}

// Format masks the password under every verb.
func (c Credentials) Format(f fmt.State, verb rune) { format(f, verb, c.shown().String()) }

// MarshalJSON masks the password.
func (c Credentials) MarshalJSON() ([]byte, error) { return c.shown().MarshalJSON() }

// MarshalYAML masks the password.
func (c Credentials) MarshalYAML() (any, error) { return c.shown().MarshalYAML() }
