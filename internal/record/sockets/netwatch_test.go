package sockets

import (
	"net"
	"os"
	"slices"
	"testing"
	"time"

	"mpitrace/internal/record/netdev"
	"mpitrace/internal/record/rdma"
	"mpitrace/internal/test/mpitest"
	"mpitrace/trace"
)

func watchThisProcess(tb testing.TB, bpf string) *Watcher {
	start := time.Now()
	w := Start(Options{BPF: bpf, Now: func() trace.Time { return trace.Time(time.Hour + time.Since(start)) }})
	tb.Cleanup(w.Close)
	w.AddRank(3, os.Getpid())
	return w
}

// awaitFlow samples until the flow of a connection passes a test.
func awaitFlow(t *testing.T, w *Watcher, conn net.Conn, what string, holds func(trace.Flow) bool) {
	t.Helper()
	mpitest.Eventually(t, 20*time.Second, what, func() bool {
		w.Sample()
		return slices.ContainsFunc(w.State().Flows, func(f trace.Flow) bool {
			return f.Local.String() == conn.LocalAddr().String() && f.Rank == 3 && holds(f)
		})
	})
}

func TestOnlyPayloadIsProgress(t *testing.T) {
	mpitest.InsideLab(t, func(lab *mpitest.Lab) {
		w := watchThisProcess(t, "off")
		ours, theirs := lab.Connect(t, "h1", "h2")
		mpitest.Transfer(t, ours, theirs, 100_000)
		mpitest.Eventually(t, 20*time.Second, "progress", w.Sample)
		awaitFlow(t, w, ours, "the exact count", func(f trace.Flow) bool { return f.Acked == 100_001 && f.Waiting == 0 })
		w.Sample()

		mpitest.Transfer(t, theirs, ours, 16) // a heartbeat
		lab.Fault(t, "partition", "h2", 0)
		_, err := ours.Write(make([]byte, 5000))
		mpitest.Must(t, err)
		mpitest.Eventually(t, 20*time.Second, "two timeouts", func() bool {
			if w.Sample() {
				t.Fatal("a heartbeat or a retransmission was taken for progress")
			}
			f := w.State().Flows[0]
			return f.Backoff >= 2 && f.InFlight == 5000 && f.Received == 16
		})
	})
}

func TestNICsAreDescribed(t *testing.T) {
	mpitest.InsideLab(t, func(lab *mpitest.Lab) {
		lab.Exec("h1", "ethtool", "-K", "eth0", "tso", "off").OK(t)
		w := watchThisProcess(t, "off")
		w.SampleNICs()
		nics := w.State().NICs
		if len(nics) != 1 || nics[0].Name != "eth0" || nics[0].Driver != "veth" || nics[0].MTU != 1500 || nics[0].Addresses[0].String() != "10.77.0.1/24" ||
			slices.Contains(nics[0].Offloads, "tso") || !slices.Contains(nics[0].Offloads, "gso") {
			t.Errorf("got %+v", nics)
		}
		lab.Exec("sw", "ip", "link", "set", "h1r0", "down").OK(t)
		mpitest.Eventually(t, 20*time.Second, "the link to go down", func() bool {
			w.SampleNICs()
			nic := w.State().NICs[0]
			return !nic.Up && nic.Changed != 0
		})
	})
}

func TestProbesAdoptASocketOlderThanThey(t *testing.T) {
	mpitest.InsideLab(t, func(lab *mpitest.Lab) {
		ours, theirs := lab.Connect(t, "h1", "h2")
		w := watchThisProcess(t, "auto")
		awaitFlow(t, w, ours, "offloaded packets", func(f trace.Flow) bool {
			mpitest.Transfer(t, ours, theirs, 100_000)
			return f.Packets != nil && f.Packets.Offloaded > 0
		})
	})
}

// BenchmarkSample is the work of one pulse beside a quiet job, with all that is due only now and then.
func BenchmarkSample(b *testing.B) {
	var now trace.Time
	w := &Watcher{now: func() trace.Time { return now }, owners: newOwners(), journal: &netdev.Journal{}}
	w.rdma = rdma.NewWatcher(w.journal)
	w.sockets, w.devices = newSockets(w.owners, w.journal), newDevices(w.journal, &w.mu)
	defer w.Close()
	w.AddRank(0, os.Getpid())
	b.ReportAllocs()
	for b.Loop() {
		now += trace.Time(400 * time.Millisecond)
		w.Sample()
		w.SampleNICs()
	}
}
