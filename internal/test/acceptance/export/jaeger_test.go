package export_test

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"mpitrace/internal/test/mpitest"
)

// jaeger is a real Jaeger on loopback.
type jaeger struct{ http, grpc, query string }

func freeAddresses(t *testing.T, n int) []string {
	var addresses []string
	for range n {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		mpitest.Must(t, err)
		defer listener.Close()
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses
}

func startJaeger(t *testing.T) jaeger {
	program := mpitest.NeedProgram(t, mpitest.Tool("jaeger", "bin", "jaeger-all-in-one"))
	at := freeAddresses(t, 7)
	j := jaeger{"http://" + at[0], "http://" + at[1], "http://" + at[2]}
	ownSpans := []string{"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=" + j.grpc, "OTEL_TRACES_SAMPLER=always_off"}
	process := mpitest.Command(program,
		"--collector.otlp.http.host-port", at[0], "--collector.otlp.grpc.host-port", at[1], "--query.http-server.host-port", at[2],
		"--admin.http.host-port", at[3], "--query.grpc-server.host-port", at[4],
		"--collector.grpc-server.host-port", at[5], "--collector.http-server.host-port", at[6],
	).With(ownSpans...).Within(10 * time.Minute).Start(t)
	process.WaitFor(t, `"status":"ready"`)
	return j
}

type tag struct {
	Key   string
	Value any
}

type span struct {
	SpanID, OperationName string
	StartTime, Duration   int64 // microseconds
	Tags                  []tag
	Logs                  []struct{ Fields []tag }
	References            []struct{ RefType, SpanID string }
}

func lookup(tags []tag, key string) string {
	i := slices.IndexFunc(tags, func(t tag) bool { return t.Key == key })
	if i < 0 {
		return ""
	}
	if number, ok := tags[i].Value.(float64); ok {
		return strconv.FormatFloat(number, 'f', -1, 64)
	}
	return fmt.Sprint(tags[i].Value)
}

func (s *span) tag(key string) string { return lookup(s.Tags, key) }

// spans is a trace as Jaeger's API returns it.
type spans []*span

func (all spans) where(test func(*span) bool) spans {
	return slices.DeleteFunc(slices.Clone(all), func(s *span) bool { return !test(s) })
}

// referred returns the spans that s refers to as CHILD_OF or FOLLOWS_FROM.
func (all spans) referred(s *span, kind string) spans {
	var ids []string
	for _, reference := range s.References {
		if reference.RefType == kind {
			ids = append(ids, reference.SpanID)
		}
	}
	return all.where(func(other *span) bool { return slices.Contains(ids, other.SpanID) })
}

var traceID = regexp.MustCompile(`trace ID ([0-9a-f]{32}) \(([\d,]+) spans\)`)

// fetch waits until Jaeger has as many spans as a command said that it sent.
func (j jaeger) fetch(t *testing.T, run *mpitest.Result) spans {
	t.Helper()
	said := traceID.FindStringSubmatch(run.Output())
	if said == nil {
		t.Fatalf("no trace ID in %s", run)
	}
	count, _ := strconv.Atoi(regexp.MustCompile(",").ReplaceAllString(said[2], ""))
	var reply struct{ Data []struct{ Spans spans } }
	mpitest.Eventually(t, time.Minute, "Jaeger has all "+said[2]+" spans", func() bool {
		response, err := http.Get(j.query + "/api/traces/" + said[1])
		mpitest.Must(t, err)
		defer response.Body.Close()
		reply.Data = nil
		mpitest.Must(t, json.NewDecoder(response.Body).Decode(&reply))
		return len(reply.Data) == 1 && len(reply.Data[0].Spans) == count
	})
	return reply.Data[0].Spans
}
