package model

import (
	"cmp"
	"math"
	"slices"
	"time"

	"mpitrace/analyze/internal/threshold"
	"mpitrace/trace"
)

// findOutdated finds the hosts whose agents fell silent while the job went on. Wall clocks may
// disagree and agents may start at different times, so a host must lag by both measures.
func (m *Model) findOutdated() {
	var latest int64
	var longest trace.Time
	for _, h := range m.Job.Hosts {
		latest, longest = max(latest, m.clocks[h].Nanos(h.At)), max(longest, h.At-m.clocks[h].At)
	}
	m.outdated = map[*trace.Host]time.Duration{}
	for _, h := range m.Job.Hosts {
		lag := min(time.Duration(latest-m.clocks[h].Nanos(h.At)), time.Duration(longest-(h.At-m.clocks[h].At)))
		alive := slices.ContainsFunc(h.Ranks, func(r *trace.Rank) bool { return r.End == nil && !r.Finalized })
		if alive && lag > h.Pulse.SilentAfter() {
			m.outdated[h] = lag
		}
	}
}

func pulseInterval(h *trace.Host) time.Duration {
	if h.Pulse == nil {
		return 0
	}
	return h.Pulse.Interval
}

// measureStall finds how long the job has been quiet, and whether that makes a stall.
func (m *Model) measureStall() {
	const forever = time.Duration(math.MaxInt64)
	calls, payload, waits := forever, forever, false
	for _, h := range m.Job.Hosts {
		var now, last trace.Time
		alive := false
		for _, r := range h.Ranks {
			p := &m.Processes[r.Rank]
			last = max(last, r.Start, r.Progress, r.Process.FileIO)
			if p.Gone && r.End != nil {
				last = max(last, r.End.At)
			} else if !r.Finalized && !m.Completed {
				alive, now = true, max(now, p.Now)
				waits = waits || p.Waits()
			}
		}
		if now = cmp.Or(m.stoppedAt(h), now); alive && m.current(h) {
			calls = min(calls, time.Duration(now-last))
			payload = min(payload, m.payloadQuiet(h, now))
		}
	}
	if m.ProgressSeen = calls != forever; m.ProgressSeen {
		m.sinceProgress = max(min(calls, payload), 0)
	}
	if m.sinceProgress < m.StallAfter && m.advancedUntilSignal() {
		m.sinceProgress = 0
	}
	if waits {
		m.Quiet = m.sinceProgress
	}
	killed := m.Job.Run != nil && m.Job.Run.KilledOnStall && !m.Job.Frozen.IsZero()
	stallAfter := m.StallAfter
	if len(m.FirstEnded) > 0 {
		stallAfter = max(stallAfter, threshold.KillGrace) // the launcher is probably ending the job
	}
	if m.settingUp() {
		stallAfter = max(stallAfter, threshold.SetUpGrace)
	}
	m.KilledOnStall = killed
	m.Stalled = waits && (m.Quiet >= stallAfter || killed)
}

func InMPI(t trace.Thread) bool { return t.Open != nil || len(t.Polling) > 0 }

// payloadQuiet returns for how long no payload has visibly moved on a host.
func (m *Model) payloadQuiet(h *trace.Host, now trace.Time) time.Duration {
	if m.Live && h.Pulse != nil {
		return h.Pulse.Quiet
	}
	quiet := time.Duration(math.MaxInt64)
	if h.Network != nil {
		if moved := h.Network.RDMAMoved; moved != 0 {
			quiet = time.Duration(now - moved)
		}
		for i := range h.Network.Flows {
			if f := &h.Network.Flows[i]; f.Rank >= 0 && f.Moved != 0 && f.Remote.Addr() != f.Local.Addr() {
				quiet = min(quiet, time.Duration(now-f.Moved))
			}
		}
	}
	return quiet
}

// Settle returns how long a wait must have lasted before anything is concluded from it. While other
// ranks run on, it must also span the time between the snapshots of different hosts.
func (m *Model) Settle() time.Duration {
	if !m.Live || m.Stalled {
		return min(m.StallAfter/2, threshold.SettleStopped)
	}
	settle := min(m.StallAfter, threshold.SettleRunning)
	for _, h := range m.Job.Hosts {
		settle = max(settle, 3*pulseInterval(h))
	}
	return settle
}

// Still reports whether the job is stalled, or was ended after it had come to a stop.
func (m *Model) Still() bool {
	return m.Stalled || !m.Live && m.Quiet >= m.Settle() && !m.EndUnknown()
}

// EndUnknown reports whether the recording stopped, and nothing shows that the job did too.
func (m *Model) EndUnknown() bool {
	launcherEnded := m.Job.Run != nil && m.Job.Run.End != 0
	if m.Live || m.Completed || launcherEnded || m.Signalled() {
		return false
	}
	for r := range m.Job.Ranks {
		if r.End != nil && !r.Finalized {
			return false
		}
	}
	return slices.ContainsFunc(m.Job.Hosts, func(h *trace.Host) bool { return h.Liveness == trace.Silent })
}

func Unheard(h *trace.Host) bool { return h.Liveness == trace.Unrecorded || h.Liveness == trace.Silent }

// current reports whether the state of a host is recent enough to conclude anything from.
func (m *Model) current(h *trace.Host) bool {
	return m.outdated[h] == 0 && (!m.Live || !Unheard(h))
}
