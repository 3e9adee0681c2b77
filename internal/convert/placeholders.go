package convert

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// syntax is a format's way of writing placeholders.
type syntax struct {
	separator string // before the default
	root      *node  // the keys that a placeholder may name; nil if it names none
}

// variable is a placeholder that the file does not resolve, and that becomes an environment variable.
type variable struct {
	name       string
	value      string // its default, or else a value to try the result with
	hasDefault bool
}

// mark stands on both sides of a variable's index in expanded text. It is never
// part of UTF-8, so the text can be trimmed and split without cutting a variable.
const mark = "\xff"

var (
	placeholderName = regexp.MustCompile(`^[A-Za-z_][\w.\[\]-]*$`)
	toEnvironment   = strings.NewReplacer(".", "_", "-", "_", "[", "_", "]", "")
)

// expand returns n's value with other keys' values put in, and its variables marked.
func (c *converter) expand(s *syntax, n *node) string {
	text := n.value
	if c.spend(len(text)) && s != nil {
		text = c.expandText(s, text, []*node{n})
	}
	if strings.Contains(text, "\uFFFD") {
		c.fail("%s: the value is not valid in the file's encoding: %s", n.path(), nameEncoding)
	}
	return text
}

// expandText works on behalf of the keys in chain, of which the first is the one that is asked for.
func (c *converter) expandText(s *syntax, text string, chain []*node) string {
	if len(chain) > maxDepth {
		c.fail("%s: placeholders are nested deeper than the limit of %d levels", chain[0].path(), maxDepth)
	}
	var out strings.Builder
	for c.err == nil {
		before, rest, _ := strings.Cut(text, "${")
		end := indexOutsideBraces(rest, "}")
		if end < 0 {
			return out.String() + text
		}
		value := "${" + rest[:end+1]
		if s.root != nil && strings.HasSuffix(before, `\`) { // Spring's escape
			before = before[:len(before)-1]
		} else {
			value = c.resolve(s, rest[:end], chain)
		}
		if c.spend(len(value)) {
			out.WriteString(before + value)
		}
		text = rest[end+1:]
	}
	return ""
}

func indexOutsideBraces(text, wanted string) int {
	depth := 0
	for i := range len(text) {
		switch {
		case depth == 0 && strings.HasPrefix(text[i:], wanted):
			return i
		case text[i] == '{':
			depth++
		case text[i] == '}':
			depth--
		}
	}
	return -1
}

// resolve returns what stands for ${inside}.
func (c *converter) resolve(s *syntax, inside string, chain []*node) string {
	name, fallback, hasDefault := inside, "", false
	if i := indexOutsideBraces(inside, s.separator); i >= 0 {
		name, fallback, hasDefault = inside[:i], inside[i+len(s.separator):], true
	}
	deeper := append(slices.Clip(chain), nil)
	name = c.expandText(s, name, deeper) // as in ${db.${stage}.url}
	for _, v := range c.variablesIn(name) {
		c.note(chain[0], "variables cannot be nested, so %s is not read as part of a placeholder's name", v.name)
	}
	if name = strings.TrimSpace(c.sample(name)); !placeholderName.MatchString(name) {
		return "${" + inside + "}"
	}
	// A key that names itself means the environment variable of that name.
	if n := s.root.find(name); n != nil && (n.value != "" || len(n.children) == 0) && !slices.Contains(chain, n) {
		n.use()
		deeper[len(chain)] = n
		return c.expandText(s, n.value, deeper)
	}
	v := variable{name: name, value: c.expandText(s, fallback, deeper), hasDefault: hasDefault}
	if renamed := toEnvironment.Replace(name); renamed != name || name == "match" { // which is for templates
		v.name = strings.ToUpper(renamed)
	}
	if inner := c.variablesIn(v.value); len(inner) > 0 {
		c.note(chain[0], "variables cannot be nested, so %s is not read as part of the default of %s", inner[0].name, v.name)
		v.value, v.hasDefault = c.sample(v.value), !c.isOpen(v.value)
	}
	if strings.Contains(v.value, "}") || strings.Contains(v.value, "${") {
		c.note(chain[0], "a variable's default cannot hold braces, so it stands in place of %s", v.name)
		return v.value
	}
	if !v.hasDefault {
		v.value = "1" // which will do for a host, a port or a name
	}
	c.variables = append(c.variables, v)
	return mark + strconv.Itoa(len(c.variables)-1) + mark
}

// replace rewrites the plain parts and the variables of expanded text.
func (c *converter) replace(text string, plain func(string) string, marked func(*variable) string) string {
	parts := strings.Split(text, mark)
	for i, part := range parts {
		if i%2 == 0 {
			parts[i] = plain(part)
		} else {
			index, _ := strconv.Atoi(part)
			parts[i] = marked(&c.variables[index])
		}
	}
	return strings.Join(parts, "")
}

func (c *converter) variablesIn(text string) (found []*variable) {
	c.replace(text, strings.Clone, func(v *variable) string {
		found = append(found, v)
		return ""
	})
	return found
}

// sample returns text as it is when no variable is set.
func (c *converter) sample(text string) string {
	if !strings.Contains(text, mark) {
		return text
	}
	return c.replace(text, strings.Clone, func(v *variable) string { return v.value })
}

// isOpen reports whether text has a variable with no default.
func (c *converter) isOpen(text string) bool {
	return slices.ContainsFunc(c.variablesIn(text), func(v *variable) bool { return !v.hasDefault })
}

// leading returns the variable that text starts with, or nil, and whether it is all of text.
func (c *converter) leading(text string) (v *variable, whole bool) {
	if !strings.HasPrefix(text, mark) {
		return nil, false
	}
	return c.variablesIn(text)[0], strings.Count(text, mark) == 2 && strings.HasSuffix(text, mark)
}

func escape(text string) string { return strings.ReplaceAll(text, "${", "$${") }

// written returns text as a definition file has it.
func (c *converter) written(text string) (_ string, err error) {
	if strings.Contains(text, "$"+mark) {
		err = errors.New("a $ cannot be written straight before a variable")
	}
	return c.replace(text, escape, func(v *variable) string {
		if v.hasDefault {
			return "${" + v.name + ":-" + v.value + "}"
		}
		return "${" + v.name + "}"
	}), err
}
