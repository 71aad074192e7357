package eventing

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestOnlyASuccessDeliversAndOnlyBadContentIsFinal(t *testing.T) {
	for status, want := range map[int]struct{ failed, final bool }{
		202: {}, 302: {failed: true}, 400: {true, true}, 401: {failed: true}, 404: {failed: true}, 413: {true, true}, 500: {failed: true},
	} {
		sink := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/login" {
				w.Header().Set("Location", "/login")
				w.WriteHeader(status)
			}
		}))
		err := Sink(sink.URL).Send(t.Context(), Event{ID: "1", Source: "test", Type: Tick})
		if sink.Close(); (err != nil) != want.failed || errors.Is(err, ErrRefused) != want.final {
			t.Errorf("%d: %v", status, err)
		}
	}
}
