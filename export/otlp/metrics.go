package otlp

import (
	"context"
	"slices"

	metricservice "go.opentelemetry.io/proto/otlp/collector/metrics/v1"
	metricspb "go.opentelemetry.io/proto/otlp/metrics/v1"
)

// resourcesPerRequest keeps the gauges of a script's many jobs under batchSize.
const resourcesPerRequest = 200

// SendMetrics sends gauges and sums, and returns the collector's warnings.
func SendMetrics(ctx context.Context, endpoint string, patience Patience, resources ...*metricspb.ResourceMetrics) (notices []string, err error) {
	d, err := Metrics.newDelivery(endpoint, patience)
	if err != nil {
		return nil, err
	}
	defer d.close()
	for batch := range slices.Chunk(resources, resourcesPerRequest) {
		if err := d.send(ctx, &metricservice.ExportMetricsServiceRequest{ResourceMetrics: batch}, dataPoints(batch)); err != nil {
			return nil, err
		}
	}
	return d.outcome()
}

func dataPoints(resources []*metricspb.ResourceMetrics) (n int) {
	for _, resource := range resources {
		for _, scope := range resource.ScopeMetrics {
			for _, metric := range scope.Metrics {
				n += len(metric.GetGauge().GetDataPoints()) + len(metric.GetSum().GetDataPoints())
			}
		}
	}
	return n
}
