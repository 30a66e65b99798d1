package spool

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"mpitrace/internal/test/mpitest"
	"mpitrace/trace"
)

func TestWhoReadsWhat(t *testing.T) {
	s := newSite(t)
	traces := []string{
		s.record(t, alice, "private"), s.record(t, alice, "private-killed", "unsealed"),
		s.record(t, alice, "shared", "shared"), s.record(t, alice, "shared-killed", "shared", "unsealed"),
	}
	s.wantWalk(t, staff,
		"61001 61001/private.1/job.trace summary", "61001 61001/private-killed.1/job.trace.parts summary",
		"61001 61001/shared.1/job.trace summary trace", "61001 61001/shared-killed.1/job.trace.parts summary trace")
	s.wantWalk(t, bob, "closed")
	for _, path := range traces {
		s.act(t, alice, "output", filepath.Dir(path)).WantOutput(t, secret)
		if run := s.act(t, staff, "output", path); strings.Contains(run.Output(), secret) || (run.Status == 0) != strings.Contains(path, "/shared") {
			t.Errorf("the group got %v", run)
		}
	}
	staff.sh(t, s.spool, `cat "$1"`, traces[2]+".output").WantOutput(t, "Permission denied")
	bob.sh(t, s.spool, `cat "$1"`, traces[2]+".summary").WantOutput(t, "Permission denied")
	for _, other := range []user{bob, staff} {
		for _, script := range []string{
			`mv 61001 taken`, `mv 61001/shared.1 taken`, `mkdir 61001/forged.1`, `rm -f "$1"`, `echo >>"$1"`, `echo >>"$1.summary"`,
			`touch 61001/shared-killed.1/job.trace.parts/forged`,
		} {
			if run := other.sh(t, s.spool, script, traces[2]); run.Status == 0 {
				t.Errorf("user %v could %s", other, script)
			}
		}
	}
}

func TestATakenNameGetsNothing(t *testing.T) {
	s, bait := newSite(t), mpitest.Dir(t)
	bob.sh(t, s.spool, `umask 0; mkdir -p 61001/a.1/job.trace.parts; ln -s "$1" 61001.1; mkfifo 61001.2; mkdir -m 755 61001.3`, bait).WantStatus(t, 0)
	if path := s.record(t, alice, "a"); path != s.spool+"/61001.4/a.1/job.trace" || ownerOf(t, path) != alice {
		t.Errorf("the trace is %s", path)
	}
	if got := mpitest.Command("find", s.spool+"/61001", s.spool+"/61001.3", bait, "-user", alice.String()).OK(t).Stdout; got != "" {
		t.Errorf("Bob got %s", got)
	}
	mpitest.Must(t, os.Chown(s.spool, int(bob), supportGroup))
	s.act(t, alice, "record", "b").WantStatus(t, 1).WantOutput(t, "belongs to 61002")
}

// Root makes the hard links and moves, as a kernel without fs.protected_hardlinks or a careless mode would let Bob.
func TestLinksLeadNeitherTheWalkNorPruningAstray(t *testing.T) {
	s := newSite(t)
	hers, his := s.record(t, alice, "hers", "shared"), filepath.Dir(s.record(t, bob, "his", "large"))
	bob.sh(t, s.spool, `umask 027; ln -s "$1" 61002/link.1; ln -s ../61001 61002/up.1; mkdir 61002/0.1 61002/moved.1
		mkfifo 61002/0.1/fifo.trace; ln -s "$1/job.trace" 61002/0.1/link.trace; mkdir 61001.1; chmod 750 61001.1
		cp 61002/his.1/job.trace.summary 61001.1/forged.trace.summary`, filepath.Dir(hers)).WantStatus(t, 0)
	mpitest.Command("sh", "-ec", `ln "$0" 61002/0.1/hard.trace; ln "$0.summary" 0.trace.summary
		install -d -o 61001 61002/moved.1/thesis; install -o 61001 /dev/null 61002/moved.1/thesis/chapter`, hers).In(s.spool).OK(t)
	s.wantWalk(t, staff,
		"61001 61001/hers.1/job.trace summary trace", "61002 61002/his.1/job.trace summary", "61002 61002/his.1/job.1.trace",
		"61002 61001.1/forged.trace.summary summary", "0.trace.summary foreign", "61002/link.1 foreign", "61002/up.1 foreign",
		"61002/0.1/fifo.trace foreign", "61002/0.1/link.trace foreign", "61002/0.1/hard.trace foreign", "61002/moved.1/thesis foreign")

	bob.sh(t, s.spool, `touch 61002/0.1/job.trace 61002/moved.1/job.trace`).WantStatus(t, 0) // or pruning would not enter
	mpitest.Command("sh", "-ec", `find 61002 -user 61002 -exec touch -h -d '9 days ago' {} +`).In(s.spool).OK(t)
	prune(t, s, "0", "1w").WantOutput(t, "left alone", "61002/link.1", "moved.1/thesis", "61001.1")
	if exists(his) || exists(s.spool+"/61002/0.1") || !exists(hers) || !exists(hers+".summary") || !exists(s.spool+"/61002/moved.1/thesis/chapter") {
		t.Errorf("pruning left %v", mpitest.Command("find", s.spool).Run(t))
	}
}

