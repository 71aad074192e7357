package eventing

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"
)

// All of Epicenter's own requests belong to one fixed trace. A Collector drops that trace, and with it every span that
// the Broker and the activator make for them, which would otherwise come back as input and keep the functions awake.
const (
	TraceID     = "e91ce27ee91ce27ee91ce27ee91ce27e"
	Traceparent = "00-" + TraceID + "-00000000000000e1-00"
)

// ErrRefused says that the receiver will never take what was sent.
var ErrRefused = errors.New("refused for good")

// An in-memory Broker answers only when every subscriber has, with cold starts and retries, and hanging up cancels them.
// A redirect is a failure: following most kinds would turn the POST into a GET, whose success would lose the event.
var client = &http.Client{Timeout: 5 * time.Minute, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// A Sink is the URL of a Broker, or of anything else that takes CloudEvents.
type Sink string

// Send makes one attempt to deliver e, in binary mode.
func (s Sink) Send(ctx context.Context, e Event) error {
	request, err := cehttp.NewHTTPRequestFromEvent(ctx, string(s), e.CloudEvent())
	if err != nil {
		return fmt.Errorf("%w: %w", ErrRefused, err)
	}
	return Do(request)
}

// Do sends one of Epicenter's own requests. The error wraps ErrRefused only where the content is at fault:
// a wrong address or credential can be mended, so what waits for it is kept.
func Do(request *http.Request) error {
	request.Header.Set("Traceparent", Traceparent)
	reply, err := client.Do(request)
	if err != nil {
		var failed *url.Error
		if errors.As(err, &failed) {
			err = failed.Err // its text would hold the URL's query, and perhaps a token
		}
		return fmt.Errorf("%s: %w", request.URL.Host, err)
	}
	defer reply.Body.Close()
	_, _ = io.CopyN(io.Discard, reply.Body, 64<<10) // lets the connection be used again
	switch reply.StatusCode {
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnsupportedMediaType, http.StatusUnprocessableEntity:
		return fmt.Errorf("%s answered %s: %w", request.URL.Host, reply.Status, ErrRefused)
	}
	if reply.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("%s answered %s", request.URL.Host, reply.Status)
	}
	return nil
}
