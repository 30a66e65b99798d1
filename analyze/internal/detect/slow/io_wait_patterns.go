package slow

import (
	"path"
	"slices"
	"strings"

	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/words"
	"mpitrace/shim/calls"
)

// ioPattern is what makes the use of a file slow.
type ioPattern uint8

const (
	inBulk ioPattern = iota // nothing but the amount, as far as can be seen
	manySyncs
	manyOpens
	fileLocks
	smallWrites
	smallReads
)

func isRemote(f *model.File) bool {
	return slices.ContainsFunc([]string{"nfs", "lustre", "gpfs", "beegfs", "ceph", "panfs", "weka", "cifs", "dvs", "pvfs", "fuse."},
		func(name string) bool { return strings.HasPrefix(f.FileSystem, name) })
}

func patternOf(f *model.File) ioPattern {
	if f.Seconds == 0 || !f.MPI && f.Samples < threshold.PatternSamples {
		return inBulk
	}
	takes := func(act model.FileAct) bool { return f.ByAct[act] >= threshold.PatternShare*f.Seconds }
	limit := uint64(threshold.SmallCall)
	if f.MPI || isRemote(f) {
		limit = threshold.SmallRemoteCall
	}
	small := func(count, bytes uint64) bool { return count >= threshold.PatternCalls && bytes/count < limit }
	switch {
	case takes(model.Syncing) && f.Syncs >= threshold.PatternSyncs,
		(takes(model.Syncing) || f.Synchronous && takes(model.Writing)) && f.Sleeps >= threshold.PatternCalls && f.WrittenBytes/f.Sleeps < threshold.SmallSync:
		return manySyncs
	case takes(model.Locking):
		return fileLocks
	case takes(model.Opening) && (f.Opens >= threshold.PatternSyncs || !f.MPI && f.Reads+f.Writes+f.Sleeps >= threshold.PatternCalls):
		return manyOpens
	case takes(model.Writing) && small(f.Writes, f.WrittenBytes):
		return smallWrites
	case takes(model.Reading) && small(f.Reads, f.ReadBytes):
		return smallReads
	}
	return inBulk
}

func reads(f *model.File) bool { return f.ByAct[model.Reading] > f.Seconds/2 }

// describeUse reads "small writes to /scratch/out.dat (lustre)".
func describeUse(f *model.File) report.Statement {
	use := "writing"
	switch pattern := patternOf(f); {
	case pattern == manySyncs && f.Writes > 0 && 2*max(f.Syncs, f.Sleeps) >= f.Writes:
		use = "a sync for each write to"
	case pattern == manySyncs:
		use = "frequent syncs of"
	case pattern == manyOpens:
		use = "opening and closing"
	case pattern == fileLocks:
		use = "waiting for a lock on"
	case pattern == smallWrites:
		use = "small writes to"
	case pattern == smallReads:
		use = "small reads of"
	case reads(f):
		use = "reading"
	case f.ByAct[model.Opening] > f.Seconds/2:
		use = "waiting for"
	}
	switch {
	case f.Path == "":
		return report.Say("%s files", use)
	case f.FileSystem == "":
		return report.Say("%s %s", use, f.Path)
	}
	return report.Say("%s %s (%s)", use, f.Path, f.FileSystem)
}

func atLine(place *model.FilePlace) report.Statement {
	if own := place.Frames.Own(); own != nil {
		return report.Say(", at %s", own.Value())
	}
	return report.Statement{}
}

