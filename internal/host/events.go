package host

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/cloudevents/sdk-go/v2/event"

	"github.com/epicenter-dev/epicenter/eventing"
	"github.com/epicenter-dev/epicenter/internal/pipeline"
	"github.com/epicenter-dev/epicenter/internal/receive"
	"github.com/epicenter-dev/epicenter/internal/wire/kube"
)

// event handles a CloudEvent. A Trigger cannot give a token, so one that only wakes needs none.
func (h *host) event(w http.ResponseWriter, r *http.Request, e *event.Event) (answered bool, err error) {
	ctx := r.Context()
	if slices.Contains(slices.Collect(maps.Values(eventing.Wakes)), e.Type()) {
		wake := pipeline.Wake{Type: e.Type()}
		_ = json.Unmarshal(e.Data(), &wake.Wake) // with no hint, a stage does its whole step
		return false, h.onWake(ctx, wake)
	}
	token, _ := e.Extensions()[eventing.TokenExtension].(string)
	if !h.Tokens.Send.Admit(w, r, token) {
		return true, nil
	}
	switch {
	case strings.HasPrefix(e.Type(), kube.EventPrefix):
		b, err := kube.DecodeEvent(e.Type(), e.Data())
		if err != nil {
			return false, receive.Malformed(err)
		}
		return false, h.accept(ctx, b)
	case e.Type() == eventing.Ping:
		return false, h.ping(ctx, e)
	case e.Type() == eventing.FeedbackGiven:
		var given eventing.Feedback
		if err := json.Unmarshal(e.Data(), &given); err != nil {
			return false, receive.Malformed(err)
		}
		err := h.pipeline.Mark(ctx, given.Incident, given.Verdict)
		if errors.Is(err, pipeline.ErrNoIncident) || errors.Is(err, pipeline.ErrVerdict) {
			err = receive.Malformed(err)
		}
		return false, err
	}
	return false, receive.Malformed(fmt.Errorf("events of type %.80q mean nothing to Epicenter", e.Type()))
}

// deadLetter keeps an event that the Broker gave up on. The Broker has no token either, so only Epicenter's own
// types are taken without one, and only their beginning is kept.
func (h *host) deadLetter(w http.ResponseWriter, r *http.Request, e *event.Event) (answered bool, err error) {
	const maxData = 64 << 10
	if !strings.HasPrefix(e.Type(), "dev.epicenter.") && !h.Tokens.Send.Admit(w, r) {
		return true, nil
	}
	letter := pipeline.DeadLetter{
		Cause: fmt.Sprintf("%.200v answered %.10v", e.Extensions()["knativeerrordest"], fmt.Sprint(e.Extensions()["knativeerrorcode"])),
		Event: eventing.Event{ID: e.ID(), Source: e.Source(), Type: e.Type(), Subject: e.Subject(), Time: e.Time()},
	}
	if strings.HasPrefix(e.Type(), "dev.epicenter.") && len(e.Data()) <= maxData && json.Valid(e.Data()) {
		letter.Event.Data = e.Data() // another's data may hold secrets
	}
	return false, h.pipeline.Bury(r.Context(), letter)
}
