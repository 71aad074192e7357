//go:build integration

// Package integration tests Epicenter with the programs and libraries that its users bring.
package integration

import (
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/epicenter-dev/epicenter/internal/testenv"
)

const checkout, sendToken = "../..", "only-for-sending-in-tests"

// run runs a program in a folder, with more variables, and returns what it printed.
func run(t *testing.T, folder string, variables []string, program string, arguments ...string) string {
	t.Helper()
	var complaint strings.Builder
	cmd := exec.Command(program, arguments...)
	cmd.Dir, cmd.Env, cmd.Stderr = folder, append(os.Environ(), variables...), &complaint
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, output, &complaint)
	}
	return strings.TrimSpace(string(output))
}

// build compiles the program in a folder. It goes to bin/, so that the next test finds it up to date.
func build(t *testing.T, folder string) string {
	t.Helper()
	program, err := filepath.Abs(filepath.Join(checkout, "bin", "integration", filepath.Base(folder)))
	if err != nil {
		t.Fatal(err)
	}
	run(t, folder, nil, "go", "build", "-ldflags=-s -w", "-o", program)
	return program
}

// serve starts `epicenter serve` on an empty store.
func serve(t *testing.T, address string) {
	cmd := exec.Command(build(t, checkout+"/cmd/epicenter"), "serve", "--store", t.TempDir(), "--listen", address, "--batch-interval", "2s", "--send-token", sendToken)
	testenv.Start(t, cmd, "http://"+address+"/health/readiness")
}

func get(t *testing.T, url string, answer any) {
	t.Helper()
	reply, err := http.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	if err := json.NewDecoder(reply.Body).Decode(answer); err != nil {
		t.Fatalf("%s answered %s: %v", url, reply.Status, err)
	}
}
