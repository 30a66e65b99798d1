package model

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"mpitrace/analyze/internal/model/history"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/words"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// totals is Job.Totals without the time suspended, as far as the history places that in calls.
func (m *Model) totals(r *trace.Rank) iter.Seq2[trace.Total, bool] {
	if m.History == nil || m.History.Suspended == 0 {
		return m.Job.Totals(r)
	}
	return func(yield func(trace.Total, bool) bool) {
		taken := map[history.RankCall]time.Duration{}
		for total, returned := range m.Job.Totals(r) {
			if call := (history.RankCall{Rank: r.Rank, Func: total.Func, Site: total.Site}); returned {
				suspended := min(m.History.SuspendedIn[call]-taken[call], total.Time)
				total.Time, taken[call] = total.Time-suspended, taken[call]+suspended
			}
			if !yield(total, returned) {
				return
			}
		}
	}
}

// addTotals sums the ledgers, and the calls that have not returned.
func (m *Model) addTotals() {
	m.Calls, m.Lost = 0, 0
	sums := make([]report.Function, len(calls.All())+1)
	for r := range m.Job.Ranks {
		m.Lost += r.Ledger.Lost
		for t := range m.totals(r) {
			sum := &sums[t.Func]
			sum.Calls, sum.Bytes, sum.Seconds = sum.Calls+t.Calls, sum.Bytes+t.Bytes, sum.Seconds+t.Time.Seconds()
		}
	}
	m.Functions = []report.Function{}
	for f, sum := range sums {
		if sum.Calls > 0 {
			sum.Name = calls.Func(f).String()
			m.Functions = append(m.Functions, sum)
			m.Calls += sum.Calls
		}
	}
	slices.SortStableFunc(m.Functions, func(a, b report.Function) int { return cmp.Compare(b.Seconds, a.Seconds) })
}

// addCoverage says what the trace has of the job, and what it lacks.
func (m *Model) addCoverage() {
	m.MissingRanks, m.Problems, m.Held = []int32{}, []string{}, []report.Span{}
	names := map[string]bool{}
	for _, h := range m.Job.Hosts {
		names[h.Name] = true
		m.addHost(h)
	}
	m.Hosts = len(names)
	var inexact, inexactReceives, unfollowed []int32
	for rank, p := range m.Processes {
		switch {
		case p.Rank == nil:
			m.MissingRanks = append(m.MissingRanks, int32(rank))
		case !p.CountsSends():
			inexact = append(inexact, int32(rank))
		case !p.CountsReceives():
			inexactReceives = append(inexactReceives, int32(rank))
		case p.Ledger.Inexact:
			unfollowed = append(unfollowed, int32(rank))
		}
	}
	if len(m.MissingRanks) > 0 && m.AllInInit() {
		m.Problems = append(m.Problems, "the trace has no MPI call of "+words.Ranks(m.MissingRanks))
	} else if len(m.MissingRanks) > 0 {
		m.Lacks = append(m.Lacks, "the trace lacks "+words.Ranks(m.MissingRanks)+", so nothing is concluded about "+
			words.Agree(len(m.MissingRanks), "it", "them"))
	}
	if len(inexact) > 0 {
		m.Problems = append(m.Problems, "some operations of "+words.Ranks(inexact)+" went uncounted, so their partners are unknown")
	}
	if len(inexactReceives) > 0 {
		m.Problems = append(m.Problems, "some receives of "+words.Ranks(inexactReceives)+" went uncounted, so it is unknown which messages they took")
	}
	if len(unfollowed) > 0 {
		m.Problems = append(m.Problems, "some requests of "+words.Ranks(unfollowed)+" were not followed, so it is unknown whether they ended")
	}
	m.addUnreadPython()
}

// addUnreadPython says why the stacks of Python programs have only native frames.
func (m *Model) addUnreadPython() {
	byReason := map[string][]int32{}
	for rank, p := range m.Processes {
		if p.Rank == nil {
			continue
		}
		if i := slices.IndexFunc(p.Process.Tasks, func(t trace.Task) bool { return t.NoPython != "" }); i >= 0 {
			reason := p.Process.Tasks[i].NoPython
			byReason[reason] = append(byReason[reason], int32(rank))
		}
	}
	for _, reason := range slices.Sorted(maps.Keys(byReason)) {
		m.Problems = append(m.Problems, "the Python frames of "+words.Ranks(byReason[reason])+" were not read: "+reason)
	}
}

func (m *Model) addHost(h *trace.Host) {
	if n := h.Network; n != nil {
		m.Sources = report.Sources{
			BPF: m.Sources.BPF || n.Sources.BPF, Sockets: m.Sources.Sockets || n.Sources.Sockets,
			NIC: m.Sources.NIC || n.Sources.NIC, RDMA: m.Sources.RDMA || n.Sources.RDMA,
		}
	}
	for _, problem := range h.Problems {
		m.Problems = append(m.Problems, h.Name+": "+problem)
	}
	if lag := m.outdated[h]; lag > 0 {
		m.Problems = append(m.Problems, fmt.Sprintf("%s: its last news is %s older than that of other hosts, so nothing is concluded about its ranks",
			h.Name, words.Duration(lag)))
	}
	start := HostStart(h)
	for _, rank := range h.Ranks {
		m.Seconds = max(m.Seconds, time.Duration(m.Processes[rank.Rank].Now-start).Seconds())
	}
}

func HostStart(h *trace.Host) trace.Time {
	start := h.At
	for _, r := range h.Ranks {
		start = min(start, r.Start)
	}
	return start
}
