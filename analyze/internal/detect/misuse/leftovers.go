package misuse

import (
	"slices"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/ledger"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/words"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

func init() {
	detect.Register(detect.Detector{
		Name: "unfinished-transfer", Doc: "a finished job left messages or requests behind",
		Class: report.Misuse, Certainty: report.Proven, Run: leftovers,
	})
}

// leftovers reports the messages and requests that a finished job left behind.
func leftovers(m *model.Model) []report.Finding {
	if !m.Completed {
		return nil
	}
	// A library that threads have entered at once loses and repeats messages.
	return slices.DeleteFunc(slices.Concat(unreceivedMessages(m), leakedRequests(m)), func(f report.Finding) bool {
		return slices.ContainsFunc(f.Culprits, func(rank int32) bool { return calledAtOnce(m, rank) })
	})
}

func unreceivedMessages(m *model.Model) []report.Finding {
	var channels []*ledger.Channel
	for r := range m.Job.Ranks {
		channels = append(channels, slices.DeleteFunc(m.Messages.Unreceived(r.Rank), func(c *ledger.Channel) bool { return c.LastSend == nil })...)
	}
	groups := model.GroupBy(channels, func(c *ledger.Channel) trace.SiteID { return c.LastSend.Site })
	var findings []report.Finding
	for _, group := range groups[:min(len(groups), detect.MostLines)] {
		f := report.Finding{Kind: report.UnmatchedMessage, Severity: report.Warning,
			Advice: []report.Statement{report.Text("Receive every message before MPI_Finalize, or don't send it. With a larger message or another library the job can hang.")}}
		var count uint64
		for i, c := range group {
			count += c.Unmatched()
			f.Culprits = append(f.Culprits, c.From, c.To)
			if i < detect.MostLines {
				f.Evidence = append(f.Evidence, m.DescribeUnreceived(c))
			}
		}
		f.Summary = report.Say("%s from %s %s never received.", report.Count(count, "message"), m.CallAt(group[0].LastSend), words.Agree(count, "was", "were"))
		if slices.ContainsFunc(group, func(c *ledger.Channel) bool { return !c.OneTag() && c.Received > 0 }) {
			// The last send of a group of tags need not be the one that was left.
			f.Summary = report.Say("%s %s never received.", report.Count(count, "message"), words.Agree(count, "was", "were"))
		} else {
			detect.SetSignature(m, &f, group[0].LastSend)
		}
		leaveToLibrary(m, &f, group[0].LastSend)
		findings = append(findings, f)
	}
	return findings
}

func leakedRequests(m *model.Model) []report.Finding {
	type leak struct {
		rank   int32
		origin *trace.Signature
	}
	var leaks []leak
	for r := range m.Job.Ranks {
		for _, q := range r.Requests {
			if q.Origin != nil && r.RequestsAreOpen() && q.Peer != trace.ProcNull {
				leaks = append(leaks, leak{r.Rank, q.Origin})
			}
		}
	}
	groups := model.GroupBy(leaks, func(l leak) trace.SiteID { return l.origin.Site })
	var findings []report.Finding
	for _, group := range groups[:min(len(groups), detect.MostLines)] {
		first := group[0]
		f := report.Finding{
			Kind: report.UnmatchedMessage, Severity: report.Warning,
			Summary:  report.Say("%s of %s %s never completed.", report.Count(len(group), "request"), m.CallAt(first.origin), words.Agree(len(group), "was", "were")),
			Evidence: []report.Statement{report.Say("%s reached MPI_Finalize with no wait or successful test for %s", report.Rank(first.rank), m.InFull(first.origin))},
			Advice:   []report.Statement{report.Text("Complete each request with MPI_Wait before its buffer is used again. Cancel a receive that is not needed, and then wait for it.")},
		}
		if first.origin.Func.Info().Has(calls.Persistent) {
			f.Kind = report.InvalidArgument
			f.Evidence = append(f.Evidence, report.Cite("Persistent Communication Requests", "each start is completed by a wait or a successful test"))
		}
		if other := otherSend(m, first.rank, first.origin); other != nil {
			f.Evidence = append(f.Evidence, report.Say("sends that complete at once can share a handle, so the one that was left may be another, such as %s", m.CallAt(other)))
		}
		for _, l := range group {
			f.Culprits = append(f.Culprits, l.rank)
		}
		f.Culprits = report.RankSet(f.Culprits)
		if unfollowed := unfollowedRequests(m, f.Culprits); unfollowed > 0 {
			f.Summary = report.Say("at least %s", f.Summary)
			f.Evidence = append(f.Evidence, report.Say("so many were open that %s more could not be followed", report.Number(unfollowed)))
		}
		detect.SetSignature(m, &f, first.origin)
		leaveToLibrary(m, &f, first.origin)
		findings = append(findings, f)
	}
	return findings
}

// otherSend returns another line of a rank whose request can't be told from that of a send, or nil.
func otherSend(m *model.Model, rank int32, send *trace.Signature) *trace.Signature {
	mayShare := func(f calls.Func) bool {
		info := f.Info()
		return info.Class == calls.Send && info.Has(calls.Nonblocking) && !info.Has(calls.Persistent) && !info.Has(calls.Synchronous)
	}
	for total := range m.Job.Totals(m.Job.Rank(rank)) {
		if mayShare(send.Func) && mayShare(total.Func) && total.Site != send.Site {
			return &trace.Signature{Func: total.Func, Site: total.Site}
		}
	}
	return nil
}

func unfollowedRequests(m *model.Model, ranks []int32) (count uint64) {
	for _, rank := range ranks {
		count += m.Job.Rank(rank).Ledger.Uncounted.Requests
	}
	return count
}
