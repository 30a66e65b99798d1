package ring

import (
	"slices"
	"strings"

	"mpitrace/shim/calls"
	"mpitrace/shim/shm"
	"mpitrace/trace"
)

// signature is a trace.Signature with what is needed to decode the calls that have it.
type signature struct {
	trace.Signature
	words  []uint64 // as the ring has it
	serial uint64
	comm   *comm
	rank   int32 // that made the call
	latest *call
}

// signatureTable lets a signature that is defined again keep its identity, and so its place in a
// chunk's dictionary.
type signatureTable struct {
	recent[signature]
	serial uint64
}

// intern takes a signature's words, the word with the lengths of its lists, and the lists.
func (r *Reader) intern(words []uint64) *signature {
	key := hashWords(words)
	if s := r.signatures.byHash[key]; s != nil && slices.Equal(s.words, words) {
		return s
	}
	s := r.convert(&view[shm.Signature](words, 1)[0])
	s.words = slices.Clone(words)
	lengths, lists := words[signatureWords], words[signatureWords+1:]
	sends, receives := lengths>>40&listLengthMask, lengths>>20&listLengthMask
	s.SendSizes = append(s.SendSizes, view[int64](lists, int(sends))...)
	s.RecvSizes = append(s.RecvSizes, view[int64](lists[sends:], int(receives))...)
	r.patterns.describePeers(&s.Signature)
	s.Group = strides(lists[sends+receives:])
	r.signatures.add(key, s, len(words))
	return s
}

// opNames is indexed by the shim's codes.
var opNames = []string{
	"", "MPI_MAX", "MPI_MIN", "MPI_SUM", "MPI_PROD", "MPI_LAND", "MPI_BAND", "MPI_LOR", "MPI_BOR", "MPI_LXOR", "MPI_BXOR",
	"MPI_MINLOC", "MPI_MAXLOC", "MPI_REPLACE", "MPI_NO_OP", "user", "exclusive", "shared",
}

func (r *Reader) convert(raw *shm.Signature) *signature {
	r.signatures.serial++
	s := &signature{serial: r.signatures.serial, comm: r.comms.byID[trace.CommID(raw.Comm)]}
	s.rank, _ = r.Identity()
	s.Signature = trace.Signature{
		Func: calls.Func(raw.Function), Site: r.sites.id(raw.Site), Comm: trace.CommID(raw.Comm),
		Peer: s.comm.worldRank(raw.Peer), Tag: raw.Tag, Count: raw.Count, Bytes: raw.Bytes, RecvBytes: raw.Recv_bytes,
		Type: datatype(raw.Datatype),
	}
	r.patterns.describe(&s.Signature, raw)
	if raw.Peer != trace.NoPeer {
		s.PeerArg = raw.Peer
	}
	if s.Func.Info().Class == calls.Sendrecv {
		s.RecvPeer, s.RecvTag = s.comm.worldRank(raw.Recv_peer), raw.Recv_tag
	}
	if int(raw.Op) < len(opNames) {
		s.Op = opNames[raw.Op]
	}
	return s
}

func datatype(raw shm.Datatype) *trace.Datatype {
	var names []string
	for chain := raw.Constructors; chain != 0; chain >>= 16 {
		name := strings.TrimPrefix(calls.Func(chain).String(), "MPI_Type_")
		names = append(names, strings.TrimPrefix(name, "create_"))
	}
	if names == nil {
		return nil
	}
	return &trace.Datatype{
		Constructor: strings.Join(names, "(") + strings.Repeat(")", len(names)-1),
		Size:        raw.Size, Extent: raw.Extent, Blocks: raw.Blocks,
	}
}

func strides(words []uint64) trace.Members {
	var members trace.Members
	for ; len(words) >= 2; words = words[2:] {
		members = append(members, trace.Stride{First: int32(words[0] >> 32), Step: int32(words[0]), Count: int32(words[1])})
	}
	return members
}
