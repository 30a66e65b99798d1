package slow

import (
	"cmp"
	"maps"
	"slices"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/history"
	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/report"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// slowSearch is the calls of one line that a long queue has slowed.
type slowSearch struct {
	*history.Search
	usual  int64   // nanoseconds of a call that has nothing to search
	slowed float64 // calls
	lost   float64 // seconds, over all ranks
}

func init() {
	detect.Register(detect.Detector{
		Name: "flood", Doc: "receives search a long queue of messages that came early",
		Class: report.SlowProgram, Certainty: report.Inferred, NeedsHistory: true, Run: messageFlood,
	})
}

// messageFlood finds receives that pass over many older messages, and are slow only while those are there.
func messageFlood(m *model.Model) []report.Finding {
	overtakers := map[int32]*history.RankTime{}
	for i, r := range m.History.Ranks {
		if r.Backlog.Overtaking >= threshold.SlowedCalls {
			overtakers[r.Rank] = &m.History.Ranks[i]
		}
	}
	var slow []slowSearch
	lost := map[int32]float64{}
	for _, cell := range m.History.Cells {
		s := judgeSearch(m, m.History.Searches[cell], overtakers)
		if s.lost == 0 {
			continue
		}
		slow = append(slow, s)
		for rank, own := range s.Time {
			if overtakers[rank] != nil {
				lost[rank] += s.lost * float64(own) / float64(s.Long.Time-s.Long.Waiting)
			}
		}
	}
	if slow == nil {
		return nil
	}
	f := report.Finding{Kind: report.MessageFlood, Severity: report.Warning}
	most := slices.Max(slices.Collect(maps.Values(lost)))
	var longest, critical int64
	for _, rank := range slices.Sorted(maps.Keys(lost)) {
		if r := overtakers[rank]; lost[rank] >= threshold.HeldUpShare*most {
			f.Culprits, longest, critical = append(f.Culprits, rank), max(longest, r.Backlog.Longest), critical+r.Critical
		}
	}
	saved, run := min(most, model.InSeconds(critical)), longestHistory(m)
	if !threshold.WorthWarning(saved, run, threshold.IdenticalRuns) {
		return nil
	}
	slices.SortStableFunc(slow, func(a, b slowSearch) int { return cmp.Compare(b.lost, a.lost) })
	f.SecondsSaved, f.Hosts, f.Explains = saved/heldShare(m), m.HostsOf(f.Culprits), f.Culprits
	detect.SetSignature(m, &f, slow[0].call())
	f.Bytes = int64(slow[0].Long.Bytes / slow[0].Long.Calls)
	f.Summary = report.Say("%s %s of %s in searching a queue of up to %s that were sent before their receives, in %s.",
		report.Subject(f.Culprits, "loses", "lose"), report.Share{Part: saved, Whole: run}, m.Stretch(), report.Count(longest, "message"), m.CallAt(slow[0].call()))
	for _, s := range slow[:min(len(slow), detect.MostLines)] {
		f.Evidence = append(f.Evidence, s.evidence(m))
	}
	f.Evidence = append(f.Evidence, floodEvidence(m, f.Culprits, overtakers)...)
	f.Advice = []report.Statement{
		report.Say("Receive the messages in the order in which they are sent, or as they come, with MPI_ANY_SOURCE and MPI_ANY_TAG; the job could end up to %s sooner.",
			report.Seconds(f.SecondsSaved)),
		report.Text("Or send fewer and larger messages, or keep the senders from running ahead."),
	}
	if setup := m.Job.Setup(f.Culprits[0]); setup.Library == "Open MPI" && cmp.Or(setup.TransportInUse().Layer, trace.LayerOB1) == trace.LayerOB1 {
		f.Advice = append(f.Advice, report.Text("Open MPI's ob1 has a queue for each communicator and sender: give the messages that are read later a communicator of their own."))
	}
	return []report.Finding{f}
}

func judgeSearch(m *model.Model, search *history.Search, overtakers map[int32]*history.RankTime) slowSearch {
	s := slowSearch{Search: search}
	if search == nil {
		return s
	}
	var longest int64
	for rank := range s.Time {
		if r := overtakers[rank]; r != nil {
			longest = max(longest, r.Backlog.Longest)
		}
	}
	if s.usual = usualSearch(m, search); s.usual == 0 {
		return s
	}
	// Going by percentiles leaves out the few calls that lost their core.
	const parts = 100
	each := float64(s.Long.Calls) / parts
	for i := range parts {
		took := s.Long.Quantile((float64(i) + 0.5) / parts)
		if took > max(threshold.SearchFactor*s.usual, threshold.QuickSearch) && took < longest*threshold.SlowEntry {
			s.slowed, s.lost = s.slowed+each, s.lost+each*model.InSeconds(took-s.usual)
		}
	}
	if s.slowed < max(threshold.SlowedCalls, threshold.SlowedShare*float64(s.Long.Calls)) {
		s.lost = 0
	}
	return s
}

// usualSearch returns the median time of a line's calls with a short queue. Where the line has few,
// the slowest other line with messages as large stands in. It is zero if nothing tells.
func usualSearch(m *model.Model, s *history.Search) (usual int64) {
	if s.Short.Calls >= threshold.ShortQueue/2 {
		return s.Short.Quantile(0.5)
	}
	for _, other := range m.History.Searches {
		if other.Short.Calls >= threshold.ShortQueue/2 && (isSmall(&s.Long) && isSmall(&other.Short) || other.Short.SizeClass == s.Long.SizeClass) {
			usual = max(usual, other.Short.Quantile(0.5))
		}
	}
	if usual == 0 && isSmall(&s.Long) {
		return threshold.QuickSearch
	}
	return usual
}

func (s *slowSearch) call() *trace.Signature {
	return &trace.Signature{Func: s.Long.Func, Site: s.Long.Site}
}

func (s *slowSearch) evidence(m *model.Model) report.Statement {
	usual := model.InSeconds(s.usual)
	return report.Say("%s of %s took %s on average while the queue was long, with waiting taken out; without a queue, such a call takes about %s",
		report.Count(int64(s.slowed), "call"), m.CallAt(s.call()), report.Seconds(usual+s.lost/s.slowed), report.Seconds(usual))
}

func floodEvidence(m *model.Model, flooded []int32, overtakers map[int32]*history.RankTime) []report.Statement {
	var overtaking int64
	for _, rank := range flooded {
		overtaking += overtakers[rank].Backlog.Overtaking
	}
	evidence := []report.Statement{report.Say("at least %s passed over %s or more that had been sent earlier",
		report.Count(overtaking, "receive"), report.Count(threshold.LongQueue, "message"))}
	if send := commonestSend(m, flooded[0]); send != nil {
		evidence = append(evidence, report.Say("the rank that sends most to %s does so most often in %s", report.Rank(flooded[0]), m.CallAt(send)))
	}
	return evidence
}

// commonestSend returns the commonest send of the rank that sent a receiver most messages, or nil.
func commonestSend(m *model.Model, receiver int32) (send *trace.Signature) {
	var sender *trace.Rank
	var most uint64
	for r := range m.Job.Ranks {
		var sent uint64
		for i := range r.Ledger.Comms {
			for _, channel := range r.Ledger.Comms[i].Sent {
				if channel.Peer == receiver {
					sent += channel.Messages
				}
			}
		}
		if sent > most {
			sender, most = r, sent
		}
	}
	if sender == nil {
		return nil
	}
	most = 0
	for _, total := range sender.Ledger.Totals {
		if total.Func.Info().Class == calls.Send && total.Calls > most {
			send, most = &trace.Signature{Func: total.Func, Site: total.Site}, total.Calls
		}
	}
	return send
}

func isSmall(c *history.Cell) bool { return c.Bytes <= c.Calls*threshold.EagerMessage }
