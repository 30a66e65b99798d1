package otlp

import (
	"context"
	"fmt"
	"slices"
	"strings"

	metricservice "go.opentelemetry.io/proto/otlp/collector/metrics/v1"
	traceservice "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/protobuf/proto"

	"mpitrace/internal/present/term"
	"mpitrace/internal/present/words"
)

const (
	longestQuote = 300 // of a collector's text, in a message
	mostRemarks  = 3
)

// A Signal is one of the kinds of data that OTLP carries.
type Signal struct {
	name     string // as in paths and variables
	item     string // what a collector counts
	method   string // of gRPC
	receiver string // where such data is usually taken
	newReply func() proto.Message
}

// The signals that mpitrace sends.
var (
	Traces = Signal{
		"traces", "span", "/opentelemetry.proto.collector.trace.v1.TraceService/Export",
		"Jaeger takes OTLP on port 4318, or on 4317 with OTEL_EXPORTER_OTLP_PROTOCOL=grpc",
		func() proto.Message { return new(traceservice.ExportTraceServiceResponse) },
	}
	Metrics = Signal{
		"metrics", "data point", "/opentelemetry.proto.collector.metrics.v1.MetricsService/Export",
		"Prometheus takes OTLP at /api/v1/otlp, once its receiver is enabled, and a collector on port 4318",
		func() proto.Message { return new(metricservice.ExportMetricsServiceResponse) },
	}
)

// A transport makes one try of a request. The SDK's own clients won't do: they take any page with
// status 200 for success, a warning for a failure, and lose the status of what they retried.
type transport interface {
	export(ctx context.Context, request, reply proto.Message) error
	close()
}

// A delivery is the requests of one export, and what the collector made of them.
type delivery struct {
	transport
	signal   Signal
	endpoint string
	patience Patience

	sent, rejected int64
	remarks        []string
}

// send delivers one request. A partial success is final, and no reason to hold back later requests.
func (d *delivery) send(ctx context.Context, request proto.Message, items int) error {
	reply := d.signal.newReply()
	if err := d.patience.retry(ctx, func() error { return d.export(ctx, request, reply) }); err != nil {
		return d.explain(err)
	}
	rejected, remark := partialSuccess(reply)
	d.sent += int64(items)
	d.rejected += min(max(rejected, 0), int64(items))
	if remark = quote(remark); remark != "" && len(d.remarks) < mostRemarks && !slices.Contains(d.remarks, remark) {
		d.remarks = append(d.remarks, remark)
	}
	return nil
}

func partialSuccess(reply proto.Message) (rejected int64, remark string) {
	switch reply := reply.(type) {
	case *traceservice.ExportTraceServiceResponse:
		return reply.GetPartialSuccess().GetRejectedSpans(), reply.GetPartialSuccess().GetErrorMessage()
	case *metricservice.ExportMetricsServiceResponse:
		return reply.GetPartialSuccess().GetRejectedDataPoints(), reply.GetPartialSuccess().GetErrorMessage()
	}
	return 0, ""
}

// A RejectedError says that a collector got everything, and refused some of it for good.
type RejectedError string

func (e RejectedError) Error() string { return string(e) }

// outcome returns the collector's warnings, or a RejectedError.
func (d *delivery) outcome() (notices []string, err error) {
	if d.rejected > 0 {
		count := fmt.Sprintf("%s rejected %s of %s", d.endpoint, words.Number(d.rejected), words.Count(d.sent, d.signal.item))
		return nil, RejectedError(strings.Join(append([]string{count}, d.remarks...), ": "))
	}
	for _, remark := range d.remarks {
		notices = append(notices, fmt.Sprintf("the collector took every %s, and warns: %s", d.signal.item, remark))
	}
	return notices, nil
}

// quote makes one short line of a collector's text.
func quote(text string) string {
	if len(text) > longestQuote {
		text = text[:longestQuote] + "…"
	}
	return term.Safe(strings.Join(strings.Fields(strings.ToValidUTF8(text, "")), " "))
}
