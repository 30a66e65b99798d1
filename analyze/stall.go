package analyze

import (
	"math"
	"slices"
	"time"

	"mpitrace/trace"
)

// findOutdated finds the hosts whose agents fell silent while the job went on. Wall clocks may
// disagree and agents may start at different times, so a host must lag by both measures.
func (m *model) findOutdated() {
	var latest int64
	var longest trace.Time
	for _, h := range m.job.Hosts {
		latest, longest = max(latest, m.clocks[h].Nanos(h.At)), max(longest, h.At-m.clocks[h].At)
	}
	m.outdated = map[*trace.Host]time.Duration{}
	for _, h := range m.job.Hosts {
		lag := min(time.Duration(latest-m.clocks[h].Nanos(h.At)), time.Duration(longest-(h.At-m.clocks[h].At)))
		alive := slices.ContainsFunc(h.Ranks, func(r *trace.Rank) bool { return r.End == nil && !r.Finalized })
		if alive && lag > h.Pulse.Patience() {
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
func (m *model) measureStall() {
	const forever = time.Duration(math.MaxInt64)
	calls, payload, waits := forever, forever, false
	for _, h := range m.job.Hosts {
		var now, last trace.Time
		alive := false
		for _, r := range h.Ranks {
			p := &m.processes[r.Rank]
			last = max(last, r.Start, r.Progress, r.Process.FileIO)
			if p.Gone && r.End != nil {
				last = max(last, r.End.At)
			} else if !r.Finalized {
				alive, now = true, max(now, p.Now)
				waits = waits || p.Waits()
			}
		}
		if alive && m.current(h) {
			calls = min(calls, time.Duration(now-last))
			payload = min(payload, m.payloadQuiet(h, now))
		}
	}
	if waits && calls != forever {
		m.quiet = max(min(calls, payload), 0)
	}
	killed := m.job.Run != nil && m.job.Run.KilledOnStall && !m.job.Frozen.IsZero()
	threshold := m.threshold
	if len(m.leavers) > 0 {
		threshold = max(threshold, killGrace) // the launcher is probably ending the job
	}
	if m.settingUp() {
		threshold = max(threshold, setUpGrace)
	}
	m.report.KilledOnStall = killed
	m.report.Stalled = waits && (m.quiet >= threshold || killed)
}

func inMPI(t trace.Thread) bool { return t.Open != nil || len(t.Polling) > 0 }

// payloadQuiet returns for how long no payload has visibly moved on a host.
func (m *model) payloadQuiet(h *trace.Host, now trace.Time) time.Duration {
	if m.report.Live && h.Pulse != nil {
		return h.Pulse.Quiet
	}
	quiet := time.Duration(math.MaxInt64)
	if h.Network != nil {
		for i := range h.Network.Flows {
			if f := &h.Network.Flows[i]; f.Rank >= 0 && f.Moved != 0 && f.Remote.Addr() != f.Local.Addr() {
				quiet = min(quiet, time.Duration(now-f.Moved))
			}
		}
	}
	return quiet
}

// settle returns how long a wait must have lasted before anything is concluded from it. While other
// ranks run on, it must also span the time between the snapshots of different hosts.
func (m *model) settle() time.Duration {
	if !m.report.Live || m.report.Stalled {
		return min(m.threshold/2, time.Second)
	}
	settle := min(m.threshold, 5*time.Second)
	for _, h := range m.job.Hosts {
		settle = max(settle, 3*pulseInterval(h))
	}
	return settle
}

// still reports whether the job is stalled, or was ended after it had come to a stop.
func (m *model) still() bool {
	return m.report.Stalled || !m.report.Live && m.quiet >= m.settle() && !m.endUnknown()
}

func (m *model) outcome() Outcome {
	switch r := m.report; {
	case r.Stalled && (!r.Live || r.HasError()):
		return Hung
	case r.Live:
		return Running
	case m.completed && len(m.leavers) == 0:
		return Completed
	case m.endUnknown():
		return Unknown
	}
	return Failed
}
