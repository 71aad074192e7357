package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestInspect(t *testing.T) {
	dir := t.TempDir()
	for name, content := range map[string]string{
		"alerts.csv": "start,alertname\n2024-01-01T00:00:00Z,A\n2024-01-02T00:00:00Z,A\n",
		"spans.json": `[{"traceId":"1","id":"1","timestamp":1,"localEndpoint":{"serviceName":"a\u001b[2J"}}]`,
		"notes.txt":  "Notes\n",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	inspect := func(args ...string) string {
		var out strings.Builder
		cmd := New()
		cmd.SetOut(&out)
		cmd.SetArgs(append([]string{"inspect", dir}, args...))
		if err := cmd.Execute(); err != nil {
			t.Fatal(err)
		}
		return out.String()
	}

	var counts map[string]any
	if err := json.Unmarshal([]byte(inspect("--json")), &counts); err != nil {
		t.Fatal(err)
	}
	for key, want := range map[string]float64{
		"traces": 1, "spans": 1, "services": 1, "logs": 0, "metric_points": 0,
		"kubernetes_events": 0, "audit_entries": 0, "alerts": 2, "skipped": 1,
	} {
		if counts[key] != want {
			t.Errorf("%s = %v, want %v", key, counts[key], want)
		}
	}
	if text := inspect(); !strings.Contains(text, "notes.txt: not in a format") || strings.Contains(text, "\x1b") {
		t.Errorf("the text must name the skipped file, and hold no escape:\n%q", text)
	}
}
