package slow_test

import (
	"slices"
	"testing"
	"time"

	"mpitrace/analyze/report"
	"mpitrace/internal/test/storytest"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

func TestStraggler(t *testing.T) {
	f := storytest.WantKinds(t, storytest.Played(t, storytest.Stepping(4, map[int]time.Duration{1: 100 * time.Millisecond})), report.Straggler)
	storytest.WantBlame(t, f, []int32{1}, "the code before MPI_Allreduce at step (app.c:12)")
	storytest.WantAbout(t, "the time saved", f.SecondsSaved, 20*90*time.Millisecond)
	if !slices.Equal(f.Waiting, []int32{0, 2, 3}) || f.Severity != report.Warning {
		t.Errorf("got %+v", f)
	}
}

func TestAllRanksOfASlowHostAreStragglers(t *testing.T) {
	job := tracetest.New(6).OnHosts(3)
	for r := range job.All {
		for step := range 20 {
			if r.ID/2 == 1 {
				r.Compute(40*time.Millisecond + time.Duration((step+r.ID)%2)*time.Millisecond)
			}
			r.Compute(10 * time.Millisecond).Allreduce(8)
		}
	}
	f := storytest.WantKinds(t, storytest.Played(t, job), report.Straggler)
	storytest.WantBlame(t, f, []int32{2, 3}, "without h2")
	storytest.WantAbout(t, "the time saved", f.SecondsSaved, 20*40500*time.Microsecond)
}

func TestARankNearlyAsBusyIsNamedToo(t *testing.T) {
	f := storytest.WantKinds(t, storytest.Played(t, storytest.Stepping(6, map[int]time.Duration{1: 100 * time.Millisecond, 4: 90 * time.Millisecond})), report.Straggler)
	storytest.WantBlame(t, f, []int32{1, 4})
	storytest.WantAbout(t, "the time saved", f.SecondsSaved, 20*90*time.Millisecond)

	// Most ranks are as busy as the one that they wait for.
	storytest.WantKinds(t, storytest.Played(t, storytest.Stepping(3, map[int]time.Duration{1: 100 * time.Millisecond, 2: 99 * time.Millisecond})), report.LoadImbalance)
}

func TestAStragglerThatIsOnlyPolledForIsANote(t *testing.T) {
	for polls, kinds := range map[uint64][]report.Kind{1e5: {report.Straggler}, 100: nil} {
		job := tracetest.New(2)
		job.Rank(0).Compute(300*time.Millisecond).Send(1, 0, 8)
		poller := job.Rank(1)
		request := poller.Irecv(0, 0, 8)
		poller.OnRequests("MPI_Test", request).FailedPolls(polls, 301*time.Millisecond)
		poller.OnRequests("MPI_Test", request)
		analysis := storytest.Played(t, job)
		storytest.WantAbout(t, "the polling", analysis.Timeline.PollingSeconds, 301*time.Millisecond)
		if f := storytest.WantKinds(t, analysis, kinds...); kinds != nil {
			if storytest.WantBlame(t, f, []int32{0}, "inferred"); f.Severity != report.Note {
				t.Errorf("got %+v", f)
			}
		}
	}
}

func TestNoStraggler(t *testing.T) {
	for name, tell := range map[string]func(r *tracetest.Rank){
		"slight imbalance": func(r *tracetest.Rank) {
			for range 20 {
				r.Compute(100*time.Millisecond + time.Duration(r.ID)*5*time.Millisecond).Allreduce(8)
			}
		},
		"start-up skew": func(r *tracetest.Rank) {
			r.Init.Takes(time.Duration(r.ID)*2*time.Second + time.Millisecond)
			r.Compute(10 * time.Millisecond).Barrier()
		},
		"a master and one worker": func(r *tracetest.Rank) {
			for range 20 {
				if r.ID == 0 {
					r.Recv(trace.AnySource, 0, 8)
					r.Send(1, 1, 8)
				} else {
					r.Compute(50*time.Millisecond).Send(0, 0, 8)
					r.Recv(0, 1, 8)
				}
			}
		},
		"listeners that end before the first thread calls": func(r *tracetest.Rank) {
			r.NewThread().Recv(1-r.ID, 0, 8)
			r.Compute(2*time.Second+time.Duration(r.ID)*time.Millisecond).Send(1-r.ID, 0, 8)
		},
		"a listening thread": func(r *tracetest.Rank) {
			if r.ID == 0 {
				r.NewThread().Recv(1, 0, 8)
			}
			for range 20 {
				r.Compute(50 * time.Millisecond).Barrier()
			}
			if r.ID == 1 {
				r.Send(0, 0, 8)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			job := tracetest.New(2)
			for r := range job.All {
				tell(r)
			}
			storytest.WantKinds(t, storytest.Played(t, job))
		})
	}
}

func TestCPUOversubscribed(t *testing.T) {
	const half = time.Second // of the run
	type usage struct {
		cpus        string
		busy, delay time.Duration
	}
	for name, c := range map[string]struct {
		ranks    []usage
		hosts    int
		oneBoot  bool
		culprits []int32
		phrase   string
	}{
		"pinned to one core":       {ranks: []usage{{"1", half, half}, {"1", half, half}}, culprits: []int32{0, 1}, phrase: "bound to CPU 1 of its 4"},
		"a binding in another":     {ranks: []usage{{"0-1", half, half}, {"0", half, half}, {"1", half, half}}, culprits: []int32{0, 1, 2}, phrase: "share 2 cores"},
		"containers":               {ranks: []usage{{"0", half, half}, {"0", half, half}}, hosts: 2, oneBoot: true, culprits: []int32{0, 1}},
		"too many ranks":           {ranks: slices.Repeat([]usage{{"0-3", half, half}}, 8), culprits: []int32{0, 1, 2, 3, 4, 5, 6, 7}, phrase: "more ranks than cores"},
		"another process":          {ranks: []usage{{"0", half, half}, {"1", half, half}}, culprits: []int32{0, 1}, phrase: "other threads or processes"},
		"pinned for a short while": {ranks: []usage{{"1", half / 8, half / 8}, {"1", half / 8, half / 8}}, culprits: []int32{0, 1}},
		"a core each":              {ranks: []usage{{"0", 2 * half, 0}, {"1", 2 * half, half / 10}}},
		"one core of each host":    {ranks: []usage{{"0", half, half / 2}, {"0", half, half / 2}}, hosts: 2},
		"sleepers":                 {ranks: []usage{{"0", half / 10, half / 50}, {"0", half / 10, half / 50}}},
	} {
		t.Run(name, func(t *testing.T) {
			job := tracetest.New(len(c.ranks)).OnHosts(max(c.hosts, 1))
			for r := range job.All {
				r.Compute(2 * half).Barrier()
				r.Host.Machine.CPUs, r.Host.Machine.Boot = 4, r.Host.Name
				if c.oneBoot {
					r.Host.Machine.Boot = "shared"
				}
				u := c.ranks[r.ID]
				r.Process = trace.Process{CPUs: u.cpus, CPUTime: u.busy, RunDelay: u.delay}
			}
			if analysis := storytest.Played(t, job); c.culprits == nil {
				storytest.WantKinds(t, analysis)
			} else {
				storytest.WantBlame(t, storytest.WantKinds(t, analysis, report.CPUOversubscribed), c.culprits, c.phrase)
			}
		})
	}
}

func TestDatatypeOverhead(t *testing.T) {
	const bytes = 4 << 20
	for name, c := range map[string]struct {
		block               int64
		strided, contiguous time.Duration
		phrase              string
	}{
		"beside a twin":         {block: 512, strided: 12 * time.Millisecond, contiguous: time.Millisecond, phrase: "12.0 times as fast"},
		"without a twin":        {block: 8, strided: 20 * time.Millisecond, phrase: "524,288 blocks of 8 B"},
		"packed well":           {block: 512, strided: 1800 * time.Microsecond, contiguous: time.Millisecond},
		"as slow as its twin":   {block: 8, strided: 20 * time.Millisecond, contiguous: 18 * time.Millisecond},
		"fast without a twin":   {block: 8, strided: 2 * time.Millisecond},
		"slow with long blocks": {block: 1 << 20, strided: 20 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			job := tracetest.New(2)
			vector := &trace.Datatype{Constructor: "vector", Size: bytes, Extent: 2 * bytes, Blocks: bytes / c.block}
			for r := range job.All {
				for range 20 {
					r.Collective("MPI_Alltoall", trace.NoPeer, bytes).Takes(c.strided).Type = vector
					if c.contiguous > 0 {
						r.Collective("MPI_Alltoall", trace.NoPeer, bytes).Takes(c.contiguous)
					}
				}
			}
			if analysis := storytest.Played(t, job); c.phrase == "" {
				storytest.WantKinds(t, analysis)
			} else {
				storytest.WantBlame(t, storytest.WantKinds(t, analysis, report.DatatypeOverhead), nil, "MPI_Alltoall", "vector", c.phrase)
			}
		})
	}
}

