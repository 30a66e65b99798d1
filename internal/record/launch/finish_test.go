package launch

import (
	"testing"
	"time"

	"mpitrace/internal/record/parts"
	"mpitrace/shim/config"
	"mpitrace/trace"
)

func TestTheEndWaitsForAnAgentsFirstPulse(t *testing.T) {
	s := &session{recording: config.Recording{Parts: t.TempDir()}}
	store := parts.Create(s.recording.Parts, parts.Options{Job: "1", Host: "h1", NoSync: true})
	written := make(chan error)
	time.AfterFunc(50*time.Millisecond, func() { written <- store.WritePulse(&trace.Pulse{At: 1, Final: true}) })
	s.awaitAgents()
	if pulses, _ := trace.Pulses(s.recording.Parts); len(pulses) != 1 {
		t.Error("the recording ended before its agent had written anything")
	}
	if err := <-written; err != nil {
		t.Error(err)
	}
}
