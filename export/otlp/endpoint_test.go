package otlp

import (
	"context"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"mpitrace/export/internal/exporttest"
	"mpitrace/internal/present/words"
	"mpitrace/internal/test/simulate"
)

func TestEndpointsAsPeopleGiveThem(t *testing.T) {
	for _, c := range []struct{ flag, general, traces, want string }{
		{flag: "http://a:4318", want: "http://a:4318/v1/traces"},
		{flag: " a:4318/ ", want: "https://a:4318/v1/traces"},
		{general: "10.1.2.3:4318", want: "https://10.1.2.3:4318/v1/traces"},
		{flag: "localhost.example:4318", want: "https://localhost.example:4318/v1/traces"},
		{flag: "localhost:4318", want: "http://localhost:4318/v1/traces"},
		{flag: "127.0.0.2:4318", want: "http://127.0.0.2:4318/v1/traces"},
		{flag: "[::1]:4318", want: "http://[::1]:4318/v1/traces"},
		{flag: "https://a/v1/traces", general: "http://b", want: "https://a/v1/traces"},
		{flag: "https://a/own/path", want: "https://a/own/path"},
		{general: "https://b/otlp", want: "https://b/otlp/v1/traces"},
		{general: "https://b", traces: "https://c/in", want: "https://c/in"},
		{flag: "http://user:secret@a"},
		{flag: "http://"},
	} {
		t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", c.general)
		t.Setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", c.traces)
		if got, err := Traces.parseEndpoint(c.flag); (err != nil) != (c.want == "") || err == nil && got.String() != c.want {
			t.Errorf("%+v gives %v, %v", c, got, err)
		}
	}
}

func TestTLSHeadersAndServiceNameComeFromTheEnvironment(t *testing.T) {
	var got atomic.Value
	server := httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		got.Store(r.URL.Path + r.Header.Get("Authorization") + string(body))
	}))
	defer server.Close()
	source := exporttest.Source(t, exporttest.Story().Build(t))
	if _, err := Send(t.Context(), server.URL, source); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("with an unknown certificate: %v", err)
	}

	certificate := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(certificate, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("OTEL_EXPORTER_OTLP_CERTIFICATE", certificate)
	t.Setenv("OTEL_EXPORTER_OTLP_HEADERS", "Authorization=Bearer%20abc")
	t.Setenv("OTEL_SERVICE_NAME", "my-solver")
	t.Setenv("OTEL_TRACES_SAMPLER", "always_off")
	if _, err := Send(t.Context(), server.URL, source); err != nil {
		t.Fatal(err)
	}
	if request := got.Load().(string); !strings.HasPrefix(request, "/v1/tracesBearer abc") || !strings.Contains(request, "my-solver") {
		t.Errorf("the server got %.200q", request)
	}
}

var rejecting = &collector.ExportTraceServiceResponse{
	PartialSuccess: &collector.ExportTracePartialSuccess{RejectedSpans: 3, ErrorMessage: "over quota"},
}

func TestRefusalsAreErrors(t *testing.T) {
	source := exporttest.Source(t, exporttest.Story().Build(t))
	for want, handler := range map[string]http.HandlerFunc{
		"401": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) },
		"403": func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusForbidden)
			_, _ = io.WriteString(w, strings.Repeat("<p>", 1<<21))
		},
		"text/html":  func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>Sign in</html>") },
		"text/plain": func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "Sign in") },
		"application/json": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, `{"login": "required"}`)
		},
		"/login": func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/login" {
				http.Redirect(w, r, "/login", http.StatusFound)
			}
		},
		"too busy": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "3600")
			http.Error(w, "too busy", http.StatusServiceUnavailable)
		},
		"over quota": func(w http.ResponseWriter, _ *http.Request) {
			reply, _ := proto.Marshal(rejecting)
			w.Header().Set("Content-Type", "application/x-protobuf")
			_, _ = w.Write(reply)
		},
	} {
		server := httptest.NewServer(handler)
		if _, err := Send(t.Context(), server.URL, source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v, want one about %q", err, want)
		}
		server.Close()
	}
}

func TestRedirectsTakeHeadersToNoOtherServer(t *testing.T) {
	var reached atomic.Int32
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Add(1) }))
	defer other.Close()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if to := map[string]string{"/away": other.URL, "/moved": "/here"}[r.URL.Path]; to != "" {
			http.Redirect(w, r, to, http.StatusTemporaryRedirect)
		}
	}))
	defer server.Close()
	source := exporttest.Source(t, exporttest.Story().Build(t))
	if _, err := Send(t.Context(), server.URL+"/moved", source); err != nil {
		t.Errorf("to another path of the server: %v", err)
	}
	if _, err := Send(t.Context(), server.URL+"/away", source); err == nil || !strings.Contains(err.Error(), other.URL) || reached.Load() != 0 {
		t.Errorf("to another server, which got %d requests: %v", reached.Load(), err)
	}
}

// grpcCollector has gRPC's default limit of 4 MiB a message.
type grpcCollector struct {
	collector.UnimplementedTraceServiceServer
	spans, bytes atomic.Int64
	rejects      atomic.Bool
}

func (c *grpcCollector) Export(_ context.Context, r *collector.ExportTraceServiceRequest) (*collector.ExportTraceServiceResponse, error) {
	if c.rejects.Load() {
		return rejecting, nil
	}
	c.spans.Add(int64(len(r.ResourceSpans[0].ScopeSpans[0].Spans)))
	c.bytes.Add(int64(proto.Size(r)))
	return &collector.ExportTraceServiceResponse{}, nil
}

func TestBulkGRPC(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server, c := grpc.NewServer(), new(grpcCollector)
	collector.RegisterTraceServiceServer(server, c)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	t.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")

	source := exporttest.Simulated(t, simulate.Options{Ranks: 8, Calls: 20_000})
	source.Budget = 20_000
	notices, err := Send(t.Context(), listener.Addr().String(), source)
	if err != nil || !strings.Contains(notices[0], words.Count(c.spans.Load(), "span")) || c.bytes.Load() < 4<<20 {
		t.Errorf("%q, %v; the collector got %d spans in %d bytes", notices, err, c.spans.Load(), c.bytes.Load())
	}
	c.rejects.Store(true)
	source.Budget = 50
	if _, err := Send(t.Context(), listener.Addr().String(), source); err == nil || !strings.Contains(err.Error(), "over quota") {
		t.Errorf("after a partial success: %v", err)
	}
}
