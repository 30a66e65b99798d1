package network_test

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"mpitrace/analyze"
	"mpitrace/analyze/report"
	"mpitrace/internal/test/storytest"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

// wired is a story with one rank on each host. In a hang, the calls begin at once and the snapshot is at 60s.
type wired struct {
	*tracetest.Job
	hosts int
}

const snapshotAt = 60 * time.Second

func newWired(hosts int) wired {
	w := wired{tracetest.New(hosts).OnHosts(hosts), hosts}
	for i := range hosts {
		w.Host(i).Network = &trace.Network{
			Sources: trace.NetworkSources{Sockets: true, NIC: true},
			NICs:    []trace.NIC{ethernet("eth0", fmt.Sprintf("10.0.0.%d/24", i+1))},
		}
	}
	return w
}

func ethernet(name, address string) trace.NIC {
	return trace.NIC{
		Device: trace.Device{Name: name, Driver: "bnx2", Mbps: 10_000, Up: true}, MTU: 1500, Kind: "device",
		Addresses: []netip.Prefix{netip.MustParsePrefix(address)}, Offloads: []string{"tso", "gso"},
	}
}

func stuckInBcast(hosts int) wired {
	w := newWired(hosts)
	w.Quiet = snapshotAt
	for r := range w.All {
		r.Barrier()
		r.Bcast(0, 150<<20).Hang()
	}
	return w
}

// transferring is a job that spends ten seconds in a broadcast, and completes.
func transferring(hosts int) wired {
	w := newWired(hosts)
	for r := range w.All {
		r.Bcast(0, 1<<30).Takes(10 * time.Second)
	}
	w.Finalize()
	return w
}

// connect joins two ranks, and returns the first one's end. It is valid until that host's next connection.
func (w wired) connect(from, to int, sent trace.FlowTotals) *trace.Flow {
	address := func(host, peer int) netip.AddrPort {
		return netip.AddrPortFrom(w.Host(host).Network.NICs[0].Addresses[0].Addr(), uint16(2000+peer))
	}
	add := func(own, peer int, totals trace.FlowTotals) *trace.Flow {
		h := w.Host(own)
		h.Network.Flows = append(h.Network.Flows, trace.Flow{
			Rank: int32(own), Local: address(own, peer), Remote: address(peer, own), FlowTotals: totals, MSS: 1448, ReceivedMSS: 1448,
			First: h.Time(0), Heard: h.Time(time.Millisecond), Answered: h.Time(time.Millisecond), Last: h.Time(snapshotAt),
		})
		return &h.Network.Flows[len(h.Network.Flows)-1]
	}
	add(to, from, trace.FlowTotals{Acked: 100, Received: sent.Acked})
	sent.Received = 100
	return add(from, to, sent)
}

// sever joins two ranks by a connection that stopped delivering with so many bytes in flight.
func (w wired) sever(from, to int, acked uint64, inFlight uint32) {
	f := w.connect(from, to, trace.FlowTotals{Acked: acked})
	f.InFlight, f.Backoff, f.Waiting = inFlight, 8, f.Answered
}

func (w wired) risenByOne(host int, name string, at time.Duration) []trace.Counter {
	return []trace.Counter{{Name: name, Rise: 1, Step: 1, Rises: 1, Rose: w.Host(host).Time(at)}}
}

// overRDMA gives each host an active port and a spare one that is down, and returns the active ones.
func (w wired) overRDMA() (ports []*trace.RDMAPort) {
	for i := range w.hosts {
		n := w.Host(i).Network
		n.UsesRDMA, n.Sources.RDMA = true, true
		n.Ports = []trace.RDMAPort{
			{Device: trace.Device{Name: "mlx5_0:1", Mbps: 100_000, Up: true, Sent: 1 << 30}, State: "ACTIVE", LinkLayer: "InfiniBand"},
			{Device: trace.Device{Name: "mlx5_1:1"}, State: "DOWN", LinkLayer: "InfiniBand"},
		}
		ports = append(ports, &n.Ports[0])
	}
	return ports
}

