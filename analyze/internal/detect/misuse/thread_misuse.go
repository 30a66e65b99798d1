package misuse

import (
	"slices"
	"time"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/waitfor"
	"mpitrace/analyze/report"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

const threadMisuse report.Kind = "thread-misuse"

// stateReadTime is longer than an agent takes to read the threads of a running rank, one by one.
// Calls that seem to overlap for less may have followed each other.
const stateReadTime = time.Second

// belowMultiple has the levels that restrict threads.
var belowMultiple = map[string]string{
	"single": "MPI_THREAD_SINGLE", "funneled": "MPI_THREAD_FUNNELED", "serialized": "MPI_THREAD_SERIALIZED",
}

func init() {
	detect.Register(detect.Detector{
		Name: string(threadMisuse), Doc: "threads called MPI beyond the thread level that was granted",
		Class: report.Misuse, Certainty: report.Proven, Run: threadMisuses,
	})
}

// threadCall is the call that a thread is in, or else its last.
type threadCall struct {
	*trace.Thread
	call *trace.Signature
}

// excess is a call that the level of its rank forbids.
type excess struct {
	rank *trace.Rank
	threadCall
	beside *threadCall // the call of another thread that was open at the same time
}

func threadMisuses(m *model.Model) []report.Finding {
	var excesses []excess
	for i := range m.Processes {
		if e, found := excessOf(m, &m.Processes[i]); found {
			excesses = append(excesses, e)
		}
	}
	type fault struct {
		level  string
		atOnce bool
	}
	var findings []report.Finding
	for _, group := range model.GroupBy(excesses, func(e excess) fault { return fault{e.rank.Threading, e.beside != nil} }) {
		findings = append(findings, threadFinding(m, group))
	}
	return findings
}

func excessOf(m *model.Model, p *waitfor.Process) (excess, bool) {
	if p.Rank == nil || belowMultiple[p.Threading] == "" {
		return excess{}, false
	}
	made := restrictedCalls(m, p.Rank)
	open := slices.DeleteFunc(slices.Clone(made), func(t threadCall) bool {
		died := p.End != nil && !p.End.Later // and so its state stood still while it was read
		return t.Open == nil || !died && time.Duration(p.Now-t.Since) < stateReadTime
	})
	if len(open) > 1 {
		return excess{p.Rank, open[1], &open[0]}, true
	}
	// Number 0 goes to the thread that starts MPI. A number passes on when its thread exits, so 0 may
	// later be another thread, but no other number is ever that one.
	if i := slices.IndexFunc(made, func(t threadCall) bool { return t.ID != 0 }); i >= 0 && p.Threading != "serialized" {
		return excess{p.Rank, made[i], nil}, true
	}
	return excess{}, false
}

// restrictedCalls leaves out the library's own calls, and MPI_Abort, which ends the job from any
// thread. The calls that the standard allows at any level, such as MPI_Query_thread, are not recorded.
func restrictedCalls(m *model.Model, r *trace.Rank) (made []threadCall) {
	for i := range r.Threads {
		t := &r.Threads[i]
		call := t.Last
		if t.Open != nil {
			call = t.Open
		} else if len(t.Polling) > 0 {
			call = t.Polling[0].Call
		}
		if call == nil || call.Func.Info().Class == calls.Abort {
			continue
		}
		if site := m.Job.Site(call.Site); site == nil || site.Module == "" || site.Module != m.Job.Setup(r.Rank).Path {
			made = append(made, threadCall{t, call})
		}
	}
	return made
}

func threadFinding(m *model.Model, group []excess) report.Finding {
	first := group[0]
	f := report.Finding{Kind: threadMisuse, Severity: report.Warning}
	for _, e := range group {
		f.Culprits = append(f.Culprits, e.rank.Rank)
	}
	ranks, rank, level := report.Ranks(f.Culprits), report.Rank(first.rank.Rank), belowMultiple[first.rank.Threading]
	var fault report.Statement
	if first.beside != nil {
		fault = report.Say("two threads of %s were in MPI at once, which %s forbids", ranks, level)
		f.Evidence = []report.Statement{
			report.Say("thread %d of %s was in %s", first.beside.TID, rank, m.InFull(first.beside.call)),
			report.Say("thread %d of %s was in %s", first.TID, rank, m.InFull(first.call)),
		}
	} else {
		fault = report.Say("%s called MPI from a thread that did not start it, which %s forbids", ranks, level)
		f.Evidence = []report.Statement{report.Say("thread %d of %s called %s", first.TID, rank, m.InFull(first.call))}
	}
	f.Summary, f.Hint = report.Say("%s.", fault), report.Say("perhaps the reason: %s", fault)
	f.Advice = []report.Statement{
		report.Text("Ask MPI_Init_thread for MPI_THREAD_MULTIPLE and check the level that it provides, or make all calls in the thread that starts MPI."),
	}
	detect.SetSignature(m, &f, first.call)
	return f
}
