package sockets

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

// journal collects history until the agent takes it.
type journal struct {
	log trace.NetworkLog
	// paidUntil is when the events so far would have ended at the steady rate.
	paidUntil trace.Time
	// changed says that the state has changed in a way that a verdict could rest on.
	changed bool
}

func (j *journal) add(event trace.NetworkEvent) {
	if j.paidUntil-event.At >= eventBurst*eventInterval {
		j.log.Lost++
		return
	}
	j.paidUntil = max(j.paidUntil, event.At) + eventInterval
	j.log.Events = append(j.log.Events, event)
}

func (j *journal) take(now trace.Time) *trace.NetworkLog {
	if len(j.log.Events) == 0 && len(j.log.Traffic) == 0 && j.log.Lost == 0 {
		return nil
	}
	log := j.log
	log.To = now
	slices.SortStableFunc(log.Events, func(a, b trace.NetworkEvent) int { return cmp.Compare(a.At, b.At) })
	j.log = trace.NetworkLog{From: now}
	return &log
}
