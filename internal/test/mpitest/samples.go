package mpitest

import (
	"slices"

	"mpitrace/trace"
)

// Spot is a sum of samples with its stack, innermost first. A frame is zero where the stack is cut.
type Spot struct {
	trace.SampleSum
	Frames []trace.Site
}

// Has reports whether a function is in the stack, also as the one into which a frame was inlined.
func (s Spot) Has(function string) bool {
	return slices.ContainsFunc(s.Frames, func(frame trace.Site) bool {
		return frame.Function == function || slices.ContainsFunc(frame.InlinedInto, func(l trace.SourceLine) bool { return l.Function == function })
	})
}

// Spots returns the sums of the samples that a trace's ranks have on the CPU, outside the kernel.
func Spots(t T, path string) (spots []Spot) {
	t.Helper()
	recorded, err := trace.OpenState(path)
	Must(t, err)
	defer recorded.Close()
	for _, job := range recorded.Jobs {
		for rank := range job.Ranks {
			for _, sum := range rank.Samples {
				if sum.State == trace.OnCPU {
					spots = append(spots, Spot{sum, framesOf(job, job.Host(rank.Rank).Profile.Stacks.Sites(sum.Stack))})
				}
			}
		}
	}
	return spots
}

func framesOf(job *trace.Job, ids []trace.SiteID) []trace.Site {
	frames := make([]trace.Site, len(ids))
	for i, id := range ids {
		if site := job.Site(id); site != nil {
			frames[i] = *site
		}
	}
	return frames
}
