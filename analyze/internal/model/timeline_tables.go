package model

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"mpitrace/analyze/internal/model/clock"
	"mpitrace/analyze/internal/model/history"
	"mpitrace/analyze/internal/model/ledger"
	"mpitrace/analyze/report"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

const (
	maxCauses     = 1000
	maxMatrixSide = 128
)

func InSeconds(nanos int64) float64 { return time.Duration(nanos).Seconds() }

// addTimeline reads the history, and adds what it shows.
func (m *Model) addTimeline(progress func(done, total int64)) {
	h := history.Run(m.Job, progress)
	if m.History = h; h.Suspended > 0 {
		m.addTotals()
	}
	var faults []string
	for _, fault := range h.Faults {
		faults = append(faults, fault.Error())
	}
	m.Lacks = append(faults, m.Lacks...)
	origin, _ := h.Clocks.Origin()
	m.addMismatches()
	t := &report.Timeline{
		Clocks: report.NewClocks(m.Job, h.Clocks), ClockError: -1,
		Waiting: report.Waiting{
			LateSender: InSeconds(h.Waiting[history.LateSender]), LateReceiver: InSeconds(h.Waiting[history.LateReceiver]),
			Collective: InSeconds(h.Waiting[history.AtCollective]), Unblamed: InSeconds(h.Unblamed),
		},
		Sites: m.siteTimes(), Sizes: m.sizeTimes(), Ranks: m.rankTimes(), Causes: m.causes(), Codes: m.codeTimes(),
		Links: m.links(), CriticalPath: make([]report.Leg, len(h.Path)), Traffic: m.traffic(),
	}
	if err := h.Clocks.WorstError(); err < clock.Unknown/2 {
		t.ClockError = InSeconds(err)
	}
	for i, r := range t.Ranks {
		t.PollingSeconds += InSeconds(h.Ranks[i].Polling)
		t.HelperSeconds += InSeconds(h.Ranks[i].Helping)
		t.Seconds += r.Seconds
		t.MPISeconds += r.MPISeconds
		t.Waiting.Seconds += r.Waiting
	}
	for i, leg := range h.Path {
		t.CriticalPath[i] = report.Leg{Rank: leg.Rank, From: InSeconds(leg.From - origin), To: InSeconds(leg.To - origin)}
	}
	m.Timeline = t
	m.addHeld(origin)
}

// addHeld gives the time for which the history has the calls of all ranks, if that is not the whole run.
func (m *Model) addHeld(origin int64) {
	run := history.Span{From: origin, To: origin}
	m.HistoryCut = m.History.Cut
	for rank := range m.Job.Ranks {
		_, whole := m.Job.Spans(rank.Rank)
		m.HistoryCut = m.HistoryCut || !whole
		run.To = max(run.To, origin+int64(m.Timeline.Clocks.Since(m.Job.Host(rank.Rank), rank.Progress)))
	}
	if m.HistoryCut && m.Timeline.Seconds > 0 {
		for _, held := range m.History.Held(run) {
			m.Held = append(m.Held, report.Span{From: InSeconds(held.From - origin), To: InSeconds(held.To - origin)})
		}
	}
}

// addMismatches lets a disagreement that lies too far back for the state to show take the place of a
// later one on the same communicator, which is mostly its echo.
func (m *Model) addMismatches() {
	for id, mismatch := range m.History.Mismatches {
		if m.Orders[id] == nil {
			m.Orders[id] = &ledger.Order{Comm: m.Job.Comm(id)}
		}
		if order := m.Orders[id]; order.Mismatch == nil || mismatch.Place < order.Mismatch.Place {
			order.Mismatch = mismatch
		}
	}
}

func (m *Model) siteTimes() []report.SiteTime {
	// Sites that read the same are copies that a compiler made, and share a row.
	sites, byID := map[report.SiteTime]*report.SiteTime{}, map[history.Code]*report.SiteTime{}
	row := func(f calls.Func, site trace.SiteID) *report.SiteTime {
		id := history.Code{Func: f, Site: site}
		if byID[id] == nil {
			key := report.SiteTime{Call: f.String(), Site: m.Site(site).String()}
			byID[id] = cmp.Or(sites[key], &key)
			sites[key] = byID[id]
		}
		return byID[id]
	}
	for r := range m.Job.Ranks {
		for total, returned := range m.totals(r) {
			s := row(total.Func, total.Site)
			s.Calls += total.Calls
			s.Bytes += total.Bytes
			s.Seconds += total.Time.Seconds()
			if !returned {
				s.OpenSeconds += total.Time.Seconds()
			}
		}
	}
	for _, c := range m.History.Cells {
		s := row(c.Func, c.Site)
		s.HeldSeconds, s.Waiting = s.HeldSeconds+InSeconds(c.Time), s.Waiting+InSeconds(c.Waiting)
	}
	rows := make([]report.SiteTime, 0, len(sites))
	for _, s := range sites {
		rows = append(rows, *s)
	}
	slices.SortFunc(rows, func(a, b report.SiteTime) int {
		return cmp.Or(cmp.Compare(b.Seconds, a.Seconds), cmp.Compare(a.Call, b.Call), cmp.Compare(a.Site, b.Site))
	})
	return rows
}

