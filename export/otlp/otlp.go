// Package otlp exports a job as one OpenTelemetry trace, for Jaeger and its like, and delivers spans
// and metrics by the protocol's rules.
package otlp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	api "go.opentelemetry.io/otel/trace"

	"mpitrace/analyze"
	"mpitrace/analyze/report"
	"mpitrace/export"
	"mpitrace/export/internal/digest"
	"mpitrace/internal/present/term"
	"mpitrace/internal/present/words"
	"mpitrace/internal/version"
	"mpitrace/trace"
)

// DefaultBudget is the number of spans past which Jaeger's UI gets slow.
const DefaultBudget = 2000

// Write writes the spans as OTLP JSON. It returns what the user should be told, the trace's ID first.
func Write(w io.Writer, source export.Source) (notices []string, err error) {
	spans, notices, err := record(source)
	if err != nil {
		return nil, err
	}
	return notices, upload(context.Background(), jsonFile{w}, spans)
}

// Send is Write to a collector. An empty endpoint stands for that of the OTEL_* variables.
func Send(ctx context.Context, endpoint string, source export.Source) (notices []string, err error) {
	return send(ctx, endpoint, source, ByHand)
}

func send(ctx context.Context, endpoint string, source export.Source, patience Patience) (notices []string, err error) {
	d, err := Traces.newDelivery(endpoint, patience)
	if err != nil {
		return nil, err
	}
	defer d.close()
	spans, notices, err := record(source)
	if err != nil {
		return nil, err
	}
	if err := upload(ctx, batching{d}, spans); err != nil {
		return nil, cmp.Or(errors.Unwrap(err), err) // without the SDK's preamble
	}
	warnings, err := d.outcome()
	if err != nil {
		return nil, fmt.Errorf("%w. The others have trace ID %s", err, spans[0].SpanContext().TraceID())
	}
	return append(notices, warnings...), nil
}

// Publish analyses and sends each job of a trace, and writes the notices to messages.
func Publish(ctx context.Context, t *trace.Trace, endpoint string, code report.CodeRules, messages io.Writer) error {
	var rejected error // no reason to hold back the other jobs
	for _, job := range t.Jobs {
		progress := term.NewProgress(messages, "mpitrace: exporting")
		var notices []string
		analysis, err := analyze.Job(job, analyze.Options{Progress: progress.Update, Code: code})
		if err == nil {
			notices, err = send(ctx, endpoint, export.Source{Job: job, Report: analysis, Progress: progress.Update}, AtJobEnd)
		}
		progress.Done()
		if _, isRejected := errors.AsType[RejectedError](err); isRejected {
			rejected = errors.Join(rejected, err)
		} else if err != nil {
			return err
		}
		for _, notice := range notices {
			_, _ = fmt.Fprintln(messages, "mpitrace:", notice)
		}
	}
	return rejected
}

func upload(ctx context.Context, client otlptrace.Client, spans []sdk.ReadOnlySpan) error {
	exporter, err := otlptrace.New(ctx, client)
	if err != nil {
		return err
	}
	err = exporter.ExportSpans(ctx, spans)
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	return cmp.Or(err, exporter.Shutdown(ctx))
}

// record makes the spans. They are gathered and sent afterwards, because the SDK's own processors
// drop spans under load and only log their errors.
func record(source export.Source) (spans []sdk.ReadOnlySpan, notices []string, err error) {
	job, err := digest.New(source)
	if err != nil {
		return nil, nil, err
	}
	var ended gathered
	// Events and links are bounded where they are made, and counted. The SDK would drop them unseen.
	limits := sdk.NewSpanLimits()
	limits.EventCountLimit, limits.LinkCountLimit = -1, -1
	provider := sdk.NewTracerProvider(
		sdk.WithSyncer(&ended), sdk.WithSampler(sdk.AlwaysSample()), sdk.WithRawSpanLimits(limits),
		// OTEL_SERVICE_NAME and OTEL_RESOURCE_ATTRIBUTES win over the program's name.
		sdk.WithResource(serviceOf(job.Report.Program)),
	)
	notices, err = addSpans(provider.Tracer("mpitrace", api.WithInstrumentationVersion(version.String())), job)
	if err != nil {
		return nil, nil, err
	}
	id := fmt.Sprintf("trace ID %s (%s)", ended[0].SpanContext().TraceID(), words.Count(len(ended), "span"))
	return ended, append([]string{id}, notices...), nil
}

func serviceOf(program string) *resource.Resource {
	name := attribute.String("service.name", digest.Text(cmp.Or(program, "mpi")))
	// Merging fails only on differing schemas, and these have none.
	merged, _ := resource.Merge(resource.NewSchemaless(name), resource.Environment())
	return merged
}

type gathered []sdk.ReadOnlySpan

func (g *gathered) ExportSpans(_ context.Context, spans []sdk.ReadOnlySpan) error {
	*g = append(*g, spans...)
	return nil
}

func (*gathered) Shutdown(context.Context) error { return nil }
