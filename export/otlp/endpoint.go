package otlp

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"path"
	"strings"
	"syscall"

	"mpitrace/internal/present/words"
)

// DefaultEndpoint returns the endpoint that the OTEL_* variables name, if any.
func (s Signal) DefaultEndpoint() string { return s.setting("ENDPOINT") }

// HasHeadersForAnother reports whether the variables have headers, and do not name this endpoint's server.
func (s Signal) HasHeadersForAnother(endpoint string) bool {
	given, err := s.parseEndpoint(endpoint)
	if err != nil || s.setting("HEADERS") == "" {
		return false
	}
	own, err := s.parseEndpoint("")
	return err != nil || own.Scheme != given.Scheme || own.Host != given.Host
}

// CheckEndpoint says what is wrong with an endpoint's spelling or protocol, without connecting.
func (s Signal) CheckEndpoint(endpoint string) error {
	d, err := s.newDelivery(endpoint, 0)
	if err == nil {
		d.close()
	}
	return err
}

// newDelivery connects only with its first request. An empty endpoint stands for DefaultEndpoint.
func (s Signal) newDelivery(endpoint string, patience Patience) (*delivery, error) {
	address, err := s.parseEndpoint(endpoint)
	if err != nil {
		return nil, err
	}
	o, err := s.options()
	if err != nil {
		return nil, err
	}
	d := &delivery{signal: s, endpoint: cmp.Or(endpoint, s.DefaultEndpoint()), patience: patience}
	switch protocol := strings.ToLower(s.setting("PROTOCOL")); protocol {
	case "grpc":
		d.transport, err = newGRPCTransport(address, s.method, o)
	case "", "http/protobuf", "http/json":
		d.transport = newHTTPTransport(address, protocol == "http/json", o)
	default:
		err = fmt.Errorf("the OTLP protocol %q is none of http/protobuf, http/json and grpc", protocol)
	}
	return d, err
}

// parseEndpoint completes a URL as people type it. An empty one stands for the environment's.
func (s Signal) parseEndpoint(endpoint string) (*url.URL, error) {
	isBase := endpoint == "" && s.ownSetting("ENDPOINT") == ""
	isExact := endpoint == "" && !isBase
	endpoint = cmp.Or(strings.TrimSpace(endpoint), s.DefaultEndpoint())
	if !strings.Contains(endpoint, "://") {
		endpoint = s.schemeFor(endpoint) + endpoint
	}
	address, err := url.Parse(endpoint)
	switch {
	case err != nil || address.Hostname() == "" || address.Scheme != "http" && address.Scheme != "https":
		return nil, fmt.Errorf("the endpoint %q is not a URL such as http://localhost:4318", endpoint)
	case address.User != nil:
		return nil, errors.New("the endpoint has a user name; put credentials in OTEL_EXPORTER_OTLP_HEADERS")
	case isBase || !isExact && s.isBasePath(address.Path):
		address = address.JoinPath("/v1/" + s.name)
	}
	return address, nil
}

// isBasePath is also true of /api/v1/otlp and /otlp, as Prometheus and its kin name their receivers.
func (s Signal) isBasePath(urlPath string) bool {
	return strings.Trim(urlPath, "/") == "" || s.name == Metrics.name && path.Base(urlPath) == "otlp"
}

// schemeFor keeps the tokens in headers off the network, unless the user asks for plain HTTP.
func (s Signal) schemeFor(endpoint string) string {
	switch insecure := strings.ToLower(s.setting("INSECURE")); {
	case insecure == "true", insecure != "false" && s.setting("CERTIFICATE") == "" && isLoopback(endpoint):
		return "http://"
	default:
		return "https://"
	}
}

func isLoopback(endpoint string) bool {
	address, err := url.Parse("//" + endpoint)
	return err == nil && (address.Hostname() == "localhost" || net.ParseIP(address.Hostname()).IsLoopback())
}

// A refusal is a server's answer to a request that it did not take.
type refusal struct {
	status, text string
	misplaced    bool // the server may be no collector at all
}

func (r refusal) Error() string {
	if text := quote(r.text); text != "" {
		return r.status + ": " + text
	}
	return r.status
}

// explain puts the cause of a failed request in the user's terms.
func (d *delivery) explain(err error) error {
	hint := ""
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err, hint = failed.Err, ". "+d.signal.receiver
	}
	_, isCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	_, isRedirect := errors.AsType[redirectError](err)
	refused, _ := errors.AsType[refusal](err)
	switch {
	case isCertificate, isRedirect:
		hint = ""
	case errors.Is(err, http.ErrSchemeMismatch):
		hint = ". To send without TLS, begin the endpoint with http://"
	case errors.Is(err, syscall.ECONNREFUSED):
		err = syscall.ECONNREFUSED
	case refused.misplaced:
		hint = ". " + d.signal.receiver
	}
	if d.sent > 0 {
		hint += fmt.Sprintf(". It had taken %s of the first %s", words.Number(d.sent-d.rejected), words.Number(d.sent))
	}
	return fmt.Errorf("can't send %ss to %s: %w%s", d.signal.item, d.endpoint, err, hint)
}
