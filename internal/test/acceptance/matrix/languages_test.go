package matrix

import (
	"debug/elf"
	"maps"
	"path/filepath"
	"slices"
	"testing"

	"mpitrace/internal/test/mpitest"
)

var (
	// The Fortran modules of the others were compiled by a gfortran that is not Debian's.
	withModules = []*mpitest.Library{mpitest.OpenMPI4, mpitest.MPICH4, mpitest.OpenMPI5, mpitest.MVAPICH}
	withFortran = append(withModules, mpitest.MPICH5, mpitest.IntelMPI)

	fortranFlags = []string{"-ffree-line-length-none", "-fallow-argument-mismatch"}
)

// wantRing checks the totals of ring.c and of its translations.
func wantRing(t *testing.T, run *mpitest.Result) {
	t.Helper()
	want := map[string][2]uint64{
		"MPI_Init": {2, 0}, "MPI_Irecv": {6, 480}, "MPI_Send": {6, 480}, "MPI_Wait": {6, 0},
		"MPI_Allreduce": {2, 32}, "MPI_Bcast": {2, 112}, "MPI_Finalize": {2, 0},
	}
	got := map[string][2]uint64{}
	for _, f := range run.Analyze(t).WantHealthy(t, mpitest.UnderLoad()...).Functions {
		got[f.Name] = [2]uint64{f.Calls, f.Bytes}
	}
	if !maps.Equal(got, want) {
		t.Errorf("calls and bytes:\n got %v\nwant %v", got, want)
	}
}

func TestEveryLanguage(t *testing.T) {
	t.Parallel()
	for _, language := range []struct {
		name, source string
		flags        []string
		libraries    []*mpitest.Library
	}{
		{"C", "ring.c", nil, mpitest.Libraries},
		{"C++", "ring.cpp", nil, mpitest.Libraries},
		{"mpif.h", "ring.F90", append(fortranFlags, "-DMPIF_H"), withFortran},
		{"use mpi", "ring.F90", fortranFlags, withModules},
		{"use mpi_f08", "ring.F90", append(fortranFlags, "-DMPI_F08"), withModules},
		{"not PIE", "ring.c", []string{"-fno-pie", "-no-pie"}, oneOfEachABI[:1]},
		{"no PLT", "ring.c", []string{"-fno-plt", "-Wl,-z,now"}, oneOfEachABI[:1]},
	} {
		t.Run(language.name, func(t *testing.T) {
			onEach(t, language.libraries, func(t *testing.T, lib *mpitest.Library) {
				run := lib.Mpirun(t, 2, lib.Compile(t, programs+language.source, language.flags...)).Traced(t).OK(t)
				wantRing(t, run)
				checkTrace(t, run.Trace(), programs+language.source)
			})
		})
	}
}

func TestCallsThatAFortranBindingConverts(t *testing.T) {
	t.Parallel()
	onEach(t, withModules, func(t *testing.T, lib *mpitest.Library) {
		run := lib.Mpirun(t, 2, lib.Compile(t, programs+"bindings.F90")).Traced(t).OK(t)
		checkTrace(t, run.Trace(), programs+"bindings.F90")
		run.Analyze(t).WantHealthy(t, mpitest.UnderLoad()...)
	})
}

func TestPython(t *testing.T) {
	t.Parallel()
	lib := mpitest.OpenMPI4
	wantRing(t, lib.Mpirun(t, 2, lib.Compile(t, programs+"ring.py")).Traced(t).OK(t))
}

// mpi4py sends objects with matched probes, and keeps a communicator of its own in an attribute.
func TestPythonObjects(t *testing.T) {
	t.Parallel()
	lib := mpitest.OpenMPI4
	report := wantUnchanged(t, lib.Mpirun(t, 2, lib.Compile(t, programs+"objects.py"))).Analyze(t).WantHealthy(t, mpitest.UnderLoad()...)
	report.WantNone(t, "unmatched-message", "collective-mismatch", "unsafe-send")
	if report.Function("MPI_Mrecv").Calls == 0 {
		t.Errorf("no matched receive among %v", report.Functions)
	}
}

func TestEachLibraryIsNamed(t *testing.T) {
	t.Parallel()
	want := map[*mpitest.Library][3]string{
		mpitest.OpenMPI4: {"Open MPI", "4.*", "openmpi"}, mpitest.OpenMPI5: {"Open MPI", "5.*", "openmpi"},
		mpitest.MPICH4: {"MPICH", "4.*", "mpich"}, mpitest.MPICH5: {"MPICH", "5.*", "mpich"},
		mpitest.StandardABI: {"MPICH", "5.*", "standard"}, mpitest.MVAPICH: {"MVAPICH", "4.*", "mpich"},
		mpitest.IntelMPI: {"Intel MPI", "2021.*", "mpich"},
	}
	onEach(t, mpitest.Libraries, func(t *testing.T, lib *mpitest.Library) {
		run := lib.Mpirun(t, 1, lib.Compile(t, "examples/bcast.c"), "1").Traced(t).OK(t)
		setup := openJobs(t, run.Trace())[0].Setup(0)
		if version, _ := filepath.Match(want[lib][1], setup.Version); !version || setup.Library != want[lib][0] || setup.ABI != want[lib][2] {
			t.Errorf("got %+v, want %v", setup, want[lib])
		}
	})
}

// The program does not link MPI: it arrives with a library that is opened with RTLD_LOCAL.
func TestCallsFromAPlugin(t *testing.T) {
	t.Parallel()
	onEach(t, oneOfEachABI, func(t *testing.T, lib *mpitest.Library) {
		plugin := lib.Compile(t, programs+"ring.c", "-shared", "-fPIC")
		run := lib.Mpirun(t, 2, lib.Compile(t, programs+"plugin_host.c", "-Wl,--as-needed"), plugin).Traced(t).OK(t)
		wantRing(t, run)
		checkTrace(t, run.Trace(), programs+"ring.c")
	})
}

func TestWithoutDebugInformationSitesAreSymbolAndOffset(t *testing.T) {
	t.Parallel()
	lib := mpitest.MPICH4
	program := lib.Compile(t, programs+"ring.c", "-g0", "-fno-inline")
	file, err := elf.Open(program)
	mpitest.Must(t, err)
	defer file.Close()
	symbols, err := file.Symbols()
	mpitest.Must(t, err)
	exchange := symbols[slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == "exchange" })]

	job := openJobs(t, lib.Mpirun(t, 2, program).Traced(t).OK(t).Trace())[0]
	site := job.Site(eventsOf(t, job, 0)[1].Call.Site)
	if site.Function != "exchange" || site.Line != 0 || site.Within > exchange.Size || site.Offset != exchange.Value+site.Within {
		t.Errorf("the first call after MPI_Init is at %+v, want it within %+v", site, exchange)
	}
}
