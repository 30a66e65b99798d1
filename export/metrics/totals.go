package metrics

import (
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"mpitrace/analyze/report"
)

// rememberedDays is how long a job is known after it was last seen. A spool that is unmounted
// for less is not counted again.
const rememberedDays = 90

// Totals are counters that only rise, and the jobs that they have.
type Totals struct {
	ID    uint32             `cbor:"id"`    // tells these totals from others in one Prometheus
	Since int64              `cbor:"since"` // nanoseconds since 1970
	Sums  map[string]float64 `cbor:"sums"`  // by series
	Seen  map[uint64]int64   `cbor:"seen"`  // the last day on which each job was
}

func newTotals(now time.Time) *Totals {
	return &Totals{ID: rand.Uint32(), Since: now.UnixNano(), Sums: map[string]float64{}, Seen: map[uint64]int64{}}
}

// add counts the jobs that have ended and are new.
func (t *Totals) add(jobs []Job, now time.Time) {
	today := now.Unix() / (24 * 60 * 60)
	for _, job := range jobs {
		_, known := t.Seen[job.key]
		if !known && job.outcome == report.Running {
			continue
		}
		if t.Seen[job.key] = today; known {
			continue
		}
		for _, s := range job.increments() {
			t.Sums[s.series()] += s.value
		}
	}
	maps.DeleteFunc(t.Seen, func(_ uint64, day int64) bool { return day < today-rememberedDays })
}

// counters returns every series that there can be: increase() misses the first job of a series
// that did not begin at zero.
func (t *Totals) counters() []sample {
	all := map[string]sample{}
	for _, outcome := range outcomes {
		for _, c := range allCauses() {
			for _, s := range (Job{outcome: outcome, cause: c}).increments() {
				series := s.series()
				all[series] = sample{s.family, s.labels, t.Sums[series]}
			}
		}
	}
	samples := make([]sample, 0, len(all))
	for _, series := range slices.Sorted(maps.Keys(all)) {
		samples = append(samples, all[series])
	}
	return samples
}
