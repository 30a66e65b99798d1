package misuse

import (
	"cmp"
	"slices"
	"strings"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/ledger"
	"mpitrace/analyze/internal/model/waitfor"
	"mpitrace/analyze/report"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

func init() {
	detect.Register(detect.Detector{
		Name: string(report.TypeMismatch), Doc: "the type signatures of a transfer's ends differ, or a reduction does not suit its datatype",
		Class: report.Misuse, Certainty: report.Proven, Run: typeMismatches,
	})
}

func typeMismatches(m *model.Model) []report.Finding {
	clashes := new(ledger.Clashes)
	if m.History != nil {
		clashes.Join(&m.History.Clashes)
	}
	clashes.Join(ledger.ClashesOfState(m.Job, m.Messages, m.Orders))

	type fault struct {
		lines      [2]model.CallLine
		difference ledger.Difference
	}
	// Two lines that exchange data have the same fault in both directions.
	seen := map[fault]bool{}
	groups := model.GroupBy(slices.DeleteFunc(clashes.List, func(c *ledger.Clash) bool { return toldElsewhere(m, c) }), func(c *ledger.Clash) fault {
		from, to := m.LineOf(c.From.Call), m.LineOf(c.To.Call)
		if reverse := (fault{[2]model.CallLine{to, from}, c.Difference}); seen[reverse] {
			return reverse
		}
		key := fault{[2]model.CallLine{from, to}, c.Difference}
		seen[key] = true
		return key
	})
	findings := unsuitedReductions(m, clashes.Reductions)
	for _, group := range groups {
		// What a library does on purpose is not for its user to change.
		if f := clashFinding(m, group); f.Severity != report.Note || !inLibrary(m, group[0].From.Call) || !inLibrary(m, group[0].To.Call) {
			findings = append(findings, f)
		}
	}
	gravity := func(f report.Finding) int {
		return slices.Index([]report.Severity{report.Error, report.Warning, report.Note}, f.Severity)
	}
	slices.SortStableFunc(findings, func(a, b report.Finding) int {
		return cmp.Or(gravity(a)-gravity(b), cmp.Compare(cmp.Or(a.Class, report.Misuse), cmp.Or(b.Class, report.Misuse)))
	})
	return findings[:min(len(findings), detect.MostLines)]
}

// toldElsewhere reports whether another kind of finding has the clash, and more to say about it.
func toldElsewhere(m *model.Model, c *ledger.Clash) bool {
	if c.Difference == ledger.TooLong {
		victim := victimOf(m, c.To.Ranks, c.To.Call)
		return victim != nil && !m.Truncation(victim).IsZero()
	}
	order := m.Orders[c.From.Call.Comm]
	if c.From.Call.Func.Info().Class != calls.Collective || order == nil || order.Mismatch == nil ||
		!slices.ContainsFunc(order.Mismatch.Sides, func(s ledger.Side) bool { return s.Call.SameLine(c.From.Call) || s.Call.SameLine(c.To.Call) }) {
		return false
	}
	// The datatypes of ranks that are out of step differ by chance.
	from, to, aspect := c.From.Call, c.To.Call, order.Mismatch.Aspect
	if c.Difference < ledger.OtherType || aspect != ledger.Size && aspect != ledger.PairSize || inLibrary(m, from) || inLibrary(m, to) {
		return true
	}
	return m.LineOf(from) != m.LineOf(to) &&
		(aspect == ledger.Size && from.Count != to.Count || hasCalled(m, c.From.Ranks[0], to) || hasCalled(m, c.To.Ranks[0], from))
}

// inLibrary reports whether the datatypes of a call are a library's choice, as a binding's are not.
func inLibrary(m *model.Model, call *trace.Signature) bool {
	library := m.LibraryOf(call)
	return library != "" && library != "mpi4py"
}

func hasCalled(m *model.Model, rank int32, call *trace.Signature) bool {
	return slices.ContainsFunc(m.Job.Rank(rank).Ledger.Totals, func(t trace.Total) bool { return t.Func == call.Func && m.Line(t.Site) == m.Line(call.Site) })
}

// isIn reports whether a rank is in a call, or waits for its request.
func isIn(r *trace.Rank, call *trace.Signature) bool {
	return slices.ContainsFunc(r.Threads, func(t trace.Thread) bool {
		if t.Open == nil || t.Open.SameLine(call) {
			return t.Open != nil
		}
		return slices.ContainsFunc(r.Requests, func(q trace.Request) bool {
			return q.Origin != nil && q.Origin.SameLine(call) && (slices.Contains(t.Awaits, q.Request) || t.Open.Func.Info().Has(calls.Polls))
		})
	})
}

// victimOf returns one of some ranks that was the first to end, from within a call, or nil.
func victimOf(m *model.Model, ranks []int32, call *trace.Signature) *trace.Rank {
	for _, rank := range m.FirstEnded {
		if r := m.Job.Rank(rank); slices.Contains(ranks, rank) && isIn(r, call) && (model.LibraryAborted(r) || r.End.Kind == trace.Exited || model.Crashed(r.End)) {
			return r
		}
	}
	return nil
}

// blameDeath makes a finding the cause of the job's end.
func blameDeath(m *model.Model, f *report.Finding, victim *trace.Rank) {
	f.Severity, f.Class = report.Error, report.BrokenRule
	detect.Blame(m, f, f.Culprits, m.InCalls())
	f.Explains = append(f.Explains, m.FirstEnded...)
	if model.LibraryAborted(victim) {
		f.Death = report.DeathByLibraryAbort
		f.Evidence = append(f.Evidence, report.Say("as a result, the library ended %s in %s: \"%s\"",
			report.Rank(victim.Rank), model.OpenCall(victim).Func, report.Text(model.LibraryErrorOf(victim).String())))
		return
	}
	f.Evidence = append(f.Evidence, report.Say("%s then %s inside %s", report.Rank(victim.Rank), model.HowEnded(victim, 1), model.OpenCall(victim).Func))
}

func clashFinding(m *model.Model, group []*ledger.Clash) report.Finding {
	c := *group[0]
	for _, other := range group[1:] {
		if other.Sent == c.Sent && other.Expected == c.Expected {
			c.From.Ranks, c.To.Ranks = report.RankSet(slices.Concat(c.From.Ranks, other.From.Ranks)), report.RankSet(slices.Concat(c.To.Ranks, other.To.Ranks))
		}
	}
	f := describeClash(m, &c)
	// Nothing says which end is wrong, unless one stands against many.
	f.Culprits = report.RankSet(slices.Concat(c.From.Ranks, c.To.Ranks))
	shown := c.To.Call
	if info := shown.Func.Info(); info.Class == calls.Collective && info.Flow != calls.OneToAll && len(c.From.Ranks) < len(c.To.Ranks) {
		f.Culprits, shown = c.From.Ranks, c.From.Call
	} else if info.Class == calls.Collective && len(c.To.Ranks) < len(c.From.Ranks) {
		f.Culprits = c.To.Ranks
	}
	if shown.Func.Info().Class == calls.Collective {
		f.YieldsTo = []report.Kind{report.CollectiveMismatch}
	}
	f.Hosts = m.HostsOf(f.Culprits)
	detect.SetSignature(m, &f, shown)
	if f.Severity == report.Error {
		addConsequence(m, &f, &c)
	}
	return f
}

// addConsequence ties an error to the end or hang that it brought about.
func addConsequence(m *model.Model, f *report.Finding, c *ledger.Clash) {
	collective, sizesDiffer := c.To.Call.Func.Info().Class == calls.Collective, c.From.Bytes != c.To.Bytes
	victim := victimOf(m, c.To.Ranks, c.To.Call)
	if collective {
		victim = cmp.Or(victim, victimOf(m, c.From.Ranks, c.From.Call))
	}
	held := model.Those(m.InCalls(), func(w *waitfor.Wait) bool {
		call := model.OperationOf(w)
		return m.Graph.Stuck(w) && w.Has(waitfor.Disagreement) && (call.SameLine(c.From.Call) || call.SameLine(c.To.Call))
	})
	switch {
	case victim != nil && (c.From.Bytes > c.To.Bytes || collective && sizesDiffer || rejectsType(victim)):
		blameDeath(m, f, victim)
	case collective && sizesDiffer && len(held) > 0:
		f.Class = report.BrokenRule
		detect.Blame(m, f, f.Culprits, m.Graph.Behind(held))
	case collective && sizesDiffer:
		f.Class = report.EarlierFault // and so stronger than what the sizes alone say
	case !m.Completed:
		f.Hint = report.Say("perhaps the reason: %s", f.Summary)
	}
}

func rejectsType(r *trace.Rank) bool {
	said := strings.ToLower(model.LibraryErrorOf(r).String())
	return strings.Contains(said, "type") || strings.Contains(said, "invalid argument")
}
