package digest

import (
	"fmt"
	"time"

	"mpitrace/analyze/frames"
	"mpitrace/trace"
)

// Sampled reports whether any selected rank has samples.
func (j *Job) Sampled() bool {
	for _, r := range j.Ranks {
		if len(r.Samples) > 0 {
			return true
		}
	}
	return false
}

// Samples visits the selected samples that the history holds, each thread's in order of time. It
// returns a warning for each log that can't be read.
func (j *Job) Samples(visit func(at time.Duration, s *trace.Sample)) (warnings []string) {
	for _, h := range j.Hosts {
		for log, err := range h.SampleLogs(trace.AllTime) {
			if err != nil {
				warnings = append(warnings, Text(fmt.Sprintf("a log of samples of %s is unreadable: %v", h.Name, err)))
				continue
			}
			for s := range log.Samples {
				if at := j.Clocks.Since(h, s.At); j.Source.Ranks.Has(s.Rank) && j.Job.Host(s.Rank) == h && j.Overlaps(at, at) {
					visit(at, &s)
				}
			}
		}
	}
	return warnings
}

// SampleSums visits sums of the selected samples, of which only Rank, Doing, Stack and Weight are set.
// They come from the state, and so hold where history was dropped, unless a span of time is selected.
func (j *Job) SampleSums(visit func(*trace.Sample)) (warnings []string) {
	if j.Timed() {
		return j.Samples(func(_ time.Duration, s *trace.Sample) { visit(s) })
	}
	for _, r := range j.Ranks {
		for _, sum := range r.Samples {
			visit(&trace.Sample{Doing: sum.Doing, Rank: r.Rank, Weight: sum.Time, Stack: j.Job.Host(r.Rank).Profile.Stacks.Sites(sum.Stack)})
		}
	}
	return nil
}

// Running returns the function that the report counts a sample outside MPI for, and its frames.
func (j *Job) Running(s *trace.Sample) (frames.Function, frames.Stack) {
	function, stack := j.Frames.Running(s.Stack)
	if function.Name == "" {
		function.Name = s.Syscall
	}
	return function, stack
}

// StateFacts says how a sampled thread was held up, if it was.
func StateFacts(d trace.Doing) []Fact {
	var f facts
	f.add(d.State != trace.OnCPU, "state", Text(string(d.State)))
	f.add(d.Syscall != "", "syscall", Text(d.Syscall))
	f.add(d.File != "", "file", Text(d.File))
	return f
}
