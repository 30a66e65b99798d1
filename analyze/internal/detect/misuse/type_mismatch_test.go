package misuse_test

import (
	"testing"

	"mpitrace/analyze/report"
	"mpitrace/internal/test/storytest"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

const (
	ints    trace.Pattern = "MPI_INT/4"
	floats  trace.Pattern = "MPI_FLOAT/4"
	doubles trace.Pattern = "MPI_DOUBLE/8"
)

func typed(data trace.Pattern) func(*trace.Signature) {
	return func(s *trace.Signature) { s.Data = data }
}

func wantTypeSeverity(t *testing.T, j *tracetest.Job, want report.Severity) {
	t.Helper()
	if r := storytest.Played(t, j); want == "" {
		storytest.WantKinds(t, r)
	} else if f := storytest.WantKinds(t, r, report.TypeMismatch); f.Severity != want {
		t.Errorf("want %s, got %s: %s", want, f.Severity, f.Summary)
	}
}

func TestTypeSignaturesOfAMessage(t *testing.T) {
	for _, c := range []struct {
		sent, expected trace.Pattern
		bytes, room    int64
		want           report.Severity
	}{
		{ints, ints, 8, 80, ""},
		{ints, "", 8, 8, ""},
		{ints, "2*MPI_INT/4 MPI_DOUBLE/8", 8, 16, ""},
		{ints, "2*MPI_INT/4 MPI_DOUBLE/8", 12, 16, report.Error},
		{"MPI_INT/4 MPI_FLOAT/4", "MPI_INT/4 MPI_FLOAT/4 MPI_INT/4 MPI_FLOAT/4", 1600, 1600, ""},
		{"MPI_INT/4 MPI_FLOAT/4", "MPI_INT/4 MPI_FLOAT/4 MPI_INT/4", 24, 24, report.Error},
		{"MPI_DOUBLE_INT/12", "MPI_DOUBLE/8 MPI_INT/4", 24, 24, ""},
		{"MPI_2REAL/8", "MPI_REAL/4", 16, 16, ""},
		{"MPI_PACKED/1", doubles, 8, 8, ""},
		{"MPI_OF_A_LATER_STANDARD/8", doubles, 8, 8, ""},
		{"MPI_LONG_LONG/8", "MPI_LONG_LONG_INT/8", 8, 8, ""},
		{"MPI_LONG/8", "MPI_INT64_T/8", 8, 8, report.Note},
		{"MPI_INTEGER/4", ints, 8, 8, report.Note},
		{"MPI_DOUBLE_COMPLEX/16", doubles, 16, 16, report.Note},
		{"MPI_BYTE/1", doubles, 16, 16, report.Note},
		{"MPI_BYTE/1", doubles, 2, 16, report.Error},
		{"MPI_CHAR/1", ints, 8, 8, report.Warning},
		{"MPI_CHAR/1", ints, 4, 16, report.Error},
		{"MPI_UNSIGNED/4", ints, 8, 8, report.Warning},
		{"MPI_LONG/8", ints, 8, 8, report.Error},
		{ints, ints, 12, 8, report.Error},
	} {
		t.Run(string(c.sent+" to "+c.expected), func(t *testing.T) {
			j := tracetest.New(2)
			j.Rank(0).Send(1, 0, c.bytes).With(typed(c.sent))
			j.Rank(1).Recv(0, 0, c.room).With(typed(c.expected))
			wantTypeSeverity(t, j, c.want)
		})
	}
}

func TestMessagesPairInTheOrderOfPosting(t *testing.T) {
	for first, want := range map[trace.Pattern]report.Severity{ints: "", floats: report.Error} {
		j := tracetest.New(2)
		j.Rank(0).Send(1, 0, 8).With(typed(ints))
		j.Rank(0).Send(1, 0, 8).With(typed(doubles))
		early := j.Rank(1).Irecv(0, 0, 8).With(typed(first))
		j.Rank(1).Recv(0, 0, 8).With(typed(doubles))
		j.Rank(1).Wait(early)
		wantTypeSeverity(t, j, want)
	}
}

func TestOperationSuitsItsDatatype(t *testing.T) {
	for _, c := range []struct {
		op   string
		data trace.Pattern
		want report.Severity
	}{
		{"MPI_SUM", "MPI_C_DOUBLE_COMPLEX/16", ""}, {"MPI_BOR", "MPI_BYTE/1", ""}, {"MPI_MINLOC", "MPI_2INT/8", ""}, {"user", "MPI_CHAR/1", ""},
		{"MPI_MAX", "MPI_CHAR/1", report.Note}, {"MPI_LOR", "MPI_INTEGER/4", report.Note},
		{"MPI_LAND", doubles, report.Warning}, {"MPI_MAXLOC", ints, report.Warning}, {"MPI_REPLACE", ints, report.Warning},
	} {
		t.Run(c.op+" of "+string(c.data), func(t *testing.T) {
			j := tracetest.New(2)
			for r := range j.All {
				r.Allreduce(16).With(func(s *trace.Signature) { s.Op, s.Data = c.op, c.data })
			}
			wantTypeSeverity(t, j, c.want)
		})
	}
}

func TestTypeMismatchLeads(t *testing.T) {
	reduce := func(j *tracetest.Job, odd trace.Pattern, bytes int64) []*tracetest.Call {
		return []*tracetest.Call{
			j.Rank(0).Allreduce(8).With(typed(ints)).At("app.c:5"),
			j.Rank(1).Allreduce(bytes).With(typed(odd)).At("app.c:5"),
			j.Rank(2).Allreduce(8).With(typed(ints)).At("app.c:5"),
		}
	}
	storytest.WantVerdicts(t, []storytest.Verdict{
		{Name: "one rank against the rest", Size: 3, Tell: func(j *tracetest.Job) {
			reduce(j, floats, 8)
			j.Finalize()
		}, Kind: report.TypeMismatch, Culprits: []int32{1}, Phrases: []string{"2 x MPI_FLOAT", "2 x MPI_INT", "app.c:5"}},
		{Name: "the sizes differ too", Size: 3, Tell: func(j *tracetest.Job) {
			reduce(j, doubles, 16)
			j.Finalize()
		}, Kind: report.TypeMismatch, Culprits: []int32{1}},
		{Name: "out of step", Size: 2, Tell: func(j *tracetest.Job) {
			for r := range j.All {
				r.Allreduce(4).With(typed(ints)).At("app.c:5")
			}
			j.Rank(0).Allreduce(8).With(typed(doubles)).At("app.c:9").Hang()
			j.Rank(1).Allreduce(4).With(typed(ints)).At("app.c:5").Hang()
		}, Kind: report.CollectiveMismatch, Culprits: []int32{0, 1}},
		{Name: "hang", Size: 3, Tell: func(j *tracetest.Job) {
			for _, call := range reduce(j, doubles, 16) {
				call.Hang()
			}
		}, Kind: report.TypeMismatch, Culprits: []int32{1}, Waiting: []int32{0, 2}},
		{Name: "truncation", Size: 2, Tell: func(j *tracetest.Job) {
			j.Quiet = 1
			j.Rank(0).Send(1, 0, 32).With(typed(doubles)).At("app.c:3")
			storytest.InBarrier(j, 0)
			j.Rank(1).Recv(0, 0, 16).With(typed(ints)).At("app.c:7").Hang()
			j.Rank(1).Exit(15)
		}, Kind: report.TypeMismatch, Culprits: []int32{0, 1}, Phrases: []string{"app.c:3", "app.c:7"}},
	})
}

func TestOnlyBlocksWithDataMustMatch(t *testing.T) {
	for bytes, want := range map[int64]report.Severity{0: "", 8: report.Error} {
		j := tracetest.New(2)
		for rank, data := range []trace.Pattern{ints, floats} {
			sizes := []int64{bytes, bytes}
			sizes[rank] = 8
			j.Rank(rank).Collective("MPI_Alltoallv", trace.NoPeer, 8+bytes).With(func(s *trace.Signature) {
				s.Data, s.RecvData, s.SendSizes, s.RecvSizes = data, data, sizes, sizes
			})
		}
		wantTypeSeverity(t, j, want)
	}
}
