package misuse

import (
	"slices"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/rma"
	"mpitrace/analyze/report"
	"mpitrace/trace"
)

func init() {
	detect.Register(detect.Detector{
		Name: "window-accesses", Doc: "one-sided calls reach outside their target's window, or conflict within it",
		Class: report.Misuse, Certainty: report.Proven, Run: windowAccesses,
	})
}

func windowAccesses(m *model.Model) (findings []report.Finding) {
	job := rma.New(slices.Collect(m.Job.Ranks))
	line := func(call *trace.Signature) string { return report.Say("%s", m.CallAt(call)).String() }
	overruns := model.GroupBy(job.Overruns(), func(o rma.Overrun) string { return line(o.Call) })
	for _, group := range overruns[:min(len(overruns), detect.MostLines)] {
		findings = append(findings, overrunFinding(m, group))
	}
	conflicts := model.GroupBy(job.Conflicts(), func(c rma.Conflict) [2]string {
		a, b := line(c.A.Call), line(c.B.Call)
		return [2]string{min(a, b), max(a, b)}
	})
	for _, group := range conflicts[:min(len(conflicts), detect.MostLines)] {
		findings = append(findings, conflictFinding(m, group))
	}
	return findings
}

func overrunFinding(m *model.Model, group []rma.Overrun) report.Finding {
	o := group[0]
	target, first, last := report.Rank(o.Call.Peer), report.Text(o.First.String()), report.Text(o.Last.String())
	r := rule{
		kind: report.RMAMisuse, severity: report.Error, section: "Communication Calls", other: "the target made its window",
		demands: "the target buffer must fit in the target's window, or in memory that is attached to it",
		advice:  "Correct the displacement or the count, or the window's size. The size is in bytes, while a displacement counts units of the target's disp_unit.",
	}
	fault := report.Say("reaches bytes %s to %s of a window that has %s on %s", first, last, report.Count(o.Window.Size, "byte"), target)
	detail := report.Say("the displacement is %d, and the target's unit %s", o.Disp, report.Count(o.Window.Unit, "byte"))
	if rma.Dynamic(o.Window) {
		fault = report.Say("reaches memory that %s has not attached to the window", target)
		detail = report.Say("it accesses %s at displacement %d, and the target has attached %s", report.Count(o.End-o.Reach.First, "byte"), o.Disp,
			report.Count(len(o.Window.Attached), "region"))
		r.advice = "In a dynamic window the displacement is an address on the target: send it from there (MPI_Get_address), and attach all that is accessed."
	}
	r.says = func(breach) report.Statement { return fault }
	b := breach{Breach: trace.Breach{Call: o.Call, Other: o.Window.Made}, m: m, rank: o.Origin}
	for _, other := range group {
		b.ranks = append(b.ranks, other.Origin)
	}
	f := findingOf(m, r, b)
	f.Evidence = slices.Insert(f.Evidence, 1, detail)
	claimWindowFailure(b, &f)
	return f
}

var conflictRules = map[rma.Reason]struct{ demands, advice string }{
	rma.NotAtomic: {demands: "accesses to the same bytes at once have an undefined outcome if one writes, unless both are accumulates"},
	rma.OtherType: {
		"accumulates are atomic only with others of the same predefined datatype", "Give both calls the same predefined datatype, or order them.",
	},
	rma.Misaligned: {
		"accumulates are atomic only where their elements coincide", "Make the displacements differ by whole elements: they count units of the target's disp_unit.",
	},
	rma.OtherOperation: {
		"accumulates to the same place at once must use one operation, or MPI_NO_OP", "Use one operation for that place, or order the calls with a fence or exclusive locks.",
	},
}

func conflictFinding(m *model.Model, group []rma.Conflict) report.Finding {
	c := group[0]
	f := report.Finding{Kind: report.RMAMisuse, Severity: report.Error}
	// One line may well write the same values twice, and libraries make different operations atomic too.
	if c.Reason == rma.OtherOperation || c.Reason == rma.NotAtomic && c.A.Call.SameLine(c.B.Call) {
		f.Severity = report.Warning
	}
	for _, other := range group {
		f.Culprits = append(f.Culprits, other.A.Origin, other.B.Origin)
	}
	f.Culprits = report.RankSet(f.Culprits)
	detect.SetSignature(m, &f, c.B.Call)
	f.Summary = report.Say("%s on %s and %s on %s access the same bytes of %s, with nothing to order them.",
		m.CallAt(c.A.Call), report.Rank(c.A.Origin), m.CallAt(c.B.Call), report.Rank(c.B.Origin), report.Rank(c.A.Call.Peer))
	f.Evidence = []report.Statement{
		report.Say("both touch bytes %d to %d of %s", c.Bytes.Start, c.Bytes.Start+c.Bytes.Size-1, m.Comm(c.A.Call.Comm)),
	}
	if c.Reason == rma.OtherOperation {
		f.Evidence = append(f.Evidence, report.Say("the operations are %s and %s", operationOf(c.A.Call), operationOf(c.B.Call)))
	}
	why, advice := lackOfOrder(c)
	r := conflictRules[c.Reason]
	if r.advice == "" {
		r.advice = advice + " Or use different bytes, or make both atomic: MPI_Accumulate with MPI_REPLACE writes, and MPI_Get_accumulate with MPI_NO_OP reads."
	}
	f.Evidence = append(f.Evidence, report.Text(why), report.Cite("Semantics and Correctness", r.demands))
	f.Advice = []report.Statement{report.Text(r.advice)}
	return f
}

func operationOf(call *trace.Signature) report.Statement {
	if call.Op == "" {
		return report.Text("a swap")
	}
	return report.Say("%s", report.Op(call.Op))
}

func lackOfOrder(c rma.Conflict) (why, advice string) {
	switch {
	case c.A.Mode == trace.UnderFence:
		return "they lie between the same two fences", "Put an MPI_Win_fence between them, on all ranks."
	case c.A.Mode == trace.UnderStart:
		return "they lie in the same exposure epoch of the target", "Give each an epoch of its own, from MPI_Win_post to MPI_Win_wait."
	case c.A.Origin == c.B.Origin:
		return "no flush or unlock completed the first at the target before the second", "Put an MPI_Win_flush between them."
	}
	return "both hold shared locks, and no message or collective follows the completion of one and precedes the other",
		"Lock with MPI_LOCK_EXCLUSIVE, or flush the first and then tell the other rank, as by a barrier."
}
