package hang

import (
	"cmp"
	"slices"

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
	// entry is the library's function that the user called. It is empty without a whole stack, since
	// the caller of MPI alone is one of the library's inner functions.
	entry report.Entry
}

func sideOf(m *model.Model, ranks []int32, call *trace.Signature) side {
	s := side{ranks: ranks, call: call, stack: m.FramesOfCall(call), library: m.LibraryOf(call)}
	s.occasion = occasionOf(s.stack)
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
		text = report.Text(s.library)
	}
	if user := s.stack.User(); user != nil {
		text = report.Say("%s at %s", text, user.Value())
	}
	return text.Then(s.when())
}

func (s side) when() report.Statement {
	if s.occasion == nil {
		return report.Statement{}
	}
	return report.Text(" " + s.occasion.when)
}

// subject names the call at the start of a sentence.
func (s side) subject() report.Statement {
	switch user := s.stack.User(); {
	case s.entry.Function != "":
		return report.Text(s.entry.Function)
	case user != nil && (user.Python || s.library != ""):
		return report.Say("The call at %s", user.Value())
	case s.library != "":
		return report.Say("That call of %s", s.library)
	}
	return report.Say("%s", s.call.Func)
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
	left, known := suspect(m, odd, usual)
	var advice []report.Statement
	if now := cmp.Or(odd.occasion, presentOccasion(m, odd.ranks[0])); now != nil && now != cmp.Or(usual.occasion, presentOccasion(m, usual.ranks[0])) {
		if odd.occasion == nil {
			f.Evidence = append(f.Evidence, report.Say("%s went on, and %s %s", report.Rank(odd.ranks[0]), m.WhereIs(odd.ranks[0]), now.when))
		}
		if now.endsScript {
			advice = earlyEndAdvice(m, odd.ranks[0])
		} else if odd.occasion != nil {
			advice = []report.Statement{report.Text(now.advice)}
		}
	}
	if known {
		detect.SetUserSite(f, left.stack)
	}
	switch {
	case known && left.call == usual.call:
		advice = append(advice, everyRankMustCall(usual).Then(report.Say(" Look for a branch or an early return that takes %s past %s.", report.Ranks(odd.ranks), usual.stack.User().Value())))
	case known && odd.occasion == nil:
		advice = append(advice, everyRankMustCall(odd).Then(report.Say(" Only %s reached %s.", report.Ranks(odd.ranks), odd.stack.User().Value())))
	case odd.occasion != nil && usual.hasLine():
		advice = append(advice, report.Say("Check also why %s never reached %s.", report.Ranks(odd.ranks), usual.stack.User().Value()))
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

// everyRankMustCall claims no more of a library's function than its MPI call shows.
func everyRankMustCall(s side) report.Statement {
	if class := s.call.Func.Info().Class; class == calls.Collective || s.library == "" || allCollective[s.library] {
		return report.Say("%s is collective. Call it on every rank, or on none.", s.subject())
	}
	return report.Say("%s communicates. Call it on every rank that takes part, in the same order.", s.subject())
}

// allCollective has the libraries that send messages of their own only in collective functions.
var allCollective = map[string]bool{"PETSc": true, "SLEPc": true, "HDF5": true, "NetCDF": true, "PnetCDF": true, "mpi4py": true}
