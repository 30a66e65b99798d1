package misuse_test

import (
	"strings"
	"testing"

	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/report"
	"mpitrace/internal/test/storytest"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

func TestInvalidArguments(t *testing.T) {
	nullBuffer := func(j *tracetest.Job) trace.Breach {
		return trace.Breach{Rule: "null-buffer", Call: j.Side("MPI_Send", "app.c:5"), Values: [4]int64{1}}
	}
	const reason = "the send buffer (argument 1) is a null pointer"
	storytest.WantVerdicts(t, []storytest.Verdict{
		{Name: "let through", Size: 2, Tell: func(j *tracetest.Job) {
			for rank := range 2 {
				j.Rank(rank).Breaks(trace.Breach{
					Rule: "freed-handle", Call: j.Side("MPI_Bcast", "app.c:9"), Other: j.Side("MPI_Type_free", "app.c:7"), Values: [4]int64{3},
				})
			}
			j.Finalize()
		}, Kind: report.InvalidArgument, Severity: report.Error, Culprits: []int32{0, 1},
			Phrases: []string{"app.c:9", "the datatype (argument 3) has been freed", "app.c:7", "Opaque Objects"}},
		{Name: "returned an error", Size: 2, Tell: func(j *tracetest.Job) {
			j.Rank(0).Breaks(nullBuffer(j))
			j.Rank(0).Send(1, 0, 8).At("app.c:5").Fails(1)
			j.Finalize()
		}, Kind: report.RejectedCall, Severity: report.Warning, Culprits: []int32{0}, Phrases: []string{reason}},
		{Name: "fatal", Size: 1, Tell: func(j *tracetest.Job) {
			j.Rank(0).Breaks(nullBuffer(j))
			j.Rank(0).Send(0, 0, 8).At("app.c:5").Hang()
			j.Rank(0).Exit(1)
		}, Kind: report.RankExited, Culprits: []int32{0}, Phrases: []string{reason}},
	})
}

func TestEveryArgumentRuleIsWordedWhateverItsValues(t *testing.T) {
	for name := range model.ArgumentRules {
		if name == "rank-out-of-range" { // it needs a job; the acceptance tests have it
			continue
		}
		for _, value := range []int64{-1, 0, 1, 99} {
			wrong := new(model.Model).AsForbidden(trace.Breach{Rule: name, Call: &trace.Signature{}, Values: [4]int64{value, value, value, value}})
			if text := wrong.Reason().String(); text == "" || strings.Contains(text, "%!") || wrong.Section == "" || wrong.Demands == "" || wrong.Advice == "" {
				t.Errorf("%s with %d reads %q", name, value, text)
			}
		}
	}
}
