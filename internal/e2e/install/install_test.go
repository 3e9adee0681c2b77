// Package install gets the module as a user would before it is published: from
// a git URL, outside the checkout.
package install

import (
	"debug/buildinfo"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const (
	module   = "github.com/goproxool/proxool"
	checkout = "../../.."
)

// light is all that importing facade may link, beside the standard library.
var light = []string{
	module,
	"filippo.io/edwards25519",
	"github.com/DataDog/go-sqllexer",
	"github.com/agnivade/levenshtein",
	"github.com/go-sql-driver/mysql",
	"github.com/hashicorp/golang-lru/v2",
	"github.com/lib/pq",
	"github.com/robfig/cron/v3",
	"golang.org/x/text",
	"gopkg.in/yaml.v3",
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A shell is the variables that commands get beside the test's own.
type shell []string

func (sh shell) run(t *testing.T, dir string, command ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	cmd.Env = append(cmd.Environ(), sh...)
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", strings.Join(command, " "), err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

// publish commits the work tree to a repository of its own, and returns a shell
// that finds the module there. It has its own module cache, fed from the user's,
// and its own git settings, so it needs no network and leaves nothing behind.
func publish(t *testing.T) shell {
	shell{}.run(t, checkout, "go", "mod", "download")
	downloads := filepath.Join(shell{}.run(t, checkout, "go", "env", "GOMODCACHE"), "cache", "download")
	repository := t.TempDir()
	sh := shell{
		"GOPRIVATE=" + module, "GONOPROXY=" + module,
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + repository + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,

		"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=file",
		"GOMODCACHE=" + t.TempDir(), "GOPROXY=file://" + downloads, "GOSUMDB=off", "GOWORK=off", "CGO_ENABLED=0",
		"GOFLAGS=-modcacherw -trimpath", // so that the build cache does not mind where the module cache is
	}
	sh.run(t, repository, "git", "init", "--bare", "--initial-branch=main")
	git := []string{"git", "--git-dir", repository, "--work-tree", ".", "-c", "user.name=test", "-c", "user.email=test@example.com"}
	sh.run(t, checkout, slices.Concat(git, []string{"add", "--all"})...)
	sh.run(t, checkout, slices.Concat(git, []string{"commit", "--message", "The work tree"})...)
	return sh
}

func TestInstall(t *testing.T) {
	sh := publish(t)

	t.Run("library", func(t *testing.T) {
		dir := t.TempDir()
		check(t, os.CopyFS(dir, os.DirFS("testdata")))
		sh.run(t, dir, "go", "mod", "init", "app")
		sh.run(t, dir, "go", "get", module+"/facade@latest")
		sh.run(t, dir, "go", "build")
		app := filepath.Join(dir, "app")
		if out := sh.run(t, t.TempDir(), app); out != "postgres <nil>" {
			t.Errorf("the program printed %q", out)
		}

		info, err := buildinfo.ReadFile(app)
		check(t, err)
		for _, dep := range info.Deps {
			if !slices.Contains(light, dep.Path) {
				t.Errorf("facade links %s", dep.Path)
			}
		}
		for _, pkg := range strings.Fields(sh.run(t, dir, "go", "list", "-deps")) {
			if slices.Contains([]string{"net/http", "html/template", "text/template", "testing"}, pkg) {
				t.Errorf("facade links %s", pkg)
			}
		}
	})

	t.Run("programs", func(t *testing.T) {
		bin, dir := t.TempDir(), t.TempDir()
		append(sh, "GOBIN="+bin).run(t, dir, "go", "install", module+"/cmd/proxool@latest", module+"/examples/quickstart@latest")
		if out := sh.run(t, dir, filepath.Join(bin, "quickstart")); !strings.Contains(out, "orders: connection") {
			t.Errorf("quickstart printed %q", out)
		}
		check(t, os.WriteFile(filepath.Join(dir, "pools.yaml"), []byte("pools: {notes: {url: 'sqlite:notes.db'}}"), 0o600))
		for _, command := range []string{"check", "ping"} {
			if out := sh.run(t, dir, filepath.Join(bin, "proxool"), command, "pools.yaml"); !strings.Contains(out, "notes") {
				t.Errorf("proxool %s printed %q", command, out)
			}
		}
	})
}

func TestModuleReplacesNothing(t *testing.T) {
	var mod struct{ Replace, Exclude []any }
	check(t, json.Unmarshal([]byte(shell{}.run(t, checkout, "go", "mod", "edit", "-json")), &mod))
	if mod.Replace != nil || mod.Exclude != nil {
		t.Errorf("go install refuses a module with %+v", mod)
	}
}
