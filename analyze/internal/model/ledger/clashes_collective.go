package ledger

import (
	"cmp"
	"slices"

	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// mostClasses bounds the different calls of one collective that are compared.
const mostClasses = 16

// AddCollective compares the datatypes of the calls of one collective. They need not be all of
// them. Sizes are left to Mismatch.
func (c *Clashes) AddCollective(job *trace.Job, comm *trace.Comm, entries []Entry) {
	if len(entries) == 0 || comm.Kind == trace.File || oneType(entries) {
		return
	}
	info := entries[0].Call.Func.Info()
	root := int32(trace.NoPeer)
	for _, e := range entries {
		if e.Call.Func.Info().Plain != info.Plain || e.Call.Peer >= 0 && root >= 0 && e.Call.Peer != root {
			return
		}
		root = max(root, e.Call.Peer)
	}
	has := func(role string) bool { return slices.Contains(info.Params, role) }
	switch {
	case !has("rtype") && !has("rtypes"):
		c.addUniform(entries)
	case info.Flow == calls.Neighbors:
		c.addNeighbours(job, comm, entries)
	case has("counts") || has("rcounts"):
		c.addPairs(comm, entries, info)
	default:
		c.addBlocks(comm, entries)
	}
}

func oneType(entries []Entry) bool {
	var only trace.Pattern
	differs := func(p trace.Pattern) bool {
		only = cmp.Or(only, p)
		return p != "" && p != only
	}
	return !slices.ContainsFunc(entries, func(e Entry) bool {
		return differs(e.Call.Data) || differs(e.Call.RecvData) || slices.ContainsFunc(e.Call.PeerData, differs)
	})
}

// classes is ends that are grouped by line and pattern.
type classes []End

func (ends *classes) add(e Entry, data Data) {
	if data.Pattern == "" {
		return
	}
	end := End{Call: e.Call, Data: data}
	i := slices.IndexFunc(*ends, func(other End) bool { return other.key() == end.key() })
	if i < 0 {
		if i = len(*ends); i == mostClasses {
			return
		}
		*ends = append(*ends, end)
	}
	(*ends)[i].Ranks = withRanks((*ends)[i].Ranks, e.Rank)
}

// addUniform is for calls with one datatype. The measure is the root of a broadcast, or else what most pass.
func (c *Clashes) addUniform(entries []Entry) {
	var ends classes
	votes := map[trace.Pattern]int{}
	for _, e := range entries {
		ends.add(e, Data{e.Call.Data, e.Call.Bytes})
		if votes[e.Call.Data]++; e.Call.Func.Info().Flow == calls.OneToAll && (e.Call.Peer == e.Rank || e.Call.Peer == trace.IsRoot) {
			votes[e.Call.Data] += len(entries)
		}
	}
	slices.SortStableFunc(ends, func(a, b End) int {
		return cmp.Or(votes[b.Pattern]-votes[a.Pattern], cmp.Compare(a.Ranks[0], b.Ranks[0]))
	})
	for _, from := range ends {
		for _, to := range ends {
			if from.Pattern == ends[0].Pattern {
				c.compare(from, to, false)
			}
		}
	}
}

// groupOf returns a rank's group, 0 or 1, and that of its peers.
func groupOf(comm *trace.Comm, rank int32) (own, peers int) {
	switch {
	case len(comm.Remote) == 0:
		return 0, 0
	case comm.Members.Index(rank) >= 0:
		return 0, 1
	}
	return 1, 0
}

// addBlocks is for calls in which every sender has the same block for every receiver.
func (c *Clashes) addBlocks(comm *trace.Comm, entries []Entry) {
	var senders, receivers [2]classes
	for _, e := range entries {
		own, peers := groupOf(comm, e.Rank)
		senders[peers].add(e, Data{e.Call.Data, e.Call.Bytes})
		receivers[own].add(e, Data{e.Call.RecvData, e.Call.RecvBytes})
	}
	for group := range senders {
		for _, from := range senders[group] {
			for _, to := range receivers[group] {
				c.compare(from, to, false)
			}
		}
	}
}

// block returns what a call has for its peer number i, given the sizes per peer of that half, if it has any.
func block(call *trace.Signature, receives bool, i int) Data {
	whole, sizes, first, role := Data{call.Data, call.Bytes}, call.SendSizes, 0, "counts"
	if receives {
		whole, sizes, first, role = Data{call.RecvData, call.RecvBytes}, call.RecvSizes, len(call.SendSizes), "rcounts"
	}
	switch {
	case len(sizes) == 0 && !slices.Contains(call.Func.Info().Params, role):
		return whole
	case i < 0 || i >= len(sizes):
		return Data{}
	case first+i < len(call.PeerData):
		return Data{call.PeerData[first+i], sizes[i]}
	}
	return Data{whole.Pattern, sizes[i]}
}

// blockPairs compares the blocks of one collective, and many alike only once.
type blockPairs struct {
	into  *Clashes
	known map[[2]Data]Contrast
}

func (b *blockPairs) compare(from, to Entry, sent, room Data) {
	if sent.Pattern == room.Pattern || sent.Bytes <= 0 || room.Bytes <= 0 {
		return
	}
	found, known := b.known[[2]Data{sent, room}]
	if !known {
		found = contrast(sent, room)
		b.known[[2]Data{sent, room}] = found
	}
	if found.Difference != Alike {
		b.into.add(&Clash{End{[]int32{from.Rank}, from.Call, sent}, End{[]int32{to.Rank}, to.Call, room}, found})
	}
}

// addPairs is for the v and w forms.
func (c *Clashes) addPairs(comm *trace.Comm, entries []Entry, info *calls.Info) {
	places, groups := make([]int, len(entries)), make([][2]int, len(entries))
	var receivers []int
	for i, e := range entries {
		own, peers := groupOf(comm, e.Rank)
		places[i], groups[i] = [2]trace.Members{comm.Members, comm.Remote}[own].Index(e.Rank), [2]int{own, peers}
		if len(e.Call.RecvSizes) > 0 || info.Flow == calls.OneToAll {
			receivers = append(receivers, i)
		}
	}
	blocks, toEach := blockPairs{c, map[[2]Data]Contrast{}}, slices.Contains(info.Params, "counts")
	for i, from := range entries {
		if info.Flow == calls.OneToAll && len(from.Call.SendSizes) == 0 {
			continue
		}
		for _, j := range receivers {
			if groups[i][1] != groups[j][0] {
				continue
			}
			sent := block(from.Call, false, places[j])
			if info.Flow == calls.Loose && toEach && len(from.Call.SendSizes) == 0 { // in place
				sent = block(from.Call, true, places[j])
			}
			blocks.compare(from, entries[j], sent, block(entries[j].Call, true, places[i]))
		}
	}
}

// addNeighbours leaves out the v and w blocks between ranks that several edges join, which pair up
// by rules that the ledger can't tell apart.
func (c *Clashes) addNeighbours(job *trace.Job, comm *trace.Comm, entries []Entry) {
	type node struct {
		Entry
		*trace.CommUse
	}
	nodes := map[int32]node{}
	for _, e := range entries {
		uses := job.Rank(e.Rank).Ledger.Comms
		if i := slices.IndexFunc(uses, func(use trace.CommUse) bool { return use.ID == comm.ID }); i >= 0 {
			nodes[e.Rank] = node{e, &uses[i]}
		}
	}
	blocks := blockPairs{c, map[[2]Data]Contrast{}}
	for _, from := range entries {
		if nodes[from.Rank].CommUse == nil {
			continue
		}
		for i, rank := range nodes[from.Rank].Destinations {
			to, found := nodes[rank]
			if !found {
				continue
			}
			j := slices.Index(to.Sources, from.Rank)
			if j >= 0 && (len(to.Call.RecvSizes) == 0 || !slices.Contains(to.Sources[j+1:], from.Rank)) {
				blocks.compare(from, to.Entry, block(from.Call, false, i), block(to.Call, true, j))
			}
		}
	}
}
