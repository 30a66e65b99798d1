package compare

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"mpitrace/analyze/report"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

const mib = 1 << 20

// ring is a run in which two hosts exchange a small and a large message in each of 16 rounds.
type ring struct {
	small, large, compute func(round int) time.Duration
	line                  int
	edit                  func(*tracetest.Job)
	outcome               report.Outcome
}

func always(d time.Duration) func(int) time.Duration { return func(int) time.Duration { return d } }

func usual() ring {
	return ring{
		small: always(time.Millisecond), large: always(40 * time.Millisecond), compute: always(10 * time.Millisecond),
		line: 20, edit: func(*tracetest.Job) {}, outcome: report.Completed,
	}
}

func (g ring) run(t testing.TB, name string) *Run {
	t.Helper()
	job := tracetest.New(2).OnHosts(2)
	for round := range 16 {
		small, large, compute := g.small(round), g.large(round), g.compute(round)
		for r := range job.All {
			at := fmt.Sprintf("exchange ring.c:%d", g.line)
			r.Compute(compute).Sendrecv(1-r.ID, 1-r.ID, 0, 1024).At(at).Takes(small)
			r.Sendrecv(1-r.ID, 1-r.ID, 0, 4*mib).At(at).Takes(large)
			r.Sendrecv(1-r.ID, 1-r.ID, 0, 4*mib).At(fmt.Sprintf("exchange ring.c:%d", g.line+5)).Takes(time.Millisecond)
		}
	}
	g.edit(job.Finalize())
	return summarize(name, job.Build(t), &report.Report{Outcome: g.outcome})
}

func compared(t testing.TB, rings ...ring) *Result {
	t.Helper()
	var runs []*Run
	for i, g := range rings {
		runs = append(runs, g.run(t, fmt.Sprint("run", i)))
	}
	result, err := Runs(runs)
	if err == nil {
		_, err = json.Marshal(result) // refuses a figure that is not a number
	}
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func wantFinding(t *testing.T, r *Result, kind report.Kind, phrases ...string) report.Finding {
	t.Helper()
	if len(r.Findings) != 1 || r.Findings[0].Kind != kind {
		t.Fatalf("want one %s, got %+v", kind, r.Findings)
	}
	f := r.Findings[0]
	text := strings.Join(report.Lines(slices.Concat([]report.Statement{f.Summary}, f.Evidence, f.Advice)), "\n")
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("want %q in\n%s", phrase, text)
		}
	}
	return f
}

func wantNoFinding(t *testing.T, r *Result) {
	t.Helper()
	if len(r.Findings) > 0 {
		t.Errorf("want no finding, got %+v", r.Findings)
	}
}

func onEveryRank(change func(*tracetest.Rank)) func(*tracetest.Job) {
	return func(job *tracetest.Job) {
		for r := range job.All {
			change(r)
		}
	}
}

// rails has each host send so many bytes over eth0, eth1 and so on.
func rails(job *tracetest.Job, bytes ...uint64) {
	for h := range 2 {
		network := &trace.Network{Sources: trace.NetworkSources{Sockets: true}}
		for rail, sent := range bytes {
			address := func(h int) netip.Addr { return netip.AddrFrom4([4]byte{10, 0, byte(rail), byte(h + 1)}) }
			network.NICs = append(network.NICs, trace.NIC{
				Device: trace.Device{Name: fmt.Sprint("eth", rail)}, Addresses: []netip.Prefix{netip.PrefixFrom(address(h), 24)},
			})
			network.Flows = append(network.Flows, trace.Flow{
				Rank: int32(h), Local: netip.AddrPortFrom(address(h), 1), Remote: netip.AddrPortFrom(address(1-h), 1),
				FlowTotals: trace.FlowTotals{Acked: sent},
			})
		}
		job.Host(h).Network = network
	}
}

func TestRegressionNamesSizeSiteAndWhatChanged(t *testing.T) {
	before, after := usual(), usual()
	before.edit = func(job *tracetest.Job) { rails(job, 32*mib, 32*mib) }
	after.large, after.line = always(80*time.Millisecond), 25 // rebuilt: its first site is at the line of the second
	after.edit = func(job *tracetest.Job) {
		rails(job, 64*mib, 100)
		onEveryRank(func(r *tracetest.Rank) { r.Setenv("UCX_MAX_RNDV_RAILS", "1") })(job)
	}
	result := compared(t, before, after)
	f := wantFinding(t, result, report.Regression, "MPI_Sendrecv of 4 MiB at exchange (ring.c:25) takes 2.0 times as long",
		"105 MB/s → 52 MB/s", "UCX_MAX_RNDV_RAILS changed: not set → 1", "rails changed: eth0, eth1 → eth0")
	if f.Severity != report.Warning || f.Bytes != 4*mib || math.Abs(f.SecondsSaved-0.64) > 0.01 || len(result.Changes) != 2 {
		t.Errorf("got %+v with %+v", f, result.Changes)
	}
	if len(result.callsThatAre(Same)) != len(result.Calls)-1 {
		t.Errorf("only one row differs: %+v", result.Calls)
	}
	back := compared(t, after, before)
	if wantNoFinding(t, back); back.Calls[0].Verdict != Faster {
		t.Errorf("want it faster the other way round: %+v", back.Calls[0])
	}
}

