// Package attach tests "mpitrace attach" on real jobs that were started without mpitrace.
package attach

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"mpitrace/internal/test/mpitest"
)

const program = "testdata/programs/unwatched.c"

// lineOf returns "unwatched.c:12" for the line that ends in a comment.
func lineOf(t *testing.T, comment string) string {
	text, err := os.ReadFile(mpitest.Path(program))
	mpitest.Must(t, err)
	before, _, _ := strings.Cut(string(text), "; // "+comment+"\n")
	return fmt.Sprint("unwatched.c:", strings.Count(before, "\n")+1)
}

func start(t *testing.T, job mpitest.Cmd) *mpitest.Process {
	p := job.Within(2 * time.Minute).Start(t)
	p.WaitFor(t, "ready")
	return p
}

func local(t *testing.T, lib *mpitest.Library, ranks int, mode string) *mpitest.Process {
	return start(t, lib.Mpirun(t, ranks, lib.Compile(t, program), mode))
}

func attach(t *testing.T, pid int) mpitest.Cmd {
	return mpitest.Mpitrace(t, "attach", "--json", strconv.Itoa(pid))
}

func wantGoodEnd(t *testing.T, job *mpitest.Process) {
	t.Helper()
	mpitest.Must(t, os.WriteFile(filepath.Join(job.Dir, "stop"), nil, 0o644))
	job.Wait(t).WantStatus(t, 0).WantOutput(t, "done")
}

func wantAbsent(t *testing.T, r *mpitest.Report, ranks, hosts int) {
	t.Helper()
	if r.Ranks != ranks || !strings.Contains(r.JSON, fmt.Sprintf(`"hosts":%d,`, hosts)) || !strings.Contains(r.JSON, `"partial":false`) {
		t.Errorf("want all %d ranks on %d hosts in %s", ranks, hosts, r.JSON)
	}
	r.WantOutcome(t, "running").WantFirst(t, "rank-outside-mpi").WantCulprits(t, 1).WantText(t, lineOf(t, "absent"), "MPI_Barrier", "probably")
}

func TestAllRanksReceive(t *testing.T) {
	t.Parallel()
	run := attach(t, local(t, mpitest.MPICH5, 2, "receives").PID()).Run(t)
	run.Report(t).WantFirst(t, "deadlock").WantText(t, lineOf(t, "receives"), "probably")
	if again := mpitest.Mpitrace(t, "analyze", "--json", "attach.trace").In(run.Dir).Run(t); again.Stdout != run.Stdout || again.Status != run.Status {
		t.Errorf("attach gave %v\nand analyze %v", run, again)
	}
}

func TestOneRankInAnotherCollectiveBesideAHealthyJob(t *testing.T) {
	t.Parallel()
	hung, healthy := local(t, mpitest.OpenMPI4, 3, "mismatch"), local(t, mpitest.OpenMPI4, 2, "ring")
	first, second := attach(t, hung.PID()).Start(t), attach(t, healthy.PID()).Start(t)
	first.Wait(t).Report(t).WantFirst(t, "collective-mismatch").WantCulprits(t, 1).WantText(t, lineOf(t, "mismatch"))
	if r := second.Wait(t).Report(t).WantOutcome(t, "running"); r.Ranks != 2 || len(r.Findings) > 0 || !strings.Contains(r.JSON, `"advancing"`) {
		t.Errorf("want 2 ranks that advance in %v", r)
	}
	wantGoodEnd(t, healthy)
}

func TestKilledAtRandomMoments(t *testing.T) {
	t.Parallel()
	job, random := local(t, mpitest.OpenMPI5, 2, "absent"), rand.New(rand.NewPCG(1, 2))
	for range 12 {
		p := attach(t, job.PID()).Start(t)
		time.Sleep(time.Duration(random.IntN(600)) * time.Millisecond)
		p.Signal(t, syscall.SIGKILL)
		p.Wait(t)
		mpitest.Eventually(t, time.Minute, "its children to end", func() bool { return len(p.PIDs()) == 0 })
	}
	wantGoodEnd(t, job)
}

func TestRanksThatMayNotBeTraced(t *testing.T) {
	t.Parallel()
	lib := mpitest.OpenMPI4
	job := start(t, lib.Mpirun(t, 2, lib.Compile(t, program), "hidden").Unprivileged())
	r := attach(t, job.PID()).Unprivileged().OK(t).WantOutput(t, "ptrace is denied", `"unseen"`, `"running"`).Report(t)
	if r.Ranks != 2 || len(r.Findings) > 0 {
		t.Errorf("want 2 ranks and no finding in %v", r)
	}
	if os.Geteuid() == 0 {
		attach(t, job.PID()).Run(t).WantStatus(t, 2).WantOutput(t, "belongs to nobody")
	}
	wantGoodEnd(t, job)
}

