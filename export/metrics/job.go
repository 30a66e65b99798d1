// Package metrics turns jobs' summaries into Prometheus's text and OTLP metrics: one job's gauges, and
// counters of many. A summary may be any user's file, so its labels are held to known sets.
package metrics

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"mpitrace/analyze/report"
	"mpitrace/trace"
)

// mostCoreSeconds is beyond any real job. A wild figure would blunt a counter for good.
const mostCoreSeconds = 1e13

// A Job is the little of a summary that metrics need.
type Job struct {
	key         uint64
	shard       byte // the same whoever sends the job
	end         time.Time
	outcome     report.Outcome
	cause       cause
	coreSeconds float64
	lost        [len(losses)]float64
	efficiency  [len(factors)]float64
	rated       bool // its efficiency is known
}

// JobOf takes the owner into a job's identity, so that no user can have another's job passed over.
func JobOf(s *trace.Summary, owner int) Job {
	identity := sha256.Sum256(fmt.Appendf(nil, "%q %q", s.Run, s.Job))
	owned := sha256.Sum256(fmt.Append(identity[:], owner))
	job := Job{
		key: binary.BigEndian.Uint64(owned[:]), shard: identity[0] % shards,
		end:     time.Unix(0, s.Started).Add(time.Duration(s.Seconds * float64(time.Second))),
		outcome: report.Outcome(s.Outcome), cause: causeOf(s), coreSeconds: plausible(s.CoreSeconds(), mostCoreSeconds),
	}
	if s.Live {
		job.outcome = report.Running
	} else if !slices.Contains(outcomes, job.outcome) {
		job.outcome = report.Unknown
	}
	for i, lost := range [...]float64{s.Lost.Hang, s.Lost.Death, s.Lost.Waiting} {
		job.lost[i] = min(plausible(lost, mostCoreSeconds), job.coreSeconds)
	}
	if e := s.Efficiency; e != nil {
		job.rated = true
		for i, share := range [...]float64{e.Parallel, e.LoadBalance, e.Communication} {
			job.efficiency[i] = min(plausible(share, 2), 1) // rounding may pass 1
		}
	}
	return job
}

// plausible returns zero for what is out of range or not a number.
func plausible(value, most float64) float64 {
	if value > 0 && value <= most {
		return value
	}
	return 0
}

var (
	jobOutcome    = &family{"mpitrace_job_outcome", "", "1 for the job's outcome and cause."}
	jobCore       = &family{"mpitrace_job_core_seconds", "s", "The job's cores times its duration."}
	jobLost       = &family{"mpitrace_job_lost_core_seconds", "s", "What the job lost to a hang, a death or waiting."}
	jobEfficiency = &family{"mpitrace_job_efficiency_ratio", "1", "The job's efficiency in the POP model."}
)

func (j Job) gauges(more ...label) []sample {
	with := func(own ...label) []label {
		return slices.Concat(own, []label{{"outcome", string(j.outcome)}}, j.cause.labels(), more)
	}
	samples := []sample{{jobOutcome, with(), 1}, {jobCore, with(), j.coreSeconds}}
	for i, loss := range losses {
		samples = append(samples, sample{jobLost, with(label{"loss", loss}), j.lost[i]})
	}
	for i, factor := range factors {
		if j.rated {
			samples = append(samples, sample{jobEfficiency, with(label{"factor", factor}), j.efficiency[i]})
		}
	}
	return samples
}

var (
	jobsTotal   = &family{"mpitrace_jobs_total", "", "Jobs that have ended."}
	coreTotal   = &family{"mpitrace_core_seconds_total", "s", "Their cores times their duration."}
	lostTotal   = &family{"mpitrace_lost_core_seconds_total", "s", "What they lost to hangs, deaths and waiting."}
	ratedTotal  = &family{"mpitrace_rated_core_seconds_total", "s", "Core-seconds of the jobs whose efficiency is known."}
	usefulTotal = &family{"mpitrace_efficient_core_seconds_total", "s", "Those core-seconds times each job's efficiency in the POP model."}
)

// increments returns what the job adds to the counters.
func (j Job) increments() []sample {
	outcome, rated := label{"outcome", string(j.outcome)}, 0.0
	if j.rated {
		rated = j.coreSeconds
	}
	samples := []sample{
		{jobsTotal, append([]label{outcome}, j.cause.labels()...), 1},
		{coreTotal, []label{outcome}, j.coreSeconds},
		{ratedTotal, nil, rated},
	}
	for i, loss := range losses {
		samples = append(samples, sample{lostTotal, append([]label{{"loss", loss}}, j.cause.labels()...), j.lost[i]})
	}
	for i, factor := range factors {
		samples = append(samples, sample{usefulTotal, []label{{"factor", factor}}, rated * j.efficiency[i]})
	}
	return samples
}
