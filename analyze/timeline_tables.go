package analyze

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"mpitrace/analyze/internal/model/clock"
	"mpitrace/analyze/internal/model/history"
	"mpitrace/analyze/internal/model/ledger"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

const (
	maxCauses     = 1000
	maxMatrixSide = 128
)

func inSeconds(nanos int64) float64 { return time.Duration(nanos).Seconds() }

// addTimeline reads the history, and gives the model and the report what it shows.
func (m *model) addTimeline() {
	if m.opts.StateOnly {
		return
	}
	h := history.Run(m.job, m.opts.Progress)
	m.history = h
	var faults []string
	for _, fault := range h.Faults {
		faults = append(faults, fault.Error())
	}
	m.report.markPartial(faults...)
	m.addMismatches()
	t := &Timeline{
		clocks: newClocks(m.job, h.Clocks), ClockError: -1,
		Waiting: Waiting{
			LateSender: inSeconds(h.Waiting[history.LateSender]), LateReceiver: inSeconds(h.Waiting[history.LateReceiver]),
			Collective: inSeconds(h.Waiting[history.AtCollective]), Unblamed: inSeconds(h.Unblamed),
		},
		Sites: m.siteTimes(), Sizes: m.sizeTimes(), Ranks: m.rankTimes(), Causes: m.causes(), Codes: m.codeTimes(),
		Links: m.links(), CriticalPath: make([]Leg, len(h.Path)), Traffic: m.traffic(),
	}
	if err := h.Clocks.WorstError(); err < clock.Unknown/2 {
		t.ClockError = inSeconds(err)
	}
	for i, r := range t.Ranks {
		t.PollingSeconds += inSeconds(h.Ranks[i].Polling)
		t.HelperSeconds += inSeconds(h.Ranks[i].Helping)
		t.Seconds += r.Seconds
		t.MPISeconds += r.MPISeconds
		t.Waiting.Seconds += r.Waiting
	}
	for i, leg := range h.Path {
		t.CriticalPath[i] = Leg{leg.Rank, inSeconds(leg.From - t.clocks.origin), inSeconds(leg.To - t.clocks.origin)}
	}
	m.report.Timeline = t
	m.addHeld()
}

// addHeld gives the time for which the history has the calls of all ranks, if that is not the whole run.
func (m *model) addHeld() {
	r, origin := m.report, m.report.Timeline.clocks.origin
	run := history.Span{From: origin, To: origin}
	r.HistoryCut = len(m.history.Gaps) > 0
	for rank := range m.job.Ranks {
		_, whole := m.job.Spans(rank.Rank)
		r.HistoryCut = r.HistoryCut || !whole
		run.To = max(run.To, origin+int64(r.Clocks().Since(m.job.Host(rank.Rank), rank.Progress)))
	}
	if r.HistoryCut && r.Timeline.Seconds > 0 {
		for _, held := range m.history.Held(run) {
			r.Held = append(r.Held, Span{inSeconds(held.From - origin), inSeconds(held.To - origin)})
		}
	}
}

// addMismatches lets a disagreement that lies too far back for the state to show take the place of a
// later one on the same communicator, which is mostly its echo.
func (m *model) addMismatches() {
	for id, mismatch := range m.history.Mismatches {
		if m.orders[id] == nil {
			m.orders[id] = &ledger.Order{Comm: m.job.Comm(id)}
		}
		if order := m.orders[id]; order.Mismatch == nil || mismatch.Place < order.Mismatch.Place {
			order.Mismatch = mismatch
		}
	}
}

func (m *model) siteTimes() []SiteTime {
	// Sites that read the same are copies that a compiler made, and share a row.
	sites, byID := map[SiteTime]*SiteTime{}, map[history.Code]*SiteTime{}
	row := func(f calls.Func, site trace.SiteID) *SiteTime {
		id := history.Code{Func: f, Site: site}
		if byID[id] == nil {
			key := SiteTime{Call: f.String(), Site: m.site(site)}
			byID[id] = cmp.Or(sites[key], &key)
			sites[key] = byID[id]
		}
		return byID[id]
	}
	for r := range m.job.Ranks {
		for _, total := range r.Ledger.Totals {
			s := row(total.Func, total.Site)
			s.Calls += total.Calls
			s.Bytes += total.Bytes
			s.Seconds += total.Time.Seconds()
		}
	}
	for _, c := range m.history.Cells {
		s := row(c.Func, c.Site)
		s.HeldSeconds, s.Waiting = s.HeldSeconds+inSeconds(c.Time), s.Waiting+inSeconds(c.Waiting)
	}
	rows := make([]SiteTime, 0, len(sites))
	for _, s := range sites {
		rows = append(rows, *s)
	}
	slices.SortFunc(rows, func(a, b SiteTime) int {
		return cmp.Or(cmp.Compare(b.Seconds, a.Seconds), cmp.Compare(a.Call, b.Call), cmp.Compare(a.Site, b.Site))
	})
	return rows
}

