package site

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"mpitrace/internal/test/mpitest"
)

const (
	withSpool   = "spool = SPOOL\n"
	roundsOfOne = "running\n10 rounds on 1 ranks, 0 wrong\n"
	roundsOfTwo = "running\n10 rounds on 2 ranks, 0 wrong\n"
)

func singleton(t *testing.T) mpitest.Cmd {
	return mpitest.Command(mpitest.MPICH4.Compile(t, rounds), "10").With("UCX_TLS=self,sm")
}

func TestHealthyJobsAreRecordedInSilence(t *testing.T) {
	t.Parallel()
	for _, lib := range []*mpitest.Library{mpitest.MPICH4, mpitest.OpenMPI5} {
		in := install(t, withSpool)
		wantOnly(t, in.preloaded(lib.Mpirun(t, 2, lib.Compile(t, rounds), "10")).Run(t), roundsOfTwo)
		in.wantCompleted(t, "*", 1, 2)
	}
	in := install(t, withSpool)
	if run := in.preloaded(mpitest.LAMMPS(t, 2, 10)).OK(t); strings.Contains(run.Output(), "mpitrace:") {
		t.Errorf("want silence of %v", run)
	}
	in.wantCompleted(t, "*", 1, 2)
	in.preloaded(mpitest.Command(in.path("bin/mpitrace"), "doctor")).OK(t).WantOutput(t, "are recorded into "+in.spool)
}

func TestARankSeesNothingOfItsSetUp(t *testing.T) {
	t.Parallel()
	in, lib := install(t, withSpool), mpitest.MPICH4
	job := lib.Mpirun(t, 1, lib.Compile(t, "testdata/programs/unsuspecting.c"))
	wantOnly(t, in.preloaded(job).Run(t), "0 SIGCHLD, no child, no new variable\n")
	in.wantCompleted(t, "*", 1, 1)
}

func TestAFailedJobGetsItsVerdict(t *testing.T) {
	t.Parallel()
	in := install(t, withSpool)
	run := in.preloaded(singleton(t)).With("ROUNDS_STATUS=5").Run(t).WantStatus(t, 5)
	run.WantOutput(t, "mpitrace: failed", "status 5", "mpitrace analyze '"+in.traces("*")[0]+"'")
}

// Open MPI's launcher does not wait for what an agent says after a rank's end, so the rank does.
// On a busy machine its 2 s may run out.
func TestACrashIsToldBeforeTheLauncherEnds(t *testing.T) {
	in, lib := install(t, withSpool), mpitest.OpenMPI4
	run := in.preloaded(lib.Mpirun(t, 2, lib.Compile(t, "testdata/programs/ends.c"), "segfault")).Run(t)
	switch verdicts := strings.Count(run.Stderr, "mpitrace: failed"); {
	case run.Status == 0 || verdicts > 1 || verdicts == 0 && run.Elapsed < 2*time.Second:
		t.Errorf("want a failure with one verdict, or after the whole wait, of %v", run)
	case verdicts == 1:
		run.WantOutput(t, "rank 1 crashed with SIGSEGV", in.traces("*")[0])
	}
}

func TestOnlyItsOwnerEndsAHungJob(t *testing.T) {
	t.Parallel()
	in, lib := install(t, withSpool+"stall-after = 1s\n"), mpitest.OpenMPI4
	write(t, filepath.Join(in.home, "mpitrace.conf"), "kill-on-stall\n")
	run := in.preloaded(lib.Mpirun(t, 2, lib.Compile(t, "testdata/cases/send_past_eager.c"))).Run(t)
	if run.WantOutput(t, "HUNG", "ending the job"); run.Status == 0 {
		t.Errorf("want a failure of %v", run)
	}
	mpitest.Analyze(t, in.traces("*")[0]).WantFirst(t, "deadlock")
}

func TestAWrappedJobIsRecordedOnce(t *testing.T) {
	t.Parallel()
	in, lib := install(t, withSpool), mpitest.OpenMPI4
	app := lib.Compile(t, rounds)
	for _, job := range []mpitest.Cmd{
		lib.Mpirun(t, 2, app, "10").Traced(t),
		lib.Mpirun(t, 2, "-x", "LD_PRELOAD="+in.path("lib/mpitrace/libmpitrace-preload.so"), app, "10").Traced(t),
		lib.Mpirun(t, 2, in.path("bin/mpitrace"), "exec", "--", app, "10"),
	} {
		run := in.preloaded(job).OK(t).WantOutput(t, "mpitrace: completed")
		if calls := run.Analyze(t).Function("MPI_Bcast").Calls; calls != 20 || strings.Contains(run.Stderr, "untraced") {
			t.Errorf("%d broadcasts were recorded of %v", calls, run)
		}
	}
	in.wantCompleted(t, "*", 0, 0)
}

