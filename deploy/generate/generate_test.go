//go:build integration

package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"testing"
)

func TestIntegrationCommittedManifestsAreCurrent(t *testing.T) {
	t.Chdir("../..")
	list := exec.Command("go", "run", "./hack/catalog")
	list.Stderr = os.Stderr
	text, err := list.Output()
	var c catalog
	if err != nil || json.Unmarshal(text, &c) != nil {
		t.Fatalf("hack/catalog printed %q: %v", text, err)
	}
	folder := t.TempDir()
	if err := generate(c, folder); err != nil {
		t.Fatal(err)
	}
	if difference, err := exec.Command("diff", "-r", "-x", "*.go", "eventing/manifests", folder).CombinedOutput(); err != nil {
		t.Errorf("run 'make generate': %v\n%s", err, difference)
	}
}
