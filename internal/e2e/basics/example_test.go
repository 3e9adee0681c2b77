package basics

import (
	"os"
	"os/exec"
	"regexp"
	"testing"

	"github.com/goproxool/proxool/internal/e2e/testbed"
)

func TestTheServersExample(t *testing.T) {
	cmd := exec.Command("go", "run", "github.com/goproxool/proxool/examples/servers")
	cmd.Env = append(os.Environ(), "POSTGRES_URL="+testbed.New(t, testbed.Postgres).URL(), "MYSQL_URL="+testbed.New(t, testbed.MySQL).URL())
	if out, err := cmd.CombinedOutput(); err != nil || !regexp.MustCompile(`orders: PostgreSQL \d.*\nlegacy: \d`).Match(out) {
		t.Errorf("%v: %s", err, out)
	}
}
