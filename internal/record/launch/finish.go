package launch

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"mpitrace/internal/present/words"
	"mpitrace/internal/record/parts"
	"mpitrace/trace"
	"mpitrace/trace/layout"
)

// sealLimit bounds what is copied while the user's allocation stands idle.
const sealLimit = 2 << 30

// finish seals and sums up what was recorded, once the job has ended.
func (s *session) finish() {
	defer s.recoverPanic()
	moved, deleted := s.followMoves()
	active := s.awaitAgents()
	s.run.End = time.Now().UnixNano()
	_ = parts.WriteRun(s.recording.Parts, &s.run) // sealing reports a disk that takes nothing
	if s.trim(); s.folderWatch.gaveBack {
		say(s.messages, "history was deleted to leave %s free for the job (--keep-free); totals are exact", words.Size(s.recording.KeepFree))
	}
	folders := append(moved, s.recording.Parts)
	t, err := trace.OpenState(folders...)
	s.keepOutput(t)
	if err != nil || len(t.Jobs) == 0 {
		if !deleted {
			s.explainNoRank(err)
		}
		if len(active) == 0 {
			s.removeParts()
		}
		return
	}
	defer t.Close()
	missing := slices.ContainsFunc(t.Jobs, func(job *trace.Job) bool { return missingRanks(job) != nil && leftInit(job) })
	if !s.seal(folders, active) {
		s.sumUpUnsealed(t)
	} else if len(active) == 0 && (!missing || s.recording.Parts == s.folder()) {
		s.removeParts()
	}
	s.summarize(t)
	if missing {
		say(s.messages, "if the hosts of the missing ranks do not share %s, copy that folder from each of them, and run:", s.recording.Parts)
		say(s.messages, "  mpitrace merge -o %s %s COPIES...",
			words.Shell(display(strings.TrimSuffix(s.output, layout.Suffix))), words.Shell(display(s.output)))
	}
	if s.recording.Metrics != "" {
		s.exportMetrics()
	}
	if s.recording.OTLP != "" {
		s.export()
	}
}

// followMoves finds the parts that a script has moved. Those that it returns are read into the
// trace, and stay where the script put them. But if no job ran after the last move, the recording
// itself goes on there, so that nothing is made where the script has left nothing.
func (s *session) followMoves() (moved []string, deleted bool) {
	moved, deleted = s.folderWatch.end(s.recording.Parts)
	if deleted {
		say(s.messages, "warning: %s was deleted during the run, or moved to another disk: the trace lacks what it held", display(s.recording.Parts))
	}
	last := len(moved) - 1
	if last >= 0 && !layout.IsPartsFolder(s.recording.Parts) {
		say(s.messages, "%s was moved during the run, to %s", display(s.recording.Parts), display(moved[last]))
		s.recording.Parts, moved = moved[last], moved[:last]
		s.output = filepath.Join(filepath.Dir(s.recording.Parts), filepath.Base(s.output))
	} else if lock, found := whereIs(s.lock); found && !exists(filepath.Dir(s.output)) {
		s.output = filepath.Join(filepath.Dir(lock), filepath.Base(s.output))
	}
	for _, dir := range moved {
		say(s.messages, "parts were moved to %s during the run: they stay there, and are in %s too", display(dir), display(s.output))
	}
	return moved, deleted
}

// awaitAgents waits for the last flush of each host. Ranks that exit have waited for it already, so
// this takes time only after a kill. It returns the hosts that are evidently still at work.
func (s *session) awaitAgents() (active []string) {
	var start time.Time
	midway := map[trace.PartID]trace.Time{}
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		heartbeats, _ := trace.Pulses(s.recording.Parts)
		folders, _ := layout.PartFolders(s.recording.Parts)
		starting := len(folders) > len(heartbeats)+int(s.launchParts.Load()) // an agent has yet to write its first pulse
		running := slices.DeleteFunc(heartbeats, func(b trace.Heartbeat) bool { return !b.Running() })
		if len(running) == 0 && !starting {
			return nil
		}
		if start.IsZero() {
			start = time.Now() // the first look may itself have waited
		}
		half := 500*time.Millisecond + 2*awaitedInterval(running)
		switch waited := time.Since(start); {
		case waited < half:
			for _, heartbeat := range running {
				midway[heartbeat.Part] = heartbeat.At
			}
		case waited > 2*half:
			for _, heartbeat := range running {
				if heartbeat.At != midway[heartbeat.Part] {
					active = append(active, heartbeat.Host)
				}
			}
			return active
		}
		time.Sleep(pause + time.Duration(len(running))*time.Millisecond)
	}
}

// awaitedInterval is the time between pulses by which the wait for some agents is measured.
func awaitedInterval(running []trace.Heartbeat) time.Duration {
	if len(running) == 0 {
		return parts.UsualInterval
	}
	interval := min(running[0].Interval, 5*time.Second)
	if slices.ContainsFunc(running, func(b trace.Heartbeat) bool { return b.Gathering }) {
		return max(interval, 1500*time.Millisecond) // the line of a death may take 5 s
	}
	return interval
}

// seal writes the trace as one file, or says why the parts stand in its place.
func (s *session) seal(folders, active []string) (sealed bool) {
	var err error
	if len(active) > 0 && !s.run.KilledOnStall {
		err = errors.New("ranks are still running on " + words.List(active))
	} else if err = s.writeTrace(folders...); err == nil {
		if len(active) > 0 {
			say(s.messages, "warning: ranks are still running on %s", words.List(active))
		}
		return true
	}
	command := "mpitrace merge -o " + words.Shell(display(s.output))
	for _, dir := range folders {
		command += " " + words.Shell(display(dir))
	}
	say(s.messages, "the trace stays in parts, which every command reads: %v", err)
	say(s.messages, "to seal it: %s", command)
	if exists(s.output) {
		s.output = s.recording.Parts // the name would not lead to them
	}
	return false
}

// writeTrace copies parts into one file. That replaces nothing but what was sealed or merged from them.
func (s *session) writeTrace(folders ...string) error {
	switch size, _ := parts.Size(folders...); {
	case size > sealLimit:
		return fmt.Errorf("copying its %s would hold up the job's hosts", words.Size(size))
	case size > parts.SpaceIn(filepath.Dir(s.output)).ForState(s.recording.KeepFree):
		return fmt.Errorf("there is no space left for a copy of its %s, with %s kept free", words.Size(size), words.Size(s.recording.KeepFree))
	}
	draft, _, err := parts.SealDraft(s.output, s.sumUpSealed, folders...) // the summary gives the same warnings
	if err != nil {
		return err
	}
	defer os.Remove(draft)
	if isTrace(s.output) && trace.MergedFrom(s.output, s.recording.Parts) {
		return os.Rename(draft, s.output)
	}
	name, err := place(draft, s.output, "was written during the run", s.messages)
	if err == nil {
		s.renamedFrom, s.output = cmp.Or(s.renamedFrom, s.output), name
	}
	return err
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
