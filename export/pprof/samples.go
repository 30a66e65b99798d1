package pprof

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/google/pprof/profile"

	"mpitrace/analyze/frames"
	"mpitrace/export/internal/digest"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// The places of a sample's values. Only a job with samples has those from totalTime on.
const (
	mpiTime = iota
	waitingTime
	causedTime
	callCount
	byteCount
	totalTime
	cpuTime
	offCPUTime
)

// callSite is a rank's calls of one function from one place.
type callSite struct {
	rank     int32
	function calls.Func
	site     trace.SiteID
}

// addSampled adds all samples of stacks, and notes in b.callers how each call site was reached.
func (b *builder) addSampled() (warnings []string) {
	b.DefaultSampleType = "total"
	for _, name := range []string{"total", "cpu", "off_cpu"} {
		b.SampleType = append(b.SampleType, &profile.ValueType{Type: name, Unit: "nanoseconds"})
	}
	alike := map[string]*profile.Sample{}
	return b.job.SampleSums(func(s *trace.Sample) {
		if s.State == trace.Stopped || s.Weight == 0 {
			return
		}
		key := fmt.Sprintf("%d %v %#v", s.Rank, s.Stack, s.Doing)
		sample := alike[key]
		if sample == nil {
			sample = b.newSample(b.sampledStack(s), b.sampleLabels(s))
			if alike[key] = sample; s.In != 0 && len(s.Stack) > 0 {
				site := callSite{s.Rank, s.In, s.Site}
				b.callers[site] = append(b.callers[site], sample)
			}
		}
		// The time of calls is known exactly, but for that of failed polls.
		if s.Works() || s.In != 0 && s.In.Info().Has(calls.Polls) {
			sample.Value[totalTime] += int64(s.Weight)
		}
		if s.State == trace.OnCPU || s.State == trace.InKernel {
			sample.Value[cpuTime] += int64(s.Weight)
		} else {
			sample.Value[offCPUTime] += int64(s.Weight)
		}
	})
}

func (b *builder) sampleLabels(s *trace.Sample) map[string][]string {
	labels := b.rankLabels(s.Rank)
	for _, fact := range digest.StateFacts(s.Doing) {
		labels[fact.Name] = []string{fmt.Sprint(fact.Value)}
	}
	if s.Worker {
		labels["thread"] = []string{"worker"}
	}
	if s.PythonLate {
		labels["python"] = []string{"late"}
	}
	return labels
}

// sampledStack ends in the MPI function, without the library's own frames, or in what the thread ran.
func (b *builder) sampledStack(s *trace.Sample) []*profile.Location {
	if s.In != 0 {
		callers, site := b.job.Frames.OfCall(&trace.Signature{Func: s.In, Site: s.Site}, s.Stack).Shown(), b.job.Frames.OfSite(s.Site)
		if len(site) > 0 && !slices.ContainsFunc(callers, func(f *frames.Frame) bool { return f.Key() == site[0].Key() }) {
			callers = site // the call's own line is certain, and a stack may have been read too late
		}
		return b.stack(frame{function: s.In.String()}, callers)
	}
	function, stack := b.job.Running(s)
	leaf, callers := frame{function: cmp.Or(function.Name, unknown)}, frames.Stack(nil)
	if len(stack) > 0 {
		if callers = stack[1:].Shown(); stack[0].Line > 0 {
			leaf = frameOf(&stack[0].Site)
		}
	}
	return b.stack(leaf, callers)
}

// shareOut takes the exact times out of a call site's sample, and gives them to the stacks by which
// that site was reached, as their samples are. Samples don't tell how its calls and bytes divide.
func (b *builder) shareOut(exact *profile.Sample, reached []*profile.Sample) {
	sampled := func(s *profile.Sample) time.Duration { return time.Duration(s.Value[cpuTime] + s.Value[offCPUTime]) }
	var left time.Duration
	for _, s := range reached {
		left += sampled(s)
	}
	for _, s := range reached {
		part := b.newSample(slices.Concat(exact.Location[:1], s.Location[1:]), exact.Label)
		for _, i := range []int{mpiTime, waitingTime, causedTime, totalTime} {
			if part.Value[i] = exact.Value[i]; sampled(s) < left {
				part.Value[i] = int64(float64(exact.Value[i]) * float64(sampled(s)) / float64(left))
			}
			exact.Value[i] -= part.Value[i]
		}
		left -= sampled(s)
	}
}
