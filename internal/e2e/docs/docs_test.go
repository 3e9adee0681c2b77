// Package docs checks that the manual's examples compile or load, and that its links lead somewhere.
package docs

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"

	"github.com/goproxool/proxool/definition"
)

const (
	root   = "../../.."
	module = "github.com/goproxool/proxool/"
)

var (
	fenced   = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")
	link     = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading  = regexp.MustCompile(`(?m)^#+ (.*)$`)
	variable = regexp.MustCompile(`\$\{([A-Z_0-9]+)\}`)
)

func pages(t *testing.T) map[string]string {
	names, _ := filepath.Glob(root + "/docs/*.md")
	texts := map[string]string{}
	for _, name := range append(names, root+"/README.md", root+"/CHANGELOG.md") {
		content, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		texts[filepath.Clean(name)] = string(content)
	}
	return texts
}

// blocks returns the code in one language, by page and line.
func blocks(t *testing.T, language string) map[string]string {
	found := map[string]string{}
	for name, text := range pages(t) {
		for _, m := range fenced.FindAllStringSubmatchIndex(text, -1) {
			if text[m[2]:m[3]] == language {
				found[fmt.Sprintf("%s:%d", filepath.Base(name), 1+strings.Count(text[:m[4]], "\n"))] = text[m[4]:m[5]]
			}
		}
	}
	if len(found) == 0 {
		t.Fatalf("no %s in the manual", language)
	}
	return found
}

func TestYAMLLoads(t *testing.T) {
	for where, code := range blocks(t, "yaml") {
		for _, m := range variable.FindAllStringSubmatch(code, -1) {
			t.Setenv(m[1], "1")
			if strings.HasSuffix(m[1], "URL") {
				t.Setenv(m[1], "postgres://127.0.0.1/db")
			}
		}
		if _, err := definition.Parse(where, []byte(code)); err != nil {
			t.Error(err)
		}
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	texts := pages(t)
	notInAnchor := regexp.MustCompile(`[^\w -]`)
	for name, text := range texts {
		for _, m := range link.FindAllStringSubmatch(fenced.ReplaceAllString(text, ""), -1) {
			target := name
			if m[1] != "" {
				target = filepath.Join(filepath.Dir(name), m[1])
			}
			isAnchor := func(h []string) bool {
				return strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-") == m[2]
			}
			if _, err := os.Stat(target); err != nil || m[2] != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(texts[target], -1), isAnchor) {
				t.Errorf("%s: %s leads nowhere", filepath.Base(name), m[0])
			}
		}
	}
}

// importable lists the packages that a fragment may use without importing them.
var importable = []string{
	"context", "crypto/subtle", "database/sql", "database/sql/driver", "embed", "errors", "fmt", "io/fs", "log", "log/slog", "net/http", "os", "strings", "time",
	module + "definition", module + "facade", module + "facade/admin", module + "facade/otel", module + "facade/prom", module + "listeners", module + "manager",
	"github.com/lib/pq", "github.com/prometheus/client_golang/prometheus", "github.com/prometheus/client_golang/prometheus/promhttp",
}

// complete makes a Go file of a whole file, of declarations or of statements.
func complete(where, code string) (string, error) {
	line := "//line " + where + "\n"
	if _, err := parser.ParseFile(token.NewFileSet(), where, code, parser.PackageClauseOnly); err == nil {
		return line + code, nil
	}
	const header, scope = "package snippet\n", "\nvar (ctx context.Context; db *sql.DB; err error; mux *http.ServeMux)\n"
	body := line + code + scope
	file, err := parser.ParseFile(token.NewFileSet(), where, header+body, 0)
	if err != nil {
		var imports string
		if rest := importBlock.FindString(code); rest != "" {
			imports, code = rest, strings.Repeat("\n", strings.Count(rest, "\n"))+code[len(rest):]
		}
		body = imports + "func _() error {\n" + line + code + "\nreturn nil\n}" + scope
		if file, err = parser.ParseFile(token.NewFileSet(), where, header+body, 0); err != nil {
			return "", err
		}
	}
	imports := ""
	for _, pkg := range importable {
		imported := slices.ContainsFunc(file.Imports, func(spec *ast.ImportSpec) bool {
			return path.Base(strings.Trim(spec.Path.Value, `"`)) == path.Base(pkg) && (spec.Name == nil || spec.Name.Name == path.Base(pkg))
		})
		if !imported && strings.Contains(body, path.Base(pkg)+".") {
			imports += fmt.Sprintf("import %q\n", pkg)
		}
	}
	return header + imports + body, nil
}

var importBlock = regexp.MustCompile(`^(?:\s*import (?:\([^)]*\)|.*)\n)+`)

func TestGoCompiles(t *testing.T) {
	config := &packages.Config{Mode: packages.NeedTypes | packages.NeedSyntax, Overlay: map[string][]byte{}}
	var dirs []string
	for where, code := range blocks(t, "go") {
		source, err := complete(where, code)
		if err != nil {
			t.Error(err)
			continue
		}
		dir, _ := filepath.Abs(fmt.Sprint("snippet", len(dirs)))
		dirs, config.Overlay[filepath.Join(dir, "snippet.go")] = append(dirs, dir), []byte(source)
	}
	loaded, err := packages.Load(config, dirs...)
	if err != nil || len(loaded) != len(dirs) {
		t.Fatalf("loaded %d of %d snippets: %v", len(loaded), len(dirs), err)
	}
	for _, pkg := range loaded {
		for _, err := range pkg.Errors {
			// The compiler's own report repeats the type checker's.
			if !strings.Contains(err.Msg, "and not used") && !strings.HasPrefix(err.Msg, "# ") {
				t.Error(err)
			}
		}
	}
}
