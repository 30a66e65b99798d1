package trace

import (
	"iter"
	"slices"
	"time"
)

// SampleLog is a stretch of a host's samples, with their times. It needs only the Sites of the state.
type SampleLog struct {
	From    Time           `json:"from"`
	To      Time           `json:"to"`
	Stacks  Stacks         `json:"stacks,omitempty"`
	Spots   []Spot         `json:"spots,omitempty"`
	Threads []SampleSeries `json:"threads,omitempty"`
}

// SampleSeries has the samples of one thread, in three lists of one length.
type SampleSeries struct {
	Rank int32 `json:"rank"`
	TID  int   `json:"tid"`
	// Gaps has the time from the sample before, or from zero. It is negative for one that came late.
	Gaps    []time.Duration `json:"gaps"`
	Weights []time.Duration `json:"weights"`
	Seen    []uint32        `json:"seen"` // indices into Spots
}

func (l *SampleLog) header() header { return header{kind: kindSamples, from: l.From, to: l.To} }

// Samples yields the samples thread by thread. Those of one Spot share their Stack.
func (l *SampleLog) Samples(yield func(Sample) bool) {
	stacks := make([][]SiteID, len(l.Spots))
	for _, t := range l.Threads {
		var at Time
		for i, seen := range t.Seen {
			if stacks[seen] == nil {
				stacks[seen] = l.Stacks.Sites(l.Spots[seen].Stack)
			}
			at = min(max(at+Time(t.Gaps[i]), 0), maxTime)
			if !yield(Sample{Doing: l.Spots[seen].Doing, Rank: t.Rank, TID: t.TID, At: at, Weight: t.Weights[i], Stack: stacks[seen]}) {
				return
			}
		}
	}
}

// maxLogFrames bounds the memory of a log's stacks, which a few bytes each can make very deep.
const maxLogFrames = 1 << 24

func (v validator) sampleLog(l *SampleLog) {
	validTime(&l.From, &l.To)
	l.Stacks.validate()
	depths, left := make([]int, len(l.Stacks)+1), maxLogFrames
	for i, node := range l.Stacks {
		depths[i+1] = min(depths[node.Caller]+1, maxStack)
	}
	for i := range l.Spots {
		spot := &l.Spots[i]
		spot.validate(l.Stacks)
		if left -= depths[spot.Stack]; left < 0 {
			spot.Stack, left = 0, 0
		}
	}
	l.Threads = slices.DeleteFunc(l.Threads, func(t SampleSeries) bool {
		return !v.isRank(t.Rank) || len(t.Gaps) != len(t.Seen) || len(t.Weights) != len(t.Seen) ||
			slices.ContainsFunc(t.Seen, func(seen uint32) bool { return int(seen) >= len(l.Spots) })
	})
	for _, t := range l.Threads {
		for i := range t.Weights {
			clamp(&t.Weights[i], 0, maxSampleTime)
		}
	}
}

// AllTime is the span that holds every time of a trace.
var AllTime = Span{To: maxTime}

// SampleLogs yields, in order of time, the host's logs that reach into a span, with an error in the
// place of one that cannot be read.
func (h *Host) SampleLogs(span Span) iter.Seq2[*SampleLog, error] {
	return func(yield func(*SampleLog, error) bool) {
		for i := range h.sampleLogs {
			c := &h.sampleLogs[i]
			if c.to < span.From || c.from > span.To {
				continue
			}
			log := new(SampleLog)
			err := c.decode(log)
			if err == nil {
				h.valid.sampleLog(log)
			} else {
				log = nil
			}
			if !yield(log, err) {
				return
			}
		}
	}
}
