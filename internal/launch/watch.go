package launch

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"mpitrace/analyze"
	"mpitrace/internal/launch/stall"
	"mpitrace/internal/parts"
	"mpitrace/internal/report"
	"mpitrace/internal/words"
	"mpitrace/trace"
)

// setUpGrace is what MPI gets to start up or shut down, however low the threshold.
const setUpGrace = 5 * time.Second

// A watcher diagnoses a recording's jobs while they run. It reads pulses, and snapshots only once
// a wait has reached the threshold.
type watcher struct {
	*session
	jobs map[string]*watched
	// worthAfter backs off each cause: it is told again only of a stall that lasts so long.
	worthAfter map[cause]time.Duration
	silent     map[string]bool // the hosts that were reported as such
}

// A cause tells one stall from another.
type cause struct {
	kind       analyze.Kind
	severity   analyze.Severity
	call, site string
}

type watched struct {
	quiet     time.Duration // of the present stall, when it was last seen
	told      *cause        // of the present stall, if it was reported
	nextStall time.Duration // the quiet at which it is diagnosed again
	nextWait  time.Duration // the wait at which a deadlock among some ranks is looked for
}

// watch diagnoses stalls until the function that it returns is called. That also waits for kill.
func (s *session) watch(kill func()) (stop func()) {
	s.startKeeper()
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		defer s.survive()
		w := &watcher{session: s, jobs: map[string]*watched{}, worthAfter: map[cause]time.Duration{}, silent: map[string]bool{}}
		tracker := stall.NewTracker(s.recording.StallAfter, time.Now())
		for {
			jobs, pause := tracker.Look(s.pulses(), time.Now())
			if w.attend(jobs) {
				kill()
				return
			}
			select {
			case <-stopping:
				return
			case <-time.After(max(pause, w.leisure())):
			}
		}
	}()
	return func() {
		close(stopping)
		<-stopped
	}
}

func (s *session) pulses() []trace.Pulse {
	beats, _ := parts.Pulses(s.recording.Parts) // hosts that can't be read fall silent
	pulses := make([]trace.Pulse, len(beats))
	for i, beat := range beats {
		pulses[i] = beat.Pulse
	}
	return pulses
}

// leisure is how long the next look can wait because every job is in a stall that was reported.
func (w *watcher) leisure() time.Duration {
	if len(w.jobs) == 0 {
		return 0
	}
	pause := min(w.recording.StallAfter/4, 15*time.Second)
	for _, job := range w.jobs {
		pause = min(pause, (job.nextStall-job.quiet)/2)
	}
	return pause
}

// attend says what is new, and reports whether the jobs are to be ended.
func (w *watcher) attend(jobs []*stall.Job) (kill bool) {
	w.reportSilence(jobs)
	earlier := w.jobs
	w.jobs = map[string]*watched{}
	for _, job := range jobs {
		if w.jobs[job.ID] = earlier[job.ID]; earlier[job.ID] == nil {
			w.jobs[job.ID] = new(watched)
		}
		w.noteProgress(job, w.jobs[job.ID])
	}
	for id, state := range earlier {
		if w.jobs[id] == nil && state.told != nil {
			w.worthAfter[*state.told] = 0
		}
	}
	jobs = slices.DeleteFunc(jobs, func(job *stall.Job) bool { return !job.Heard })
	for _, job := range jobs {
		state := w.jobs[job.ID]
		mayKill := w.recording.KillOnStall && job.Stalled && spared(job, jobs, nil) == ""
		switch {
		case job.Stalled && (job.Quiet >= state.nextStall || mayKill):
			if w.diagnoseStall(job, jobs) {
				return true
			}
		case job.Quiet < w.recording.StallAfter/2 && job.LongestWait >= max(state.nextWait, w.recording.StallAfter):
			state.nextWait = job.LongestWait + min(job.LongestWait, 16*w.recording.StallAfter)
			w.diagnoseWait(job)
		}
	}
	return false
}

func (w *watcher) reportSilence(jobs []*stall.Job) {
	var hosts []string
	for _, job := range jobs {
		for _, host := range job.Silent {
			if !w.silent[host] {
				w.silent[host], hosts = true, append(hosts, host)
			}
		}
	}
	if hosts != nil {
		say(w.messages, "warning: no news from %s: the host or its agent has stopped, or can't write to %s",
			words.List(hosts), display(w.recording.Parts))
	}
}

func (w *watcher) noteProgress(job *stall.Job, state *watched) {
	if job.LongestWait < w.recording.StallAfter {
		state.nextWait = 0
	}
	if !job.Heard || job.Quiet >= w.recording.StallAfter {
		state.quiet = max(state.quiet, job.Quiet)
		return
	}
	if state.told != nil {
		say(w.messages, "the stall has ended after about %s, and the job goes on", words.Seconds(state.quiet.Seconds()))
		w.worthAfter[*state.told] = 2 * state.quiet
	}
	state.quiet, state.told, state.nextStall = 0, nil, 0
}