func TestSlowerComputation(t *testing.T) {
	after := usual()
	after.compute = always(50 * time.Millisecond)
	wantFinding(t, compared(t, usual(), after), report.Regression, "the code outside MPI takes 5.0 times", "Nothing that was recorded")
}

func TestOneLongPauseIsARegressionAndAShortOneIsNot(t *testing.T) {
	paused := func(pause time.Duration) ring {
		g := usual()
		g.large = func(round int) time.Duration { return 40*time.Millisecond + pause*time.Duration(min(1, round/15)) }
		return g
	}
	wantNoFinding(t, compared(t, usual(), paused(400*time.Millisecond)))
	wantFinding(t, compared(t, usual(), paused(5*time.Second)), report.Regression, "MPI_Sendrecv")
}

func jitter(random *rand.Rand, typical time.Duration, sigma float64) func(int) time.Duration {
	return func(int) time.Duration {
		return time.Duration(float64(typical) * math.Exp(sigma*random.NormFloat64()))
	}
}

func TestNoiseIsNoRegressionAndHidesNone(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	noisy := func(large time.Duration) ring {
		g := usual()
		g.small, g.large = jitter(random, time.Millisecond, 1), jitter(random, large, 0.3)
		return g
	}
	for range 25 {
		wantNoFinding(t, compared(t, noisy(20*time.Millisecond), noisy(20*time.Millisecond)))
		wantFinding(t, compared(t, noisy(20*time.Millisecond), noisy(50*time.Millisecond)), report.Regression, "4 MiB")
	}
}

func TestOtherLoadIsNoRegressionUnlessTheBindingChanged(t *testing.T) {
	bound := func(cpus string, delay time.Duration) func(*tracetest.Job) {
		return onEveryRank(func(r *tracetest.Rank) { r.Process.CPUs, r.Process.RunDelay = cpus, delay })
	}
	before, after := usual(), usual()
	before.edit, after.edit, after.large = bound("0-7", 0), bound("0-7", 700*time.Millisecond), always(80*time.Millisecond)
	result := compared(t, before, after)
	if wantNoFinding(t, result); len(result.Notes) != 1 || !strings.Contains(result.Notes[0], "other load") {
		t.Errorf("want a note on the load: %q", result.Notes)
	}
	after.edit = bound("0", 700*time.Millisecond)
	wantFinding(t, compared(t, before, after), report.Regression, "binding changed: CPU 0-7 → CPU 0")
}

func TestMoreCallsAreOtherWork(t *testing.T) {
	run := func(rounds int, lost bool) *Run {
		job := tracetest.New(1)
		for round := range rounds {
			if call := job.Rank(0).Compute(5 * time.Millisecond).Allreduce(8).At("a.c:1").Takes(10 * time.Millisecond); lost && round > 20 && round < rounds-20 {
				call.Lost()
			}
		}
		return summarize("run", job.Finalize().Build(t), &report.Report{Outcome: report.Completed})
	}
	result, _ := Runs([]*Run{run(100, false), run(300, true)})
	c := result.Calls[0]
	if wantNoFinding(t, result); c.Verdict != OtherWork || c.After.Calls != 300 || math.Abs(c.After.Seconds-3) > 1e-6 {
		t.Errorf("want exact totals in spite of the gap: %+v", c)
	}
}

func TestASiteIsTheSameWithAndWithoutItsLine(t *testing.T) {
	run := func(takes time.Duration, stripped bool) *Run {
		story := tracetest.New(1)
		for range 100 {
			story.Rank(0).Allreduce(8).At("step a.c:1").Takes(takes)
		}
		job := story.Finalize().Build(t)
		for i := range job.Hosts[0].Sites {
			if s := &job.Hosts[0].Sites[i]; stripped {
				s.Function, s.File, s.Line = "", "", 0
			}
		}
		return summarize("run", job, &report.Report{Outcome: report.Completed})
	}
	for _, first := range []bool{true, false} {
		result, _ := Runs([]*Run{run(10*time.Millisecond, first), run(50*time.Millisecond, !first)})
		wantFinding(t, result, report.Regression, "step (a.c:1)")
	}
}

func TestRunThatHungIsAnError(t *testing.T) {
	after := usual()
	after.outcome, after.edit = report.Hung, onEveryRank(func(r *tracetest.Rank) { r.Setup.Version = "9" })
	if result := compared(t, usual(), after); !result.HasError() {
		t.Errorf("want an error: %+v", result.Findings)
	} else {
		wantFinding(t, result, report.Regression, "run1 hung", "What changed: library")
	}
}

