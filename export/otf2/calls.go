package otf2

import (
	"fmt"
	"strings"

	"mpitrace/export/internal/digest"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// The kinds of events.
const (
	eventMeasurement        = 11
	eventEnter              = 12
	eventLeave              = 13
	eventSend               = 14
	eventIsend              = 15
	eventIsendComplete      = 16
	eventIrecvRequest       = 17
	eventRecv               = 18
	eventIrecv              = 19
	eventCancelled          = 21
	eventCollectiveBegin    = 22
	eventCollectiveEnd      = 23
	eventCollectiveRequest  = 85
	eventCollectiveComplete = 86
)

// encodedCall is what all events of one trace.Call have in common.
type encodedCall struct {
	region     uint32
	attributes attributeSet
	operations []operation
	unplaced   uint64 // operations that are left out
}

// operation is one that OTF2 has events for.
type operation struct {
	*trace.Op
	// body is a message's or a collective's fields. A receive that has no message has none.
	body fields
}

type attributeSet struct {
	count  uint32
	values fields
}

// with leaves the set as it is. A string's value is its reference.
func (s attributeSet) with(attribute uint32, value uint64) attributeSet {
	return attributeSet{s.count + 1, append(fields{}, s.values...).u32(attribute).u8(attributes[attribute].kind).u64(value)}
}

// appendTo goes before the event that has the attributes.
func (s attributeSet) appendTo(f fields) fields {
	if s.count == 0 {
		return f
	}
	return f.record(attributeList, append(fields{}.u32(s.count), s.values...))
}

func (a *archive) encode(c *digest.Call) *encodedCall {
	e := &encodedCall{region: a.regions.id(callRegion(c.Func, a.job.FramesOf(c).Lead().Value(), c.Folded))}
	for i := range c.Ops {
		op := c.Ops[i]
		if c.Open {
			if op.Request != 0 {
				continue // it is awaited, and neither begins nor ends here
			}
			op.Ends = true // a partner may have had all that it needs of this call
		}
		a.encodeOperation(e, &op, c.Rank)
	}
	if bytes := bytesWithoutEvents(c); bytes > 0 {
		e.attributes = e.attributes.with(attrBytes, bytes)
	}
	if c.Result != 0 {
		e.attributes = e.attributes.with(attrErrorCode, uint64(uint32(c.Result)))
	}
	if c.Open && (c.Stuck || !c.Folded) {
		var arguments []string
		for _, fact := range a.job.Arguments(c.Call) {
			arguments = append(arguments, fmt.Sprint(fact.Name, "=", fact.Value))
		}
		e.attributes = e.attributes.with(attrNeverReturned, uint64(a.text(strings.Join(arguments, " "))))
	}
	return e
}

func (a *archive) encodeOperation(e *encodedCall, op *trace.Op, rank int32) {
	var body fields
	switch {
	case op.Kind == trace.OpOther || op.Origin == nil:
		return
	case op.Kind == trace.OpCollective:
		number, named := operationOf(op)
		if !named {
			return
		}
		if comm := a.comms.find(op.Origin.Comm); comm != nil {
			body = describeCollective(number, op.Origin, rank, comm)
		}
	case op.Kind == trace.OpRecv && (!op.Ends || op.Cancelled || op.Freed):
		e.operations = append(e.operations, operation{Op: op})
		return
	case op.Peer >= 0:
		body = a.describeMessage(op, rank)
	}
	if body != nil {
		e.operations = append(e.operations, operation{op, body})
	} else if op.Ends {
		e.unplaced++
	}
}

// describeMessage returns nil if the peer is not in the communicator.
func (a *archive) describeMessage(op *trace.Op, rank int32) fields {
	comm, bytes := a.comms.forMessages(op.Origin.Comm), size(op.Bytes)
	peer := comm.Peers(rank).Index(op.Peer)
	if peer < 0 {
		return nil
	}
	if info := op.Origin.Func.Info(); op.Kind == trace.OpRecv && info.Class == calls.Sendrecv && info.Has(calls.Nonblocking) {
		bytes = 0 // libraries do not say what MPI_Isendrecv received
	}
	return fields{}.u32(uint32(peer)).u32(comm.ref).u32(uint32(op.Tag)).u64(bytes)
}

// bytesWithoutEvents returns the bytes that a call adds to totals, and that no message or collective of OTF2 holds.
func bytesWithoutEvents(c *digest.Call) (sum uint64) {
	for origin, bytes := range c.Totals {
		role := roleOf(origin.Func)
		if (role == roleFile || role == roleOneSided || origin.Func.Info().Flow == calls.Neighbors) && (!c.Open || origin == c.Signature) {
			sum += bytes
		}
	}
	return sum
}

// requestKey tells apart the two operations of MPI_Isendrecv.
type requestKey struct {
	number uint32
	kind   trace.OpKind
}

// begin writes what an operation does at the entry of its call. A receive or collective that began
// in a gap, or before the selected time, begins with the call that ends it.
func (r *rankWriter) begin(t *thread, at uint64, op *operation) {
	if op.Request == 0 {
		switch op.Kind {
		case trace.OpSend:
			t.record(at, eventSend, op.body)
		case trace.OpCollective:
			t.record(at, eventCollectiveBegin, nil)
		}
		return
	}
	key := requestKey{op.Request, op.Kind}
	if !op.Begins && (r.requests[key] != 0 || op.Kind == trace.OpSend || op.body == nil) {
		return
	}
	r.lastRequest++ // the trace reuses its numbers
	r.requests[key] = r.lastRequest
	switch op.Kind {
	case trace.OpSend:
		t.request(at, eventIsend, op.body, r.lastRequest)
	case trace.OpRecv:
		t.bare(at, eventIrecvRequest, r.lastRequest)
	default:
		t.request(at, eventCollectiveRequest, nil, r.lastRequest)
	}
}

// end writes what an operation does at the exit of its call.
func (r *rankWriter) end(t *thread, at uint64, op *operation) {
	if op.Request == 0 {
		if op.Kind == trace.OpRecv && op.body != nil {
			t.record(at, eventRecv, op.body)
		} else if op.Kind == trace.OpCollective {
			t.record(at, eventCollectiveEnd, op.body)
		}
		return
	}
	key := requestKey{op.Request, op.Kind}
	request := r.requests[key]
	if !op.Ends || request == 0 {
		return
	}
	delete(r.requests, key)
	switch {
	case op.Cancelled:
		t.bare(at, eventCancelled, request)
	case op.Kind == trace.OpSend:
		t.bare(at, eventIsendComplete, request)
	case op.Kind == trace.OpCollective:
		t.request(at, eventCollectiveComplete, op.body, request)
	case op.body != nil:
		t.request(at, eventIrecv, op.body, request)
	}
}
