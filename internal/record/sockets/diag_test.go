package sockets

import (
	"net"
	"slices"
	"testing"
	"time"

	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"mpitrace/internal/test/mpitest"
	"mpitrace/trace"
)

const (
	after54  = trace.TimeoutCount
	linux418 = after54 | trace.PeerWindow | trace.SpuriousCount
	redHat7  = linux418 | trace.SendingTimes | trace.SegmentCounts | trace.UnsentBytes
)

// lacking has what tcp_info lacks at its length in Linux 3.10, Red Hat's 3.10, 4.18, 5.4 and 6.7.
var lacking = map[int]trace.Figures{104: redHat7 | trace.ByteCounts, 144: redHat7, 200: linux418, 232: after54, 248: 0}

// cut returns a report as a kernel with a tcp_info of that length would give it.
func cut(s *socket, length int) *socket {
	info := slices.Concat(bytesOf(&s.info), make([]byte, 64))[:length]
	var short socket
	short.parse(slices.Concat(bytesOf(&s.diagHeader), nl.NewRtAttr(8, []byte{1}).Serialize(), nl.NewRtAttr(inetDiagInfo, info).Serialize()))
	return &short
}

func TestANewerKernelsLongerInfo(t *testing.T) {
	s := &socket{info: unix.TCPInfo{Snd_wnd: 9}}
	if got := cut(s, len(bytesOf(&s.info))+16); got.info != s.info || unknownFigures(got.infoLength) != 0 {
		t.Errorf("got %+v", got)
	}
}

func TestTheHostsDuplicatesBoundThoseOfAFlow(t *testing.T) {
	var f flow
	s := cut(&socket{info: unix.TCPInfo{Data_segs_out: 1000, Total_retrans: 50, Busy_time: 1e6}}, 200)
	s.duplicates = 70
	if f.observe(s, second); f.Spurious != 50 || f.Lossy != 0 {
		t.Errorf("got %+v", f.FlowTotals)
	}
}

// oldKernels follows one real connection as each of the kernels would.
type oldKernels struct {
	*testing.T
	diag  *diag
	conn  net.Conn
	start time.Time
	flows map[int]*flow
}

func onOldKernels(t *testing.T, conn net.Conn) *oldKernels {
	d, err := openDiag()
	mpitest.Must(t, err)
	t.Cleanup(d.close)
	k := &oldKernels{t, d, conn, time.Now(), map[int]*flow{}}
	for length := range lacking {
		k.flows[length] = &flow{Flow: trace.Flow{First: trace.Time(time.Hour)}}
	}
	return k
}

// await samples until all kernels agree on something.
func (k *oldKernels) await(what string, holds func(*flow) bool) {
	k.Helper()
	mpitest.Eventually(k, 20*time.Second, what, func() bool {
		agreed := 0
		mpitest.Must(k, k.diag.dump(func(s *socket) {
			if s.ends().local.String() != k.conn.LocalAddr().String() {
				return
			}
			for length, f := range k.flows {
				f.observe(cut(s, min(length, s.infoLength)), trace.Time(time.Hour+time.Since(k.start)))
				if want := lacking[length] | unknownFigures(s.infoLength); f.Unknown != want {
					k.Fatalf("%d bytes lack %b, want %b", length, f.Unknown, want)
				}
				if holds(f) {
					agreed++
				}
			}
		}))
		return agreed == len(lacking)
	})
}

func TestOldKernelsTellAFullReceiverFromADeadPath(t *testing.T) {
	mpitest.InsideLab(t, func(lab *mpitest.Lab) {
		flood := func(conn net.Conn) { go func() { _, _ = conn.Write(make([]byte, 32<<20)) }() }
		unread, _ := lab.Connect(t, "h1", "h2")
		k := onOldKernels(t, unread)
		flood(unread)
		k.await("progress", func(f *flow) bool { return f.Moved != 0 })
		k.await("a closed window", func(f *flow) bool { return f.ZeroWindow && f.Backoff == 0 && f.Unsent > 0 })

		kept, _ := lab.Connect(t, "h1", "h2")
		lost, _ := lab.Connect(t, "h1", "h2")
		lab.Fault(t, "partition", "h2", 0)
		k = onOldKernels(t, lost)
		flood(lost)
		k.await("timeouts", func(f *flow) bool {
			return !f.ZeroWindow && f.Backoff >= 2 && f.InFlight > 0 && f.Unsent > 0 && f.Timeouts > 0
		})

		lab.Filter(t, "h1", "output", "meta l4proto tcp drop")
		k = onOldKernels(t, kept)
		flood(kept)
		k.await("data that stays in the host", func(f *flow) bool { return !f.ZeroWindow && f.InFlight == 0 && f.Unsent > 0 })
	})
}
