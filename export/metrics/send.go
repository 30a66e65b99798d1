package metrics

import (
	"context"
	"fmt"
	"time"

	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	metricspb "go.opentelemetry.io/proto/otlp/metrics/v1"
	resourcepb "go.opentelemetry.io/proto/otlp/resource/v1"

	"mpitrace/export/otlp"
	"mpitrace/internal/version"
)

// shards spreads jobs over series, because Prometheus keeps one sample of a series for each millisecond.
const shards = 64

// Send sends each job's gauges. They have the time of its end, so that sending them again changes nothing.
func Send(ctx context.Context, endpoint string, jobs []Job, patience otlp.Patience) (notices []string, err error) {
	resources := make([]*metricspb.ResourceMetrics, len(jobs))
	for i, j := range jobs {
		resources[i] = resourceOf(j.gauges(label{"shard", fmt.Sprint(j.shard)}), j.end, j.end)
	}
	return otlp.SendMetrics(ctx, endpoint, patience, resources...)
}

// Send sends the counters as cumulative sums.
func (t *Totals) Send(ctx context.Context, endpoint string) (notices []string, err error) {
	resource := resourceOf(t.counters(), time.Unix(0, t.Since), time.Now(), label{"service.instance.id", fmt.Sprintf("%08x", t.ID)})
	return otlp.SendMetrics(ctx, endpoint, otlp.ByHand, resource)
}

// resourceOf takes nothing from OTEL_SERVICE_NAME and its like, which are each user's free text.
func resourceOf(samples []sample, since, at time.Time, identity ...label) *metricspb.ResourceMetrics {
	scope := &metricspb.ScopeMetrics{Scope: &commonpb.InstrumentationScope{Name: "mpitrace", Version: version.String()}}
	var points *[]*metricspb.NumberDataPoint
	for i, s := range samples {
		if i == 0 || s.family != samples[i-1].family {
			metric := &metricspb.Metric{Name: s.name, Unit: s.unit, Description: s.help}
			if s.isCounter() {
				sum := &metricspb.Sum{IsMonotonic: true, AggregationTemporality: metricspb.AggregationTemporality_AGGREGATION_TEMPORALITY_CUMULATIVE}
				metric.Data, points = &metricspb.Metric_Sum{Sum: sum}, &sum.DataPoints
			} else {
				gauge := new(metricspb.Gauge)
				metric.Data, points = &metricspb.Metric_Gauge{Gauge: gauge}, &gauge.DataPoints
			}
			scope.Metrics = append(scope.Metrics, metric)
		}
		*points = append(*points, &metricspb.NumberDataPoint{
			Attributes: attributes(s.labels), StartTimeUnixNano: uint64(since.UnixNano()), TimeUnixNano: uint64(at.UnixNano()),
			Value: &metricspb.NumberDataPoint_AsDouble{AsDouble: s.value},
		})
	}
	return &metricspb.ResourceMetrics{
		Resource:     &resourcepb.Resource{Attributes: attributes(append(identity, label{"service.name", "mpitrace"}))},
		ScopeMetrics: []*metricspb.ScopeMetrics{scope},
	}
}

func attributes(labels []label) []*commonpb.KeyValue {
	all := make([]*commonpb.KeyValue, len(labels))
	for i, l := range labels {
		all[i] = &commonpb.KeyValue{Key: l.name, Value: &commonpb.AnyValue{Value: &commonpb.AnyValue_StringValue{StringValue: l.value}}}
	}
	return all
}
