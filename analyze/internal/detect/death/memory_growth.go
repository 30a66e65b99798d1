package death

import (
	"slices"
	"time"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/report"
	"mpitrace/trace"
)

func init() {
	detect.Register(detect.Detector{
		Name: "memory-growth", Doc: "a rank's memory grows steadily towards a limit",
		Class: report.Circumstance, Certainty: report.Inferred, Run: memoryGrowth,
	})
}

// memoryGrowth warns of the limit that will be reached first, or that a vanished job was close to.
func memoryGrowth(m *model.Model) []report.Finding {
	var findings []report.Finding
	var soonest float64
	for _, h := range m.Job.Hosts {
		for _, pool := range model.MemoryPools(h) {
			if m.Live && !model.Unheard(h) {
				if f, left, grows := approach(pool); grows && (findings == nil || left < soonest) {
					findings, soonest = []report.Finding{f}, left
				}
			} else if !m.Completed && vanishedNearLimit(pool) {
				return []report.Finding{lastReading(pool)}
			}
		}
	}
	return findings
}

// approach returns the warning for a pool that fills steadily, and the seconds that are left.
func approach(pool model.MemoryPool) (f report.Finding, left float64, grows bool) {
	var growing []*trace.Rank
	var rate float64
	var watched time.Duration
	for _, r := range pool.Ranks {
		if own, span := steadyGrowth(r); own > 0 {
			growing, rate, watched = append(growing, r), rate+own, max(watched, span)
		}
	}
	if rate == 0 {
		return f, 0, false
	}
	left = float64(pool.Left()) / rate
	culprits := report.RankSet(numbersOf(growing))
	return report.Finding{
		Kind: report.MemoryGrowth, Severity: report.Warning, Culprits: culprits, Hosts: []string{pool.Host.Name},
		Summary: report.Say("memory grows steadily in %s, by %s a minute. At that rate %s runs out in about %s: %s.",
			report.Ranks(culprits), report.Bytes(60*rate), report.Host(pool.Host.Name), report.Seconds(left), limitOf(pool)),
		Evidence: append(sizeLines(pool, growing), report.Say("%s are left", report.Bytes(pool.Left()))),
		Advice:   []report.Statement{report.Text("If the job needs longer, have it write a checkpoint now."), findTheLeak(culprits), askForMore(pool)},
	}, left, left <= threshold.GrowthHorizon*watched.Seconds()
}

// steadyGrowth returns the bytes a second by which a rank past its start-up grows, and for how long it has.
func steadyGrowth(r *trace.Rank) (rate float64, span time.Duration) {
	var calls uint64
	for _, total := range r.Ledger.Totals {
		calls += total.Calls
	}
	if r.End != nil || calls < threshold.CallsPastStartUp {
		return 0, 0
	}
	series := r.Memory.Series
	for i, length := range []int{len(series) * 3 / 4, len(series) / 2, len(series) / 4} {
		recent := series[len(series)-length:]
		if length < threshold.LeastGrowthSamples {
			break
		}
		span = time.Duration(recent[length-1].At - recent[0].At)
		rate = steadyRate(recent)
		if rate > 0 && span >= threshold.LeastGrowthTime && r.Progress > recent[length/2].At && (i == 0 || beganLate(series[:len(series)-length], recent)) {
			return rate, span
		}
	}
	return 0, 0
}

// beganLate reports whether recent growth is something new. It must pass all earlier heights, unlike
// a sawtooth, and be faster than just before, unlike a start-up that tails off.
func beganLate(before, recent []trace.MemorySample) bool {
	return !slices.ContainsFunc(before, func(s trace.MemorySample) bool { return s.Bytes >= recent[len(recent)/2].Bytes }) &&
		slope(recent[0], recent[len(recent)-1]) > slope(before[len(before)-len(recent)/2], recent[0])
}

func slope(from, to trace.MemorySample) float64 {
	return float64(to.Bytes-from.Bytes) / time.Duration(max(to.At-from.At, 1)).Seconds()
}

// steadyRate is zero unless each quarter of the samples rises at half their overall rate or more.
func steadyRate(samples []trace.MemorySample) float64 {
	last := len(samples) - 1
	if samples[last].Bytes-samples[0].Bytes < threshold.LeastGrowth {
		return 0
	}
	rate := slope(samples[0], samples[last])
	for quarter := range 4 {
		if slope(samples[last*quarter/4], samples[last*(quarter+1)/4]) < rate/2 {
			return 0
		}
	}
	return rate
}

// vanishedNearLimit covers a cgroup that is killed whole, which leaves no agent to see why.
func vanishedNearLimit(pool model.MemoryPool) bool {
	grown, _ := grownRanks(pool)
	return !pool.Host.Final && len(grown) > 0 && pool.Bytes-pool.Left() >= pool.Share(threshold.NearLimit) &&
		!slices.ContainsFunc(pool.Ranks, func(r *trace.Rank) bool { return r.End != nil })
}

func lastReading(pool model.MemoryPool) report.Finding {
	grown, _ := grownRanks(pool)
	culprits := report.RankSet(numbersOf(grown))
	return report.Finding{
		Kind: report.MemoryGrowth, Severity: report.Warning, Culprits: culprits, Hosts: []string{pool.Host.Name},
		Summary: report.Say("when the recording on %s stopped, memory had grown in %s and only %s were left: %s. The job may have been killed for that, together with its recording.",
			report.Host(pool.Host.Name), report.Ranks(culprits), report.Bytes(pool.Left()), limitOf(pool)),
		Evidence: sizeLines(pool, grown),
		Advice: []report.Statement{
			report.Text("Ask the batch system whether the job ran out of memory (Slurm: sacct -o State,MaxRSS)."), findTheLeak(culprits), askForMore(pool),
		},
	}
}
