package model

import (
	"slices"
	"strings"

	"mpitrace/analyze/internal/model/ledger"
	"mpitrace/analyze/report"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// This file turns what a trace has by number into the values of a report.

// Site reads "load_mesh (solver.c:118)". It is the user's line, where the site leads to one.
func (m *Model) Site(id trace.SiteID) report.Site { return m.Frames.Site(id) }

// Line returns what all sites within one line of the source have in common, as a key.
func (m *Model) Line(id trace.SiteID) trace.LineKey { return m.Job.Site(id).LineKey() }

// At reads " at load_mesh (solver.c:118)", or nothing where the place is unknown.
func (m *Model) At(call *trace.Signature) report.Statement {
	if len(m.FramesOfCall(call)) == 0 {
		return report.Statement{}
	}
	return report.Say(" at %s", m.CallAt(call).Site)
}

// CallAt reads "MPI_Bcast at load_mesh (solver.c:118)" or "MPI_Allreduce in PETSc VecNorm at main (app.c:9)".
func (m *Model) CallAt(call *trace.Signature) report.Call {
	return m.FramesOfCall(call).Call(call.Func)
}

// InFull reads "MPI_Bcast (150 MiB from root 0 on MPI_COMM_WORLD) at load_mesh (solver.c:118)".
func (m *Model) InFull(call *trace.Signature) report.Call {
	full := m.CallAt(call)
	full.Arguments = m.Arguments(call)
	return full
}

// RankOn reads "rank 0 (h1)".
func (m *Model) RankOn(rank int32) report.Statement {
	if h := m.Job.Host(rank); h != nil {
		return report.Say("%s (%s)", report.Rank(rank), report.Host(h.Name))
	}
	return report.Say("%s", report.Rank(rank))
}

// Comm reads "MPI_COMM_WORLD", "file out.dat" or "the communicator of ranks 0-3".
func (m *Model) Comm(id trace.CommID) report.Comm {
	c := m.Job.Comm(id)
	switch {
	case c == nil:
		return report.Comm{}
	case c.Kind == trace.PersistentCollective && c.Parent != id && m.Job.Comm(c.Parent) != nil && m.Job.Comm(c.Parent).Kind == trace.Communicator:
		return m.Comm(c.Parent)
	case id == trace.World || strings.HasPrefix(c.Name, "MPI_COMM_"):
		return report.Comm{Name: c.Name}
	case c.Name != "":
		return report.Comm{Kind: string(c.Kind), Name: c.Name}
	}
	if from := m.original(c); from != nil && from != c {
		return report.Comm{Kind: string(c.Kind), Library: m.duplicator(c), DuplicateOf: new(m.Comm(from.ID)), MadeAt: m.Frames.OfSite(c.Site).User().Value()}
	}
	members := ledger.Everyone(c)
	comm := report.Comm{Kind: string(c.Kind), Members: members.Len()}
	if len(c.Remote) > 0 {
		comm.Kind = "intercommunicator"
	}
	switch {
	case comm.Members >= m.Job.Size && m.Job.Site(c.Site) != nil:
		comm.MadeAt = m.Site(c.Site)
	case comm.Members <= m.Job.Size && members.Index(trace.OutsideJob) < 0:
		comm.Ranks = slices.Collect(members.All)
	}
	return comm
}

// Arguments reads "150 MiB from root 0 on MPI_COMM_WORLD" or "4 B to rank 1, tag 7, on ...".
func (m *Model) Arguments(call *trace.Signature) report.Statement {
	info := call.Func.Info()
	var parts []report.Statement
	if slices.ContainsFunc(info.Params, func(p string) bool { return p == "type" || p == "types" }) {
		parts = append(parts, report.Say("%s", report.Bytes(call.Bytes)))
	}
	if call.Op != "" && info.Class == calls.Lock {
		parts = append(parts, report.Text(call.Op))
	} else if call.Op != "" {
		parts = append(parts, report.Say("with %s", report.Op(call.Op)))
	}
	if partner := partnerOf(call); !partner.IsZero() {
		parts = append(parts, partner)
	}
	if slices.ContainsFunc(info.Params, func(p string) bool {
		return slices.Contains([]string{"comm", "win", "file"}, strings.TrimPrefix(p, "*"))
	}) {
		parts = append(parts, report.Say("on %s", m.Comm(call.Comm)))
	}
	return report.Join(parts, " ")
}

func partnerOf(call *trace.Signature) report.Statement {
	info := call.Func.Info()
	peer, root := report.Say("%s", report.Rank(call.Peer)), report.Say("%s", report.Root(call.Peer))
	if call.Peer == trace.InvalidPeer { // any number, which must not read as a special peer
		peer, root = report.Say("rank %d", call.PeerArg), report.Say("root %d", call.PeerArg)
	}
	tag, source, sourceTag := report.Tag(call.Tag), report.Rank(call.RecvPeer), report.Tag(call.RecvTag)
	switch {
	case info.Class == calls.Sendrecv && call.Peer == trace.NoPeer: // an overflow kept only this half
		return report.Say("from %s, %s,", source, sourceTag)
	case info.Class == calls.Send, info.Class == calls.Sendrecv && call.RecvPeer == trace.NoPeer:
		return report.Say("to %s, %s,", peer, tag)
	case info.Class == calls.Recv || info.Class == calls.Probe:
		return report.Say("from %s, %s,", peer, tag)
	case info.Class == calls.Sendrecv:
		return report.Say("to %s, %s, and from %s, %s,", peer, tag, source, sourceTag)
	case !slices.Contains(info.Params, "peer"):
		return report.Statement{}
	case info.Class != calls.Collective:
		return report.Say("at %s", peer)
	case info.Flow == calls.OneToAll:
		return report.Say("from %s", root)
	}
	return report.Say("to %s", root)
}
