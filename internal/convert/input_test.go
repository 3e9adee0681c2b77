package convert_test

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"

	"github.com/goproxool/proxool/definition"
	"github.com/goproxool/proxool/internal/convert"
)

func encoded(t *testing.T, charset encoding.Encoding, text string) string {
	t.Helper()
	text, err := charset.NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	for _, s := range samples {
		text := sample(t, s.file)
		want := converted(t, s.file, text, convert.Options{})
		for form, saved := range map[string]string{
			"again":    text,
			"CRLF":     strings.ReplaceAll(text, "\n", "\r\n"),
			"CR":       strings.ReplaceAll(text, "\n", "\r"),
			"BOM":      "\uFEFF" + text,
			"UTF-16":   encoded(t, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), text),
			"no break": strings.TrimSpace(text),
		} {
			got := converted(t, strings.ToUpper(s.file), saved, convert.Options{})
			if !bytes.Equal(got.YAML, want.YAML) || !slices.Equal(got.Notes, want.Notes) {
				t.Errorf("%s, %s:\n%s%q", s.file, form, got.YAML, got.Notes)
			}
		}
	}
}

func proxoolXML(declared, password string) string {
	return `<?xml version="1.0" encoding="` + declared + `"?><proxool><alias>default</alias><driver-url>jdbc:mysql://db/a</driver-url>
<driver-properties><property name="password" value="` + password + `"/></driver-properties></proxool>`
}

func TestCharsets(t *testing.T) {
	gbk, latin1 := simplifiedchinese.GBK, charmap.ISO8859_1
	for _, c := range []struct{ file, text, encoding, want string }{
		{"a.xml", encoded(t, gbk, proxoolXML("GBK", "密码")), "", "密码"},
		{"a.xml", encoded(t, gbk, proxoolXML("gb2312", "密码")), "", "密码"},
		{"a.xml", encoded(t, gbk, proxoolXML("ISO-8859-1", "密码")), "gbk", "密码"},
		{"a.xml", encoded(t, latin1, proxoolXML("ISO-8859-1", "mañana")), "", "mañana"},
		{"a.xml", encoded(t, gbk, proxoolXML("UTF-8", "pw")+"<!-- 密码 -->"), "", "pw"},
		{"a.properties", encoded(t, gbk, "# 密码\nurl=jdbc:mysql://db/a\npassword=pw"), "", "pw"},
		{"a.properties", encoded(t, latin1, "url=jdbc:mysql://db/a\npassword=mañana"), "iso-8859-1", "mañana"},
		{"a.yml", encoded(t, gbk, "title: 密码\nurl: jdbc:mysql://db/a\npassword: pw"), "", "pw"},
	} {
		converted(t, c.file, c.text, convert.Options{Encoding: c.encoding}).has(t, "default", "password="+c.want)
	}
}

// javaEscaped writes a value as Properties.store does, only more so.
func javaEscaped(text string) string {
	var b strings.Builder
	for _, unit := range utf16.Encode([]rune(text)) {
		fmt.Fprintf(&b, `\u%04X`, unit)
	}
	return b.String()
}

func survives(t *testing.T, password string) {
	t.Helper()
	files := map[string]string{"proxool.properties": "jdbc.proxool.driver-url=jdbc:mysql://db/a\njdbc.password=" + javaEscaped(password)}
	if !strings.HasPrefix(password, "${") {
		files["druid.properties"] = "url=jdbc:mysql://db/a\npassword=" + javaEscaped(password)
	}
	if !strings.Contains(password, "${") {
		files["a.yml"] = "spring.datasource:\n  url: jdbc:mysql://db/a\n  password: " + strconv.QuoteToASCII(password)
	}
	var escaped strings.Builder
	if err := xml.EscapeText(&escaped, []byte(password)); err == nil && !strings.Contains(escaped.String(), "\uFFFD") {
		files["a.xml"] = proxoolXML("UTF-8", escaped.String())
	}
	for file, text := range files {
		if got := converted(t, file, text, convert.Options{}).pools["default"].Password; got != password {
			t.Errorf("%s: %q became %q", file, password, got)
		}
	}
}

func FuzzPasswordsSurvive(f *testing.F) {
	for _, password := range []string{
		"0123", "1e3", "1.10", "null", "~", "no", "default", "!abc", "&abc", "*abc", "#abc", "a #b", "a: b", "- a", "<<", "@a@", "{a}", "[a]", "%a", "|",
		"it's", `"`, `a\b`, `\u0041`, " a ", " ", "a\nb", "a\n", "\ta", "\x00", "\u0085", "\u00a0", "\u2028", "\uFEFF", "密码", "😀",
		"$", "${", "${HOME}", "$${HOME}", "${match}", "a${b:c}d", strings.Repeat("long text ", 30),
	} {
		f.Add(password)
	}
	f.Fuzz(func(t *testing.T, password string) {
		if utf8.ValidString(password) && !strings.Contains(password, "\uFFFD") {
			survives(t, password)
		}
	})
}

