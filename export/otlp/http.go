package otlp

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"mime"
	"net/http"
	"os"
	"strconv"
	"time"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/protobuf/encoding/protojson"
)

const (
	defaultTimeout = 10 * time.Second // as the specification has it
	longestReply   = 1 << 20
	longestQuote   = 300 // of a refusal's text, in a message
	mostRedirects  = 10
)

// newHTTPClient stands in for the SDK's own client, which takes any reply with status 200 for
// success, and follows redirects anywhere with the user's headers.
func newHTTPClient() (*http.Client, error) {
	config, err := tlsConfig()
	if err != nil {
		return nil, err
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = config
	timeout := defaultTimeout
	if milliseconds, err := strconv.Atoi(setting("TIMEOUT")); err == nil {
		timeout = time.Duration(milliseconds) * time.Millisecond
	}
	return &http.Client{Transport: checkingReplies{transport}, CheckRedirect: checkRedirect, Timeout: timeout}, nil
}

func tlsConfig() (*tls.Config, error) {
	config := new(tls.Config)
	if path := setting("CERTIFICATE"); path != "" {
		certificates, err := os.ReadFile(path)
		if config.RootCAs = x509.NewCertPool(); err != nil || !config.RootCAs.AppendCertsFromPEM(certificates) {
			return nil, cmp.Or(err, fmt.Errorf("%s holds no PEM certificate", path))
		}
	}
	if path := setting("CLIENT_CERTIFICATE"); path != "" {
		pair, err := tls.LoadX509KeyPair(path, setting("CLIENT_KEY"))
		if err != nil {
			return nil, fmt.Errorf("the client certificate %s: %w", path, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// redirectError has the address to which the spans were not taken.
type redirectError string

func (e redirectError) Error() string {
	return "it redirects to " + string(e) + ". If that is a login, put a token in OTEL_EXPORTER_OTLP_HEADERS; if it is a collector, name it as the endpoint"
}

// checkRedirect follows a redirect only if the spans go along, to the same server.
func checkRedirect(next *http.Request, earlier []*http.Request) error {
	first := earlier[0].URL
	if next.Method != http.MethodPost || next.URL.Scheme != first.Scheme || next.URL.Host != first.Host || len(earlier) > mostRedirects {
		return redirectError(next.URL.Scheme + "://" + next.URL.Host + next.URL.Path)
	}
	return nil
}

// checkingReplies fails a success that no collector would have sent, and shortens a refusal.
type checkingReplies struct{ http.RoundTripper }

func (c checkingReplies) RoundTrip(request *http.Request) (*http.Response, error) {
	reply, err := c.RoundTripper.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(io.LimitReader(reply.Body, longestReply))
	if err != nil {
		return nil, err
	}
	mediaType, _, _ := mime.ParseMediaType(reply.Header.Get("Content-Type")) // empty if there is none
	switch {
	case reply.StatusCode/100 != 2 && mediaType == "text/html":
		body = []byte(reply.Status)
	case reply.StatusCode/100 != 2:
		body = body[:min(len(body), longestQuote)]
	case !isCollectorReply(mediaType, body):
		return nil, fmt.Errorf("it answered with a page (%s), as a login or a web site does", cmp.Or(mediaType, "of no type"))
	}
	reply.Body, reply.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return reply, nil
}

func isCollectorReply(mediaType string, body []byte) bool {
	switch {
	case mediaType == "application/x-protobuf":
		return true // the SDK decodes it
	case len(body) == 0:
		return mediaType != "text/html"
	default:
		return mediaType == "application/json" && protojson.Unmarshal(body, new(collector.ExportTraceServiceResponse)) == nil
	}
}
