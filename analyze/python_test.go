package analyze_test

import (
	"slices"
	"testing"

	"mpitrace/internal/test/storytest"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

func TestReportSaysWhyPythonFramesAreMissing(t *testing.T) {
	story := tracetest.New(3)
	storytest.InBarrier(story, 0)
	for rank := 1; rank < 3; rank++ {
		story.Rank(rank).Doing(trace.Sleeping, "nanosleep").NoPython = "the interpreter is PyPy"
	}
	const want = "the Python frames of ranks 1-2 were not read: the interpreter is PyPy"
	if got := storytest.ReportOn(t, story.Build(t)).Problems; !slices.Contains(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