func TestBadInputIsRefusedWithItsCause(t *testing.T) {
	outside := filepath.Join(t.TempDir(), "outside")
	if err := os.WriteFile(outside, []byte(secret), 0o600); err != nil {
		t.Fatal(err)
	}
	anchors, placeholders := "a0: &a0 "+strings.Repeat("x", 1<<16)+"\n", "spring.datasource.url=${a0}\na30="+strings.Repeat("x", 1<<16)
	for i := range 30 {
		anchors += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
		placeholders += fmt.Sprintf("\na%d=${a%d}${a%[2]d}", i, i+1)
	}
	for _, c := range []struct{ file, text, cause string }{
		{"a.xml", `<!DOCTYPE a [<!ENTITY e SYSTEM "file://` + outside + `">]><proxool><alias>&e;</alias></proxool>`, "are not loaded"},
		{"a.xml", proxoolXML("UTF-8", "a&hush-hush"), "line 2: an &"},
		{"a.xml", proxoolXML("UTF-8", "ma\xf1ana"), "-encoding"},
		{"a.xml", proxoolXML("EBCDIC", "pw"), "unknown encoding"},
		{"a.xml", "<proxool><proxool/></proxool>", "inside another"},
		{"a.xml", "<proxool><alias>", "unexpected EOF"},
		{"a.xml", strings.Repeat("<a>", 100), "64 levels"},
		{"a.xml", "<Context/>", "no data source"},
		{"a.yml", "", "no data source"},
		{"a.yml", "password: *hush-hush", "anchor"},
		{"a.yml", "password: !hush-hush", "line 1: YAML reads a leading !"},
		{"a.yml", "a:\n\tb: c", "tabs"},
		{"a.yml", "a:\n  b: c\n\u00a0\u00a0d: e", "line 3: put plain spaces"},
		{"a.yml", "a: &a {<<: *a}", "64 levels"},
		{"a.yml", anchors, "256 MiB"},
		{"a.properties", placeholders, "256 MiB"},
		{"a.properties", "spring.datasource.url=jdbc:mysql://" + strings.Repeat("${a:", 99) + strings.Repeat("}", 99), "64 levels"},
		{"a.properties", strings.Repeat("a.", 99), "64 parts"},
		{"a.properties", "a=b\n#---\npassword=hush-hush\\user", "line 3"},
		{"a.properties", "url=jdbc:mysql://db/a\npassword=hush-hush\xf1", "password: the value is not valid"},
		{"a.properties", "u\x00r\x00l\x00", "UTF-16"},
		{"a.properties", strings.Repeat("#", convert.MaxSize+1), "8 MiB"},
		{"a.conf", "url=jdbc:mysql://db/a", "-format"},
	} {
		result, err := convert.Convert(c.file, []byte(c.text), convert.Options{})
		if err == nil || !strings.Contains(err.Error(), c.cause) || strings.Contains(err.Error(), secret) || result.YAML != nil {
			t.Errorf("%.60q: error %v, want %q", c.text, err, c.cause)
		}
	}
}

var anyVariable = regexp.MustCompile(`\$\{\w+`)

func FuzzConvert(f *testing.F) {
	formats := []string{".xml", ".yml", ".properties"}
	for _, s := range samples {
		f.Add(uint8(slices.Index(formats, filepath.Ext(s.file))), sample(f, s.file))
	}
	f.Fuzz(func(t *testing.T, format uint8, text string) {
		result, err := convert.Convert("a"+formats[format%3], []byte(text), convert.Options{})
		notes := strings.Join(result.Notes, " ")
		if !utf8.Valid(result.YAML) || !utf8.ValidString(notes) || strings.ContainsAny(notes, "\n\x1b") {
			t.Fatalf("not plain text: %q %q", result.YAML, notes)
		}
		needsEnvironment := strings.Contains(notes, "must be set") || slices.ContainsFunc(anyVariable.FindAllString(string(result.YAML), -1),
			func(name string) bool { return os.Getenv(name[2:]) != "" })
		if err == nil && !needsEnvironment {
			if _, err := definition.Parse("converted", result.YAML); err != nil {
				t.Fatalf("%v\n%s", err, result.YAML)
			}
		}
	})
}

// manyPools writes a file of each format with n data sources.
func manyPools(n int) map[string]string {
	repeat := func(format string) string {
		var b strings.Builder
		for i := range n {
			fmt.Fprintf(&b, format, i)
		}
		return b.String()
	}
	return map[string]string{
		"spring.yml": "spring.datasource.druid:\n  maxWait: 500\n  filters: stat,wall\n" +
			repeat("  db%d:\n    url: jdbc:mysql://${HOST:db}/t%[1]d?useUnicode=true\n    username: shop\n    password: pw\n"),
		"proxool.properties": repeat("jdbc-%d.proxool.alias=same\njdbc-%[1]d.proxool.driver-url=jdbc:mysql://db/t%[1]d\njdbc-%[1]d.user=shop\n"),
		"context.xml":        "<Context>" + repeat(`<Resource name="jdbc/db%d" url="jdbc:postgresql://db/t%[1]d" maxTotal="5"/>`) + "</Context>",
	}
}

func TestWorkGrowsWithTheFile(t *testing.T) {
	allocations := func(n int, file string) float64 {
		text := manyPools(n)[file]
		return testing.AllocsPerRun(1, func() {
			if got := len(converted(t, file, text, convert.Options{}).pools); got != n {
				t.Errorf("%s: %d pools of %d", file, got, n)
			}
		})
	}
	for file := range manyPools(1) {
		if small, large := allocations(10, file), allocations(80, file); large > 9*small {
			t.Errorf("%s: %v allocations for 10 pools, and %v for 80", file, small, large)
		}
	}
}

func BenchmarkConvert(b *testing.B) {
	for _, n := range []int{1, 1000, 10000} {
		for _, file := range []string{"spring.yml", "proxool.properties", "context.xml"} {
			b.Run(fmt.Sprintf("%s/%d", file, n), func(b *testing.B) {
				data := []byte(manyPools(n)[file])
				for b.Loop() {
					if _, err := convert.Convert(file, data, convert.Options{}); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
