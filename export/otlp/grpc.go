package otlp

import (
	"context"
	"fmt"
	"net/url"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/encoding/gzip"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

type grpcTransport struct {
	options
	connection *grpc.ClientConn
	method     string
}

func newGRPCTransport(address *url.URL, method string, o options) (transport, error) {
	security := insecure.NewCredentials()
	if address.Scheme == "https" {
		security = credentials.NewTLS(o.tls)
	}
	connection, err := grpc.NewClient(address.Host, grpc.WithTransportCredentials(security), grpc.WithUserAgent(userAgent()))
	return grpcTransport{o, connection, method}, err
}

func (g grpcTransport) close() { _ = g.connection.Close() }

func (g grpcTransport) export(ctx context.Context, request, reply proto.Message) error {
	ctx, cancel := context.WithTimeout(ctx, g.timeout)
	defer cancel()
	for name, value := range g.headers {
		ctx = metadata.AppendToOutgoingContext(ctx, name, value)
	}
	var compression []grpc.CallOption
	if g.gzip {
		compression = append(compression, grpc.UseCompressor(gzip.Name))
	}
	failure := status.Convert(g.connection.Invoke(ctx, g.method, request, reply, compression...))
	if failure.Code() == codes.OK {
		return nil
	}
	err := refusal{status: fmt.Sprint(failure.Code()), text: failure.Message(), misplaced: failure.Code() == codes.Unavailable}
	var advice *errdetails.RetryInfo
	for _, detail := range failure.Details() {
		if info, ok := detail.(*errdetails.RetryInfo); ok {
			advice = info
		}
	}
	if transientCodes[failure.Code()] || failure.Code() == codes.ResourceExhausted && advice != nil {
		return transientError{err, min(advice.GetRetryDelay().AsDuration(), longestRetryAfter)}
	}
	return err
}

var transientCodes = map[codes.Code]bool{
	codes.Canceled: true, codes.DeadlineExceeded: true, codes.Aborted: true,
	codes.OutOfRange: true, codes.Unavailable: true, codes.DataLoss: true,
}
