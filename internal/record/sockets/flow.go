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
	busy                              time.Duration
}

func (f *flow) ends() ends { return ends{f.Local, f.Remote} }

// carriesMPI leaves out the launcher's connections, and those between a rank and its launcher.
func (f *flow) carriesMPI() bool {
	return f.Rank != trace.Launcher && (f.joinsRanks || !f.ends().withinHost())
}

func (f *flow) blocked() bool { return f.Connecting || f.Backoff > 0 || f.ZeroWindow }

// observe takes in a report on the open socket, and reports whether payload has moved.
func (f *flow) observe(s *socket, now trace.Time) (moved bool) {
	before, busyBefore := f.FlowTotals, f.busy
	info := &s.info
	ago := func(ms uint32) trace.Time { return max(now-trace.Time(ms)*trace.Time(time.Millisecond), 1) }
	f.Last, f.Connecting = now, s.state == unix.BPF_TCP_SYN_SENT
	if f.Connecting {
		f.Backoff, f.Waiting, f.sampled = info.Retransmits, f.First, now
		return false
	}
	f.observeQueues(s)
	f.count(s, now)
	f.Answered = ago(info.Last_ack_recv)
	f.Heard = max(f.Heard, f.Answered, ago(info.Last_data_recv))
	if f.Acked >= before.Acked+minPayload {
		f.Moved, moved = max(f.Moved, f.Answered), true
	}
	if f.Received >= before.Received+minPayload {
		f.Moved, moved = max(f.Moved, ago(info.Last_data_recv)), true
	}
	switch {
	case s.queued == 0:
		f.Waiting = 0
	case f.Waiting == 0 || f.Acked > before.Acked:
		f.Waiting = max(f.Answered, now-trace.Time(f.busy-busyBefore))
	}
	if f.Unsent > 0 && !f.ZeroWindow && f.Acked > before.Acked {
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
	f.InFlight = s.queued - min(s.queued, f.Unsent)
	f.MSS, f.ReceivedMSS = info.Snd_mss, info.Rcv_mss
	f.RTT, f.MinRTT = time.Duration(info.Rtt)*time.Microsecond, time.Duration(min(info.Min_rtt, info.Rtt))*time.Microsecond
	f.ZeroWindow = s.timer == probeTimer && info.Snd_wnd < info.Snd_mss || s.queued > 0 && s.knowsWindow && info.Snd_wnd == 0

	// One probe is always unanswered for a moment, and a full receiver drops what is retransmitted.
	backoff := max(info.Probes, 1) - 1
	if !f.ZeroWindow {
		backoff = max(backoff, info.Retransmits)
	}
	if info.Total_rto == 0 && info.Retransmits > f.Backoff { // kernels before 6.7 keep no total
		f.Timeouts += uint64(info.Retransmits - f.Backoff)
	}
	f.Backoff, f.WorstBackoff = backoff, max(f.WorstBackoff, backoff)
}

// count updates the totals, which go on after the socket's owner has closed it.
func (f *flow) count(s *socket, now trace.Time) {
	info := &s.info
	if f.Connecting {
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
	f.Spurious += uint64(needless)
	f.Timeouts += uint64(info.Total_rto - f.timeouts)
	f.timeouts = info.Total_rto
	f.Acked, f.Received = max(f.Acked, info.Bytes_acked), max(f.Received, info.Bytes_received)

	f.busy = time.Duration(info.Busy_time) * time.Microsecond
	sending := max(f.Sending, f.busy-time.Duration(info.Rwnd_limited)*time.Microsecond)
	if resent > needless+sent/100 || info.Retransmits > 0 {
		f.Lossy += sending - f.Sending
	}
	f.Sending = sending
}
