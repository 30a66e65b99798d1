package model

import (
	"cmp"
	"slices"
	"strings"

	"mpitrace/analyze/frames"
	"mpitrace/analyze/report"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// ReturnedError names the breach by which a rank tells that a call without events failed.
const ReturnedError = "returned-error"

// Forbidden is an argument that a rank saw break one of the ArgumentRules.
type Forbidden struct {
	trace.Breach
	ArgumentRule
	m *Model
	// The breach's values: the argument's place from 1, that of the element in an array, what it
	// was, and what the rule holds it to.
	place, nth, value, bound int64
}

// AsForbidden reads a breach, and returns nil if it is of another sort.
func (m *Model) AsForbidden(b trace.Breach) *Forbidden {
	rule, ok := ArgumentRules[b.Rule]
	if !ok {
		return nil
	}
	f := &Forbidden{b, rule, m, b.Values[0], b.Values[1], b.Values[2], b.Values[3]}
	f.Section = cmp.Or(f.Section, sectionOf(b.Call.Func))
	return f
}

// ForbiddenIn returns what a rank saw to be wrong with the arguments of a call, or nil.
func (m *Model) ForbiddenIn(r *trace.Rank, call *trace.Signature) *Forbidden {
	return m.findForbidden(r, func(wrong *trace.Signature) bool { return call != nil && m.SameCall(wrong, call) })
}

// SameCall reports whether two calls are of one function and line.
func (m *Model) SameCall(a, b *trace.Signature) bool {
	return a.Func == b.Func && m.Line(a.Site) == m.Line(b.Site)
}

// FatalArgument returns the forbidden argument of the call in which a rank ended by itself, or nil.
func (m *Model) FatalArgument(r *trace.Rank) *Forbidden {
	if Aborts(r) || !EndedItself(r) {
		return nil
	}
	if call := OpenCall(r); call != nil {
		return m.ForbiddenIn(r, call)
	}
	if i := slices.IndexFunc(r.Breaches, func(b trace.Breach) bool { return b.Rule == beforeInit }); i >= 0 && LastCall(r) == nil && (r.End.Status != 0 || r.End.Signal != "") {
		return m.AsForbidden(r.Breaches[i]) // Open MPI leaves no stack then
	}
	var stack frames.Stack
	if r.End.Task != nil {
		stack = m.Frames.OfStack(r.End.Task.Stack)
	}
	// A bookkeeping call is never seen open.
	return m.findForbidden(r, func(wrong *trace.Signature) bool {
		callers := m.Frames.OfSite(wrong.Site)
		onStack := len(callers) > 0 && slices.ContainsFunc(stack, func(f *frames.Frame) bool { return f.String() == callers[0].String() })
		named := LibraryErrorOf(r).Function == wrong.Func.String()
		return wrong.Func.Info().Class == calls.Bookkeeping && (onStack || named) && !m.returnedError(r, wrong)
	})
}

func (m *Model) findForbidden(r *trace.Rank, is func(*trace.Signature) bool) *Forbidden {
	for _, b := range r.Breaches {
		if f := m.AsForbidden(b); f != nil && is(b.Call) {
			return f
		}
	}
	return nil
}

func (m *Model) returnedError(r *trace.Rank, call *trace.Signature) bool {
	return slices.ContainsFunc(r.Breaches, func(b trace.Breach) bool { return b.Rule == ReturnedError && m.SameCall(b.Call, call) })
}

// Reason reads "the count (argument 2) is negative (-1)".
func (f *Forbidden) Reason() report.Statement { return f.reason(f) }

// Grounds has the other call that matters, if there is one, and the rule.
func (f *Forbidden) Grounds() (lines []report.Statement) {
	if f.Other != nil {
		lines = append(lines, report.Say("%s: %s", report.Text(f.OtherIs), f.m.CallAt(f.Other)))
	}
	return append(lines, report.Cite(f.Section, f.Demands))
}

// role is that of a parameter in the table of calls.
func (f *Forbidden) role(place int64) string {
	params := f.Call.Func.Info().Params
	if place < 1 || place > int64(len(params)) {
		return ""
	}
	return strings.TrimPrefix(params[place-1][strings.LastIndex(params[place-1], ",")+1:], "*")
}

func (f *Forbidden) nameAt(place int64) report.Statement {
	name, info := argumentNames[f.role(place)], f.Call.Func.Info()
	if f.role(place) == "peer" {
		name = cmp.Or(peerNames[info.Class], "target")
	}
	if name == "" {
		return report.Say("argument %d", place)
	}
	return report.Say("the %s (argument %d)", report.Text(name), place)
}

func (f *Forbidden) name() report.Statement {
	if f.nth > 0 {
		return report.Say("the %s element of %s", report.Ordinal(f.nth), f.nameAt(f.place))
	}
	return f.nameAt(f.place)
}

func (f *Forbidden) nullName() report.Statement {
	role := f.role(f.place)
	for _, kind := range [][2]string{{"type", "DATATYPE"}, {"group", "GROUP"}, {"win", "WIN"}, {"file", "FILE"}, {"op", "OP"}, {"request", "REQUEST"}} {
		if strings.Contains(role, kind[0]) {
			return report.Text("MPI_" + kind[1] + "_NULL")
		}
	}
	return report.Text("MPI_COMM_NULL")
}

var peerNames = map[calls.Class]string{
	calls.Send: "destination", calls.Sendrecv: "destination", calls.Recv: "source", calls.Probe: "source", calls.Collective: "root",
}

var argumentNames = map[string]string{
	"from": "send buffer", "into": "receive buffer", "both": "buffer", "rpeer": "source", "tag": "tag", "rtag": "receive tag",
	"count": "count", "rcount": "receive count", "tcount": "target count", "ocount": "origin count", "parts": "number of partitions",
	"type": "datatype", "rtype": "receive datatype", "ttype": "target datatype", "otype": "origin datatype",
	"counts": "counts", "rcounts": "receive counts", "types": "datatypes", "rtypes": "receive datatypes",
	"displs": "send displacements", "rdispls": "receive displacements", "etype": "elementary type", "filetype": "file type",
	"comm": "communicator", "win": "window", "file": "file", "op": "operation",
	"group": "group", "subgroup": "group", "ingroup": "group", "ingroup2": "second group", "nranks": "count", "ranks": "ranks", "ranges": "ranges",
	"n": "count", "request": "request", "requests": "request", "flag": "flag", "status": "status", "index": "index", "message": "message",
	"newcomm": "new communicator", "dup": "new communicator", "newtype": "datatype", "newwin": "new window", "newgroup": "new group",
	"blocks": "count", "length": "block length", "lengths": "block lengths", "offsets": "displacements",
	"dims": "number of dimensions", "sizes": "sizes", "subsizes": "subsizes", "starts": "starts", "order": "order",
	"color": "color", "ndims": "number of dimensions", "extents": "dimensions", "periods": "periods",
	"nnodes": "number of nodes", "edges": "edges", "sources": "sources", "destinations": "destinations", "indegree": "indegree", "outdegree": "outdegree",
	"leader": "local leader", "rleader": "remote leader", "bridge": "peer communicator", "bridgetag": "tag",
}

// sectionOf returns the title under which the standard says what a function's arguments may be.
func sectionOf(function calls.Func) string {
	info := function.Info()
	for _, s := range [][2]string{
		{"Type_free", "Commit and Free"}, {"Type_commit", "Commit and Free"}, {"Type_", "Derived Datatypes"}, {"Group_", "Group Management"},
		{"Cart_", "Topology Constructors"}, {"Graph_", "Topology Constructors"}, {"Dist_graph_", "Topology Constructors"},
		{"Comm_", "Communicator Management"}, {"Intercomm_", "Inter-Communication"}, {"File_", "I/O"},
		{"Win_", "One-Sided Communications"}, {"Op_", "User-Defined Reduction Operations"},
	} {
		if strings.HasPrefix(info.Name, "MPI_"+s[0]) {
			return s[1]
		}
	}
	switch info.Class {
	case calls.Collective:
		return "Collective Communication"
	case calls.OneSided:
		return "One-Sided Communications"
	default:
		return "Point-to-Point Communication"
	}
}
