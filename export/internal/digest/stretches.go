package digest

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"mpitrace/analyze/frames"
	"mpitrace/internal/present/words"
	"mpitrace/trace"
)

// Stretch is samples in a row that show one thread in one function, outside MPI.
type Stretch struct {
	Rank     int32
	TID      int
	Function frames.Function
	Frames   frames.Stack // of its first sample
	trace.Doing
	From, To time.Duration

	first, sampled time.Duration
	samples        int64
}

// Name returns the function, as the report has it.
func (s *Stretch) Name() string { return Text(s.Function.String()) }

// Facts describes a stretch.
func (s *Stretch) Facts() []Fact {
	f := facts{{"samples", s.samples}, {"sampled_ns", int64(s.sampled)}}
	f.add(len(s.Frames) > 0, "site", Text(s.Frames.Lead().Value().String()))
	return append(f, StateFacts(s.Doing)...)
}

// Stretches is those that an export shows, by rank and time.
type Stretches struct {
	Kept    []Stretch
	Notices []string
}

// Stretches keeps the longest that fit into a budget which they share with the calls: what those
// leave of it, or an eighth where they don't all fit anyway. It looks only at the wanted samples.
func (j *Job) Stretches(budget int, wanted func(*trace.Sample) bool) Stretches {
	longest := top[Stretch]{size: budget / 8}
	if spare := int64(budget) - j.Events(); spare >= 0 {
		longest.size = int(spare)
	}
	all := 0
	end := func(s *Stretch) {
		if s.samples == 0 {
			return
		}
		if all++; longest.wants(int64(s.sampled)) {
			longest.add(int64(s.sampled), *s)
		}
	}
	open := map[[2]int]*Stretch{}
	warnings := j.Samples(func(at time.Duration, sample *trace.Sample) {
		if !wanted(sample) {
			return
		}
		thread := [2]int{int(sample.Rank), sample.TID}
		if open[thread] == nil {
			open[thread] = new(Stretch)
		}
		s, next := open[thread], j.stretchOf(at, sample)
		if next.samples > 0 && s.samples > 0 && s.Function == next.Function && s.Doing == next.Doing && next.From-s.To <= sample.Weight {
			s.To, s.sampled, s.samples = max(s.To, at), s.sampled+sample.Weight, s.samples+1
			return
		}
		end(s)
		next.From, next.To = max(next.From, s.To), max(next.To, s.To)
		*s = next
	})
	for _, thread := range slices.SortedFunc(maps.Keys(open), func(a, b [2]int) int { return slices.Compare(a[:], b[:]) }) {
		end(open[thread])
	}
	kept := longest.best()
	slices.SortFunc(kept, func(a, b Stretch) int {
		return cmp.Or(cmp.Compare(a.Rank, b.Rank), cmp.Compare(a.first, b.first), cmp.Compare(a.TID, b.TID))
	})
	for rest := kept; len(rest) > 0; {
		rest = j.trimToCalls(rest)
	}
	if all > len(kept) {
		warnings = append(warnings, "left out the shortest "+words.Number(all-len(kept))+" of "+words.Count(all, "sampled run")+" of functions; pprof has them all")
	}
	return Stretches{kept, warnings}
}

// stretchOf returns the stretch of one sample. It has no samples if that shows no function at work.
func (j *Job) stretchOf(at time.Duration, sample *trace.Sample) Stretch {
	s := Stretch{Rank: sample.Rank, TID: sample.TID, Doing: sample.Doing, first: at, sampled: sample.Weight}
	s.From, s.To = j.Clip(max(at-sample.Weight, 0), at)
	s.Site, s.PythonLate = 0, false // neither ends a stretch
	if !sample.Works() {
		return s
	}
	s.Function, s.Frames = j.Running(sample)
	if entersMPI := len(s.Frames) > 0 && s.Frames[0].Owner == frames.MPI; s.Function.Name != "" && !entersMPI {
		s.samples = 1
	}
	return s
}

// trimToCalls has the stretches of the first rank begin no earlier than the call before their first
// sample ended, since a sample stands for more time than it saw. It returns those of the other ranks.
func (j *Job) trimToCalls(all []Stretch) []Stretch {
	rank, next := all[0].Rank, 0
	var left time.Duration
	trimBefore := func(exit time.Duration) {
		for ; next < len(all) && all[next].Rank == rank && all[next].first < exit; next++ {
			if s := &all[next]; !s.Worker {
				s.From = max(s.From, left)
			}
		}
	}
	host, cursor := j.Job.Host(rank), j.Job.Events(rank)
	for batch := cursor.Next(); batch != nil; batch = cursor.Next() {
		for _, e := range batch.Events {
			if e.Call.Thread == 0 && !e.Call.Folded {
				exit := j.Clocks.Since(host, e.Exit)
				trimBefore(exit)
				left = exit
			}
		}
	}
	trimBefore(1<<63 - 1)
	return all[next:]
}
