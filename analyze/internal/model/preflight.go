package model

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"

	"mpitrace/analyze/netmap"
	"mpitrace/trace"
)

// Preflight is what probes found on hosts that ran no job.
type Preflight struct {
	*trace.Preflight
	Hosts []*trace.Host // that had a probe
	Rails []*Rail
}

// Rail is a network that several hosts share.
type Rail struct {
	Name  string
	Ends  []netmap.End // each with its Host and NIC
	Tests []PathTest
	// UsualRate is that of a healthy path, and at most LinkRate, that of the fastest link. Either may be zero.
	UsualRate, LinkRate float64
}

// PathTest is a test with its sender and receiver, which are among the Ends of its rail.
type PathTest struct {
	*trace.PathTest
	netmap.Route
}

func (m *Model) addPreflight() {
	p := &Preflight{Preflight: m.Job.Preflight()}
	if p.Preflight == nil {
		return
	}
	m.Preflight, m.Program, m.Seconds, m.Live = p, cmp.Or(p.Program, p.Launcher), p.Took.Seconds(), false
	p.Hosts = slices.DeleteFunc(slices.Clone(m.Job.Hosts), func(h *trace.Host) bool { return h.Probe == nil || h.Network == nil })
	slices.SortStableFunc(p.Hosts, func(a, b *trace.Host) int {
		return cmp.Or(cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(a.Name, b.Name)) // n9 before n10
	})
	type place struct {
		rail    string
		host    *trace.Host
		address netip.Addr
	}
	rails, ends := map[string]*Rail{}, map[place]netmap.End{}
	for _, h := range p.Hosts {
		for _, at := range h.Probe.Rails {
			end := netmap.End{Address: netip.AddrPortFrom(at.Address, 0), Rank: trace.UnknownOwner, Host: h, NIC: h.NICWith(at.Address)}
			if end.NIC == nil {
				continue
			}
			rail := cmp.Or(rails[at.Rail], &Rail{Name: at.Rail})
			rails[at.Rail], rail.Ends, rail.LinkRate = rail, append(rail.Ends, end), max(rail.LinkRate, end.NIC.Rate())
			ends[place{rail: at.Rail, host: h}], ends[place{rail: at.Rail, address: at.Address}] = end, end
		}
	}
	for _, h := range p.Hosts {
		for i := range h.Probe.Tests {
			test := &h.Probe.Tests[i]
			from, to := ends[place{rail: test.Rail, host: h}], ends[place{rail: test.Rail, address: test.To.Addr()}]
			if from.Host != nil && to.Host != nil && from.Host != to.Host {
				rails[test.Rail].Tests = append(rails[test.Rail].Tests, PathTest{test, netmap.Route{From: from, To: to}})
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(rails)) {
		rails[name].findUsualRate()
		p.Rails = append(p.Rails, rails[name])
	}
}

// findUsualRate takes the upper quartile of the rounds, or what the fastest path gave alone if that is more.
func (r *Rail) findUsualRate() {
	together := r.Rates(func(t PathTest) bool { return !t.Alone && !t.Again })
	alone := r.Rates(func(t PathTest) bool { return t.Alone && !t.Again })
	if len(together) > 0 {
		r.UsualRate = together[len(together)*3/4]
	}
	if len(alone) > 0 {
		r.UsualRate = max(r.UsualRate, alone[len(alone)/2])
	}
	if r.LinkRate > 0 {
		r.UsualRate = min(r.UsualRate, r.LinkRate)
	}
}

// Rates returns those of some tests, in order.
func (r *Rail) Rates(include func(PathTest) bool) (rates []float64) {
	for _, t := range r.Tests {
		if t.Rate() > 0 && include(t) {
			rates = append(rates, t.Rate())
		}
	}
	slices.Sort(rates)
	return rates
}
