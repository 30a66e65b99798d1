package otf2

import (
	"slices"
	"strings"

	"mpitrace/analyze/report"
	"mpitrace/shim/calls"
)

// The roles of regions.
const (
	roleFunction     = 1
	roleLoop         = 3
	roleBarrier      = 15
	roleOneToAll     = 23
	roleAllToOne     = 24
	roleAllToAll     = 25
	roleCollective   = 26
	roleFile         = 27
	rolePointToPoint = 28
	roleOneSided     = 29
	roleArtificial   = 31
)

// region is what a thread enters and leaves. An MPI function has one for each line that calls it.
type region struct {
	name, about, file string
	line              uint32
	role, paradigm    uint8
}

var gapRegion = region{name: "history not in the trace", role: roleArtificial, paradigm: paradigmMeasurement}

func programRegion(name string) region {
	return region{name: name, about: "outside MPI", role: roleFunction, paradigm: paradigmUser}
}

func callRegion(function calls.Func, site report.Site, polls bool) region {
	r := region{name: function.String(), role: roleOf(function), paradigm: paradigmMPI}
	if polls { // the program may compute between them, so this is no time in MPI
		r.name, r.role, r.paradigm = "polling "+r.name, roleLoop, paradigmUser
	}
	if site.Site != nil {
		r.about, r.file, r.line = site.String(), site.File, uint32(max(site.Line, 0))
	}
	return r
}

func roleOf(function calls.Func) uint8 {
	info := function.Info()
	if c, known := collectives[baseName(info)]; known {
		return c.role
	}
	switch {
	case strings.HasPrefix(info.Name, "MPI_File_"):
		return roleFile
	case slices.Contains(info.Params, "win"):
		return roleOneSided
	case info.Flow == calls.Neighbors:
		return roleCollective
	}
	switch info.Class {
	case calls.Send, calls.Recv, calls.Sendrecv, calls.Probe, calls.MatchedRecv:
		return rolePointToPoint
	default:
		return roleFunction
	}
}
