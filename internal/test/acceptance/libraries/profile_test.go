package libraries_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"mpitrace/internal/record/stacks/perf"
	"mpitrace/internal/test/mpitest"
)

func TestTheProfileNamesTheUsersFunctionAndTheLineAbovePETSc(t *testing.T) {
	err := perf.Check()
	mpitest.Need(t, err == nil, "%v", err)
	p := program{file: "solve.c", needs: "PETSc"}
	run := p.job(t, 2).Arg("late").With("OPENBLAS_NUM_THREADS=1").Traced(t).OK(t)
	type row struct {
		Function, Site, Via string
		UserSite            string `json:"user_site"`
	}
	var got struct {
		Profile      []row
		LibraryCalls []row `json:"library_calls"`
	}
	mpitest.Must(t, json.Unmarshal([]byte(run.Analyze(t).JSON), &got))
	if !slices.ContainsFunc(got.Profile, func(r row) bool { return r.Function == "refine" && strings.Contains(r.Site, "solve.c:") }) {
		t.Errorf("the profile lacks refine: %+v", got.Profile)
	}
	line := p.lineOf(t, "late")
	if !slices.ContainsFunc(got.LibraryCalls, func(r row) bool { return r.Via == "PETSc VecNorm" && strings.Contains(r.UserSite, line) }) {
		t.Errorf("no time in MPI is charged to %s: %+v", line, got.LibraryCalls)
	}
}
