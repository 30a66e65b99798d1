package analyze

import (
	"fmt"
	"slices"

	"mpitrace/analyze/internal/model/ledger"
	"mpitrace/internal/present/words"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// rejectedCalls reports calls that returned an error. A program may expect one, as when it tries
// to open a file, so it is a warning only if the job then failed or the arguments are wrong.
func rejectedCalls(m *model) []Finding {
	type line struct {
		function calls.Func
		site     trace.SiteID
	}
	var findings []Finding
	var firsts []trace.Rejected
	index := map[line]int{}
	for r := range m.job.Ranks {
		for _, rejected := range r.Ledger.Rejected {
			l := line{rejected.Call.Func, rejected.Call.Site}
			if _, ok := index[l]; !ok {
				index[l] = len(findings)
				findings, firsts = append(findings, Finding{Kind: RejectedCall, Severity: Note}), append(firsts, rejected)
			}
			findings[index[l]].Culprits = append(findings[index[l]].Culprits, r.Rank)
		}
	}
	findings = findings[:min(len(findings), mostLines)]
	for i := range findings {
		f, call := &findings[i], firsts[i].Call
		m.setSignature(f, call)
		f.Summary = fmt.Sprintf("%s returned an error to %s%s.", call.Func, words.Ranks(f.Culprits), m.at(call))
		f.Evidence = []string{fmt.Sprintf("rank %d: %s returned error code %d", f.Culprits[0], m.inFull(call), firsts[i].Result)}
		wrong := m.wrongArgument(call)
		if wrong != "" {
			f.Evidence = append(f.Evidence, wrong)
		}
		if m.explained() && len(without(f.Culprits, m.findings[0].Culprits)) < len(f.Culprits) {
			m.findings[0].Evidence = append(m.findings[0].Evidence, "perhaps the reason: earlier, "+f.Summary[:len(f.Summary)-1])
		}
		if wrong != "" || !m.completed && !m.report.Live {
			f.Severity = Warning
		}
		f.Advice = []string{"Check that the program handles the error. MPI_Error_string spells out the code."}
	}
	return findings
}

// mostLines bounds the lines of one sort in a finding, and the findings of one kind.
const mostLines = 4

// wrongArgument returns what a library must object to in a call, if that shows.
func (m *model) wrongArgument(call *trace.Signature) string {
	info := call.Func.Info()
	switch comm := m.job.Comm(call.Comm); {
	case call.Comm == 0 && slices.Contains(info.Params, "comm") && info.Class != calls.Abort:
		return "the communicator is null, freed or was never made"
	case call.Peer == trace.InvalidPeer && comm != nil:
		return fmt.Sprintf("there is no rank %d in %s, which has %s", call.PeerArg, m.commName(call.Comm), words.Count(comm.Members.Len(), "rank"))
	case call.RecvPeer == trace.InvalidPeer && comm != nil:
		return "the source is not a rank of " + m.commName(call.Comm)
	case call.Count < 0:
		return fmt.Sprintf("the count is negative (%d), as after an overflow of a 32-bit integer", call.Count)
	case call.Tag < 0 && (info.Class == calls.Send || info.Class == calls.Sendrecv):
		return fmt.Sprintf("the tag is negative (%d)", call.Tag)
	case call.Bytes == trace.UnknownSize && slices.Contains(info.Params, "type"):
		return "the datatype is null, freed or not committed"
	}
	return ""
}

// objection returns why the library would end a rank in the call that it is in, if that shows.
func (m *model) objection(r *trace.Rank) string {
	call := openCall(r)
	if call == nil {
		return ""
	}
	if calledTooLate(r) && !aborts(r) {
		return "it was called after MPI_Finalize"
	}
	if wrong := m.wrongArgument(call); wrong != "" {
		return wrong
	}
	for _, t := range m.messages.Transfers(r.Rank) {
		c := t.Channel
		if t.Sends || t.Match == ledger.Unmatched || c == nil || c.LastSend == nil || !slices.Contains(t.Origin.Func.Info().Params, "count") {
			continue
		}
		if c.Sent == c.Received+1 && t.Bytes >= 0 && c.LastSend.Bytes > t.Bytes {
			sent, room := words.ContrastSizes(c.LastSend.Bytes, t.Bytes)
			return fmt.Sprintf("the message is too long: rank %d sent %s with %s, and the receive has room for %s",
				c.From, sent, m.callAt(c.LastSend), room)
		}
	}
	return ""
}
