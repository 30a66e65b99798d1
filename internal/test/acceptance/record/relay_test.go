package record

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"mpitrace/internal/test/mpitest"
)

// recorderOf returns the child of mpitrace that has a session of its own, or zero.
func recorderOf(job *mpitest.Process) int {
	children, _ := os.ReadFile(fmt.Sprintf("/proc/%[1]d/task/%[1]d/children", job.PID()))
	for word := range strings.FieldsSeq(string(children)) {
		pid, _ := strconv.Atoi(word)
		if session, _ := unix.Getsid(pid); session == pid {
			return pid
		}
	}
	return 0
}

func TestJobOutlivesItsRecorder(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(5, 6))
	for round := range 24 {
		job := mpitest.Command("sh", "-c", "echo ran; exit 5").Under(wrappers(t)[round%2]...).Start(t)
		recorder := 0
		for recorder == 0 && job.Running() {
			recorder = recorderOf(job)
		}
		time.Sleep(time.Duration(random.IntN(round*round+1)) * 40 * time.Microsecond)
		if recorder != 0 && recorder == recorderOf(job) {
			_ = syscall.Kill(recorder, []syscall.Signal{syscall.SIGKILL, syscall.SIGABRT, syscall.SIGSTOP}[round%3]) // it may have ended
		}
		if run := job.Wait(t).WantStatus(t, 5); run.Stdout != "ran\n" {
			t.Errorf("want the job to run once: %v", run)
		}
		wantNothingLeft(t, job)
	}
}

func TestSignalsArriveWithoutTheRecorder(t *testing.T) {
	t.Parallel()
	job := startSignals(t)
	recorder := recorderOf(job)
	if recorder == 0 {
		t.Fatal("there is no recorder")
	}
	mpitest.Must(t, syscall.Kill(recorder, syscall.SIGKILL))
	wantSignals(t, job, []syscall.Signal{syscall.SIGINT, syscall.SIGTERM}, func() {
		mpitest.Must(t, syscall.Kill(-job.PID(), syscall.SIGINT))
		job.Signal(t, syscall.SIGTERM)
	})
	job.Signal(t, syscall.SIGUSR2)
	job.Wait(t).WantStatus(t, 7).WantOutput(t, "the recorder ended early")
}

func TestGoVariablesAreTheJobsAlone(t *testing.T) {
	t.Parallel()
	variables := []string{"GOMEMLIMIT=4G", "GODEBUG=inittrace=1,gctrace=1", "GOMAXPROCS=9999", "GOGC=1", "GOTRACEBACK=crash"}
	for _, wrapper := range wrappers(t) {
		mpitest.Command("env").Under(wrapper...).With(variables...).OK(t).WantOutput(t, variables...)
	}
	lib := mpitest.MPICH4
	run := lib.Mpirun(t, 2, lib.Compile(t, rounds), "10").Traced(t).With(variables...).OK(t)
	run.Analyze(t).WantOutcome(t, "completed")
	report := mpitest.Mpitrace(t, "analyze", run.Trace()).With(variables...).OK(t)
	if output := run.Stderr + report.Stderr; strings.Contains(output, "init runtime") {
		t.Errorf("Go took the job's GODEBUG:\n%s", output)
	}
}

func TestRecordedUnderAddressLimits(t *testing.T) {
	t.Parallel()
	lib := mpitest.MPICH4
	for _, limits := range []string{"-v 4194304", "-v 8000000 -s 1000000", "-v 262144"} {
		caller := script(t, "ulimit "+limits+`; exec "$@"`)
		run := lib.Mpirun(t, 2, lib.Compile(t, rounds), "10").Traced(t).Under(caller).OK(t)
		run.Analyze(t).WantOutcome(t, "completed")
		mpitest.Mpitrace(t, "analyze", run.Trace()).Under(caller).OK(t)
	}
}

func TestJobKeepsEveryTaskUnderATightLimit(t *testing.T) {
	t.Parallel()
	mpitest.NeedRoot(t)
	// A user whom nothing else runs as, so that the count is exact.
	user := strconv.Itoa(1<<20 + os.Getpid())
	for _, limit := range []int{1, 12, 16, 28, 32, 36} {
		job := mpitest.Command("sh", "-c", fmt.Sprintf(
			`n=1; while [ $n -lt %d ]; do sleep 60 & all="$all $!"; n=$((n + 1)); done; [ -z "$all" ] || kill -9 $all; wait; exit 5`, limit))
		for _, wrapper := range wrappers(t) {
			job.Under(wrapper...).Under("setpriv", "--reuid", user, "prlimit", "--nproc="+strconv.Itoa(limit)).
				Run(t).WantStatus(t, 5).WantOutput(t, "untraced", "ulimit -u")
		}
	}
}

func TestTraceIsNamedForTheProcessThatTheUserStarted(t *testing.T) {
	t.Parallel()
	run := mpitest.Command(mpitest.MPICH4.Compile(t, rounds), "1").Traced(t, "-o", "%j.trace").OK(t)
	wantFiles(t, run.Dir, strconv.Itoa(run.PID())+".trace")
}
