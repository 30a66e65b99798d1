package bpf

import (
	"errors"
	"maps"
	"net"
	"net/netip"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"mpitrace/internal/test/mpitest"
	"mpitrace/trace"
)

const testRank = 7

// watched is the test's own process on lab host h1, taken for a rank by real probes.
type watched struct {
	*testing.T
	lab    *mpitest.Lab
	probes *Probes
	events []Event
}

func withProbes(t *testing.T, body func(*watched)) {
	t.Parallel()
	mpitest.InsideLab(t, func(lab *mpitest.Lab) {
		probes, err := Attach()
		mpitest.Must(t, err)
		defer probes.Close()
		if missing := probes.MissingHooks(); len(missing) > 0 {
			mpitest.Need(t, false, "this kernel lacks %v", missing)
		}
		probes.AddProcess(testRank, os.Getpid())
		// Tail loss probes would make the number of timeouts depend on timing.
		mpitest.Must(t, os.WriteFile("/proc/sys/net/ipv4/tcp_early_retrans", []byte("0"), 0))
		body(&watched{T: t, lab: lab, probes: probes})
	})
}

func wallClock() trace.Time { return trace.Time(time.Now().UnixNano()) }

// seen returns the events so far that pass a test.
func (w *watched) seen(pick func(Event) bool) []Event {
	w.probes.Events(wallClock, func(e Event) { w.events = append(w.events, e) })
	return slices.DeleteFunc(slices.Clone(w.events), func(e Event) bool { return !pick(e) })
}

// await returns the first event that passes a test, once there is one.
func (w *watched) await(what string, pick func(Event) bool) Event {
	w.Helper()
	mpitest.Eventually(w, 20*time.Second, what, func() bool { return len(w.seen(pick)) > 0 })
	return w.seen(pick)[0]
}

func ofKind(kind trace.NetworkEventKind) func(Event) bool {
	return func(e Event) bool { return e.Kind == kind }
}

func closed(e Event) bool { return e.Closed }

// packets returns the sums of a connection, and whether it is followed.
func (w *watched) packets(conn *net.TCPConn) (sums trace.FlowPackets, followed bool) {
	wanted := cookieOf(w, conn)
	w.probes.Sweep(func(cookie uint64, packets trace.FlowPackets) bool {
		if cookie == wanted {
			sums, followed = packets, true
		}
		return true
	})
	return sums, followed
}

func control(t mpitest.T, conn *net.TCPConn, do func(fd int) error) {
	raw, err := conn.SyscallConn()
	mpitest.Must(t, err)
	mpitest.Must(t, errors.Join(raw.Control(func(fd uintptr) { err = do(int(fd)) }), err))
}

func cookieOf(t mpitest.T, conn *net.TCPConn) (cookie uint64) {
	control(t, conn, func(fd int) (err error) {
		cookie, err = unix.GetsockoptUint64(fd, unix.SOL_SOCKET, unix.SO_COOKIE)
		return err
	})
	return cookie
}

func address(a net.Addr) netip.AddrPort { return netip.MustParseAddrPort(a.String()) }

func TestAConnectionFromOpeningToClose(t *testing.T) {
	withProbes(t, func(w *watched) {
		before := wallClock()
		ours, theirs := w.lab.Connect(w, "h1", "h2")
		opened := w.await("the connect", ofKind(trace.NetConnect))
		if opened.Rank != testRank || opened.Local != address(ours.LocalAddr()) || opened.Remote != address(ours.RemoteAddr()) || opened.Cookie != cookieOf(w, ours) {
			w.Errorf("got %+v for %v to %v", opened, ours.LocalAddr(), ours.RemoteAddr())
		}
		if slack := trace.Time(time.Second); opened.At < before-slack || opened.At > wallClock()+slack {
			w.Errorf("the connect is at %d, and the test began at %d", opened.At, before)
		}
		mpitest.Transfer(w, ours, theirs, 1_000_000)
		mpitest.Transfer(w, theirs, ours, 3000)
		if sums, _ := w.packets(ours); sums.Offloaded == 0 || sums.OffloadedBytes < 900_000 || sums.WorstRTT == 0 {
			w.Errorf("1 MB was sent as %+v", sums)
		}
		mpitest.Must(w, errors.Join(theirs.Close(), ours.Close()))
		const syn, fin = 1, 1
		if end := w.await("the close", closed); end.Acked-1_000_000-syn > fin || end.Received-3000 > fin || end.Error != 0 {
			w.Errorf("the connection ended with %+v", end)
		}
	})
}

