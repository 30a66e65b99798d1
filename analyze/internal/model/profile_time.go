package model

import (
	"time"

	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/report"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// rankSplit is the time of one rank. Its Compute is still unset.
type rankSplit struct {
	report.Time
	finalizing float64
	// unsure says that the ledger holds more than the main thread's time in MPI while it could run,
	// or that the end of MPI_Init is unknown.
	unsure bool
}

// Time splits the time of all ranks, and gives the efficiencies of a whole job that has not stalled.
// Both are nil where it takes the history to tell, and that was not read.
func (m *Model) Time() (*report.Time, *report.Efficiency) {
	var ranks []rankSplit
	for r := range m.Job.Ranks {
		ranks = append(ranks, m.splitByLedger(r))
		split := &ranks[len(ranks)-1]
		if split.unsure && !m.splitByHistory(split, len(ranks)-1) {
			return nil, nil
		}
		split.addSamples(m.Job, r)
	}
	t := &report.Time{Sampled: true}
	for _, r := range ranks {
		t.Seconds, t.MPI, t.MPIIO, t.Polling = t.Seconds+r.Seconds, t.MPI+r.MPI, t.MPIIO+r.MPIIO, t.Polling+r.Polling
		t.IO, t.Blocked, t.Preempted = t.IO+r.IO, t.Blocked+r.Blocked, t.Preempted+r.Preempted
		t.Sampled = t.Sampled && r.Sampled
	}
	if t.Seconds == 0 {
		return nil, nil
	}
	t.Compute = max(t.Seconds-t.MPI-t.Polling-t.IO-t.Blocked-t.Preempted, 0)
	if m.Stalled || len(m.MissingRanks) > 0 {
		return t, nil
	}
	return t, efficiency(ranks)
}

// Suspended returns the longest time for which a host's ranks were suspended.
func (m *Model) Suspended() (longest time.Duration) {
	for _, h := range m.Job.Hosts {
		longest = max(longest, suspendedIn(h, trace.AllTime))
	}
	return longest
}

func suspendedIn(h *trace.Host, span trace.Span) (sum time.Duration) {
	for _, s := range h.Suspensions {
		sum += time.Duration(max(min(s.To, span.To)-max(s.From, span.From), 0))
	}
	return sum
}

func (m *Model) splitByLedger(r *trace.Rank) (split rankSplit) {
	p, ready := m.Processes[r.Rank], m.readyAt(r)
	if open := OpenCall(r); ready == 0 && open != nil && open.Func.Info().Class == calls.Init {
		return split
	}
	span := trace.Span{From: r.Start, To: p.Now}
	if r.Finalized {
		span.To = r.Progress
	}
	for total := range m.Job.Totals(r) {
		seconds := total.Time.Seconds()
		switch total.Func.Info().Class {
		case calls.Init:
			span.From, split.unsure = min(span.From+trace.Time(total.Time), span.To), ready == 0
			continue
		case calls.Finalize:
			split.finalizing += seconds
		default:
		}
		if split.MPI += seconds; isMPIIO(total.Func) {
			split.MPIIO += seconds
		}
	}
	span.From = min(max(span.From, ready), span.To) // the recording's own set-up lies between Start and MPI_Init
	suspended := suspendedIn(p.Host, span).Seconds()
	split.Seconds = max(time.Duration(span.To-span.From).Seconds()-suspended, 0)
	split.unsure = split.unsure || len(r.Threads) > 1 && !m.Stalled || suspended > threshold.BriefSuspension*split.Seconds
	split.setMPI(split.MPI)
	return split
}

// readyAt is when MPI_Init returned, or zero. Where the state lacks that, the history may begin with it.
func (m *Model) readyAt(r *trace.Rank) trace.Time {
	if r.Ready != 0 || m.History == nil {
		return r.Ready
	}
	if batch := m.Job.Events(r.Rank).Next(); batch != nil && len(batch.Events) > 0 && batch.Events[0].Call.Func.Info().Class == calls.Init {
		return batch.Events[0].Exit
	}
	return 0
}

func (s *rankSplit) setMPI(seconds float64) {
	s.MPI = min(seconds, s.Seconds)
	s.MPIIO, s.finalizing = min(s.MPIIO, s.MPI), min(s.finalizing, s.MPI)
}

// splitByHistory takes the share of MPI from the history of the i-th rank of the trace.
func (m *Model) splitByHistory(split *rankSplit, i int) bool {
	if m.History == nil || m.Stalled || m.History.Ranks[i].Covered <= 0 {
		return false
	}
	held := &m.History.Ranks[i]
	split.setMPI(split.Seconds * float64(held.InMPI) / float64(held.Covered))
	return true
}

// addSamples splits the time outside calls that returned.
func (s *rankSplit) addSamples(job *trace.Job, r *trace.Rank) {
	profile := job.Host(r.Rank).Profile
	s.Sampled = profile != nil && profile.Method != ""
	for _, sum := range r.Samples {
		switch seconds := sum.Time.Seconds(); {
		case sum.Worker:
		case sum.In != 0:
			if sum.In.Info().Has(calls.Polls) {
				s.Polling += seconds
			}
		case sum.State == trace.Preempted:
			s.Preempted += seconds
		case IsFileIO(sum.Doing):
			s.IO += seconds
		case sum.State == trace.OffCPU:
			s.Blocked += seconds
		}
	}
	for _, total := range r.Ledger.Totals {
		if total.Func.Info().Has(calls.Polls) {
			s.Polling -= total.Time.Seconds() // those that succeeded
		}
	}
	s.Polling = max(s.Polling, 0)
	// Samples are estimates, and may add up to more than there is.
	if sampled, outside := s.Polling+s.IO+s.Blocked+s.Preempted, s.Seconds-s.MPI; sampled > outside {
		for _, part := range []*float64{&s.Polling, &s.IO, &s.Blocked, &s.Preempted} {
			*part *= outside / sampled
		}
	}
}

func efficiency(ranks []rankSplit) *report.Efficiency {
	var sum, greatest, run float64
	shutDown := ranks[0].finalizing // what even the last rank to arrive spends there is no part of the run
	for _, r := range ranks {
		useful := r.Seconds - r.MPI - r.Polling
		sum, greatest, run, shutDown = sum+useful, max(greatest, useful), max(run, r.Seconds), min(shutDown, r.finalizing)
	}
	if greatest <= 0 {
		return nil
	}
	run = max(run-shutDown, greatest)
	balance, communication := min(sum/float64(len(ranks))/greatest, 1), greatest/run
	return &report.Efficiency{Parallel: balance * communication, LoadBalance: balance, Communication: communication, Seconds: run}
}

// PeakMemory is nil where no rank's memory was read.
func (m *Model) PeakMemory() *report.PeakMemory {
	var peak report.PeakMemory
	for r := range m.Job.Ranks {
		if r.Memory == nil {
			continue
		}
		if peak.Sum += r.Memory.Peak; r.Memory.Peak > peak.Bytes {
			peak.Rank, peak.Bytes = r.Rank, r.Memory.Peak
		}
	}
	if peak.Bytes == 0 {
		return nil
	}
	return &peak
}
