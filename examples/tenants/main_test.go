package main

import (
	"strings"
	"testing"
)

func TestTenants(t *testing.T) {
	t.Chdir(t.TempDir())
	var out strings.Builder
	if err := run(&out); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		"tenant-0 had 644 visits", "tenant-39 had 4 visits", "40 pools ran 843 statements", "4 of 4 in use", "secrets: proxool: unknown alias",
	} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("%q is missing from:\n%s", want, &out)
		}
	}
}
