// Package pprof writes a job's time in MPI as a profile for "go tool pprof".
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
	"mpitrace/export"
	"mpitrace/export/internal/digest"
	"mpitrace/trace"
)

// Write writes a profile whose stacks have two frames: the MPI function, called from the program's
// line. It returns what the user should be told.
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
}

type frame struct {
	function, file string
	line           int
}

func newBuilder(job *digest.Job) *builder {
	return &builder{job: job, locations: map[frame]*profile.Location{}, Profile: &profile.Profile{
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
	labels := map[string][]string{"rank": {strconv.Itoa(int(key.Rank))}, "host": {b.job.HostName(key.Rank)}}
	if key.Comm != 0 {
		labels["communicator"] = []string{b.job.CommName(key.Comm)}
	}
	switch key.Part {
	case digest.Open:
		labels["returned"] = []string{"no"}
	case digest.Before:
		leaf.function = "code before " + leaf.function
	}
	stack := []*profile.Location{b.location(leaf)}
	for _, f := range b.job.Frames.OfSite(key.Site) {
		stack = append(stack, b.location(frameOf(&f.Site)))
	}
	if len(stack) == 1 {
		stack = append(stack, b.location(frameOf(nil)))
	}
	b.Sample = append(b.Sample, &profile.Sample{
		Location: stack,
		Value:    []int64{int64(total.Time), int64(total.Waiting), int64(total.Caused), int64(total.Calls), int64(total.Bytes)},
		Label:    labels,
	})
}

func frameOf(site *trace.Site) frame {
	switch {
	case site == nil:
		return frame{function: "[unknown]"}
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
