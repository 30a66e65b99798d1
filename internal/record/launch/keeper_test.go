package launch

import (
	"path/filepath"
	"testing"
	"time"

	"mpitrace/internal/record/parts"
	"mpitrace/internal/test/tracetest"
	"mpitrace/shim/config"
	"mpitrace/trace"
)

func TestALargeJobIsFollowedByItsPulses(t *testing.T) {
	job := tracetest.New(2 * mostAnalysed).OnHosts(4)
	job.Running = true
	for r := range job.All {
		r.Barrier().Hang()
	}
	var published []trace.Summary
	k := &keeper{
		recording: config.Recording{Parts: filepath.Join(t.TempDir(), "run.trace.parts"), StallAfter: time.Second},
		publish:   func(all []trace.Summary) { published = all },
	}
	job.WriteParts(t, k.recording.Parts)
	if err := parts.WriteRun(k.recording.Parts, &trace.Run{Start: 1}); err != nil {
		t.Fatal(err)
	}
	now := time.Now()
	if !k.refresh(now) {
		t.Fatal("no job was found")
	}
	first := published[0]
	if first.Outcome != "running" || first.Ranks != 2*mostAnalysed || len(first.HostNames.Names()) != 4 || first.Expires <= now.UnixNano() || first.Kind != "" {
		t.Errorf("the outline is %+v", first)
	}

	first.Outcome, first.Kind, first.Stalled = "hung", "deadlock", true
	k.replace([]trace.Summary{first})
	k.refresh(now.Add(time.Minute))
	if s := published[0]; s.Kind != "deadlock" || s.Seconds != first.Seconds+60 || s.Lost.Hang != 60*2*mostAnalysed || !s.Supersedes(&first) {
		t.Errorf("a minute into the hang it is %+v", s)
	}

	k.recording.StallAfter = time.Hour // so the pulses show progress
	k.refresh(now.Add(2 * time.Minute))
	if s := published[0]; s.Outcome != "running" || s.Kind != "" || s.Lost.Total() != 0 {
		t.Errorf("once it moves again it is %+v", s)
	}
}
