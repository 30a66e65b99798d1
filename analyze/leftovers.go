package analyze

import (
	"fmt"
	"slices"

	"mpitrace/analyze/internal/model/ledger"
	"mpitrace/internal/present/words"
	"mpitrace/trace"
)

// leftovers reports the messages and requests that a finished job left behind.
func leftovers(m *model) []Finding {
	if !m.completed {
		return nil
	}
	return slices.Concat(m.unreceivedMessages(), m.leakedRequests())
}

func (m *model) unreceivedMessages() []Finding {
	var channels []*ledger.Channel
	for r := range m.job.Ranks {
		channels = append(channels, slices.DeleteFunc(m.messages.Unreceived(r.Rank), func(c *ledger.Channel) bool { return c.LastSend == nil })...)
	}
	groups := groupBy(channels, func(c *ledger.Channel) trace.SiteID { return c.LastSend.Site })
	var findings []Finding
	for _, group := range groups[:min(len(groups), mostLines)] {
		f := Finding{Kind: UnmatchedMessage, Severity: Warning,
			Advice: []string{"Receive every message before MPI_Finalize, or don't send it. With a larger message or another library the job can hang."}}
		var count uint64
		for i, c := range group {
			count += c.Unmatched()
			f.Culprits = append(f.Culprits, c.From, c.To)
			if i < mostLines {
				f.Evidence = append(f.Evidence, m.describeUnreceived(c))
			}
		}
		f.Summary = fmt.Sprintf("%s from %s %s never received.", words.Count(count, "message"), m.callAt(group[0].LastSend), words.Agree(count, "was", "were"))
		if slices.ContainsFunc(group, func(c *ledger.Channel) bool { return !c.OneTag() && c.Received > 0 }) {
			// The last send of a group of tags need not be the one that was left.
			f.Summary = fmt.Sprintf("%s %s never received.", words.Count(count, "message"), words.Agree(count, "was", "were"))
		} else {
			m.setSignature(&f, group[0].LastSend)
		}
		findings = append(findings, f)
	}
	return findings
}

func (m *model) leakedRequests() []Finding {
	type leak struct {
		rank   int32
		origin *trace.Signature
	}
	var leaks []leak
	for r := range m.job.Ranks {
		for _, q := range r.Requests {
			if q.Origin != nil && r.RequestsAreOpen() && q.Peer != trace.ProcNull {
				leaks = append(leaks, leak{r.Rank, q.Origin})
			}
		}
	}
	groups := groupBy(leaks, func(l leak) trace.SiteID { return l.origin.Site })
	var findings []Finding
	for _, group := range groups[:min(len(groups), mostLines)] {
		first := group[0]
		f := Finding{
			Kind: UnmatchedMessage, Severity: Warning,
			Summary:  fmt.Sprintf("%s of %s %s never completed.", words.Count(len(group), "request"), m.callAt(first.origin), words.Agree(len(group), "was", "were")),
			Evidence: []string{fmt.Sprintf("rank %d reached MPI_Finalize with no wait or successful test for %s", first.rank, m.inFull(first.origin))},
			Advice:   []string{"Complete each request with MPI_Wait before its buffer is used again. Cancel a receive that is not needed, and then wait for it."},
		}
		for _, l := range group {
			f.Culprits = append(f.Culprits, l.rank)
		}
		f.Culprits = rankSet(f.Culprits)
		if unfollowed := m.unfollowedRequests(f.Culprits); unfollowed > 0 {
			f.Summary = "at least " + f.Summary
			f.Evidence = append(f.Evidence, fmt.Sprintf("so many were open that %s more could not be followed", words.Number(unfollowed)))
		}
		m.setSignature(&f, first.origin)
		findings = append(findings, f)
	}
	return findings
}

func (m *model) unfollowedRequests(ranks []int32) (count uint64) {
	for _, rank := range ranks {
		count += m.job.Rank(rank).Ledger.Uncounted.Requests
	}
	return count
}
