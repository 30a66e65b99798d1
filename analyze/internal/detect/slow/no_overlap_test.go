package slow_test

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	"mpitrace/analyze/report"
	"mpitrace/internal/test/storytest"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

const (
	haloSteps, haloBytes = 5, 16 << 20
	haloWire             = 300 * time.Millisecond
)

// overTCP tells a step of two ranks on two hosts, whose connection needs haloWire for each.
func overTCP(step func(r *tracetest.Rank)) *tracetest.Job {
	job := tracetest.New(2).OnHosts(2)
	address := func(rank int) netip.AddrPort {
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte{10, 0, 0, byte(1 + rank)}), 1024)
	}
	for r := range job.All {
		for range haloSteps {
			step(r)
		}
		r.Host.Network = &trace.Network{Flows: []trace.Flow{{
			Rank: int32(r.ID), Local: address(r.ID), Remote: address(1 - r.ID),
			FlowTotals: trace.FlowTotals{Acked: haloSteps * haloBytes, Received: haloSteps * haloBytes, Sending: haloSteps * haloWire},
		}}}
	}
	return job
}

func beginHalo(r *tracetest.Rank) []*tracetest.Call {
	return []*tracetest.Call{r.Irecv(1-r.ID, 0, haloBytes).At("halo app.c:10"), r.Isend(1-r.ID, 0, haloBytes).At("halo app.c:11")}
}

func exchange(work, wait time.Duration) func(*tracetest.Rank) {
	return func(r *tracetest.Rank) {
		requests := beginHalo(r)
		r.Compute(work).Wait(requests...).At("halo app.c:13").Takes(wait)
	}
}

func overRDMA(job *tracetest.Job, mbps int64) *tracetest.Job {
	for r := range job.All {
		r.Host.Network = &trace.Network{UsesRDMA: true, Ports: []trace.RDMAPort{{Device: trace.Device{Name: "mlx5_0", Mbps: mbps}, State: "ACTIVE"}}}
	}
	return job
}

func TestNoOverlap(t *testing.T) {
	const work = time.Second
	for name, c := range map[string]struct {
		job    *tracetest.Job
		saved  time.Duration // in each step
		phrase string
	}{
		"long work":  {overTCP(exchange(work, haloWire)), haloWire, "btl_tcp_progress_thread 1"},
		"short work": {overTCP(exchange(haloWire/3, haloWire)), haloWire / 3, "app.c:10"},
		"RDMA":       {overRDMA(overTCP(exchange(work, haloWire)), 450), haloWire, "probably"},
		"a collective": {overTCP(func(r *tracetest.Rank) {
			request := r.Collective("MPI_Iallreduce", trace.NoPeer, haloBytes)
			r.Compute(work).Wait(request).At("halo app.c:13").Takes(haloWire)
		}), haloWire, "MPI_Iallreduce"},
		"two waits share the work": {overTCP(func(r *tracetest.Rank) {
			requests := beginHalo(r)
			r.Compute(haloWire / 3)
			for _, request := range requests {
				r.Wait(request).At("halo app.c:13").Takes(haloWire / 2)
			}
		}), haloWire / 3, "MPI_Testall"},
	} {
		t.Run(name, func(t *testing.T) {
			f := storytest.WantKinds(t, storytest.Played(t, c.job), report.NoOverlap)
			storytest.WantBlame(t, f, nil, "app.c:13", c.phrase)
			storytest.WantAbout(t, "the time saved", f.SecondsSaved, haloSteps*c.saved)
			advice := strings.Join(report.Lines(f.Advice), "\n")
			if (name == "RDMA" || name == "a collective") && strings.Contains(advice, "btl_tcp") {
				t.Errorf("that thread would not help: %s", advice)
			}
		})
	}
}

func TestWaitsThatNoOverlapWouldShorten(t *testing.T) {
	threaded := overTCP(exchange(haloWire/3, haloWire))
	for r := range threaded.All {
		r.Setenv("OMPI_MCA_btl_tcp_progress_thread", "1")
	}
	oneHost := tracetest.New(2)
	for r := range oneHost.All {
		for range haloSteps {
			exchange(time.Second, haloWire)(r)
		}
	}
	for name, job := range map[string]*tracetest.Job{
		"all is hidden":                   overTCP(exchange(time.Second, time.Millisecond)),
		"longer than its work":            overTCP(exchange(haloWire/3, 2*haloWire/3)),
		"longer than its work, over RDMA": overRDMA(overTCP(exchange(haloWire/3, haloWire)), 450),
		"a progress thread runs":          threaded,
		"within a host":                   oneHost,
		"waits at once": overTCP(func(r *tracetest.Rank) {
			exchange(0, haloWire)(r)
			r.Compute(time.Second)
		}),
		"a late partner": overTCP(func(r *tracetest.Rank) {
			if r.ID == 0 {
				exchange(time.Second, time.Second+haloWire)(r)
			} else {
				r.Compute(2 * time.Second)
				exchange(0, haloWire)(r)
			}
		}),
		"tests as it works": overTCP(func(r *tracetest.Rank) {
			requests := beginHalo(r)
			r.OnRequests("MPI_Testall", requests...).FailedPolls(100, haloWire/3)
			r.Wait(requests...).Takes(haloWire)
		}),
	} {
		for _, f := range storytest.Played(t, job).Findings {
			if f.Kind == report.NoOverlap {
				t.Errorf("%s: %s", name, f.Summary)
			}
		}
	}
}
