// Package web is what people and programs read: the API, and the pages.
package web

import (
	"encoding/json"
	"errors"
	"net/http"
	"strconv"

	"github.com/epicenter-dev/epicenter/eventing"
	"github.com/epicenter-dev/epicenter/internal/pipeline"
	"github.com/epicenter-dev/epicenter/internal/receive"
)

const defaultPage, maxPage = 50, 500

// Handler serves what p's store holds.
func Handler(p *pipeline.Pipeline) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /api/v1/incidents", api(func(r *http.Request) (any, error) {
		limit, err := pageSize(r)
		if err != nil {
			return nil, err
		}
		page, next, err := p.Incidents(r.Context(), r.FormValue("cursor"), limit)
		for i := range page {
			page[i] = page[i].Brief()
		}
		return map[string]any{"incidents": page, "next": next}, err
	}))
	mux.Handle("GET /api/v1/incidents/{id}", api(func(r *http.Request) (any, error) { return p.Incident(r.Context(), r.PathValue("id")) }))
	mux.Handle("POST /api/v1/incidents/{id}/feedback", api(func(r *http.Request) (any, error) {
		var given eventing.Feedback
		if err := json.NewDecoder(http.MaxBytesReader(nil, r.Body, 4<<10)).Decode(&given); err != nil {
			return nil, receive.Malformed(err)
		}
		given.Incident = r.PathValue("id")
		return given, p.Mark(r.Context(), given.Incident, given.Verdict)
	}))
	mux.Handle("GET /api/v1/status", api(func(r *http.Request) (any, error) { return p.Status(r.Context()) }))
	mux.Handle("GET /api/v1/dead-letters", api(func(r *http.Request) (any, error) {
		letters, err := p.DeadLetters(r.Context(), defaultPage)
		return map[string]any{"dead_letters": letters}, err
	}))
	return mux
}

func pageSize(r *http.Request) (int, error) {
	if r.FormValue("limit") == "" {
		return defaultPage, nil
	}
	limit, err := strconv.Atoi(r.FormValue("limit"))
	if err != nil || limit < 0 || limit > maxPage {
		return 0, receive.Malformed(errors.New("limit must be a number from 0 to " + strconv.Itoa(maxPage)))
	}
	return limit, nil
}

// api answers with JSON.
type api func(*http.Request) (any, error)

func (a api) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch answer, err := a(r); {
	case errors.Is(err, pipeline.ErrNoIncident):
		http.Error(w, err.Error(), http.StatusNotFound)
	case errors.Is(err, pipeline.ErrVerdict):
		http.Error(w, err.Error(), http.StatusBadRequest)
	case err != nil:
		receive.Fail(w, err)
	default:
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(answer) // the reader has gone
	}
}
