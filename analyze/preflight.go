package analyze

import (
	"cmp"
	"slices"
	"time"

	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/words"
	"mpitrace/trace"
)

// describePreflight gives the figures and the scope of a test of hosts.
func describePreflight(m *model.Model, r *report.Report) {
	p := m.Preflight
	r.Preflight, r.Places, r.Waits = &report.Preflight{Rails: []report.Rail{}}, []report.Place{}, []report.Wait{}
	r.Hosts, r.Outcome = len(p.Hosts), report.Completed
	if r.HasError() {
		r.Outcome = report.Failed
	}
	for _, rail := range p.Rails {
		r.Preflight.Rails = append(r.Preflight.Rails, sumUp(rail))
	}
	var setups, libraries int
	for _, h := range p.Hosts {
		if len(h.Setups) > 0 {
			setups++
		}
		if h.Probe.LibrarySum != "" {
			libraries++
		}
	}
	r.Checked = []string{}
	add := func(hosts int, what string) {
		if hosts > 1 {
			r.Checked = append(r.Checked, what)
		}
		if hosts <= 1 {
			r.NotChecked = append(r.NotChecked, what)
		} else if hosts < len(p.Hosts) {
			r.NotChecked = append(r.NotChecked, what+" of "+words.Count(len(p.Hosts)-hosts, "host"))
		}
	}
	add(libraries, "the MPI library")
	add(setups, "the settings and limits")
	add(len(p.Hosts), "CPUs, NICs and the state of any RDMA ports")
	if len(p.Rails) > 0 {
		r.Checked = append(r.Checked, "clocks", "TCP from each host to a few others")
	} else {
		r.NotChecked = append(r.NotChecked, "clocks and the network, as no two hosts share one")
	}
	r.NotChecked = append(r.NotChecked, "RDMA paths, which are not exercised")
}

func sumUp(rail *model.Rail) report.Rail {
	sum := report.Rail{Name: rail.Name, Hosts: len(rail.Ends), MTU: rail.Ends[0].NIC.MTU}
	for _, end := range rail.Ends {
		sum.Interfaces, sum.MTU = append(sum.Interfaces, end.NIC.Name), min(sum.MTU, end.NIC.MTU)
	}
	sum.Interfaces = slices.Compact(slices.Sorted(slices.Values(sum.Interfaces)))
	type best struct {
		roundTrip time.Duration
		rate      float64
		passed    bool
	}
	paths := map[[2]*trace.Host]best{}
	for _, t := range rail.Tests {
		key := [2]*trace.Host{t.From.Host, t.Route.To.Host}
		b := paths[key]
		if t.Small.Fastest > 0 {
			b.roundTrip = min(cmp.Or(b.roundTrip, t.Small.Fastest), t.Small.Fastest)
		}
		b.rate, b.passed = max(b.rate, t.Rate()), b.passed || t.Offloaded.Sent > t.Offloaded.Lost && t.Offloaded.Fastest > 0 && !t.Dead()
		paths[key] = b
	}
	var latencies, rates []float64
	for _, b := range paths {
		if b.passed {
			sum.Passed++
		}
		if b.roundTrip > 0 {
			latencies = append(latencies, b.roundTrip.Seconds()/2)
		}
		if b.rate > 0 {
			rates = append(rates, b.rate)
		}
	}
	slices.Sort(latencies)
	slices.Sort(rates)
	if sum.Paths = len(paths); latencies != nil {
		sum.Latency = latencies[len(latencies)/2]
	}
	if rates != nil {
		sum.Rate, sum.SlowestRate = rates[len(rates)/2], rates[0]
	}
	return sum
}