// want checks that the only finding is of a kind, with just these suspect hosts and with the phrases.
func (w wired) want(t *testing.T, kind report.Kind, hosts string, phrases ...string) report.Finding {
	t.Helper()
	analysis := storytest.ReportOn(t, w.Build(t))
	analysis.Findings = slices.DeleteFunc(analysis.Findings, func(f report.Finding) bool { return f.Kind == report.ConfigMismatch && f.Severity == report.Note })
	f := storytest.WantKinds(t, analysis, kind)
	storytest.WantBlame(t, f, nil, phrases...)
	if kind != report.UnexplainedStall && !slices.Equal(f.Hosts, strings.Fields(hosts)) {
		t.Errorf("the hosts are %v, want %s: %+v", f.Hosts, hosts, f)
	}
	return f
}

func TestAnOffloadCounterThatRisesByOneIsQuoted(t *testing.T) {
	w := stuckInBcast(3)
	w.sever(0, 1, 500, 64<<10)
	w.Host(0).Network.NICs[0].Errors = w.risenByOne(0, "tx_tso_errors", time.Second)
	w.want(t, report.NetworkStall, "h1", "h1 eth0, during the call: tx_tso_errors rose by 1", "ethtool -K eth0 tso off gso off")
}

func TestAnOffloadCounterMayBeTheOnlyClue(t *testing.T) {
	w := stuckInBcast(3)
	w.Host(1).Network.NICs[0].Errors = w.risenByOne(1, "toe_errors", time.Second)
	w.want(t, report.NetworkStall, "h2", "toe_errors rose by 1", "the only clue", "ethtool -K eth0 tso off gso off")
}

func TestACounterThatRoseEarlierIsNoClue(t *testing.T) {
	w := newWired(2)
	for r := range w.All {
		r.Compute(time.Minute).Bcast(0, 150<<20).Hang()
	}
	w.Host(1).Network.NICs[0].Errors = w.risenByOne(1, "tx_tso_errors", time.Second)
	w.want(t, report.UnexplainedStall, "")
}

func TestACounterIsOnlyQuotedWhereAllWasDelivered(t *testing.T) {
	w := stuckInBcast(2)
	w.connect(0, 1, trace.FlowTotals{Acked: 500})
	w.Host(0).Network.NICs[0].Errors = w.risenByOne(0, "rx_missed_errors", time.Second)
	w.want(t, report.UnexplainedStall, "", "rx_missed_errors rose by 1", "no TCP connection between the stuck ranks is timing out")
}

func TestALinkThatWentDown(t *testing.T) {
	w := stuckInBcast(2)
	w.sever(0, 1, 50<<20, 64<<10)
	nic := &w.Host(1).Network.NICs[0]
	nic.Up, nic.Changed = false, w.Host(1).Time(time.Second)
	w.want(t, report.NetworkStall, "h2", "at h2 eth0: its link is down")
}

func TestTheHostThatAllLoseIsTheSuspect(t *testing.T) {
	w := stuckInBcast(5)
	for _, peer := range []int{0, 1, 4} {
		w.sever(3, peer, 50<<20, 100)
	}
	w.want(t, report.NetworkStall, "h4", "h4 is unreachable", "ping -c 3 10.0.0.4")
}

func TestADeadlockIsNotBlamedOnADeadConnection(t *testing.T) {
	w := newWired(2)
	w.Quiet = snapshotAt
	for r := range w.All {
		r.Recv(1-r.ID, 0, 8).Hang()
	}
	w.sever(0, 1, 500, 64<<10)
	w.overRDMA()[0].Errors = w.risenByOne(0, "link_downed", time.Second)
	storytest.WantKinds(t, storytest.ReportOn(t, w.Build(t)), report.Deadlock)
}

func TestRDMAPortThatWentDown(t *testing.T) {
	w := stuckInBcast(3)
	port := w.overRDMA()[2]
	port.Up, port.State, port.Changed = false, "DOWN", w.Host(2).Time(time.Second)
	w.want(t, report.NetworkStall, "h3", "h3 RDMA port mlx5_0:1: it is down", "from ACTIVE to DOWN", "ibv_devinfo -d mlx5_0 -i 1")
}

func TestRDMAPortThatWasNeverUp(t *testing.T) {
	w := stuckInBcast(3)
	port := w.overRDMA()[1]
	port.Up, port.State = false, "INIT"
	w.want(t, report.NetworkStall, "h2", "h2 RDMA port mlx5_0:1", "INIT since the job began")
}

func TestRDMALinkThatFlapped(t *testing.T) {
	w := stuckInBcast(2)
	w.overRDMA()[0].Changed = w.Host(0).Time(5 * time.Second)
	w.want(t, report.NetworkStall, "h1", "its link was down", "came back 55s ago")
}

