// Package symbolize turns return addresses into functions, files and lines. It maps a module's file
// and touches only the symbol table and the compilation units that hold the addresses.
package symbolize

import (
	"cmp"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"

	"mpitrace/trace"
)

// Resolve fills each site's Function with File and Line, or with Within, from its Module and Offset.
// A site in a module that is missing, damaged or stripped stays as it is.
func Resolve(sites []trace.Site) {
	byModule := map[string]queries{}
	for i := range sites {
		if site := &sites[i]; site.Module != "" && site.Offset > 0 {
			byModule[site.Module] = append(byModule[site.Module], &query{site: site, pc: site.Offset - 1})
		}
	}
	for module, all := range byModule {
		slices.SortFunc(all, func(a, b *query) int { return cmp.Compare(a.pc, b.pc) })
		search(module, all)
		for _, q := range all {
			q.answer()
		}
	}
}

// query gathers what is known about one address.
type query struct {
	site *trace.Site
	pc   uint64 // within the call instruction; the return address may belong to the next line

	symbol string
	start  uint64
	// frames has the function that holds pc and then those inlined there, outermost first.
	frames []frame
	place  place // of pc itself
}

type place struct {
	file string
	line int
}

type frame struct {
	function   string
	calledFrom place // set for an inlined function
}

// queries are sorted by pc.
type queries []*query

func (all queries) within(low, high uint64) queries {
	index := func(pc uint64) int {
		i, _ := slices.BinarySearchFunc(all, pc, func(q *query, pc uint64) int { return cmp.Compare(q.pc, pc) })
		return i
	}
	// Linkers leave the debug information of discarded functions at address zero.
	if low == 0 || low >= high {
		return nil
	}
	return all[index(low):index(high)]
}

// cLibrary is in every stack. Its lines help nobody, and reading them would delay the program's own.
var cLibrary = regexp.MustCompile(`^(libc|libm|libmvec|libpthread|ld-linux[^.]*)(\.so|-2\.)`)

func search(module string, all queries) {
	// A damaged file makes the parsers panic, and one that shrinks while it is mapped faults.
	// What was found until then still holds.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { _ = recover() }()

	file, err := openObject(module)
	if err != nil {
		return
	}
	defer file.close()
	file.findSymbols(all)
	if cLibrary.MatchString(filepath.Base(module)) {
		return
	}
	if file.Section(".debug_info") == nil {
		if file = file.debugFile(); file == nil {
			return
		}
		defer file.close()
		file.findSymbols(all)
	}
	newDebugInfo(file).findLines(all)
}

// answer gives the innermost frame that is the user's own: an inlined function of a system header,
// such as a C++ binding of MPI, says less than the line that called it.
func (q *query) answer() {
	at, function := q.place, ""
	for i, f := range slices.Backward(q.frames) {
		if function = f.function; i == 0 || !inSystemHeader(at.file) {
			break
		}
		at = f.calledFrom
	}
	q.site.Function = cmp.Or(function, demangled(q.symbol))
	if at.line > 0 && at.file != "" {
		q.site.File, q.site.Line = at.file, at.line
	} else if q.symbol != "" {
		q.site.Function, q.site.Within = demangled(q.symbol), q.site.Offset-q.start
	}
}

var systemFolders = []string{"/usr/include/", "/lib/gcc/", "/include/c++/", "/include/boost/", "/mpi/cxx/", "/include/mpicxx.h"}

func inSystemHeader(file string) bool {
	return slices.ContainsFunc(systemFolders, func(folder string) bool { return strings.Contains(file, folder) })
}
