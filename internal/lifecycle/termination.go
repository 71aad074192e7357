package lifecycle

import (
	"slices"
	"time"

	"github.com/epicenter-dev/epicenter/internal/telemetry"
)

// termination explains a pod that is slow to leave. Knative's drain, in which queue-proxy waits for
// open requests and then for 30 quiet seconds, is ordinary however long it takes.
func (v *view) termination(p *pod, now telemetry.Time) *trouble {
	o := p.last
	if o.Deleting == 0 {
		return nil
	}
	events := v.eventsOf(o)
	t := p.trouble(lingering, "", o.Deadline)
	if kill := lastEvent(events, "", "FailedKillPod"); !p.gone && now > o.Deadline && (len(o.Finalizers) > 0 || kill != nil || v.listedAfter(o, o.Deadline)) {
		t.reason = "stuck-terminating"
		return t.note(title(o.Ref), "still there after its grace period", o.Deadline, o.Finalizers...).cite(kill)
	}
	var drained telemetry.Time
	if e := lastEvent(events, "connection refused", "Unhealthy"); e != nil && e.First > o.Deleting && e.Container == sidecar {
		drained = e.First // the kubelet reports no exit until every container has gone
	}
	for _, c := range o.Statuses {
		if c.Name == sidecar && c.Exit != nil {
			drained = c.Exit.Finished
		}
	}
	const sigkill, memory = 137, 10 * time.Minute
	for _, c := range o.Statuses {
		killed := c.Exit != nil && c.Exit.Code == sigkill && c.Exit.Reason != "OOMKilled" && c.Exit.Finished > drained
		if drained == 0 || c.Name == sidecar || !killed && (c.Running == 0 || p.gone) {
			continue
		}
		t.reason, t.container, t.since, t.until = "sigterm-ignored", c.Name, drained, min(now, o.Deadline)
		seen := "still running after the drain"
		if killed {
			t.until, seen = c.Exit.Finished, "killed with code 137, "+brief(c.Exit.Finished.Sub(drained))+" after the drain"
		}
		if t.lapses = max(t.until, o.Deadline).Add(memory); now < t.lapses && (!killed || t.until > drained.Add(sigtermGrace)) {
			return t.note("Container "+c.Name, seen, t.until).note("Container "+sidecar, "finished the drain", drained)
		}
	}
	return nil
}

// listedAfter reports whether a complete list has held the object since a time.
func (v *view) listedAfter(o *object, t telemetry.Time) bool {
	return slices.ContainsFunc(v.state.listingsOf(o), func(l *telemetry.Listing) bool { return l.Time > t })
}
