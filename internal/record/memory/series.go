package memory

import (
	"time"

	"mpitrace/trace"
)

const (
	maxSamples   = 48
	firstStretch = trace.Time(500 * time.Millisecond)
)

// A series keeps the lowest reading of each stretch of time, and doubles the stretches when it is full.
type series struct {
	samples   []trace.MemorySample
	start     trace.Time
	doublings int
}

func (s *series) add(sample trace.MemorySample) {
	if len(s.samples) == 0 {
		s.start = sample.At
	}
	s.merge(sample)
	for len(s.samples) > maxSamples {
		all := s.samples
		s.samples, s.doublings = nil, s.doublings+1
		for _, earlier := range all {
			s.merge(earlier)
		}
	}
}

func (s *series) merge(sample trace.MemorySample) {
	stretch := func(at trace.Time) trace.Time { return (at - s.start) / (firstStretch << s.doublings) }
	switch last := len(s.samples) - 1; {
	case last < 0 || stretch(sample.At) != stretch(s.samples[last].At):
		s.samples = append(s.samples, sample)
	case sample.Bytes < s.samples[last].Bytes:
		s.samples[last] = sample
	}
}
