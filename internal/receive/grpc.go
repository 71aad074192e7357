package receive

import (
	"context"
	"errors"
	"net/http"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	_ "google.golang.org/grpc/encoding/gzip" // what the Collector sends by default
	rpcstatus "google.golang.org/grpc/status"

	"github.com/epicenter-dev/epicenter/internal/telemetry"
	"github.com/epicenter-dev/epicenter/internal/wire/otlp"
)

// passThrough leaves messages as bytes, so that gRPC's are decoded and limited as HTTP's are.
type passThrough struct{}

func (passThrough) Name() string                  { return "proto" }
func (passThrough) Marshal(v any) ([]byte, error) { return v.(response).MarshalProto() }
func (passThrough) Unmarshal(data []byte, v any) error {
	*v.(*[]byte) = data
	return nil
}

// GRPCRoutes returns the handlers of OTLP over gRPC. They need a server that speaks HTTP/2.
func (rc *Receiver) GRPCRoutes() map[string]http.Handler {
	server := grpc.NewServer(grpc.MaxRecvMsgSize(MaxBody), grpc.ForceServerCodec(passThrough{}))
	routes := map[string]http.Handler{}
	for service, signal := range map[string]otlp.Signal{
		"opentelemetry.proto.collector.trace.v1.TraceService":     otlp.Traces,
		"opentelemetry.proto.collector.logs.v1.LogsService":       otlp.Logs,
		"opentelemetry.proto.collector.metrics.v1.MetricsService": otlp.Metrics,
	} {
		export := func(_ any, ctx context.Context, read func(any) error, _ grpc.UnaryServerInterceptor) (any, error) { //nolint:revive // gRPC's signature
			return rc.export(ctx, signal, read)
		}
		server.RegisterService(&grpc.ServiceDesc{ServiceName: service, Methods: []grpc.MethodDesc{{MethodName: "Export", Handler: export}}}, nil)
		routes["POST /"+service+"/Export"] = server
	}
	return routes
}

func (rc *Receiver) export(ctx context.Context, signal otlp.Signal, read func(any) error) (response, error) {
	var body []byte
	if err := read(&body); err != nil {
		return nil, err
	}
	t := ticket{lane: rc.bulk}
	defer t.release()
	var b *telemetry.Batch
	err := t.take(requestBytes + len(body))
	if err == nil {
		b, err = rc.decode(ctx, rc.bulk, func() (*telemetry.Batch, error) { return otlp.DecodeProto(signal, body) })
	}
	if err == nil {
		err = rc.accept(ctx, b)
	}
	var refusal Refusal
	switch {
	case err == nil:
		return success(signal, b.Skipped), nil
	case errors.As(err, &refusal) && refusal.Status == http.StatusBadRequest:
		return nil, rpcstatus.Error(codes.InvalidArgument, err.Error())
	}
	return nil, rpcstatus.Error(codes.Unavailable, err.Error())
}
