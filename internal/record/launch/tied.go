package launch

import (
	"slices"
	"time"

	"mpitrace/analyze"
	"mpitrace/analyze/report"
	"mpitrace/internal/record/launch/stall"
	"mpitrace/trace"
)

// stateOf opens the present state of a job and of those tied to it by MPI_Comm_spawn.
func (w *watcher) stateOf(id string) (*trace.Trace, error) {
	t, err := trace.OpenState(w.recording.Parts)
	if err != nil {
		return nil, err
	}
	var group []*trace.Job
	if i := slices.IndexFunc(t.Jobs, func(job *trace.Job) bool { return job.ID == id }); i >= 0 {
		group = append(analyze.Tied(t.Jobs[i], t.Jobs), t.Jobs[i])
	}
	t.Jobs = slices.DeleteFunc(t.Jobs, func(job *trace.Job) bool { return !slices.Contains(group, job) })
	return t, nil
}

// tiedTo returns the other jobs that a report took into account.
func tiedTo(r *report.Report, all []*stall.Job) []*stall.Job {
	return slices.DeleteFunc(slices.Clone(all), func(job *stall.Job) bool {
		return job.ID == r.Job || !slices.ContainsFunc(r.Jobs, func(o report.JobOutcome) bool { return o.Job == job.ID })
	})
}

// aboutToSettle reports whether a job is at the threshold, with its evidence still to come.
func (w *watcher) aboutToSettle(job *stall.Job) bool {
	threshold := w.recording.StallAfter
	return !job.Still && job.Quiet >= max(threshold-time.Second, threshold/2) && job.Quiet < threshold+2*time.Second
}

// nextDiagnosis is the quiet at which to look again at a job whose analysis showed no stall.
func (w *watcher) nextDiagnosis(job *stall.Job, tied []*stall.Job) time.Duration {
	pause := job.Quiet / 8
	for _, other := range tied {
		if left := w.recording.StallAfter - other.Quiet; left > 0 {
			pause = min(pause, left)
		}
	}
	return job.Quiet + pause
}

// toldThrough reports whether the report of a tied job has given this cause already.
func (w *watcher) toldThrough(tied []*stall.Job, c cause) bool {
	return c.kind == report.RankOutsideMPI && slices.ContainsFunc(tied, func(other *stall.Job) bool {
		told := w.jobs[other.ID].told
		return told != nil && told.kind == c.kind
	})
}

// mayEndWith reports whether another job has come to a stop along with a stalled one. The workers of
// a pool need only be as quiet, since their parent is the one who waits. A parent must itself wait:
// it may well work for long beside an idle pool.
func (w *watcher) mayEndWith(other *stall.Job, state *trace.Job, tied []*stall.Job) bool {
	switch {
	case spared(other, nil) != "":
		return false
	case !slices.Contains(tied, other):
		return other.Stalled
	case !analyze.Spawns(state):
		return other.Still
	case !other.Stalled:
		return false
	}
	r, err := w.analyze(other.ID)
	return err == nil && r.Stalled
}

// mostTelling returns the report of a tied job, if that knows a cause and r does not.
func (w *watcher) mostTelling(r *report.Report) *report.Report {
	for _, job := range r.Jobs {
		if causeOf(r).kind == report.UnexplainedStall && len(job.Findings) > 0 && job.Findings[0].Severity == report.Error && job.Findings[0].Kind != report.UnexplainedStall {
			if other, err := w.analyze(job.Job); err == nil {
				return other
			}
		}
	}
	return r
}
