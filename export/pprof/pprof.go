// Package pprof writes a job's time as a profile for "go tool pprof".
package pprof

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strconv"

	"github.com/google/pprof/profile"

	"mpitrace/analyze"
	"mpitrace/analyze/frames"
	"mpitrace/export"
	"mpitrace/export/internal/digest"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

const unknown = "[unknown]"

// Write writes a profile of the MPI calls under their callers, and of the sampled stacks between
// them. It returns what the user should be told.
func Write(w io.Writer, source export.Source) (notices []string, err error) {
	job, err := digest.New(source)
	if err != nil {
		return nil, err
	}
	totals := job.Totals(false)
	if err := job.Walk(func(step *analyze.Step) error { totals.Add(step); return nil }); err != nil {
		return nil, err
	}
	switch {
	case !source.Report.HistoryCut:
	case source.Timed():
		notices = []string{"the trace's history has gaps, and a profile of a span of time counts only the calls that it holds"}
	default:
		notices = []string{"the trace's history has gaps: time, calls and bytes are exact, and waiting covers only the calls that it holds, which for all ranks is " +
			source.Report.Stretch()}
	}
	b := newBuilder(job)
	if job.Sampled() {
		notices = append(notices, b.addSampled()...)
	}
	b.Comments = append(b.Comments, notices...)
	for _, key := range slices.SortedFunc(maps.Keys(totals.Sums), compareKeys) {
		b.addSample(key, totals.Sums[key])
	}
	return notices, b.Write(w)
}

func compareKeys(a, b digest.Key) int {
	return cmp.Or(cmp.Compare(a.Rank, b.Rank), cmp.Compare(a.Func, b.Func), cmp.Compare(a.Site, b.Site),
		cmp.Compare(a.Comm, b.Comm), cmp.Compare(a.Part, b.Part))
}

type builder struct {
	*profile.Profile
	job       *digest.Job
	locations map[frame]*profile.Location
	callers   map[callSite][]*profile.Sample
}

type frame struct {
	function, file string
	line           int
}

func newBuilder(job *digest.Job) *builder {
	return &builder{job: job, locations: map[frame]*profile.Location{}, callers: map[callSite][]*profile.Sample{}, Profile: &profile.Profile{
		SampleType: []*profile.ValueType{
			{Type: "time", Unit: "nanoseconds"}, {Type: "waiting", Unit: "nanoseconds"}, {Type: "caused_waiting", Unit: "nanoseconds"},
			{Type: "calls", Unit: "count"}, {Type: "bytes", Unit: "bytes"},
		},
		DefaultSampleType: "time",
		PeriodType:        &profile.ValueType{Type: "time", Unit: "nanoseconds"},
		Period:            1,
		TimeNanos:         job.Wall(job.Start).UnixNano(),
		DurationNanos:     int64(job.End - job.Start),
		Comments:          []string{job.Verdict()},
		// The mapping tells pprof that there is nothing left to symbolize.
		Mapping: []*profile.Mapping{{
			ID: 1, File: digest.Text(job.Report.Program), HasFunctions: true, HasFilenames: true, HasLineNumbers: true,
		}},
	}}
}

func (b *builder) addSample(key digest.Key, total *digest.Total) {
	leaf := frame{function: key.Func.String()}
	labels := b.rankLabels(key.Rank)
	if key.Comm != 0 {
		labels["communicator"] = []string{b.job.CommName(key.Comm)}
	}
	switch key.Part {
	case digest.Open:
		labels["returned"] = []string{"no"}
	case digest.Before:
		leaf.function = "code before " + leaf.function
	}
	stack := b.stack(leaf, b.job.Frames.OfSite(key.Site))
	if len(stack) == 1 {
		stack = append(stack, b.location(frameOf(nil)))
	}
	sample := b.newSample(stack, labels)
	copy(sample.Value, []int64{int64(total.Time), int64(total.Waiting), int64(total.Caused), int64(total.Calls), int64(total.Bytes)})
	if len(sample.Value) > totalTime && !key.Func.Info().Has(calls.Polls) {
		sample.Value[totalTime] = int64(total.Time)
	}
	b.shareOut(sample, b.callers[callSite{key.Rank, key.Func, key.Site}])
}

func (b *builder) rankLabels(rank int32) map[string][]string {
	return map[string][]string{"rank": {strconv.Itoa(int(rank))}, "host": {b.job.HostName(rank)}}
}

func (b *builder) newSample(stack []*profile.Location, labels map[string][]string) *profile.Sample {
	sample := &profile.Sample{Location: stack, Value: make([]int64, len(b.SampleType)), Label: labels}
	b.Sample = append(b.Sample, sample)
	return sample
}

func (b *builder) stack(leaf frame, callers frames.Stack) []*profile.Location {
	stack := []*profile.Location{b.location(leaf)}
	for _, f := range callers {
		stack = append(stack, b.location(frameOf(&f.Site)))
	}
	return stack
}

func frameOf(site *trace.Site) frame {
	switch {
	case site == nil || site.Line == 0 && site.Function == "" && site.Module == "":
		return frame{function: unknown}
	case site.Line > 0:
		return frame{cmp.Or(site.Function, path.Base(site.File)), site.File, site.Line}
	case site.Function != "":
		return frame{function: site.Function, file: fmt.Sprintf("%s+%#x", path.Base(site.Module), site.Offset)}
	}
	return frame{function: fmt.Sprintf("%s+%#x", path.Base(site.Module), site.Offset)}
}

// location gives each line a function of its own. pprof joins those of one name.
func (b *builder) location(f frame) *profile.Location {
	if b.locations[f] == nil {
		id := uint64(len(b.Location) + 1)
		function := &profile.Function{ID: id, Name: digest.Text(f.function), Filename: digest.Text(f.file)}
		b.locations[f] = &profile.Location{ID: id, Mapping: b.Mapping[0], Line: []profile.Line{{Function: function, Line: int64(f.line)}}}
		b.Function, b.Location = append(b.Function, function), append(b.Location, b.locations[f])
	}
	return b.locations[f]
}
