package launch

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"mpitrace/analyze"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/textreport"
	"mpitrace/internal/present/words"
	"mpitrace/internal/record/launch/stall"
	"mpitrace/trace"
)

// A watcher diagnoses a recording's jobs while they run. It reads pulses, and snapshots only once
// a wait has reached the threshold.
type watcher struct {
	*session
	jobs map[string]*watched
	// worthAfter backs off each cause: it is told again only of a stall that lasts so long.
	worthAfter  map[cause]time.Duration
	silent      map[string]bool // the hosts that were reported as such
	memory      map[string]*memoryTrend
	handles     map[string]*handleTrend
	beforeKill  func()
	killed      map[string]bool
	terminating sync.WaitGroup
}

// A cause tells one stall from another.
type cause struct {
	kind       report.Kind
	severity   report.Severity
	call, site string
}

type watched struct {
	quiet     time.Duration // of the present stall, when it was last seen
	told      *cause        // of the present stall, if it was reported
	nextStall time.Duration // the quiet at which it is diagnosed again
	nextWait  time.Duration // the wait at which a deadlock among some ranks is looked for
	action    *action       // the last run of --on-stall
}

// actedOn reports whether --on-stall has run for the present stall. A checkpoint that it set off
// may have passed for progress, but then the same call still waits.
func (w *watched) actedOn(job *stall.Job) bool {
	return w.action != nil && (w.told != nil || job.LongestWait >= time.Since(w.action.started))
}

// watch diagnoses stalls until the function that it returns is called. That also waits for the
// jobs that are being ended. beforeKill is called when a job has been frozen, and is about to be ended.
func (s *session) watch(beforeKill func()) (stop func()) {
	s.watchFolder()
	stopping, stopKeeping := make(chan struct{}), s.keepSummaries()
	var watching sync.WaitGroup
	watching.Go(func() {
		defer s.recoverPanic()
		w := &watcher{
			session: s, jobs: map[string]*watched{}, worthAfter: map[cause]time.Duration{}, silent: map[string]bool{},
			beforeKill: beforeKill, killed: map[string]bool{}, memory: map[string]*memoryTrend{}, handles: map[string]*handleTrend{},
		}
		defer w.terminating.Wait()
		tracker := stall.NewTracker(s.recording.StallAfter, time.Now())
		for {
			pulses := s.pulses()
			jobs, pause := tracker.Look(pulses, time.Now())
			w.review(slices.DeleteFunc(jobs, func(job *stall.Job) bool { return w.killed[job.ID] }))
			w.warnOfMemory(pulses)
			w.warnOfHandles(pulses)
			select {
			case <-stopping:
				return
			case <-time.After(max(min(pause, memoryPause(len(pulses))), w.backoff())):
			}
		}
	})
	return func() {
		close(stopping)
		watching.Wait()
		stopKeeping()
	}
}

func (s *session) pulses() []trace.Pulse {
	heartbeats, _ := trace.Pulses(s.recording.Parts) // hosts that can't be read fall silent
	pulses := make([]trace.Pulse, len(heartbeats))
	for i, heartbeat := range heartbeats {
		pulses[i] = heartbeat.Pulse
	}
	return pulses
}

// backoff is how long the next look can wait because every job is in a stall that was reported.
func (w *watcher) backoff() time.Duration {
	if len(w.jobs) == 0 {
		return 0
	}
	pause := min(w.recording.StallAfter/4, 15*time.Second)
	for _, job := range w.jobs {
		pause = min(pause, (job.nextStall-job.quiet)/2)
	}
	return pause
}

// review says what is new, and ends the jobs that are to be ended.
func (w *watcher) review(jobs []*stall.Job) {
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
		mayKill := w.recording.KillOnStall && job.Stalled && spared(job, nil) == ""
		switch {
		case w.killed[job.ID]: // together with an earlier one
		case w.recording.KillOnStall && state.action.holdsKill():
		case job.Stalled && (job.Quiet >= state.nextStall || mayKill):
			w.diagnoseStall(job, jobs)
		case job.Quiet < w.recording.StallAfter/2 && job.LongestWait >= max(state.nextWait, w.recording.StallAfter):
			state.nextWait = job.LongestWait + min(job.LongestWait, 16*w.recording.StallAfter)
			w.diagnoseWait(job)
		}
	}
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

// diagnoseStall reports a stall, and ends the job if that is asked for and safe.
func (w *watcher) diagnoseStall(job *stall.Job, all []*stall.Job) {
	state, quiet := w.jobs[job.ID], words.Seconds(job.Quiet.Seconds())
	r, err := w.analyze(job.ID)
	if err != nil {
		if job.Quiet >= state.nextStall {
			say(w.messages, "warning: no progress for %s, and no diagnosis: %v", quiet, err)
		}
		state.nextStall = 2 * job.Quiet
		return
	}
	tied := tiedTo(r, all)
	if slices.ContainsFunc(tied, w.aboutToSettle) {
		return
	}
	if !r.Stalled {
		state.nextStall = w.nextDiagnosis(job, tied)
		return
	}
	var reason string
	if w.recording.KillOnStall {
		if reason = w.kill(job, all, r); reason == "" {
			return
		}
	}
	state.nextStall = 2 * job.Quiet
	c := causeOf(r)
	after, known := w.worthAfter[c]
	switch {
	case w.toldThrough(tied, c):
		return
	case job.Quiet < after:
		state.nextStall = after
		return
	case known && after > 0 && len(r.Findings) > 0:
		say(w.messages, "no progress for %s, with the same cause as before: %s", quiet, r.Findings[0].Summary)
		w.keeper.note(r)
	default:
		w.tell(r, "no progress for "+quiet)
		w.keepOutputSoFar()
		if w.recording.KillOnStall {
			say(w.messages, "--kill-on-stall spares the job, because %s", reason)
		}
	}
	if state.told == nil && !state.action.running() {
		state.action = w.act(r)
	}
	state.told, w.worthAfter[c] = &c, 2*job.Quiet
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

func causeOf(r *report.Report) cause {
	if len(r.Findings) == 0 {
		return cause{}
	}
	f := r.Findings[0]
	return cause{f.Kind, f.Severity, f.Call, f.Site}
}

func (w *watcher) analyze(job string) (r *report.Report, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("internal error: %v", p)
		}
	}()
	t, err := w.stateOf(job)
	if err != nil {
		return nil, err
	}
	defer t.Close()
	return analyze.Trace(t, job, analyze.Options{StateOnly: true, Code: w.recording.Code})
}

func (w *watcher) tell(r *report.Report, headline string) {
	if len(w.jobs) > 1 {
		headline += ", in job " + r.Job
	}
	w.speakUp()
	say(w.messages, "%s", headline)
	fmt.Fprintln(w.messages)
	_ = textreport.Verdict(w.messages, r) // there is nowhere else to say it
	fmt.Fprintln(w.messages)
	if w.recording.Quiet { // its owner has named no trace, and a kill may prevent the summary
		say(w.messages, "for the report, run: mpitrace analyze %s", words.Shell(display(w.output)))
	}
	w.keeper.note(r)
}
