package otlp

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	metricservice "go.opentelemetry.io/proto/otlp/collector/metrics/v1"
	traceservice "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	metricspb "go.opentelemetry.io/proto/otlp/metrics/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"mpitrace/export/internal/exporttest"
)

// stopClock lets no time pass, and returns the pauses that would have been made.
func stopClock(t *testing.T) *[]time.Duration {
	realNow, realSleep, pauses := now, sleep, new([]time.Duration)
	t.Cleanup(func() { now, sleep = realNow, realSleep })
	now = func() time.Time { return time.Unix(1e9, 0) }
	sleep = func(_ context.Context, pause time.Duration) error {
		*pauses = append(*pauses, pause)
		return nil
	}
	return pauses
}

// serve gives the replies in turn, and the last one ever after.
func serve(t *testing.T, replies ...http.HandlerFunc) (url string, requests *atomic.Int32) {
	requests = new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		replies[min(int(requests.Add(1)), len(replies))-1](w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL, requests
}

func answer(code int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for pair := range slices.Chunk(headers, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body)
	}
}

func encoded(code int, message proto.Message) http.HandlerFunc {
	body, _ := proto.Marshal(message)
	return answer(code, string(body), "Content-Type", protobufType)
}

func partly(rejected int64, remark string) http.HandlerFunc {
	return encoded(200, &traceservice.ExportTraceServiceResponse{
		PartialSuccess: &traceservice.ExportTracePartialSuccess{RejectedSpans: rejected, ErrorMessage: remark},
	})
}

var taken = answer(200, "")

// sendBatches sends two spans in each batch.
func sendBatches(t *testing.T, endpoint string, batches int, patience Patience) (notices []string, err error) {
	d, err := Traces.newDelivery(endpoint, patience)
	if err != nil {
		t.Fatal(err)
	}
	defer d.close()
	spans := slices.Repeat([]*tracepb.Span{{Name: strings.Repeat("x", batchSize*2/5)}}, 2*batches)
	if err := (batching{d}).UploadTraces(t.Context(), []*tracepb.ResourceSpans{{ScopeSpans: []*tracepb.ScopeSpans{{Spans: spans}}}}); err != nil {
		return nil, err
	}
	return d.outcome()
}

func TestAWarningIsToldOnceAndHoldsNothingBack(t *testing.T) {
	inJSON := answer(200, `{"partialSuccess": {"errorMessage": "old schema"}, "newer": 1}`, "Content-Type", jsonType)
	url, requests := serve(t, partly(0, "old schema"), inJSON, partly(0, ""), partly(0, "\x1b[2J"+strings.Repeat("long\n", 1e4)))
	notices, err := sendBatches(t, url, 4, ByHand)
	if err != nil || requests.Load() != 4 || len(notices) != 2 || !strings.HasSuffix(notices[0], "warns: old schema") {
		t.Fatalf("%d requests gave %q, %v", requests.Load(), notices, err)
	}
	if len(notices[1]) > 2*longestQuote || strings.ContainsAny(notices[1], "\x1b\n") {
		t.Errorf("the long warning is %q", notices[1])
	}
}

func TestRejectedSpansAreCountedAndNotSentAgain(t *testing.T) {
	url, requests := serve(t, partly(1, "over quota"), taken, partly(1<<62, "over quota"), taken)
	_, err := sendBatches(t, url, 4, ByHand)
	if _, ok := errors.AsType[RejectedError](err); !ok || requests.Load() != 4 || err.Error() != url+" rejected 3 of 8 spans: over quota" {
		t.Errorf("%d requests gave %v", requests.Load(), err)
	}
}

func TestNoBodyHidesTheStatusAndOnlyFourAreRetried(t *testing.T) {
	stopClock(t)
	for _, code := range []int{400, 401, 403, 404, 408, 413, 429, 500, 501, 502, 503, 504} {
		tries := int32(1)
		if slices.Contains([]int{429, 502, 503, 504}, code) {
			tries = mostTries
		}
		for name, c := range map[string]struct {
			reply http.HandlerFunc
			says  string
		}{
			"empty":    {answer(code, ""), ""},
			"long":     {answer(code, strings.Repeat("no ", 1e4)), ": no no"},
			"page":     {answer(code, "<html>"+strings.Repeat("<p>", 1e4)), ""},
			"status":   {encoded(code, status.New(codes.Internal, "see the log").Proto()), ": see the log"},
			"json":     {answer(code, `{"code": 8, "message": "see the log"}`), ": see the log"},
			"binary":   {answer(code, "\xff\x1b[2J\x00", "Content-Type", protobufType), ""},
			"cut off":  {answer(code, "so", "Content-Length", "1000"), ": so"},
			"not gzip": {answer(code, "plain words, as it happens", "Content-Encoding", "gzip"), ""},
		} {
			url, requests := serve(t, c.reply)
			_, err := SendMetrics(t.Context(), url, ByHand, new(metricspb.ResourceMetrics))
			said, want := fmt.Sprint(err), fmt.Sprint(code, " ", http.StatusText(code), c.says)
			if !strings.Contains(said, want) || len(said) > 2*longestQuote || strings.ContainsAny(said, "<\x1b") || requests.Load() != tries {
				t.Errorf("%d, %s: %d requests gave %q", code, name, requests.Load(), said)
			}
		}
	}
}

