package misuse

import (
	"cmp"
	"regexp"
	"slices"

	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/report"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

var (
	// contextKinds each take one of the library's communicators, and descriptorKinds may take open files.
	contextKinds    = []trace.HandleKind{trace.CommHandle, trace.WindowHandle, trace.FileHandle}
	descriptorKinds = []trace.HandleKind{trace.WindowHandle, trace.FileHandle}

	lackOfRoom = regexp.MustCompile(`(?i)out of (memory|resource)|no_mem|(unable to|could not|cannot|failed to) allocate|req\w*\)? != (NULL|\(\(void)`)
)

// exhaustion is a library that ran out of something, of which one line holds the most.
type exhaustion struct {
	most      *holding
	what      report.Statement
	failed    *trace.Signature // may be nil
	certainty report.Certainty
}

// exhaustionOf returns nil unless the job failed because a rank could get no further handle.
func exhaustionOf(m *model.Model, r *trace.Rank, held []*holding) *exhaustion {
	if m.Completed || !slices.Contains(m.FirstEnded, r.Rank) {
		return nil
	}
	if !model.LibraryAborted(r) {
		return cmp.Or(refusedHandle(m, r, held), fatalHandle(m, r, held))
	}
	e := &exhaustion{failed: model.FailedCall(r), certainty: report.Proven}
	said, fileLimit := model.LibraryErrorOf(r), uint64(r.End.FatalError.FileLimit)
	switch {
	case said.OutOfCommunicators():
		e.what, e.most = report.Text("the library ran out of communicators"), largest(held, threshold.LeakedHandles, contextKinds...)
	case fileLimit > 0:
		e.what = report.Say("the rank reached its limit of %s", report.Count(fileLimit, "open file"))
		e.most = largest(held, fileLimit/threshold.DescriptorsPerFile, descriptorKinds...)
	case lackOfRoom.MatchString(said.String()) && e.failed != nil && e.failed.Func.Info().Has(calls.Nonblocking|calls.Persistent):
		e.what, e.most = report.Text("the library ran out of requests"), largest(held, threshold.CountlessHandles, openRequest, trace.PersistentHandle)
		e.certainty = report.Inferred
	case lackOfRoom.MatchString(said.String()):
		e.what, e.certainty = report.Text("the library had no room for another"), report.Inferred
		e.most = largest(slices.DeleteFunc(slices.Clone(held), func(h *holding) bool { return h.call.Func.String() != said.Function }), threshold.ManyHandles)
	}
	if e.most == nil {
		return nil
	}
	return e
}

// refusedHandle covers programs whose errors return, as in mpi4py: the rank's last call failed on the
// line that had made very many. A file may fail to open for many other reasons.
func refusedHandle(m *model.Model, r *trace.Rank, held []*holding) *exhaustion {
	last := model.LastCall(r)
	most := largest(held, threshold.CountlessHandles, trace.CommHandle, trace.WindowHandle)
	if most == nil || last == nil || lineOfHandles(m.FramesOfCall(last), last.Func) != most.line || !m.WrongArgument(last).IsZero() ||
		!slices.ContainsFunc(r.Ledger.Rejected, func(rejected trace.Rejected) bool { return m.LineOf(rejected.Call) == m.LineOf(last) }) {
		return nil
	}
	return &exhaustion{most, report.Text("the library refused another, most likely having run out"), last, report.Inferred}
}

// fatalHandle covers a library that crashes where it should refuse, as MPICH does without a descriptor for a file.
func fatalHandle(m *model.Model, r *trace.Rank, held []*holding) *exhaustion {
	call := model.OpenCall(r)
	most := largest(held, threshold.LeakedHandles, contextKinds...)
	if most == nil || call == nil || !model.Crashed(r.End) || lineOfHandles(m.FramesOfCall(call), call.Func) != most.line || !m.WrongArgument(call).IsZero() {
		return nil
	}
	return &exhaustion{most, report.Text("the rank crashed in making another, most likely having run out"), call, report.Inferred}
}

// diedFinalizing reports whether a rank was the first to end, by a crash or an error within MPI_Finalize.
func diedFinalizing(m *model.Model, r *trace.Rank) bool {
	call := model.OpenCall(r)
	return slices.Contains(m.FirstEnded, r.Rank) && call != nil && call.Func.Info().Class == calls.Finalize && (model.Crashed(r.End) || model.LibraryAborted(r))
}

// windowsAtDeath tells of windows that were left to an MPI_Finalize that did not survive. MPICH over UCX aborts on one.
func windowsAtDeath(m *model.Model, line []*holding) report.Finding {
	f := leftHandles(m, line)
	f.Class, f.Certainty, f.BesideError = report.EarlierFault, report.Suspected, report.KeptAsNote
	f.Severity = report.Error
	f.Hint = report.Say("perhaps the reason: %s Some libraries abort on that: call MPI_Win_free before MPI_Finalize", f.Summary)
	return f
}

// largest returns the largest holding of some kinds, or of any, if it has so many.
func largest(held []*holding, least uint64, kinds ...trace.HandleKind) *holding {
	i := slices.IndexFunc(held, func(h *holding) bool { return h.live >= least && (kinds == nil || slices.Contains(kinds, h.kind)) })
	if i < 0 {
		return nil
	}
	return held[i]
}

// finding explains no rank, so that the account of the death itself follows it.
func (e *exhaustion) finding(m *model.Model, line []*holding) report.Finding {
	others := slices.DeleteFunc(slices.Clone(line), func(h *holding) bool { return h == e.most || h.live < e.most.live/2 })
	f := leakFinding(m, report.Error, append([]*holding{e.most}, others...))
	f.Class, f.Certainty, f.Hosts = report.Exhaustion, e.certainty, m.HostsOf(f.Culprits)
	f.Summary = report.Say("%s from %s were never %s, until %s.", e.most.count(), m.CallAt(e.most.call), handleRules[e.most.kind].freed, e.what)
	if e.failed != nil {
		f.Evidence = slices.Insert(f.Evidence, 1, report.Say("then %s failed, and %s ended", m.CallAt(e.failed), report.Rank(e.most.rank.Rank)))
	}
	return f
}
