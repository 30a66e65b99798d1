package otlp

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"syscall"
	"time"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// A busy collector gets a second chance, but a person is waiting, so not the SDK's whole minute.
var retry = otlptracehttp.RetryConfig{
	Enabled: true, InitialInterval: 100 * time.Millisecond, MaxInterval: time.Second, MaxElapsedTime: 2 * time.Second,
}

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

// newClient leaves headers and compression to the SDK, which reads them from the environment.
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
		client, err := newHTTPClient()
		if err != nil {
			return nil, err
		}
		return otlptracehttp.NewClient(
			otlptracehttp.WithEndpointURL(address.String()), otlptracehttp.WithRetry(retry), otlptracehttp.WithHTTPClient(client)), nil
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
		endpoint = schemeFor(endpoint) + endpoint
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

// schemeFor keeps the tokens in headers off the network, unless the user asks for plain HTTP.
func schemeFor(endpoint string) string {
	switch insecure := strings.ToLower(setting("INSECURE")); {
	case insecure == "true", insecure != "false" && setting("CERTIFICATE") == "" && isLoopback(endpoint):
		return "http://"
	default:
		return "https://"
	}
}

func isLoopback(endpoint string) bool {
	address, err := url.Parse("//" + endpoint)
	return err == nil && (address.Hostname() == "localhost" || net.ParseIP(address.Hostname()).IsLoopback())
}

// explain puts the cause of a failed upload in the user's terms.
func explain(err error, endpoint string) error {
	const ports = ". Jaeger takes OTLP on port 4318, or on 4317 with OTEL_EXPORTER_OTLP_PROTOCOL=grpc"
	hint := ""
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err, hint = failed.Err, ports
	}
	_, isCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	_, isRedirect := errors.AsType[redirectError](err)
	switch {
	case isCertificate, isRedirect:
		hint = ""
	case errors.Is(err, http.ErrSchemeMismatch):
		hint = ". To send without TLS, begin the endpoint with http://"
	case errors.Is(err, syscall.ECONNREFUSED):
		err = syscall.ECONNREFUSED
	case status.Code(err) == codes.Unavailable:
		hint = ports
	}
	return fmt.Errorf("can't send spans to %s: %w%s", cmp.Or(endpoint, DefaultEndpoint()), err, hint)
}
