// Package instrument sets up the stock OpenTelemetry SDK and HTTP client, for the functions and the load generator.
package instrument

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	"go.opentelemetry.io/otel/sdk/trace"
)

// Interval is how long a record may wait to be exported.
const Interval = 2 * time.Second

// Tracing returns a provider that exports to the OTLP/HTTP receiver at a base URL.
func Tracing(ctx context.Context, url string, from *resource.Resource, options ...trace.TracerProviderOption) (*trace.TracerProvider, error) {
	exporter, err := otlptracehttp.New(ctx, otlptracehttp.WithEndpointURL(url+"/v1/traces"))
	if err != nil {
		return nil, err
	}
	options = append(options, trace.WithResource(from), trace.WithBatcher(exporter, trace.WithBatchTimeout(Interval)))
	return trace.NewTracerProvider(options...), nil
}

// Options make otelhttp use a provider, and W3C Trace Context.
func Options(tracing *trace.TracerProvider) []otelhttp.Option {
	return []otelhttp.Option{otelhttp.WithTracerProvider(tracing), otelhttp.WithPropagators(propagation.TraceContext{})}
}

// A Client makes traced calls.
type Client struct{ http http.Client }

// NewClient returns a client whose spans go to tracing.
func NewClient(tracing *trace.TracerProvider) *Client {
	return &Client{http.Client{Transport: otelhttp.NewTransport(&http.Transport{MaxIdleConnsPerHost: 16}, Options(tracing)...)}}
}

// payload spans several packets, so that a slow link shows.
var payload = fmt.Appendf(nil, `{"data":%q}`, bytes.Repeat([]byte("x"), 6000))

// Post sends a request, with headers as pairs of name and value. Any answer but 2xx is an error.
func (c *Client) Post(ctx context.Context, url string, headers ...string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(payload))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	reply, err := c.http.Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if _, err = io.Copy(io.Discard, reply.Body); err == nil && reply.StatusCode/100 != 2 {
		err = fmt.Errorf("%s answered %s", request.URL.Host, reply.Status)
	}
	return err
}

// URL is the address of a Knative Service inside the cluster.
func URL(namespace, service, path string) string {
	return "http://" + service + "." + namespace + ".svc.cluster.local" + path
}