func TestAnAcceptedSocketBelongsToItsListenersRank(t *testing.T) {
	withProbes(t, func(w *watched) {
		_, ours := w.lab.Connect(w, "h2", "h1")
		if e := w.await("the accept", ofKind(trace.NetAccept)); e.Rank != testRank || e.Local != address(ours.LocalAddr()) {
			w.Errorf("got %+v", e)
		}
		if events := w.seen(ofKind(trace.NetConnect)); len(events) > 0 {
			w.Errorf("another host's socket was seen: %+v", events)
		}
	})
}

func TestThreeLossesAreThreeTimeoutsAndRetransmissions(t *testing.T) {
	withProbes(t, func(w *watched) {
		ours, theirs := w.lab.Connect(w, "h1", "h2")
		w.lab.Filter(w, "sw", "forward", "iifname h1r0 meta length gt 500 numgen inc mod 1000 lt 3 drop")
		mpitest.Transfer(w, ours, theirs, 1000)
		var inARow []uint64
		for _, e := range w.seen(ofKind(trace.NetTimeout)) {
			inARow = append(inARow, e.Count)
		}
		if sums, _ := w.packets(ours); sums.Retransmitted != 3 || !slices.Equal(inARow, []uint64{1, 2, 3}) {
			w.Errorf("got timeouts %v and %+v", inARow, sums)
		}
		if drops := maps.Collect(w.probes.Drops); drops["NETFILTER_DROP"] != 0 {
			w.Errorf("a host can't see its switch's drops, but got %v", drops)
		}
	})
}

func TestDropsOnTheHostAreCountedByReason(t *testing.T) {
	withProbes(t, func(w *watched) {
		ours, theirs := w.lab.Connect(w, "h1", "h2")
		w.lab.Filter(w, "h1", "output", "meta length gt 500 numgen inc mod 1000 lt 2 drop")
		mpitest.Transfer(w, ours, theirs, 1000)
		w.await("the drop", func(e Event) bool { return e.Kind == trace.NetDrop && e.Detail == "NETFILTER_DROP" })
		if drops := maps.Collect(w.probes.Drops); drops["NETFILTER_DROP"] != 2 {
			w.Errorf("two packets were dropped, but got %v", drops)
		}
	})
}

func TestDamagedSegmentsAreCounted(t *testing.T) {
	withProbes(t, func(w *watched) {
		w.lab.Exec("h2", "ethtool", "-K", "eth0", "tx", "off").OK(w)
		w.lab.Exec("h1", "ethtool", "-K", "eth0", "rx", "off").OK(w)
		ours, theirs := w.lab.Connect(w, "h1", "h2")
		w.lab.Filter(w, "sw", "forward", "iifname h2r0 meta length gt 500 numgen inc mod 1000 lt 2 meta l4proto tcp @th,1600,16 set 0x1234")
		mpitest.Transfer(w, theirs, ours, 1000)
		if got := w.probes.BadChecksums(); got != 2 {
			w.Errorf("two segments were damaged, but got %d", got)
		}
	})
}

func TestTheLargestPacketThatPassesIsFound(t *testing.T) {
	withProbes(t, func(w *watched) {
		const headers = 14 + 20 + 32
		w.lab.Fault(w, "offload", "h1", 0, "9000")
		ours, theirs := w.lab.Connect(w, "h1", "h2")
		for _, size := range []int{100, 5000} {
			mpitest.Transfer(w, ours, theirs, size)
			mpitest.Transfer(w, theirs, ours, 1)
		}
		_, err := ours.Write(make([]byte, 1448*8))
		mpitest.Must(w, err)
		w.await("a timeout", ofKind(trace.NetTimeout))
		if sums, _ := w.packets(ours); sums.LargestPassed != 5000+headers || sums.Largest <= 9000 || sums.Largest > 1448*8+headers {
			w.Errorf("got %+v", sums)
		}
	})
}

func TestAPacketHasPassedThoughTheNextIsLost(t *testing.T) {
	withProbes(t, func(w *watched) {
		const headers = 14 + 20 + 32
		w.lab.Fault(w, "offload", "h1", 0, "2000")
		ours, theirs := w.lab.Connect(w, "h1", "h2")
		// The second packet leaves before the first is acknowledged, and no other until it times out.
		control(w, theirs, func(fd int) error { return unix.SetsockoptInt(fd, unix.SOL_TCP, unix.TCP_QUICKACK, 0) })
		for _, size := range []int{100, 1448 * 2} {
			_, err := ours.Write(make([]byte, size))
			mpitest.Must(w, err)
		}
		w.await("a timeout", ofKind(trace.NetTimeout))
		if sums, _ := w.packets(ours); sums.LargestPassed != 100+headers {
			w.Errorf("got %+v", sums)
		}
	})
}

