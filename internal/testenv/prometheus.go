package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// StartPrometheus starts a server that scrapes and evaluates every second and accepts remote write, and returns its URL.
// Config is more lines of its configuration, and rules a list in YAML's flow style.
func StartPrometheus(t testing.TB, config, rules string) string {
	t.Helper()
	address := FreeAddress(t)
	config += "\nglobal: {scrape_interval: 1s, evaluation_interval: 1s}\nrule_files: ['" + file(t, "groups: [{name: test, rules: ["+rules+"]}]") + "']"
	Start(t, exec.Command("prometheus", "--config.file", file(t, config), "--storage.tsdb.path", t.TempDir(),
		"--web.listen-address", address, "--web.enable-remote-write-receiver", "--rules.alert.resend-delay=5s"), "http://"+address+"/-/ready")
	return "http://" + address
}

// StartAlertmanager starts Debian's Alertmanager, sending every alert to a webhook at once, and returns its address.
func StartAlertmanager(t testing.TB, webhook string) string {
	t.Helper()
	address := FreeAddress(t)
	config := "route: {receiver: test, group_wait: 0s, group_interval: 1s}\nreceivers: [{name: test, webhook_configs: [{url: '" + webhook + "'}]}]"
	Start(t, exec.Command("prometheus-alertmanager", "--config.file", file(t, config), "--storage.path", t.TempDir(),
		"--web.listen-address", address, "--cluster.listen-address="), "http://"+address+"/-/ready")
	return address
}

func file(t testing.TB, text string) string {
	path := filepath.Join(t.TempDir(), "config.yml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
