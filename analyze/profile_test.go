package analyze_test

import (
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"mpitrace/analyze"
	"mpitrace/analyze/report"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

const (
	inLibc  = " in /lib/libc.so.6"
	inPETSc = " in /usr/lib/libpetsc.so.3"
)

func wantNear(t *testing.T, what string, got, want float64) {
	t.Helper()
	if math.Abs(got-want) > 0.002 {
		t.Errorf("%s is %.4f, want %.4f", what, got, want)
	}
}

// sampledSteps has ten steps of 1 s. Rank 0 works for 400 ms of each, and rank 1 for 800 ms.
func sampledSteps() *tracetest.Job {
	job := tracetest.New(2)
	for r := range job.All {
		r.Init.Takes(5 * time.Second)
		for range 10 {
			r.Run(time.Duration(50+400*r.ID)*milli, "smooth grid.c:40", "main app.c:9")
			r.Run(50*milli, "limit grid.c:7 < smooth grid.c:44", "main app.c:9")
			r.Run(200*milli, "MatMult_SeqAIJ"+inPETSc, "KSPSolve"+inPETSc, "solve app.c:20", "main app.c:10")
			r.Run(100*milli, "fsync"+inLibc, "save app.c:30").Blocked("fsync", "/scratch/out")
			r.Allreduce(8).At("main app.c:11").Takes(time.Duration(600-400*r.ID) * milli)
		}
		r.Finalize().Takes(2 * time.Second)
		r.Compute(time.Minute)
		r.Exit(0)
	}
	return job
}

func TestTheSummaryOfASampledJob(t *testing.T) {
	r, text, summary := told(t, sampledSteps().Write(t))
	want := []report.FunctionTime{
		{Function: "smooth", Site: "smooth (grid.c:40)", Seconds: 6, Samples: 600},
		{Function: "MatMult_SeqAIJ", Library: "PETSc", Site: "solve (app.c:20)", Seconds: 4, Samples: 400},
		{Function: "fsync", Library: "libc", Site: "save (app.c:30)", Seconds: 2, OffCPU: 2, Samples: 200},
	}
	if !reflect.DeepEqual(r.Profile, want) {
		t.Errorf("the profile is %+v, want %+v", r.Profile, want)
	}
	wantNear(t, "load balance", r.Efficiency.LoadBalance, 0.75)
	wantNear(t, "communication", r.Efficiency.Communication, 0.8)
	wantNear(t, "parallel efficiency", r.Efficiency.Parallel, 0.6)
	for _, output := range []string{text, summary} {
		wantPhrases(t, output, "50% of the time in MPI", "42% computing, 50% in MPI, 8% file I/O", "60% parallel = 75% load balance × 80% communication")
	}
	wantPhrases(t, summary, "50% smooth, 33% MatMult_SeqAIJ in PETSc, 17% fsync in libc")
	wantPhrases(t, strings.Join(strings.Fields(text), " "), "1,200 samples by perf events", "50% smooth grid.c:40", "fsync in libc, off the CPU save (app.c:30)")
}

func TestSuspensionsAndIdleThreadsAreNotTimeInMPI(t *testing.T) {
	for name, change := range map[string]func(*tracetest.Job){
		"a helper": func(job *tracetest.Job) { job.Rank(0).NewThread().Recv(1, 9, 8).Takes(19 * time.Second) },
		"a suspension": func(job *tracetest.Job) {
			for r := range job.All {
				r.Barrier().Takes(time.Minute)
			}
			h := job.Host(0)
			h.Suspensions = []trace.Suspension{{From: h.Time(20*time.Second - milli), To: h.Time(80*time.Second + milli)}}
		},
	} {
		job := tracetest.New(2)
		for r := range job.All {
			for range 20 {
				r.Compute(900 * milli).Barrier().Takes(100 * milli)
			}
		}
		change(job)
		built := job.Finalize().Build(t)
		r, _ := analyze.Job(built, analyze.Options{})
		wantNear(t, "the share of MPI with "+name, r.Time.MPI/r.Time.Seconds, 0.1)
		wantNear(t, "the efficiency with "+name, r.Efficiency.Parallel, 0.9)
		if r, _ = analyze.Job(built, analyze.Options{StateOnly: true}); r.Time != nil || r.Efficiency != nil {
			t.Errorf("with %s, the totals alone give %+v and %+v", name, r.Time, r.Efficiency)
		}
	}
}

func TestTimeInMPIIsChargedToTheLineAboveALibrary(t *testing.T) {
	job := tracetest.New(2)
	for r := range job.All {
		for line, d := range map[string]time.Duration{"residual app.c:7": 3 * time.Second, "check app.c:15": time.Second} {
			const site = "VecNorm_MPI" + inPETSc
			r.Allreduce(8).At(site).Takes(d).Under("PMPI_Allreduce in /opt/mpi/lib/libmpi.so.40", site, "VecNorm"+inPETSc, line, "main app.c:50")
		}
		r.Barrier().At("main app.c:60").Takes(time.Second).Under("main app.c:60")
	}
	r, text, _ := told(t, job.Finalize().Write(t))
	want := []report.LibraryCall{
		{UserSite: "residual (app.c:7)", Via: "PETSc VecNorm", Call: "MPI_Allreduce", Seconds: 6},
		{UserSite: "check (app.c:15)", Via: "PETSc VecNorm", Call: "MPI_Allreduce", Seconds: 2},
	}
	if !reflect.DeepEqual(r.LibraryCalls, want) || len(r.Profile) > 0 {
		t.Errorf("got %+v and the profile %+v, want only %+v", r.LibraryCalls, r.Profile, want)
	}
	wantPhrases(t, text, "residual (app.c:7)  PETSc VecNorm")
}

func TestAProfileSaysWhatItLacks(t *testing.T) {
	forbidden, short := tracetest.New(2), tracetest.New(2)
	forbidden.Host(0).Profile = &trace.Profile{Method: trace.ByProc, Why: "kernel.perf_event_paranoid is 3"}
	for r := range forbidden.All {
		r.Run(3 * time.Second)
		r.Run(time.Second).Blocked("fsync", "/scratch/out")
	}
	_, text, _ := told(t, forbidden.Finalize().Write(t))
	wantPhrases(t, text, "without perf events", "perf_event_paranoid is 3", "75% of the time outside MPI has no stack", "by /proc", "25%  fsync")

	short.Rank(0).Run(50*milli, "smooth grid.c:40")
	_, text, summary := told(t, short.Finalize().Write(t))
	if wantPhrases(t, text, "with 5 samples outside MPI, there are too few"); strings.Contains(text+summary, "% smooth") || strings.Contains(text, "Functions with") {
		t.Errorf("five samples rank functions:\n%s%s", text, summary)
	}
}

func TestTheInterpreterCountsForThePythonFunction(t *testing.T) {
	const eval = "_PyEval_EvalFrameDefault in /usr/bin/python3.11"
	job := tracetest.New(1)
	job.Rank(0).Run(2*time.Second, "PyFloat_FromDouble in /usr/bin/python3.11", "relax heat.py:12", eval, "<module> heat.py:30", eval)
	job.Rank(0).Run(time.Second, "dgemm_ in /usr/lib/libopenblas.so.0", eval, "relax heat.py:14", eval)
	r, _, _ := told(t, job.Finalize().Write(t))
	if p := r.Profile; len(p) != 2 || p[0].Function != "relax" || p[0].Site != "relax (heat.py:12)" || p[1].Function != "dgemm_" || p[1].Site != "relax (heat.py:14)" {
		t.Errorf("the profile is %+v", p)
	}
}

func TestCodeWithoutSymbolsIsNamedByItsCaller(t *testing.T) {
	const numpy = " in /usr/lib/python3/dist-packages/numpy/core/_umath.so"
	job := tracetest.New(1)
	job.Rank(0).Run(3*time.Second, inPETSc, inPETSc, "MatMult"+inPETSc, "KSPSolve"+inPETSc, "solve app.c:20")
	job.Rank(0).Run(2*time.Second, numpy, "sort /usr/lib/python3/dist-packages/numpy/core/fromnumeric.py:9", "order heat.py:4")
	job.Rank(0).Run(time.Second, " in /usr/lib/libfoo.so", "solve app.c:21")
	_, _, summary := told(t, job.Finalize().Write(t))
	wantPhrases(t, summary, "50% [below MatMult] in PETSc, 33% [below sort] in numpy, 17% [libfoo.so]")
}

func TestAStrippedProgramGivesAFunctionNoLine(t *testing.T) {
	job := tracetest.New(1)
	job.Rank(0).Run(time.Second, "dgemm_ in /usr/lib/libopenblas.so.0", " in /usr/bin/app")
	r, text, _ := told(t, job.Finalize().Write(t))
	if site := r.Profile[0].Site; !strings.HasPrefix(site, "dgemm_") || strings.Contains(text, "app+0x") {
		t.Errorf("the site is %q in:\n%s", site, text)
	}
}

func TestPythonFramesThatWereReadLateNameNoCaller(t *testing.T) {
	const eval, blas = "_PyEval_EvalFrameDefault in /usr/bin/python3.11", " in /usr/lib/libopenblas.so.0"
	job := tracetest.New(1)
	job.Rank(0).Run(3*time.Second, "dgemm_"+blas, "relax heat.py:15", eval).PythonLate = true
	job.Rank(0).Run(time.Second, "dgemm_"+blas, "relax heat.py:14", eval)
	job.Rank(0).Run(2*time.Second, "ddot_"+blas, "relax heat.py:15", eval).PythonLate = true
	job.Rank(0).Run(time.Second, eval, "relax heat.py:15", eval).PythonLate = true
	r, _, _ := told(t, job.Finalize().Write(t))
	if p := r.Profile; len(p) != 3 || p[0].Seconds != 4 || p[0].Site != "relax (heat.py:14)" || strings.Contains(p[1].Site, "heat.py") || p[2].Site != "relax (heat.py:15)" {
		t.Errorf("the profile is %+v", p)
	}
}
