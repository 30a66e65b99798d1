package trace

import (
	"encoding/binary"

	"mpitrace/shim/calls"
)

// The dictionary of a chunk lists its Calls. A name, an ID or a Signature is spelt out at its first
// use, after a zero, and is afterwards referred to by its number among those of its type, from one.

// What a Signature has besides its numbers.
const (
	hasOp = 1 << iota
	hasType
	hasSendSizes
	hasRecvSizes
	hasGroup
)

// The flags of an Op, above its kind.
const (
	opKindMask = 3
	opBegins   = 2 << iota
	opEnds
	opCancelled
	opFreed
)

func flag(set bool, bit uint64) uint64 {
	if set {
		return bit
	}
	return 0
}

type dictionaryWriter struct {
	data       []byte
	names      map[string]uint64
	ids        map[uint64]uint64
	signatures map[*Signature]uint64
}

func newDictionaryWriter() dictionaryWriter {
	return dictionaryWriter{names: map[string]uint64{}, ids: map[uint64]uint64{}, signatures: map[*Signature]uint64{}}
}

func (w *dictionaryWriter) reset() {
	w.data = w.data[:0]
	clear(w.names)
	clear(w.ids)
	clear(w.signatures)
}

func (w *dictionaryWriter) unsigned(values ...uint64) {
	for _, v := range values {
		w.data = binary.AppendUvarint(w.data, v)
	}
}

func (w *dictionaryWriter) signed(values ...int64) {
	for _, v := range values {
		w.data = binary.AppendVarint(w.data, v)
	}
}

// refer writes a reference to value, and reports whether the value itself must follow.
func refer[T comparable](w *dictionaryWriter, numbers map[T]uint64, value T) bool {
	number := numbers[value]
	w.unsigned(number)
	if number == 0 {
		numbers[value] = uint64(len(numbers) + 1)
	}
	return number == 0
}

func (w *dictionaryWriter) name(s string) {
	if refer(w, w.names, s) {
		w.unsigned(uint64(len(s)))
		w.data = append(w.data, s...)
	}
}

func (w *dictionaryWriter) id(id uint64) {
	if refer(w, w.ids, id) {
		w.unsigned(id)
	}
}

func (w *dictionaryWriter) call(c *Call) {
	w.signature(c.Signature)
	w.unsigned(uint64(c.Thread)<<1 | flag(c.Folded, 1))
	w.signed(int64(c.Result))
	writeList(w, c.Ops, (*dictionaryWriter).op)
	w.endRow()
}

func (w *dictionaryWriter) op(op *Op) {
	origin := originOf(op)
	w.unsigned(uint64(op.Kind)&opKindMask|flag(op.Begins, opBegins)|flag(op.Ends, opEnds)|
		flag(op.Cancelled, opCancelled)|flag(op.Freed, opFreed), uint64(op.Request))
	w.signature(origin)
	w.signed(int64(op.Peer-origin.Peer), int64(op.Tag-origin.Tag), op.Bytes-origin.Bytes)
	w.endRow()
}

var unknownSignature = Signature{Peer: NoPeer}

func originOf(op *Op) *Signature {
	if op.Origin == nil {
		return &unknownSignature
	}
	return op.Origin
}

func (w *dictionaryWriter) signature(s *Signature) {
	if s == nil {
		s = &unknownSignature
	}
	if !refer(w, w.signatures, s) {
		return
	}
	w.name(s.Func.String())
	w.id(uint64(s.Site))
	w.id(uint64(s.Comm))
	w.signed(int64(s.Peer), int64(s.PeerArg), int64(s.Tag), int64(s.RecvPeer), int64(s.RecvTag), s.Count, s.Bytes, s.RecvBytes)
	w.unsigned(flag(s.Op != "", hasOp) | flag(s.Type != nil, hasType) | flag(len(s.SendSizes) > 0, hasSendSizes) |
		flag(len(s.RecvSizes) > 0, hasRecvSizes) | flag(len(s.Group) > 0, hasGroup))
	if s.Op != "" {
		w.name(s.Op)
	}
	if t := s.Type; t != nil {
		w.name(t.Constructor)
		w.signed(t.Size, t.Extent, t.Blocks)
	}
	for _, sizes := range [...][]int64{s.SendSizes, s.RecvSizes} {
		if len(sizes) > 0 {
			w.unsigned(uint64(len(sizes)))
			w.signed(sizes...)
		}
	}
	if len(s.Group) > 0 {
		w.unsigned(uint64(len(s.Group)))
		for _, stride := range s.Group {
			w.signed(int64(stride.First), int64(stride.Step), int64(stride.Count))
		}
	}
	w.patterns(&s.Patterns)
	w.endRow()
}

