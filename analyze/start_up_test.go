package analyze_test

import (
	"testing"
	"time"

	"mpitrace/analyze"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

func TestTheRecordingsOwnStartIsNoTimeOutsideMPI(t *testing.T) {
	for _, inState := range []bool{true, false} {
		job := tracetest.New(2)
		for r := range job.All {
			r.Init.Takes(200 * milli)
			r.Compute(10 * milli).Barrier().Takes(90 * milli)
			r.Edit = func(state *trace.Rank) {
				if state.Start -= trace.Time(55 * milli); !inState {
					state.Ready = 0
				}
			}
		}
		built := job.Finalize().Build(t)
		whole, _ := analyze.Job(built, analyze.Options{})
		wantNear(t, "the share of MPI", whole.Time.MPI/whole.Time.Seconds, 0.9)
		brief, _ := analyze.Job(built, analyze.Options{StateOnly: true})
		if (brief.Time != nil) != inState || inState && *brief.Time != *whole.Time {
			t.Errorf("the state alone gives %+v, and with the history %+v", brief.Time, whole.Time)
		}
	}
}

func TestRanksThatNeverLeaveInitHaveNoTimeToSplit(t *testing.T) {
	job := tracetest.New(2)
	job.StallAfter = time.Second
	for r := range job.All {
		r.Init.Hang()
	}
	if r, _ := analyze.Job(job.Build(t), analyze.Options{}); r.Time != nil {
		t.Errorf("the time is %+v", r.Time)
	}
}
