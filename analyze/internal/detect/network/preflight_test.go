package network_test

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	"mpitrace/analyze/report"
	"mpitrace/internal/test/storytest"
	"mpitrace/trace"
)

// probed is a preflight of n1 to n5 on one rail, in which each host has tested the path to each other.
type probed []*trace.Host

func probedAddress(host int) netip.Addr { return netip.AddrFrom4([4]byte{10, 0, 0, byte(host)}) }

func soundTest(to int) trace.PathTest {
	stage := func(size, sent uint32, each time.Duration) trace.Stage {
		return trace.Stage{Size: size, Sent: sent, Fastest: each, Took: time.Duration(sent) * each, Sending: time.Duration(sent) * each}
	}
	return trace.PathTest{
		Rail: "10.0.0.0/24", To: netip.AddrPortFrom(probedAddress(to), 4000), MSS: 1448,
		Small: stage(32, 32, 40*time.Microsecond), FullSize: stage(1448, 48, 50*time.Microsecond),
		Offloaded: stage(64<<10, 12, 100*time.Microsecond), Bulk: stage(1<<20, 8, time.Millisecond),
	}
}

func newProbed() (hosts probed) {
	const n = 5
	for i := 1; i <= n; i++ {
		nic := trace.NIC{
			Device: trace.Device{Name: "eth0", Up: true, Mbps: 10000}, Kind: "device", MTU: 1500, Offloads: []string{"tso"},
			Addresses: []netip.Prefix{netip.PrefixFrom(probedAddress(i), 24)},
		}
		h := &trace.Host{
			Name: fmt.Sprint("n", i), Final: true, Machine: trace.Machine{CPUModel: "Xeon 6148", CPUs: 40},
			Network: &trace.Network{NICs: []trace.NIC{nic}}, Setups: []trace.Setup{{Library: "Open MPI", Path: "/opt/libmpi.so.40"}},
			Probe: &trace.HostTest{LibrarySum: "aaaa", Limits: map[string]string{"stack": "8 MiB"}, Rails: []trace.RailAddress{{Rail: "10.0.0.0/24", Address: probedAddress(i)}}},
		}
		for to := 1; to <= n; to++ {
			if to != i {
				h.Probe.Tests = append(h.Probe.Tests, soundTest(to))
			}
		}
		hosts = append(hosts, h)
	}
	hosts[0].Preflight = &trace.Preflight{Launcher: "mpirun", Origin: "n1", Program: "./solver", Took: time.Second}
	return hosts
}

// change alters the tests between n3 and some peers, in both directions, and adds repeats of each.
func (p probed) change(peers []int, repeats int, alone bool, alter func(t *trace.PathTest, fromOdd bool)) {
	for i, h := range p {
		for j, t := range h.Probe.Tests {
			from, to := i+1, int(t.To.Addr().As4()[3])
			if from == 3 && slices.Contains(peers, to) || to == 3 && slices.Contains(peers, from) {
				alter(&t, from == 3)
				h.Probe.Tests[j] = t
				t.Again, t.Alone = true, alone
				h.Probe.Tests = append(h.Probe.Tests, slices.Repeat([]trace.PathTest{t}, repeats)...)
			}
		}
	}
}

var allPeers = []int{1, 2, 4, 5}

func neverOpens(t *trace.PathTest, _ bool) {
	*t = trace.PathTest{Rail: t.Rail, To: t.To, Unopened: "no answer"}
}

func crawls(t *trace.PathTest, _ bool) { t.Bulk.Fastest *= 100 }

func losesSome(t *trace.PathTest, fromOdd bool) {
	if fromOdd {
		t.Small.Lost, t.FullSize.Lost = 2, 3
	}
}

