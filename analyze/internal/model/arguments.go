package model

import (
	"slices"

	"mpitrace/analyze/internal/model/ledger"
	"mpitrace/analyze/report"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// Argument is one that a library may reject.
type Argument int

// The arguments whose faults show in a signature.
const (
	NoArgument Argument = iota
	CommArgument
	PeerArgument
	CountArgument
	tagArgument
	TypeArgument
)

// WrongArgument says what a library must object to in a call, if that shows.
func (m *Model) WrongArgument(call *trace.Signature) report.Statement {
	for argument := CommArgument; argument <= TypeArgument; argument++ {
		if wrong := m.WrongAs(call, argument); !wrong.IsZero() {
			return wrong
		}
	}
	return report.Statement{}
}

// WrongAs is WrongArgument for one argument. The call may be nil.
func (m *Model) WrongAs(call *trace.Signature, argument Argument) report.Statement {
	if call == nil {
		return report.Statement{}
	}
	info := call.Func.Info()
	switch comm := m.Job.Comm(call.Comm); {
	case argument == CommArgument && call.Comm == 0 && slices.Contains(info.Params, "comm") && info.Class != calls.Abort:
		return report.Text("the communicator is null, freed or was never made")
	case argument == PeerArgument && call.Peer == trace.InvalidPeer && comm != nil:
		return report.Say("there is no rank %d in %s, which has %s", call.PeerArg, m.Comm(call.Comm), report.Count(comm.Members.Len(), "rank"))
	case argument == PeerArgument && call.RecvPeer == trace.InvalidPeer && comm != nil:
		return report.Say("the source is not a rank of %s", m.Comm(call.Comm))
	case argument == CountArgument && call.Count < 0:
		return report.Say("the count is negative (%d), as after an overflow of a 32-bit integer", call.Count)
	case argument == tagArgument && call.Tag < 0 && (info.Class == calls.Send || info.Class == calls.Sendrecv):
		return report.Say("the tag is negative (%d)", call.Tag)
	case argument == TypeArgument && call.Bytes == trace.UnknownSize && slices.Contains(info.Params, "type"):
		return report.Text("the datatype is null, freed or not committed")
	}
	return report.Statement{}
}

// Objection says why the library would end a rank in the call that it is in, if that shows.
func (m *Model) Objection(r *trace.Rank) report.Statement {
	call := OpenCall(r)
	if call == nil {
		return report.Statement{}
	}
	if calledTooLate(r) && !Aborts(r) {
		return report.Text("it was called after MPI_Finalize")
	}
	if wrong := m.WrongArgument(call); !wrong.IsZero() {
		return wrong
	}
	return m.Truncation(r)
}

// Truncation says which message is too long for a receive of the rank, if that shows.
func (m *Model) Truncation(r *trace.Rank) report.Statement {
	for _, t := range m.Messages.Transfers(r.Rank) {
		c := t.Channel
		if t.Sends || t.Match == ledger.Unmatched || c == nil || c.LastSend == nil || !slices.Contains(t.Origin.Func.Info().Params, "count") {
			continue
		}
		if c.Sent == c.Received+1 && t.Bytes >= 0 && c.LastSend.Bytes > t.Bytes {
			sent, room := report.ContrastBytes(c.LastSend.Bytes, t.Bytes)
			return report.Say("the message is too long: %s sent %s with %s, and the receive has room for %s",
				report.Rank(c.From), sent, m.CallAt(c.LastSend), room)
		}
	}
	return report.Statement{}
}
