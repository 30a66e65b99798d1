package hang_test

import (
	"strings"
	"testing"

	"mpitrace/analyze"
	"mpitrace/analyze/report"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

func stepsAsTags(j *tracetest.Job, steps int) {
	for step := range steps {
		j.Rank(0).Sendrecv(1, 1, step, 4)
		j.Rank(1).Sendrecv(0, 0, step, 4)
	}
}

func TestCountsOfAGroupOfTagsAreNotThoseOfOne(t *testing.T) {
	const steps = 300
	for name, c := range map[string]struct {
		tell        func(*tracetest.Job)
		want, never string
	}{
		"a tag that was never sent": {func(j *tracetest.Job) {
			j.Rank(0).Recv(1, steps, 4).Hang()
			j.Rank(1).Recv(0, steps, 4).Hang()
		}, "each receives, and none sends", "has sent"},
		"a stray message of the same group is no match": {func(j *tracetest.Job) {
			j.Rank(0).Wait(j.Rank(0).Irecv(1, steps, 4)).Hang()
			j.Rank(1).Isend(0, steps+trace.TagBuckets, 4)
			j.Rank(1).Recv(0, steps, 4).Hang()
		}, "leave open", "calls match"},
		"a receive of the same group takes nothing": {func(j *tracetest.Job) {
			j.Rank(0).Irecv(1, steps, 4)
			j.Rank(0).Wait(j.Rank(0).Irecv(1, steps+trace.TagBuckets, 4)).Hang()
			j.Rank(1).Isend(0, steps+trace.TagBuckets, 4)
			j.Rank(1).Recv(0, steps, 4).Hang()
		}, "", "has sent"},
	} {
		t.Run(name, func(t *testing.T) {
			told := tracetest.New(2)
			stepsAsTags(told, steps)
			c.tell(told)
			r, err := analyze.Job(told.Build(t), analyze.Options{StateOnly: true})
			if err != nil || len(r.Findings) == 0 {
				t.Fatalf("no finding: %v", err)
			}
			f := r.Findings[0]
			text := f.Summary.String() + "\n" + strings.Join(report.Lines(f.Evidence), "\n")
			proven := f.Kind == report.Deadlock && !strings.Contains(text, "not proven")
			if !strings.Contains(text, c.want) || strings.Contains(text, c.never) || c.want == "" && proven {
				t.Errorf("%s: %s", f.Kind, text)
			}
		})
	}
}
