package export_test

import (
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"regexp"
	"sync"
	"testing"

	metricservice "go.opentelemetry.io/proto/otlp/collector/metrics/v1"
	metricspb "go.opentelemetry.io/proto/otlp/metrics/v1"
	"google.golang.org/protobuf/proto"
)

// receiver takes OTLP metrics, for which Debian's Prometheus is built without its own. It keeps the
// latest value of a cumulative sum, and a gauge's for each time.
type receiver struct {
	url    string
	lock   sync.Mutex
	points map[string]float64
}

func startReceiver(t *testing.T) *receiver {
	r, routes := &receiver{points: map[string]float64{}}, http.NewServeMux()
	routes.HandleFunc("POST /api/v1/otlp/v1/metrics", func(w http.ResponseWriter, post *http.Request) {
		var request metricservice.ExportMetricsServiceRequest
		if body, err := io.ReadAll(post.Body); err != nil || proto.Unmarshal(body, &request) != nil {
			w.WriteHeader(http.StatusBadRequest)
		}
		for _, resource := range request.ResourceMetrics {
			for _, metric := range resource.ScopeMetrics[0].Metrics {
				r.keep(resource.Resource.String(), metric)
			}
		}
	})
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	r.url = server.URL + "/api/v1/otlp"
	return r
}

func (r *receiver) keep(resource string, metric *metricspb.Metric) {
	r.lock.Lock()
	defer r.lock.Unlock()
	keep := func(point *metricspb.NumberDataPoint, time uint64) {
		series := metric.Name
		for _, label := range point.Attributes {
			series += " " + label.Key + "=" + label.Value.GetStringValue()
		}
		r.points[fmt.Sprint(series, " ", time, " ", resource)] = point.GetAsDouble()
	}
	for _, point := range metric.GetGauge().GetDataPoints() {
		keep(point, point.TimeUnixNano)
	}
	if sum := metric.GetSum(); sum.GetIsMonotonic() && sum.AggregationTemporality == metricspb.AggregationTemporality_AGGREGATION_TEMPORALITY_CUMULATIVE {
		for _, point := range sum.DataPoints {
			keep(point, point.StartTimeUnixNano)
		}
	}
}

// wantSum adds up the series that match a pattern.
func (r *receiver) wantSum(t *testing.T, pattern string, want float64) {
	t.Helper()
	r.lock.Lock()
	defer r.lock.Unlock()
	sum, matching := 0.0, regexp.MustCompile("^"+pattern+" ")
	for series, value := range r.points {
		if matching.MatchString(series) {
			sum += value
		}
	}
	if math.Abs(sum-want) > 1e-6*want {
		t.Errorf("%s adds up to %v, want %v", pattern, sum, want)
	}
}
