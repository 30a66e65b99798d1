package model

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"mpitrace/analyze/frames"
	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/words"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// mostProfileRows bounds the report's lists of functions and lines.
const mostProfileRows = 200

// hostSamples adds up the samples of a host's ranks, which mostly share their stacks.
func hostSamples(h *trace.Host, pick func(*Spent) bool) (spent []Spent) {
	index := map[trace.Spot]int{}
	for _, r := range h.Ranks {
		for _, sum := range r.Samples {
			if !pick(&Spent{Doing: sum.Doing}) {
				continue
			}
			i, known := index[sum.Spot]
			if !known {
				i = len(spent)
				index[sum.Spot], spent = i, append(spent, Spent{Doing: sum.Doing, Stack: h.Profile.Stacks.Sites(sum.Stack)})
			}
			spent[i].Time += sum.Time
			spent[i].Count += sum.Count
		}
	}
	return spent
}

// Profile returns the job's costliest functions outside MPI, and what they rest on. That is nil for
// a job that was recorded without samples.
func (m *Model) Profile() ([]report.FunctionTime, *report.Sampling) {
	sums, sampling := m.newFunctionSums(false), m.sampling()
	if sampling == nil {
		return []report.FunctionTime{}, nil
	}
	for _, h := range m.Job.Hosts {
		spent := hostSamples(h, (*Spent).Works)
		sums.add(spent)
		for _, s := range spent {
			sampling.Samples, sampling.Seconds = sampling.Samples+s.Count, sampling.Seconds+s.Time.Seconds()
		}
	}
	rows, unnamed := []report.FunctionTime{}, sampling.Seconds
	for _, f := range sums.sorted() {
		if unnamed -= f.Time.Seconds(); len(rows) < mostProfileRows {
			rows = append(rows, report.FunctionTime{
				Function: f.Name, Library: f.Library, Site: f.Site().String(), Seconds: f.Time.Seconds(), OffCPU: f.OffCPU.Seconds(), Samples: f.Count,
			})
		}
	}
	if unnamed > threshold.MuchUnnamed*sampling.Seconds {
		sampling.Lacks = append(sampling.Lacks, words.Percent(unnamed, sampling.Seconds)+" of the time outside MPI has no stack")
	}
	if sampling.Lost > 0 {
		sampling.Lacks = append(sampling.Lacks, words.Count(sampling.Lost, "sample")+" did not fit the buffers")
	}
	if sampling.Few = sampling.Samples < threshold.LeastSamples; sampling.Few && sampling.Method != "none" {
		sampling.Lacks = append(sampling.Lacks, "with "+words.Count(sampling.Samples, "sample")+" outside MPI, there are too few to rank functions")
	}
	return rows, sampling
}

// sampling says how the hosts were sampled.
func (m *Model) sampling() (s *report.Sampling) {
	type reason struct {
		method trace.SampleMethod
		why    string
	}
	var reasons []reason
	ranks := map[reason][]int32{}
	for _, h := range m.Job.Hosts {
		p := h.Profile
		if p == nil {
			continue
		}
		method := cmp.Or(string(p.Method), "none")
		if s = cmp.Or(s, &report.Sampling{Method: method, Lacks: []string{}}); s.Method != method {
			s.Method = "mixed"
		}
		s.Interval, s.Lost = max(s.Interval, p.Interval.Seconds()), s.Lost+p.Lost
		if r := (reason{p.Method, p.Why}); r != (reason{method: trace.ByPerf}) {
			if !slices.Contains(reasons, r) {
				reasons = append(reasons, r)
			}
			for _, rank := range h.Ranks {
				ranks[r] = append(ranks[r], rank.Rank)
			}
		}
	}
	for _, r := range reasons {
		lack := "perf events missed some threads of " + words.Ranks(report.RankSet(ranks[r]))
		switch who := words.Ranks(report.RankSet(ranks[r])); r.method {
		case trace.ByProc:
			lack = "without perf events, the functions that " + who + " computed in are unknown"
		case "":
			lack = "there are no samples of " + who
		default:
		}
		if r.why != "" {
			lack += ": " + r.why
		}
		s.Lacks = append(s.Lacks, lack)
	}
	return s
}

type siteCall struct {
	function calls.Func
	site     trace.SiteID
}

// LibraryCalls charges the calls that libraries make to the user's lines above them. The time of
// each call site is exact, and is shared out as its samples are.
func (m *Model) LibraryCalls() []report.LibraryCall {
	lines, sampled := map[siteCall]map[report.LibraryCall]time.Duration{}, map[siteCall]time.Duration{}
	for _, h := range m.Job.Hosts {
		for _, s := range hostSamples(h, func(s *Spent) bool { return s.In != 0 && s.In.Info().Class != calls.Init && s.State != trace.Stopped }) {
			if len(s.Stack) == 0 || s.Time == 0 {
				continue
			}
			call := siteCall{s.In, s.Site}
			sampled[call] += s.Time
			callers := m.Frames.OfSite(s.Site) // Python's line is noted with the call, and is exact
			if callers.User() == nil && !s.PythonLate {
				callers = m.Frames.OfCall(&trace.Signature{Func: s.In, Site: s.Site}, s.Stack)
			}
			if line, ok := libraryCall(callers, s.In); ok {
				if lines[call] == nil {
					lines[call] = map[report.LibraryCall]time.Duration{}
				}
				lines[call][line] += s.Time
			}
		}
	}
	exact := map[siteCall]time.Duration{}
	for r := range m.Job.Ranks {
		for total := range m.totals(r) {
			if call := (siteCall{total.Func, total.Site}); lines[call] != nil {
				exact[call] += total.Time
			}
		}
	}
	charged := map[report.LibraryCall]time.Duration{}
	for call, shares := range lines {
		scale := float64(exact[call]) / float64(sampled[call])
		if scale == 0 || call.function.Info().Has(calls.Polls) { // totals lack the time of failed polls
			scale = 1
		}
		for line, share := range shares {
			charged[line] += time.Duration(scale * float64(share))
		}
	}
	return byUserLine(charged)
}

// libraryCall names a call by the user's line, unless the user made it or that line tells nothing.
func libraryCall(stack frames.Stack, function calls.Func) (report.LibraryCall, bool) {
	call := stack.Call(function)
	if call.In == (report.Entry{}) || call.Site.Line == 0 && call.Site.Function == "main" {
		return report.LibraryCall{}, false
	}
	return report.LibraryCall{UserSite: call.Site.String(), Via: call.In.String(), Call: function.String()}, true
}

// byUserLine joins the MPI functions of each line under the costliest.
func byUserLine(charged map[report.LibraryCall]time.Duration) []report.LibraryCall {
	rows, index := []report.LibraryCall{}, map[[2]string]int{}
	for _, call := range slices.SortedFunc(maps.Keys(charged), func(a, b report.LibraryCall) int {
		return cmp.Or(cmp.Compare(charged[b], charged[a]), cmp.Compare(a.UserSite, b.UserSite), cmp.Compare(a.Via, b.Via), cmp.Compare(a.Call, b.Call))
	}) {
		line := [2]string{call.UserSite, call.Via}
		if _, known := index[line]; !known {
			index[line], rows = len(rows), append(rows, call)
		}
		rows[index[line]].Seconds += charged[call].Seconds()
	}
	slices.SortStableFunc(rows, func(a, b report.LibraryCall) int { return cmp.Compare(b.Seconds, a.Seconds) })
	return rows[:min(len(rows), mostProfileRows)]
}
