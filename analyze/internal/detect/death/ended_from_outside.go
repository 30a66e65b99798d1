package death

import (
	"cmp"
	"time"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/report"
)

func init() {
	detect.Register(detect.Detector{
		Name: "ended-from-outside", Doc: "the job was ended as a whole, or failed with no rank seen to be at fault",
		Class: report.EndFromOutside, Certainty: report.Suspected, Run: endedFromOutside,
	})
}

// endedFromOutside says what ended a job whose ranks did not, and where they were.
func endedFromOutside(m *model.Model) []report.Finding {
	if m.Live || m.Succeeded() || m.EndUnknown() || !m.Job.HasRanks() || len(m.FirstEnded) > 0 && m.Stop.TimeLimit.IsZero() {
		return nil
	}
	waits := m.InCalls()
	f := report.Finding{Kind: report.RankExited, Severity: report.Error, Waiting: model.RanksOf(waits), Evidence: m.WaitLines(waits, 3)}
	f.BesideError = report.Dropped
	detect.SetCall(m, &f, model.MostTelling(waits))
	status, _ := m.ExitStatus()
	switch {
	case m.Stop.LauncherCrashed:
		launcherCrash(m, &f)
	case !m.Stop.TimeLimit.IsZero():
		timeLimit(m, &f)
	case m.Completed && status != 0 && !m.Signalled() && endingSignal(m) == "":
		f.Death = report.DeathUnknown
		f.Summary = report.Say("%s exited with status %d, though every rank had reached MPI_Finalize.", m.Job.Run.Program, status)
		tell(m, &f, lastWords(m), report.Text("Look at what runs around the program: a wrapper script, or the launcher itself."))
	case len(waits) > 0 && !m.Signalled() && status > 0 && status < 128 && endingSignal(m) == "SIGKILL":
		// So Hydra answers a fatal error of the library: it kills all ranks at once.
		f.Death = report.DeathUnknown
		f.Summary = report.Say("the launcher killed all ranks at once, and exited with status %d. Either one was killed first, or the library found a fatal error in one of these calls.", status)
		f.Advice = []report.Statement{report.Text("Read the job's error output, where the library names the rank and the argument."), askBatchSystem}
	default:
		killed(m, &f)
	}
	return []report.Finding{f}
}

var askBatchSystem = report.Text("Look for a time or memory limit, a cancelled job or a failed host in the batch system's log.")

func killed(m *model.Model, f *report.Finding) {
	how := report.Text("the job was ended from outside")
	f.Death, f.Advice = report.DeathUnknown, []report.Statement{askBatchSystem}
	if m.Stop.Handled && m.Stop.Signal == "" {
		how, f.Death = report.Text("the job was most likely ended from outside, by a signal that its ranks handled"), report.DeathByKill
		f.Evidence = append(f.Evidence, report.Text("most ranks left at one moment through _exit, as signal handlers do; the signal itself was not seen"))
	} else if signal := endingSignal(m); signal != "" {
		how, f.Death = report.Say("%s, by %s", how, report.Signal(signal)), report.DeathByKill
	}
	f.Summary = report.Say("%s. %s", how, stateAtEnd(m))
	f.Evidence = append(f.Evidence, handlers(m)...)
	if run := m.EndedRun(); run != nil && run.SignalAt != 0 && run.Deadline > run.SignalAt {
		f.Evidence = append(f.Evidence, report.Say("that was %s before the time limit that %s set", report.Duration(run.Deadline-run.SignalAt), run.DeadlineBy))
	}
	if awaited := report.Without(m.Graph.Awaited(m.InCalls()), f.Waiting); len(awaited) > 0 && !m.Stop.Handled {
		f.Evidence = append(f.Evidence, report.Say("%s had not arrived, but the wait was too short to mean anything", report.Ranks(awaited)))
	}
}

func timeLimit(m *model.Model, f *report.Finding) {
	f.Death = report.DeathByTimeLimit
	f.Summary = report.Say("the job reached its time limit after %s. %s", report.Seconds(m.Seconds), stateAtEnd(m))
	f.Evidence = append(append([]report.Statement{m.Stop.TimeLimit}, handlers(m)...), f.Evidence...)
	f.Advice = []report.Statement{report.Text("Give the job more time, or have it write a checkpoint and stop before the limit.")}
	// Beside a hang, the limit is only how that ended.
	note := report.Finding{Kind: f.Kind, Severity: report.Note, Death: f.Death, Summary: report.Text("a time limit then ended the job."), Evidence: f.Evidence[:1]}
	note.Class, note.Certainty = report.EndFromOutside, report.Inferred
	f.Otherwise = &note
}

// launcherCrash stands before any wait, since ranks need their launcher to start, connect and finalize.
func launcherCrash(m *model.Model, f *report.Finding) {
	launcher := m.Job.Run.Program
	f.Death, f.Class, f.Certainty, f.Explains = report.DeathByCrash, report.RankEnd, report.Proven, f.Waiting
	f.Summary = report.Say("the launcher, %s, crashed with %s and took the job with it. No rank is seen to be at fault.", launcher, report.Signal(m.Stop.Signal))
	f.Advice = []report.Statement{report.Say("Look for a backtrace or a core file of %s. Try another version of the MPI library, or another launcher.", launcher)}
	if m.Stop.Signal == "SIGPIPE" {
		f.Summary = report.Say("the launcher, %s, died of %s and took the job with it: a pipe that it wrote to was closed.", launcher, report.Signal(m.Stop.Signal))
		f.Advice = []report.Statement{report.Text("Send the job's output to a file, and not through a command that stops reading, such as head.")}
	}
	if m.Stalled {
		f.Class, f.Certainty, f.BesideError = report.EndFromOutside, report.Suspected, report.Kept
	}
}

// stateAtEnd says whether the job was advancing.
func stateAtEnd(m *model.Model) report.Statement {
	switch quiet := m.SinceProgress(); {
	case m.Completed:
		return report.Text("Every rank had come through MPI_Finalize.")
	case !m.ProgressSeen:
		return report.Text("Whether it was advancing until then can't be seen.")
	case quiet < threshold.SettleStopped:
		return report.Text("It was advancing until then, and no rank is seen to be at fault.")
	case len(m.InCalls()) == 0:
		return report.Say("No rank was in MPI, or had been for %s.", report.Duration(quiet))
	default:
		return report.Say("No call had returned for %s, and no rank is seen to be at fault.", report.Duration(quiet))
	}
}

// handlers names the ranks that were seen to act on the signal, as by writing a checkpoint.
func handlers(m *model.Model) []report.Statement {
	var ranks []int32
	var signal string
	var longest time.Duration
	for r := range m.Job.Ranks {
		if r.Process.Handling != "" {
			ranks, signal = append(ranks, r.Rank), r.Process.Handling
			longest = max(longest, time.Duration(m.Job.StateTime(r)-r.Progress))
		}
	}
	if ranks == nil {
		return nil
	}
	return []report.Statement{report.Say("%s ran a handler for %s, and stayed up to %s after the last call", report.Ranks(ranks), report.Signal(signal), report.Duration(longest))}
}

func endingSignal(m *model.Model) string {
	signal := m.Stop.Signal
	for r := range m.Job.Ranks {
		if r.End != nil {
			signal = cmp.Or(signal, r.End.Signal)
		}
	}
	return signal
}
