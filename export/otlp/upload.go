package otlp

import (
	"context"
	"encoding/base64"
	"encoding/hex"
	"io"

	traceservice "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

// batchSize is well under the 4 MiB past which gRPC servers refuse a message, and under the
// 1 MiB at which common HTTP proxies do.
const batchSize = 768 << 10

// batching is a client that sends spans in requests of bounded size, and stops at the first that fails.
type batching struct{ *delivery }

func (batching) Start(context.Context) error { return nil }
func (batching) Stop(context.Context) error  { return nil }

func (b batching) UploadTraces(ctx context.Context, resources []*tracepb.ResourceSpans) error {
	for _, resource := range resources {
		for _, scope := range resource.ScopeSpans {
			for rest := scope.Spans; len(rest) > 0; {
				n := fitting(rest)
				batch := &tracepb.ResourceSpans{
					Resource:   resource.Resource,
					ScopeSpans: []*tracepb.ScopeSpans{{Scope: scope.Scope, Spans: rest[:n]}},
				}
				request := &traceservice.ExportTraceServiceRequest{ResourceSpans: []*tracepb.ResourceSpans{batch}}
				if err := b.send(ctx, request, n); err != nil {
					return err
				}
				rest = rest[n:]
			}
		}
	}
	return nil
}

// fitting returns how many of the first spans go into one batch, which is at least one.
func fitting(spans []*tracepb.Span) int {
	size := 0
	for n, span := range spans {
		if size += proto.Size(span); size > batchSize && n > 0 {
			return n
		}
	}
	return len(spans)
}

// jsonFile is a client that writes each upload as one line of OTLP JSON.
type jsonFile struct{ w io.Writer }

func (jsonFile) Start(context.Context) error { return nil }
func (jsonFile) Stop(context.Context) error  { return nil }

func (f jsonFile) UploadTraces(_ context.Context, resources []*tracepb.ResourceSpans) error {
	line, err := marshalJSON(&traceservice.ExportTraceServiceRequest{ResourceSpans: resources})
	if err == nil {
		_, err = f.w.Write(append(line, '\n'))
	}
	return err
}

// marshalJSON spoils the request's IDs.
func marshalJSON(request proto.Message) ([]byte, error) {
	spans, _ := request.(*traceservice.ExportTraceServiceRequest)
	for _, resource := range spans.GetResourceSpans() {
		for _, scope := range resource.ScopeSpans {
			for _, span := range scope.Spans {
				printAsHex(&span.TraceId, &span.SpanId, &span.ParentSpanId)
				for _, link := range span.Links {
					printAsHex(&link.TraceId, &link.SpanId)
				}
			}
		}
	}
	return protojson.MarshalOptions{UseEnumNumbers: true}.Marshal(request)
}

// printAsHex bridges the one gap between OTLP JSON, where IDs are hex, and protojson, where bytes
// are base64: it swaps each ID for the bytes whose base64 is that hex. Any 16 or 32 hex digits are
// valid base64.
func printAsHex(ids ...*[]byte) {
	for _, id := range ids {
		*id, _ = base64.StdEncoding.DecodeString(hex.EncodeToString(*id))
	}
}
