// Package testenv starts real programs for tests, on loopback, and ends them with the test.
package testenv

import (
	"bytes"
	"net"
	"net/http"
	"os/exec"
	"testing"
	"time"
)

// FreeAddress returns a loopback address on which nothing listens.
func FreeAddress(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}

// Start runs cmd, waits until readyURL answers 200, and returns a function that kills it.
// The program's output is logged if the test fails.
func Start(t testing.TB, cmd *exec.Cmd, readyURL string) (kill func()) {
	t.Helper()
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	if err := cmd.Start(); err != nil {
		t.Fatalf("%v: `make integration` installs what these tests need", err)
	}
	kill = func() {
		_ = cmd.Process.Kill() // it may have ended already
		_ = cmd.Wait()
	}
	t.Cleanup(func() {
		if kill(); t.Failed() {
			t.Logf("%s:\n%s", cmd.Path, output.Bytes()[max(0, output.Len()-4000):])
		}
	})
	Eventually(t, readyURL+" answers", func() bool {
		reply, err := http.Get(readyURL)
		return err == nil && reply.Body.Close() == nil && reply.StatusCode == http.StatusOK
	})
	return kill
}

// Eventually waits until another process has made the condition true. Its limit only ends a test that hangs.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !condition(); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
