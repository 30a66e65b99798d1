package otlp

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
)

// A busy collector gets a second chance, but a person is waiting, so not the SDK's whole minute.
var retry = otlptracehttp.RetryConfig{
	Enabled: true, InitialInterval: 100 * time.Millisecond, MaxInterval: time.Second, MaxElapsedTime: 2 * time.Second,
}

// longestReply tells a collector's few bytes from the page that Jaeger's UI serves, with status
// 200, at every path. The SDK would take that page for success.
const longestReply = 1000

// setting returns a standard variable of the exporter, of which the one for traces wins.
func setting(name string) string {
	return strings.TrimSpace(cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name)))
}

// DefaultEndpoint returns the endpoint that the OTEL_* variables name, if any.
func DefaultEndpoint() string { return setting("ENDPOINT") }

// CheckEndpoint says what is wrong with an endpoint's spelling or protocol, without connecting.
func CheckEndpoint(endpoint string) error {
	_, err := newClient(endpoint)
	return err
}

// newClient leaves headers, certificates, compression and the timeout to the SDK, which reads them
// from the environment.
func newClient(endpoint string) (otlptrace.Client, error) {
	address, err := parseEndpoint(endpoint)
	if err != nil {
		return nil, err
	}
	switch protocol := setting("PROTOCOL"); strings.ToLower(protocol) {
	case "grpc":
		return otlptracegrpc.NewClient(
			otlptracegrpc.WithEndpointURL(address.String()), otlptracegrpc.WithRetry(otlptracegrpc.RetryConfig(retry))), nil
	case "", "http/protobuf", "http/json":
		return otlptracehttp.NewClient(
			otlptracehttp.WithEndpointURL(address.String()), otlptracehttp.WithRetry(retry),
			otlptracehttp.WithMaxResponseSize(longestReply)), nil
	default:
		return nil, fmt.Errorf("the OTLP protocol %q is none of http/protobuf, http/json and grpc", protocol)
	}
}

// parseEndpoint completes a URL as people type it. An empty one stands for the environment's.
func parseEndpoint(endpoint string) (*url.URL, error) {
	isBase := endpoint == "" && os.Getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") == ""
	isExact := endpoint == "" && !isBase
	endpoint = cmp.Or(strings.TrimSpace(endpoint), DefaultEndpoint())
	if !strings.Contains(endpoint, "://") {
		scheme := "http://"
		if strings.EqualFold(setting("INSECURE"), "false") || setting("CERTIFICATE") != "" {
			scheme = "https://"
		}
		endpoint = scheme + endpoint
	}
	address, err := url.Parse(endpoint)
	switch {
	case err != nil || address.Hostname() == "" || address.Scheme != "http" && address.Scheme != "https":
		return nil, fmt.Errorf("the endpoint %q is not a URL such as http://localhost:4318", endpoint)
	case address.User != nil:
		return nil, errors.New("the endpoint has a user name; put credentials in OTEL_EXPORTER_OTLP_HEADERS")
	case isBase || !isExact && strings.Trim(address.Path, "/") == "":
		address = address.JoinPath("/v1/traces")
	}
	return address, nil
}

// explain puts the cause of a failed upload in the user's terms.
func explain(err error, endpoint string) error {
	const ports = "Jaeger takes OTLP on port 4318, or on 4317 with OTEL_EXPORTER_OTLP_PROTOCOL=grpc"
	cause := strings.NewReplacer("traces export: ", "", "max retry time elapsed: ", "", "max retry time would elapse: ", "",
		"retry-able request failed: ", "", "\n", "; ").Replace(err.Error())
	switch {
	case strings.Contains(cause, "response body too large"):
		cause = "it answered with a page, as a web site does. " + ports
	case strings.Contains(cause, "connection refused"):
		cause = "connection refused. " + ports
	case strings.Contains(cause, "malformed HTTP"), strings.Contains(cause, "server preface"):
		cause += ". " + ports
	}
	return fmt.Errorf("can't send spans to %s: %s", cmp.Or(endpoint, DefaultEndpoint()), cause)
}
