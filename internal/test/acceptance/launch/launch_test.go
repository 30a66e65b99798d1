// Package launch tests jobs whose ranks never start, never meet, or each run alone.
package launch

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"mpitrace/internal/test/mpitest"
	"mpitrace/trace"
)

const (
	start  = "internal/test/acceptance/launch/testdata/start.c"
	failed = "launch-failed"
)

var killOnStall = []string{"--stall-after", "1s", "--kill-on-stall"}

// patient gives healthy hosts of a loaded machine the time to join.
var patient = []string{"--stall-after", "8s", "--kill-on-stall"}

func eachLibrary(t *testing.T, test func(*testing.T, *mpitest.Library)) {
	t.Helper()
	for _, lib := range []*mpitest.Library{mpitest.OpenMPI4, mpitest.MPICH4} {
		t.Run(lib.Name, func(t *testing.T) {
			t.Parallel()
			test(t, lib)
		})
	}
}

func TestAHostBehindAFirewall(t *testing.T) {
	t.Parallel()
	eachLibrary(t, func(t *testing.T, lib *mpitest.Library) {
		lab := mpitest.NewLab(t, 3, 1)
		job := lab.Mpirun(t, lib, 3, lib.Compile(t, start)).Traced(t, patient...)
		lab.Fault(t, "firewall", "h3", 0)
		run := job.Run(t).WantStatus(t, 124).WantOutput(t, "(launch-failed): h3 never joined")
		run.Analyze(t).WantOutcome(t, "hung").WantFirst(t, failed).WantHost(t, "h3").WantText(t, "firewall", "1 other host had joined")
	})
}

func TestARemoteShellThatFails(t *testing.T) {
	t.Parallel()
	lab := mpitest.NewLab(t, 2, 1)
	ssh := filepath.Join(mpitest.Dir(t), "ssh")
	mpitest.Must(t, os.WriteFile(ssh, []byte("#!/bin/sh\nexit 255\n"), 0o755))
	for lib, flags := range map[*mpitest.Library][]string{
		mpitest.OpenMPI4: {"--mca", "plm_rsh_agent", ssh, "-H", "h1,gone"},
		mpitest.MPICH4:   {"-launcher", "ssh", "-launcher-exec", ssh, "-hosts", "gone"}, // it waits for ever
	} {
		job := lib.Mpirun(t, 2, flags...).Arg(lib.Compile(t, start)).Traced(t, killOnStall...)
		lab.Exec("h1", job.Args...).With(job.Env...).Run(t).Analyze(t).WantFirst(t, failed).WantHost(t, "gone").WantText(t, "ssh gone true")
	}
}

// Each of these outlasts the threshold with no MPI call.
func TestOtherWaitsAreNoStall(t *testing.T) {
	t.Parallel()
	eachLibrary(t, func(t *testing.T, lib *mpitest.Library) {
		lab := mpitest.NewLab(t, 2, 1)
		slowRanks := lab.Mpirun(t, lib, 2, "sh", "-c", `sleep 10; exec "$0"`, lib.Compile(t, start)).Traced(t, patient...).Start(t)
		noMPI := lab.Mpirun(t, lib, 2, "sh", "-c", "sleep 10; exit 3").Traced(t, patient...).Start(t)
		script := mpitest.Command("sh", "-c", "sleep 7").Traced(t, killOnStall...).Start(t)
		slowRanks.Wait(t).WantStatus(t, 0).Analyze(t).WantOutcome(t, "completed").WantNone(t, failed)
		noMPI.Wait(t).WantStatus(t, 3).WantOutput(t, "no MPI rank was traced")
		script.Wait(t).WantStatus(t, 0).WantOutput(t, "no MPI rank was traced")
	})
}

func TestAMissingProgramOrLibrary(t *testing.T) {
	t.Parallel()
	eachLibrary(t, func(t *testing.T, lib *mpitest.Library) {
		lib.Mpirun(t, 2, "./solvr").Traced(t).Run(t).WantOutput(t, "no program ./solvr").Analyze(t).WantOutcome(t, "failed").WantFirst(t, failed)
		// Of a launcher within a script only the output tells, where that is a file.
		script := lib.Mpirun(t, 2, "./solvr").Under("sh", "-c", `"$@"; exit 1`, "sh").Traced(t).Under("sh", "-c", `exec "$@" >job.out 2>&1`, "sh")
		script.Run(t).WantStatus(t, 1).Analyze(t).WantFirst(t, failed).WantText(t, "could not run the program")

		dir := mpitest.Dir(t)
		mpitest.Command("cc", "-shared", "-o", "libmesh.so", "-x", "c", os.DevNull).In(dir).OK(t)
		lib.Compiler(t, start).Arg("-o", "solver", mpitest.Path(start), "-L.", "-Wl,--no-as-needed", "-lmesh").In(dir).OK(t)
		job := lib.Mpirun(t, 2, filepath.Join(dir, "solver")).Traced(t)
		job.Run(t).WantStatus(t, 127).Analyze(t).WantFirst(t, failed).WantText(t, "needs libmesh.so", "LD_LIBRARY_PATH")
		job.With("LD_LIBRARY_PATH="+dir).OK(t).Analyze(t).WantOutcome(t, "completed").WantNone(t, failed)
	})
}

