package model

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"mpitrace/analyze/frames"
	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/report"
	"mpitrace/trace"
)

// Stop is what shows that a job was ended as a whole, by something other than its ranks.
type Stop struct {
	Signal string
	// TimeLimit is the evidence of one.
	TimeLimit report.Statement
	// LauncherCrashed says that Signal was the launcher's own crash.
	LauncherCrashed bool
	// Handled says that only the ranks' handlers show a signal, and perhaps not which.
	Handled bool

	at time.Duration // on the wall clock, or zero if that is unknown
}

// endRequests are the signals with which users and batch systems ask a job to end.
var endRequests = []string{"SIGTERM", "SIGINT", "SIGHUP", "SIGXCPU", "SIGUSR1", "SIGUSR2"}

// timeLimitNotices has words that are printed at a time limit, and who prints them.
var timeLimitNotices = [][2]string{
	{"DUE TO TIME LIMIT ***", "Slurm"},
	{"PBS: job killed: walltime", "PBS"},
	{"TERM_RUNLIMIT:", "LSF"},
	{"APPLICATION TIMED OUT", "the launcher"},
	{"time limit for job execution has been reached", "the launcher"},
}

// timeoutStatus is that with which timeout(1) exits when the time is up.
const timeoutStatus = 124

// Signalled reports whether the job is known to have been ended from outside.
func (m *Model) Signalled() bool {
	return m.Stop.Signal != "" || m.Stop.Handled || !m.Stop.TimeLimit.IsZero() || !m.Job.Frozen.IsZero()
}

// EndedRun returns the run if its end is also this job's, and else nil. A script may go on to other jobs.
func (m *Model) EndedRun() *trace.Run {
	if m.Job.Followed {
		return nil
	}
	return m.Job.Run
}

// findStop takes the ends in order, and the last moment at which a rank is known to have been there.
func (m *Model) findStop(ends []ending, last time.Duration) {
	if run := m.EndedRun(); run != nil && !crashOfRank(run, ends) {
		m.Stop = Stop{Signal: run.Signal, LauncherCrashed: slices.Contains(crashSignals, run.Signal), at: time.Duration(run.SignalAt)}
	}
	if m.Live || m.Stop.LauncherCrashed || !m.Job.Frozen.IsZero() {
		return
	}
	if m.Stop.Signal == "" {
		m.Stop.Signal = m.handledRequest(ends)
		m.Stop.Handled = m.Stop.Signal != "" || m.leftAbruptly(ends)
	}
	if len(ends) > 0 && EndedItself(ends[0].Rank) && !m.Signalled() && requestBehind(ends[0].Rank) == "" &&
		(Crashed(ends[0].End) || last-ends[0].at < threshold.KillGrace && m.timeLimitNotice().IsZero()) {
		return // a limit that was near is a coincidence
	}
	m.Stop.TimeLimit = m.timeLimit(ends, cmp.Or(m.Stop.at, last))
}

// crashOfRank reports whether the signal of a run only repeats, or follows, the crash of a rank.
func crashOfRank(run *trace.Run, ends []ending) bool {
	return slices.Contains(crashSignals, run.Signal) && slices.ContainsFunc(ends, func(e ending) bool {
		return Crashed(e.End) && (e.End.Signal == run.Signal && !run.RanLauncher() || e.at < time.Duration(run.SignalAt))
	})
}

// requestBehind returns the request to end that killed a rank, or in whose handler it left.
func requestBehind(r *trace.Rank) string {
	if r.End == nil || Crashed(r.End) {
		return ""
	}
	signal := cmp.Or(r.End.Signal, r.Process.Handling)
	if r.End.Fault != nil {
		signal = r.End.Fault.Signal
	}
	if !slices.Contains(endRequests, signal) {
		return ""
	}
	return signal
}

// handledRequest finds a request that went to the ranks themselves. A launcher also sends one after a
// rank has failed, so half of the ranks must have left at once, and without a status of their own.
func (m *Model) handledRequest(ends []ending) string {
	var signal string
	for r := range m.Job.Ranks {
		if signal = cmp.Or(signal, r.Process.Handling); r.End != nil && r.End.Signal == "" {
			signal = cmp.Or(signal, requestBehind(r))
		}
	}
	left := 0
	for _, e := range ends {
		if e.at-ends[0].at > threshold.EndedTogether {
			break
		}
		if requestBehind(e.Rank) == "" && (e.End == nil || e.End.Kind != trace.Exited || !asIfAsked(e.End)) {
			return ""
		}
		left++
	}
	if 2*left < len(m.Processes) || left > 0 && ends[0].End.Task != nil && requestBehind(ends[0].Rank) == "" && !m.inHandler(ends[0].Rank) {
		return ""
	}
	return signal
}

