package analyze

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"mpitrace/analyze/internal/model/ledger"
	"mpitrace/analyze/internal/model/waitfor"
	"mpitrace/internal/present/words"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// site returns "load_mesh (solver.c:118)".
func (m *model) site(id trace.SiteID) string { return words.Site(m.job.Site(id)) }

// at returns " at load_mesh (solver.c:118)", or nothing where the place is unknown.
func (m *model) at(call *trace.Signature) string {
	if call == nil || m.job.Site(call.Site) == nil {
		return ""
	}
	return " at " + m.site(call.Site)
}

// callAt returns "MPI_Bcast at load_mesh (solver.c:118)".
func (m *model) callAt(call *trace.Signature) string { return call.Func.String() + m.at(call) }

// rankOn returns "rank 0 (h1)".
func (m *model) rankOn(rank int32) string {
	if h := m.job.Host(rank); h != nil {
		return fmt.Sprintf("rank %d (%s)", rank, h.Name)
	}
	return peerName(rank)
}

// hostsOf returns the names of the ranks' hosts, each once.
func (m *model) hostsOf(ranks []int32) []string {
	var names []string
	seen := map[string]bool{}
	for _, rank := range ranks {
		if h := m.job.Host(rank); h != nil && !seen[h.Name] {
			seen[h.Name] = true
			names = append(names, h.Name)
		}
	}
	return names
}

// commName returns "MPI_COMM_WORLD", "file out.dat" or "the communicator of ranks 0-3".
func (m *model) commName(id trace.CommID) string {
	c := m.job.Comm(id)
	switch {
	case c == nil:
		return "a null, freed or unknown handle"
	case c.Kind == trace.PersistentCollective && c.Parent != id && m.job.Comm(c.Parent) != nil && m.job.Comm(c.Parent).Kind == trace.Communicator:
		return m.commName(c.Parent)
	case id == trace.World || strings.HasPrefix(c.Name, "MPI_COMM_"):
		return c.Name
	case c.Name != "":
		return fmt.Sprintf("%s %q", c.Kind, c.Name)
	}
	kind := string(c.Kind)
	if len(c.Remote) > 0 {
		kind = "intercommunicator"
	}
	members := ledger.Everyone(c)
	switch n := members.Len(); {
	case n >= m.job.Size && m.job.Site(c.Site) != nil && m.job.Site(c.Site).Line > 0:
		return fmt.Sprintf("the %s made in %s:%d", kind, path.Base(m.job.Site(c.Site).File), m.job.Site(c.Site).Line)
	case n >= m.job.Size && m.job.Site(c.Site) != nil:
		return fmt.Sprintf("the %s made at %s", kind, m.site(c.Site))
	case n > m.job.Size || members.Index(trace.OutsideJob) >= 0:
		return fmt.Sprintf("the %s of %s", kind, words.Count(n, "member"))
	}
	return fmt.Sprintf("the %s of %s", kind, words.Ranks(slices.Collect(members.All)))
}

func peerName(peer int32) string {
	switch peer {
	case trace.AnySource:
		return "any rank"
	case trace.ProcNull:
		return "MPI_PROC_NULL"
	case trace.IsRoot:
		return "MPI_ROOT"
	case trace.OutsideJob:
		return "a process of another job"
	case trace.InvalidPeer, trace.NoPeer:
		return "an invalid rank"
	}
	return fmt.Sprint("rank ", peer)
}

func tagName(tag int32) string {
	if tag == trace.AnyTag {
		return "any tag"
	}
	return fmt.Sprint("tag ", tag)
}

// arguments returns "150 MiB from root 0 on MPI_COMM_WORLD" or "4 B to rank 1, tag 7, on ...".
func (m *model) arguments(call *trace.Signature) string {
	info := call.Func.Info()
	var parts []string
	if slices.ContainsFunc(info.Params, func(p string) bool { return p == "type" || p == "types" }) {
		parts = append(parts, words.Size(call.Bytes))
	}
	if call.Op != "" && info.Class == calls.Lock {
		parts = append(parts, call.Op)
	} else if call.Op != "" {
		parts = append(parts, "with "+strings.Replace(call.Op, "user", "a user's operation", 1))
	}
	if partner := partnerOf(call); partner != "" {
		parts = append(parts, partner)
	}
	if slices.ContainsFunc(info.Params, func(p string) bool {
		return slices.Contains([]string{"comm", "win", "file"}, strings.TrimPrefix(p, "*"))
	}) {
		parts = append(parts, "on "+m.commName(call.Comm))
	}
	return strings.Join(parts, " ")
}

