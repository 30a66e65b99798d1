package dump

import (
	"time"

	"mpitrace/export/internal/digest"
	"mpitrace/trace"
)

func (p *printer) sampleSums(job *digest.Job, r *trace.Rank) {
	for _, sum := range r.Samples {
		stack := job.Job.Host(r.Rank).Profile.Stacks.Sites(sum.Stack)
		p.record("sample-sum", field("rank", r.Rank).with("time", sum.Time).with("count", sum.Count), sum.Doing, sampledFrames(job, stack))
	}
}

func (p *printer) samples(job *digest.Job) (warnings []string) {
	return job.Samples(func(at time.Duration, s *trace.Sample) {
		if p.err == nil {
			p.record("sample", field("at", at.Seconds()).with("weight", s.Weight.Seconds()).with("rank", s.Rank).with("tid", s.TID),
				s.Doing, sampledFrames(job, s.Stack))
		}
	})
}

func sampledFrames(job *digest.Job, stack []trace.SiteID) fields {
	frames := []string{}
	for _, f := range job.Frames.OfStack(stack) {
		frames = append(frames, digest.Text(f.String()))
	}
	return field("frames", frames)
}
