package testenv

import (
	"bufio"
	"encoding/json"
	"os"
	"os/exec"
	"testing"
	"time"
)

// A Browser is one tab of a headless Chromium, driven over the DevTools protocol.
type Browser struct {
	t        testing.TB
	commands *os.File
	replies  *os.File
	messages *bufio.Reader
	session  string
	sent     int
	// Complaints are what the browser has logged as errors, such as a breach of the content policy.
	Complaints []string
}

// StartBrowser runs the chromium on PATH, which can reach nothing but loopback.
func StartBrowser(t testing.TB) *Browser {
	t.Helper()
	must := func(err error) {
		if err != nil {
			t.Fatalf("%v: these tests need Chromium, which .ci/run installs", err)
		}
	}
	theirCommands, commands, err := os.Pipe()
	must(err)
	replies, theirReplies, err := os.Pipe()
	must(err)
	profile, err := os.MkdirTemp("", "chromium")
	must(err)
	cmd := exec.Command("chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--remote-debugging-pipe", "--user-data-dir="+profile)
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox") // it does not start as root otherwise
	}
	cmd.ExtraFiles = []*os.File{theirCommands, theirReplies}
	must(cmd.Start())
	theirCommands.Close()
	theirReplies.Close()
	t.Cleanup(func() {
		commands.Close() // which ends it
		defer time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() }).Stop()
		_ = cmd.Wait()
		replies.Close()
		os.RemoveAll(profile)
	})

	b := &Browser{t: t, commands: commands, replies: replies, messages: bufio.NewReader(replies)}
	var tab struct{ TargetID, SessionID string }
	b.Call("Target.createTarget", map[string]any{"url": "about:blank"}, &tab)
	b.Call("Target.attachToTarget", map[string]any{"targetId": tab.TargetID, "flatten": true}, &tab)
	b.session = tab.SessionID
	b.Call("Page.enable", nil, nil)
	b.Call("Log.enable", nil, nil)
	return b
}

type message struct {
	ID        int             `json:"id"`
	SessionID string          `json:"sessionId,omitempty"`
	Method    string          `json:"method"`
	Params    json.RawMessage `json:"params,omitempty"`
	Result    json.RawMessage `json:"result,omitempty"`
	Error     json.RawMessage `json:"error,omitempty"`
}

func (b *Browser) send(method string, params map[string]any) {
	b.sent++
	command := message{ID: b.sent, SessionID: b.session, Method: method}
	if params != nil {
		command.Params, _ = json.Marshal(params) // plain values
	}
	data, _ := json.Marshal(command)
	if _, err := b.commands.Write(append(data, 0)); err != nil {
		b.t.Fatal(err)
	}
}

func (b *Browser) await(wanted func(message) bool) message {
	b.t.Helper()
	for {
		var m message
		_ = b.replies.SetReadDeadline(time.Now().Add(5 * time.Minute)) // only ends a test that hangs
		data, err := b.messages.ReadBytes(0)
		if err == nil {
			err = json.Unmarshal(data[:len(data)-1], &m)
		}
		if err != nil || m.Error != nil {
			b.t.Fatalf("Chromium: %v %s", err, m.Error)
		}
		var logged struct{ Entry struct{ Level, Text string } }
		if m.Method == "Log.entryAdded" && json.Unmarshal(m.Params, &logged) == nil && logged.Entry.Level == "error" {
			b.Complaints = append(b.Complaints, logged.Entry.Text)
		}
		if wanted(m) {
			return m
		}
	}
}

// Call runs a command, and reads its result unless that is nil.
func (b *Browser) Call(method string, params map[string]any, result any) {
	b.t.Helper()
	b.send(method, params)
	if m := b.await(func(m message) bool { return m.ID == b.sent }); result != nil {
		if err := json.Unmarshal(m.Result, result); err != nil {
			b.t.Fatal(err)
		}
	}
}

// Load runs a command that leads to another page, and waits for that page.
func (b *Browser) Load(method string, params map[string]any) {
	b.t.Helper()
	b.send(method, params)
	b.await(func(m message) bool { return m.Method == "Page.loadEventFired" })
}

// Evaluate returns the value of a JavaScript expression, as text.
func (b *Browser) Evaluate(expression string) string {
	b.t.Helper()
	var answer struct {
		Result struct{ Value, Description string }
	}
	b.Call("Runtime.evaluate", map[string]any{"expression": "String(" + expression + ")"}, &answer)
	return answer.Result.Value + answer.Result.Description
}
