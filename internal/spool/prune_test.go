package spool

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

const mebibyte = 1 << 20

func sealedJob(t *testing.T, spool, name string, ago time.Duration) Job {
	job := claim(t, spool, name)
	must(t, os.Remove(job.Parts()))
	write(t, job.Trace(), mebibyte)
	must(t, job.WriteSummary([]byte("summary")))
	age(t, job.folder, ago)
	return job
}

func unsealedJob(t *testing.T, spool, name string, ago time.Duration) Job {
	job := claim(t, spool, name)
	write(t, job.Parts()+"/j.h.0123456789abcdef/pulse", mebibyte)
	must(t, job.WriteSummary([]byte("summary")))
	age(t, job.folder, ago)
	return job
}

// left tells of each job whether it is whole, a summary or gone.
func left(jobs ...Job) string {
	var states []string
	for _, job := range jobs {
		switch {
		case exists(job.Trace()) || exists(job.Parts()):
			states = append(states, "whole")
		case exists(job.folder):
			states = append(states, "summary")
		default:
			states = append(states, "gone")
		}
	}
	return strings.Join(states, " ")
}

func TestPruneByAgeAndThenBySize(t *testing.T) {
	spool := newSpool(t)
	jobs := []Job{
		sealedJob(t, spool, "expired", 40*day), unsealedJob(t, spool, "killed", 3*day), sealedJob(t, spool, "older", 2*day),
		sealedJob(t, spool, "newer", day), unsealedJob(t, spool, "running", 0),
	}
	for _, step := range []struct {
		limits Limits
		dryRun bool
		want   string
		usage  Usage
	}{
		{Limits{}, false, "whole whole whole whole whole", Usage{Jobs: 5}},
		{Limits{Size: 1, Age: 30 * day}, true, "whole whole whole whole whole", Usage{Jobs: 1, Expired: 1, Evicted: 3}},
		{Limits{Age: 30 * day}, false, "gone whole whole whole whole", Usage{Jobs: 4, Expired: 1}},
		{Limits{Size: 5 * mebibyte / 2}, false, "gone summary summary whole whole", Usage{Jobs: 4, Stripped: 2}},
		{Limits{Size: 1}, false, "gone gone gone gone whole", Usage{Jobs: 1, Evicted: 3}},
	} {
		pruned, err := Prune(spool, step.limits, time.Now(), step.dryRun)
		must(t, err)
		usage := pruned.Users[0]
		step.usage.Owner, step.usage.Running, step.usage.Size, step.usage.Freed = os.Geteuid(), 1, usage.Size, usage.Freed
		if got := left(jobs...); got != step.want || usage != step.usage || pruned.Problems != nil {
			t.Errorf("%+v left %q: %+v", step, got, pruned)
		}
	}
}

func TestForgedTimesDoNotLast(t *testing.T) {
	spool := newSpool(t)
	running, sealed := unsealedJob(t, spool, "running", -3650*day), sealedJob(t, spool, "sealed", -3650*day)
	_, err := Prune(spool, Limits{Age: day}, time.Now().Add(2*day), false)
	if must(t, err); left(running, sealed) != "gone gone" {
		t.Errorf("jobs dated ten years ahead are left %s", left(running, sealed))
	}
	now := time.Now()
	for born, want := range map[time.Duration]bool{longestRun - day: true, longestRun + day: false} {
		if touched := (storedJob{born: now.Add(-born), written: now, unsealed: true}); touched.running(now) != want {
			t.Errorf("a job that is touched %v after its start: running is not %v", born, want)
		}
	}
}

func TestPruneFollowsNoLinkAndTrustsNoSize(t *testing.T) {
	spool, outside := newSpool(t), t.TempDir()
	write(t, outside+"/a.1/precious", 0)
	job, sparse := sealedJob(t, spool, "links", 0), sealedJob(t, spool, "sparse", 0)
	must(t, os.Truncate(sparse.Trace(), 1<<30))
	must(t, os.Symlink(outside, job.folder+"/link"))
	must(t, os.Link(outside+"/a.1/precious", job.folder+"/hard"))
	must(t, syscall.Mkfifo(job.folder+"/fifo", 0o600))
	must(t, os.Symlink(outside+"/a.1", filepath.Dir(job.folder)+"/link.1"))
	must(t, os.Symlink(outside, filepath.Dir(job.folder)+".1"))
	notes := filepath.Dir(job.folder) + "/notes/todo"
	write(t, notes, 0)

	_, err := Prune(spool, Limits{Size: 10 * mebibyte}, time.Now(), false)
	if must(t, err); left(job, sparse) != "whole whole" {
		t.Errorf("holes were counted: %s", left(job, sparse))
	}
	pruned, err := Prune(spool, Limits{Size: 1}, time.Now(), false)
	if must(t, err); left(job, sparse) != "gone gone" || pruned.Strays != 3 || pruned.Failures != 0 {
		t.Errorf("%s: %+v", left(job, sparse), pruned)
	}
	if !exists(outside+"/a.1/precious") || !exists(notes) {
		t.Error("what is no job's was removed")
	}
}

