package agent

import (
	"time"

	"mpitrace/internal/record/memory"
	"mpitrace/trace"
)

const (
	// quickLook is the pause between readings while a limit could be reached before the next pulse.
	quickLook = 40 * time.Millisecond
	// firstLooks is how many of them follow the first reading, when no rate is known yet.
	firstLooks = 8
	// notableShare of a limit is a rise that the next snapshot must show.
	notableShare = 0.01
	// urgentShare is one that is saved at once, since a cgroup may be killed whole, with the agent.
	urgentShare = 0.1
)

// memoryUse is the source of the ranks' memory, its limits, and the kills for lack of it.
type memoryUse struct {
	runner  *runner
	due     <-chan time.Time // set while a quick look is to come
	reading memory.Reading

	looks                int
	peak, noted, hurried float64 // shares of a limit
	previous             trace.Time

	// These belong to gather.
	watcher   *memory.Watcher
	processes []memory.Process
	at        trace.Time
	next      memory.Reading
}

func (m *memoryUse) newRunner() *runner {
	m.runner = &runner{source: m, subject: "the ranks' memory"}
	return m.runner
}

func (m *memoryUse) prepare(a *agent, _ occasion) bool {
	m.processes, m.previous, m.at = m.processes[:0], m.at, a.clock.Now()
	for _, r := range a.ranks {
		m.processes = append(m.processes, memory.Process{PID: r.hello.PID, Gone: r.gone})
	}
	return len(m.processes) > 0
}

func (m *memoryUse) gather() {
	if m.watcher == nil {
		m.watcher = memory.Watch("/")
	}
	m.next = m.watcher.Read(m.processes, m.at)
}

func (m *memoryUse) report(a *agent) {
	m.reading, m.looks = m.next, m.looks+1
	share := m.reading.Share
	// Only new peaks count, so that a job which allocates and frees all the time costs nothing more.
	rise := share - m.peak
	m.peak = max(m.peak, share)
	perPulse := rise * float64(a.interval()) / float64(max(m.at-m.previous, 1))
	racing := rise > 0 && share+4*perPulse >= 1
	if racing || m.looks <= firstLooks {
		m.due = time.After(quickLook)
	}
	if share >= m.noted+notableShare || m.reading.Kill {
		m.noted, a.written.outdated = max(m.noted, share), true
	}
	if racing && share >= m.hurried+urgentShare {
		m.hurried = share
		a.save(true)
	}
}

// addTo completes a snapshot.
func (m *memoryUse) addTo(host *trace.Host) {
	host.MemoryLimits = m.reading.Limits
	for _, r := range host.Ranks {
		r.Memory = m.reading.Ranks[r.PID]
	}
}
