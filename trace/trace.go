package trace

import (
	"iter"
	"time"
)

// Trace is an open trace. Its state is in memory, and its history is read on demand.
// Everything in it has been validated: pointers that are not optional are set, peers are ranks of
// the job or named constants, indices and times are in range, and text has no control characters.
type Trace struct {
	Run  *Run   // nil if none was recorded
	Jobs []*Job // in the order in which they started
	// Warnings says what was damaged or missing. All else is intact.
	Warnings []string

	archive *archive
}

// Close releases the trace's files. Its state stays usable.
func (t *Trace) Close() error { return t.archive.close() }

// Job is one MPI job, whole or in part.
type Job struct {
	ID  string
	Run *Run // that of its Trace, or nil
	// Size is that of MPI_COMM_WORLD, and exceeds every rank in the job.
	Size    int
	Running bool
	// Merged says that Running is not from now, but from when the trace was merged.
	Merged bool
	// Followed says that another job began after it, so the end of the Run is not its own.
	Followed bool
	// OneOfSeveral says that the Run had other jobs too.
	OneOfSeveral bool
	// Frozen is when the state was set aside because mpitrace was about to kill the job, or zero.
	// The job then shows that moment, and only each Rank's End is from later.
	Frozen time.Time
	// Hosts is in order of their lowest ranks. A host whose agent was restarted can be there twice,
	// with different ranks. The Ranks of each are in order.
	Hosts []*Host

	ranks     []placedRank // by rank, up to the highest one present
	comms     map[CommID]*Comm
	sites     map[SiteID]*Site
	histories map[int32]history
}

type placedRank struct {
	*Rank
	host   *Host
	frozen bool
}

func (j *Job) placed(rank int32) placedRank {
	if rank < 0 || int(rank) >= len(j.ranks) {
		return placedRank{}
	}
	return j.ranks[rank]
}

// Rank returns the state of a rank, or nil if the trace lacks it.
func (j *Job) Rank(rank int32) *Rank { return j.placed(rank).Rank }

// HasRanks reports whether the trace holds any rank of the job. It may hold only hosts.
func (j *Job) HasRanks() bool {
	for range j.Ranks {
		return true
	}
	return false
}

// Ranks yields the ranks that the trace has, in order.
func (j *Job) Ranks(yield func(*Rank) bool) {
	for _, r := range j.ranks {
		if r.Rank != nil && !yield(r.Rank) {
			return
		}
	}
}

// Host returns the host of a rank, or nil if the trace lacks the rank.
func (j *Job) Host(rank int32) *Host { return j.placed(rank).host }

// Setup returns the library and settings of a rank, or nil if the trace lacks the rank.
func (j *Job) Setup(rank int32) *Setup {
	r := j.placed(rank)
	if r.Rank == nil {
		return nil
	}
	return &r.host.Setups[r.Setup]
}

// Comm returns a communicator, window or file, or nil if it is unknown. World is always known.
func (j *Job) Comm(id CommID) *Comm { return j.comms[id] }

// Site returns a place in the program, or nil if it is unknown.
func (j *Job) Site(id SiteID) *Site { return j.sites[id] }

// Events returns a cursor at the start of a rank's history. That is empty if the trace lacks the
// rank, or was opened for its state only.
func (j *Job) Events(rank int32) *Cursor {
	h := j.histories[rank]
	return &Cursor{history: h, valid: validator{int32(j.Size)}, reached: h.span.From}
}

// EventCount returns the number of events that the history of a rank holds, without reading them.
func (j *Job) EventCount(rank int32) int64 {
	var n int64
	for _, c := range j.histories[rank].chunks {
		n += int64(c.events)
	}
	return n
}

// Spans returns the stretches of time for which the history has all of a rank's calls, and whether
// that is the whole of it.
func (j *Job) Spans(rank int32) (spans []Span, whole bool) {
	h, known := j.histories[rank]
	whole, joined := known && !h.cut, false
	for i, c := range h.chunks {
		if !h.follows(i) {
			whole, joined = false, false
		}
		switch {
		case c.events == 0:
		case joined:
			spans[len(spans)-1].To = max(spans[len(spans)-1].To, c.to)
		default:
			spans, joined = append(spans, Span{c.from, c.to}), true
		}
	}
	return spans, whole
}

// NetworkLogs yields the host's network history in order of time, with an error in the place of
// a log that cannot be read.
func (h *Host) NetworkLogs() iter.Seq2[*NetworkLog, error] {
	return func(yield func(*NetworkLog, error) bool) {
		for i := range h.networkLogs {
			log := new(NetworkLog)
			if err := h.networkLogs[i].decode(log); err != nil {
				if !yield(nil, err) {
					return
				}
				continue
			}
			h.valid.network(log)
			if !yield(log, nil) {
				return
			}
		}
	}
}
