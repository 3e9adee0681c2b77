package settings_test

import (
	"encoding/json"
	"strings"
	"unicode"

	. "github.com/goproxool/proxool/internal/settings"
)

type object = map[string]any

func ref(name string) object      { return object{"$ref": "#/definitions/" + name} }
func pattern(re string) object    { return object{"type": "string", "pattern": re} }
func listOf(item object) object   { return object{"type": "array", "items": item} }
func anyOf(ways ...object) object { return object{"anyOf": ways} }
func mapOf(value object) object   { return object{"type": "object", "additionalProperties": value} }
func atLeast(n int) object        { return object{"type": "integer", "minimum": n} }

// caseless matches the letters in either case, since JSON Schema's patterns have no flags.
func caseless(text, between string) string {
	var parts []string
	for _, r := range text {
		if unicode.IsLetter(r) {
			parts = append(parts, "["+string(r)+string(unicode.ToUpper(r))+"]")
		} else {
			parts = append(parts, strings.ReplaceAll(string(r), ".", `\.`))
		}
	}
	return strings.Join(parts, between)
}

func keyPattern(name string) string { return "^" + caseless(Fold(name), "[-_]*") + "$" }

// word is a value that is no free text, so a variable or "default" may stand for it.
func word(words string, ways ...object) object {
	return anyOf(append(ways, pattern("^ *("+caseless(strings.TrimPrefix(words+"|default", "|"), "")+") *$"), ref("variable"))...)
}

func kinds() object {
	const off = "never|off|none|false|no|disabled"
	digits, isBoolean := pattern(`^ *\+?[0-9]+(\.0)? *$`), object{"type": "boolean"}
	duration := pattern(`^ *([0-9.]+ ?([nNuUµmM]?[sS]|[mMhHdD])[a-zA-Z]* ?)+$`)
	positive := pattern(`^ *\+?0*[1-9][0-9]*(\.0)? *$`)
	nothing := []object{{"type": "integer", "maximum": 0}, pattern(`^ *(0|-[0-9]+) *$`), {"const": false}}
	return object{
		"variable":   pattern(`\$\{`),
		"text":       object{"type": []string{"string", "number", "boolean"}},
		"texts":      anyOf(ref("text"), listOf(ref("text"))),
		"switch":     word("true|false|yes|no|on|off|1|0", isBoolean, object{"enum": []int{0, 1}}),
		"count":      word("", atLeast(0), digits),
		"size":       word("", atLeast(1), positive),
		"limit":      word("-1|unlimited|never|off", atLeast(-1), digits),
		"quota":      word("none", atLeast(0), digits),
		"bare":       anyOf(atLeast(1), positive),
		"timeout":    word("", duration),
		"wait":       word("never", duration),
		"timer":      word(off, append(nothing, duration)...),
		"period":     word("", duration, pattern(`[@*]|(\S+\s+){4}\S`)),
		"parameters": mapOf(ref("text")),
		"schedules":  listOf(ref("schedule")),
	}
}

var kindRefs = map[Kind]string{
	Text: "text", Secret: "text", Switch: "switch", Count: "count", Size: "size", Limit: "limit", Quota: "quota",
	Timeout: "timeout", Timer: "timer", Wait: "wait", Period: "period",
	URL: "texts", Texts: "texts", Words: "texts", Windows: "texts", Parameters: "parameters", Schedules: "schedules",
}

// valueOf describes what s takes under one of its names.
func valueOf(s *Setting, name string) object {
	key, _ := Lookup(name)
	switch words := strings.Join(s.Values, "|"); {
	case s.Kind == Isolation:
		levels := caseless("(transaction.)?(read.?(un)?committed|repeatable.?read|serializable)", "")
		return word("1|2|4|8", object{"enum": s.Values}, object{"enum": []int{1, 2, 4, 8}},
			pattern("^"+strings.ReplaceAll(levels, `\.`, "[-_ ]")+"$"))
	case s.Kind == Choice && strings.HasSuffix(words, "|off"):
		return word(words+"|false|no|0", object{"enum": s.Values}, object{"enum": []any{false, 0}})
	case s.Kind == Choice:
		return word(words, object{"enum": s.Values})
	case key.As.Unit != 0:
		return anyOf(ref(kindRefs[s.Kind]), ref("bare"))
	case s.Kind == Parameters && key.As.Separator != "":
		return anyOf(ref("parameters"), ref("text"))
	}
	return ref(kindRefs[s.Kind])
}

// keysOf offers each setting's own name for completion, and accepts all of its spellings.
func keysOf(table []*Setting) object {
	offered, accepted := object{}, object{"^<<$": true}
	for _, s := range table {
		offer := object{"description": s.Doc + " Default: " + defaultText(s) + "."}
		if s.Derived == "required" {
			offer["description"] = s.Doc + " Required."
		}
		if value := defaultValue(s); value != nil {
			offer["default"] = value
		}
		if s.Values != nil {
			offer["examples"] = s.Values
		}
		offered[s.Name] = offer
		names := []Name{{Key: s.Name}}
		if key, ok := Lookup(s.Name); ok {
			names = append(names, key.Synonyms()...)
		}
		for _, name := range names {
			accepted[keyPattern(name.Key)] = valueOf(s, name.Key)
		}
	}
	return object{"type": "object", "properties": offered, "patternProperties": accepted, "additionalProperties": false}
}

func schema() string {
	var scheduleKeys []*Setting
	for i := range Schedule {
		scheduleKeys = append(scheduleKeys, &Schedule[i])
	}
	pool := keysOf(All)
	for _, name := range []string{"alias", "name", "poolName"} {
		pool["patternProperties"].(object)[keyPattern(name)] = ref("text")
	}
	definitions := kinds()
	definitions["pool"], definitions["schedule"] = pool, keysOf(scheduleKeys)

	offered, accepted := object{}, object{"^(x-|<<$|\\$schema$)": true}
	for _, section := range []struct {
		name, doc string
		value     object
	}{
		{"defaults", "Settings that every pool in this file inherits.", ref("pool")},
		{"budgets", "Caps on connections, each shared by the pools that name it.", mapOf(ref("size"))},
		{"pools", "The pools, by alias. An alias with a * is a template.", mapOf(ref("pool"))},
		{"groups", "Aliases that spread borrows over several pools.", mapOf(ref("texts"))},
	} {
		if section.name != "pools" {
			section.value = anyOf(section.value, object{"type": "null"})
		}
		section.value["description"] = section.doc
		offered[section.name] = section.value
		accepted[keyPattern(section.name)] = object{"$ref": "#/properties/" + section.name}
	}
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", " ")
	if err := encoder.Encode(object{
		"$schema": "http://json-schema.org/draft-07/schema#", "$comment": "Made from internal/settings by: " + updateCommand,
		"title": "proxool pool definitions", "type": "object", "definitions": definitions,
		"properties": offered, "patternProperties": accepted, "additionalProperties": false,
	}); err != nil {
		panic(err)
	}
	return out.String()
}