func TestPidsThatNameNoJob(t *testing.T) {
	t.Parallel()
	attach(t, mpitest.Command("true").OK(t).PID()).Run(t).WantStatus(t, 2).WantOutput(t, "there is no process")
	attach(t, mpitest.Command("sleep", "60").Start(t).PID()).Run(t).WantStatus(t, 2).WantOutput(t, "is no MPI launcher")
	mpitest.Mpitrace(t, "attach", "mpirun").Run(t).WantStatus(t, 2).WantOutput(t, "is no pid")

	both := mpitest.MPICH5.Mpirun(t, 1, "sh", "-c", "echo up; exec sleep 60").Under("sh", "-c", `"$@" & "$@"`, "sh").Start(t)
	both.WaitFor(t, "up\nup")
	attach(t, both.PID()).Run(t).WantStatus(t, 2).WantOutput(t, "several launchers")
}

func TestHostsBehindARemoteShell(t *testing.T) {
	lab := mpitest.NewLab(t, 3, 1)
	for _, lib := range []*mpitest.Library{mpitest.OpenMPI4, mpitest.OpenMPI5, mpitest.MPICH5, mpitest.IntelMPI} {
		t.Run(lib.Name, func(t *testing.T) {
			t.Parallel()
			// These jobs share hosts, and the launcher's has no rank.
			job := start(t, lab.Mpirun(t, lib, 2, lib.Compile(t, program), "absent").With("LAB_HOSTS=h2,h3"))
			wantAbsent(t, lab.Exec("h1", attach(t, job.PID()).Args...).OK(t).Report(t), 2, 2)
		})
	}
}

func TestDeadPath(t *testing.T) {
	t.Parallel()
	lab, lib := mpitest.NewLab(t, 2, 2), mpitest.OpenMPI4
	job := start(t, lab.Mpirun(t, lib, 2, lib.Compile(t, program), "bulk").With("LAB_IFACES=eth1"))
	lab.Fault(t, "partition", "h2", 1)
	lab.Exec("h1", attach(t, job.PID()).Args...).Run(t).Report(t).WantFirst(t, "network-stall").WantText(t, "h2")
}

func TestAHostThatCannotBeReached(t *testing.T) {
	t.Parallel()
	lab, lib := mpitest.NewLab(t, 2, 1), mpitest.OpenMPI4
	shell := filepath.Join(mpitest.Dir(t), "rsh")
	write := func(script string) {
		mpitest.Must(t, os.WriteFile(shell+".new", []byte("#!/bin/sh\n"+script+"\n"), 0o755))
		mpitest.Must(t, os.Rename(shell+".new", shell))
	}
	write(fmt.Sprintf(`exec %s -p %s agent "$@"`, mpitest.Path("scripts/lab.sh"), lab.Prefix))
	job := start(t, lab.Mpirun(t, lib, 2, "--mca", "plm_rsh_agent", shell, lib.Compile(t, program), "absent"))
	write("echo Permission denied >&2; exit 255")
	lab.Exec("h1", attach(t, job.PID()).Args...).OK(t).WantOutput(t, "h2 could not be reached: Permission denied", `"missing_ranks":[1]`)
}

func TestSlurm(t *testing.T) {
	t.Parallel()
	slurm := mpitest.NewSlurm(t)
	job := start(t, slurm.Srun(mpitest.OpenMPI4.Compile(t, program), "absent"))
	id := strings.TrimSpace(slurm.Command("squeue", "-h", "-o", "%A").OK(t).Stdout)
	wantAbsent(t, slurm.Command("mpitrace", "attach", "--json", "--slurm", id).OK(t).Report(t), 3, 2)
	wantAbsent(t, slurm.Command(attach(t, job.PID()).Args...).OK(t).Report(t), 3, 2)
	slurm.Command("mpitrace", "attach", "--slurm", "999").Run(t).WantStatus(t, 2).WantOutput(t, "Invalid job id")
	wantGoodEnd(t, job)

	job = start(t, slurm.Command("salloc", "-N", "2", "-n", "3", "mpirun.openmpi", "-n", "3", "--bind-to", "none", mpitest.OpenMPI4.Compile(t, program), "absent"))
	wantAbsent(t, slurm.Command(attach(t, job.PID()).Args...).OK(t).Report(t), 3, 2)
	wantGoodEnd(t, job)
}

func TestTheJobOfOneRank(t *testing.T) {
	t.Parallel()
	job := local(t, mpitest.MPICH4, 2, "absent")
	pids := job.PIDs()
	rank := slices.IndexFunc(pids, func(pid int) bool {
		name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid))
		return string(name) == "unwatched\n"
	})
	wantAbsent(t, attach(t, pids[rank]).OK(t).Report(t), 2, 1)
	wantGoodEnd(t, job)
}
