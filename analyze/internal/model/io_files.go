package model

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"mpitrace/analyze/frames"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// FileAct is a sort of call on a file.
type FileAct uint8

// The sorts.
const (
	Writing FileAct = iota
	Reading
	Syncing
	Opening // and all else that only asks about a file, or names it
	Locking
	fileActs
)

func actOf(call string) FileAct {
	has := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(call, part) })
	}
	switch {
	case has("sync"):
		return Syncing
	case has("read"):
		return Reading
	case has("flock", "fcntl"):
		return Locking
	case has("open", "close", "stat", "unlink", "mkdir", "rename", "getdents", "delete"):
		return Opening
	}
	return Writing
}

// File is the I/O of all ranks on one file, or on a series of numbered ones. Times are in seconds.
type File struct {
	// FileUse has estimates, unless MPI says that they are the ledger's counts.
	trace.FileUse
	MPI bool
	// Syncs and Opens are counted for MPI-IO only.
	Syncs, Opens uint64
	// Series says that Path stands for several files, and Shared that several ranks wrote to one.
	Series, Shared bool
	Seconds        float64
	ByRank         map[int32]float64
	ByAct          [fileActs]float64
	Samples        uint64

	places  map[placeKey]*FilePlace
	writers map[string]int32
}

// FilePlace is a line that uses a file, with the MPI-IO call or else the system call that it makes.
type FilePlace struct {
	Frames  frames.Stack
	Func    calls.Func
	Syscall string
	// After is the site of the last MPI call, for where there are no frames.
	After   trace.SiteID
	Seconds float64
}

type placeKey struct {
	line     trace.LineKey
	function calls.Func
	syscall  string
}

// Place returns the costliest place, and one with frames if there is any.
func (f *File) Place() *FilePlace {
	return slices.MaxFunc(slices.Collect(maps.Values(f.places)), func(a, b *FilePlace) int {
		return cmp.Or(cmp.Compare(min(len(a.Frames), 1), min(len(b.Frames), 1)), cmp.Compare(a.Seconds, b.Seconds),
			cmp.Compare(a.Syscall, b.Syscall), cmp.Compare(a.Func, b.Func), cmp.Compare(a.Frames.Lead().Value().String(), b.Frames.Lead().Value().String()))
	})
}

func (f *File) add(rank int32, name string, act FileAct, place FilePlace) {
	f.Seconds, f.ByRank[rank], f.ByAct[act] = f.Seconds+place.Seconds, f.ByRank[rank]+place.Seconds, f.ByAct[act]+place.Seconds
	key := placeKey{place.Frames.Lead().Key(), place.Func, place.Syscall}
	if known := f.places[key]; known != nil {
		known.Seconds += place.Seconds
	} else {
		f.places[key] = &place
	}
	if act != Reading && act != Opening && !strings.Contains(name, "*") {
		first, known := f.writers[name]
		f.Shared, f.writers[name] = f.Shared || known && first != rank, rank
	}
}

type fileTable map[fileKey]*File

type fileKey struct {
	series string
	mpi    bool
}

// seriesOf also joins the folders that a program makes for each rank or step.
func seriesOf(name string) []string {
	parts := strings.Split(name, "/")
	for i := range parts {
		parts[i] = trace.FileSeries(parts[i])
	}
	return parts
}

func (t fileTable) file(name string, mpi bool) *File {
	series := seriesOf(name)
	key := fileKey{strings.Join(series, "/"), mpi}
	f := t[key]
	if f == nil {
		f = &File{FileUse: trace.FileUse{Path: name}, MPI: mpi, ByRank: map[int32]float64{}, places: map[placeKey]*FilePlace{}, writers: map[string]int32{}}
		t[key] = f
	}
	parts := strings.Split(f.Path, "/")
	for i, part := range strings.Split(name, "/") {
		if part != parts[i] {
			parts[i] = series[i]
		}
	}
	f.Path = strings.Join(parts, "/")
	f.Series = strings.Contains(f.Path, "*")
	return f
}

// Files returns the files on which the ranks spent time, the costliest first, without those of their code.
func (m *Model) Files() []*File {
	table, all := fileTable{}, m.ioByRank()
	for r := range m.Job.Ranks {
		m.addPOSIX(table, r, all[r.Rank].posix)
		m.addMPIIO(table, r, all[r.Rank].calls)
	}
	return slices.SortedFunc(maps.Values(table), func(a, b *File) int {
		return cmp.Or(cmp.Compare(b.Seconds, a.Seconds), cmp.Compare(a.Path, b.Path), cmp.Compare(a.Samples, b.Samples))
	})
}

