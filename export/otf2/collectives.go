package otf2

import (
	"cmp"
	"slices"
	"strings"

	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// collectives has OTF2's number for each operation, and the role of its region.
var collectives = map[string]struct{ operation, role uint8 }{
	"barrier":              {0, roleBarrier},
	"bcast":                {1, roleOneToAll},
	"gather":               {2, roleAllToOne},
	"gatherv":              {3, roleAllToOne},
	"scatter":              {4, roleOneToAll},
	"scatterv":             {5, roleOneToAll},
	"allgather":            {6, roleAllToAll},
	"allgatherv":           {7, roleAllToAll},
	"alltoall":             {8, roleAllToAll},
	"alltoallv":            {9, roleAllToAll},
	"alltoallw":            {10, roleAllToAll},
	"allreduce":            {11, roleAllToAll},
	"reduce":               {12, roleAllToOne},
	"reduce_scatter":       {13, roleAllToAll},
	"scan":                 {14, roleCollective},
	"exscan":               {15, roleCollective},
	"reduce_scatter_block": {16, roleAllToAll},
}

const createHandle, destroyHandle = 17, 18

// Roots that are not ranks.
const (
	noRoot        = undefined
	rootIsSelf    = undefined - 1 // MPI_ROOT
	rootIsInGroup = undefined - 2 // MPI_PROC_NULL
)

// baseName returns "bcast" for every form of MPI_Bcast.
func baseName(info *calls.Info) string {
	name := strings.ToLower(strings.TrimSuffix(strings.TrimPrefix(info.Plain, "MPI_"), "_init"))
	if info.Has(calls.Nonblocking) {
		return strings.TrimPrefix(name, "i")
	}
	return name
}

// operationOf fails for what OTF2 has no name for: the collectives of neighbourhoods, windows and files.
func operationOf(op *trace.Op) (operation uint8, named bool) {
	info := op.Origin.Func.Info()
	c, named := collectives[baseName(info)]
	switch {
	case info.Has(calls.Persistent) && op.Request == 0,
		slices.ContainsFunc(info.Params, func(p string) bool { return p == "newcomm" || p == "dup" || p == "newwin" || p == "newfile" }):
		return createHandle, true
	case slices.Contains(info.Params, "*comm"):
		return destroyHandle, true
	}
	return c.operation, named
}

// describeCollective returns the fields that end a collective.
func describeCollective(operation uint8, s *trace.Signature, rank int32, comm *communicator) fields {
	f := fields{operation}.u32(comm.ref)
	if operation == createHandle || operation == destroyHandle {
		return f.u32(noRoot).u64(0).u64(0)
	}
	root := uint32(noRoot)
	if i := comm.Peers(rank).Index(s.Peer); i >= 0 {
		root = uint32(i)
	} else if s.Peer == trace.IsRoot {
		root = rootIsSelf
	} else if s.Peer == trace.ProcNull {
		root = rootIsInGroup
	}
	sent, received := directions(s, rank, comm.Comm)
	return f.u32(root).u64(size(sent)).u64(size(received))
}

// directions returns what left a rank's buffers and what reached them. The greater is the call's bytes.
func directions(s *trace.Signature, rank int32, comm *trace.Comm) (sent, received int64) {
	info := s.Func.Info()
	sent, received = s.Halves(rank, comm)
	moved, isRoot := max(sent, received), s.Peer == rank || s.Peer == trace.IsRoot
	// ownShare is for a call that has the shares of all, and not the rank's own.
	ownShare := func(sizes []int64, otherwise int64) int64 {
		if i := comm.Members.Index(rank); len(comm.Remote) == 0 && i >= 0 && i < len(sizes) {
			return sizes[i]
		}
		return otherwise
	}
	switch {
	case info.Flow == calls.OneToAll && s.Peer == rank && slices.Contains(info.Params, "rcount"): // a scatter, perhaps in place
		return sent, ownShare(s.SendSizes, cmp.Or(received, s.Bytes))
	case info.Flow == calls.OneToAll && isRoot:
		return sent, received
	case info.Flow == calls.OneToAll, info.Flow == calls.AllToOne && s.Peer == trace.IsRoot:
		return 0, moved
	case info.Flow == calls.AllToOne && !isRoot:
		return moved, 0
	case baseName(info) == "exscan" && comm.Members.At(0) == rank:
		return sent, 0
	case slices.Contains(info.Params, "op"):
		return sent, ownShare(s.SendSizes, s.Bytes)
	case !slices.Contains(info.Params, "counts"): // with MPI_IN_PLACE, a gather states only what it receives
		return ownShare(s.RecvSizes, sent), received
	}
	return sent, received
}

func size(bytes int64) uint64 { return uint64(max(bytes, 0)) }
