package sampling

import (
	"math/rand/v2"
	"slices"
	"time"

	"mpitrace/shim/config"
)

const (
	// The period begins short, so that a short job has enough samples, and grows with the job's age.
	firstPeriod, lastPeriod = 10 * time.Millisecond, 50 * time.Millisecond
	ageInPeriods            = 500
	// costShare is how many times its cost a round is spread over, for each core of the job.
	costShare = 500
	// longestPeriod bounds what costly rounds make of the period.
	longestPeriod = 500 * time.Millisecond
)

// pace chooses how often threads are sampled.
type pace struct {
	period time.Duration
	fixed  bool
	began  time.Time
	costs  []time.Duration // of the last rounds, for each core
	owed   time.Duration   // CPU time since the last round, for samples that were read early
	spread float64         // periods from one round to the next, lately
}

func newPace(rate int) pace {
	if rate == config.AutoSample || rate == 0 {
		return pace{period: firstPeriod, began: time.Now(), spread: 1}
	}
	return pace{period: time.Second / time.Duration(rate), fixed: true}
}

// payingCores is over how many cores the sampler's cost spreads. With no CPU to spare it takes one from
// some rank, for which all others may wait, so more ranks do not make it cheaper.
func payingCores(ranks, busyThreads, cpus int) int {
	const mostOnFullHost = 2
	if max(ranks, busyThreads) >= cpus {
		return min(ranks, cpus, mostOnFullHost)
	}
	return ranks
}

// charge takes the CPU time of a round. The median of the last few counts, since one that meets
// new code pays for it only once.
func (p *pace) charge(took time.Duration, cores int) {
	const remembered = 16
	if p.fixed {
		return
	}
	p.period = min(max(time.Since(p.began)/ageInPeriods, firstPeriod), lastPeriod)
	if p.period == lastPeriod { // a short job needs its samples more
		took += p.owed
	}
	p.owed = 0
	if p.costs = append(p.costs, took/time.Duration(cores)); len(p.costs) > remembered {
		p.costs = p.costs[1:]
		affordable := time.Duration(float64(costShare*slices.Sorted(slices.Values(p.costs))[remembered/2]) / p.spread)
		p.period = min(max(p.period, affordable), longestPeriod)
	}
}

// pause returns the time to the next round, in which rings of some capacity do not fill. It is
// random, so that rounds don't keep step with the program.
func (p *pace) pause(capacity int) time.Duration {
	p.spread = 0.65 * float64(capacity)
	return jittered(time.Duration(p.spread*float64(p.period)), 0.2)
}

func jittered(d time.Duration, share float64) time.Duration {
	return time.Duration(float64(d) * (1 + share*(2*rand.Float64()-1)))
}