func TestAFolderSwappedAfterTheSurveyIsSpared(t *testing.T) {
	spool := newSpool(t)
	old, other := sealedJob(t, spool, "old", 9*day), sealedJob(t, spool, "other", 0)
	top, err := openTop(spool, os.O_RDONLY)
	must(t, err)
	defer top.close()
	p := pruner{spool: top, now: time.Now(), holdings: map[int]*holding{}, counted: map[inode]bool{}}
	must(t, p.survey(userNames(os.Geteuid())[0]))
	must(t, os.Rename(old.folder, old.folder+"x"))
	must(t, os.Rename(other.folder, old.folder))
	must(t, os.Symlink(old.folder+"x", other.folder))
	for _, job := range p.holdings[os.Geteuid()].jobs {
		if err := job.remove(top, true); err == nil {
			t.Errorf("%s was removed", job.name)
		}
	}
	if got := left(old, Job{old.folder + "x"}); got != "whole whole" {
		t.Error(got)
	}
}

func TestJobsPruneTheirUsersFolderNowAndThen(t *testing.T) {
	spool, limits := newSpool(t), Limits{Age: day}
	first, own := sealedJob(t, spool, "first", 2*day), claim(t, spool, "own")
	own.PruneOwn(limits)
	second := sealedJob(t, spool, "second", 2*day)
	if own.PruneOwn(limits); left(first, second, own) != "gone whole whole" {
		t.Errorf("at once: %s", left(first, second, own))
	}
	age(t, filepath.Join(filepath.Dir(own.folder), prunedStamp), 2*pruneEvery)
	if own.PruneOwn(limits); left(second, own) != "gone whole" {
		t.Errorf("later: %s", left(second, own))
	}
}

func TestNobodyWithinAnEqualShareLoses(t *testing.T) {
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		p := pruner{dryRun: true, limits: Limits{Size: 1 + random.Int64N(3000)}}
		var holdings []*holding
		var held, pinned int64
		for owner := range 1 + random.IntN(6) {
			h := &holding{Usage: Usage{Owner: owner, Size: random.Int64N(5000) * int64(random.IntN(6)/5)}}
			pinned += h.Size
			for n := range random.IntN(12) {
				trace := random.Int64N(200)
				h.jobs = append(h.jobs, &storedJob{name: fmt.Sprint(n), size: trace + 4, traceSize: trace, summed: true})
				h.Size += trace + 4
			}
			holdings, held = append(holdings, h), held+h.Size
		}
		p.shrink(append([]*holding(nil), holdings...))
		var total int64
		for _, h := range holdings {
			total += h.Size
			if before := h.Size + h.Freed; h.Freed > 0 && (held <= p.limits.Size || before <= p.limits.Size/int64(len(holdings))) {
				t.Fatalf("seed %d: %+v lost under a limit of %d", seed, h.Usage, p.limits.Size)
			}
		}
		if total > p.limits.Size+pinned {
			t.Fatalf("seed %d: %d are left, with %d running, under a limit of %d", seed, total, pinned, p.limits.Size)
		}
	}
}

func TestPruneLeavesAFolderThatOnlyLooksLikeAJobs(t *testing.T) {
	spool := newSpool(t)
	results := filepath.Join(filepath.Dir(sealedJob(t, spool, "old", 40*day).folder), "results.v2")
	write(t, filepath.Join(results, "job.sh"), mebibyte)
	age(t, results, 40*day)
	pruned, err := Prune(spool, Limits{Size: 1, Age: day}, time.Now(), false)
	must(t, err)
	if !exists(filepath.Join(results, "job.sh")) || pruned.Strays != 1 || pruned.Users[0].Expired != 1 {
		t.Errorf("got %+v", pruned)
	}
}