func TestARankThatNeverImportsMPI(t *testing.T) {
	t.Parallel()
	lib := mpitest.OpenMPI4
	job := lib.Mpirun(t, 3, lib.Compile(t, "internal/test/acceptance/launch/testdata/late_import.py")).Traced(t, "--stall-after", "1s").Start(t)
	job.WaitFor(t, "[launch-failed]")
	awaitFinding(t, job, "rank 2 has not reached MPI_Init, where the others wait: sleeping, at", "late_import:7")
	mpitest.Must(t, os.WriteFile(filepath.Join(job.Dir, "mesh.ready"), nil, 0o600))
	job.Wait(t).WantStatus(t, 0).Analyze(t).WantOutcome(t, "completed").WantNone(t, failed)
}

// awaitFinding waits for a running job's first finding to have some words, as other ranks may be late too at first.
func awaitFinding(t *testing.T, job *mpitest.Process, phrases ...string) {
	t.Helper()
	mpitest.Eventually(t, 40*time.Second, "a finding with "+strings.Join(phrases, " and "), func() bool {
		report := strings.Join(strings.Fields(mpitest.Mpitrace(t, "analyze", job.Trace()).Run(t).Stdout), " ")
		return !slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(report, phrase) })
	})
}

func TestALateRankOnAnotherHost(t *testing.T) {
	t.Parallel()
	lib := mpitest.OpenMPI4
	run := mpitest.NewLab(t, 2, 1).Mpirun(t, lib, 2, lib.Compile(t, start), "sleep").Traced(t, patient...).Run(t)
	run.WantStatus(t, 124).Analyze(t).WantFirst(t, failed).WantCulprits(t, 1).WantHost(t, "h2")
}

func TestARankThatExitsBeforeInit(t *testing.T) {
	t.Parallel()
	leave := func(job *mpitest.Process) {
		mpitest.Eventually(t, 40*time.Second, "rank 0 in MPI_Init", func() bool {
			pulses, _ := trace.Pulses(job.Trace() + ".parts")
			return len(pulses) > 0 && pulses[0].LongestWait > 0
		})
		mpitest.Must(t, os.WriteFile(filepath.Join(job.Dir, "leave"), nil, 0o600))
	}
	lib := mpitest.OpenMPI4
	job := lib.Mpirun(t, 2, lib.Compile(t, start), "3").Traced(t).Start(t)
	leave(job)
	job.Wait(t).WantStatus(t, 3).Analyze(t).WantOutcome(t, "failed").WantFirst(t, failed).WantCulprits(t, 1).WantText(t, "never reached MPI_Init")

	lib = mpitest.MPICH4 // whose launcher lets the others wait
	dir := mpitest.Dir(t)
	mpitest.Must(t, os.WriteFile(filepath.Join(dir, "leave"), nil, 0o600))
	run := lib.Mpirun(t, 2, lib.Compile(t, start), "0").In(dir).Traced(t, killOnStall...).Run(t)
	run.Analyze(t).WantFirst(t, failed).WantCulprits(t, 1).WantText(t, "ended before MPI_Init")
}

func TestTheWrongLauncher(t *testing.T) {
	t.Parallel()
	ompi, mpich := mpitest.OpenMPI4, mpitest.MPICH4
	env := slices.Concat(ompi.Mpirun(t, 1).Env, mpich.Mpirun(t, 1).Env)
	mpich.Mpirun(t, 3, ompi.Compile(t, start)).With(env...).Traced(t).Run(t).WantOutput(t, "(launch-failed)").
		Analyze(t).WantOutcome(t, "failed").WantFirst(t, failed).WantText(t, "MPICH's mpiexec", "3 processes", "uses Open MPI 4")
	app := mpich.Compile(t, start)
	ompi.Mpirun(t, 3, app).With(env...).Traced(t).OK(t).Analyze(t).WantFirst(t, failed).WantText(t, "Open MPI's mpirun", "uses MPICH 4")

	for _, healthy := range []mpitest.Cmd{
		ompi.Mpirun(t, 1, app),
		mpitest.Command("sh", "-c", `"$0" & "$0" & wait`, app),
		ompi.Mpirun(t, 2, "sh", "-c", `"$0"; true`, app),
	} {
		healthy.With(env...).Traced(t).OK(t).Analyze(t).WantOutcome(t, "completed").WantHealthy(t, mpitest.UnderLoad()...)
	}
}