func TestPreflightNamesTheOddHost(t *testing.T) {
	for _, c := range []struct {
		words    string
		kind     report.Kind
		severity report.Severity
		story    func(p probed, odd *trace.Host)
	}{
		{"never opens", report.NetworkStall, report.Error, func(p probed, _ *trace.Host) { p.change(allPeers, 1, false, neverOpens) }},
		{"its link is down", report.NetworkStall, report.Error, func(p probed, odd *trace.Host) {
			p.change(allPeers, 1, false, neverOpens)
			odd.Network.NICs[0].Up = false
		}},
		{"lost and sent again", report.NetworkLoss, report.Warning, func(p probed, _ *trace.Host) { p.change(allPeers, 2, false, losesSome) }},
		{"a slow link at n3 eth0", report.SlowLink, report.Warning, func(p probed, _ *trace.Host) { p.change(allPeers, 3, true, crawls) }},
		{"a slow link", report.SlowLink, report.Warning, func(p probed, _ *trace.Host) { // whose queue overflows beside other tests
			p.change(allPeers, 3, true, crawls)
			p.change(allPeers, 1, false, func(t *trace.PathTest, _ bool) { t.Offloaded.Lost = 4 })
		}},
		{"slow link at n3", report.SlowLink, report.Warning, func(p probed, _ *trace.Host) { // though n1 was slow in more rounds
			for i := range p[0].Probe.Tests {
				crawls(&p[0].Probe.Tests[i], false)
			}
			p.change([]int{1, 2}, 3, true, func(t *trace.PathTest, _ bool) { t.Bulk.Fastest = 100 * time.Millisecond })
		}},
		{"n3 is 1m30s ahead", report.SuspectHost, report.Warning, func(p probed, _ *trace.Host) {
			p.change(allPeers, 0, false, func(t *trace.PathTest, fromOdd bool) {
				if t.Ahead = int64(90 * time.Second); fromOdd {
					t.Ahead = -t.Ahead
				}
			})
		}},
		{"stopped answering", report.SuspectHost, report.Error, func(_ probed, odd *trace.Host) { odd.Probe.Silent = true }},
		{"for lack of libhdf5.so", report.SuspectHost, report.Error, func(_ probed, odd *trace.Host) { odd.Probe.Lacks = []string{"libhdf5.so"} }},
		{"has no address", report.SuspectHost, report.Error, func(_ probed, odd *trace.Host) { odd.Probe.Rails, odd.Network.NICs[0].Addresses = nil, nil }},
		{"checksum", report.ConfigMismatch, report.Warning, func(_ probed, odd *trace.Host) { odd.Probe.LibrarySum = "bbbb" }},
		{"link speed", report.ConfigMismatch, report.Warning, func(_ probed, odd *trace.Host) { odd.Network.NICs[0].Mbps = 1000 }},
		{"EPYC", report.ConfigMismatch, report.Warning, func(_ probed, odd *trace.Host) { odd.Machine.CPUModel = "EPYC 7742" }},
		{"limit stack", report.ConfigMismatch, report.Note, func(_ probed, odd *trace.Host) { odd.Probe.Limits["stack"] = "unlimited" }},
	} {
		t.Run(c.words, func(t *testing.T) {
			p := newProbed()
			c.story(p, p[2])
			f := storytest.WantKinds(t, storytest.ReportOn(t, &trace.Job{Hosts: p}), c.kind)
			if storytest.WantBlame(t, f, nil, c.words); f.Severity != c.severity || !slices.Equal(f.Hosts, []string{"n3"}) {
				t.Errorf("got %+v", f)
			}
		})
	}
}

func TestPreflightNamesBothEndsOfOneDeadPair(t *testing.T) {
	p := newProbed()
	p.change([]int{5}, 1, false, neverOpens)
	f := storytest.WantKinds(t, storytest.ReportOn(t, &trace.Job{Hosts: p}), report.NetworkStall)
	if storytest.WantBlame(t, f, nil, "no third host"); !slices.Equal(slices.Sorted(slices.Values(f.Hosts)), []string{"n3", "n5"}) {
		t.Errorf("got %+v", f)
	}
}

func TestPreflightPassesWhatDoesNotRecur(t *testing.T) {
	for name, alter := range map[string]func(*trace.PathTest, bool){
		"nothing": func(*trace.PathTest, bool) {}, "no answer": neverOpens, "loss": losesSome, "slowness": crawls,
	} {
		t.Run(name, func(t *testing.T) {
			p := newProbed()
			p.change(allPeers, 0, false, alter)
			for _, h := range p {
				for _, first := range h.Probe.Tests {
					again := soundTest(int(first.To.Addr().As4()[3]))
					again.Again, again.Alone = true, name == "slowness"
					h.Probe.Tests = append(h.Probe.Tests, again, again)
				}
			}
			storytest.WantKinds(t, storytest.ReportOn(t, &trace.Job{Hosts: p}))
		})
	}
}

func TestPreflightDoesNotBlameTheLinkOfABusyHost(t *testing.T) {
	p := newProbed()
	p.change(allPeers, 3, true, func(t *trace.PathTest, _ bool) { t.Bulk.Fastest, t.Bulk.Took = 100*t.Bulk.Fastest, 100*t.Bulk.Took })
	storytest.WantKinds(t, storytest.ReportOn(t, &trace.Job{Hosts: p}))
}

func TestPreflightDoesNotTakeScatteredRatesForASlowLink(t *testing.T) {
	p := newProbed()
	p.change([]int{1}, 0, false, crawls)
	for _, milliseconds := range []int{1, 2, 3, 9, 14, 30} {
		test := soundTest(1)
		test.Again, test.Alone, test.Bulk.Fastest = true, true, time.Duration(milliseconds)*time.Millisecond
		p[2].Probe.Tests = append(p[2].Probe.Tests, test)
	}
	storytest.WantKinds(t, storytest.ReportOn(t, &trace.Job{Hosts: p}))
}
