package tables

import (
	"mpitrace/analyze"
	"mpitrace/trace"
)

// message is a receive that has ended, and its send if that is in the history.
type message struct {
	*history
	step    *analyze.Step
	receive *trace.Op
	send    *analyze.Message
}

var messages = define("messages", true, []field[message]{
	{"sender", Integer, func(m *message) cell { return integer(m.receive.Peer) }},
	{"receiver", Integer, func(m *message) cell { return integer(m.step.Rank) }},
	{"sender_host", Text, func(m *message) cell { return text(m.host(m.receive.Peer)) }},
	{"receiver_host", Text, func(m *message) cell { return text(m.host(m.step.Rank)) }},
	{"communicator", Text, func(m *message) cell { return text(m.comm(m.receive.Origin.Comm)) }},
	{"tag", Integer, func(m *message) cell { return integer(m.receive.Tag).when(m.receive.Tag >= 0) }},
	{"bytes", Integer, func(m *message) cell { return integer(m.receive.Bytes).when(m.receive.Bytes >= 0) }},
	{"send_seq", Integer, ofSend(func(m *message) cell { return integer(m.send.Index) })},
	{"send_call", Text, ofSend(func(m *message) cell { return text(m.send.Send.Func.String()) })},
	{"send_site", Text, ofSend(func(m *message) cell { return text(m.site(m.send.Send.Site)) })},
	{"send_start_ns", Integer, ofSend(func(m *message) cell { return integer(m.send.Sent) })},
	{"receive_seq", Integer, func(m *message) cell { return integer(m.step.Index) }},
	{"receive_call", Text, func(m *message) cell { return text(m.receive.Origin.Func.String()) }},
	{"receive_site", Text, func(m *message) cell { return text(m.site(m.receive.Origin.Site)) }},
	{"receive_end_ns", Integer, func(m *message) cell { return integer(m.step.Exit) }},
})

func ofSend(cellOf func(*message) cell) func(*message) cell {
	return func(m *message) cell {
		if m.send == nil {
			return cell{}
		}
		return cellOf(m)
	}
}

func (h *history) addMessages(step *analyze.Step) {
	ops, matched := step.Event.Call.Ops, step.Received // which is in the order of ops
	for i := range ops {
		op := &ops[i]
		h.message = message{history: h, step: step, receive: op}
		if len(matched) > 0 && matched[0].Receive == op {
			h.message.send, matched = &matched[0], matched[1:]
		}
		arrived := op.Kind == trace.OpRecv && op.Ends && !op.Cancelled && !op.Freed && op.Peer >= 0
		if ranks := h.job.Source.Ranks; !arrived || !ranks.Has(step.Rank) && !ranks.Has(op.Peer) {
			continue
		}
		if h.message.send == nil {
			h.unmatched++
		}
		messages.add(h.Writer, &h.message)
	}
}
