package sockets

import (
	"time"
	"unsafe"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"mpitrace/trace"
)

// unknownFigures returns what a tcp_info of so many bytes lacks. Its length decides and not the
// kernel's version, since distributions port fields back.
func unknownFigures(length int) (unknown trace.Figures) {
	var info unix.TCPInfo
	for _, last := range [...]struct {
		offset uintptr
		of     trace.Figures
	}{
		{unsafe.Offsetof(info.Bytes_received), trace.ByteCounts},
		{unsafe.Offsetof(info.Notsent_bytes), trace.UnsentBytes},
		{unsafe.Offsetof(info.Data_segs_out), trace.SegmentCounts},
		{unsafe.Offsetof(info.Rwnd_limited), trace.SendingTimes},
		{unsafe.Offsetof(info.Dsack_dups), trace.SpuriousCount},
		{unsafe.Offsetof(info.Snd_wnd), trace.PeerWindow},
		{unsafe.Offsetof(info.Total_rto), trace.TimeoutCount},
	} {
		if uintptr(length) <= last.offset {
			unknown |= last.of
		}
	}
	return unknown
}

// seemsShutOut tells a closed window without its size: the peer answers, and yet takes nothing.
func (f *flow) seemsShutOut(s *socket) bool {
	info := &s.info
	if s.timer == probeTimer {
		// The timer also runs while the host drops its own packets, but then no probe gets an answer.
		return info.Probes == 0 || info.Backoff > info.Probes
	}
	const promptMS = 50
	answered := info.Last_ack_recv <= info.Last_data_sent && info.Last_data_sent-info.Last_ack_recv <= promptMS+info.Rtt/1000
	heldByWindow := time.Duration(info.Rwnd_limited)*time.Microsecond > f.windowLimited || !f.Knows(trace.SendingTimes)
	return s.queued > 0 && info.Backoff > 0 && answered && heldByWindow
}

// unansweredFor works out from the doubling of the timeout how long ago the oldest data was first sent.
func unansweredFor(info *unix.TCPInfo) time.Duration {
	return time.Duration(info.Last_data_sent)*time.Millisecond + time.Duration(info.Rto-info.Rto>>info.Backoff)*time.Microsecond
}

// seemsToMove stands in for the counts of bytes. It takes a heartbeat for progress, so that a slow
// transfer is never taken for a stall.
func seemsToMove(info *unix.TCPInfo, sinceSample time.Duration) (sent, received bool) {
	recent := func(ms uint32) bool { return time.Duration(ms)*time.Millisecond < sinceSample }
	return info.Backoff == 0 && recent(info.Last_data_sent) && recent(info.Last_ack_recv), recent(info.Last_data_recv)
}

// duplicates follows how often peers told this host that a retransmission had been needless. Where a
// socket has no such count of its own, the host's bounds it.
type duplicates struct {
	total, rise uint64
	fresh       bool // read for this sample
}

func newDuplicates() duplicates {
	var d duplicates
	d.sinceLast()
	return duplicates{total: d.total}
}

// sinceLast returns the rise up to this sample.
func (d *duplicates) sinceLast() uint64 {
	if d.fresh {
		return d.rise
	}
	d.fresh, d.rise = true, 0
	if self, err := procfs.Self(); err == nil {
		if stats, err := self.Netstat(); err == nil && stats.TCPDSACKRecv != nil {
			total := uint64(*stats.TCPDSACKRecv)
			d.total, d.rise = total, total-min(total, d.total)
		}
	}
	return d.rise
}
