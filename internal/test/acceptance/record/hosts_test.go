package record

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"mpitrace/analyze"
	"mpitrace/internal/test/mpitest"
	"mpitrace/trace"
)

var acrossHosts = []*mpitest.Library{mpitest.OpenMPI4, mpitest.OpenMPI5, mpitest.MPICH5, mpitest.IntelMPI}

func TestThreeHostsGiveOneWholeTrace(t *testing.T) {
	t.Parallel()
	lab := mpitest.NewLab(t, 3, 1)
	for _, lib := range acrossHosts {
		t.Run(lib.Name, func(t *testing.T) {
			run := lab.Mpirun(t, lib, 3, lib.Compile(t, rounds), "10").Traced(t).OK(t).WantOutput(t, "3 ranks on 3 hosts")
			wantRounds(t, run.Analyze(t), 3, 10)
			wantFiles(t, run.Dir, "run.trace")
		})
	}
}

func TestMonotonicClockFarOff(t *testing.T) {
	t.Parallel()
	lab, lib := mpitest.NewLab(t, 2, 1), mpitest.OpenMPI4
	lab.Do(t, "skew", "h2", "1000")
	run := lab.Mpirun(t, lib, 2, lib.Compile(t, rounds), "200").Traced(t).OK(t)
	wantRounds(t, run.Analyze(t), 2, 200)
	recorded, err := trace.Open(run.Trace())
	mpitest.Must(t, err)
	defer recorded.Close()
	job := recorded.Jobs[0]
	clocks := analyze.Align(job)
	var enter, exit [2][]time.Duration
	for rank := range int32(2) {
		host, cursor := job.Host(rank), job.Events(rank)
		for batch := cursor.Next(); batch != nil; batch = cursor.Next() {
			for _, event := range batch.Events {
				if event.Call.Func.String() == "MPI_Allreduce" {
					enter[rank], exit[rank] = append(enter[rank], clocks.Since(host, event.Enter)), append(exit[rank], clocks.Since(host, event.Exit))
				}
			}
		}
	}
	for i := range 200 {
		if entered, left := max(enter[0][i], enter[1][i]), min(exit[0][i], exit[1][i]); left < entered || left > run.Elapsed {
			t.Fatalf("sum %d has its last term at %v, and is known at %v", i, entered, left)
		}
	}
	stalled := lab.Mpirun(t, lib, 3, lib.Compile(t, stuck)).Traced(t, "--stall-after", "2s", "--kill-on-stall").Run(t)
	wantStuckBroadcast(t, stalled.WantStatus(t, 124).Analyze(t))
}

func TestExecAcrossHosts(t *testing.T) {
	t.Parallel()
	lab := mpitest.NewLab(t, 3, 1)
	dir := mpitest.Dir(t)
	for i, lib := range acrossHosts {
		t.Run(lib.Name, func(t *testing.T) {
			ranks := mpitest.Mpitrace(t, "exec", "--", lib.Compile(t, rounds), "10").Args
			run := lab.Mpirun(t, lib, 3, ranks...).In(dir).OK(t).WantOutput(t, "3 ranks on 3 hosts")
			wantRounds(t, run.Analyze(t), 3, 10)
			if i > 0 {
				run.WantOutput(t, "the earlier run.trace is now")
			}
		})
	}
	wantFiles(t, dir, "run.1.trace", "run.2.trace", "run.3.trace", "run.trace")
}

func TestExecKillsOnStall(t *testing.T) {
	t.Parallel()
	onBoth(t, func(t *testing.T, lib *mpitest.Library) {
		ranks := mpitest.Mpitrace(t, "exec").Arg(killOnStall...).Arg("--", lib.Compile(t, stuck)).Args
		run := lib.Mpirun(t, 3, ranks...).Run(t).WantOutput(t, "150 MiB", "ending the job")
		// Hydra may kill a rank that has yet to exit, and then reports that.
		if run.Status == 0 || lib == mpitest.OpenMPI4 && run.Status != 124 {
			t.Errorf("want the status of a stall: %v", run)
		}
		wantNothingLeft(t, run.Process)
		wantStuckBroadcast(t, run.Analyze(t))
	})
}