func TestProgramsWithoutMPIHearNothing(t *testing.T) {
	t.Parallel()
	in, dir := install(t, withSpool), mpitest.Dir(t)
	write(t, in.path("bin/mpitrace"), "#!/bin/sh\ntouch "+filepath.Join(dir, "asked"))
	stub := mpitest.Path("testdata/programs/unknown_library.c")
	mpitest.Command("cc", "-DLIBRARY", "-shared", "-fPIC", "-o", "libmpi.so", stub).In(dir).OK(t)
	mpitest.Command("cc", "-fsanitize=address", stub, filepath.Join(dir, "libmpi.so")).In(dir).OK(t)
	wantOnly(t, in.preloaded(mpitest.Command("sh", "-c", "echo plain; ./a.out").With("ASAN_OPTIONS=detect_leaks=0").In(dir)).Run(t), "plain\ngot 4321\n")
	wantOnly(t, in.preloaded(singleton(t)).With("MPITRACE_ENABLED=Off").Run(t), roundsOfOne)
	if _, err := os.Stat(filepath.Join(dir, "asked")); err == nil {
		t.Error("the command was started")
	}
}

func TestNoFaultReachesTheJob(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, damage string // a script, with the installation in $0, its spool in $1 and the user's file in $2
		limit        string
		recorded     int
		doctor       string
	}{
		{name: "no file", damage: `rm "$0/etc/mpitrace.conf"`, doctor: "names no spool"},
		{name: "a pipe for a file", damage: `rm "$0/etc/mpitrace.conf"; mkfifo "$0/etc/mpitrace.conf"`, doctor: "pipe or device"},
		{name: "a wrong line", damage: `echo 'stall-after = soon' >>"$0/etc/mpitrace.conf"`, recorded: 1, doctor: "mpitrace.conf:2: stall-after"},
		{name: "no spool", damage: `rmdir "$1"`, doctor: "install -d -m 3773"},
		{name: "an unsafe spool", damage: `chmod 777 "$1"; chmod -t "$1"`, doctor: "install -d -m 3773"},
		{name: "no room in the spool", damage: `echo 'keep-free = 1000t' >>"$0/etc/mpitrace.conf"`, recorded: 1, doctor: "make room"},
		{name: "opted out", damage: `echo 'enabled = no' >"$2"`, doctor: "turned off by"},
		{name: "no command", damage: `rm "$0/bin/mpitrace"`},
		{name: "no shim", damage: `rm "$0/lib/mpitrace/libmpitrace-shim.so"`, doctor: "libmpitrace-shim.so"},
		{name: "a command that hangs", damage: `rm "$0/bin/mpitrace"; printf '#!/bin/sh\nsleep 1000\n' >"$0/bin/mpitrace"; chmod +x "$0/bin/mpitrace"`},
		{name: "a command that babbles", damage: `rm "$0/bin/mpitrace"; printf '#!/bin/sh\necho a; echo b >&2; echo c >&3\n' >"$0/bin/mpitrace"; chmod +x "$0/bin/mpitrace"`},
		{name: "few descriptors", limit: "--nofile=50"},
		{name: "little memory", limit: "--data=120000000"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			in, job := install(t, withSpool), singleton(t)
			mpitest.Command("sh", "-ec", c.damage, in.prefix, in.spool, filepath.Join(in.home, "mpitrace.conf")).OK(t)
			if c.limit != "" {
				job = job.Under("prlimit", c.limit)
			}
			wantOnly(t, in.preloaded(job).Run(t), roundsOfOne)
			if traces := in.traces("*"); len(traces) != c.recorded {
				t.Errorf("the spool has %q, want %d traces", traces, c.recorded)
			}
			if c.doctor != "" {
				in.preloaded(mpitest.Command(in.path("bin/mpitrace"), "doctor")).Run(t).WantOutput(t, c.doctor)
			}
		})
	}
}

func TestAFullSpoolDoesNotReachTheJob(t *testing.T) {
	t.Parallel()
	mpitest.NeedRoot(t)
	in := install(t, withSpool)
	const fill = `mount -t tmpfs -o size=64k,mode=3773 spool "$0" && head -c 64k /dev/zero >"$0/ballast" && exec "$@"`
	wantOnly(t, in.preloaded(singleton(t).Under("unshare", "--mount", "sh", "-c", fill, in.spool)).Run(t), roundsOfOne)
}

func TestAJobThatIsRecordedInPartIsSilent(t *testing.T) {
	t.Parallel()
	in, lib := install(t, withSpool), mpitest.OpenMPI4
	app := lib.Compile(t, rounds)
	wantOnly(t, in.preloaded(lib.Mpirun(t, 1, app, "10", ":", "-n", "1", "env", "-u", "LD_PRELOAD", app, "10")).Run(t), roundsOfTwo)
}
