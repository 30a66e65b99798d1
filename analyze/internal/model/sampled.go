package model

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"mpitrace/analyze/frames"
	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/words"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// Sampled is what some seconds of stacks show of a job that ran without mpitrace.
type Sampled struct {
	Ranks []*SampledRank // those that the trace has, and that have not ended
	// Span is the least time over which a rank was sampled.
	Span time.Duration
	// PayloadMoved says that data passed over a rank's TCP connection or queue pair meanwhile.
	PayloadMoved bool
	OtherJobs    int
}

// Motion is what a rank did from sample to sample.
type Motion uint8

// The motions.
const (
	Unseen   Motion = iota // it gave too few stacks
	Advances               // it was seen to enter or leave an MPI call that is no poll
	Stays                  // in one MPI call
	Polls                  // with calls that return at once, and no others
	Away                   // outside MPI, or suspended
)

// SampledRank is the thread of a rank that tells most, at its last sample.
type SampledRank struct {
	position
	Rank   int32
	Motion Motion
	// Steady says that the frames from its call outwards were seen not to change between samples either.
	Steady bool
	// Busy says that it was seen to work meanwhile: within the call, or on another thread.
	Busy bool
}

// position is where one sample found a thread.
type position struct {
	Task   *trace.Task
	InMPI  bool
	Func   calls.Func   // zero where the library has no symbol for it
	Frames frames.Stack // from the caller of MPI outwards, or all
	outer  []trace.SiteID
	works  bool
}

// Waits reports whether the rank was in one call, or polling, at every sample.
func (r *SampledRank) Waits() bool { return r.Motion == Stays || r.Motion == Polls }

// Call names the rank's MPI function.
func (r *SampledRank) Call() string {
	if r.Func == 0 {
		return "the MPI library"
	}
	return r.Func.String()
}

// Doing reads "computing" or "blocked in read on /tmp/pipe".
func (r *SampledRank) Doing() string {
	if r.Task == nil {
		return ""
	}
	if r.Motion == Unseen && r.Task.Activity == trace.Computing {
		return "running" // or spinning in MPI
	}
	text := strings.Replace(string(r.Task.Activity), "-", " another ", 1)
	if r.Task.Activity == trace.Blocked && r.Task.Syscall != "" {
		text += " in " + r.Task.Syscall
	}
	if r.Task.Activity == trace.Blocked && r.Task.On != "" {
		text += " on " + r.Task.On
	}
	return text
}

// Having returns the ranks with any of some motions.
func (s *Sampled) Having(motions ...Motion) []*SampledRank {
	return slices.DeleteFunc(slices.Clone(s.Ranks), func(r *SampledRank) bool { return !slices.Contains(motions, r.Motion) })
}

// GroupSampled groups the ranks that do the same at one line, the largest group first.
func GroupSampled(ranks []*SampledRank) (groups [][]*SampledRank) {
	type key struct {
		motion Motion
		what   string
		line   trace.LineKey
	}
	index := map[key]int{}
	for _, r := range ranks {
		k := key{r.Motion, r.Doing(), r.Frames.Lead().Key()}
		if r.InMPI {
			k.what = r.Call()
		}
		if _, known := index[k]; !known {
			index[k], groups = len(groups), append(groups, nil)
		}
		groups[index[k]] = append(groups[index[k]], r)
	}
	slices.SortStableFunc(groups, func(a, b []*SampledRank) int { return len(b) - len(a) })
	return groups
}

// NumbersOf returns the ranks' numbers.
func NumbersOf(ranks []*SampledRank) []int32 {
	numbers := make([]int32, len(ranks))
	for i, r := range ranks {
		numbers[i] = r.Rank
	}
	return numbers
}

