package metrics

import (
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"mpitrace/analyze/report"
	"mpitrace/trace"
)

const hungJobs = `mpitrace_jobs_total{outcome="hung",cause="deadlock"}`

func hung(id any) *trace.Summary {
	return &trace.Summary{
		Run: "r", Job: fmt.Sprint(id), Cores: 4, Seconds: 100, Outcome: "hung", Kind: "deadlock", Severity: "error",
		Lost: trace.CoreSeconds{Hang: 240}, Efficiency: &trace.Efficiency{Parallel: 0.25, LoadBalance: 0.5, Communication: 0.5},
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantLines(t *testing.T, path string, lines ...string) {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	for _, line := range lines {
		if !strings.Contains(string(text), "\n"+line+"\n") {
			t.Errorf("no line %s among %q", line, regexp.MustCompile(`(?m)^mpitrace.* [1-9].*$`).FindAll(text, -1))
		}
	}
}

func TestEachJobCountsOnceAndPruningTakesNothingBack(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a b.prom")
	stalled := hung(3)
	stalled.Live = true
	for _, step := range []struct {
		jobs []Job
		want int
	}{
		{nil, 0},
		{[]Job{JobOf(hung(1), 7), JobOf(hung(2), 7), JobOf(hung(2), 7), JobOf(stalled, 7)}, 2},
		{[]Job{JobOf(hung(2), 7), JobOf(hung(3), 7)}, 3},
		{nil, 3},
		{[]Job{JobOf(hung(1), 7)}, 3},
		{[]Job{JobOf(hung(4), 8), JobOf(hung(4), 7)}, 5}, // user 8 can't claim the name of 7's job
	} {
		_, err := Count(t.Context(), path, step.jobs)
		must(t, err)
		wantLines(t, path, fmt.Sprint(hungJobs, " ", step.want),
			fmt.Sprint(`mpitrace_lost_core_seconds_total{loss="hang",cause="deadlock"} `, 240*step.want),
			fmt.Sprint(`mpitrace_efficient_core_seconds_total{factor="parallel"} `, 100*step.want),
			fmt.Sprint(`mpitrace_rated_core_seconds_total `, 400*step.want))
	}
}

func TestAJobIsRememberedWhileItIsSeen(t *testing.T) {
	now := time.Unix(1e9, 0)
	totals := newTotals(now)
	totals.add([]Job{JobOf(hung(1), 0), JobOf(hung(2), 0)}, now)
	for range 3 {
		now = now.AddDate(0, 0, rememberedDays-1)
		totals.add([]Job{JobOf(hung(1), 0)}, now)
	}
	if totals.Sums[hungJobs] != 2 || len(totals.Seen) != 1 {
		t.Errorf("%v jobs, of which %d are remembered", totals.Sums[hungJobs], len(totals.Seen))
	}
}

func TestJobsThatEndAtOnceAllCount(t *testing.T) {
	const jobs = 40
	dir := t.TempDir()
	path := filepath.Join(dir, "m.prom")
	var writers sync.WaitGroup
	for i := range jobs {
		writers.Go(func() {
			if _, err := Count(t.Context(), path, []Job{JobOf(hung(i), i)}); err != nil {
				t.Error(err)
			}
			text, _ := os.ReadFile(path) // while others write
			if !regexp.MustCompile(`\nmpitrace_rated_core_seconds_total \d+\n$`).Match(text) {
				t.Errorf("read half a file, of %d bytes", len(text))
			}
		})
	}
	writers.Wait()
	wantLines(t, path, fmt.Sprint(hungJobs, " ", jobs))
	if files, _ := os.ReadDir(dir); len(files) != 3 {
		t.Errorf("the folder has %v", files)
	}
}

func TestWhatAFileClaimsAddsNoSeriesAndNoWildFigure(t *testing.T) {
	const odd = "x\"} 1\nup{user=\"alice"
	totals := newTotals(time.Now())
	for i, s := range []trace.Summary{
		{Outcome: odd, Kind: odd, Death: odd, Cores: 1, Seconds: math.NaN(), Lost: trace.CoreSeconds{Hang: 5}},
		{Outcome: "failed", Kind: "rank-exited", Death: odd, Cores: 1, Seconds: 10, Lost: trace.CoreSeconds{Hang: -1, Death: 99, Waiting: math.Inf(1)}},
		{Outcome: "completed", Kind: "straggler", Severity: "note", Death: "crash", Cores: 1, Seconds: 1e300, Efficiency: &trace.Efficiency{Parallel: math.NaN()}},
	} {
		job := JobOf(&s, i)
		totals.add([]Job{job}, time.Now())
		if gauges := string(text(job.gauges())); regexp.MustCompile(`alice|NaN|Inf| -`).MatchString(gauges) {
			t.Error(gauges)
		}
	}
	var got []string
	for _, s := range totals.counters() {
		if s.value != 0 {
			got = append(got, fmt.Sprint(s.series(), " ", s.value))
		}
	}
	want := []string{
		`mpitrace_core_seconds_total{outcome="failed"} 10`,
		`mpitrace_jobs_total{outcome="completed",cause="none"} 1`,
		`mpitrace_jobs_total{outcome="failed",cause="rank-exited",death="unknown"} 1`,
		`mpitrace_jobs_total{outcome="unknown",cause="other"} 1`,
		`mpitrace_lost_core_seconds_total{loss="death",cause="rank-exited",death="unknown"} 10`,
	}
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s", strings.Join(got, "\n"))
	}
}

func TestTroubleBesideTheTextfileLosesNothing(t *testing.T) {
	for name, spoil := range map[string]func(path, victim string) error{
		"cut-off totals": func(path, _ string) error { return os.Truncate(path+totalsSuffix, 20) },
		"huge totals":    func(path, _ string) error { return os.Truncate(path+totalsSuffix, largestTotals+1) },
		"a FIFO": func(path, _ string) error {
			_ = os.Remove(path + totalsSuffix)
			return syscall.Mkfifo(path+totalsSuffix, 0o600)
		},
		"a link": func(path, victim string) error {
			_ = os.Remove(path + lockSuffix)
			return os.Symlink(victim, path+lockSuffix)
		},
		"a held lock": func(path, _ string) error {
			lock, err := takeLock(t.Context(), path+lockSuffix)
			t.Cleanup(func() { _ = lock.Close() })
			return err
		},
	} {
		path, victim := filepath.Join(t.TempDir(), "m.prom"), filepath.Join(t.TempDir(), "victim")
		_, err := Count(t.Context(), path, []Job{JobOf(hung(1), 0)})
		must(t, err)
		must(t, spoil(path, victim))
		impatient, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := Count(impatient, path, []Job{JobOf(hung(2), 0)}); !strings.Contains(fmt.Sprint(err), path+".") {
			t.Errorf("%s: %v", name, err)
		}
		if _, err := os.Stat(victim); err == nil {
			t.Errorf("%s was followed", name)
		}
		wantLines(t, path, hungJobs+" 1")
	}
}

func TestLabelsAndManualFollowTheCode(t *testing.T) {
	declared := regexp.MustCompile(`(?m)^(?:\t|const )\w+ +(?:report\.)?(Kind|Death) = "(.+?)"`)
	ofManyJobs := []report.Kind{report.Regression, report.SuspectHost, report.PoorScaling}
	found := 0
	for _, pattern := range []string{"*.go", "report/*.go", "internal/detect/*/*.go"} {
		files, _ := filepath.Glob("../../analyze/" + pattern)
		for _, file := range files {
			source, err := os.ReadFile(file)
			must(t, err)
			for _, match := range declared.FindAllStringSubmatch(string(source), -1) {
				found++
				if match[1] == "Kind" && !slices.Contains(slices.Concat(kinds, ofManyJobs), report.Kind(match[2])) ||
					match[1] == "Death" && !slices.Contains(deaths, report.Death(match[2])) {
					t.Errorf("labels.go lacks %s, of %s", match[2], file)
				}
			}
		}
	}
	manual, err := os.ReadFile("../../docs/metrics.md")
	must(t, err)
	counters := newTotals(time.Now()).counters()
	for _, s := range slices.Concat(counters, JobOf(hung(1), 0).gauges()) {
		if !strings.Contains(string(manual), "`"+s.name+"`") {
			t.Fatalf("the manual lacks %s", s.name)
		}
	}
	if found == 0 || len(counters) > 400 {
		t.Errorf("%d kinds in the code make %d series, and the manual promises under 400", found, len(counters))
	}
}
