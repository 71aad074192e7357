package main

import (
	"context"
	cryptorand "crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/log"
	"golang.org/x/sync/errgroup"

	"github.com/epicenter-dev/epicenter/lab/internal/app"
	"github.com/epicenter-dev/epicenter/lab/internal/instrument"
)

func (f *function) serve(w http.ResponseWriter, r *http.Request, route app.Route) {
	ctx := r.Context()
	if _, err := io.Copy(io.Discard, r.Body); err != nil {
		return
	}
	if f.service.Workers > 0 {
		if !f.pool.acquire(ctx, func() int { return f.service.Workers - f.health.now().LeakedWorkers }) {
			return
		}
		defer f.pool.release(time.Now())
	}
	f.log(ctx, log.SeverityInfo, "handling %s", r.URL.Path)
	status, err := f.perform(ctx, route)
	if err != nil {
		f.log(ctx, log.SeverityError, "request failed: %v", err)
		http.Error(w, err.Error(), status)
		return
	}
	f.log(ctx, log.SeverityInfo, "finished %s", r.URL.Path)
	if f.health.now().InvalidReply {
		fmt.Fprintln(w, "thanks")
	}
}

// perform does a route's work. With an error it returns the status to answer.
func (f *function) perform(ctx context.Context, route app.Route) (int, error) {
	condition := f.health.now()
	if condition.ReturnEarly {
		return 0, nil
	}
	for i, step := range route.Steps {
		if err := f.step(ctx, step, i == 0, condition.Panic && i == len(route.Steps)-1); err != nil {
			return http.StatusInternalServerError, err
		}
	}
	if condition.Status != 0 {
		return condition.Status, fmt.Errorf("cannot commit: %s", http.StatusText(condition.Status))
	}
	var calls errgroup.Group
	for _, c := range route.Calls {
		calls.Go(func() error { return f.client.Post(ctx, instrument.URL(f.namespace, c.Service, c.Path)) })
	}
	if err := calls.Wait(); err != nil {
		return http.StatusBadGateway, err
	}
	if route.Publish != "" {
		// As with most producers, a subscriber's failure does not fail the request.
		if err := f.client.Post(ctx, instrument.URL("knative-eventing", "broker-ingress", "/"+f.namespace+"/default"),
			"ce-specversion", "1.0", "ce-id", cryptorand.Text(), "ce-source", f.service.Name, "ce-type", route.Publish); err != nil {
			f.log(ctx, log.SeverityWarn, "could not publish %s: %v", route.Publish, err)
		}
	}
	return 0, nil
}

// step computes a little and then waits, as for a database, for a log-normal time.
func (f *function) step(ctx context.Context, step app.Step, first, broken bool) (err error) {
	ctx, span := f.tracing.Tracer("function").Start(ctx, step.Name)
	defer span.End()
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("panic: %v", r)
			span.RecordError(err)
			span.SetStatus(codes.Error, err.Error())
		}
	}()
	scratch := make([]byte, 256<<10)
	if broken {
		scratch = nil
	}
	scratch[0] = sha256.Sum256(scratch)[0]
	usual := time.Duration(float64(step.Time) * math.Exp(0.25*rand.NormFloat64()))
	f.health.wait(ctx, func(c app.Condition) time.Duration {
		if first {
			return usual + c.Delay
		}
		return usual
	})
	f.log(ctx, log.SeverityInfo, step.Log, rand.IntN(10000))
	return nil
}

func (f *function) log(ctx context.Context, severity log.Severity, format string, args ...any) {
	var record log.Record
	record.SetTimestamp(time.Now())
	record.SetSeverity(severity)
	record.SetBody(attribute.StringValue(fmt.Sprintf(format, args...)))
	f.logging.Logger("function").Emit(context.WithoutCancel(ctx), record)
}
