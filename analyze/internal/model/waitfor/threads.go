package waitfor

import (
	"slices"
	"time"

	"mpitrace/analyze/internal/threshold"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// Finished reports whether a rank will begin no more operations: it is gone, or has called
// MPI_Finalize.
func (g *Graph) Finished(rank int32) bool {
	p := &g.in.Processes[rank]
	return p.Rank != nil && (p.Gone || finalizes(p.Rank))
}

var finalize = calls.Lookup("MPI_Finalize")

func finalizes(r *trace.Rank) bool {
	return r.Finalized && r.End != nil || slices.ContainsFunc(r.Threads, func(t trace.Thread) bool {
		return t.Open != nil && t.Open.Func == finalize || t.Last != nil && t.Last.Func == finalize
	})
}

// addThreads adds the threads of a rank that are in MPI, or may yet call it.
func (g *Graph) addThreads(rank int32) {
	p := &g.in.Processes[rank]
	if p.Rank == nil || p.Gone || p.Finalized && finalizes(p.Rank) {
		return
	}
	first := len(g.Waits)
	for i := range p.Threads {
		if !p.Threads[i].Exited {
			w := p.waitOf(&p.Threads[i])
			w.Firm = w.Call != nil && w.For >= g.in.Settle && (!w.Polls || g.in.Quiet)
			g.Waits = append(g.Waits, w)
		}
	}
	if !slices.ContainsFunc(g.Waits[first:], func(w Wait) bool { return w.State != Outside }) {
		if len(g.Waits) == first {
			g.Waits = append(g.Waits, Wait{Rank: rank, For: time.Duration(p.Now - p.Progress)})
		}
		return
	}
	// A thread that awaits another goes on only if that one does, so it adds nothing.
	kept := slices.DeleteFunc(g.Waits[first:], func(w Wait) bool {
		return w.State == Outside && w.Task != nil && w.Task.Activity == trace.AwaitingThread
	})
	g.Waits = g.Waits[:first+len(kept)]
	if p.Threading == "multiple" || p.Threading == "serialized" {
		g.addSilentThreads(rank)
	}
}

// addSilentThreads adds the threads that have never called MPI, and are allowed to.
func (g *Graph) addSilentThreads(rank int32) {
	p := &g.in.Processes[rank]
	add := func(task *trace.Task) {
		unlikely := task == nil || task.Activity == trace.Blocked
		g.Doubtful = g.Doubtful || unlikely
		if !unlikely || !g.in.Presume {
			g.Waits = append(g.Waits, Wait{Rank: rank, Task: task, For: time.Duration(p.Now - p.Progress)})
		}
	}
	if len(p.Process.Tasks) == 0 {
		add(nil)
	}
	for i := range p.Process.Tasks {
		task := &p.Process.Tasks[i]
		known := slices.ContainsFunc(p.Threads, func(t trace.Thread) bool { return t.TID == task.TID })
		if !known && task.Activity != trace.AwaitingThread {
			add(task)
		}
	}
}

// Waits reports whether some thread is in a call, or polls and does no work in between. A listener
// beside a main thread that computes does not count.
func (p *Process) Waits() bool {
	var mainComputes, otherWaits bool
	for i := range p.Threads {
		w, main := p.waitOf(&p.Threads[i]), p.Threads[i].TID == p.PID
		if w.Call != nil && main {
			return true
		}
		mainComputes = mainComputes || main && w.Task != nil && w.Task.Activity == trace.Computing
		otherWaits = otherWaits || w.Call != nil
	}
	return otherWaits && !mainComputes
}

func (p *Process) waitOf(t *trace.Thread) Wait {
	w := Wait{Rank: p.Rank.Rank, Thread: t, For: max(time.Duration(p.Now-t.Since), 0)}
	if i := slices.IndexFunc(p.Process.Tasks, func(task trace.Task) bool { return task.TID == t.TID }); i >= 0 {
		w.Task = &p.Process.Tasks[i]
	}
	switch {
	case p.Process.Stopped:
	case t.Open != nil:
		w.State, w.Call = Opaque, t.Open
	default:
		if w.Call = activePoll(p, &w); w.Call != nil {
			w.State, w.Polls = Opaque, true
		}
	}
	return w
}

// activePoll returns the poll that a thread repeats most, unless it has stopped or works in between.
func activePoll(p *Process, w *Wait) *trace.Signature {
	var most trace.Polling
	var polls uint64
	for _, poll := range w.Thread.Polling {
		if poll.Call != nil && poll.Count > 1 && time.Duration(p.Now-poll.Seen) <= w.longestPause(poll) {
			polls += poll.Count
			if poll.Count > most.Count {
				most = poll
			}
		}
	}
	if w.Task != nil && w.Task.Activity == trace.Computing && polls < uint64(p.cpuWithin(w.For)/threshold.WorkPerPoll) {
		return nil
	}
	return most.Call
}

// longestPause returns how long after its last poll a thread still counts as polling. One that sleeps
// may be in a nap like those before.
func (w *Wait) longestPause(poll trace.Polling) time.Duration {
	pause := min(threshold.PollGap, max(w.For/2, time.Second))
	if w.Task != nil && w.Task.Activity == trace.Sleeping {
		return max(pause, 2*time.Duration(uint64(max(poll.Seen-w.Thread.Since, 0))/(poll.Count-1)))
	}
	return pause
}

// cpuWithin estimates the CPU time of a thread that was runnable for so long.
func (p *Process) cpuWithin(span time.Duration) time.Duration {
	share := p.Process.CPUTime.Seconds() / (p.Process.CPUTime + p.Process.RunDelay + 1).Seconds()
	return min(p.Process.CPUTime, time.Duration(share*float64(span)))
}

// idle reports whether a rank gives its MPI library no chance to move data.
func (g *Graph) idle(rank int32) bool {
	r := g.in.Job.Rank(rank)
	if r == nil || g.Finished(rank) {
		return false
	}
	return !slices.ContainsFunc(g.Of(rank), func(w Wait) bool { return w.State != Outside })
}

// Of returns the threads of a rank.
func (g *Graph) Of(rank int32) []Wait {
	first, _ := slices.BinarySearchFunc(g.Waits, rank, func(w Wait, rank int32) int { return int(w.Rank - rank) })
	last := first
	for last < len(g.Waits) && g.Waits[last].Rank == rank {
		last++
	}
	return g.Waits[first:last]
}
