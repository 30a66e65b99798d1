package netdev

import (
	"cmp"
	"slices"
	"time"

	"mpitrace/trace"
)

// The log takes a burst of events, as when a job connects, and then a steady trickle.
const (
	eventBurst    = 512
	eventInterval = trace.Time(50 * time.Millisecond)
)

// Journal collects history until the agent takes it.
type Journal struct {
	Log trace.NetworkLog
	// paidUntil is when the events so far would have ended at the steady rate.
	paidUntil trace.Time
	// Changed says that the state has changed in a way that a verdict could rest on.
	Changed bool
}

// Add logs an event, or counts it as lost.
func (j *Journal) Add(event trace.NetworkEvent) {
	if j.paidUntil-event.At >= eventBurst*eventInterval {
		j.Log.Lost++
		return
	}
	j.paidUntil = max(j.paidUntil, event.At) + eventInterval
	j.Log.Events = append(j.Log.Events, event)
}

// Take returns the history since the last call, or nil if there is none.
func (j *Journal) Take(now trace.Time) *trace.NetworkLog {
	if len(j.Log.Events) == 0 && len(j.Log.Traffic) == 0 && j.Log.Lost == 0 {
		return nil
	}
	log := j.Log
	log.To = now
	slices.SortStableFunc(log.Events, func(a, b trace.NetworkEvent) int { return cmp.Compare(a.At, b.At) })
	j.Log = trace.NetworkLog{From: now}
	return &log
}
