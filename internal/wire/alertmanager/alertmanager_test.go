package alertmanager

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/epicenter-dev/epicenter/internal/telemetry"
)

const times = `"startsAt":"1970-01-01T01:00:01+01:00","endsAt":"1970-01-01T00:00:02Z"`

func TestEachAlertGoesByItsOwnStatus(t *testing.T) {
	b, err := Decode([]byte(`{"status":"firing","truncatedAlerts":2,"alerts":[
		{"status":"firing","labels":{"alertname":"A","namespace":"shop","deployment":"cart","service":"kube-state-metrics"},` + times + `},
		{"status":"resolved","labels":{"alertname":"B","job":"db","instance":"db:9100"},` + times + `},
		{"status":"firing","labels":{"alertname":"C","job":"kubelet","container":"pay","pod":"pay-1"},` + times + `},
		{"labels":{"alertname":"D"},"startsAt":"today"},
		{"labels":[]}]}`))
	if err != nil {
		t.Fatal(err)
	}
	want := []telemetry.Alert{
		{Name: "A", Service: "shop/cart", Start: 1e9},
		{Name: "B", Service: "db", Instance: "db:9100", Start: 1e9, End: 2e9},
		{Name: "C", Service: "pay", Instance: "pay-1", Start: 1e9},
	}
	if diff := cmp.Diff(want, b.Alerts); diff != "" || len(b.Skipped) != 3 || b.Skipped[0].Count != 2 {
		t.Error(diff, b.Skipped)
	}
}

func TestAlertsListedByTheAPIStillFire(t *testing.T) {
	b, err := Decode([]byte(`[{"status":{"state":"active"},"labels":{"alertname":"A"},` + times + `}]`))
	if diff := cmp.Diff(&telemetry.Batch{Alerts: []telemetry.Alert{{Name: "A", Start: 1e9}}}, b); diff != "" {
		t.Error(err, diff)
	}
}

func TestOtherBodiesAreRefused(t *testing.T) {
	for _, body := range []string{``, `{}`, `{"alerts":[`, `{"alerts":7}`, `"text"`} {
		if _, err := Decode([]byte(body)); err == nil {
			t.Errorf("%q was taken", body)
		}
	}
}