func (m *model) sizeTimes() []SizeTime {
	rows := make([]SizeTime, len(m.history.Cells))
	for i, c := range m.history.Cells {
		quantile := func(share float64) float64 { return inSeconds(c.Quantile(share)) }
		rows[i] = SizeTime{
			Call: c.Func.String(), Site: m.site(c.Site), SizeClass: c.SizeClass,
			Calls: c.Calls, Bytes: c.Bytes, Seconds: inSeconds(c.Time), Waiting: inSeconds(c.Waiting),
			Transfer: Quantiles{
				inSeconds(c.Fastest), quantile(0.1), quantile(0.25), quantile(0.5), quantile(0.75), quantile(0.9), inSeconds(c.Slowest),
			},
		}
		if c.Type != nil {
			rows[i].Datatype = c.Type.Constructor
		}
		if wholeTransfer(c.Func) {
			rows[i].Bandwidth = cellRate(c, 0.5)
		}
	}
	slices.SortStableFunc(rows, func(a, b SizeTime) int {
		return cmp.Or(cmp.Compare(a.Call, b.Call), cmp.Compare(a.Site, b.Site), a.SizeClass-b.SizeClass)
	})
	return rows
}

// wholeTransfer reports whether the time of a call is that of moving its bytes.
func wholeTransfer(f calls.Func) bool {
	info := f.Info()
	return !info.Has(calls.Nonblocking|calls.Persistent|calls.Polls) &&
		slices.Contains([]calls.Class{calls.Send, calls.Recv, calls.MatchedRecv, calls.Sendrecv, calls.Collective, calls.FileIO}, info.Class) &&
		info.Plain != "MPI_Mprobe"
}

// cellRate returns the bytes per second that a share of a cell's calls exceed.
func cellRate(c *history.Cell, share float64) float64 {
	return float64(c.Bytes) / float64(c.Calls) / inSeconds(max(c.Quantile(share), 1))
}

func (m *model) rankTimes() []RankTime {
	rows := make([]RankTime, len(m.history.Ranks))
	for i, r := range m.history.Ranks {
		rows[i] = RankTime{
			Rank: r.Rank, Seconds: inSeconds(r.Covered), MPISeconds: inSeconds(r.InMPI),
			Waiting: inSeconds(r.Waiting), Critical: inSeconds(r.Critical),
		}
		for _, caused := range r.Caused {
			rows[i].Caused += inSeconds(caused)
		}
	}
	return rows
}

func (m *model) causes() []Cause {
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
	for _, r := range m.history.Ranks {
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
	causes := make([]Cause, len(all))
	for i, c := range all {
		causes[i] = m.cause(c.rank, int(c.code), c.nanos)
	}
	return causes
}

func (m *model) cause(rank int32, index int, nanos int64) Cause {
	code := m.history.Codes[index]
	return Cause{rank, code.Func.String(), m.site(code.Site), code.Inside, inSeconds(nanos)}
}

func (m *model) codeTimes() []CodeTime {
	rows := make([]CodeTime, len(m.history.Codes))
	for _, r := range m.history.Ranks {
		for code, nanos := range r.Caused {
			row := &rows[code]
			if inSeconds(nanos) > row.Seconds {
				row.Cause = m.cause(r.Rank, code, nanos)
			}
			row.Ranks += int(min(nanos, 1))
			row.Total += inSeconds(nanos)
		}
	}
	rows = slices.DeleteFunc(rows, func(row CodeTime) bool { return row.Ranks == 0 })
	slices.SortStableFunc(rows, func(a, b CodeTime) int { return cmp.Compare(b.Total, a.Total) })
	return rows
}

func (m *model) links() []Link {
	pairs := slices.SortedFunc(maps.Keys(m.history.Links), func(a, b history.HostPair) int {
		return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.To, b.To))
	})
	links := make([]Link, len(pairs))
	for i, pair := range pairs {
		l := m.history.Links[pair]
		links[i] = Link{m.job.Hosts[pair.From].Name, m.job.Hosts[pair.To].Name, l.Messages, l.Bytes, inSeconds(l.Busy)}
	}
	return links
}

func (m *model) traffic() Traffic {
	t := Traffic{RanksPerBin: max(1, (m.job.Size+maxMatrixSide-1)/maxMatrixSide)}
	side := (m.job.Size + t.RanksPerBin - 1) / t.RanksPerBin
	t.Bytes, t.Messages = make([][]uint64, side), make([][]uint64, side)
	for i := range side {
		t.Bytes[i], t.Messages[i] = make([]uint64, side), make([]uint64, side)
	}
	for r := range m.job.Ranks {
		for _, sent := range r.Ledger.Traffic {
			from, to := int(r.Rank)/t.RanksPerBin, int(sent.Peer)/t.RanksPerBin
			t.Bytes[from][to] += sent.Bytes
			t.Messages[from][to] += sent.Messages
		}
	}
	return t
}