func TestUsersOwnPreloadAndPrefixAreKept(t *testing.T) {
	t.Parallel()
	lab := mpitest.NewLab(t, 2, 1)
	const tool = "libm.so.6"
	for _, c := range []struct {
		lib       *mpitest.Library
		args, env []string
	}{
		{mpitest.OpenMPI4, []string{"-x", "LD_PRELOAD=" + tool, "-x", "NOTE=kept"}, nil},
		{mpitest.OpenMPI4, []string{"-x", "LD_PRELOAD"}, []string{"LD_PRELOAD=" + tool, "OMPI_MCA_orte_fork_agent=/usr/bin/env NOTE=kept"}},
		{mpitest.OpenMPI4, []string{"--mca", "orte_fork_agent", "/usr/bin/env NOTE=kept", "env", "LD_PRELOAD=" + tool}, nil},
		{mpitest.OpenMPI5, []string{"-x", "LD_PRELOAD=" + tool}, []string{"PRTE_MCA_odls_base_exec_agent=/usr/bin/env NOTE=kept"}},
		{mpitest.MPICH5, []string{"-genv", "LD_PRELOAD", tool}, []string{"NOTE=kept"}},
	} {
		run := lab.Mpirun(t, c.lib, 2, c.args...).Arg(c.lib.Compile(t, programs+"preloads.c")).With(c.env...).Traced(t).OK(t)
		run.WantOutput(t, "2 ranks on 2 hosts")
		want := regexp.MustCompile(`(?m)^preload=[^:]*/libmpitrace-preload.so:` + tool + ` note=kept$`)
		if len(want.FindAllString(run.Stdout, -1)) != 2 {
			t.Errorf("want both ranks to print %v: %v", want, run)
		}
	}
}

func TestPathsWithSpaces(t *testing.T) {
	t.Parallel()
	lab := mpitest.NewLab(t, 2, 1)
	home := mpitest.Dir(t)
	prefix, work := filepath.Join(home, "my tools: 1"), filepath.Join(home, `it's $here, "50%"`)
	mpitest.Command("cp", "-r", mpitest.Prefix(t), prefix).OK(t)
	mpitest.Must(t, os.Mkdir(work, 0o755))
	wrapper := script(t, `exec "$TOOLS/bin/mpitrace" -o "$WORK/run.trace" -- "$@"`)
	for _, lib := range []*mpitest.Library{mpitest.OpenMPI4, mpitest.OpenMPI5, mpitest.MPICH5} {
		lab.Mpirun(t, lib, 2, lib.Compile(t, rounds), "10").Under(wrapper).With("TOOLS="+prefix, "WORK="+work, "XDG_CACHE_HOME="+home).OK(t)
		wantRounds(t, mpitest.Analyze(t, filepath.Join(work, "run.trace")), 2, 10)
	}
}

func TestMergeJoinsPartsFromLocalDisks(t *testing.T) {
	t.Parallel()
	lab, lib := mpitest.NewLab(t, 3, 1), mpitest.OpenMPI4
	// Each host of a lab has a /dev/shm of its own.
	run := lab.Mpirun(t, lib, 3, lib.Compile(t, rounds), "10").Traced(t, "--parts-dir", "/dev/shm/local").OK(t)
	run.WantOutput(t, "ranks 1-2", "mpitrace merge -o run.trace")
	if partial := run.Analyze(t); partial.Find("rank-exited", "rank-outside-mpi", "deadlock") != nil {
		t.Errorf("ranks that are missing are blamed: %v", partial)
	}
	mpitest.Must(t, os.Mkdir(filepath.Join(run.Dir, "gathered"), 0o755))
	for _, host := range []string{"h1", "h2", "h3"} {
		lab.Exec(host, "cp", "-r", "/dev/shm/local", "gathered/"+host).In(run.Dir).OK(t)
	}
	mpitest.Mpitrace(t, "merge", "-o", "whole.trace", "gathered").In(run.Dir).OK(t).WantOutput(t, "3 ranks on 3 hosts")
	wantRounds(t, mpitest.Analyze(t, filepath.Join(run.Dir, "whole.trace")), 3, 10)
	mpitest.Mpitrace(t, "merge", "-o", "run.trace", "run.trace", "gathered/h2", "gathered/h3").In(run.Dir).OK(t)
	wantRounds(t, run.Analyze(t), 3, 10)
	mpitest.Mpitrace(t, "merge", "-o", "run.trace", "absent").In(run.Dir).Run(t).WantStatus(t, 2).WantOutput(t, "absent")
	wantFiles(t, run.Dir, "gathered", "run.trace", "run.trace.parts", "whole.trace")
}

func TestKillOnStallWithAHostCutOff(t *testing.T) {
	t.Parallel()
	lab, lib := mpitest.NewLab(t, 2, 1), mpitest.OpenMPI4
	job := lab.Mpirun(t, lib, 2, lib.Compile(t, rounds)).Traced(t, "--stall-after", "2s", "--kill-on-stall").Start(t)
	job.WaitFor(t, "running")
	lab.Fault(t, "partition", "h2", 0)
	run := job.Wait(t).WantStatus(t, 124)
	run.Analyze(t).WantOutcome(t, "hung")
}
