// Package crashes checks what is recorded of a rank that dies, and that it dies as it would have.
package crashes

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"mpitrace/internal/test/mpitest"
	"mpitrace/trace"
)

const (
	testdata = "internal/test/acceptance/crashes/testdata/"
	dies     = testdata + "dies.c"
)

// lastRank returns the last rank of a run, and its host.
func lastRank(t *testing.T, run *mpitest.Result) (*trace.Rank, *trace.Host) {
	t.Helper()
	recorded, err := trace.Open(run.Trace())
	mpitest.Must(t, err)
	t.Cleanup(func() { recorded.Close() })
	job := recorded.Jobs[0]
	last := int32(job.Size - 1)
	return job.Rank(last), job.Host(last)
}

// wantLine checks that the innermost frame in a source file is at the line that ends with a mark.
func wantLine(t *testing.T, host *trace.Host, stack []trace.SiteID, source, mark string) {
	t.Helper()
	text, err := os.ReadFile(mpitest.Path(source))
	mpitest.Must(t, err)
	want := 1 + slices.IndexFunc(strings.Split(string(text), "\n"), regexp.MustCompile(`(//|#|!) `+mark+`$`).MatchString)
	var sites []trace.Site
	for _, id := range stack {
		i := slices.IndexFunc(host.Sites, func(s trace.Site) bool { return s.ID == id })
		if i < 0 {
			continue
		}
		site := host.Sites[i]
		sites = append(sites, site)
		for _, line := range append([]trace.SourceLine{{File: site.File, Line: site.Line}}, site.InlinedInto...) {
			if filepath.Base(line.File) == filepath.Base(source) {
				if line.Line != want {
					t.Errorf("the stack is at line %d, want %d: %+v", line.Line, want, sites)
				}
				return
			}
		}
	}
	t.Errorf("the stack has no line of %s: %+v", source, sites)
}

// wantEnd checks the last rank's stack, and the meaning of its fault; with none, that it has no fault.
func wantEnd(t *testing.T, run *mpitest.Result, source, mark string, meaning trace.Meaning) *trace.End {
	t.Helper()
	rank, host := lastRank(t, run)
	if rank.End == nil || rank.End.Task == nil {
		t.Fatalf("the end is %+v after %v", rank.End, run)
	}
	if fault := rank.End.Fault; (fault == nil) != (meaning == "") || fault != nil && fault.Meaning != meaning {
		t.Errorf("the fault is %+v, want %q", fault, meaning)
	}
	wantLine(t, host, rank.End.Task.Stack, source, mark)
	return rank.End
}

// backtrace has the modules in Open MPI's backtrace.
func backtrace(run *mpitest.Result) (modules []string) {
	for _, match := range regexp.MustCompile(`\] \[ ?\d+\] ([^(\[]*)`).FindAllStringSubmatch(run.Stderr, -1) {
		modules = append(modules, match[1])
	}
	return modules
}

func TestADyingRankLeavesItsStackAndDiesAsUntraced(t *testing.T) {
	t.Parallel()
	openMPI, mpich := mpitest.OpenMPI4, mpitest.MPICH4
	for _, c := range []struct {
		lib     *mpitest.Library
		how     string
		meaning trace.Meaning
		phrase  string
	}{
		{openMPI, "null", trace.NullPointer, "null pointer"},
		{openMPI, "overflow", trace.StackOverflow, "2 MiB"},
		{openMPI, "threads", trace.NullPointer, ""},
		{openMPI, "assert", "", ""},
		{mpich, "null", trace.NullPointer, ""},
		{mpich, "call", trace.NullCall, ""},
		{mpich, "constant", trace.Protected, ""},
		{mpich, "division", trace.IntegerDivision, "divided"},
		{mpich, "trap", trace.Trap, ""},
		{mpich, "short", trace.BeyondFile, "past the end"},
		{mpich, "exit", "", ""},
		{mpich, "abort", "", ""},
		{mpich, "handler", trace.NullPointer, "null pointer"},
		{mpich, "once", trace.NullPointer, ""},
		{mpich, "survive-exit", "", ""},
		{mpich, "survive-crash", trace.NullPointer, ""},
	} {
		t.Run(c.lib.Name+"/"+c.how, func(t *testing.T) {
			job := c.lib.Mpirun(t, 1, c.lib.Compile(t, dies, "-O0", "-pthread"), c.how)
			plain, traced := job.Run(t), job.Traced(t).Run(t)
			if plain.Status == 0 || traced.Status != plain.Status || strings.Count(traced.Stdout, "handled") != strings.Count(plain.Stdout, "handled") ||
				c.how != "threads" && c.lib == openMPI && !slices.Equal(backtrace(traced), backtrace(plain)) {
				t.Errorf("traced: %v\nuntraced: %v", traced, plain)
			}
			wantEnd(t, traced, dies, c.how, c.meaning)
			if c.phrase != "" {
				traced.Analyze(t).WantFirst(t, "rank-exited").WantText(t, c.phrase, "dies.c:")
			}
		})
	}
}

