package misuse_test

import (
	"testing"
	"time"

	"mpitrace/analyze/report"
	"mpitrace/internal/test/storytest"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

func breakThreadRule(j *tracetest.Job, rank int, rule, place string) {
	const funneled = 2
	j.Rank(rank).Breaks(trace.Breach{Rule: rule, Call: j.Side("MPI_Recv", place), Other: j.Side("MPI_Recv", "main app.c:20"), Values: [4]int64{funneled}})
}

func TestALowThreadLevelIsOneFinding(t *testing.T) {
	job := tracetest.New(2)
	breakThreadRule(job, 0, "call-off-main-thread", "work app.c:7")
	breakThreadRule(job, 0, "call-off-main-thread", "work app.c:8")
	breakThreadRule(job, 1, "call-off-main-thread", "work app.c:9")
	f := storytest.WantKinds(t, storytest.Played(t, job), "thread-misuse")
	if storytest.WantBlame(t, f, []int32{0, 1}, "off the main thread", "MPI_THREAD_FUNNELED", "app.c:7", "app.c:20"); f.Severity != report.Warning {
		t.Errorf("got %+v", f)
	}
}

func TestCallsAtOnceAreAnErrorAndExplainLostMessages(t *testing.T) {
	job := tracetest.New(2)
	job.Rank(0).Send(1, 0, 8)
	breakThreadRule(job, 1, "call-off-main-thread", "work app.c:7")
	breakThreadRule(job, 1, "threads-at-once", "work app.c:7")
	f := storytest.WantKinds(t, storytest.Played(t, job), "thread-misuse")
	if storytest.WantBlame(t, f, []int32{1}, "overlapped the call of another thread", "app.c:7", "app.c:20"); f.Severity != report.Error {
		t.Errorf("got %+v", f)
	}
}

func TestAThreadOfTheLibraryBreaksNoRule(t *testing.T) {
	const library = "/opt/mpi/lib/libmpi.so.40"
	job := tracetest.New(2)
	breakThreadRule(job, 1, "call-off-main-thread", "progress in "+library)
	breakThreadRule(job, 1, "threads-at-once", "progress in "+library)
	storytest.WantKinds(t, storytest.Played(t, job))
}

func TestCallsAtOnceAreTheCauseOfAHangOrACrash(t *testing.T) {
	atOnce := func() *tracetest.Job {
		job := tracetest.New(2)
		storytest.InBarrier(job, 0)
		job.Rank(1).Recv(0, 0, 8).At("main app.c:20").Hang()
		job.Rank(1).NewThread().Recv(0, 1, 8).At("work app.c:7").Hang()
		breakThreadRule(job, 1, "threads-at-once", "work app.c:7")
		return job
	}
	storytest.WantBlame(t, storytest.WantKinds(t, storytest.ReportOn(t, atOnce().Build(t)), "thread-misuse"), []int32{1})

	job := atOnce()
	job.Quiet = time.Millisecond
	job.Rank(1).Kill("SIGABRT")
	storytest.WantBlame(t, storytest.WantKinds(t, storytest.ReportOn(t, job.Build(t)), "thread-misuse", report.RankExited), []int32{1}, "SIGABRT")
}
