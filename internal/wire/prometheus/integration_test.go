//go:build integration

package prometheus

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/epicenter-dev/epicenter/internal/testenv"
)

// An alert that fires for three seconds in six is sent by remote write, and then asked for.
// Only version 1 is tried, since conda-forge and Debian have no Prometheus that sends version 2.
func TestIntegrationPrometheusAlerts(t *testing.T) {
	var seen sync.Map // by value
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // Prometheus is being stopped
		}
		b, _, err := DecodeWrite(r.Header.Get("Content-Type"), body)
		if err != nil {
			t.Error(err)
			return
		}
		for _, series := range b.Series {
			if series.Name == alertsMetric && series.Source.Service == "cart" && series.Labels.Get("alertname") == "Blink" {
				for _, s := range series.Samples {
					seen.Store(s.Value, true)
				}
			}
		}
	}))
	defer receiver.Close()

	dir, address := t.TempDir(), testenv.FreeAddress(t)
	for name, content := range map[string]string{
		"rules.yml": `groups: [{name: g, rules: [{alert: Blink, expr: "vector(time() % 6) < 3", labels: {service: cart}}]}]`,
		"prometheus.yml": fmt.Sprintf(`{global: {evaluation_interval: 1s}, rule_files: [rules.yml], remote_write: [
			{url: %q, queue_config: {batch_send_deadline: 1s}}]}`, receiver.URL),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	server := exec.Command("prometheus", "--web.listen-address="+address)
	server.Dir = dir
	defer testenv.Start(t, server, "http://"+address+"/-/ready")()

	for _, want := range []float64{1, 0} {
		testenv.Eventually(t, fmt.Sprint("ALERTS is ", want), func() bool { _, ok := seen.Load(want); return ok })
	}
	testenv.Eventually(t, "two episodes in a range query", func() bool {
		now := time.Now().Unix()
		response, err := http.Get(fmt.Sprintf("http://%s/api/v1/query_range?query=ALERTS&step=1&start=%d&end=%d", address, now-120, now))
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body) // a short one fails below
		b, err := DecodeQuery(body)
		if err != nil {
			t.Fatal(err)
		}
		return len(b.Alerts) >= 2 && b.Alerts[0].Service == "cart" && b.Alerts[0].End < b.Alerts[1].Start
	})
}