func TestACleanExitDoesNotOvertakeAThreadsCrash(t *testing.T) {
	t.Parallel()
	lib := mpitest.MPICH4
	job := lib.Mpirun(t, 1, lib.Compile(t, dies, "-O0", "-pthread"), "overtaken")
	if plain, traced := job.Run(t), job.Traced(t).Run(t); plain.Status == 0 || traced.Status != plain.Status {
		t.Errorf("traced: %v\nuntraced: %v", traced, plain)
	}
}

func TestAMappingOnAFullFileSystem(t *testing.T) {
	t.Parallel()
	mpitest.NeedRoot(t)
	lib, small := mpitest.MPICH4, mpitest.Dir(t)
	run := lib.Mpirun(t, 2, lib.Compile(t, dies, "-O0", "-pthread"), "full", small+"/segment").Traced(t).
		Under("unshare", "--mount", "sh", "-c", `mount -t tmpfs -o size=64k none "$0" && exec "$@"`, small).Run(t)
	wantEnd(t, run, dies, "full", trace.FileSystemFull)
	run.Analyze(t).WantFirst(t, "rank-exited").WantCulprits(t, 1).WantText(t, "is full", small)
}

func TestAFortranRuntimeError(t *testing.T) {
	t.Parallel()
	lib, source := mpitest.OpenMPI4, testdata+"missing_input.f90"
	wantEnd(t, lib.Mpirun(t, 2, lib.Compile(t, source)).Traced(t).Run(t), source, "open", "")
}

func TestPython(t *testing.T) {
	t.Parallel()
	const source = testdata + "dies.py"
	python := func(args ...string) mpitest.Cmd {
		return mpitest.OpenMPI4.Mpirun(t, 2, mpitest.NeedProgram(t, "/usr/bin/python3")).Arg(args...)
	}
	t.Run("crash under faulthandler", func(t *testing.T) {
		run := python(mpitest.Path(source), "null").Traced(t).Run(t).WantOutput(t, "Fatal Python error: Segmentation fault")
		wantEnd(t, run, source, "null", trace.NullPointer)
	})
	t.Run("exception that aborts", func(t *testing.T) {
		rank, host := lastRank(t, python("-m", "mpi4py", mpitest.Path(source), "raise").Traced(t).Run(t))
		if rank.End == nil || rank.End.Task == nil {
			t.Fatalf("the end is %+v", rank.End)
		}
		wantLine(t, host, rank.End.Task.RaisedAt, source, "raise")
	})
	t.Run("exception that hangs", func(t *testing.T) {
		rank, host := lastRank(t, python(mpitest.Path(source), "raise").Traced(t, "--stall-after", "2s", "--kill-on-stall").Run(t))
		if len(rank.Process.Tasks) == 0 {
			t.Fatalf("the rank has no stack: %+v", rank)
		}
		wantLine(t, host, rank.Process.Tasks[0].RaisedAt, source, "raise")
	})
}

func TestHandledFaultsAndAChildsCrashAreNoDeath(t *testing.T) {
	t.Parallel()
	lib := mpitest.MPICH4
	run := lib.Mpirun(t, 1, lib.Compile(t, dies, "-O0", "-pthread"), "survive").Traced(t).OK(t)
	run.WantOutput(t, "survived 1000 faults", "the child's signal was 11").Analyze(t).WantHealthy(t, mpitest.UnderLoad()...)
}

func TestAJVMInARank(t *testing.T) {
	t.Parallel()
	jvms, _ := filepath.Glob("/usr/lib/jvm/*/lib/server/libjvm.so")
	mpitest.Need(t, len(jvms) > 0, "default-jre-headless is not installed")
	lib := mpitest.OpenMPI4
	run := lib.Mpirun(t, 1, lib.Compile(t, testdata+"jvm.c", "-ldl"), jvms[0]).Traced(t).OK(t)
	run.WantOutput(t, "caught 1000 exceptions").Analyze(t).WantHealthy(t, mpitest.UnderLoad()...)
}
