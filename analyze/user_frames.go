package analyze

import (
	"cmp"
	"path"
	"slices"

	"mpitrace/analyze/frames"
	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/waitfor"
	"mpitrace/analyze/report"
	"mpitrace/trace"
)

// addUserFrames adds to the findings what the frames tell, whichever detector made them.
func addUserFrames(m *model.Model, r *report.Report) {
	if len(r.Findings) == 0 {
		return
	}
	var leadFrames frames.Stack
	advised := r.FullCheck
	for i := range r.Findings {
		stack := completeSites(m, &r.Findings[i])
		if i == 0 {
			leadFrames = stack
		}
		advised = advised || adviseCheck(&r.Findings[i], stack)
	}
	lead, told := &r.Findings[0], []frames.Stack{leadFrames}
	if m.Still() && lead.Class.Stops() {
		waits := m.Graph.Select(func(w *waitfor.Wait) bool { return !m.IsHelperThread(w) })
		groups := culpritsFirst(m.SameStacks(waits), lead.Culprits)
		addStacks(m, lead, groups)
		if slices.Contains([]report.Class{report.OutOfStep, report.Disagreement, report.Omission, report.Cycle, report.Absence}, lead.Class) {
			addParting(m, lead, groups) // beside a fault outside the program, it would mislead
		}
		told = nil
		for _, w := range waits {
			told = append(told, m.FramesOf(w))
		}
	}
	if lead.Severity != report.Note {
		addUndebugged(lead, told)
	}
}

// completeSites gives both of its sites to a finding that was made from sums by line. It returns
// the frames of the finding's call, as far as the totals have them.
func completeSites(m *model.Model, f *report.Finding) frames.Stack {
	if f.Site == "" {
		return nil
	}
	var costliest trace.Total
	fits := map[trace.SiteID]bool{}
	for r := range m.Job.Ranks {
		for _, total := range r.Ledger.Totals {
			if total.Func.String() != f.Call || total.Time < costliest.Time {
				continue
			}
			if _, known := fits[total.Site]; !known {
				fits[total.Site] = m.Site(total.Site).String() == cmp.Or(f.UserSite, f.Site)
			}
			if fits[total.Site] {
				costliest = total
			}
		}
	}
	stack := m.Frames.OfSite(costliest.Site)
	if len(stack) > 0 && f.UserSite == "" {
		f.Site = stack[0].String()
		detect.SetUserSite(f, stack)
	}
	return stack
}

func hasAny(group []*waitfor.Wait, sorted []int32) bool {
	return slices.ContainsFunc(group, func(w *waitfor.Wait) bool {
		_, found := slices.BinarySearch(sorted, w.Rank)
		return found
	})
}

func culpritsFirst(groups [][]*waitfor.Wait, culprits []int32) [][]*waitfor.Wait {
	var first, rest [][]*waitfor.Wait
	for _, group := range groups {
		if hasAny(group, culprits) {
			first = append(first, group)
		} else {
			rest = append(rest, group)
		}
	}
	return append(first, rest...)
}

// addStacks adds the stacks of the ranks for which the detector gave none.
func addStacks(m *model.Model, f *report.Finding, groups [][]*waitfor.Wait) {
	var given rankMarks
	for _, stack := range f.Stacks {
		given = given.with(stack.Ranks)
	}
	var others [][]*waitfor.Wait
	for _, group := range groups {
		if group = model.Those(group, func(w *waitfor.Wait) bool { return !given.has(w.Rank) }); len(group) > 0 {
			others = append(others, group)
		}
	}
	f.Stacks = append(f.Stacks, m.Stacks(others)...)
}

// addParting names the innermost function that the finding's ranks share, and the line that each took from it.
func addParting(m *model.Model, f *report.Finding, groups [][]*waitfor.Wait) {
	involved := report.RankSet(slices.Concat(f.Culprits, f.Waiting))
	groups = slices.DeleteFunc(slices.Clone(groups), func(group []*waitfor.Wait) bool { return !hasAny(group, involved) })
	stacks, order := make([]frames.Stack, len(groups)), make([]int, len(groups))
	for i, group := range groups {
		stacks[i], order[i] = m.FramesOf(group[0]), i
	}
	lines := frames.Parting(stacks)
	if lines == nil || slices.ContainsFunc(lines, func(f *frames.Frame) bool { return f.Line == 0 }) {
		return
	}
	sides := model.GroupBy(order, func(i int) trace.LineKey { return lines[i].Key() })
	slices.SortFunc(sides, func(a, b []int) int { return a[0] - b[0] })
	var ways report.List
	for _, side := range sides {
		var waits []*waitfor.Wait
		for _, i := range side {
			waits = append(waits, groups[i]...)
		}
		line := lines[side[0]]
		ways = append(ways, report.Say("%s at %s:%d", report.Subject(model.RanksOf(waits), "is", "are"), path.Base(line.File), line.Line))
	}
	f.Evidence = insertEarly(f.Evidence, report.Say("the stacks part ways in %s: %s", lines[0].Function, ways))
}

// addUndebugged names the files whose lack of debug information hides the user's line.
func addUndebugged(f *report.Finding, stacks []frames.Stack) {
	files := map[string]bool{}
	var names report.Names
	for _, stack := range stacks {
		if file := stack.Undebugged(); file != "" && !files[file] {
			files[file], names = true, append(names, file)
		}
	}
	if len(names) > 0 {
		f.Advice = insertEarly(f.Advice, report.Say("No debug information was found for %s. For lines in place of offsets, build with -g or install the debug symbols.", names))
	}
}

// adviseCheck tells how to get the user's line above a library's call, if a finding lacks it.
func adviseCheck(f *report.Finding, stack frames.Stack) (advised bool) {
	library := stack.Library()
	if library == "" || f.UserSite != "" || f.Severity == report.Note {
		return false
	}
	f.Advice = insertEarly(f.Advice, report.Say("For your own line above %s, record again with --check, which keeps each call's callers.", library))
	return true
}

// insertEarly adds a line after the detector's own, but among those that a verdict has room for.
func insertEarly(lines []report.Statement, line report.Statement) []report.Statement {
	return slices.Insert(slices.Clone(lines), min(len(lines), detect.MostLines-1), line)
}
