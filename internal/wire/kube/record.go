package kube

import (
	"cmp"
	"net/http"
	"path"
	"strings"

	"github.com/epicenter-dev/epicenter/internal/telemetry"
	"github.com/epicenter-dev/epicenter/internal/wire/scrub"
)

// event falls back across the fields of both API groups, and of old and new emitters.
func (d *document) event() telemetry.Event {
	about := cmp.Or(d.InvolvedObject, d.Regarding)
	first := cmp.Or(d.FirstTimestamp, d.DeprecatedFirstTimestamp, d.EventTime, d.LastTimestamp, d.Metadata.CreationTimestamp)
	_, container, _ := strings.Cut(strings.TrimSuffix(about.FieldPath, "}"), "{")
	return telemetry.Event{
		Namespace: d.Metadata.Namespace,
		Name:      d.Metadata.Name,
		About:     about.ref(d.Metadata.Namespace),
		AboutUID:  about.UID,
		Container: container,
		Reason:    d.Reason,
		Message:   scrub.Text(cmp.Or(d.Message, d.Note)),
		Warning:   d.Type == "Warning",
		Count:     max(1, d.Count, d.DeprecatedCount, d.Series.Count),
		First:     telemetry.Time(first),
		Last:      telemetry.Time(max(first, d.LastTimestamp, d.DeprecatedLastTimestamp, d.Series.LastObservedTime)),
	}
}

// audit reports false for the stages at which a request has no outcome yet.
func (d *document) audit() (telemetry.Audit, bool) {
	start := cmp.Or(d.RequestReceivedTimestamp, d.Timestamp, d.Metadata.CreationTimestamp)
	a := telemetry.Audit{
		ID:        d.AuditID,
		Verb:      d.Verb,
		User:      d.User.Username,
		Resource:  path.Join(d.ObjectRef.Resource, d.ObjectRef.Subresource),
		Namespace: d.ObjectRef.Namespace,
		Name:      d.ObjectRef.Name,
		Code:      d.ResponseStatus.Code,
		Start:     telemetry.Time(start),
		End:       telemetry.Time(max(start, d.StageTimestamp)),
	}
	// The refusal of an invalid object quotes its values, as may anything said of a Secret.
	if (a.Code == http.StatusForbidden || a.Code >= http.StatusInternalServerError) && a.Resource != "secrets" {
		a.Message = scrub.Text(d.ResponseStatus.Message)
	}
	return a, d.Stage != "RequestReceived" && d.Stage != "ResponseStarted"
}
