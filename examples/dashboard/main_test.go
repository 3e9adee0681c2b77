//go:build unix

package main

import (
	"bufio"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"
)

// TestMain lets the test binary stand in for the program.
func TestMain(m *testing.M) {
	if os.Getenv("DASHBOARD_AS_MAIN") != "" {
		main()
		return
	}
	m.Run()
}

func TestDashboard(t *testing.T) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), self, "-addr", "127.0.0.1:0")
	cmd.Dir, cmd.Stderr = t.TempDir(), t.Output()
	cmd.Env = append(os.Environ(), "DASHBOARD_AS_MAIN=1", "TMPDIR="+cmd.Dir, "GORACE=atexit_sleep_ms=0")
	stdout, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	base := regexp.MustCompile(`http://\S+`).FindString(line)

	eventually := func(method, path, pattern string) {
		t.Helper()
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(100 * time.Millisecond) {
			request, _ := http.NewRequest(method, base+path, nil)
			response, err := http.DefaultClient.Do(request)
			if err != nil {
				t.Fatal(err)
			}
			body, _ := io.ReadAll(response.Body)
			if response.Body.Close(); regexp.MustCompile(pattern).Match(body) {
				return
			} else if time.Now().After(deadline) {
				t.Fatalf("no %s in %s", pattern, strings.TrimSpace(string(body)))
			}
		}
	}
	eventually(http.MethodGet, "", `<title>proxool`)
	eventually(http.MethodGet, "api/health", `"ready":true`)
	eventually(http.MethodPost, "api/pools/orders/evict", `read-only`)
	eventually(http.MethodGet, "metrics", `go_sql_max_open_connections{db_name="orders"} 5`)
	eventually(http.MethodGet, "api/pools", `"attention":\["orders"`)
	eventually(http.MethodGet, "api/pools/orders", `"kind":"slowQuery"[^}]*GROUP BY region`)
	eventually(http.MethodGet, "api/pools/orders", `"kind":"leak"[^}]*exportInvoice`)

	if err := cmd.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	if err := cmd.Wait(); err != nil {
		t.Error(err)
	}
	if left, _ := os.ReadDir(cmd.Dir); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}
