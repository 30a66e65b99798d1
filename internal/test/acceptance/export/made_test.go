package export_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"mpitrace/internal/test/mpitest"
	"mpitrace/internal/test/simulate"
	"mpitrace/internal/test/tracetest"
)

// The tests here run the command on made traces.

func TestPageOfTenThousandRanks(t *testing.T) {
	trace, options := filepath.Join(mpitest.Dir(t), "run.trace"), simulate.Options{Ranks: 10_000, Fault: simulate.Hang}
	mpitest.Must(t, simulate.Write(trace, options))
	path := exportFile(t, "html", trace)
	if info, err := os.Stat(path); err != nil || info.Size() >= 10e6 {
		t.Fatalf("the page is %+v, %v", info, err)
	}
	p := openPage(t, path)
	wantIn(t, p.text("#verdict"), fmt.Sprint("ank ", options.Culprit()))
	p.zoom(0.9)
	wantIn(t, p.click(0.9), "MPI_Allreduce", "returned")
	p.do(chromedp.SendKeys(chromedp.CSS("#timeline input"), "7000"))
	p.await(`document.querySelector(".sampled").textContent === ""`)
	wantIn(t, p.click(0.9), "rank 70")
}

func TestNamesStayTextInThePage(t *testing.T) {
	const name = `</script><img/src=x/onerror=alert(1)>"'&`
	job := tracetest.New(2)
	job.Host(0).Name = name
	comm := job.Comm(name, 0, 1)
	job.Rank(0).Recv(1, 0, 8).On(comm).At(name + " a.c:1").Hang()
	job.Rank(1).Recv(0, 0, 8).On(comm).At(name + " a.c:2").Hang()
	p := openPage(t, exportFile(t, "html", job.Write(t)))
	for _, text := range []string{p.text("#verdict"), p.text("#sites"), p.click(0.5)} {
		wantIn(t, text, name)
	}
	if n := evaluate[int](p, `document.querySelectorAll("img, script").length`); n != 1 {
		t.Errorf("%d images and scripts, want our one script", n)
	}
}

func pingPong(t *testing.T, slowdown time.Duration) string {
	job := tracetest.New(2)
	job.Transfer = func(_, _ int, bytes int64) time.Duration { return slowdown * time.Duration(100_000+bytes) / 100 }
	for r := range job.All {
		for i := range 100 {
			r.Sendrecv(1-r.ID, 1-r.ID, 0, 1<<(18+2*(i%5))).At("main ring.c:20")
		}
	}
	return job.Finalize().Write(t)
}

func TestComparisonPage(t *testing.T) {
	path := filepath.Join(mpitest.Dir(t), "compare.html")
	mpitest.Mpitrace(t, "compare", "--html", path, pingPong(t, 100), pingPong(t, 300)).OK(t)
	p := openPage(t, path)
	wantIn(t, p.text("#verdict"), "REGRESSION", "MPI_Sendrecv")
	if n := evaluate[int](p, `document.querySelectorAll(".curves circle").length`); n != 10 {
		t.Errorf("%d points, want five sizes of two runs", n)
	}

	many := mpitest.Mpitrace(t, "compare", "--html", path)
	for i := range 30 {
		many = many.Arg(pingPong(t, time.Duration(1000+i%2*500+i)))
	}
	many.OK(t)
	p.do(chromedp.Reload())
	wantIn(t, p.text("#verdict"), "BIMODAL", "Fast mode, 15 runs", "Slow mode, 15 runs")
	p.await(`document.querySelector("#distribution rect.series-0") && document.querySelector("#distribution rect.series-1")`)
}

func TestScalingPage(t *testing.T) {
	const name = `</title></script><img/src=x/onerror=alert(1)>"'&`
	path := filepath.Join(mpitest.Dir(t), "scaling.html")
	command := mpitest.Mpitrace(t, "scaling", "--html", path)
	for _, ranks := range []int{1, 4, 16} {
		job := tracetest.New(ranks)
		for r := range job.All {
			r.Compute(16 * time.Second / time.Duration(ranks)).Allreduce(8).At(name + " a.c:1").Takes(time.Duration(ranks) * 100 * time.Millisecond)
		}
		command = command.Arg(job.Finalize().Write(t))
	}
	command.OK(t)
	p := openPage(t, path)
	wantIn(t, p.text("#verdict"), "POOR-SCALING", "no more than 4 ranks", name)
	wantIn(t, p.text("#limits"), "collective", name)
	if n := evaluate[int](p, `document.querySelectorAll(".plot svg").length`); n != 4 {
		t.Errorf("%d plots, want 4", n)
	}
	if n := evaluate[int](p, `document.querySelectorAll("img, script").length`); n != 1 {
		t.Errorf("%d images and scripts, want our one script", n)
	}
}

func TestOutputNeverDestroysATrace(t *testing.T) {
	trace, other := pingPong(t, 1), pingPong(t, 2)
	before, err := os.ReadFile(trace)
	mpitest.Must(t, err)
	dir := filepath.Dir(trace)
	mpitest.Must(t, os.Symlink(trace, filepath.Join(dir, "link")))
	for _, output := range []string{trace, "./run.trace", "link", other, "run.trace.parts/state"} {
		export(t, "pprof", trace, "-o", output).In(dir).Run(t).WantStatus(t, 2).WantOutput(t, "won't write")
	}
	if after, _ := os.ReadFile(trace); !bytes.Equal(before, after) {
		t.Error("the trace changed")
	}

	export(t, "html", trace).In(dir).OK(t).WantOutput(t, "wrote run.html")
	page, _ := os.ReadFile(filepath.Join(dir, "run.html"))
	export(t, "html", trace, "--ranks", "7").In(dir).Run(t).WantStatus(t, 2).WantOutput(t, "the job has 2 ranks")
	if after, _ := os.ReadFile(filepath.Join(dir, "run.html")); len(page) == 0 || !bytes.Equal(page, after) {
		t.Error("a failed export changed the earlier page")
	}
	if left, _ := filepath.Glob(filepath.Join(dir, ".*")); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestBadCommandLines(t *testing.T) {
	trace := pingPong(t, 1)
	for want, args := range map[string][]string{
		"give --format":          {"export", trace},
		"none of html, otlp":     {"export", "--format", "svg", trace},
		"give one trace":         {"export", "--format", "html"},
		"for --format otlp":      {"export", "--format", "html", "--endpoint", "http://127.0.0.1:1", trace},
		"is not a URL":           {"export", "--endpoint", "ftp://127.0.0.1:1", trace},
		"--max-spans must":       {"export", "--format", "otlp", "--max-spans", "3", trace},
		"cannot write":           {"export", "-o", "missing/page.html", trace},
		"neither a rank":         {"dump", "--ranks", "3-1", trace},
		"not a time":             {"dump", "--from", "soon", trace},
		"is before --from":       {"dump", "--from", "2", "--to", "1 s", trace},
		"nothing is selected":    {"dump", "--from", "1h", trace},
		`trace has no job "one"`: {"dump", "--job", "one", trace},
		`trace has no job "two"`: {"export", "--format", "html", "--job", "two", trace},
	} {
		mpitest.Mpitrace(t, args...).Run(t).WantStatus(t, 2).WantOutput(t, want)
	}
}