func TestADatatypeIsHeldAgainstWhatTheMachineShows(t *testing.T) {
	const bytes = 4 << 20
	for name, c := range map[string]struct {
		hosts               int
		mbps                int64
		strided, contiguous time.Duration
		slow                bool
	}{
		"a quick host":   {hosts: 1, strided: 20 * time.Millisecond, contiguous: time.Millisecond, slow: true},
		"a slow host":    {hosts: 1, strided: 20 * time.Millisecond, contiguous: 15 * time.Millisecond},
		"a quick link":   {hosts: 2, mbps: 10_000, strided: 400 * time.Millisecond, slow: true},
		"a 100 Mb/s one": {hosts: 2, mbps: 100, strided: 400 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			job := tracetest.New(2).OnHosts(c.hosts)
			vector := &trace.Datatype{Constructor: "vector", Size: bytes, Extent: 2 * bytes, Blocks: bytes / 8}
			for r := range job.All {
				r.Host.Network = &trace.Network{NICs: []trace.NIC{{Device: trace.Device{Name: "eth0", Mbps: c.mbps, Up: true}}}}
				for range 20 {
					r.Collective("MPI_Alltoall", trace.NoPeer, bytes).Takes(c.strided).Type = vector
					if c.contiguous > 0 {
						r.Collective("MPI_Allgather", trace.NoPeer, bytes).Takes(c.contiguous)
					}
				}
			}
			if analysis := storytest.Played(t, job); c.slow {
				storytest.WantKinds(t, analysis, report.DatatypeOverhead)
			} else {
				storytest.WantKinds(t, analysis)
			}
		})
	}
}