func TestPausesGrowAndVary(t *testing.T) {
	pauses := stopClock(t)
	hangUp := func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
	url, requests := serve(t, hangUp, answer(429, ""), answer(502, ""), answer(503, ""), answer(504, ""), taken)
	if _, err := sendBatches(t, url, 1, ByHand); err != nil || requests.Load() != 6 || len(*pauses) != 5 {
		t.Fatalf("%d requests and pauses of %v gave %v", requests.Load(), *pauses, err)
	}
	closed := httptest.NewServer(nil)
	closed.Close()
	if _, err := sendBatches(t, closed.URL, 1, ByHand); !strings.Contains(fmt.Sprint(err), "connection refused") || len(*pauses) != 10 {
		t.Fatalf("pauses of %v gave %v", *pauses, err)
	}
	for i, pause := range *pauses {
		if mean := firstPause << (i % 5); pause < mean/2 || pause > mean*3/2 {
			t.Errorf("pause %d is %v", i, pause)
		}
	}
	if slices.Equal((*pauses)[:5], (*pauses)[5:]) {
		t.Errorf("no jitter in %v", *pauses)
	}
}

func TestRetryAfter(t *testing.T) {
	const date = "Tue, 01 Jan 2030 00:00:00 GMT" // far from the client's clock
	for header, want := range map[string]time.Duration{
		"7": 7 * time.Second, "Tue, 01 Jan 2030 00:00:20 GMT": 20 * time.Second,
		"0": 0, "-3": 0, "soon": 0, "Mon, 31 Dec 2029 00:00:00 GMT": 0,
	} {
		pauses := stopClock(t)
		url, _ := serve(t, answer(429, "", "Retry-After", header, "Date", date), taken)
		if _, err := sendBatches(t, url, 1, ByHand); err != nil || len(*pauses) != 1 || (*pauses)[0] < want || (*pauses)[0] > want+2*firstPause {
			t.Errorf("%q: pauses of %v gave %v", header, *pauses, err)
		}
	}
}

func TestPatienceCoversTheWholeExport(t *testing.T) {
	busy := func(seconds string) http.HandlerFunc { return answer(503, "", "Retry-After", seconds) }
	for _, c := range []struct {
		patience Patience
		replies  []http.HandlerFunc
		pauses   int
		want     string
	}{
		{AtJobEnd, []http.HandlerFunc{busy("7")}, 0, "503 Service Unavailable (it asks for a pause of 7s)"},
		{ByHand, []http.HandlerFunc{busy("99999999999999999999")}, 0, "pause of 24h"},
		{AtJobEnd, []http.HandlerFunc{busy("1"), taken, busy("1")}, 1, "It had taken 2 of the first 2"},
	} {
		pauses := stopClock(t)
		url, _ := serve(t, c.replies...)
		if _, err := sendBatches(t, url, 3, c.patience); len(*pauses) != c.pauses || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("pauses of %v gave %v, want %q", *pauses, err, c.want)
		}
	}
}

func TestJSONWithGzipIsTheSameWhenSentAgain(t *testing.T) {
	stopClock(t)
	t.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json")
	t.Setenv("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip")
	bodies := make(chan string, mostTries)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body []byte
		if plain, err := gzip.NewReader(r.Body); err == nil && r.Header.Get("Content-Type") == jsonType {
			body, _ = io.ReadAll(plain)
		}
		if bodies <- string(body); len(bodies) == 1 {
			w.WriteHeader(http.StatusBadGateway)
		}
	}))
	defer server.Close()
	if _, err := Send(t.Context(), server.URL, exporttest.Source(t, exporttest.Story().Build(t))); err != nil || len(bodies) != 2 {
		t.Fatalf("%d requests gave %v", len(bodies), err)
	}
	if first := <-bodies; first != <-bodies || !regexp.MustCompile(`"traceId": *"[0-9a-f]{32}"`).MatchString(first) {
		t.Errorf("the first request is %.300q", first)
	}
}

type busyMetricsCollector struct {
	metricservice.UnimplementedMetricsServiceServer
	requests atomic.Int32
}

func (c *busyMetricsCollector) Export(ctx context.Context, _ *metricservice.ExportMetricsServiceRequest) (*metricservice.ExportMetricsServiceResponse, error) {
	exhausted := status.New(codes.ResourceExhausted, "full")
	switch c.requests.Add(1) {
	case 1:
		exhausted, _ = exhausted.WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(5 * time.Second)})
	case 2:
		remark := fmt.Sprint("token ", metadata.ValueFromIncomingContext(ctx, "authorization"))
		return &metricservice.ExportMetricsServiceResponse{PartialSuccess: &metricservice.ExportMetricsPartialSuccess{ErrorMessage: remark}}, nil
	}
	return nil, exhausted.Err()
}

func TestGRPCFollowsTheSameRules(t *testing.T) {
	pauses := stopClock(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer()
	metricservice.RegisterMetricsServiceServer(server, new(busyMetricsCollector))
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	t.Setenv("OTEL_EXPORTER_OTLP_METRICS_PROTOCOL", "grpc")
	t.Setenv("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip")
	t.Setenv("OTEL_EXPORTER_OTLP_HEADERS", "Authorization=a+b%3D")

	notices, err := SendMetrics(t.Context(), listener.Addr().String(), ByHand, new(metricspb.ResourceMetrics))
	if err != nil || !strings.Contains(fmt.Sprint(notices), "warns: token [a+b=]") || len(*pauses) != 1 || (*pauses)[0] < 5*time.Second {
		t.Errorf("pauses of %v gave %q, %v", *pauses, notices, err)
	}
	_, err = SendMetrics(t.Context(), listener.Addr().String(), ByHand, new(metricspb.ResourceMetrics))
	if !strings.Contains(fmt.Sprint(err), "ResourceExhausted: full") || len(*pauses) != 1 {
		t.Errorf("with no advice to retry, pauses of %v gave %v", *pauses, err)
	}
}
