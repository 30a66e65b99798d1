package stacks_test

import (
	"path/filepath"
	"strings"
	"testing"

	"mpitrace/internal/test/mpitest"
	"mpitrace/trace"
)

// wantCallers checks the functions of waiting.c from which a rank waits in MPI.
func wantCallers(t *testing.T, job *trace.Job, rank int32, want string) {
	t.Helper()
	tasks := job.Rank(rank).Process.Tasks
	if len(tasks) != 1 || tasks[0].NoStack != "" || len(tasks[0].Stack) == 0 {
		t.Errorf("rank %d: want one thread with a whole stack: %+v", rank, tasks)
		return
	}
	var callers []string
	for i, id := range tasks[0].Stack {
		site := job.Site(id)
		own := filepath.Base(site.File) == "waiting.c"
		if own {
			callers = append(callers, site.Function)
		}
		polls := want == "keep_testing main" // so it may be on its way to the call
		if strings.HasPrefix(filepath.Base(site.Module), "libmpitrace") || i == tasks[0].MPIFrames && !own && !polls {
			t.Errorf("rank %d: frame %d is %+v, and %d are inside MPI", rank, i, site, tasks[0].MPIFrames)
		}
	}
	if got := strings.Join(callers, " "); got != want {
		t.Errorf("rank %d: got %q, want %q", rank, got, want)
	}
}

func TestStacksInsideMPI(t *testing.T) {
	for _, lib := range mpitest.Libraries {
		t.Run(lib.Name, func(t *testing.T) {
			app := lib.Compile(t, "testdata/programs/waiting.c", "-O2")
			job := jobOf(t, lib.Mpirun(t, 4, app, "60").Traced(t, "--stall-after", "1s", "--kill-on-stall").Run(t).WantStatus(t, 124))
			wantCallers(t, job, 1, "receive main")
			wantCallers(t, job, 2, "keep_testing main")
			wantCallers(t, job, 3, "finish main")
		})
	}
}

func TestStacksInsideMPIInit(t *testing.T) {
	lib := mpitest.OpenMPI4
	app := lib.Compile(t, "testdata/programs/waiting.c", "-O0")
	job := jobOf(t, lib.Mpirun(t, 3, app, "60", "init").Traced(t, "--stall-after", "1s", "--kill-on-stall").Run(t).WantStatus(t, 124))
	wantCallers(t, job, 1, "start main")
}
