package otlp

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"mpitrace/internal/version"
)

const defaultTimeout = 10 * time.Second // as the specification has it

// options are what the standard variables say of each request.
type options struct {
	tls     *tls.Config
	headers map[string]string
	timeout time.Duration
	gzip    bool
}

func userAgent() string { return "mpitrace/" + version.String() }

// setting returns a standard variable of the exporter, of which the one for the signal wins.
func (s Signal) setting(name string) string {
	return cmp.Or(s.ownSetting(name), strings.TrimSpace(os.Getenv("OTEL_EXPORTER_OTLP_"+name)))
}

func (s Signal) ownSetting(name string) string {
	return strings.TrimSpace(os.Getenv("OTEL_EXPORTER_OTLP_" + strings.ToUpper(s.name) + "_" + name))
}

func (s Signal) options() (o options, err error) {
	o = options{headers: map[string]string{}, timeout: defaultTimeout, gzip: strings.EqualFold(s.setting("COMPRESSION"), "gzip")}
	if milliseconds, err := strconv.ParseInt(s.setting("TIMEOUT"), 10, 32); err == nil && milliseconds > 0 {
		o.timeout = time.Duration(milliseconds) * time.Millisecond
	}
	for pair := range strings.SplitSeq(s.setting("HEADERS"), ",") {
		name, escaped, isPair := strings.Cut(pair, "=")
		// As in the SDKs, what is malformed is left out.
		if value, err := url.PathUnescape(escaped); isPair && err == nil {
			o.headers[strings.TrimSpace(name)] = strings.TrimSpace(value)
		}
	}
	o.tls, err = s.tlsConfig()
	return o, err
}

func (s Signal) tlsConfig() (*tls.Config, error) {
	config := new(tls.Config)
	if path := s.setting("CERTIFICATE"); path != "" {
		certificates, err := os.ReadFile(path)
		if config.RootCAs = x509.NewCertPool(); err != nil || !config.RootCAs.AppendCertsFromPEM(certificates) {
			return nil, cmp.Or(err, fmt.Errorf("%s holds no PEM certificate", path))
		}
	}
	if path := s.setting("CLIENT_CERTIFICATE"); path != "" {
		pair, err := tls.LoadX509KeyPair(path, s.setting("CLIENT_KEY"))
		if err != nil {
			return nil, fmt.Errorf("the client certificate %s: %w", path, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
