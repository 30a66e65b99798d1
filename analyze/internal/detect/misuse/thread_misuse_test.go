package misuse_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"mpitrace/analyze/report"
	"mpitrace/internal/test/storytest"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

func TestThreadMisuse(t *testing.T) {
	fromAWorker := func(j *tracetest.Job) {
		j.Rank(0).Send(1, 0, 8)
		j.Rank(1).NewThread().Recv(0, 0, 8).At("work app.c:7")
		j.Rank(1).Compute(time.Second)
		j.Finalize()
	}
	atOnce := func(j *tracetest.Job) {
		j.Rank(1).Recv(0, 0, 8).At("main app.c:20").Hang()
		j.Rank(1).NewThread().Recv(0, 1, 8).At("work app.c:7").Hang()
	}
	for name, c := range map[string]struct {
		level   string
		tell    func(*tracetest.Job)
		phrases []string // none if the story is lawful
	}{
		"a worker under single":     {"single", fromAWorker, []string{"did not start it", "MPI_THREAD_SINGLE", "app.c:7"}},
		"a worker under funneled":   {"funneled", fromAWorker, []string{"did not start it", "MPI_THREAD_FUNNELED", "app.c:7"}},
		"a worker under serialized": {"serialized", fromAWorker, nil},
		"a worker under multiple":   {"multiple", fromAWorker, nil},
		"a worker that polls": {"funneled", func(j *tracetest.Job) {
			j.Rank(1).NewThread().Message("MPI_Iprobe", 0, 0, 0).Hang()
		}, []string{"MPI_Iprobe"}},
		"at once under serialized": {"serialized", atOnce, []string{"at once", "MPI_THREAD_SERIALIZED", "app.c:20", "app.c:7"}},
		"at once under multiple":   {"multiple", atOnce, nil},
		"at once for as long as it takes to read the state": {"serialized", func(j *tracetest.Job) {
			j.Running, j.Quiet = true, time.Millisecond
			atOnce(j)
		}, nil},
		"a watchdog that aborts": {"funneled", func(j *tracetest.Job) {
			j.Rank(1).NewThread().Call("MPI_Abort").Hang()
		}, nil},
		"a thread of the library": {"funneled", func(j *tracetest.Job) {
			fromAWorker(j)
			j.Rank(1).Setup.Path = j.Build(t).Site(j.Site("work app.c:7")).Module
		}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			job := granted(c.level)
			c.tell(job)
			findings := storytest.ReportOn(t, job.Build(t)).Findings
			i := slices.IndexFunc(findings, func(f report.Finding) bool { return f.Kind == "thread-misuse" })
			if (i >= 0) != (c.phrases != nil) {
				t.Fatalf("got %+v", findings)
			}
			if i >= 0 {
				storytest.WantBlame(t, findings[i], []int32{1}, c.phrases...)
			}
		})
	}

	t.Run("a crash at once", func(t *testing.T) {
		job := granted("serialized")
		job.Quiet = time.Millisecond
		atOnce(job)
		job.Rank(1).Kill("SIGABRT")
		crash := storytest.WantKinds(t, storytest.ReportOn(t, job.Build(t)), report.RankExited, "thread-misuse")
		if evidence := strings.Join(report.Lines(crash.Evidence), "\n"); !strings.Contains(evidence, "perhaps the reason: two threads of rank 1") {
			t.Errorf("the crash does not point at the threads:\n%s", evidence)
		}
	})
}

func granted(level string) *tracetest.Job {
	job := tracetest.New(2)
	for r := range job.All {
		r.Edit = func(state *trace.Rank) { state.Threading = level }
	}
	return job
}
