package digest

import (
	"fmt"
	"slices"
	"strings"

	"mpitrace/analyze/frames"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// Fact is one thing to know of a call or an event, under the same name in every format.
type Fact struct {
	Name  string
	Value any // an int64, a bool or a string
}

// Text makes a name from a trace valid UTF-8, of a length that no format chokes on.
func Text(text string) string {
	const longest = 1000
	if len(text) > longest {
		text = text[:longest] + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

type facts []Fact

func (f *facts) add(applies bool, name string, value any) {
	if applies {
		*f = append(*f, Fact{name, value})
	}
}

// Arguments returns what a call was asked to do, and the bytes that it moved. A receive has its
// true source and tag, and a wait or test of one request has those of its operation.
func (j *Job) Arguments(c *trace.Call) []Fact {
	var f facts
	switch class := c.Func.Info().Class; {
	case class != calls.WaitAll && class != calls.WaitAny && class != calls.Start:
		j.describe(&f, *c.Signature, c)
	case len(c.Ops) == 1:
		f.add(true, "request", c.Ops[0].Origin.Func.String())
		j.describe(&f, *c.Ops[0].Origin, c)
	case len(c.Ops) > 1:
		f = facts{{"requests", int64(len(c.Ops))}, {"bytes", c.Moved()}}
	}
	f.add(c.Result != 0, "error_code", int64(c.Result))
	return f
}

func (j *Job) describe(f *facts, s trace.Signature, c *trace.Call) {
	class, moved := s.Func.Info().Class, c.Moved()
	for _, op := range c.Ops {
		switch {
		case op.Kind != trace.OpRecv:
		case class == calls.Sendrecv:
			s.RecvPeer, s.RecvTag, s.RecvBytes = op.Peer, op.Tag, op.Bytes
		default:
			s.Peer, s.Tag, s.Bytes = op.Peer, op.Tag, op.Bytes
		}
	}
	message := slices.Contains([]calls.Class{calls.Send, calls.Recv, calls.Sendrecv, calls.Probe}, class)
	f.add(moved > 0 || s.Bytes == 0 && message, "bytes", moved)
	f.add(s.Bytes > 0 && s.Bytes != moved, "given_bytes", s.Bytes)
	f.add(s.Peer != trace.NoPeer && class != calls.Collective, "peer", peer(s.Peer))
	f.add(s.Peer != trace.NoPeer && class == calls.Collective, "root", peer(s.Peer))
	f.add(message, "tag", tag(s.Tag))
	f.add(s.RecvBytes > 0, "recv_bytes", s.RecvBytes)
	f.add(class == calls.Sendrecv, "recv_peer", peer(s.RecvPeer))
	f.add(class == calls.Sendrecv, "recv_tag", tag(s.RecvTag))
	f.add(class == calls.Abort, "abort_code", int64(s.Tag))
	f.add(s.Op != "", "op", Text(s.Op))
	if s.Type != nil {
		f.add(true, "datatype", Text(s.Type.Constructor))
	}
	f.add(s.Comm != 0, "communicator", j.CommName(s.Comm))
}

func peer(rank int32) any {
	switch rank {
	case trace.AnySource:
		return "MPI_ANY_SOURCE"
	case trace.ProcNull:
		return "MPI_PROC_NULL"
	case trace.IsRoot:
		return "MPI_ROOT"
	case trace.OutsideJob:
		return "another job"
	case trace.InvalidPeer:
		return "invalid"
	}
	return int64(rank)
}

func tag(tag int32) any {
	if tag == trace.AnyTag {
		return "MPI_ANY_TAG"
	}
	return int64(tag)
}

// Findings returns what the analysis knows of a kept call, beyond its Arguments.
func (c *Call) Findings() []Fact {
	var f facts
	f.add(c.Folded, "failed_polls", int64(c.Count))
	f.add(c.Open, "returned", false)
	f.add(c.Waiting > 0, "waiting_ns", int64(c.Waiting))
	f.add(c.Waiting > 0 && c.Cause >= 0, "waited_for", int64(c.Cause))
	f.add(c.Critical, "critical_path", true)
	return f
}

// CommName returns a name that tells a communicator, window or file from the job's others.
func (j *Job) CommName(id trace.CommID) string {
	switch c := j.Job.Comm(id); {
	case id == 0:
		return ""
	case c == nil:
		return fmt.Sprintf("%x", uint64(id))
	case c.Name != "":
		return Text(c.Name)
	default:
		return Text(fmt.Sprintf("%s %x", c.Kind, uint64(id)))
	}
}

// SiteName returns "load_mesh (solver.c:118)": the user's line, where the site leads to one.
func (j *Job) SiteName(id trace.SiteID) string { return Text(j.Frames.Site(id).String()) }

// FramesOf returns the frames of a call, with those of its thread's stack if it has not returned.
func (j *Job) FramesOf(c *Call) frames.Stack {
	if r := j.Job.Rank(c.Rank); c.Open && r != nil {
		for _, t := range r.Threads {
			if i := slices.IndexFunc(r.Process.Tasks, func(task trace.Task) bool { return task.TID == t.TID }); t.ID == c.Thread && i >= 0 {
				return j.Frames.OfCall(c.Signature, r.Process.Tasks[i].Stack)
			}
		}
	}
	return j.Frames.OfSite(c.Site)
}

// HostName returns the name of a rank's host.
func (j *Job) HostName(rank int32) string {
	if host := j.Job.Host(rank); host != nil {
		return Text(host.Name)
	}
	return ""
}

// Ending says how a rank ended, and is empty if that was with status 0, by mpitrace's hand, or not yet.
func Ending(r *trace.Rank) string {
	switch end := r.End; {
	case end == nil || end.Later || end.Kind == trace.Exited && end.Status == 0:
		return ""
	case end.Kind == trace.LibraryAborted:
		return "ended by the MPI library"
	case end.Kind == trace.Signaled:
		return Text("killed by " + end.Signal)
	case end.Kind == trace.Vanished && r.Finalized:
		return ""
	case end.Kind == trace.Vanished:
		return "vanished"
	default:
		return Text(fmt.Sprintf("%s with status %d", end.Kind, end.Status))
	}
}