func (m *Model) addPOSIX(table fileTable, r *trace.Rank, samples []Spent) {
	used, stretch := map[string]*File{}, stretchByLackOfCores(r)
	for _, s := range samples {
		stack := m.Frames.OfStack(s.Stack)
		if loadsCode(s.File, stack) {
			continue
		}
		if used[s.File] == nil {
			used[s.File] = table.file(s.File, false)
		}
		f := used[s.File]
		f.Samples += s.Count
		f.add(r.Rank, s.File, actOf(s.Syscall), FilePlace{Frames: stack, Syscall: s.Syscall, After: s.Site, Seconds: stretch * s.Time.Seconds()})
	}
	for _, use := range r.Files {
		if f := used[use.Path]; f != nil {
			f.FileSystem, f.Synchronous, f.Sleeps = cmp.Or(f.FileSystem, use.FileSystem), f.Synchronous || use.Synchronous, f.Sleeps+use.Sleeps
			f.Reads, f.ReadBytes, f.Writes, f.WrittenBytes = f.Reads+use.Reads, f.ReadBytes+use.ReadBytes, f.Writes+use.Writes, f.WrittenBytes+use.WrittenBytes
		}
	}
}

// stretchByLackOfCores is how much longer a rank's work outside MPI took than its samples say. What
// it waited for a core on the way goes with the work.
func stretchByLackOfCores(r *trace.Rank) float64 {
	var worked, preempted float64
	for _, sum := range r.Samples {
		switch {
		case sum.Worker || sum.In != 0 || sum.State == trace.Stopped:
		case sum.State == trace.Preempted:
			preempted += sum.Time.Seconds()
		default:
			worked += sum.Time.Seconds()
		}
	}
	if worked == 0 {
		return 1
	}
	return 1 + preempted/worked
}

// loadsCode tells the work of the dynamic loader and of Python's import.
func loadsCode(file string, stack frames.Stack) bool {
	python := slices.IndexFunc(stack, func(f *frames.Frame) bool { return f.Python })
	return slices.Contains([]string{".so", ".py", ".pyc"}, path.Ext(file)) || python >= 0 && strings.Contains(stack[python].File, "importlib") ||
		len(stack) > 0 && strings.HasPrefix(path.Base(stack[0].Module), "ld-")
}

func (m *Model) addMPIIO(table fileTable, r *trace.Rank, totals []trace.Total) {
	nameOf := func(total trace.Total) string {
		if c := m.Job.Comm(total.Comm); c != nil && c.Kind == trace.File {
			return c.Name
		}
		return ""
	}
	// An open has no file yet, and the ledger forgets those closed long ago. They go with the file used most.
	var usual string
	var most uint64
	for _, total := range totals {
		if name := nameOf(total); name != "" && total.Calls > most {
			usual, most = name, total.Calls
		}
	}
	for _, total := range totals {
		name := cmp.Or(nameOf(total), usual)
		use := sampledAs(r, name)
		f, act := table.file(name, true), actOf(total.Func.String())
		f.FileSystem = cmp.Or(f.FileSystem, use.FileSystem)
		f.add(r.Rank, name, act, FilePlace{Frames: m.Frames.OfSite(total.Site), Func: total.Func, Seconds: total.Time.Seconds()})
		switch {
		case act == Syncing:
			f.Syncs += total.Calls
		case total.Func.String() == "MPI_File_open":
			f.Opens += total.Calls
		case total.Bytes == 0:
		case act == Reading:
			f.Reads, f.ReadBytes = f.Reads+total.Calls, f.ReadBytes+total.Bytes
		default:
			f.Writes, f.WrittenBytes = f.Writes+total.Calls, f.WrittenBytes+total.Bytes
		}
		m.placeBySamples(f, r, total)
	}
}

// placeBySamples finds the user's line above a library such as HDF5, where the call's site lacks it.
func (m *Model) placeBySamples(f *File, r *trace.Rank, total trace.Total) {
	place := f.places[placeKey{line: m.Frames.OfSite(total.Site).Lead().Key(), function: total.Func}]
	if place.Frames.User() != nil {
		return
	}
	var most trace.SampleSum
	for _, sum := range r.Samples {
		if sum.In == total.Func && sum.Site == total.Site && sum.Time > most.Time {
			stack := m.Frames.OfCall(&trace.Signature{Func: total.Func, Site: total.Site}, m.Job.Host(r.Rank).Profile.Stacks.Sites(sum.Stack))
			if stack.User() != nil {
				most, place.Frames = sum, stack
			}
		}
	}
}

// sampledAs returns what samples know of a file that was given to MPI_File_open.
func sampledAs(r *trace.Rank, name string) trace.FileUse {
	for _, use := range r.Files {
		if trace.FileSeries(path.Base(use.Path)) == trace.FileSeries(path.Base(name)) {
			return use
		}
	}
	return trace.FileUse{}
}
