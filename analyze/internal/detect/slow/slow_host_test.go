package slow_test

import (
	"testing"
	"time"

	"mpitrace/analyze/report"
	"mpitrace/internal/test/storytest"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

const wholeRun = 10 * time.Second

// onTwoHosts tells of two ranks, each bound to the first of its host's four CPUs. Rank 1 works
// throughout, and rank 0 for the given time.
func onTwoHosts(work time.Duration, tell func(r *tracetest.Rank)) *tracetest.Job {
	job := storytest.Stepping(2, map[int]time.Duration{0: work / 20, 1: wholeRun / 20}).OnHosts(2)
	for r := range job.All {
		r.Host.Machine.CPUs, r.Host.Machine.Boot = 4, r.Host.Name
		r.Host.Load = &trace.Load{Span: wholeRun, Allowed: "0-3", Idle: []int{0, 100, 100, 100}}
		r.Process = trace.Process{CPUs: "0", CPUTime: wholeRun}
		r.Usage = &trace.Usage{At: 1 << 50, Age: wholeRun, Threads: 1, CPUs: "0", CPUTime: wholeRun}
	}
	tell(job.Rank(1))
	job.Rank(0).Setup = job.Rank(1).Setup
	return job
}

func halfStarved(r *tracetest.Rank) {
	r.Process.CPUTime, r.Process.RunDelay = wholeRun/2, wholeRun/2
	r.Usage.CPUTime, r.Usage.RunDelay = wholeRun/2, wholeRun/2
}

func throttled(r *tracetest.Rank, periods int64) {
	const period = 100 * time.Millisecond
	r.Usage.Quota = &trace.CPUQuota{Limit: period / 2, Period: period, Ranks: 1, Span: wholeRun, Exhausted: periods, Throttled: time.Duration(periods) * period / 2}
}

func swapping(r *tracetest.Rank, swapIns int64) {
	r.Usage.Swapped, r.Usage.SwapFaults, r.Usage.Paging, r.Host.Load.SwapIns = 1<<30, 50000, wholeRun/2, swapIns
}

func threads(r *tracetest.Rank, n int, cpus string, cores int) {
	halfStarved(r)
	r.Process.CPUs, r.Usage.CPUs, r.Usage.Threads = cpus, cpus, n
	r.Usage.CPUTime, r.Usage.RunDelay = time.Duration(cores)*wholeRun, time.Duration(n-cores)*wholeRun
}

func TestAHostThatIsSlowAtTheSameWork(t *testing.T) {
	for name, c := range map[string]struct {
		tell    func(*tracetest.Rank)
		kind    report.Kind
		phrases []string
	}{
		"throttled": {func(r *tracetest.Rank) { halfStarved(r); throttled(r, 100) }, report.HostIsSlow, []string{"CPU quota throttles rank 1", "ran out 100 times"}},
		"swapping":  {func(r *tracetest.Rank) { swapping(r, 60000) }, report.HostIsSlow, []string{"swapping slows rank 1", "1 GiB more memory"}},
		"stolen":    {func(r *tracetest.Rank) { r.Host.Load.Stolen = []int{50} }, report.HostIsSlow, []string{"hypervisor"}},
		"the user's other job": {
			func(r *tracetest.Rank) { halfStarved(r); r.Host.Load.Rivals = []trace.Rival{{PID: 77, Program: "lmp"}} },
			report.CPUOversubscribed, []string{"your lmp (pid 77)", "3 cores of", "--bind-to none"},
		},
		"another user's": {
			func(r *tracetest.Rank) { halfStarved(r); throttled(r, 2); r.Host.Load.Strangers = true },
			report.CPUOversubscribed, []string{"another user's process", "--exclusive"},
		},
		"threads bound to one core": {
			func(r *tracetest.Rank) { threads(r, 2, "0", 1) },
			report.CPUOversubscribed, []string{"2 busy threads on 1 core, CPU 0", "other cores idle", "--map-by slot:PE=2"},
		},
		"threads confined by OpenMP": {
			func(r *tracetest.Rank) {
				threads(r, 2, "0", 1)
				r.Setup.Settings = map[string]string{"OMP_PROC_BIND": "master"}
			},
			report.CPUOversubscribed, []string{"OMP_PROC_BIND=master confines", "-x OMP_PROC_BIND=spread"},
		},
		"a cpuset of one core": {
			func(r *tracetest.Rank) { threads(r, 2, "0", 1); r.Host.Load.Allowed = "0" },
			report.CPUOversubscribed, []string{"cpuset has only CPU 0", "--cpus-per-task=2"},
		},
		"more threads than cores": {
			func(r *tracetest.Rank) { threads(r, 8, "0-3", 4); r.Host.Load.Idle = nil },
			report.CPUOversubscribed, []string{"8 busy threads on 4 cores", "-x OPENBLAS_NUM_THREADS=4"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			job := onTwoHosts(wholeRun/2, c.tell)
			f := storytest.WantKinds(t, storytest.Played(t, job), c.kind)
			storytest.WantBlame(t, f, []int32{1}, append(c.phrases, job.Rank(1).Host.Name)...)
			storytest.WantAbout(t, "the saving", f.SecondsSaved, wholeRun/2)
		})
	}
}

func TestHealthyHosts(t *testing.T) {
	for name, tell := range map[string]func(*tracetest.Rank){
		"a quota that seldom runs out": func(r *tracetest.Rank) { r.Process.RunDelay = wholeRun / 50; throttled(r, 4) },
		"faults on a mapped file":      func(r *tracetest.Rank) { swapping(r, 10) },
		"a short pause of the machine": func(r *tracetest.Rank) { r.Host.Load.Stolen = []int{3, 3, 3, 3} },
		"time stolen from another CPU": func(r *tracetest.Rank) { r.Host.Load.Stolen = []int{0, 60} },
		"a rival that takes little":    func(r *tracetest.Rank) { r.Host.Load.Strangers, r.Process.RunDelay = true, wholeRun/20 },
		"a core for each thread":       func(r *tracetest.Rank) { r.Usage.Threads, r.Usage.CPUs, r.Usage.CPUTime = 4, "0-3", 4*wholeRun },
		"a helper with little to do":   func(r *tracetest.Rank) { r.Usage.Threads, r.Usage.RunDelay = 2, wholeRun/8 },
	} {
		t.Run(name, func(t *testing.T) { storytest.WantKinds(t, storytest.Played(t, onTwoHosts(wholeRun, tell))) })
	}
}
