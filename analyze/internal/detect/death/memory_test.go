package death_test

import (
	"slices"
	"testing"
	"time"

	"mpitrace/analyze/report"
	"mpitrace/internal/test/storytest"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

// A curve gives a rank's MiB at each second of a run of 40.
type curve func(second int64) int64

func flat(mib int64) curve        { return func(int64) int64 { return mib } }
func rising(from, to int64) curve { return func(s int64) int64 { return from + (to-from)*s/40 } }

// underLimit has ranks step for 40 s in a cgroup of 500 MiB. edit may add what the kernel told.
func underLimit(edit func(*trace.Rank), curves ...curve) *tracetest.Job {
	j := tracetest.New(len(curves))
	j.Quiet = time.Millisecond
	j.Host(0).MemoryLimits = []trace.MemoryLimit{{Bytes: 500 << 20, Cgroup: true, Others: 20 << 20, Reached: true}}
	for r := range j.All {
		memory := &trace.Memory{}
		for second := range int64(41) {
			memory.Last = trace.MemorySample{At: r.Host.Time(time.Duration(second) * time.Second), Bytes: curves[r.ID](second) << 20}
			memory.Series = append(memory.Series, memory.Last)
		}
		for range 40 {
			r.Compute(time.Second).Allreduce(8)
		}
		r.Edit = func(state *trace.Rank) {
			if state.Memory = memory; edit != nil {
				edit(state)
			}
		}
	}
	return j
}

func TestKillsForLackOfMemory(t *testing.T) {
	counted := func(r *trace.Rank) { r.Memory.CgroupKill, r.Memory.HostKill = r.End.At, r.End.At }
	const together = -1
	for name, c := range map[string]struct {
		curves   []curve
		victim   int // ends 10ms before the launcher kills the rest
		kernel   func(*trace.Rank)
		limit    func(*trace.MemoryLimit)
		death    report.Death
		culprits []int32
		phrases  []string
	}{
		"a leak": {curves: []curve{flat(21), flat(21), rising(21, 431)}, victim: 2, kernel: counted, death: report.DeathByMemory, culprits: []int32{2},
			phrases: []string{"rank 2 was killed for lack of memory", "to 431 MiB", "ranks 0-1 last held about 21 MiB each", "500 MiB", "never freed"}},
		"a leak, and ends in no order": {curves: []curve{flat(21), flat(21), rising(21, 431)}, victim: together, kernel: counted,
			death: report.DeathByMemory, culprits: []int32{2}, phrases: []string{"rank 2 was killed"}},
		"a leak beside a larger rank": {curves: []curve{flat(280), flat(21), rising(21, 170)}, kernel: counted, death: report.DeathByMemory, culprits: []int32{2},
			phrases: []string{"rank 0 was killed", "grew in rank 2", "rank 0 last held 280 MiB", "kills the largest"}},
		"a burst beside a larger rank": {curves: []curve{flat(280), flat(21), flat(21)}, kernel: counted, death: report.DeathByMemory,
			phrases: []string{"rank 0 was killed", "by whom was not seen"}},
		"a burst beside a small leak": {curves: []curve{rising(20, 80), flat(21), flat(21)}, victim: 1, kernel: counted, death: report.DeathByMemory,
			culprits: []int32{1}, phrases: []string{"grew suddenly from 21 MiB"}},
		"a burst, and ends in no order": {curves: []curve{flat(22), flat(21), flat(21)}, victim: together, kernel: counted, death: report.DeathByMemory,
			phrases: []string{"a process of the job was killed"}},
		"a burst in the kernel's log": {curves: []curve{flat(22), flat(21), flat(21)}, victim: together, kernel: func(r *trace.Rank) {
			if r.Rank == 1 {
				r.Memory.Killed, r.Memory.Last.Bytes = true, 430<<20
			}
		}, death: report.DeathByMemory, culprits: []int32{1}, phrases: []string{"log names rank 1, with 430 MiB"}},
		"all too large": {curves: []curve{flat(155), flat(156), flat(155)}, victim: 1, kernel: counted, death: report.DeathByMemory, culprits: []int32{1},
			phrases: []string{"together they need more", "--mem"}},
		"all grow": {curves: []curve{rising(9, 155), rising(9, 156), rising(9, 155)}, victim: 1, kernel: counted, death: report.DeathByMemory,
			culprits: []int32{1}, phrases: []string{"ranks 0-2 alike"}},
		"a full tmpfs": {curves: []curve{flat(22), flat(21), flat(21)}, kernel: counted, limit: func(l *trace.MemoryLimit) { l.Others = 430 << 20 },
			death: report.DeathByMemory, phrases: []string{"/dev/shm"}},
		"a full host": {curves: []curve{flat(22), flat(21), flat(21)}, kernel: counted, limit: func(l *trace.MemoryLimit) { l.Reached = false },
			death: report.DeathByMemory, culprits: []int32{0}, phrases: []string{"within its limit"}},
		"kill -9": {curves: []curve{flat(21), flat(21), rising(21, 431)}, victim: 2, death: report.DeathByKill, culprits: []int32{2}},
		"kill -9 as another job runs out": {curves: []curve{flat(21), flat(21), flat(21)}, victim: 2, kernel: func(r *trace.Rank) { r.Memory.HostKill = r.End.At },
			death: report.DeathByKill, culprits: []int32{2}, phrases: []string{"perhaps at another job"}},
		"kill -9 long after a child ran out": {curves: []curve{flat(21), flat(21), flat(21)}, victim: 2,
			kernel: func(r *trace.Rank) { r.Memory.CgroupKill = r.Memory.Series[9].At }, death: report.DeathByKill, culprits: []int32{2}},
	} {
		t.Run(name, func(t *testing.T) {
			j := underLimit(c.kernel, c.curves...)
			j.Run = &trace.Run{Status: 9}
			if c.limit != nil {
				c.limit(&j.Host(0).MemoryLimits[0])
			}
			for r := range j.All {
				end := trace.End{Kind: trace.Signaled, Signal: "SIGKILL", At: r.Host.Time(40*time.Second + 20*time.Millisecond)}
				if r.ID == c.victim {
					end.At -= trace.Time(10 * time.Millisecond)
				} else {
					r.Barrier().Hang()
				}
				r.End(end)
			}
			f := storytest.WantKinds(t, storytest.ReportOn(t, j.Build(t)), report.RankExited)
			if storytest.WantBlame(t, f, c.culprits, c.phrases...); f.Death != c.death {
				t.Errorf("the death is %q: %s", f.Death, f.Summary)
			}
		})
	}
}

func TestMemoryGrowthWhileTheJobRuns(t *testing.T) {
	for name, c := range map[string]struct {
		curve curve
		left  string
	}{
		"a leak":                {rising(20, 220), "about 48s"},
		"a leak in stairs":      {func(s int64) int64 { return 20 + s/4*20 }, "runs out"},
		"a late leak":           {func(s int64) int64 { return 20 + max(s-20, 0)*10 }, "about 24s"},
		"start-up":              {func(s int64) int64 { return min(20+100*s, 400) }, ""},
		"a plateau":             {func(s int64) int64 { return min(20+10*s, 340) }, ""},
		"a curve that flattens": {func(s int64) int64 { return 400 - 1600/(s+4) }, ""},
		"one allocation":        {func(s int64) int64 { return 20 + s/35*300 }, ""},
		"a sawtooth":            {func(s int64) int64 { return 20 + s%7*50 }, ""},
		"a long sawtooth":       {func(s int64) int64 { return 20 + s%21*15 }, ""},
		"creep":                 {rising(20, 30), ""},
	} {
		t.Run(name, func(t *testing.T) {
			j := underLimit(nil, flat(20), c.curve)
			j.Running = true
			r := storytest.ReportOn(t, j.Build(t))
			if c.left == "" {
				storytest.WantKinds(t, r)
				return
			}
			storytest.WantBlame(t, storytest.WantKinds(t, r, report.MemoryGrowth), []int32{1}, c.left, "500 MiB")
		})
	}
}

func TestGrowthInAJobThatCompletedIsNoFinding(t *testing.T) {
	storytest.WantKinds(t, storytest.Played(t, underLimit(nil, flat(20), rising(20, 450))))
}

func TestACgroupThatIsKilledWhole(t *testing.T) {
	for reached, want := range map[int64]bool{440: true, 200: false} {
		j := underLimit(nil, flat(20), rising(20, reached))
		j.Run = &trace.Run{End: 1, Signal: "SIGKILL"}
		job := j.Build(t)
		job.Hosts[0].Final = false
		findings := storytest.ReportOn(t, job).Findings
		i := slices.IndexFunc(findings, func(f report.Finding) bool { return f.Kind == report.MemoryGrowth })
		if i >= 0 != want || slices.ContainsFunc(findings, func(f report.Finding) bool { return f.Death == report.DeathByMemory }) {
			t.Fatalf("at %d MiB: %+v", reached, findings)
		}
		if want {
			storytest.WantBlame(t, findings[i], []int32{1}, "only 20 MiB were left", "may have been killed")
		}
	}
}

func TestMemoryGrowthLeadsTheWarnings(t *testing.T) {
	findings := report.Arrange([]report.Finding{
		{Kind: report.Straggler, Severity: report.Warning, SecondsSaved: 600}, {Kind: report.MemoryGrowth, Severity: report.Warning},
	})
	if findings[0].Kind != report.MemoryGrowth {
		t.Errorf("%s comes first, and is all that top shows", findings[0].Kind)
	}
}
