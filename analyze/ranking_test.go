package analyze

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/report"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

func claiming(kind report.Kind, severity report.Severity, class report.Class, certainty report.Certainty, edit func(*report.Finding)) report.Finding {
	f := report.Finding{Kind: kind, Severity: severity, Claim: report.Claim{Class: class, Certainty: certainty}}
	if edit != nil {
		edit(&f)
	}
	return f
}

func TestRankingPolicy(t *testing.T) {
	type findings = []report.Finding
	died := claiming("died", report.Error, report.RankEnd, report.Proven, func(f *report.Finding) { f.Culprits, f.Explains = []int32{0}, []int32{0, 1} })
	away := claiming("away", report.Warning, report.Absence, report.Inferred, func(f *report.Finding) { f.Explains = []int32{0, 1} })
	cycle := func(certainty report.Certainty, ranks ...int32) report.Finding {
		return claiming("cycle", report.Error, report.Cycle, certainty, func(f *report.Finding) { f.Symptoms = ranks })
	}
	network := claiming("network", report.Error, report.NetworkFault, report.Inferred, func(f *report.Finding) { f.BesideError = report.Dropped })
	unknown := claiming("unknown", report.Error, report.NoVisibleCause, report.Suspected, func(f *report.Finding) {
		f.Waiting, f.BesideError = []int32{1, 2}, report.Dropped
	})
	earlier := claiming("suspect", report.Error, report.EarlierFault, report.Suspected, func(f *report.Finding) {
		f.BesideError, f.Otherwise = report.Dropped, &report.Finding{Kind: "plain", Severity: report.Error}
	})
	ruledOut := detect.RuledOut(report.Setup, report.Text("not the set-up"))
	slow := func(kind report.Kind, class report.Class, saved float64, yieldsTo ...report.Kind) report.Finding {
		return claiming(kind, report.Warning, class, report.Inferred, func(f *report.Finding) {
			f.SecondsSaved, f.YieldsTo, f.BesideError = saved, yieldsTo, report.KeptAsNote
		})
	}
	late := func(kind report.Kind, class report.Class, saved float64, ranks ...int32) report.Finding {
		f := slow(kind, class, saved)
		f.Summary, f.Culprits, f.Explains = report.Text("late"), ranks, ranks
		return f
	}
	straggler, uneven, aside := late("straggler", report.LateRanks, 4, 1), late("uneven", report.UnevenSteps, 3), late("disk", report.SlowProgram, 3, 1)
	aside.Severity = report.Note
	rejected := func(rank int32) report.Finding {
		return claiming("rejected", report.Warning, report.Misuse, report.Proven, func(f *report.Finding) { f.Culprits, f.Hint = []int32{rank}, report.Text("a hint") })
	}
	for name, c := range map[string]struct {
		found findings
		want  string
	}{
		"the stronger class leads":              {findings{cycle(report.Proven, 2, 3), died}, "died error, cycle error"},
		"a suspicion follows a weaker class":    {findings{cycle(report.Suspected), network}, "network error, cycle error"},
		"what is wholly explained goes":         {findings{cycle(report.Proven, 0, 1), died}, "died error"},
		"what is partly explained stays":        {findings{cycle(report.Proven, 1, 2), died}, "died error, cycle error"},
		"an error ends the search for a cause":  {findings{unknown, network, died, ruledOut}, "died error"},
		"a warning leaves it the other waits":   {findings{unknown, away}, "unknown error [2], away warning"},
		"a dropped suspect may leave its fact":  {findings{earlier, died}, "died error, plain error"},
		"what was ruled out becomes evidence":   {findings{ruledOut, unknown}, "unknown error [1 2] not the set-up"},
		"lost time is context beside an error":  {findings{slow("link", report.SlowNetwork, 1), died}, "died error, link note"},
		"warnings go by the time saved":         {findings{slow("link", report.SlowNetwork, 1), slow("work", report.SlowProgram, 2)}, "work warning, link warning"},
		"a finding yields to a kind":            {findings{slow("work", report.SlowProgram, 2, "cores"), slow("cores", report.SlowHost, 1)}, "cores warning"},
		"but not to one that was dropped":       {findings{slow("work", report.SlowProgram, 2, "network"), network, died}, "died error, work note"},
		"lateness is folded into its cause":     {findings{straggler, uneven, late("disk", report.SlowProgram, 3, 1)}, "disk warning as a result: late"},
		"but not into a small one":              {findings{straggler, late("disk", report.SlowProgram, 1, 1)}, "straggler warning, disk warning"},
		"or that of another rank":               {findings{straggler, late("disk", report.SlowProgram, 3, 2)}, "straggler warning, disk warning"},
		"or a note":                             {findings{straggler, aside}, "straggler warning, disk note"},
		"a straggler explains uneven steps":     {findings{straggler, uneven}, "straggler warning"},
		"a hint joins the error of its culprit": {findings{rejected(0), died}, "died error a hint, rejected warning"},
		"and no other":                          {findings{rejected(1), died}, "died error, rejected warning"},
	} {
		for range 2 {
			var got []string
			for _, f := range rank(c.found) {
				words := []string{string(f.Kind), string(f.Severity)}
				if len(f.Waiting) > 0 {
					words = append(words, fmt.Sprint(f.Waiting))
				}
				got = append(got, strings.Join(append(words, report.Lines(f.Evidence)...), " "))
			}
			if text := strings.Join(got, ", "); text != c.want {
				t.Errorf("%s: got %q, want %q", name, text, c.want)
			}
			slices.Reverse(c.found)
		}
	}
}

