//go:build integration

package backfill

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/epicenter-dev/epicenter/internal/forecast"
	"github.com/epicenter-dev/epicenter/internal/telemetry"
	"github.com/epicenter-dev/epicenter/internal/testenv"
)

// prometheusIn starts a server on a folder's data, with one rule that always fires.
func prometheusIn(t *testing.T, folder string) string {
	write(t, folder, "rules.yml", "groups: [{name: g, interval: 1s, rules: [{alert: Live, expr: vector(1), labels: {service: web}}]}]")
	address := testenv.FreeAddress(t)
	testenv.Start(t, exec.Command("prometheus", "--config.file", write(t, folder, "prometheus.yml", "rule_files: [rules.yml]"),
		"--storage.tsdb.path", filepath.Join(folder, "data"), "--web.listen-address", address), "http://"+address+"/-/ready")
	return "http://" + address
}

func write(t *testing.T, folder, name, text string) string {
	path := filepath.Join(folder, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestIntegrationBackfill(t *testing.T) {
	folder, from := t.TempDir(), forecast.Floor(telemetry.At(time.Now().Add(-48*time.Hour)), time.Minute)
	minute := func(m int) telemetry.Time { return from.Add(time.Duration(m) * time.Minute) }
	var past strings.Builder
	record := func(name, state string, first, last telemetry.Time) {
		for at := first; at <= last; at = at.Add(30 * time.Second) {
			fmt.Fprintf(&past, "ALERTS{alertname=%q,alertstate=%q,namespace=\"shop\",service=\"cart\",pod=\"cart-1\"} 1 %d\n", name, state, at.UTC().Unix())
		}
	}
	record("Slow", "firing", minute(10), minute(20))
	record("Slow", "firing", minute(pointsPerQuery-10), minute(pointsPerQuery+10)) // across two queries
	record("Almost", "pending", minute(10), minute(20))
	input := write(t, folder, "past.txt", past.String()+"# EOF\n")
	if out, err := exec.Command("promtool", "tsdb", "create-blocks-from", "openmetrics", input, filepath.Join(folder, "data")).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	server := Server{URL: prometheusIn(t, folder), Resolution: time.Minute}

	got, err := server.Alerts(t.Context(), from, minute(pointsPerQuery+100), func(telemetry.Time) {})
	// These samples have no stale marker after them, so Prometheus carries the last one on for five minutes.
	want := []telemetry.Alert{
		{Name: "Slow", Service: "shop/cart", Instance: "cart-1", Start: minute(10), End: minute(25)},
		{Name: "Slow", Service: "shop/cart", Instance: "cart-1", Start: minute(pointsPerQuery - 10), End: minute(pointsPerQuery + 15)},
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("error %v; -want +got:\n%s", err, diff)
	}

	server.Resolution = time.Second
	testenv.Eventually(t, "the live alert is read as still firing", func() bool {
		now := telemetry.At(time.Now())
		got, err := server.Alerts(t.Context(), now.Add(-time.Minute), now, func(telemetry.Time) {})
		return err == nil && len(got) == 1 && got[0].Name == "Live" && got[0].Service == "web" && got[0].End == 0
	})
}
