// Command generate writes the preload's entry points and the shim's wrappers from the call table,
// and the shim's layouts of CPython. It runs in the shim folder.
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"

	"mpitrace/shim/calls"
)

const callTable = "shim/calls/table.go"

func main() {
	err := errors.Join(
		write("preload/entries.h", callTable, entries()),
		write("rank/funcs.h", callTable, numbers()),
		write("rank/calls.h", callTable, descriptors()),
		write("rank/wrappers.h", callTable, wrappers()),
		write("rank/cpython.h", "shim/cpython/layout.go", pythonLayouts()),
	)
	if err != nil {
		log.Fatal(err)
	}
}

func write(path, source, text string) error {
	return os.WriteFile(path, []byte("/* Code generated from "+source+". DO NOT EDIT. */\n"+text), 0o644)
}

// entries lists every exported name. Function f has entry 2f for MPI_x and 2f+1 for PMPI_x, and
// the Fortran names follow.
func entries() string {
	var out strings.Builder
	all := calls.All()
	for _, f := range all {
		info, macro := f.Info(), "ENTRY"
		if info.Has(calls.Recent) {
			macro = "OPTIONAL_ENTRY"
		}
		sort := sortOf(info)
		fmt.Fprintf(&out, "%s(%d, %s, %s)\n", macro, 2*f, info.Name, sort)
		fmt.Fprintf(&out, "%s(%d, P%s, %s)\n", macro, 2*f+1, info.Name, sort)
	}
	next := 2 * (len(all) + 1)
	for _, f := range all {
		for _, name := range fortranNames(f.Info()) {
			fmt.Fprintf(&out, "FORTRAN_ENTRY(%d, %s, %d)\n", next, name, calls.Lookup(f.Info().Plain))
			next++
		}
	}
	fmt.Fprintf(&out, "#define C_ENTRIES %d\n#define ENTRIES %d\n", 2*(len(all)+1), next)
	return out.String()
}

func fortranNames(info *calls.Info) []string {
	suffixes := []string{"_", "_f08_", "_f08ts_"}
	switch {
	case info.Name != info.Plain:
		suffixes = []string{"_f08_large_", "_f08ts_large_", "_c_f08_", "_c_f08ts_"}
	case strings.HasPrefix(info.Name, "MPI_Win_allocate"):
		suffixes = append(suffixes, "_cptr_")
	}
	names := make([]string, len(suffixes))
	for i, suffix := range suffixes {
		names[i] = strings.ToLower(info.Plain) + suffix
	}
	return names
}

var classNames = map[calls.Class]string{
	calls.Init: "INIT", calls.Finalize: "FINALIZE", calls.Abort: "ABORT", calls.Send: "SEND", calls.Recv: "RECV",
	calls.Sendrecv: "SENDRECV", calls.Probe: "PROBE", calls.MatchedRecv: "MATCHED_RECV", calls.Start: "START",
	calls.WaitAll: "WAIT", calls.WaitAny: "WAIT", calls.Cancel: "CANCEL", calls.RequestFree: "REQUEST_FREE",
	calls.Collective: "COLLECTIVE", calls.GroupCollective: "GROUP_COLLECTIVE", calls.Bookkeeping: "BOOKKEEPING",
	calls.OneSided: "ONE_SIDED", calls.Lock: "LOCK", calls.Unlock: "UNLOCK", calls.Flush: "FLUSH", calls.WinPost: "WIN_POST",
	calls.WinStart: "WIN_START", calls.WinComplete: "WIN_COMPLETE", calls.WinWait: "WIN_WAIT",
}

func numbers() string {
	var out strings.Builder
	for _, f := range calls.All() {
		fmt.Fprintf(&out, "\tFUNC_%s = %d,\n", f, f)
	}
	return "enum {\n" + out.String() + "};\n"
}

// descriptors gives each function's struct call: its class, traits and the place of each role.
func descriptors() string {
	var out strings.Builder
	for _, f := range calls.All() {
		info := f.Info()
		fields := []string{fmt.Sprintf(".func = %d, .plain = %d, .arity = %d", f, calls.Lookup(info.Plain), len(info.Params))}
		if class, ok := classNames[info.Class]; ok {
			fields = append(fields, ".class = "+class)
		}
		fields = append(fields, flags(info)...)
		for i, roles := range info.Params {
			for role := range strings.SplitSeq(roles, ",") {
				if role != "_" {
					fields = append(fields, fmt.Sprintf(".%s = %d", strings.Replace(role, "*", "old", 1), i+1))
				}
			}
		}
		fmt.Fprintf(&out, "static const struct call call_%s = {%s};\n", info.Name, strings.Join(fields, ", "))
	}
	return out.String()
}

func flags(info *calls.Info) []string {
	var set []string
	for name, holds := range map[string]bool{
		"persistent": info.Has(calls.Persistent), "polls": info.Has(calls.Polls), "large": info.Has(calls.LargeCount),
		"bridges": info.Has(calls.Bridges), "to_root": info.Flow == calls.AllToOne, "from_root": info.Flow == calls.OneToAll,
		"neighbors": info.Flow == calls.Neighbors, "block_per_peer": info.Has(calls.BlockPerPeer), "frequent": frequent(info),
	} {
		if holds {
			set = append(set, "."+name+" = true")
		}
	}
	slices.Sort(set)
	return set
}

func wrappers() string {
	var out strings.Builder
	for _, f := range calls.All() {
		info, body := f.Info(), "mt_record_rare"
		if frequent(info) {
			body = "record"
		}
		params, args := []string{"void"}, []string{"0"}
		for i := range info.Params {
			params = append(params[:i], fmt.Sprintf("word a%d", i))
			args = append(args[:i], fmt.Sprintf("a%d", i))
		}
		fmt.Fprintf(&out, "WRAPPER(%d, %s, %s, (%s), %s)\n", f, info.Name, body, strings.Join(params, ", "), strings.Join(args, ", "))
	}
	return out.String()
}

// frequent reports whether programs make the call often enough to earn it its own inlined body.
func frequent(info *calls.Info) bool {
	if info.Has(calls.Persistent | calls.Recent) {
		return false
	}
	switch info.Class {
	case calls.Send, calls.Recv, calls.Sendrecv, calls.Probe, calls.WaitAll, calls.WaitAny:
		return !info.Has(calls.Buffered) && !slices.Contains(info.Params, "message")
	default:
		return slices.Contains([]string{"MPI_Allreduce", "MPI_Barrier", "MPI_Bcast", "MPI_Reduce", "MPI_Put", "MPI_Get"}, info.Name)
	}
}

// sortOf tells the preload when a call is of interest, in the words of resolve.c.
func sortOf(info *calls.Info) string {
	switch {
	case info.Class == calls.Init:
		return "STARTS_MPI"
	case info.Has(calls.OnlyEarly):
		return "ONLY_EARLY"
	}
	return "ORDINARY"
}
