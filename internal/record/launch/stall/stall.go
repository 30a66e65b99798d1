// Package stall tells from the pulses of hosts whether a job has stalled, and when to ask next.
// It compares no two clocks: a pulse is recent if it has changed since the last look.
package stall

import (
	"maps"
	"slices"
	"time"

	"mpitrace/trace"
)

const (
	shortestPause = 150 * time.Millisecond
	// pausePerPulse holds the reading of pulses to 500 a second, however many hosts there are.
	pausePerPulse = 2 * time.Millisecond
	// gatheringTimeout bounds how long a stall goes untold while a host still gathers its evidence.
	gatheringTimeout = time.Second
)

// Job is what the pulses say of a job that has not ended.
type Job struct {
	ID string
	// Quiet is how long nothing has moved on any host that is heard of.
	Quiet time.Duration
	// LongestWait is that of any thread on those hosts.
	LongestWait time.Duration
	// Stalled says that both have reached the threshold, by news that is recent, and that the
	// evidence is in or overdue.
	Stalled bool
	// Still is Stalled, but for the need that some thread waits.
	Still bool
	// Suspended says that a signal or a debugger holds some rank.
	Suspended bool
	// Heard says that some host is not Silent.
	Heard bool
	// Silent has the hosts whose pulses have stopped. Their ranks may be making progress.
	Silent []string
	// Unseen is the number of ranks that no host has reported.
	Unseen int

	size, ranks int
	unsure      bool // some news is not recent
	gathering   bool // some evidence is worth waiting for
}

// Tracker follows the pulses of a recording.
type Tracker struct {
	threshold time.Duration
	lastLook  time.Time
	hosts     map[trace.PartID]*host
}

// host has a pulse, which was written between two looks.
type host struct {
	trace.Pulse
	after, before time.Time
}

// NewTracker returns a Tracker for a recording that has just begun.
func NewTracker(threshold time.Duration, now time.Time) *Tracker {
	return &Tracker{threshold: threshold, lastLook: now, hosts: map[trace.PartID]*host{}}
}

// Look takes the pulses that were read at now. It returns the jobs that have not ended, and the
// pause in which no wait can reach the threshold.
func (t *Tracker) Look(pulses []trace.Pulse, now time.Time) (jobs []*Job, pause time.Duration) {
	for _, pulse := range pulses {
		if known := t.hosts[pulse.Part]; known == nil || known.At != pulse.At {
			t.hosts[pulse.Part] = &host{pulse, t.lastLook, now}
		}
	}
	t.lastLook = now
	pace := max(shortestPause, time.Duration(len(t.hosts))*pausePerPulse)

	byID := map[string]*Job{}
	var interval time.Duration
	for _, h := range t.hosts {
		if byID[h.Job] == nil {
			byID[h.Job] = &Job{ID: h.Job}
		}
		t.add(byID[h.Job], h, pace)
		interval = max(interval, h.Interval)
	}
	pause = t.threshold
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		job := byID[id]
		if !job.Heard && job.Silent == nil {
			continue
		}
		slices.Sort(job.Silent)
		job.Unseen = max(job.size-job.ranks, 0)
		job.Still = job.Heard && !job.unsure && !job.gathering && job.Quiet >= t.threshold
		job.Stalled = job.Still && job.LongestWait >= t.threshold
		jobs = append(jobs, job)
		if job.LongestWait < t.threshold {
			pause = min(pause, t.threshold-job.LongestWait)
		} else {
			pause = min(pause, t.threshold-job.Quiet)
		}
	}
	// The look that finds a stall needs one shortly before it.
	return jobs, max(pause-interval-pace, pace)
}

func (t *Tracker) add(job *Job, h *host, pace time.Duration) {
	job.size, job.ranks = max(job.size, h.JobSize), job.ranks+h.Ranks
	switch {
	case h.Final:
	case t.lastLook.Sub(h.before) > h.SilentAfter():
		job.Silent = append(job.Silent, h.Host)
	default:
		if !job.Heard || h.Quiet < job.Quiet {
			job.Quiet = h.Quiet
		}
		job.Heard, job.LongestWait = true, max(job.LongestWait, h.LongestWait)
		recent := t.lastLook.Sub(h.after) <= 500*time.Millisecond+h.Interval+2*pace
		job.unsure, job.Suspended = job.unsure || !recent, job.Suspended || h.Suspended
		job.gathering = job.gathering || h.Gathering && h.Quiet < t.threshold+gatheringTimeout
	}
}