// dictionaryReader leaves to a validator what depends on the size of the job.
type dictionaryReader struct {
	varints
	format1    bool
	names      []string
	ids        []uint64
	signatures []*Signature
}

// resolve reads a reference, and the value too at its first use.
func resolve[T any](r *dictionaryReader, table *[]T, read func() T) T {
	number := r.unsigned()
	if number > uint64(len(*table)) {
		r.fail()
	}
	if number == 0 || r.failed {
		*table = append(*table, read())
		number = uint64(len(*table))
	}
	return (*table)[number-1]
}

func (r *dictionaryReader) name() string {
	return resolve(r, &r.names, func() string { return defused(string(r.bytes(r.length(1)))) })
}

func (r *dictionaryReader) id() uint64 { return resolve(r, &r.ids, r.unsigned) }

func (r *dictionaryReader) signature() *Signature { return resolve(r, &r.signatures, r.newSignature) }

// calls reads the dictionary of a chunk of events.
func (r *dictionaryReader) calls(n int) []*Call {
	all, list := make([]Call, n), make([]*Call, n)
	for i := 0; i < n && !r.failed; i++ {
		c := &all[i]
		c.slot, c.Signature, list[i] = int32(i), r.signature(), c
		thread := r.unsigned()
		c.Thread, c.Folded, c.Result = uint16(thread>>1), thread&1 != 0, r.int32()
		c.Ops = readList(r, 6, (*dictionaryReader).op)
		r.skipFields()
	}
	return list
}

func (r *dictionaryReader) op(op *Op) {
	flags := r.unsigned()
	op.Kind, op.Begins, op.Ends = OpKind(flags&opKindMask), flags&opBegins != 0, flags&opEnds != 0
	op.Cancelled, op.Freed = flags&opCancelled != 0, flags&opFreed != 0
	op.Request, op.Origin = uint32(r.unsigned()), r.signature()
	op.Peer, op.Tag, op.Bytes = op.Origin.Peer+r.int32(), op.Origin.Tag+r.int32(), op.Origin.Bytes+r.signed()
	validSize(&op.Bytes)
	r.skipFields()
}

func (r *dictionaryReader) newSignature() *Signature {
	s := &Signature{
		Func: calls.Lookup(r.name()), Site: SiteID(r.id()), Comm: CommID(r.id()),
		Peer: r.int32(), PeerArg: r.int32(), Tag: r.int32(), RecvPeer: r.int32(), RecvTag: r.int32(),
		Count: r.signed(), Bytes: r.signed(), RecvBytes: r.signed(),
	}
	has := r.unsigned()
	if has&hasOp != 0 {
		s.Op = r.name()
	}
	if has&hasType != 0 {
		s.Type = &Datatype{Constructor: r.name(), Size: r.signed(), Extent: r.signed(), Blocks: r.signed()}
	}
	if has&hasSendSizes != 0 {
		s.SendSizes = r.sizes()
	}
	if has&hasRecvSizes != 0 {
		s.RecvSizes = r.sizes()
	}
	if has&hasGroup != 0 {
		s.Group = make(Members, r.length(3))
		for i := range s.Group {
			s.Group[i] = Stride{First: r.int32(), Step: r.int32(), Count: r.int32()}
		}
	}
	r.fields(s.read)
	return s
}

func (r *dictionaryReader) sizes() []int64 {
	sizes := make([]int64, r.length(1))
	for i := range sizes {
		sizes[i] = r.signed()
	}
	return sizes
}