func partnerOf(call *trace.Signature) string {
	info, peer := call.Func.Info(), peerName(call.Peer)
	if call.Peer == trace.InvalidPeer {
		peer = fmt.Sprint("rank ", call.PeerArg)
	}
	switch {
	case info.Class == calls.Sendrecv && call.Peer == trace.NoPeer: // an overflow kept only this half
		return fmt.Sprintf("from %s, %s,", peerName(call.RecvPeer), tagName(call.RecvTag))
	case info.Class == calls.Send, info.Class == calls.Sendrecv && call.RecvPeer == trace.NoPeer:
		return fmt.Sprintf("to %s, %s,", peer, tagName(call.Tag))
	case info.Class == calls.Recv || info.Class == calls.Probe:
		return fmt.Sprintf("from %s, %s,", peer, tagName(call.Tag))
	case info.Class == calls.Sendrecv:
		return fmt.Sprintf("to %s, %s, and from %s, %s,", peer, tagName(call.Tag), peerName(call.RecvPeer), tagName(call.RecvTag))
	case !slices.Contains(info.Params, "peer"):
		return ""
	case info.Class != calls.Collective:
		return "at " + peer
	case info.Flow == calls.OneToAll:
		return "from " + strings.Replace(peer, "rank", "root", 1)
	}
	return "to " + strings.Replace(peer, "rank", "root", 1)
}

// inFull returns "MPI_Bcast (150 MiB from root 0 on MPI_COMM_WORLD) at load_mesh (solver.c:118)".
func (m *model) inFull(call *trace.Signature) string {
	if args := m.arguments(call); args != "" {
		return fmt.Sprintf("%s (%s)%s", call.Func, args, m.at(call))
	}
	return m.callAt(call)
}

// subject returns "rank 1 waits" or "ranks 1-2 wait".
func subject(ranks []int32, one, many string) string {
	return words.Ranks(ranks) + " " + words.Agree(len(rankSet(ranks)), one, many)
}

// setCall makes a thread's call that of a finding. A wait takes the size of its first operation.
func (m *model) setCall(f *Finding, w *waitfor.Wait) {
	if w != nil && w.Call != nil {
		m.setSignature(f, w.Call)
		f.Bytes = max(operationOf(w).Bytes, 0)
	}
}

func (m *model) setSignature(f *Finding, call *trace.Signature) {
	f.Call, f.Bytes, f.Site = call.Func.String(), max(call.Bytes, 0), ""
	if m.job.Site(call.Site) != nil {
		f.Site = m.site(call.Site)
	}
}

// operationOf returns what a thread waits for: its call, or in a wait the most telling request.
func operationOf(w *waitfor.Wait) *trace.Signature {
	if len(w.Needs) > 0 {
		return w.Needs[0].Origin
	}
	return w.Call
}

// commonest returns a thread in the call and at the line that most of the threads are at, or nil.
func commonest(waits []*waitfor.Wait) *waitfor.Wait {
	type line struct {
		function calls.Func
		site     trace.SiteID
	}
	counts, firsts := map[line]int{}, map[line]*waitfor.Wait{}
	var best line
	for _, w := range waits {
		if w.Call == nil {
			continue
		}
		l := line{w.Call.Func, w.Call.Site}
		if counts[l]++; counts[l] == 1 {
			firsts[l] = w
		}
		if counts[l] > counts[best] {
			best = l
		}
	}
	return firsts[best]
}

func ranksOf(waits []*waitfor.Wait) []int32 {
	ranks := make([]int32, len(waits))
	for i, w := range waits {
		ranks[i] = w.Rank
	}
	return rankSet(ranks)
}

// without returns the ranks that are not among the others.
func without(ranks, others []int32) []int32 {
	others = rankSet(others)
	return slices.DeleteFunc(slices.Clone(ranks), func(rank int32) bool {
		_, found := slices.BinarySearch(others, rank)
		return found
	})
}