func prune(t *testing.T, s site, size, age string, flags ...string) *mpitest.Result {
	t.Helper()
	return mpitest.Mpitrace(t, "prune", "--spool-size", size, "--spool-age", age, s.spool).Arg(flags...).OK(t)
}

func TestOneUserCannotEvictAnother(t *testing.T) {
	s := newSite(t)
	hers := s.record(t, alice, "oldest", "large")
	var his []string
	for n := range 4 {
		his = append(his, s.record(t, bob, fmt.Sprint("sealed", n), "large"))
	}
	staff.as(t, mpitest.Mpitrace(t, "prune", "--spool-size=64k", s.spool)).OK(t).WantOutput(t, "freed 0 B")
	if prune(t, s, "4m", "0", "--dry-run").WantOutput(t, "would free 2"); !exists(his[0]) {
		t.Error("a trace went in a dry run, or at the word of another user")
	}
	prune(t, s, "4m", "0")
	if !exists(hers) || exists(his[1]) || !exists(his[1]+".summary") || !exists(his[2]) {
		t.Errorf("pruning left %v", mpitest.Command("find", s.spool).Run(t))
	}

	for n := range 5 {
		his = append(his, s.record(t, bob, fmt.Sprint("running", n), "large", "unsealed"))
	}
	prune(t, s, "4m", "0").WantOutput(t, "over the limit")
	if !exists(hers) || exists(his[3]) || !exists(his[4]+".parts") {
		t.Errorf("with jobs that seem to run, pruning left %v", mpitest.Command("find", s.spool).Run(t))
	}
	if alice.as(t, mpitest.Mpitrace(t, "prune", "--spool-size=512k", s.spool)).OK(t); exists(hers) {
		t.Error("a user who cannot list the spool could not prune her own")
	}
}

// install copies the product, with a site's file.
func install(t *testing.T, conf string) (prefix string) {
	prefix = mpitest.Dir(t)
	mpitest.Command("sh", "-ec", `umask 022; cp -r "$0/bin" "$0/lib" .; mkdir etc; printf %s "$1" >etc/mpitrace.conf`, mpitest.Prefix(t), conf).In(prefix).OK(t)
	return prefix
}

func TestSiteModeAsAUser(t *testing.T) {
	s, lib := newSite(t), mpitest.MPICH4
	prefix := install(t, "spool = "+s.spool+"\nspool-age = 1w\nshare = trace\n")
	mpitrace := filepath.Join(prefix, "bin/mpitrace")
	bob.sh(t, s.spool, `mkdir 61001`).WantStatus(t, 0)
	expired := filepath.Dir(s.record(t, alice, "expired"))
	mpitest.Command("find", expired, "-exec", "touch", "-d", "9 days ago", "{}", "+").OK(t)

	// Its output goes to a file, so that it is kept.
	app := lib.Compile(t, "testdata/cases/send_past_eager.c")
	job := alice.as(t, lib.Mpirun(t, 2, "sh", "-c", `exec "$0" >>out 2>&1`, app).
		Under("env", "LD_PRELOAD="+filepath.Join(prefix, "lib/mpitrace/libmpitrace-preload.so"))).Within(3 * time.Minute).Start(t)
	var path string
	mpitest.Eventually(t, time.Minute, "the summary of the running job", func() bool {
		found, _ := filepath.Glob(s.spool + "/61001.1/job.*/job.trace.summary")
		path = strings.TrimSuffix(strings.Join(found, ""), ".summary")
		return path != ""
	})
	mpitest.Eventually(t, time.Minute, "the job to prune its user's", func() bool { return !exists(expired) })
	mpitest.Eventually(t, time.Minute, "both ranks to be in MPI", func() bool {
		running, err := trace.OpenSaved(path + ".parts")
		if err != nil {
			return false
		}
		defer running.Close()
		return len(running.Jobs) == 1 && len(running.Jobs[0].Hosts) == 1 && len(running.Jobs[0].Hosts[0].Ranks) == 2
	})
	alice.sh(t, job.Dir, `echo "$1" >>out`, secret).WantStatus(t, 0)
	for _, pid := range job.PIDs() {
		if program, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid)); program == app {
			_ = syscall.Kill(pid, syscall.SIGKILL) // the launcher may have been faster
		}
	}
	job.Wait(t)
	mpitest.Eventually(t, time.Minute, "the trace to be sealed", func() bool { return exists(path) && !exists(path+".parts") })

	s.wantWalk(t, staff, "61001 "+strings.TrimPrefix(path, s.spool+"/")+" summary trace", "closed")
	alice.as(t, mpitest.Command(mpitrace, "analyze", path)).Run(t).WantOutput(t, secret)
	if run := staff.as(t, mpitest.Command(mpitrace, "analyze", path)).Run(t); run.Status == 2 || strings.Contains(run.Output(), secret) {
		t.Errorf("the group got %v", run)
	}
	mpitest.Command(mpitrace, "prune").OK(t).WantOutput(t, "in 1 job")
	mpitest.Must(t, os.WriteFile(prefix+"/etc/mpitrace.conf", []byte("spool = "+s.spool+"\nspool-age = 6m\n"), 0o644))
	mpitest.Command(mpitrace, "prune").Run(t).WantStatus(t, 2).WantOutput(t, "nothing is pruned", "mpitrace.conf:2")
}