// lottery returns n runs, of which those that slow picks have 70% of the bandwidth.
func lottery(n int, slow func(i int) bool, edit func(i int, job *tracetest.Job)) []ring {
	random := rand.New(rand.NewPCG(3, 4))
	rings := make([]ring, n)
	for i := range rings {
		large := jitter(random, 40*time.Millisecond, 0.02)(0)
		if slow(i) {
			large = large * 10 / 7
		}
		rings[i] = usual()
		rings[i].large, rings[i].compute = jitter(random, large, 0.05), always(jitter(random, 20*time.Millisecond, 0.7)(0))
		rings[i].edit = func(job *tracetest.Job) { edit(i, job) }
	}
	return rings
}

func everyThird(i int) bool { return i%3 == 0 }

func TestTwoModesThatNoFactSeparates(t *testing.T) {
	rings := lottery(25, everyThird, func(i int, job *tracetest.Job) {
		job.Host(1).Name = fmt.Sprint("node", i)
		job.Rank(0).Process.NUMANodes = fmt.Sprint(i % 2)
	})
	rings[24].outcome = report.Failed
	result := compared(t, rings...)
	f := wantFinding(t, result, report.Bimodal, "MPI_Sendrecv of 4 MiB", "MB/s in 16 runs", "MB/s in 8 runs", "No recorded fact")
	d, counted := result.Distribution, 0
	for _, bin := range d.Histogram {
		counted += bin.Runs
	}
	if !slices.Equal(d.Modes[1].Runs, []int{0, 3, 6, 9, 12, 15, 18, 21}) || counted != 24 || f.Call != "MPI_Sendrecv" || len(result.Notes) != 1 {
		t.Errorf("got %+v and %q", d, result.Notes)
	}
}

func TestFactsThatSeparateTheModes(t *testing.T) {
	numa := func(i int, job *tracetest.Job) { job.Rank(0).Process.NUMANodes = either(everyThird(i), "1", "0") }
	wantFinding(t, compared(t, lottery(9, everyThird, numa)...), report.Bimodal, "NUMA nodes: 0 in the fast runs; 1 in the slow ones")

	f := wantFinding(t, compared(t, lottery(24, everyThird, func(i int, job *tracetest.Job) {
		job.Host(0).Name = fmt.Sprint("node", i)
		job.Host(1).Name = either(everyThird(i) || i == 1, "bad", fmt.Sprint("good", i%5))
	})...), report.Bimodal, "host bad: not used in the fast runs; used in the slow ones, with 1 exception")
	if !slices.Equal(f.Hosts, []string{"bad"}) {
		t.Errorf("suspects %v", f.Hosts)
	}
}

func TestSettingThatShiftsScatteredRuns(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	runs := func(slowdown time.Duration) *Result {
		rings := make([]ring, 20)
		for i := range rings {
			rings[i] = usual()
			rings[i].large = always(jitter(random, 40*time.Millisecond+slowdown*time.Duration(i%2), 0.2)(0))
			rings[i].edit = onEveryRank(func(r *tracetest.Rank) { r.Setenv("UCX_TLS", either(i%2 == 0, "rc", "ud")) })
		}
		return compared(t, rings...)
	}
	wantFinding(t, runs(25*time.Millisecond), report.Regression, "in 10 runs", "UCX_TLS: rc in the fast runs; ud in the slow ones", "run1, run3,")
	wantNoFinding(t, runs(0))
}

func TestFactThatGoesWithHangs(t *testing.T) {
	rings := make([]ring, 10)
	for i := range rings {
		if rings[i] = usual(); i%2 == 1 {
			rings[i].outcome, rings[i].edit = report.Hung, onEveryRank(func(r *tracetest.Rank) { r.Setenv("UCX_TLS", "ud") })
		}
	}
	if notes := compared(t, rings...).Notes; !slices.Contains(notes, "UCX_TLS goes with that: ud in those runs, and not set in the others") {
		t.Errorf("got %q", notes)
	}
}

func TestOneModeWithOutliers(t *testing.T) {
	rings := lottery(30, func(i int) bool { return i < 2 }, func(int, *tracetest.Job) {})
	rings[0].large = always(4 * time.Second)
	result := compared(t, rings...)
	if wantNoFinding(t, result); result.Distribution.Unit != BytesPerSecond || result.Distribution.Histogram[0].Runs > 2 {
		t.Errorf("want a bandwidth with the outliers apart: %+v", result.Distribution)
	}
}

func TestHistogramHoldsEveryValue(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 500 {
		values := make([]float64, 1+random.IntN(50))
		for i := range values {
			values[i] = math.Round(math.Abs(random.NormFloat64() / random.NormFloat64()))
		}
		slices.Sort(values)
		rest := values
		for _, bin := range histogram(values) {
			if slices.ContainsFunc(rest[:bin.Runs], func(v float64) bool { return v < bin.From || v > bin.To*(1+1e-9) }) {
				t.Fatalf("%+v does not hold %v", bin, rest[:bin.Runs])
			}
			rest = rest[bin.Runs:]
		}
		if len(rest) > 0 {
			t.Fatalf("%v of %v are in no bin", rest, values)
		}
	}
}
