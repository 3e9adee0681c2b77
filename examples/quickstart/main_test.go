package main

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

func TestQuickstart(t *testing.T) {
	out, err := os.Create(filepath.Join(t.TempDir(), "out"))
	if err != nil {
		t.Fatal(err)
	}
	defer out.Close()
	defer func(stdout *os.File) { os.Stdout = stdout }(os.Stdout)
	os.Stdout = out
	if err := run(); err != nil {
		t.Fatal(err)
	}
	printed, _ := os.ReadFile(out.Name())
	for _, want := range []string{"40 concurrent lookups found 43000 cents", `audit: connection 1 closed \(poolClosed\) after 42 uses`, `orders +quiet +4 .* 41 `} {
		if !regexp.MustCompile(want).Match(printed) {
			t.Errorf("%q is missing from:\n%s", want, printed)
		}
	}
}