// leftAbruptly reports whether most ranks called _exit(0) at one moment, as signal handlers do. A
// handler may be over before the agent can see it, and an old kernel may hide the status.
func (m *Model) leftAbruptly(ends []ending) bool {
	run := m.EndedRun()
	unseenSuccess := run != nil && run.RanLauncher() && run.End != 0 && run.Status == 0
	left := 0
	for _, e := range ends {
		if e.at-ends[0].at > threshold.EndedTogether {
			break
		}
		switch {
		case e.End == nil || e.Finalized:
			return false
		case e.End.Abrupt && asIfAsked(e.End), e.End.Kind == trace.Vanished && unseenSuccess:
			left++
		case EndedItself(e.Rank):
			return false
		}
	}
	return left > 1 && 2*left > len(m.Processes)
}

// asIfAsked reports whether a status is one that handlers give: none, or the shell's for a signal.
func asIfAsked(end *trace.End) bool { return end.Status == 0 || end.Status > 128 && end.Status < 160 }

// inHandler reports whether a rank's last stack may be that of a signal handler: it has the C
// library's trampoline between frames of other code.
func (m *Model) inHandler(r *trace.Rank) bool {
	stack := m.Frames.OfStack(r.End.Task.Stack)
	user := slices.Index(stack, stack.User())
	return user >= 0 && user+1 < len(stack) && stack[user].Function != "main" && stack[user+1].Owner == frames.Runtime
}

func (m *Model) timeLimitNotice() report.Statement {
	for _, line := range m.Output() {
		for _, notice := range timeLimitNotices {
			if strings.Contains(string(line), notice[0]) {
				return report.Say("%s says so in the job's output", notice[1])
			}
		}
	}
	return report.Statement{}
}

// timeLimit returns the evidence that a job which ended at some moment had run out of time.
func (m *Model) timeLimit(ends []ending, at time.Duration) report.Statement {
	if m.Stop.Signal == "SIGXCPU" || len(ends) > 0 && requestBehind(ends[0].Rank) == "SIGXCPU" {
		return report.Say("%s is sent at a limit on CPU time (ulimit -t), and by some batch systems at theirs", report.Signal("SIGXCPU"))
	}
	run := m.EndedRun()
	if run == nil {
		return report.Statement{}
	}
	if m.atDeadline(at) {
		return report.Say("the limit that %s set was due %s after the launch", run.DeadlineBy, report.Duration(max(run.Deadline-run.Start, 0)))
	}
	ranksStatus := slices.ContainsFunc(ends, func(e ending) bool { return e.End != nil && e.End.Status == timeoutStatus })
	if run.Status == timeoutStatus && !run.KilledOnStall && !run.RanLauncher() && !ranksStatus {
		return report.Say("%s exited with status %d, as timeout does when the time is up", run.Program, run.Status)
	}
	return m.timeLimitNotice()
}

func (m *Model) atDeadline(at time.Duration) bool {
	run := m.EndedRun()
	if run == nil || run.Deadline == 0 {
		return false
	}
	late := at - time.Duration(run.Deadline)
	return late > -threshold.BeforeDeadline && late < threshold.AfterDeadline
}

// stoppedAt returns when a host's ranks began to leave a job that was stopped, or zero. From then
// on, those that wait for them say nothing about how the job was doing.
func (m *Model) stoppedAt(h *trace.Host) (at trace.Time) {
	if m.Live || !m.Signalled() || !m.Job.Frozen.IsZero() {
		return 0
	}
	for _, r := range h.Ranks {
		if r.End != nil && !r.Finalized && !m.Processes[r.Rank].Gone && (at == 0 || r.End.At < at) {
			at = r.End.At
		}
	}
	return at
}

// advancedUntilSignal reports whether calls returned up to the moment at which the job was signalled.
func (m *Model) advancedUntilSignal() bool {
	for r := range m.Job.Ranks {
		if m.Stop.at != 0 && !m.Live && m.Stop.at-time.Duration(m.wall(r.Rank, r.Progress)) < threshold.EndedTogether {
			return true
		}
	}
	return false
}

// SinceProgress returns for how long no call had returned and no payload had moved, at the end.
func (m *Model) SinceProgress() time.Duration { return m.sinceProgress }
