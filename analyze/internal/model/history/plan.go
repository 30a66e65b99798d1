package history

import (
	"math/bits"
	"slices"

	"mpitrace/analyze/internal/model/ledger"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// plan is all that the pass looks up for a Call. It is worked out once for the many events that share it.
type plan struct {
	call  *trace.Call
	next  *plan // of the call that followed it last time
	ops   []opPlan
	cell  *Cell // nil for failed polls
	bytes int64
	code  int32 // of the work before the call; the next is that of the call itself

	thread               uint16
	class                calls.Class
	starts, polls, epoch bool
	// unusual says that it is adaptive, or of a rank with several threads.
	unusual bool
	// probes says that the call can have a partner though it ends no operation.
	probes bool
	// adaptive says that the call's outcome depends on timing.
	adaptive bool
	// awaitsAll says that the call cannot return until all of its operations have ended.
	awaitsAll bool
	// unfollowed says that the call can learn from other ranks in a way that the pass does not follow.
	unfollowed bool
	// large says that it has a large operation, in a job on several hosts.
	large bool
}

// opPlan repeats what the pass needs of an Op, so that one cache line holds it all.
type opPlan struct {
	channel *channel // nil until the source and tag are known
	member  *member
	request *begun // nil in a blocking call
	source  *trace.Op
	Origin  *trace.Signature
	Bytes   int64
	traits  calls.Trait
	Kind    trace.OpKind

	Begins, Ends, Cancelled, Freed bool

	wildcard bool // a receive from any source
	// unchecked says that the sizes per peer have not been compared with those of the other members.
	unchecked bool
}

type requestKey struct {
	number uint32
	kind   trace.OpKind
}

// begun is an operation that has been published: a message on a channel, or a member's collective.
type begun struct {
	channel *channel
	member  *member
	number  uint64
	outside int64  // the time of its rank outside MPI until then
	posted  *stamp // of a wildcard receive whose end is too far off to tell its channel
}

// transfer is an operation that the head ends.
type transfer struct {
	op *opPlan
	begun
	peerWaited int64
	matched    bool
}

func (p *pass) planOf(r *rank, call *trace.Call) *plan {
	if needed := max(call.Index()+1, r.calls); needed > len(r.plans) {
		// Plans point to each other, so they are made anew rather than moved.
		r.plans = make([]plan, needed)
	}
	pl := &r.plans[call.Index()]
	if pl.call != call {
		p.makePlan(r, pl, call)
		r.ending = slices.Grow(r.ending, len(pl.ops))
		pl.unusual = pl.adaptive || r.threaded
	}
	return pl
}

func (p *pass) makePlan(r *rank, pl *plan, call *trace.Call) {
	info := call.Func.Info()
	*pl = plan{
		call: call, thread: call.Thread, ops: pl.ops[:0], code: p.code(call), starts: info.Class == calls.Init,
		polls: info.Has(calls.Polls) && !call.Folded, class: info.Class,
		epoch: info.Class >= calls.WinPost && info.Class <= calls.WinWait && !call.Folded,
		adaptive: info.Has(calls.Polls) || info.Class == calls.WaitAny || info.Class == calls.Cancel ||
			info.Class == calls.Probe && call.Peer == trace.AnySource,
	}
	pl.probes = info.Class == calls.Probe && !call.Folded || info.Class == calls.MatchedRecv || pl.epoch && info.Class != calls.WinPost
	pl.unfollowed = r.adrift || tellsUnseen(call)
	pl.awaitsAll = !pl.adaptive && !r.threaded && info.Class != calls.RequestFree
	if !call.Folded && !pl.starts {
		pl.cell, pl.bytes = p.cell(call)
	}
	p.Clashes.AddCall(r.Rank, call.Signature)
	if r.adrift {
		return
	}
	pl.ops = slices.Grow(pl.ops, len(call.Ops))
	for i := range call.Ops {
		if op := &call.Ops[i]; op.Kind != trace.OpOther && (op.Begins || op.Ends) {
			pl.ops = append(pl.ops, p.planOp(r, op))
			pl.adaptive = pl.adaptive || pl.ops[len(pl.ops)-1].wildcard
		}
	}
	pl.large = len(p.job.Hosts) > 1 && slices.ContainsFunc(pl.ops, isLarge)
	if call.MayHaveTakenPlace() {
		p.planFailure(r, pl, call)
	}
	if info.Class == calls.Finalize && len(info.Params) == 0 {
		pl.ops = append(pl.ops, opPlan{Kind: trace.OpCollective, Begins: true, Ends: true, Origin: call.Signature, member: p.member(r, finale)})
	}
}

func (p *pass) planOp(r *rank, op *trace.Op) opPlan {
	planned := opPlan{
		source: op, Origin: op.Origin, Bytes: op.Bytes, traits: op.Origin.Func.Info().Traits, Kind: op.Kind,
		Begins: op.Begins, Ends: op.Ends, Cancelled: op.Cancelled, Freed: op.Freed,
	}
	if op.Kind == trace.OpCollective {
		if op.Begins && op.Origin.Comm != finale {
			planned.member = p.member(r, op.Origin.Comm)
		}
		planned.unchecked = len(op.Origin.SendSizes)+len(op.Origin.RecvSizes) > 0 || ledger.HalvesDiffer(op.Origin)
	} else {
		planned.channel = p.channelOf(r, op)
		source := op.Origin.Peer
		if op.Origin.Func.Info().Class == calls.Sendrecv {
			source = op.Origin.RecvPeer
		}
		planned.wildcard = op.Kind == trace.OpRecv && source == trace.AnySource
	}
	if !op.Begins || !op.Ends {
		key := requestKey{op.Request, op.Kind}
		if planned.request = r.requests[key]; planned.request == nil {
			if r.requests == nil {
				r.requests = map[requestKey]*begun{}
			}
			planned.request = new(begun)
			if len(r.requests) < maxRequests {
				r.requests[key] = planned.request
			}
		}
	}
	return planned
}

// maxRequests bounds the requests that are followed in a rank that never completes them.
const maxRequests = 1 << 16

// line returns one site for all of a source line, since compilers copy the calls that they unroll or inline.
func (p *pass) line(id trace.SiteID) trace.SiteID {
	site := p.job.Site(id)
	if site == nil || site.Line == 0 {
		return id
	}
	key := site.LineKey()
	if _, known := p.lines[key]; !known {
		p.lines[key] = id
	}
	return p.lines[key]
}

// code returns the index of the work before a call. Past a bound, all further sites share one.
func (p *pass) code(call *trace.Call) int32 {
	key := Code{Func: call.Func, Site: p.line(call.Site)}
	index, known := p.codes[key]
	if !known && len(p.Codes) < min(1<<14, max(256, 1<<23/p.job.Size)) {
		index = int32(len(p.Codes))
		p.codes[key] = index
		p.Codes = append(p.Codes, key, Code{Func: call.Func, Site: key.Site, Inside: true})
	}
	return index
}

// cell returns where a call is summed, and its size.
func (p *pass) cell(call *trace.Call) (*Cell, int64) {
	info := call.Func.Info()
	bytes, datatype := call.Moved(), call.Type
	if info.Class == calls.WaitAll || info.Class == calls.WaitAny {
		for i := range call.Ops {
			if t := call.Ops[i].Origin.Type; t != nil && (datatype == nil || t.Blocks > datatype.Blocks) {
				datatype = t
			}
		}
	}
	key := cellKey{Func: call.Func, Site: p.line(call.Site), SizeClass: bits.Len64(uint64(bytes))}
	if datatype != nil && (datatype.Blocks > 1 || datatype.Size < datatype.Extent && call.Count != 1) {
		key.constructor, key.blockClass = datatype.Constructor, bits.Len64(uint64(BlockSize(datatype)))
	} else {
		datatype = nil
	}
	if p.cells[key] == nil && len(p.cells) >= maxCells {
		key, datatype = cellKey{Func: key.Func, SizeClass: key.SizeClass}, nil
	}
	cell := p.cells[key]
	if cell == nil {
		cell = &Cell{cellKey: key, Type: datatype, Comm: call.Comm, Fastest: never}
		p.cells[key] = cell
		p.Cells = append(p.Cells, cell)
	}
	return cell, bytes
}

// BlockSize returns the mean length of a datatype's runs of adjacent bytes.
func BlockSize(t *trace.Datatype) int64 { return t.Size / max(t.Blocks, 1) }
