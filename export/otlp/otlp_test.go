package otlp

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"mpitrace/export"
	"mpitrace/export/internal/exporttest"
	"mpitrace/internal/test/simulate"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

type keyValue struct {
	Key   string
	Value map[string]any
}

type jsonSpan struct {
	TraceID, SpanID, ParentSpanID, Name string
	StartTimeUnixNano                   string
	Attributes                          []keyValue
	Links                               []struct{ SpanID string }
	Events                              []struct{ Name string }
	Status                              struct{ Code int }
}

func (s *jsonSpan) get(key string) string {
	for _, attribute := range s.Attributes {
		for _, value := range attribute.Value {
			if attribute.Key == key {
				return fmt.Sprint(value)
			}
		}
	}
	return ""
}

func written(t *testing.T, source export.Source) (spans []*jsonSpan, notices []string) {
	t.Helper()
	var out bytes.Buffer
	notices, err := Write(&out, source)
	if err != nil {
		t.Fatal(err)
	}
	var file struct {
		ResourceSpans []struct{ ScopeSpans []struct{ Spans []*jsonSpan } }
	}
	if err := json.Unmarshal(out.Bytes(), &file); err != nil {
		t.Fatal(err)
	}
	return file.ResourceSpans[0].ScopeSpans[0].Spans, notices
}

func find(t *testing.T, spans []*jsonSpan, key, value string) *jsonSpan {
	t.Helper()
	i := slices.IndexFunc(spans, func(s *jsonSpan) bool { return s.get(key) == value })
	if i < 0 {
		t.Fatalf("no span has %s=%s", key, value)
	}
	return spans[i]
}

func TestAStuckCallInALibraryHasTheUsersLine(t *testing.T) {
	const norm = "VecNorm in /usr/lib/libpetsc.so"
	job := tracetest.New(2)
	job.Rank(0).Allreduce(8).At(norm).Hang()
	job.Rank(0).Doing(trace.Computing, "opal_progress in /usr/lib/libopen-pal.so", norm, "log solve.py:7")
	job.Rank(1).Barrier().Hang()
	spans, _ := written(t, exporttest.Source(t, job.Build(t)))
	if s := find(t, spans, "mpi.path", "log (solve.py:7) → PETSc VecNorm → MPI_Allreduce"); s.get("mpi.site") != "log (solve.py:7)" || s.get("code.line.number") != "7" {
		t.Errorf("got %+v", s)
	}
}

func TestSmallestBudgetKeepsWhatMatters(t *testing.T) {
	source := exporttest.Source(t, exporttest.Story().Build(t))
	source.Budget = 50
	spans, notices := written(t, source)

	if !regexp.MustCompile(`^[0-9a-f]{32} [0-9a-f]{16}$`).MatchString(spans[0].TraceID+" "+spans[0].SpanID) || !strings.Contains(notices[0], spans[0].TraceID) {
		t.Errorf("IDs %s and %s, announced as %q", spans[0].TraceID, spans[0].SpanID, notices[0])
	}
	send, receive := find(t, spans, "code.line.number", "20"), find(t, spans, "code.line.number", "21")
	if len(receive.Links) != 1 || receive.Links[0].SpanID != send.SpanID {
		t.Errorf("the slow receive links to %v, want %s", receive.Links, send.SpanID)
	}
	for key, want := range map[string]string{"mpi.peer": "0", "mpi.tag": "7", "mpi.bytes": "1024", "mpi.waited_for": "0", "host.name": "h2"} {
		if receive.get(key) != want {
			t.Errorf("the wildcard receive has %s=%q, want %s", key, receive.get(key), want)
		}
	}
	if stuck := find(t, spans, "mpi.returned", "false"); stuck.Status.Code != 2 || len(stuck.Events) != 1 || stuck.Events[0].Name != "timeout" {
		t.Errorf("rank 0 is stuck in %+v", stuck)
	}
	if said := strings.Join(notices, "\n"); !strings.Contains(said, "are folded") || !strings.Contains(said, "lacks 10 calls") {
		t.Errorf("notices: %s", said)
	}
}

