package record

import (
	"encoding/json"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"mpitrace/analyze/report"
	"mpitrace/internal/summaries"
	"mpitrace/internal/test/mpitest"
	"mpitrace/trace"
)

// summaryOf returns nothing while a path has no summary.
func summaryOf(path string) (s trace.Summary) {
	if file, err := os.Open(path); err == nil {
		defer file.Close()
		if all, _ := summaries.ReadFile(file); len(all) == 1 {
			return all[0]
		}
	}
	return s
}

func TestACommandActsOnAStallBeforeTheKill(t *testing.T) {
	t.Parallel()
	lib := mpitest.OpenMPI4
	app := lib.Compile(t, stuck)
	me, err := user.Current()
	mpitest.Must(t, err)
	command := `cat >>given.json; "$TOOL" analyze --json "$MPITRACE_TRACE" >seen.json; echo "preload=$LD_PRELOAD."; exit 3`
	flags := append([]string{"--on-stall", command}, killOnStall...)
	for name, job := range map[string]mpitest.Cmd{
		"wrapper": lib.Mpirun(t, 3, app).Traced(t, flags...),
		"exec":    lib.Mpirun(t, 3, mpitest.Mpitrace(t, "exec").Arg(flags...).Arg("--", app).Args...),
	} {
		t.Run(name, func(t *testing.T) {
			run := job.With("TOOL="+filepath.Join(mpitest.Prefix(t), "bin/mpitrace"), "PBS_JOBID=4711.head").Run(t).WantStatus(t, 124).
				WantOutput(t, "on-stall: preload=.", "the command of --on-stall failed: exit status 3")
			if n := strings.Count(run.Output(), "no progress for"); n != 1 {
				t.Errorf("the stall was told %d times: %v", n, run)
			}
			stored := summaryOf(run.Trace())
			if stored.Outcome != "hung" || !stored.KilledOnStall || stored.Live || stored.Written == 0 || stored.User != me.Username || stored.Lost.Hang == 0 {
				t.Errorf("the trace's summary is %+v", stored)
			}
			for _, file := range []string{"given.json", "seen.json"} {
				data, err := os.ReadFile(filepath.Join(run.Dir, file))
				mpitest.Must(t, err)
				var r report.Report
				mpitest.Must(t, json.Unmarshal(data, &r))
				if !r.Live || r.BatchJob != "4711.head" || r.Command != filepath.Base(app) || len(r.Findings) == 0 || string(r.Findings[0].Kind) != stored.Kind {
					t.Errorf("%s has %s", file, data)
				}
			}
		})
	}
}

func TestAJobKilledOutrightHasASummary(t *testing.T) {
	t.Parallel()
	lib := mpitest.OpenMPI4
	job := lib.Mpirun(t, 3, lib.Compile(t, stuck)).Traced(t, "--stall-after", "1s", "--on-stall", "echo begun; sleep 600").Start(t)
	job.WaitFor(t, "on-stall: begun")
	path := job.Trace() + ".parts/summary"
	mpitest.Eventually(t, time.Minute, "the hang in the summary", func() bool { return summaryOf(path).Stalled })
	job.KillAll()
	s := summaryOf(path)
	if later := s.AsOf(time.Now().Add(time.Hour)); s.Ranks != 3 || s.Lost.Hang == 0 || later.Live || later.Outcome != "hung" {
		t.Errorf("the summary is %+v, and an hour later %+v", s, later)
	}
}
