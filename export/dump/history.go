package dump

import (
	"strconv"
	"time"

	"mpitrace/analyze"
	"mpitrace/export/internal/digest"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

func (p *printer) networkHistory(job *digest.Job) (warnings []string) {
	p.networkEvents(job.PathEvents())
	return job.NetworkLogs(func(h *trace.Host, log *trace.NetworkLog) {
		span := func(from, to trace.Time) (f fields, selected bool) {
			start, end := job.Clocks.Since(h, from), job.Clocks.Since(h, to)
			return field("from", start.Seconds()).with("to", end.Seconds()).with("host", h.Name), job.Overlaps(start, end)
		}
		p.networkEvents(job.EventsOf(h, log))
		for _, t := range log.Traffic {
			if f, selected := span(t.From, t.To); selected {
				p.record("traffic", f.with("device", t.Device).with("sent", t.Sent).with("received", t.Received))
			}
		}
		if f, selected := span(log.From, log.To); selected && log.Lost > 0 {
			p.record("network-events-lost", f.with("count", log.Lost))
		}
	})
}

func (p *printer) networkEvents(events []digest.NetworkEvent) {
	for _, e := range events {
		p.record("network-event", field("at", e.Moment.Seconds()).with("kind", e.Kind).with("detail", e.Detail), fields(e.Facts()))
	}
}

// calls writes the history, and then the calls that had not returned.
func (p *printer) calls(job *digest.Job) error {
	const mostRendered = 1 << 14
	rendered := map[*trace.Call][]byte{} // events share their Call, and rendering that is most of the work
	var line []byte
	write := func(c *digest.Call, afterGap bool) {
		if rendered[c.Call] == nil {
			if len(rendered) == mostRendered {
				clear(rendered)
			}
			rendered[c.Call] = p.members(describe(job, c.Call))
		}
		line = appendSeconds(p.name(p.open(line[:0], "call"), "enter"), c.Enter)
		line = appendSeconds(p.name(line, "exit"), c.Exit)
		line = append(strconv.AppendInt(p.name(line, "rank"), int64(c.Rank), 10), rendered[c.Call]...)
		if c.Folded {
			line = strconv.AppendUint(p.name(line, "failed_polls"), c.Count, 10)
		}
		if afterGap {
			line = append(p.name(line, "after_gap"), "true"...)
		}
		if c.Open {
			line = append(p.name(line, "returned"), "false"...)
		}
		p.line(line)
	}
	err := job.Walk(func(s *analyze.Step) error {
		if job.Source.Ranks.Has(s.Rank) {
			write(&digest.Call{Call: s.Event.Call, ID: digest.ID{Rank: s.Rank}, Enter: s.Enter, Exit: s.Exit, Count: s.Event.Count}, s.AfterGap)
		}
		return p.err
	})
	for _, r := range job.Ranks {
		for _, c := range job.OpenCalls(r) {
			write(&c, false)
		}
	}
	return err
}

// name begins a member.
func (p *printer) name(line []byte, name string) []byte {
	if p.json {
		return append(append(append(line, `,"`...), name...), `":`...)
	}
	return append(append(append(line, ' '), name...), '=')
}

// appendSeconds keeps every nanosecond, which a float would not in a long job.
func appendSeconds(line []byte, d time.Duration) []byte {
	if d < 0 {
		line, d = append(line, '-'), -d
	}
	line = strconv.AppendInt(line, int64(d/time.Second), 10)
	point := len(line)
	line = strconv.AppendInt(line, int64(d%time.Second+time.Second), 10)
	line[point] = '.'
	return line
}

// operation is a trace.Op that names its origin.
type operation struct {
	trace.Op
	Kind   string `json:"kind"`
	Origin string `json:"origin"`
}

var kinds = map[trace.OpKind]string{trace.OpOther: "other", trace.OpSend: "send", trace.OpRecv: "recv", trace.OpCollective: "collective"}

func describe(job *digest.Job, c *trace.Call) fields {
	f := append(field("thread", c.Thread).with("call", c.Func), job.Arguments(c)...)
	add := func(applies bool, name string, value any) {
		if applies {
			f = f.with(name, value)
		}
	}
	add(c.Count != 0, "count", c.Count)
	add(c.Peer != c.PeerArg && c.Peer != trace.NoPeer, "peer_arg", c.PeerArg)
	add(c.Type != nil, "type", c.Type)
	add(len(c.SendSizes) > 0, "send_sizes", c.SendSizes)
	add(len(c.RecvSizes) > 0, "recv_sizes", c.RecvSizes)
	add(len(c.Group) > 0, "group", c.Group)
	add(true, "site", job.SiteName(c.Site))
	var requests []operation
	for _, op := range c.Ops {
		if op.Request != 0 {
			requests = append(requests, operation{op, kinds[op.Kind], op.Origin.Func.String()})
		} else if op.Kind == trace.OpRecv && op.Origin.Func.Info().Class == calls.Recv {
			add(op.Bytes != c.Bytes || op.Peer != c.Peer || op.Tag != c.Tag, "posted",
				field("bytes", c.Bytes).with("peer", c.Peer).with("tag", c.Tag))
		}
	}
	add(len(requests) > 0, "ops", requests)
	return f
}

// unreadable says which of the selected ranks' calls can't be decoded.
func unreadable(job *digest.Job) (warnings []string) {
	for _, r := range job.Ranks {
		cursor := job.Job.Events(r.Rank)
		for cursor.Next() != nil {
		}
		if err := cursor.Err(); err != nil {
			warnings = append(warnings, err.Error())
		}
	}
	return warnings
}
