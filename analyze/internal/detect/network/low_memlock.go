package network

import (
	"regexp"
	"slices"
	"strings"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/facts"
	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/advice"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

const lowMemlock report.Kind = "low-memlock"

func init() {
	detect.Register(detect.Detector{
		Name: "low-memlock", Doc: "ranks may lock too little memory for RDMA",
		Class: report.SlowNetwork, Certainty: report.Suspected, Run: lowMemlocks,
	})
}

var (
	// blamesMemlock has the words in which UCX, Open MPI and libibverbs name the limit.
	blamesMemlock = regexp.MustCompile(`set max locked memory|memlock limits are set too low|RLIMIT_MEMLOCK is`)
	// failedToLock has the failures of verbs, libfabric and MVAPICH that the limit causes, as a lack of memory does too.
	failedToLock = regexp.MustCompile(`(?i)(ibv_\w*(reg_mr|create_(cq|qp|srq))|fi_mr_reg|register MR|libfabric error|\bOFI\b).*cannot allocate memory|` +
		`failed to create a completion queue|cannot create cq|cannot register vbuf|OFI memory registration failed`)
	// otherFailure shows that the library got past a complaint about locked memory.
	otherFailure = regexp.MustCompile(`(?i)retry (count|counter )?\s*exceeded|endpoint timeout|invalid (rank|root|tag|count|comm|datatype|buffer)|truncated`)
)

func lowMemlocks(m *model.Model) []report.Finding {
	low := lowMemlockHosts(m.Job.Hosts)
	var note *report.Finding
	if tried := slices.DeleteFunc(slices.Clone(low), func(h *trace.Host) bool {
		return m.Job.HasRanks() && !h.Network.UsesRDMA && !slices.ContainsFunc(h.Ranks, func(r *trace.Rank) bool { return failedInInit(m, r) })
	}); len(tried) > 0 {
		note = memlockNote(m, tried)
	}
	f := memlockFailure(m)
	if f == nil && note != nil {
		f = memlockStopsInit(m, note)
	}
	if f != nil {
		f.Otherwise = note
		return []report.Finding{*f}
	}
	if note == nil {
		return nil
	}
	return []report.Finding{*note}
}

// lowMemlockHosts returns those of the hosts that have an active RDMA port, and a rank with a low limit.
func lowMemlockHosts(hosts []*trace.Host) []*trace.Host {
	return slices.DeleteFunc(slices.Clone(hosts), func(h *trace.Host) bool {
		l := facts.LowestMemlock(h.Network)
		return l == nil || l.Limit >= threshold.LowMemlock || len(activePorts(h)) == 0
	})
}

func memlockOf(h *trace.Host) report.Bytes { return report.Bytes(facts.LowestMemlock(h.Network).Limit) }

func failedInInit(m *model.Model, r *trace.Rank) bool {
	call := model.OpenCall(r)
	return call != nil && call.Func.Info().Class == calls.Init && model.EndedItself(r) && slices.Contains(m.FirstEnded, r.Rank)
}

// memlockNote tells of a limit that nothing has been seen to fail by.
func memlockNote(m *model.Model, hosts []*trace.Host) *report.Finding {
	f := &report.Finding{Kind: lowMemlock, Severity: report.Note, Hosts: namesOf(hosts), Evidence: memlockEvidence(m, hosts), Advice: memlockAdvice(hosts[0])}
	f.Class, f.Certainty, f.YieldsTo = report.SlowNetwork, report.Suspected, []report.Kind{report.SlowTransport}
	f.Summary = report.Say("ranks on %s may lock only %s of memory. RDMA needs locked memory, and fails or falls back to TCP without it.",
		report.Hosts(f.Hosts), memlockOf(hosts[0]))
	if !m.Job.HasRanks() {
		f.Severity = report.Warning
	}
	if len(m.FirstEnded) > 0 {
		if r := m.Job.Rank(m.FirstEnded[0]); failedInInit(m, r) && slices.Contains(hosts, m.Job.Host(r.Rank)) {
			f.Severity, f.Culprits = report.Warning, []int32{r.Rank}
			f.Hint = report.Say("a suspect: %s may lock only %s of memory, and RDMA needs more to start", report.Rank(r.Rank), memlockOf(m.Job.Host(r.Rank)))
		}
	}
	return f
}

// memlockFailure blames the limit for a death or a hang within MPI, if the library's last complaint is of locked memory.
func memlockFailure(m *model.Model) *report.Finding {
	said, namesLimit := lockComplaint(m)
	hosts, recorded := m.Job.Hosts, false
	if len(m.FirstEnded) > 0 {
		hosts = []*trace.Host{m.Job.Host(m.FirstEnded[0])}
	}
	for _, h := range hosts {
		recorded = recorded || h.Network != nil && len(h.Network.Locked) > 0
	}
	limited := lowMemlockHosts(hosts)
	if namesLimit && len(limited) == 0 {
		limited = slices.DeleteFunc(slices.Clone(m.Job.Hosts), func(h *trace.Host) bool { return facts.LowestMemlock(h.Network) == nil })
	}
	if said.IsZero() || len(limited) == 0 && (recorded || !namesLimit) {
		return nil
	}
	why := report.Text("the limit on locked memory (ulimit -l) is too low for RDMA")
	if len(limited) > 0 {
		hosts = limited
		why = report.Say("ranks on %s may lock only %s of memory (ulimit -l), which is too little for RDMA", report.Hosts(namesOf(limited)), memlockOf(limited[0]))
	}
	var f report.Finding
	switch {
	case len(m.FirstEnded) > 0 && failedWithinMPI(m, m.Job.Rank(m.FirstEnded[0])):
		f = report.Finding{Kind: lowMemlock, Severity: report.Error, Summary: report.Say("%s failed: %s.", report.Ranks(m.FirstEnded), why)}
		detect.Blame(m, &f, m.FirstEnded, m.InCalls())
		if call := model.OpenCall(m.Job.Rank(m.FirstEnded[0])); call != nil {
			detect.SetSignature(m, &f, call)
			f.Summary = report.Say("%s failed in %s: %s.", report.Ranks(m.FirstEnded), m.CallAt(call), why)
		}
		f.Class = report.FailedLaunch
	case len(m.FirstEnded) == 0 && len(m.Stuck) > 0:
		f = detect.StuckFinding(m, lowMemlock, report.Say("%s. The library says so, and the job hangs.", why))
		f.Class = report.Setup
	default:
		return nil
	}
	f.Certainty, f.Hosts = report.Inferred, namesOf(hosts)
	f.Evidence, f.Advice = append([]report.Statement{said}, memlockEvidence(m, limited)...), memlockAdvice(hosts[0])
	for _, line := range adviceFor(hosts[0], advice.FallBackToTCP) {
		f.Advice = append(f.Advice, report.Say("To get on meanwhile, more slowly: %s", line))
	}
	return &f
}

// memlockStopsInit suspects the limit of a hang in MPI_Init, where UCX tries for ever to register its
// buffers. Its messages are not at hand while the job runs, or if they went to a terminal.
func memlockStopsInit(m *model.Model, note *report.Finding) *report.Finding {
	if len(m.FirstEnded) > 0 || !slices.ContainsFunc(m.Stuck, func(s model.StuckCall) bool {
		return s.Call.Func.Info().Class == calls.Init && slices.Contains(note.Hosts, m.Job.Host(s.Rank).Name)
	}) {
		return nil
	}
	f := detect.StuckFinding(m, lowMemlock, report.Say("not certain. MPI does not start, and the suspect is that %s", note.Summary))
	f.Class, f.Certainty, f.Hosts, f.Evidence = report.Setup, report.Suspected, note.Hosts, note.Evidence
	f.Advice = append(slices.Clip(note.Advice), report.Text("To be sure, look for \"max locked memory\" or \"Cannot allocate memory\" in the job's output."))
	return &f
}

// failedWithinMPI leaves out kills and the program's own ends, but for the exception that mpi4py makes of an error.
func failedWithinMPI(m *model.Model, r *trace.Rank) bool {
	call := model.OpenCall(r)
	return model.LibraryAborted(r) || model.EndedItself(r) && (call != nil && call.Func.Info().Class != calls.Abort ||
		slices.ContainsFunc(m.Output(), func(line report.Quoted) bool { return strings.Contains(string(line), "mpi4py.MPI.Exception") }))
}

// lockComplaint returns the library's words on memory that it could not lock, unless it went on to fail of something else.
func lockComplaint(m *model.Model) (said report.Statement, namesLimit bool) {
	read := func(line string, quoted report.Statement) {
		switch {
		case blamesMemlock.MatchString(line):
			said, namesLimit = quoted, true
		case failedToLock.MatchString(line) && !namesLimit:
			said = quoted
		case otherFailure.MatchString(line):
			said, namesLimit = report.Statement{}, false
		}
	}
	for _, line := range m.Output() {
		read(string(line), report.Say("the job's output says: %s", report.Quoted(strings.TrimSpace(string(line)))))
	}
	if len(m.FirstEnded) > 0 {
		words := model.LibraryErrorOf(m.Job.Rank(m.FirstEnded[0])).String()
		read(words, report.Say("the library reported \"%s\"", report.Text(words)))
	}
	return said, namesLimit
}

func memlockEvidence(m *model.Model, hosts []*trace.Host) (lines []report.Statement) {
	for _, h := range hosts[:min(len(hosts), 2)] {
		line := report.Say("%s: the limit on locked memory is %s", report.Host(h.Name), memlockOf(h))
		if l := facts.LowestMemlock(h.Network); l.Peak > 0 {
			line = report.Say("%s, of which %s was seen to use %s", line, report.Rank(l.Rank), report.Bytes(l.Peak))
		}
		lines = append(lines, line)
	}
	free := slices.DeleteFunc(slices.Clone(m.Job.Hosts), func(h *trace.Host) bool {
		return h.Network == nil || len(h.Network.Locked) == 0 || facts.LowestMemlock(h.Network) != nil
	})
	if len(free) > 0 {
		lines = append(lines, report.Say("there is no limit on %s", report.Hosts(namesOf(free))))
	}
	return lines
}

// memlockAdvice leaves out what the hard limit, where it is known, makes useless or needless.
func memlockAdvice(h *trace.Host) (lines []report.Statement) {
	l := facts.LowestMemlock(h.Network)
	known := l != nil && (l.HardUnlimited || l.Hard > 0)
	enough := known && (l.HardUnlimited || l.Hard >= threshold.LowMemlock)
	if !known || l.HardUnlimited || l.Hard > l.Limit {
		lines = append(lines, report.Command(`sh -c 'ulimit -l "$(ulimit -H -l)"; exec "$@"' sh PROGRAM ...`).With(
			report.Text("after the launcher, raises each rank's limit as far as a user may")))
	}
	lines = append(lines, report.Text("Under Slurm, give sbatch and srun --propagate=NONE: by default (PropagateResourceLimits) a job gets the login node's limit."))
	if enough {
		return lines
	}
	hard := report.Text("If the hard limit is low too")
	if known {
		hard = report.Say("Only root can raise the hard limit of %s", report.Bytes(l.Hard))
	}
	return append(lines, report.Say("%s: ask for memlock unlimited in limits.conf, and with Slurm for LimitMEMLOCK=infinity in slurmd's unit "+
		"and PropagateResourceLimitsExcept=MEMLOCK.", hard))
}
