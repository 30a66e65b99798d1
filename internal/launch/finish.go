package launch

import (
	"os"
	"path/filepath"
	"slices"
	"time"

	"mpitrace/internal/parts"
	"mpitrace/internal/words"
	"mpitrace/trace"
)

// sealLimit bounds what is copied while the user's allocation stands idle.
const sealLimit = 2 << 30

// finish seals and sums up what was recorded, once the job has ended.
func (s *session) finish() {
	defer s.survive()
	active := s.awaitAgents()
	s.run.End = time.Now().UnixNano()
	_ = parts.WriteRun(s.recording.Parts, &s.run) // sealing reports a disk that takes nothing
	t, err := parts.OpenState(s.recording.Parts)
	if err != nil || len(t.Jobs) == 0 {
		s.explainNoRank(err)
		if len(active) == 0 {
			s.removeParts()
		}
		return
	}
	defer t.Close()
	missing := slices.ContainsFunc(t.Jobs, func(job *trace.Job) bool { return missingRanks(job) != nil })
	if s.seal(active) && len(active) == 0 && (!missing || s.recording.Parts == s.folder()) {
		s.removeParts()
	}
	s.summarize(t)
	if missing {
		say(s.messages, "if the hosts of the missing ranks do not share %s, copy that folder from each of them, and run:", s.recording.Parts)
		say(s.messages, "  mpitrace merge -o %[1]s %[1]s COPIES...", words.Shell(display(s.output)))
	}
	if s.recording.OTLP != "" {
		s.export()
	}
}

// awaitAgents waits for the last flush of each host. Ranks that exit have waited for it already, so
// this takes time only after a kill. It returns the hosts that are evidently still at work.
func (s *session) awaitAgents() (active []string) {
	start := time.Now()
	midway := map[trace.PartID]trace.Time{}
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		beats, _ := parts.Pulses(s.recording.Parts)
		running := slices.DeleteFunc(beats, func(b parts.Beat) bool { return !b.Running() })
		if len(running) == 0 {
			return nil
		}
		half := 500*time.Millisecond + 2*min(running[0].Interval, 5*time.Second)
		switch waited := time.Since(start); {
		case waited < half:
			for _, beat := range running {
				midway[beat.Part] = beat.At
			}
		case waited > 2*half:
			for _, beat := range running {
				if beat.At != midway[beat.Part] {
					active = append(active, beat.Host)
				}
			}
			return active
		}
		time.Sleep(pause + time.Duration(len(running))*time.Millisecond)
	}
}

// seal writes the trace as one file, or says why the parts stand in its place.
func (s *session) seal(active []string) (sealed bool) {
	var reason string
	size, _ := parts.Size(s.recording.Parts)
	switch {
	case len(active) > 0 && !s.run.KilledOnStall:
		reason = "ranks are still running on " + words.List(active)
	case size > sealLimit:
		reason = "copying its " + words.Size(size) + " would hold up the job's hosts"
	default:
		_, err := parts.Seal(s.output, s.recording.Parts) // the summary has given the same warnings
		if err == nil {
			if len(active) > 0 {
				say(s.messages, "warning: ranks are still running on %s", words.List(active))
			}
			return true
		}
		reason = err.Error()
	}
	say(s.messages, "the trace stays in parts, which every command reads: %s", reason)
	say(s.messages, "to seal it: mpitrace merge -o %s %s", words.Shell(display(s.output)), words.Shell(display(s.recording.Parts)))
	return false
}

func (s *session) removeParts() {
	links, _ := filepath.Glob(filepath.Join(s.recording.Parts, linkPrefix+"*"))
	for _, link := range links {
		_ = os.Remove(link)
	}
	if err := parts.Remove(s.recording.Parts); err != nil && exists(s.recording.Parts) {
		say(s.messages, "warning: %v", err)
	}
	if s.linksTo(s.recording.Parts) {
		_ = os.Remove(s.folder())
	}
}
