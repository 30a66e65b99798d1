package hang

import (
	"cmp"
	"slices"
	"strings"

	"mpitrace/analyze/frames"
	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/report"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// side is some ranks that made one call where others made another, seen from the user's code.
type side struct {
	ranks    []int32
	call     *trace.Signature
	stack    frames.Stack
	library  string // that made the call for its own ends
	occasion *occasion
	// within is what else runs the call during an exception, and raised is its traceback.
	within *occasion
	raised frames.Stack
	// entry is the library's function that the user called. It is empty without a whole stack, since
	// the caller of MPI alone is one of the library's inner functions.
	entry report.Entry
}

func sideOf(m *model.Model, ranks []int32, call *trace.Signature) side {
	s := side{ranks: ranks, call: call, stack: m.FramesOfCall(call), library: m.LibraryOf(call)}
	s.occasion = occasionOf(s.stack)
	if len(ranks) > 0 {
		if task := exceptionIn(m, ranks[0], call); task != nil {
			s.within, s.occasion, s.raised = s.occasion, &duringException, m.Frames.OfStack(task.RaisedAt)
		}
	}
	entries := slices.DeleteFunc(s.stack.Entries(), func(e report.Entry) bool { return e.Function == "" })
	if whole := len(s.stack) > len(m.Frames.OfSite(call.Site)); whole && s.library != "" && len(entries) > 0 {
		s.entry = entries[0]
	}
	return s
}

// named reads "PETSc VecNorm at main (app.c:9)", or the like for a call in a destructor.
func (s side) named() report.Statement {
	text := report.Say("%s", s.call.Func)
	if s.entry.Function != "" {
		text = report.Say("%s", s.entry)
	} else if s.library != "" {
		text = report.Say("%s in %s", text, s.library)
	}
	if user := s.stack.User(); user != nil {
		text = report.Say("%s at %s", text, user.Value())
	}
	return text.Then(s.when())
}

func (s side) when() report.Statement {
	var text report.Statement
	for _, o := range []*occasion{s.within, s.occasion} {
		if o != nil {
			text = text.Then(report.Text(" " + o.when))
		}
	}
	if user := s.raised.User(); user != nil {
		text = report.Say("%s raised at %s", text, user.Value())
	}
	return text
}

// leavesWith reports whether the call ends a with block, for which Python names the block's first line.
func (s side) leavesWith() bool {
	return slices.ContainsFunc(s.stack, func(f *frames.Frame) bool { return f.Function == "__exit__" })
}

// subject names the call at the start of a sentence.
func (s side) subject() report.Statement {
	switch user := s.stack.User(); {
	case s.entry.Function != "" && !strings.HasPrefix(s.entry.Function, "__"):
		return report.Text(s.entry.Function)
	case user != nil && (user.Python || s.library != ""):
		return report.Say("The call at %s", user.Value())
	case s.library != "":
		return report.Say("That call of %s", s.library)
	}
	return report.Say("%s", s.call.Func)
}

// line names the user's line after subject, which may have done so.
func (s side) line() report.Statement {
	if s.entry.Function == "" && (s.stack.User().Python || s.library != "") {
		return report.Text("that line")
	}
	return report.Say("%s", s.stack.User().Value())
}

func (s side) hasLine() bool { return s.stack.User() != nil && s.stack.User().Line > 0 }

func contrastSides(odd, usual side, one, many string) report.Statement {
	return report.Say("%s %s, where %s %s.", report.Subject(odd.ranks, one, many), odd.named(), report.Subject(usual.ranks, one, many), usual.named())
}

// suspect returns the side whose call some ranks have left out, given the odd ranks and the usual ones.
// That is the call at the earlier line of the function in which they parted, which the others went past.
func suspect(m *model.Model, odd, usual side) (_ side, known bool) {
	switch {
	case odd.occasion != nil && odd.occasion != usual.occasion && odd.hasLine():
		return odd, true
	case !odd.hasLine() || model.IsFinalize(odd.call):
		return usual, usual.hasLine() && (model.IsFinalize(odd.call) || odd.occasion != nil)
	case !usual.hasLine() || model.IsFinalize(usual.call):
		return odd, model.IsFinalize(usual.call) || usual.occasion != nil
	}
	switch {
	case odd.leavesWith() && !usual.leavesWith():
		return usual, true
	case usual.leavesWith() && !odd.leavesWith():
		return odd, true
	}
	parted := frames.Parting([]frames.Stack{odd.stack, usual.stack})
	switch {
	case parted == nil:
		return usual, false
	case parted[0].Line < parted[1].Line && !hasPassed(m, usual.ranks[0], odd):
		return odd, true
	}
	return usual, true // in a loop, a rank that skips the last call comes round to the first
}

// hasPassed reports whether a rank has made a collective at a side's line before.
func hasPassed(m *model.Model, rank int32, s side) bool {
	use := m.Ledgers.Use(rank, s.call.Comm)
	parted := func(c trace.CallCount) bool {
		return c.Last == nil || m.FramesOfCall(c.Last).User().Key() != s.stack.User().Key()
	}
	// A helper that all ranks use says nothing of the line that calls it.
	own := slices.DeleteFunc(slices.Clone(s.stack), func(f *frames.Frame) bool { return f.Owner != frames.User })
	return use != nil && len(own) == 1 && slices.ContainsFunc(use.Calls, func(c trace.CallCount) bool { return !parted(c) })
}

// oddOneOut settles a tie between two sides: one that only cleans up has left the program's course.
func oddOneOut(a, b side) (odd, usual side, tied bool) {
	switch {
	case len(a.ranks) != len(b.ranks):
	case a.occasion != nil && b.occasion == nil:
		return a, b, false
	case a.occasion == nil && b.occasion != nil:
		return b, a, false
	default:
		return a, b, true
	}
	if len(a.ranks) > len(b.ranks) {
		return b, a, false
	}
	return a, b, false
}

// adviseOnSides puts before a finding's advice what the user's lines show of two sides that made
// different calls, and makes the likelier line the finding's own. It reports whether they show any.
func adviseOnSides(m *model.Model, f *report.Finding, odd, usual side) bool {
	var advice []report.Statement
	left, known := suspect(m, odd, usual)
	if known {
		detect.SetUserSite(f, left.stack)
	}
	now, others := odd, cmp.Or(usual.occasion, presentSide(m, usual.ranks[0]).occasion)
	if odd.occasion == nil {
		if now = presentSide(m, odd.ranks[0]); now.occasion == others {
			now = side{}
		} else if now.occasion != nil {
			f.Evidence = append(f.Evidence, report.Say("%s went on, and calls %s", report.Rank(odd.ranks[0]), now.named()))
		}
	}
	switch {
	case now.occasion != nil && now.occasion.endsScript && now.occasion != others:
		advice = earlyEndAdvice(m, odd.ranks[0])
	case now.raised.User() != nil && now.occasion != others && odd.occasion != nil:
		detect.SetUserSite(f, now.raised)
		advice = []report.Statement{report.Say("Find why %s raised an exception at %s. Its traceback may be held back until this call returns.",
			report.Rank(odd.ranks[0]), now.raised.User().Value()), report.Text(now.occasion.advice)}
	case odd.occasion != nil && odd.occasion != usual.occasion || odd.occasion != nil && odd.occasion.endsScript:
		advice = []report.Statement{report.Text(odd.occasion.advice)}
	case known && left.call == usual.call:
		advice = []report.Statement{everyRankMustCall(usual).Then(report.Say(" Look for a branch or an early return that takes %s past %s.", report.Ranks(odd.ranks), usual.line()))}
	case known:
		advice = []report.Statement{everyRankMustCall(odd).Then(report.Say(" Look for a branch that leads only %s to %s.", report.Ranks(odd.ranks), odd.line()))}
	}
	if usual.occasion != nil && !usual.occasion.endsScript && odd.occasion == nil {
		advice = append(advice, report.Text(usual.occasion.advice))
	}
	if slices.ContainsFunc([]side{odd, usual}, func(s side) bool {
		return s.call.Func.String() == "MPI_Comm_dup" && s.library == "" && s.hasLine() && s.stack.User().Python
	}) {
		f.Evidence = append(f.Evidence, report.Text("mpi4py itself calls MPI_Comm_dup in a communicator's first allreduce, reduce, scan or exscan of Python objects"))
	}
	f.Advice = append(advice, f.Advice...)
	return len(advice) > 0
}

// adviseOnDivergence is adviseOnSides for a call that some ranks made more often than others, before they met.
func adviseOnDivergence(m *model.Model, f *report.Finding, call *trace.Signature) {
	s := sideOf(m, nil, call)
	if !s.hasLine() {
		return
	}
	detect.SetUserSite(f, s.stack)
	advice := report.Say("%s is collective, and every rank must pass %s equally often.", s.subject(), s.line())
	if s.occasion != nil {
		advice = report.Say("The call at %s runs%s. %s", s.stack.User().Value(), s.when(), s.occasion.advice)
	}
	f.Advice = append([]report.Statement{advice}, f.Advice...)
}

// everyRankMustCall claims no more of a library's function than its MPI call shows.
func everyRankMustCall(s side) report.Statement {
	if class := s.call.Func.Info().Class; class == calls.Collective || s.library == "" || allCollective[s.library] {
		return report.Say("%s is collective. Call it on every rank, or on none.", s.subject())
	}
	return report.Say("%s communicates. Call it on every rank that takes part, in the same order.", s.subject())
}

// allCollective has the libraries that send messages of their own only in collective functions.
var allCollective = map[string]bool{"PETSc": true, "SLEPc": true, "HDF5": true, "NetCDF": true, "PnetCDF": true, "mpi4py": true}