func TestRDMAWithoutEvidenceIsNeverRuledOut(t *testing.T) {
	w := stuckInBcast(2)
	port := w.overRDMA()[0]
	port.Heard, port.Errors = w.Host(0).Time(snapshotAt), w.risenByOne(0, "port_xmit_discards", time.Second) // others' traffic
	w.want(t, report.UnexplainedStall, "", "can't be seen", "so the fabric may still be at fault")
}

func TestRDMAPortAtALowerRate(t *testing.T) {
	w := transferring(3)
	port := w.overRDMA()[1]
	port.Mbps, port.Saturated = 25_000, 8*time.Second
	w.want(t, report.SlowLink, "h2", "mlx5_0:1: it runs at 25 Gb/s, and that of other hosts at 100 Gb/s")
}

func TestIdleRDMAPort(t *testing.T) {
	w := transferring(2)
	w.overRDMA()[0].Saturated = 8 * time.Second
	storytest.WantKinds(t, storytest.ReportOn(t, w.Build(t))) // the spare port is down

	w = transferring(2)
	w.overRDMA()[0].Saturated = 8 * time.Second
	for i := range 2 {
		second := &w.Host(i).Network.Ports[1]
		second.Up, second.State, second.Mbps = true, "ACTIVE", 100_000
	}
	w.want(t, report.RailImbalance, "h1", "mlx5_1:1 is idle while mlx5_0:1 limits the job")
}

func TestAnIdleManagementPortIsNoRail(t *testing.T) {
	withSecondNIC := func(mbps int64) wired {
		w := transferring(2)
		for i := range 2 {
			second := ethernet("eth1", fmt.Sprintf("10.0.1.%d/24", i+1))
			second.Mbps = mbps
			w.Host(i).Network.NICs = append(w.Host(i).Network.NICs, second)
		}
		w.connect(0, 1, trace.FlowTotals{Acked: 10 << 30, Sending: 9 * time.Second, Limited: 9 * time.Second, LimitedBytes: 10 << 30})
		return w
	}
	storytest.WantKinds(t, storytest.ReportOn(t, withSecondNIC(1000).Build(t)))
	withSecondNIC(10_000).want(t, report.RailImbalance, "h1", "eth1 is idle while eth0 limits the job")
}

func TestLossIsJudgedByItsShareAndItsCost(t *testing.T) {
	sending := func(retransmitted, timeouts uint64, lossy time.Duration) wired {
		w := transferring(2)
		w.connect(0, 1, trace.FlowTotals{Acked: 1 << 30, Segments: 700_000, Retransmitted: retransmitted, Timeouts: timeouts, Sending: 9 * time.Second, Lossy: lossy})
		return w
	}
	storytest.WantKinds(t, storytest.ReportOn(t, sending(300, 1, 400*time.Millisecond).Build(t)))
	sending(35_000, 20, 8*time.Second).want(t, report.NetworkLoss, "h1 h2", "5% of the segments")
	sending(300, 12, 5*time.Second).want(t, report.NetworkLoss, "h1 h2", "for 5s of the run")
}

func TestOfTwoHostsTheOneThatHearsNothingIsCutOff(t *testing.T) {
	for hearing, cutOff := range []string{"h2", "h1"} {
		w := stuckInBcast(2)
		w.sever(0, 1, 50<<20, 100)
		w.Host(hearing).Network.NICs[0].Heard = w.Host(hearing).Time(snapshotAt - time.Second)
		w.want(t, report.NetworkStall, cutOff, cutOff+" is unreachable")
	}
}

func TestARankThatDoesNotReadWithinAMatchingCall(t *testing.T) {
	w := stuckInBcast(2)
	f := w.connect(0, 1, trace.FlowTotals{Acked: 6 << 20})
	f.ZeroWindow, f.Unsent, f.Waiting = true, 4<<20, f.Answered
	w.Host(1).Network.Flows[0].Unread = 6 << 20
	storytest.WantBlame(t, storytest.WantKinds(t, storytest.ReportOn(t, w.Build(t)), report.NetworkStall), []int32{1}, "rank 1 is not reading", "6 MiB lie unread")
}

