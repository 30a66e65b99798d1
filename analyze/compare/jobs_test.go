package compare

import (
	"testing"
	"time"

	"mpitrace/analyze/report"
)

func TestNoJobIsHiddenByTheLongest(t *testing.T) {
	long, aborted, slow := usual(), usual(), usual()
	long.compute, aborted.outcome, slow.large = always(time.Second), report.Failed, always(120*time.Millisecond)
	first, second := long.run(t, "first"), usual().run(t, "second")
	against := func(before []*Run, after ...*Run) *Result {
		result, err := Traces([][]*Run{before, after})
		if err != nil {
			t.Fatal(err)
		}
		return result
	}
	both := []*Run{first, second}
	wantNoFinding(t, against(both, first, second))
	wantFinding(t, against(both, first, slow.run(t, "slow")), report.Regression, "3.0 times as long")
	wantFinding(t, against(both, first, aborted.run(t, "aborted")), report.Regression, "aborted failed")
	wantFinding(t, against(both[:1], first, aborted.run(t, "extra")), report.Regression, "extra failed")
	if result := against(both, first); len(result.Unpaired) != 1 || result.Unpaired[0] != "second" {
		t.Errorf("want the job that never ran, got %q", result.Unpaired)
	}
}
