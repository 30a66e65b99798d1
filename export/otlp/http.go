package otlp

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	statuspb "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

const (
	protobufType = "application/x-protobuf"
	jsonType     = "application/json"

	longestReply      = 4 << 20
	longestRetryAfter = 24 * time.Hour
	mostRedirects     = 10
)

type httpTransport struct {
	options
	client  *http.Client
	address string
	asJSON  bool
}

func newHTTPTransport(address *url.URL, asJSON bool, o options) transport {
	connections := http.DefaultTransport.(*http.Transport).Clone()
	connections.TLSClientConfig = o.tls
	client := &http.Client{Transport: connections, CheckRedirect: checkRedirect, Timeout: o.timeout}
	return httpTransport{o, client, address.String(), asJSON}
}

func (h httpTransport) close() { h.client.CloseIdleConnections() }

func (h httpTransport) export(ctx context.Context, request, reply proto.Message) error {
	post, err := h.newPost(ctx, request)
	if err != nil {
		return err
	}
	response, err := h.client.Do(post)
	if err != nil && isConnectionFailure(err) {
		return transientError{error: err}
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	// The status decides, whatever becomes of the body.
	body, err := io.ReadAll(io.LimitReader(response.Body, longestReply))
	mediaType, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type")) // empty if there is none
	status := strings.TrimSpace(fmt.Sprint(response.StatusCode, " ", http.StatusText(response.StatusCode)))
	if response.StatusCode/100 != 2 {
		refused := refusal{status: status, text: reasonIn(mediaType, body), misplaced: response.StatusCode == http.StatusNotFound}
		switch response.StatusCode {
		case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
			return transientError{refused, retryAfter(response.Header)}
		}
		return refused
	}
	if err != nil {
		return refusal{status: status, text: "but its reply broke off: " + err.Error()}
	}
	if !decodeReply(mediaType, body, reply) {
		page := fmt.Sprintf("a page (%s) that is no collector's reply, as from a login or a web site", cmp.Or(mediaType, "of no type"))
		return refusal{status: status, text: page, misplaced: true}
	}
	return nil
}

func (h httpTransport) newPost(ctx context.Context, request proto.Message) (*http.Request, error) {
	mediaType, marshal := protobufType, proto.Marshal
	if h.asJSON {
		mediaType, marshal, request = jsonType, marshalJSON, proto.Clone(request)
	}
	body, err := marshal(request)
	if err != nil {
		return nil, err
	}
	header := http.Header{"User-Agent": {userAgent()}}
	for name, value := range h.headers {
		header.Set(name, value)
	}
	header.Set("Content-Type", mediaType)
	if h.gzip {
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		_, _ = packer.Write(body) // a buffer takes everything
		_ = packer.Close()
		body = packed.Bytes()
		header.Set("Content-Encoding", "gzip")
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, h.address, bytes.NewReader(body))
	if err == nil {
		post.Header = header
	}
	return post, err
}

// isConnectionFailure is false for what the next try would meet too, such as a bad certificate or name.
func isConnectionFailure(err error) bool {
	if name, ok := errors.AsType[*net.DNSError](err); ok {
		return !name.IsNotFound
	}
	if operation, ok := errors.AsType[*net.OpError](err); ok {
		return !strings.HasSuffix(operation.Op, " error") // "remote error" is an alert of TLS
	}
	failure, ok := errors.AsType[net.Error](err)
	return ok && failure.Timeout() || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

// retryAfter reads seconds or a date. A date counts from the server's own clock, if it gives that.
func retryAfter(header http.Header) time.Duration {
	text := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(text, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, longestRetryAfter)
	}
	until, err := http.ParseTime(text)
	if err != nil {
		return 0
	}
	from, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		from = now()
	}
	return min(until.Sub(from), longestRetryAfter)
}

// reasonIn returns what the body of a refusal says to a person, if anything.
func reasonIn(mediaType string, body []byte) string {
	var status statuspb.Status
	var object struct{ Message string }
	switch {
	case mediaType == "text/html":
		return ""
	case mediaType == protobufType:
		_ = proto.Unmarshal(body, &status)
		return status.Message
	case json.Unmarshal(body, &object) == nil && object.Message != "":
		return object.Message
	}
	return string(body)
}

// decodeReply is false for a success that no collector would have sent.
func decodeReply(mediaType string, body []byte, reply proto.Message) bool {
	switch {
	case len(body) == 0:
		return mediaType != "text/html"
	case mediaType == protobufType:
		return proto.Unmarshal(body, reply) == nil
	case mediaType == jsonType:
		// A newer collector may add fields, but JSON that has only such fields is something else's.
		return protojson.Unmarshal(body, reply) == nil ||
			protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(body, reply) == nil && proto.Size(reply) > 0
	}
	return false
}

// redirectError has the address to which the data was not taken.
type redirectError string

func (e redirectError) Error() string {
	return "it redirects to " + string(e) + ". If that is a login, put a token in OTEL_EXPORTER_OTLP_HEADERS; if it is a collector, name it as the endpoint"
}

// checkRedirect follows a redirect only if the data goes along, to the same server.
func checkRedirect(next *http.Request, earlier []*http.Request) error {
	first := earlier[0].URL
	if next.Method != http.MethodPost || next.URL.Scheme != first.Scheme || next.URL.Host != first.Host || len(earlier) > mostRedirects {
		return redirectError(quote(next.URL.Scheme + "://" + next.URL.Host + next.URL.Path))
	}
	return nil
}