func TestALibraryThatGivesUpOnAConnection(t *testing.T) {
	w := newWired(2)
	w.Rank(0).Compute(time.Minute).Send(1, 0, 8)
	w.Rank(0).Abort(1)
	w.Rank(1).Recv(0, 0, 8).Hang()
	w.Host(1).Network.Listeners = []trace.Listener{{Rank: 1, Address: netip.MustParseAddrPort("0.0.0.0:1024")}}
	w.Host(0).Network.Flows = []trace.Flow{{
		Local: netip.MustParseAddrPort("10.0.0.1:40000"), Remote: netip.MustParseAddrPort("10.0.0.2:1024"),
		Connecting: true, Closed: true, Error: "no route to host", Last: w.Host(0).Time(time.Minute),
	}}
	f := storytest.ReportOn(t, w.Build(t)).Findings[0]
	storytest.WantBlame(t, f, nil, "a connection never opens", "no route to host", "Rank 0 ended when its connection failed")
}

// Whatever the sockets show, calls that match get a verdict, and a deadlock is never the network's fault.
func TestAnyStateOfTheNetwork(t *testing.T) {
	const hosts = 4
	deadlocked := newWired(hosts)
	deadlocked.Quiet = snapshotAt
	for r := range deadlocked.All {
		r.Recv((r.ID+1)%hosts, 0, 8).Hang()
	}
	deadlock, matching, completed := deadlocked.Build(t), stuckInBcast(hosts).Build(t), transferring(hosts).Build(t)
	reportOn := func(t *testing.T, job *trace.Job) *report.Report {
		analysis, err := analyze.Job(job, analyze.Options{StateOnly: true})
		if err != nil {
			t.Fatal(err)
		}
		return analysis
	}
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		some := func() uint64 { return random.Uint64N(2) * random.Uint64N(1<<random.UintN(32)) }
		coin := func() bool { return random.IntN(4) == 0 }
		w := newWired(hosts)
		for range random.IntN(8) {
			from, span := random.IntN(hosts), func() time.Duration { return time.Duration(8 * some()) }
			f := w.connect(from, random.IntN(hosts), trace.FlowTotals{
				Acked: some(), Segments: some(), Retransmitted: some(), Timeouts: some(), Sending: span(), Limited: span(), LimitedBytes: some(), Lossy: span(),
			})
			f.InFlight, f.Unsent, f.Backoff, f.Waiting = uint32(some()), uint32(some()), uint8(some()), f.Answered
			f.Connecting, f.Closed, f.ZeroWindow, f.Rank = coin(), coin(), coin(), []int32{f.Rank, f.Rank, trace.Launcher, trace.UnknownOwner}[random.IntN(4)]
			f.MSS += uint32(some())
		}
		for i := range hosts {
			if n := w.Host(i).Network; coin() {
				n.NICs[0].Up, n.NICs[0].Changed = false, trace.Time(some())
				n.NICs = n.NICs[:random.IntN(2)]
			}
			for _, job := range []*trace.Job{deadlock, matching, completed} {
				job.Host(int32(i)).Network = w.Host(i).Network
			}
		}
		if kind := reportOn(t, deadlock).Findings[0].Kind; kind != report.Deadlock {
			t.Errorf("seed %d: a deadlock was taken for %s", seed, kind)
		}
		if f := reportOn(t, matching).Findings[0]; f.Severity != report.Error || f.Kind == report.NetworkStall && len(f.Hosts) == 0 {
			t.Errorf("seed %d: a hang got %+v", seed, f)
		}
		if analysis := reportOn(t, completed); analysis.HasError() {
			t.Errorf("seed %d: a job that completed got %+v", seed, analysis.Findings)
		}
	}
}

func TestOffloadIsSuspectedIfTheLossMatchesTheOffloadedPackets(t *testing.T) {
	losing := func(offloaded uint64) wired {
		w := transferring(2)
		f := w.connect(0, 1, trace.FlowTotals{Acked: 1 << 30, Segments: 700_000, Retransmitted: 70_000, Sending: 9 * time.Second, Lossy: 8 * time.Second})
		f.Packets = &trace.FlowPackets{Offloaded: offloaded, Largest: 64 << 10, LargestPassed: 1514}
		return w
	}
	losing(2000).want(t, report.NetworkLoss, "h1", "10% of what it sends", "tso off")
	losing(200_000).want(t, report.NetworkLoss, "h1 h2", "10% of the segments")
}