func (m *Model) sizeTimes() []report.SizeTime {
	rows := make([]report.SizeTime, len(m.History.Cells))
	for i, c := range m.History.Cells {
		quantile := func(share float64) float64 { return InSeconds(c.Quantile(share)) }
		rows[i] = report.SizeTime{
			Call: c.Func.String(), Site: m.Site(c.Site).String(), SizeClass: c.SizeClass,
			Calls: c.Calls, Bytes: c.Bytes, Seconds: InSeconds(c.Time), Waiting: InSeconds(c.Waiting),
			Transfer: report.Quantiles{
				Min: InSeconds(c.Fastest), P10: quantile(0.1), P25: quantile(0.25), Median: quantile(0.5),
				P75: quantile(0.75), P90: quantile(0.9), Max: InSeconds(c.Slowest),
			},
		}
		if c.Type != nil {
			rows[i].Datatype = c.Type.Constructor
		}
		if WholeTransfer(c.Func) {
			rows[i].Bandwidth = CellRate(c, 0.5)
		}
	}
	slices.SortStableFunc(rows, func(a, b report.SizeTime) int {
		return cmp.Or(cmp.Compare(a.Call, b.Call), cmp.Compare(a.Site, b.Site), a.SizeClass-b.SizeClass)
	})
	return rows
}

// WholeTransfer reports whether the time of a call is that of moving its bytes.
func WholeTransfer(f calls.Func) bool {
	info := f.Info()
	return !info.Has(calls.Nonblocking|calls.Persistent|calls.Polls) &&
		slices.Contains([]calls.Class{calls.Send, calls.Recv, calls.MatchedRecv, calls.Sendrecv, calls.Collective, calls.FileIO}, info.Class) &&
		info.Plain != "MPI_Mprobe"
}

// CellRate returns the bytes per second that a share of a cell's calls exceed.
func CellRate(c *history.Cell, share float64) float64 {
	return float64(c.Bytes) / float64(c.Calls) / InSeconds(max(c.Quantile(share), 1))
}

func (m *Model) rankTimes() []report.RankTime {
	rows := make([]report.RankTime, len(m.History.Ranks))
	for i, r := range m.History.Ranks {
		rows[i] = report.RankTime{
			Rank: r.Rank, Seconds: InSeconds(r.Covered), MPISeconds: InSeconds(r.InMPI),
			Waiting: InSeconds(r.Waiting), Critical: InSeconds(r.Critical),
		}
		for _, caused := range r.Caused {
			rows[i].Caused += InSeconds(caused)
		}
	}
	return rows
}

func (m *Model) causes() []report.Cause {
	type charged struct {
		rank, code int32
		nanos      int64
	}
	var all []charged
	var least int64
	keepGreatest := func() {
		slices.SortStableFunc(all, func(a, b charged) int { return cmp.Compare(b.nanos, a.nanos) })
		if len(all) > maxCauses {
			all, least = all[:maxCauses], all[maxCauses].nanos
		}
	}
	for _, r := range m.History.Ranks {
		for code, nanos := range r.Caused {
			if nanos > least {
				all = append(all, charged{r.Rank, int32(code), nanos})
			}
		}
		if len(all) > 4*maxCauses {
			keepGreatest()
		}
	}
	keepGreatest()
	causes := make([]report.Cause, len(all))
	for i, c := range all {
		causes[i] = m.Cause(c.rank, int(c.code), c.nanos)
	}
	return causes
}

func (m *Model) Cause(rank int32, index int, nanos int64) report.Cause {
	code := m.History.Codes[index]
	return report.Cause{Rank: rank, Call: code.Func.String(), Site: m.Site(code.Site).String(), Inside: code.Inside, Seconds: InSeconds(nanos)}
}

func (m *Model) codeTimes() []report.CodeTime {
	rows := make([]report.CodeTime, len(m.History.Codes))
	for _, r := range m.History.Ranks {
		for code, nanos := range r.Caused {
			row := &rows[code]
			if InSeconds(nanos) > row.Seconds {
				row.Cause = m.Cause(r.Rank, code, nanos)
			}
			row.Ranks += int(min(nanos, 1))
			row.Total += InSeconds(nanos)
		}
	}
	rows = slices.DeleteFunc(rows, func(row report.CodeTime) bool { return row.Ranks == 0 })
	slices.SortStableFunc(rows, func(a, b report.CodeTime) int { return cmp.Compare(b.Total, a.Total) })
	return rows
}

func (m *Model) links() []report.Link {
	pairs := slices.SortedFunc(maps.Keys(m.History.Links), func(a, b history.HostPair) int {
		return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.To, b.To))
	})
	links := make([]report.Link, len(pairs))
	for i, pair := range pairs {
		l := m.History.Links[pair]
		links[i] = report.Link{From: m.Job.Hosts[pair.From].Name, To: m.Job.Hosts[pair.To].Name, Messages: l.Messages, Bytes: l.Bytes, Seconds: InSeconds(l.Busy)}
	}
	return links
}

func (m *Model) traffic() report.Traffic {
	t := report.Traffic{RanksPerBin: max(1, (m.Job.Size+maxMatrixSide-1)/maxMatrixSide)}
	side := (m.Job.Size + t.RanksPerBin - 1) / t.RanksPerBin
	t.Bytes, t.Messages = make([][]uint64, side), make([][]uint64, side)
	for i := range side {
		t.Bytes[i], t.Messages[i] = make([]uint64, side), make([]uint64, side)
	}
	for r := range m.Job.Ranks {
		for _, sent := range r.Ledger.Traffic {
			from, to := int(r.Rank)/t.RanksPerBin, int(sent.Peer)/t.RanksPerBin
			t.Bytes[from][to] += sent.Bytes
			t.Messages[from][to] += sent.Messages
		}
	}
	return t
}