// manyFaults gives each pair of ranks a fault at random, so that several detectors find something.
func manyFaults(random *rand.Rand) *tracetest.Job {
	job := tracetest.New(6).OnHosts(1 + random.IntN(3))
	for first := 0; first < 6; first += 2 {
		a, b, pair := job.Rank(first), job.Rank(first+1), job.Comm("", first, first+1)
		a.Compute(time.Duration(random.IntN(2)) * time.Second).Allreduce(8).On(pair)
		b.Allreduce(8 << (random.IntN(6) / 5)).On(pair)
		if random.IntN(3) == 0 {
			a.Send(b.ID, -3, 8).Fails(4)
			b.Setenv("UCX_TLS", "tcp")
		}
		switch random.IntN(6) {
		case 0:
			b.Recv(a.ID, 0, 8).Hang()
		case 1:
			b.Kill("SIGSEGV")
		case 2:
			b.Doing(trace.Computing, "app.c:1")
		case 3:
			b.Finalize().Hang()
		case 4:
			b.OnRequests("MPI_Test", b.Irecv(a.ID, 0, 8)).Hang()
		case 5:
			b.Send(a.ID, 0, 8).Hang()
		}
		a.Recv(b.ID, 0, 8).Hang()
	}
	return job
}

func TestTheOrderOfDetectorsChangesNoReport(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var jobs []*trace.Job
	for range 40 {
		jobs = append(jobs, manyFaults(random).Build(t))
	}
	stored, _ := filepath.Glob("../testdata/traces/*.trace")
	if len(stored) == 0 {
		t.Fatal("no stored trace")
	}
	for _, path := range stored {
		opened, err := trace.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		defer opened.Close()
		jobs = append(jobs, opened.Jobs...)
	}
	for i, job := range jobs {
		want, err := Job(job, Options{})
		if err != nil {
			t.Fatal(err)
		}
		// One model serves all orders, so that a detector that changed it would show too.
		m, detectors := model.Build(job, model.Options{ReadHistory: Options{}.readsHistory}), detect.All()
		for range 5 {
			random.Shuffle(len(detectors), func(a, b int) { detectors[a], detectors[b] = detectors[b], detectors[a] })
			if got, want := asJSON(t, newReport(m, rank(detect.Run(m, detectors)))), asJSON(t, want); got != want {
				t.Fatalf("job %d: got\n%s\nwant\n%s", i, got, want)
			}
		}
	}
}

func asJSON(t *testing.T, r *report.Report) string {
	t.Helper()
	text, err := json.Marshal(r)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