func fileEvidence(m *model.Model, f *model.File) (evidence []report.Statement) {
	place := f.Place()
	call := report.Say("%s", place.Frames.Path(place.Func))
	switch {
	case place.Func != 0:
	case place.Frames.Own() != nil:
		call = report.Say("%s → %s", call, place.Syscall)
	case m.Job.Site(place.After) != nil:
		call = report.Say("%s, after the MPI call at %s; no sample has its stack", place.Syscall, m.Site(place.After))
	default:
		call = report.Say("%s; no sample has its stack", place.Syscall)
	}
	evidence = append(evidence, report.Say("%s on %s in all, most of all in %s", report.Seconds(f.Seconds), report.Count(len(f.ByRank), "rank"), call))
	about := "about "
	if f.MPI {
		about = ""
	}
	count := func(n, bytes uint64, noun string) {
		if n > 0 && bytes > 0 {
			evidence = append(evidence, report.Say("%s%s of %s on average, %s in all", about, report.Count(n, noun), report.Bytes(bytes/n), report.Bytes(bytes)))
		}
	}
	if reads(f) {
		count(f.Reads, f.ReadBytes, "read")
	} else {
		count(f.Writes, f.WrittenBytes, "write")
	}
	switch pattern := patternOf(f); {
	case pattern == manySyncs && f.MPI:
		evidence = append(evidence, report.Say("%s of MPI_File_sync", report.Count(f.Syncs, "call")))
	case pattern == manySyncs && f.Synchronous:
		evidence = append(evidence, report.Text("it is open with O_SYNC or O_DSYNC, so each write waits for the disk"))
	case pattern == manySyncs:
		evidence = append(evidence, report.Say("syncs took %s of that time, and the program slept about %s",
			report.Share{Part: f.ByAct[model.Syncing], Whole: f.Seconds}, report.Times(f.Sleeps)))
	case pattern == manyOpens && f.MPI:
		evidence = append(evidence, report.Say("%s of MPI_File_open", report.Count(f.Opens, "call")))
	case pattern == manyOpens:
		evidence = append(evidence, report.Say("open, close and the like took %s of that time", report.Share{Part: f.ByAct[model.Opening], Whole: f.Seconds}))
	}
	switch {
	case f.Shared && !f.Series && len(f.ByRank) == len(m.Processes):
		evidence = append(evidence, report.Text("all ranks write to this one file"))
	case f.Shared:
		evidence = append(evidence, report.Text("several ranks write to one file"))
	}
	if !f.MPI {
		evidence = append(evidence, report.Say("estimated from %s and the kernel's counters", report.Count(f.Samples, "sample")))
	}
	return evidence
}

func adviseOnFile(f *model.File, othersWait bool, saved float64) []report.Statement {
	place, pattern := f.Place(), patternOf(f)
	hdf5 := slices.ContainsFunc(place.Frames.Entries(), func(e report.Entry) bool { return e.Library == "HDF5" || e.Library == "h5py" })
	independent := place.Func != 0 && place.Func.Info().Class != calls.Collective && len(f.ByRank) > 1
	advice := []report.Statement{report.Say("%s; the job could end up to %s sooner.", cure(f, hdf5, othersWait), report.Seconds(saved))}
	add := func(text string) { advice = append(advice, report.Text(text)) }
	switch small := pattern == smallWrites || pattern == smallReads; {
	case small && independent && hdf5:
		add("Transfer collectively: H5Pset_dxpl_mpio(plist, H5FD_MPIO_COLLECTIVE), or `with dataset.collective:` in h5py.")
	case small && independent:
		add("Or describe each rank's pieces with MPI_File_set_view, and move them in one " + map[bool]string{false: "MPI_File_write_all.", true: "MPI_File_read_all."}[reads(f)])
	case f.Shared && !f.MPI && pattern != fileLocks:
		add("Ranks that write to one file wait for its locks. Give each a file of its own, or use MPI_File_write_all.")
	}
	switch {
	case f.FileSystem == "lustre" && (f.Shared || pattern == inBulk):
		advice = append(advice, report.Command("lfs setstripe -c 8 "+words.Shell(folderOf(f.Path))).With(report.Text("spreads new files over more servers")))
	case strings.HasPrefix(f.FileSystem, "nfs"):
		add("The file is on NFS. Use the cluster's parallel file system, or a disk of the host.")
	case isRemote(f) && pattern != inBulk && !f.Shared:
		add("If the program can't be changed, put the file on a disk of the host, and copy it afterwards.")
	}
	return advice
}

func folderOf(file string) string {
	fixed, _, _ := strings.Cut(file, "*")
	return path.Dir(fixed)
}

func cure(f *model.File, hdf5, othersWait bool) string {
	switch pattern := patternOf(f); {
	case pattern == manySyncs && f.Synchronous:
		return "Open the file without O_SYNC or O_DSYNC, and sync once before closing it"
	case pattern == manySyncs && hdf5:
		return "Flush the file (H5Fflush) only at the end of a checkpoint"
	case pattern == manySyncs:
		return "Sync once, after the last write, and not as the data is written"
	case pattern == manyOpens && f.Series:
		return "Put the data in a few large files, and keep them open"
	case pattern == manyOpens:
		return "Open the file once, and keep it open"
	case pattern == fileLocks:
		return "Give each rank a file of its own, or hold the lock more briefly"
	case pattern != inBulk && hdf5:
		return "Read or write whole blocks of a dataset, of 1 MiB or more, in one call"
	case pattern == smallWrites && f.MPI:
		return "Gather the data in memory, and write 1 MiB or more in a call"
	case pattern == smallWrites:
		return "Buffer the data (setvbuf, and no flush for each record), and write 1 MiB or more in a call"
	case pattern == smallReads:
		return "Read 1 MiB or more in a call, and take the pieces from memory"
	case reads(f):
		return "Read the data only once, or from a faster file system"
	case othersWait:
		return "Write less or less often, or let all ranks write their parts with MPI-IO"
	}
	return "Write less or less often, or to a faster file system"
}