func TestBulkEveryCallIsInOneSpanWithinTheBudget(t *testing.T) {
	for _, options := range []simulate.Options{
		{Ranks: 2, Calls: 100},
		{Ranks: 4, Calls: 200_000, MaxSize: 128 << 10},
		{Ranks: 27, Calls: 20_000, Fault: simulate.Straggler},
		{Ranks: 250, Fault: simulate.Hang},
		{Ranks: 600, Fault: simulate.Hang},
	} {
		source := exporttest.Simulated(t, options)
		for _, source.Budget = range []int{50, 333, DefaultBudget} {
			spans, _ := written(t, source)
			var calls uint64
			for _, s := range spans[1:] {
				n, _ := strconv.ParseUint(s.get("mpi.calls")+s.get("mpi.failed_polls"), 10, 64)
				if calls += n; n == 0 && strings.HasPrefix(s.Name, "MPI_") {
					calls++
				}
			}
			if len(spans) > source.Budget || calls != source.Report.Calls {
				t.Errorf("%+v: %d spans of %d hold %d calls of %d", options, len(spans), source.Budget, calls, source.Report.Calls)
			}
			if options.Fault != simulate.Hang {
				continue
			}
			culprit := fmt.Sprint("rank ", options.Culprit())
			if find(t, spans, "mpitrace.culprit", "true").Name != culprit || !strings.Contains(spans[0].Name, culprit) {
				t.Errorf("%+v: the culprit has no span of its own, or is not in the title %q", options, spans[0].Name)
			}
			first := slices.MinFunc(spans[1:], func(a, b *jsonSpan) int { return strings.Compare(a.StartTimeUnixNano, b.StartTimeUnixNano) })
			if options.Ranks > source.Budget/8 && first.Name != culprit {
				t.Errorf("%+v: Jaeger would list %s first", options, first.Name)
			}
			if !slices.ContainsFunc(spans, func(s *jsonSpan) bool { return strings.Contains(s.get("mpi.doing"), "relax") }) {
				t.Errorf("%+v: no span says what the culprit does", options)
			}
		}
	}
}

func TestSelection(t *testing.T) {
	source := exporttest.Source(t, exporttest.Story().Build(t))
	source.Selection = export.Selection{Ranks: export.Ranks{{1, 1}}, From: 400e6, To: 600e6}
	spans, _ := written(t, source)
	var names []string
	for _, s := range spans {
		names = append(names, s.Name)
	}
	if want := []string{"rank 1", "MPI_Recv"}; !strings.HasPrefix(names[0], "job hung") || !slices.Equal(names[1:], want) {
		t.Errorf("spans %q, want %q", names, want)
	}
}

func TestAFloodOfEventsIsCountedAndKeepsTheGravest(t *testing.T) {
	job := exporttest.Story()
	log := job.Host(0).NetworkLogs[0]
	for i := range trace.Time(300) {
		log.Events = append(log.Events, trace.NetworkEvent{At: log.To - 300 + i, Kind: trace.NetRetransmit, Rank: 0, Count: 1})
	}
	spans, notices := written(t, exporttest.Source(t, job.Build(t)))
	stuck := find(t, spans, "mpitrace.omitted_events", "201")
	if len(stuck.Events) != mostSpanEvents || stuck.Events[0].Name != "timeout" || !strings.Contains(strings.Join(notices, ""), "201 network events") {
		t.Errorf("the stuck call has %+v; notices: %q", stuck.Events, notices)
	}
}

func TestFunctionsShareTheBudgetWithCalls(t *testing.T) {
	spans, _ := written(t, exporttest.Source(t, exporttest.Sampled().Build(t)))
	if s := find(t, spans, "mpitrace.file", "/scratch/out"); s.get("mpitrace.site") != "save (io.c:7)" || s.ParentSpanID != find(t, spans, "process.pid", spans[1].get("process.pid")).SpanID {
		t.Errorf("got %+v", s)
	}
	job := tracetest.New(2)
	for r := range job.All {
		for step := range 100 {
			r.Run(time.Duration(10+step)*time.Millisecond, fmt.Sprintf("stage%d app.c:%d", step, step+1))
			r.Barrier()
		}
	}
	source := exporttest.Source(t, job.Finalize().Build(t))
	for _, source.Budget = range []int{50, 220, 300} {
		spans, notices := written(t, source)
		find(t, spans, "code.function.name", "stage99")
		if said := strings.Join(notices, "\n"); len(spans) > source.Budget || !strings.Contains(said, "of 200 sampled runs") || strings.Contains(said, "folded") != (source.Budget == 50) {
			t.Errorf("%d spans for a budget of %d: %s", len(spans), source.Budget, said)
		}
	}
}
