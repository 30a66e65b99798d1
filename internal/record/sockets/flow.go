package sockets

import (
	"net/netip"
	"time"

	"golang.org/x/sys/unix"

	"mpitrace/trace"
)

// ends identifies a connection as one side sees it.
type ends struct{ local, remote netip.AddrPort }

func (e ends) withinHost() bool {
	return e.remote.Addr().IsLoopback() || e.remote.Addr() == e.local.Addr()
}

// flow turns the kernel's running figures for a socket into a trace.Flow.
type flow struct {
	trace.Flow
	// joinsRanks marks a connection within the host whose other end is a rank too.
	joinsRanks bool
	sampled    trace.Time
	segmentsIn uint32
	// The kernel's 32-bit counts at the last sample; they wrap.
	segments, retransmitted, spurious uint32
	timeouts                          uint16
	busy, windowLimited               time.Duration
}

func (f *flow) ends() ends { return ends{f.Local, f.Remote} }

// carriesMPI leaves out the launcher's connections, and those between a rank and its launcher.
func (f *flow) carriesMPI() bool {
	return f.Rank != trace.Launcher && (f.joinsRanks || !f.ends().withinHost())
}

func (f *flow) blocked() bool { return f.Connecting || f.Backoff > 0 || f.ZeroWindow }

// observe takes in a report on the open socket, and reports whether payload has moved.
func (f *flow) observe(s *socket, now trace.Time) (moved bool) {
	before, busyBefore, sampled := f.FlowTotals, f.busy, max(f.sampled, f.First)
	info := &s.info
	ago := func(ms uint32) trace.Time { return max(now-trace.Time(ms)*trace.Time(time.Millisecond), 1) }
	f.Last, f.Connecting = now, s.state == unix.BPF_TCP_SYN_SENT
	if f.Connecting {
		f.Backoff, f.Waiting, f.sampled = info.Retransmits, f.First, now
		return false
	}
	f.Unknown = unknownFigures(s.infoLength)
	f.observeQueues(s)
	f.count(s, now)
	f.Answered = ago(info.Last_ack_recv)
	f.Heard = max(f.Heard, f.Answered, ago(info.Last_data_recv))
	acked, sent, received := f.Acked > before.Acked, f.Acked >= before.Acked+minPayload, f.Received >= before.Received+minPayload
	if !f.Knows(trace.ByteCounts) {
		sent, received = seemsToMove(info, time.Duration(now-sampled))
		acked = sent
	}
	if sent {
		f.Moved, moved = max(f.Moved, f.Answered), true
	}
	if received {
		f.Moved, moved = max(f.Moved, ago(info.Last_data_recv)), true
	}
	switch {
	case s.queued == 0:
		f.Waiting = 0
	case f.Waiting != 0 && !acked:
	case f.Knows(trace.SendingTimes):
		f.Waiting = max(f.Answered, now-trace.Time(f.busy-busyBefore))
	default:
		f.Waiting = max(f.Answered, now-trace.Time(unansweredFor(info)))
	}
	if f.Unsent > 0 && !f.ZeroWindow && acked && f.Knows(trace.SendingTimes) {
		f.Limited += f.Sending - before.Sending
		f.LimitedBytes += f.Acked - before.Acked
		if f.Timeouts == before.Timeouts && f.InFlight >= 16*f.MSS && f.RTT >= 4*f.MinRTT+5*time.Millisecond {
			f.Queued += f.Sending - before.Sending
		}
	}
	return moved
}

func (f *flow) observeQueues(s *socket) {
	info := &s.info
	f.Unsent, f.Unread, f.Overtaken = info.Notsent_bytes, s.unread, info.Sacked
	if !f.Knows(trace.UnsentBytes) {
		f.Unsent = s.queued - uint32(min(uint64(s.queued), uint64(info.Unacked)*uint64(info.Snd_mss)))
	}
	f.InFlight = s.queued - min(s.queued, f.Unsent)
	f.MSS, f.ReceivedMSS = info.Snd_mss, info.Rcv_mss
	f.RTT, f.MinRTT = time.Duration(info.Rtt)*time.Microsecond, time.Duration(min(info.Min_rtt, info.Rtt))*time.Microsecond
	if f.Knows(trace.PeerWindow) {
		f.ZeroWindow = s.timer == probeTimer && info.Snd_wnd < info.Snd_mss || s.queued > 0 && info.Snd_wnd == 0
	} else {
		f.ZeroWindow = f.seemsShutOut(s)
	}

	// One probe is always unanswered for a moment, and a full receiver drops what is retransmitted.
	backoff := max(info.Probes, 1) - 1
	if !f.ZeroWindow {
		backoff = max(backoff, info.Retransmits)
	}
	if !f.Knows(trace.TimeoutCount) && !f.ZeroWindow && info.Retransmits > f.Backoff {
		f.Timeouts += uint64(info.Retransmits - f.Backoff)
	}
	f.Backoff, f.WorstBackoff = backoff, max(f.WorstBackoff, backoff)
}

// count updates the totals, which go on after the socket's owner has closed it.
func (f *flow) count(s *socket, now trace.Time) {
	info := &s.info
	if f.Connecting || s.infoLength == 0 {
		return
	}
	if info.Segs_in != f.segmentsIn {
		f.Heard = max(f.Heard, f.sampled)
	}
	f.sampled, f.segmentsIn = now, info.Segs_in

	sent, resent, needless := info.Data_segs_out-f.segments, info.Total_retrans-f.retransmitted, info.Dsack_dups-f.spurious
	f.segments, f.retransmitted, f.spurious = info.Data_segs_out, info.Total_retrans, info.Dsack_dups
	f.Segments += uint64(sent)
	f.Retransmitted += uint64(resent)
	if !f.Knows(trace.SpuriousCount) {
		needless = uint32(min(s.duplicates, f.Retransmitted-f.Spurious))
	}
	f.Spurious += uint64(needless)
	f.Timeouts += uint64(info.Total_rto - f.timeouts)
	f.timeouts = info.Total_rto
	f.Acked, f.Received = max(f.Acked, info.Bytes_acked), max(f.Received, info.Bytes_received)

	f.busy, f.windowLimited = time.Duration(info.Busy_time)*time.Microsecond, time.Duration(info.Rwnd_limited)*time.Microsecond
	sending := max(f.Sending, f.busy-f.windowLimited)
	if resent > needless+sent/100 || info.Retransmits > 0 {
		f.Lossy += sending - f.Sending
	}
	f.Sending = sending
}
