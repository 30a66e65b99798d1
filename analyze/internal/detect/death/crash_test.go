package death_test

import (
	"testing"
	"time"

	"mpitrace/analyze/report"
	"mpitrace/internal/test/storytest"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

func TestWhatAFaultMeans(t *testing.T) {
	for phrase, fault := range map[string]trace.Fault{
		"crashed with SIGSEGV at load (app.c:7): it used a null pointer (address 0x18)": {Signal: "SIGSEGV", Meaning: trace.NullPointer, Address: 24},

		"the limit of 8 MiB":     {Signal: "SIGSEGV", Meaning: trace.StackOverflow, Limit: 8 << 20},
		"/dev/shm/a is full":     {Signal: "SIGBUS", Meaning: trace.FileSystemFull, File: "/dev/shm/a"},
		"could not supply":       {Signal: "SIGBUS", Code: 2, File: "/scratch/a"},
		"lacks AVX-512":          {Signal: "SIGILL", Meaning: trace.MissingInstruction, Extension: "AVX-512"},
		"refused an instruction": {Signal: "SIGILL", Code: 2},
		"process 77 sent it":     {Signal: "SIGABRT", Meaning: trace.Sent, Sender: 77},
	} {
		t.Run(phrase, func(t *testing.T) {
			j := tracetest.New(3)
			j.Quiet = time.Second
			task := &trace.Task{TID: j.Rank(1).TID(), Stack: []trace.SiteID{j.Site("load app.c:7"), j.Site("main app.c:20")}}
			j.Rank(1).End(trace.End{Kind: trace.Signaled, Signal: fault.Signal, Task: task, Fault: &fault})
			storytest.InBarrier(j, 0, 2)
			j.Rank(0).Kill("SIGTERM")
			j.Rank(2).Kill("SIGTERM")
			death := report.DeathByCrash
			if fault.Meaning == trace.Sent {
				death = report.DeathByKill
			}
			if f := wantCause(t, j, death, []int32{1}, phrase); f.UserSite != "load (app.c:7)" || len(f.Stacks) != 1 || len(f.Stacks[0].Frames) != 2 {
				t.Errorf("the user's line is %q, and the stacks are %v", f.UserSite, f.Stacks)
			}
		})
	}
}
