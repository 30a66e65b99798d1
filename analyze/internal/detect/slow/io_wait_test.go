package slow_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"mpitrace/analyze/report"
	"mpitrace/internal/test/storytest"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

// saving has four ranks take ten steps of 100 ms, in each of which some spend more in one system call.
func saving(t *testing.T, writers int, each time.Duration, syscall string, use trace.FileUse) *report.Report {
	t.Helper()
	story := tracetest.New(4)
	for r := range story.All {
		for range 10 {
			r.Run(100*time.Millisecond, "solve app.c:5")
			if r.ID < writers {
				r.Run(each, syscall+" in /lib/libc.so.6", "save io.c:7").Blocked(syscall, use.Path)
			}
			r.Barrier()
		}
	}
	job := story.Finalize().Build(t)
	for rank := range int32(writers) {
		job.Rank(rank).Files = []trace.FileUse{use}
	}
	return storytest.ReportOn(t, job)
}

func wantNoIOWait(t *testing.T, analysis *report.Report) {
	t.Helper()
	if i := slices.IndexFunc(analysis.Findings, func(f report.Finding) bool { return f.Kind == report.IOWait }); i >= 0 {
		t.Errorf("got %+v", analysis.Findings[i])
	}
}

func TestIOWaitNamesThePatternAndTakesInTheStraggler(t *testing.T) {
	for _, c := range []struct {
		syscall      string
		use          trace.FileUse
		says, advice string
	}{
		{"fsync", trace.FileUse{Writes: 900, WrittenBytes: 9000, Sleeps: 1800}, "a sync for each write to", "Sync once"},
		{"fdatasync", trace.FileUse{Writes: 9000, WrittenBytes: 90000, Sleeps: 200}, "frequent syncs of", "Sync once"},
		{"write", trace.FileUse{Writes: 900, WrittenBytes: 9000, Sleeps: 900, Synchronous: true}, "a sync for each write to", "without O_SYNC"},
		{"write", trace.FileUse{Writes: 9000, WrittenBytes: 90000}, "small writes to", "Buffer"},
		{"pread", trace.FileUse{Reads: 9000, ReadBytes: 90000}, "small reads of", "Read 1 MiB"},
		{"open", trace.FileUse{Sleeps: 500}, "opening and closing", "keep it open"},
		{"flock", trace.FileUse{}, "waiting for a lock on", "a file of its own"},
		{"write", trace.FileUse{Writes: 40, WrittenBytes: 4 << 30}, "writing", "let all ranks write"},
		{"fsync", trace.FileUse{Writes: 1 << 18, WrittenBytes: 1 << 30, Sleeps: 400}, "writing", "less often"},
	} {
		t.Run(c.syscall+" "+c.says, func(t *testing.T) {
			c.use.Path, c.use.FileSystem = "/data/out", "xfs"
			f := storytest.WantKinds(t, saving(t, 1, 400*time.Millisecond, c.syscall, c.use), report.IOWait)
			storytest.WantBlame(t, f, []int32{0}, c.says+" /data/out (xfs), at save (io.c:7)", c.advice)
			storytest.WantAbout(t, "the time saved", f.SecondsSaved, 4*time.Second)
			if !slices.Equal(f.Waiting, []int32{1, 2, 3}) || f.UserSite != "save (io.c:7)" {
				t.Errorf("got %+v", f)
			}
		})
	}
}

func TestIOWaitOfAllRanksOnOneFile(t *testing.T) {
	use := trace.FileUse{Path: "/scratch/my run/out", FileSystem: "lustre", Writes: 2500, WrittenBytes: 50e6}
	f := storytest.WantKinds(t, saving(t, 4, 400*time.Millisecond, "pwrite", use), report.IOWait)
	storytest.WantBlame(t, f, storytest.UpTo(0, 3), "small writes", "all ranks write to this one file", "lfs setstripe -c 8 '/scratch/my run'")
	storytest.WantAbout(t, "the time saved, less that of the data", f.SecondsSaved, 3750*time.Millisecond)
}

func TestNoIOWait(t *testing.T) {
	synced := trace.FileUse{Path: "/data/out", Writes: 900, WrittenBytes: 9000, Sleeps: 1800}
	wantNoIOWait(t, saving(t, 1, 10*time.Millisecond, "fsync", synced))
	wantNoIOWait(t, saving(t, 1, 100*time.Millisecond, "write", trace.FileUse{Path: "/data/out", Writes: 10, WrittenBytes: 1 << 30}))
	wantNoIOWait(t, saving(t, 1, 100*time.Millisecond, "fsync", trace.FileUse{Path: "/data/out", Writes: 10, WrittenBytes: 100, Sleeps: 20}))
	wantNoIOWait(t, saving(t, 1, time.Second, "read", trace.FileUse{Path: "a pipe"}))
	wantNoIOWait(t, saving(t, 4, time.Second, "read", trace.FileUse{Path: "/lib/numpy/core.pyc"}))
}

func TestNoIOWaitOfARankWithTimeToSpare(t *testing.T) {
	job := tracetest.New(2)
	for range 10 {
		job.Rank(0).Run(800*time.Millisecond, "save io.c:7").Blocked("write", "/data/out")
		job.Rank(1).Run(time.Second, "solve app.c:5")
		allMeet(job)
	}
	wantNoIOWait(t, storytest.Played(t, job))
}

func TestIOWaitOfRanksThatTakeTurnsAtNumberedFiles(t *testing.T) {
	job := tracetest.New(4)
	for turn := range 4 {
		job.Rank(turn).Run(2*time.Second, "save io.c:7").Blocked("write", fmt.Sprintf("/run7/proc%d/out_%d.h5", turn, turn))
		allMeet(job)
	}
	f := storytest.WantKinds(t, storytest.Played(t, job), report.IOWait)
	storytest.WantBlame(t, f, storytest.UpTo(0, 3), "/run7/proc*/out_*.h5")
	storytest.WantAbout(t, "the time saved", f.SecondsSaved, 8*time.Second)
}

func TestIOWaitInMPIIO(t *testing.T) {
	story := func(call string, takes, late time.Duration) *report.Report {
		job := tracetest.New(2)
		file := job.Comm("out.h5", 0, 1)
		file.Kind = trace.File
		for r := range job.All {
			for range 200 {
				r.Compute(time.Millisecond + time.Duration(r.ID)*late)
				r.Collective(call, 0, 64).On(file).At("H5FD__mpio_write in /usr/lib/libhdf5.so").Takes(takes).
					Under("H5FD__mpio_write in /usr/lib/libhdf5.so", "H5Dwrite in /usr/lib/libhdf5.so", "save io.c:7")
			}
		}
		return storytest.Played(t, job)
	}
	f := storytest.WantKinds(t, story("MPI_File_write_at", 10*time.Millisecond, 0), report.IOWait)
	storytest.WantBlame(t, f, []int32{0, 1}, "small writes to out.h5, at save (io.c:7)", "400 writes of 64 B", "H5FD_MPIO_COLLECTIVE")
	storytest.WantAbout(t, "the time saved", f.SecondsSaved, 2*time.Second)
	// The time in a collective write is here that of waiting for rank 1.
	wantNoIOWait(t, story("MPI_File_write_at_all", 0, 50*time.Millisecond))
}

func allMeet(job *tracetest.Job) {
	for r := range job.All {
		r.Barrier()
	}
}
