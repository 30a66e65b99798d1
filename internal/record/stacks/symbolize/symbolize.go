// Package symbolize turns return addresses into functions, files and lines. It maps a module's file
// and touches only the symbol table and the compilation units that hold the addresses.
package symbolize

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mpitrace/trace"
)

// Resolve fills each site's Function with File, Line and InlinedInto, or with Within, from its Module
// and Offset. A Python site, or one in a module that is missing, damaged or stripped, stays as it is.
func Resolve(sites []trace.Site) {
	for module, indexes := range byModule(sites) {
		resolveModule(module, sites, indexes, false)
	}
}

// byModule returns the indexes of the sites that need a look-up.
func byModule(sites []trace.Site) map[string][]int {
	indexes := map[string][]int{}
	for i, site := range sites {
		if site.Module != "" && site.Offset > 0 && !site.Python {
			indexes[site.Module] = append(indexes[site.Module], i)
		}
	}
	return indexes
}

func resolveModule(module string, sites []trace.Site, indexes []int, hurry bool) (postponed bool) {
	all := make(queries, len(indexes))
	for n, i := range indexes {
		all[n] = &query{site: &sites[i], pc: sites[i].Offset - 1}
	}
	slices.SortFunc(all, func(a, b *query) int { return cmp.Compare(a.pc, b.pc) })
	postponed = search(module, all, hurry && !ownProgram(module))
	for _, q := range all {
		q.answer()
	}
	return postponed
}

var libraryPath = regexp.MustCompile(`^/usr/|\.so(\.[0-9.]+)?$|/python[0-9.]*$`)

// ownProgram reports whether a module's lines are worth any wait.
func ownProgram(module string) bool { return !libraryPath.MatchString(module) }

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

// In a hurry, lines are left out if they take more than this, which is about 0.1 s each.
const (
	hurriedInflation = 8 << 20
	hurriedUnits     = 4 << 20
)

// search reports whether it has left out lines because of the hurry.
func search(module string, all queries, hurry bool) (postponed bool) {
	withObject(module, func(file *object) { postponed = file.search(all, hurry) })
	return postponed
}

func (o *object) search(all queries, hurry bool) (postponed bool) {
	file := o
	file.findSymbols(all)
	if cLibrary.MatchString(filepath.Base(o.path)) {
		return false
	}
	if !file.hasDWARF() {
		if file = file.debugFile(); file == nil {
			return false
		}
		defer file.close()
		file.findSymbols(all)
	}
	compressed, shared := file.compressedSize(), file.sharedFile()
	if shared != nil {
		defer shared.close()
		compressed += shared.compressedSize()
	}
	if hurry && compressed > hurriedInflation {
		return true
	}
	info := newDebugInfo(file)
	if hurry && info.unitsSize(all) > hurriedUnits {
		return true
	}
	if shared != nil {
		info.shared = newDebugInfo(shared)
	}
	info.findLines(all)
	return false
}

// answer starts at the innermost frame outside system headers: an inlined function of those, such as
// a C++ binding of MPI, says less than the line that called it.
func (q *query) answer() {
	site, symbol := q.site, pythonName(demangled(q.symbol), q.site.Module)
	if len(q.frames) == 0 {
		q.frames = []frame{{}}
	}
	q.frames[0].function = cmp.Or(q.frames[0].function, symbol)

	var lines []trace.SourceLine
	at := q.place
	for i, f := range slices.Backward(q.frames) {
		name := pythonName(f.function, site.Module)
		cythonWrapper := name != f.function && lines != nil && lines[len(lines)-1].Function == name
		if !cythonWrapper && (lines != nil || i == 0 || !inSystemHeader(at.file)) {
			lines = append(lines, trace.SourceLine{Function: name, File: at.file, Line: at.line})
		}
		at = f.calledFrom
	}
	switch first := lines[0]; {
	case first.Line > 0 && first.File != "":
		site.Function, site.File, site.Line, site.Within = first.Function, first.File, first.Line, 0
		site.InlinedInto = append([]trace.SourceLine(nil), lines[1:]...)
	case symbol != "":
		site.Function, site.Within = symbol, site.Offset-q.start
	default:
		site.Function = first.Function
	}
}

var systemFolders = []string{"/usr/include/", "/lib/gcc/", "/include/c++/", "/include/boost/", "/mpi/cxx/", "/include/mpicxx.h"}

func inSystemHeader(file string) bool {
	return slices.ContainsFunc(systemFolders, func(folder string) bool { return strings.Contains(file, folder) })
}
