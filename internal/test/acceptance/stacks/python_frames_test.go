package stacks_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"mpitrace/internal/test/mpitest"
)

func TestPythonFramesInAndOutsideMPI(t *testing.T) {
	script := filepath.Join(mpitest.Dir(t), "löse netz.py")
	mpitest.Command("cp", mpitest.Path("testdata/programs/python_frames.py"), script).OK(t)
	python := mpitest.NeedProgram(t, "/usr/bin/python3")
	run := mpitest.OpenMPI4.Mpirun(t, 2, python, "-u", "-X", "dev", "-m", "mpi4py", script, "an argument").
		Traced(t, "--stall-after", "3s", "--kill-on-stall").Run(t).WantStatus(t, 124)
	job := jobOf(t, run)
	for rank, innermost := range []string{"residuals:10", "residuals:9"} {
		var got []string
		state := job.Rank(int32(rank))
		for _, task := range state.Process.Tasks {
			for _, id := range task.Stack[task.MPIFrames:] {
				if site := job.Site(id); site.Python && site.File == script {
					got = append(got, fmt.Sprintf("%s:%d", site.Function, site.Line))
				}
			}
		}
		if want := []string{innermost, "solve:14", "<module>:17"}; !slices.Equal(got, want) || state.Script != script {
			t.Errorf("rank %d runs %q, at %q and not %q", rank, state.Script, got, want)
		}
	}
	analysis := run.Analyze(t)
	analysis.WantFirst(t, "rank-outside-mpi").WantCulprits(t, 1).WantText(t, "residuals (löse netz.py:9)")
	if analysis.Program != "löse netz.py" {
		t.Errorf("the program is %q", analysis.Program)
	}
}
