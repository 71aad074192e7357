// Function plays the service K_SERVICE of the application APP, on Knative's function runtime.
// It exports spans and logs to RECORDER, and takes its condition from there.
package main

import (
	"context"
	"errors"
	"log"
	"net/http"
	"os"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlplog/otlploghttp"
	sdklog "go.opentelemetry.io/otel/sdk/log"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	fn "knative.dev/func-go/http"

	"github.com/epicenter-dev/epicenter/lab/internal/app"
	"github.com/epicenter-dev/epicenter/lab/internal/instrument"
)

func main() {
	if err := run(context.Background(), os.Getenv("RECORDER"), os.Getenv("NAMESPACE"), os.Getenv("K_SERVICE")); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, recorder, namespace, name string) error {
	from := resource.NewSchemaless(attribute.String("service.name", name), attribute.String("k8s.namespace.name", namespace),
		attribute.String("k8s.pod.name", os.Getenv("HOSTNAME")), attribute.String("kn.revision.name", os.Getenv("K_REVISION")))
	tracing, err := instrument.Tracing(ctx, recorder, from)
	if err != nil {
		return err
	}
	exporter, err := otlploghttp.New(ctx, otlploghttp.WithEndpointURL(recorder+"/v1/logs"))
	if err != nil {
		return err
	}
	f := &function{
		service: app.All[os.Getenv("APP")].Service(name), namespace: namespace, tracing: tracing, client: instrument.NewClient(tracing),
		logging: sdklog.NewLoggerProvider(sdklog.WithResource(from),
			sdklog.WithProcessor(sdklog.NewBatchProcessor(exporter, sdklog.WithExportInterval(instrument.Interval)))),
	}
	routes := http.NewServeMux()
	for path, route := range f.service.Routes {
		routes.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) { f.serve(w, r, route) })
	}
	routes.HandleFunc("POST /ping", func(http.ResponseWriter, *http.Request) {})
	f.handler = otelhttp.NewHandler(routes, name, instrument.Options(tracing)...)

	if err := f.health.follow(recorder + "/conditions/" + namespace + "/" + name); err != nil {
		return err
	}
	go func() { log.Fatal(http.ListenAndServe(":8081", http.HandlerFunc(f.metrics))) }()
	f.health.wait(ctx, func(c app.Condition) time.Duration { return c.StartDelay })
	return fn.Start(f)
}

type function struct {
	service   app.Service
	namespace string
	handler   http.Handler
	client    *instrument.Client
	tracing   *sdktrace.TracerProvider
	logging   *sdklog.LoggerProvider
	health    health
	pool      pool
}

// Handle serves a request.
func (f *function) Handle(w http.ResponseWriter, r *http.Request) { f.handler.ServeHTTP(w, r) }

// Stop sends what is still to be exported.
func (f *function) Stop(ctx context.Context) error {
	if f.health.now().HangOnStop {
		time.Sleep(time.Hour)
	}
	return errors.Join(f.tracing.Shutdown(ctx), f.logging.Shutdown(ctx))
}
