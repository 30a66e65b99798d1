package analyze

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/report"
	"mpitrace/trace"
)

// Summaries returns the summary of each job of a trace.
func Summaries(t *trace.Trace, opts Options) ([]trace.Summary, error) {
	var all []trace.Summary
	_, err := eachJob(t, "", opts, func(r *report.Report) {
		s := r.Summary()
		s.Partial = s.Partial || len(t.Warnings) > 0
		all = append(all, s)
	})
	return all, err
}

// Outline reports only who runs what in a job that is running. It needs the state of just one host,
// and its cost does not grow with the job.
func Outline(job *trace.Job) *report.Report {
	r := &report.Report{Job: job.ID, Ranks: job.Size, Outcome: report.Running, Live: true}
	for rank := range job.Ranks {
		r.Program = cmp.Or(r.Program, rank.Name())
		r.Seconds = max(r.Seconds, time.Duration(job.StateTime(rank)-rank.Start).Seconds())
	}
	addOrigin(job, r)
	return r
}

// addOrigin says who ran what, where and when.
func addOrigin(job *trace.Job, r *report.Report) {
	r.Command, r.Cores, r.HostNames = cmp.Or(model.Command(job), r.Program), model.Cores(job), []string{}
	named, part := map[string]bool{}, job.Hosts[0].Part
	for _, h := range job.Hosts {
		r.User, r.BatchJob, part = cmp.Or(r.User, h.User), cmp.Or(r.BatchJob, h.BatchJob), min(part, h.Part)
		if !named[h.Name] {
			named[h.Name], r.HostNames = true, append(r.HostNames, h.Name)
		}
	}
	if start := model.Started(job); start > 0 {
		r.Started = time.Unix(0, start).UTC().Truncate(time.Second)
	}
	r.Run = fmt.Sprintf("%016x", uint64(part))
	if run := job.Run; run != nil {
		r.Run, r.RecordedBy = fmt.Sprintf("%016x", run.Start), run.Version
	}
}

// addLinks gives each finding the devices that its cause names on its suspect hosts.
func addLinks(r *report.Report) {
	for i := range r.Findings {
		f := &r.Findings[i]
		for value := range f.Summary.Values {
			device, _ := value.(report.Interface)
			link := trace.Link{Host: device.Host, Device: device.Name}
			if link.Device != "" && slices.Contains(f.Hosts, link.Host) && !slices.Contains(f.Links, link) {
				f.Links = append(f.Links, link)
			}
		}
	}
}

// lostCoreSeconds charges a job's time to a hang, else to a death, else to waiting. What a
// checkpoint saved of a job that died can't be seen.
func lostCoreSeconds(m *model.Model, r *report.Report) (lost trace.CoreSeconds) {
	cores, left := float64(r.Cores), r.Seconds
	if r.Stalled {
		stalled := min(m.Quiet.Seconds(), left)
		if !m.Job.HasRanks() || m.Sampled != nil {
			stalled = left // no progress was ever seen
		}
		lost.Hang, left = cores*stalled, left-stalled
	}
	switch {
	case r.Outcome == report.Failed, r.Outcome == report.Hung && r.HasError() && r.Findings[0].Kind == report.RankExited:
		lost.Death = cores * left
	case r.Efficiency != nil:
		lost.Waiting = cores * min((1-r.Efficiency.Parallel)*r.Efficiency.Seconds, left)
	}
	return lost
}