// addSampled replaces the verdict of the ledgers, which such a job lacks.
func (m *Model) addSampled() {
	if !slices.ContainsFunc(m.Job.Hosts, func(h *trace.Host) bool { return h.Attached != nil }) {
		return
	}
	s := &Sampled{}
	var unreached []string
	for _, h := range m.Job.Hosts {
		if h.Attached != nil {
			s.OtherJobs, unreached = max(s.OtherJobs, h.Attached.OtherJobs), append(unreached, h.Attached.Unreached...)
		}
		s.PayloadMoved = s.PayloadMoved || m.payloadMoved(h)
	}
	var unseen []int32
	var why string
	for _, p := range m.Processes {
		if p.Rank == nil || p.End != nil {
			continue
		}
		r, span := m.sampleRank(p.Rank)
		if s.Ranks = append(s.Ranks, r); r.Motion != Unseen {
			s.Span = min(cmp.Or(s.Span, span), span)
		} else if unseen = append(unseen, r.Rank); r.Task != nil {
			why = cmp.Or(why, r.Task.NoStack)
		}
	}
	if len(m.MissingRanks) > 0 && len(m.Lacks) > 0 && len(unreached) > 0 {
		m.Lacks[0] += ". " + unreached[0]
		unreached = unreached[1:]
	}
	m.Problems = append(m.Problems, unreached...)
	if unseen != nil {
		m.Lacks = append(m.Lacks, "for "+words.Ranks(unseen)+" there is only what /proc shows, as "+cmp.Or(why, "too few stacks could be taken"))
	}
	m.Sampled, m.Live, m.Completed = s, len(s.Ranks) > 0, false
	m.Stalled = len(s.Having(Stays, Polls)) > 0 && len(s.Having(Advances)) == 0 && !s.PayloadMoved
}

func (m *Model) payloadMoved(h *trace.Host) bool {
	since := HostStart(h) + trace.Time(threshold.FirstSocketSample)
	return h.Network != nil && (slices.ContainsFunc(h.Network.Flows, func(f trace.Flow) bool { return f.Rank >= 0 && f.Moved > since }) ||
		slices.ContainsFunc(h.Network.QueuePairs, func(q trace.QueuePair) bool { return q.Moved != 0 }))
}

// sampleRank follows each thread, and takes one that advances, else one in MPI, else the main one.
func (m *Model) sampleRank(rank *trace.Rank) (chosen *SampledRank, span time.Duration) {
	threads := map[int][]*trace.Task{}
	var order []int
	for _, tasks := range [][]trace.Task{rank.Process.Earlier, rank.Process.Tasks} {
		for i := range tasks {
			if threads[tasks[i].TID] == nil {
				order = append(order, tasks[i].TID)
			}
			threads[tasks[i].TID] = append(threads[tasks[i].TID], &tasks[i])
		}
	}
	weight := map[Motion]int{Advances: 2, Stays: 1, Polls: 1}
	chosen, working := &SampledRank{}, 0
	for i, tid := range order {
		tasks := threads[tid]
		thread := m.followThread(tasks)
		if slices.ContainsFunc(tasks, func(t *trace.Task) bool { return t.Activity == trace.Computing }) && thread.Motion == Away {
			working++
		}
		// A thread that waits for another tells less than that other one.
		idle := chosen.Motion == Away && chosen.Task.Activity == trace.AwaitingThread && thread.Motion == Away
		if i == 0 || weight[thread.Motion] > weight[chosen.Motion] || idle && thread.Task.Activity != trace.AwaitingThread {
			chosen, span = thread, time.Duration(tasks[len(tasks)-1].At-tasks[0].At)
		}
	}
	chosen.Rank, chosen.Busy = rank.Rank, chosen.Busy || working > 0
	return chosen, span
}