func TestResetsAndRefusals(t *testing.T) {
	withProbes(t, func(w *watched) {
		reset := func(direction string) func(Event) bool {
			return func(e Event) bool { return e.Kind == trace.NetReset && e.Detail == direction }
		}
		ours, theirs := w.lab.Connect(w, "h1", "h2")
		mpitest.Must(w, errors.Join(theirs.SetLinger(0), theirs.Close()))
		w.await("the peer's reset", reset("received"))
		if end := w.await("the close", closed); end.Error != syscall.ECONNRESET {
			w.Errorf("got %+v", end)
		}

		_, err := net.Dial("tcp4", ours.RemoteAddr().String()) // its listener has gone
		if e := w.await("the refusal", func(e Event) bool { return e.NeverOpened }); !errors.Is(err, e.Error) || e.Rank != testRank {
			w.Errorf("got %+v for %v", e, err)
		}

		ours, _ = w.lab.Connect(w, "h1", "h2")
		local := address(ours.LocalAddr())
		mpitest.Must(w, errors.Join(ours.SetLinger(0), ours.Close()))
		if e := w.await("our reset", reset("sent")); e.Remote != address(ours.RemoteAddr()) {
			w.Errorf("got %+v for %v", e, local)
		}
	})
}

func TestAReceiverThatDoesNotReadShutsItsWindow(t *testing.T) {
	withProbes(t, func(w *watched) {
		ours, theirs := w.lab.Connect(w, "h1", "h2")
		go theirs.Write(make([]byte, 32<<20)) //nolint:errcheck // it fails when the test closes the socket
		if e := w.await("a zero window", ofKind(trace.NetZeroWindow)); e.Count != 1 || e.Local != address(ours.LocalAddr()) {
			w.Errorf("got %+v", e)
		}
	})
}

func TestEventsOverTheRateLimitAreCounted(t *testing.T) {
	withProbes(t, func(w *watched) {
		ours, _ := w.lab.Connect(w, "h1", "h2")
		const attempts, eventsEach = 1500, 2 // a reset and a close
		for attempt := range attempts {
			if _, err := net.Dial("tcp4", ours.RemoteAddr().String()); !errors.Is(err, syscall.ECONNREFUSED) {
				w.Fatal(err)
			}
			if attempt%100 == 0 { // as an agent does, to make room
				w.seen(closed)
				w.packets(ours)
			}
		}
		kept, lost := len(w.seen(func(e Event) bool { return e.Kind != trace.NetConnect })), int(w.probes.TakeLost())
		if lost == 0 || kept+lost != attempts*eventsEach {
			w.Errorf("of %d events, %d were kept and %d lost", attempts*eventsEach, kept, lost)
		}
	})
}

func TestSocketsOfOtherUsersAndHostsStayHidden(t *testing.T) {
	withProbes(t, func(w *watched) {
		given, far := w.lab.Connect(w, "h1", "h2")
		control(w, given, func(fd int) error { return unix.Fchown(fd, 65534, 65534) })
		w.probes.Adopt(testRank, cookieOf(w, far))
		before, _ := w.packets(given)
		mpitest.Transfer(w, given, far, 100_000)
		mpitest.Transfer(w, far, given, 100_000)
		if after, _ := w.packets(given); after != before {
			w.Errorf("another user's socket went from %+v to %+v", before, after)
		}
		if sums, _ := w.packets(far); sums.Sent != 0 {
			w.Errorf("another host's socket shows %+v", sums)
		}
	})
}

func TestAMissingHookTurnsOffOnlyItsProbe(t *testing.T) {
	t.Parallel()
	mpitest.InsideLab(t, func(lab *mpitest.Lab) {
		spec, err := loadObject()
		mpitest.Must(t, err)
		spec.Programs[objectProgBadChecksum].AttachTo = "no_such_tracepoint"
		attached, err := attach(spec)
		mpitest.Must(t, err)
		probes, err := open(attached)
		mpitest.Must(t, err)
		defer probes.Close()
		if !slices.Equal(probes.MissingHooks(), []string{"no_such_tracepoint"}) {
			t.Errorf("missing hooks: %v", probes.MissingHooks())
		}
		w := &watched{T: t, lab: lab, probes: probes}
		lab.Connect(t, "h1", "h2")
		probes.AddProcess(testRank, os.Getpid())
		ours, _ := lab.Connect(t, "h1", "h2")
		if events := w.seen(ofKind(trace.NetConnect)); len(events) != 1 || events[0].Local != address(ours.LocalAddr()) {
			t.Errorf("only the second connection is a rank's, but got %+v", events)
		}
	})
}

// BenchmarkAttach is what each agent does once, in the background.
func BenchmarkAttach(b *testing.B) {
	mpitest.NeedRoot(b)
	b.ReportAllocs()
	for b.Loop() {
		probes, err := Attach()
		mpitest.Must(b, err)
		probes.Close()
	}
}