// diagnoseStall reports a stall, and whether the jobs are to be ended.
func (w *watcher) diagnoseStall(job *stall.Job, all []*stall.Job) (kill bool) {
	state, quiet := w.jobs[job.ID], words.Seconds(job.Quiet.Seconds())
	r, err := w.analyze(job.ID)
	if err != nil {
		if job.Quiet >= state.nextStall {
			say(w.messages, "warning: no progress for %s, and no diagnosis: %v", quiet, err)
		}
		state.nextStall = 2 * job.Quiet
		return false
	}
	if !r.Stalled || job.Quiet < setUpGrace && !slices.ContainsFunc(r.Places, atWork) {
		state.nextStall = job.Quiet + job.Quiet/8
		return false
	}
	reason := spared(job, all, r)
	if w.recording.KillOnStall && reason == "" {
		w.freeze(all)
		if frozen, err := w.analyze(job.ID); err == nil {
			r = frozen
		}
		w.tell(r, "no progress for "+quiet)
		say(w.messages, "ending the job, as --kill-on-stall asks")
		return true
	}
	state.nextStall = 2 * job.Quiet
	c := causeOf(r)
	after, known := w.worthAfter[c]
	switch {
	case job.Quiet < after:
		state.nextStall = after
		return false
	case known && after > 0 && len(r.Findings) > 0:
		say(w.messages, "no progress for %s, with the same cause as before: %s", quiet, r.Findings[0].Summary)
	default:
		w.tell(r, "no progress for "+quiet)
		if w.recording.KillOnStall {
			say(w.messages, "--kill-on-stall spares the job, because %s", reason)
		}
	}
	state.told, w.worthAfter[c] = &c, 2*job.Quiet
	return false
}

// spared says why a stalled job must not be ended, or is empty. r may be nil.
func spared(job *stall.Job, all []*stall.Job, r *analyze.Report) string {
	if i := slices.IndexFunc(all, func(other *stall.Job) bool { return !other.Stalled }); i >= 0 {
		return fmt.Sprintf("job %s of the same command has not stalled", all[i].ID)
	}
	if slices.ContainsFunc(all, func(other *stall.Job) bool { return other.Suspended }) {
		return "a signal or a debugger has suspended some of its ranks"
	}
	if r != nil && (r.Deadlocked || slices.ContainsFunc(r.Places, inStartUp)) {
		return "" // what the unseen ranks do can't help
	}
	for _, other := range all {
		switch {
		case other.Silent != nil:
			return "ranks on " + words.List(other.Silent) + " may be making progress"
		case other.Unseen > 0:
			return words.Count(other.Unseen, "rank") + " can't be seen from this host, and may be making progress"
		}
	}
	return ""
}

func inStartUp(place analyze.Place) bool { return strings.HasPrefix(place.Call, "MPI_Init") }

func atWork(place analyze.Place) bool {
	return !inStartUp(place) && (place.Call != "MPI_Finalize" || place.Culprit)
}

// diagnoseWait reports ranks that can never go on, while others do.
func (w *watcher) diagnoseWait(job *stall.Job) {
	r, err := w.analyze(job.ID)
	if err != nil || !r.Deadlocked {
		return
	}
	if _, known := w.worthAfter[causeOf(r)]; !known {
		w.worthAfter[causeOf(r)] = 0
		w.tell(r, "some ranks can never go on, though others still run")
	}
}

func causeOf(r *analyze.Report) cause {
	if len(r.Findings) == 0 {
		return cause{}
	}
	f := r.Findings[0]
	return cause{f.Kind, f.Severity, f.Call, f.Site}
}

func (w *watcher) analyze(job string) (r *analyze.Report, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("internal error: %v", p)
		}
	}()
	t, err := parts.OpenState(w.recording.Parts)
	if err != nil {
		return nil, err
	}
	defer t.Close()
	t.Jobs = slices.DeleteFunc(t.Jobs, func(other *trace.Job) bool { return other.ID != job })
	return analyze.Trace(t, job, analyze.Options{StateOnly: true})
}

// freeze keeps the jobs' state from before the kill.
func (w *watcher) freeze(jobs []*stall.Job) {
	w.run.KilledOnStall = true
	_ = parts.WriteRun(w.recording.Parts, &w.run) // finish writes it again
	for _, job := range jobs {
		if err := parts.Freeze(w.recording.Parts, job.ID); err != nil {
			say(w.messages, "warning: the trace may show the kill, and not the stall: %v", err)
		}
	}
}

func (w *watcher) tell(r *analyze.Report, headline string) {
	if len(w.jobs) > 1 {
		headline += ", in job " + r.Job
	}
	say(w.messages, "%s", headline)
	fmt.Fprintln(w.messages)
	_ = report.Verdict(w.messages, r) // there is nowhere else to say it
	fmt.Fprintln(w.messages)
}