func (m *Model) followThread(tasks []*trace.Task) *SampledRank {
	last := tasks[len(tasks)-1]
	var seen, inMPI []position
	for _, task := range tasks {
		if p := m.positionOf(task); len(p.Frames) > 0 && (p.InMPI || task.NoStack == "" || p.Frames.User() != nil) {
			if seen = append(seen, p); p.InMPI {
				inMPI = append(inMPI, p)
			}
		}
	}
	if len(seen) < threshold.LeastStacks {
		return &SampledRank{position: position{Task: last}}
	}
	r := &SampledRank{position: seen[len(seen)-1], Motion: Advances}
	r.Busy = slices.ContainsFunc(inMPI, func(p position) bool { return p.works })
	elsewhere := func(p position) bool { return !p.InMPI || p.Func != r.Func || !slices.Equal(p.outer, r.outer) }
	watched := r.Task.Watched && len(r.outer) > 0
	switch {
	case last.Activity == trace.Suspended:
		r.Motion, r.InMPI, r.Func, r.Task = Away, false, 0, last
	case len(inMPI) == 0:
		r.Motion = Away
	case !slices.ContainsFunc(inMPI, func(p position) bool { return !p.Func.Info().Has(calls.Polls) }):
		r.Motion, r.position = Polls, inMPI[len(inMPI)-1]
	case !slices.ContainsFunc(seen, elsewhere) && (!watched || r.Task.Steady >= len(r.outer)):
		r.Motion, r.Steady = Stays, watched && !r.Task.Starved
	}
	return r
}

var (
	// entryPoint has the names of an MPI function in C, in Fortran's bindings and within MPICH.
	entryPoint = regexp.MustCompile(`(?i)^(?:[po]?mpi|internal)_(\w+?)(?:_f08ts|_f08|_f)?_*$`)
	// copying has the functions in which a library moves data within a host.
	copying = regexp.MustCompile(`mem(cpy|move)|process_vm_|_(un)?pack|^ompi_op_|^MPIR_(SUM|MAX|MIN|PROD)`)

	functionsByName = sync.OnceValue(func() map[string]calls.Func {
		functions := map[string]calls.Func{}
		for _, f := range calls.All() {
			functions[strings.ToLower(strings.TrimPrefix(f.String(), "MPI_"))] = f
		}
		return functions
	})
)

// positionOf finds the outermost frame that is MPI's.
func (m *Model) positionOf(task *trace.Task) position {
	p, entry := position{Task: task}, -1
	for i, id := range slices.Backward(task.Stack) {
		site, inlined := m.Job.Site(id), m.Frames.OfStack(task.Stack[i:i+1])
		if site == nil || len(inlined) == 0 {
			continue
		}
		owner, name := inlined[len(inlined)-1].Owner, inlined[len(inlined)-1].Function
		var function calls.Func
		match := entryPoint.FindStringSubmatch(name)
		// A library that is linked statically is known only by the names of the standard.
		if match != nil && (owner == frames.MPI || strings.HasPrefix(strings.TrimPrefix(name, "P"), "MPI_")) {
			function = functionsByName()[strings.ToLower(match[1])]
		}
		switch {
		case entry < 0 && function == 0 && owner == frames.MPI && match != nil && strings.Contains(name, "MPI_"):
			return position{Task: task, Frames: m.Frames.OfStack(task.Stack)} // such as MPI_Wtime, which never waits
		case entry < 0 && (function != 0 || owner == frames.MPI):
			entry = i
		case entry >= 0:
			p.works = p.works || owner == frames.User && function == 0 || i == 0 && copying.MatchString(name)
		}
		p.Func = cmp.Or(p.Func, function)
	}
	p.InMPI, p.outer = entry >= 0, task.Stack[entry+1:]
	p.Frames = m.Frames.OfStack(p.outer)
	if p.InMPI && p.Func == 0 && !slices.ContainsFunc(p.Frames, func(f *frames.Frame) bool { return f.Owner != frames.Runtime }) {
		return position{Task: task} // a thread of the library's own
	}
	return p
}

// SampledStack returns the stack of some ranks that are at one line.
func SampledStack(group []*SampledRank) report.Stack {
	return stackOf(NumbersOf(group), group[0].Frames, group[0].Func, group[0].Task.LeftOut)
}

// DescribeSampled reads "ranks 1-2: solve (app.c:12) → MPI_Barrier".
func (m *Model) DescribeSampled(group []*SampledRank) report.Statement {
	first, who := group[0], report.Say("%s", report.Ranks(NumbersOf(group)))
	if len(group) == 1 {
		who = m.RankOn(first.Rank)
	}
	path := first.Frames.Path(first.Func)
	if first.InMPI {
		return report.Say("%s: %s", who, path)
	}
	return report.Say("%s: %s, outside MPI, at %s", who, first.Doing(), path)
}
