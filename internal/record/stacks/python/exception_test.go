package python_test

import (
	"slices"
	"testing"

	"mpitrace/internal/record/process"
	"mpitrace/trace"
)

func TestAHandledExceptionHasItsTraceback(t *testing.T) {
	const script = `import os
def fail():
    len("a line before")
    raise ValueError()
def wait():
    print("{}", flush=True), os.read(0, 1)
try:
    fail()
except ValueError:
    `
	eachInterpreter(t, func(t *testing.T, program string) {
		for ending, want := range map[string][]string{"wait()": {"fail <string>:4", "<module> <string>:8"}, "pass\nwait()": nil} {
			pid, _ := start(t, 1, program, "-c", script+ending)
			tasks, sites := process.Tasks(pid, nil, nil)
			var raised []trace.Site
			for _, id := range tasks[0].RaisedAt {
				raised = append(raised, sites[slices.IndexFunc(sites, func(s trace.Site) bool { return s.ID == id })])
			}
			if got := pythonFrames(raised); !slices.Equal(got, want) || tasks[0].Exception != (want != nil) {
				t.Errorf("after %q: got %q, want %q", ending, got, want)
			}
		}
	})
}
