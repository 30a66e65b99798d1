package simulate

import (
	"math"
	"time"
)

const (
	neighbours   = 6
	callsPerStep = 2*neighbours + 2

	computeTime = time.Millisecond
	callTime    = 300 * time.Nanosecond // the most that a call takes when it does not wait
	haloTime    = 8 * time.Microsecond
	reduceTime  = 12 * time.Microsecond
	startUp     = 200 * time.Millisecond
)

// schedule is the timing of the whole job, from its start. Every step ends in a reduction, so the
// times of a rank follow from when each step starts and from noise that anyone can recompute.
type schedule struct {
	Options
	strides [3]int // between neighbours on the grid
	starts  []time.Duration
}

func newSchedule(o Options) *schedule {
	side := int(math.Ceil(math.Cbrt(float64(o.Ranks))))
	s := &schedule{Options: o, starts: []time.Duration{startUp}}
	for i, stride := range [3]int{1, side, side * side} {
		s.strides[i] = max(stride%o.Ranks, 1)
	}
	for step := range max(int(o.Calls/int64(o.Ranks)/callsPerStep), 2) {
		var last time.Duration
		for rank := range int32(o.Ranks) {
			last = max(last, s.computed(rank, step))
		}
		s.starts = append(s.starts, last+2*callsPerStep*callTime+haloTime+reduceTime)
	}
	return s
}

func (s *schedule) steps() int { return len(s.starts) - 1 }

func (s *schedule) end() time.Duration {
	if s.Fault == Hang {
		return s.starts[s.steps()] + stallAfter + time.Second
	}
	return s.starts[s.steps()] + 10*time.Millisecond
}

// neighbour returns the rank in a direction. Directions d and d^1 are opposite.
func (s *schedule) neighbour(rank int32, direction int) int32 {
	stride := s.strides[direction/2]
	if direction%2 == 1 {
		stride = s.Ranks - stride
	}
	return int32((int(rank) + stride) % s.Ranks)
}

// noise returns a duration below limit that depends on its arguments alone.
func (s *schedule) noise(rank int32, step, salt int, limit time.Duration) time.Duration {
	const golden = 0x9e3779b97f4a7c15
	x := s.Seed
	for _, n := range [...]uint64{uint64(rank), uint64(step), uint64(salt)} {
		x = (x + n + 1) * golden
		x ^= x >> 29
	}
	return time.Duration((x >> 32) * uint64(limit) >> 32)
}

// computed returns when a rank has done the computing of a step.
func (s *schedule) computed(rank int32, step int) time.Duration {
	work := computeTime + s.noise(rank, step, -1, computeTime/50)
	if s.Fault == Straggler && rank == s.Culprit() {
		work += computeTime
	}
	return s.starts[step] + work
}

// halosArrived returns when a rank has what its neighbours sent in a step.
func (s *schedule) halosArrived(rank int32, step int) time.Duration {
	last := s.computed(rank, step)
	for direction := range neighbours {
		last = max(last, s.computed(s.neighbour(rank, direction), step))
	}
	return last + callsPerStep*callTime + haloTime
}
