package death_test

import (
	"testing"
	"time"

	"mpitrace/analyze/report"
	"mpitrace/internal/test/storytest"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

// Hydra kills the rest so fast that their ends may be seen before that of the rank that died.
func TestAKillThatIsSeenLate(t *testing.T) {
	story := func(work time.Duration) func(*tracetest.Job) {
		return func(j *tracetest.Job) {
			j.Quiet, j.Run = 30*time.Millisecond, &trace.Run{Program: "mpirun", Status: 9, End: 1}
			for r := range j.All {
				for range 5 {
					r.Compute(work)
					r.Barrier()
				}
				after := 20 * time.Millisecond
				if r.ID != 1 {
					r.Barrier().Hang()
					after /= 2
				}
				r.Kill("SIGKILL")
				r.Edit = func(state *trace.Rank) { state.End.At = state.Progress + trace.Time(after) }
			}
		}
	}
	storytest.WantVerdicts(t, []storytest.Verdict{
		{Name: "it never paused so long", Size: 3, Tell: story(10 * time.Microsecond), Kind: report.RankExited, Culprits: []int32{1}, Waiting: []int32{0, 2}},
		{Name: "it was at its usual work", Size: 3, Tell: story(30 * time.Millisecond), Kind: report.RankExited, Waiting: []int32{0, 2}},
	})
}

func TestKillsOnAnOldKernel(t *testing.T) {
	// All wait in one barrier, and end so long after they came to it. No signal means that it was not seen.
	story := func(status int, signals [3]string, after [3]time.Duration) func(*tracetest.Job) {
		return func(j *tracetest.Job) {
			j.Quiet, j.Run = 300*time.Millisecond, &trace.Run{Program: "mpirun", Status: status, End: 1}
			for r := range j.All {
				r.Barrier().Hang()
				if r.Kill(signals[r.ID]); signals[r.ID] == "" {
					r.End(trace.End{Kind: trace.Vanished})
				}
				r.Edit = func(state *trace.Rank) { state.End.At = state.Progress + trace.Time(after[r.ID]) }
			}
		}
	}
	var atOnce [3]time.Duration
	paused := [3]time.Duration{240 * time.Millisecond, 0, 241 * time.Millisecond}
	blamed := func(name string, tell func(*tracetest.Job), phrases ...string) storytest.Verdict {
		return storytest.Verdict{Name: name, Size: 3, Tell: tell, Kind: report.RankExited, Culprits: []int32{1}, Waiting: []int32{0, 2}, Phrases: phrases}
	}
	nobody := func(name string, tell func(*tracetest.Job)) storytest.Verdict {
		return storytest.Verdict{Name: name, Size: 3, Tell: tell, Kind: report.RankExited, Waiting: []int32{0, 1, 2}}
	}
	storytest.WantVerdicts(t, []storytest.Verdict{
		blamed("none seen", story(137, [3]string{}, paused), "rank 1 was killed by SIGKILL", "exit status, 137"),
		blamed("the launcher's own signal", story(143, [3]string{"SIGTERM", "SIGTERM", "SIGTERM"}, paused), "rank 1 was killed by SIGTERM"),
		blamed("only the launcher's kills seen", story(15, [3]string{"SIGKILL", "", "SIGKILL"}, atOnce), "rank 1 was killed by SIGTERM"),
		nobody("one signal for all, seen in one", story(143, [3]string{"", "SIGTERM", ""}, atOnce)),
		nobody("one signal for all, seen in none", story(137, [3]string{}, atOnce)),
	})
}
