package otlp

import (
	"context"

	metricservice "go.opentelemetry.io/proto/otlp/collector/metrics/v1"
	metricspb "go.opentelemetry.io/proto/otlp/metrics/v1"
)

// SendMetrics sends gauges and sums in one request, and returns the collector's warnings.
func SendMetrics(ctx context.Context, endpoint string, resource *metricspb.ResourceMetrics, patience Patience) (notices []string, err error) {
	d, err := Metrics.newDelivery(endpoint, patience)
	if err != nil {
		return nil, err
	}
	defer d.close()
	points := 0
	for _, scope := range resource.ScopeMetrics {
		for _, metric := range scope.Metrics {
			points += len(metric.GetGauge().GetDataPoints()) + len(metric.GetSum().GetDataPoints())
		}
	}
	request := &metricservice.ExportMetricsServiceRequest{ResourceMetrics: []*metricspb.ResourceMetrics{resource}}
	if err := d.send(ctx, request, points); err != nil {
		return nil, err
	}
	return d.outcome()
}
