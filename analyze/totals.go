package analyze

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"mpitrace/internal/present/words"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// addTotals sums the ledgers, and the calls that have not returned.
func (m *model) addTotals() {
	sums := make([]Function, len(calls.All())+1)
	add := func(f calls.Func, count, bytes uint64, spent time.Duration) {
		sum := &sums[f]
		sum.Calls, sum.Bytes, sum.Seconds = sum.Calls+count, sum.Bytes+bytes, sum.Seconds+spent.Seconds()
	}
	for r := range m.job.Ranks {
		m.report.Lost += r.Ledger.Lost
		for _, t := range r.Ledger.Totals {
			add(t.Func, t.Calls, t.Bytes, t.Time)
		}
		for _, t := range r.Threads {
			if t.Open != nil {
				add(t.Open.Func, 1, uint64(m.job.OpenCall(r, t.Open).Moved()), max(time.Duration(m.processes[r.Rank].Now-t.Since), 0))
			}
			for _, poll := range t.Polling {
				add(poll.Call.Func, poll.Count, 0, 0)
			}
		}
	}
	m.report.Functions = []Function{}
	for f, sum := range sums {
		if sum.Calls > 0 {
			sum.Name = calls.Func(f).String()
			m.report.Functions = append(m.report.Functions, sum)
			m.report.Calls += sum.Calls
		}
	}
	slices.SortStableFunc(m.report.Functions, func(a, b Function) int { return cmp.Compare(b.Seconds, a.Seconds) })
}

// addCoverage says what the trace has of the job, and what it lacks.
func (m *model) addCoverage() {
	r := m.report
	r.MissingRanks, r.Problems, r.Held = []int32{}, []string{}, []Span{}
	names := map[string]bool{}
	for _, h := range m.job.Hosts {
		names[h.Name] = true
		m.addHost(h)
	}
	r.Hosts = len(names)
	var inexact, inexactReceives, unfollowed []int32
	for rank, p := range m.processes {
		switch {
		case p.Rank == nil:
			r.MissingRanks = append(r.MissingRanks, int32(rank))
		case !p.CountsSends():
			inexact = append(inexact, int32(rank))
		case !p.CountsReceives():
			inexactReceives = append(inexactReceives, int32(rank))
		case p.Ledger.Inexact:
			unfollowed = append(unfollowed, int32(rank))
		}
	}
	if len(r.MissingRanks) > 0 {
		r.markPartial("the trace lacks " + words.Ranks(r.MissingRanks) + ", so nothing is concluded about " +
			words.Agree(len(r.MissingRanks), "it", "them"))
	}
	if len(inexact) > 0 {
		r.Problems = append(r.Problems, "some operations of "+words.Ranks(inexact)+" went uncounted, so their partners are unknown")
	}
	if len(inexactReceives) > 0 {
		r.Problems = append(r.Problems, "some receives of "+words.Ranks(inexactReceives)+" went uncounted, so it is unknown which messages they took")
	}
	if len(unfollowed) > 0 {
		r.Problems = append(r.Problems, "some requests of "+words.Ranks(unfollowed)+" were not followed, so it is unknown whether they ended")
	}
}

func (m *model) addHost(h *trace.Host) {
	r := m.report
	if n := h.Network; n != nil {
		r.Sources = Sources{
			BPF: r.Sources.BPF || n.Sources.BPF, Sockets: r.Sources.Sockets || n.Sources.Sockets,
			NIC: r.Sources.NIC || n.Sources.NIC, RDMA: r.Sources.RDMA || n.Sources.RDMA,
		}
	}
	for _, problem := range h.Problems {
		r.Problems = append(r.Problems, h.Name+": "+problem)
	}
	if lag := m.outdated[h]; lag > 0 {
		r.Problems = append(r.Problems, fmt.Sprintf("%s: its last news is %s older than that of other hosts, so nothing is concluded about its ranks",
			h.Name, words.Duration(lag)))
	}
	start := hostStart(h)
	for _, rank := range h.Ranks {
		r.Seconds = max(r.Seconds, time.Duration(m.processes[rank.Rank].Now-start).Seconds())
	}
}

func hostStart(h *trace.Host) trace.Time {
	start := h.At
	for _, r := range h.Ranks {
		start = min(start, r.Start)
	}
	return start
}
