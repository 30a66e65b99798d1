package model

import (
	"slices"
	"strings"
	"time"

	"mpitrace/analyze/internal/model/rdmafault"
	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/netmap"
	"mpitrace/analyze/report"
	"mpitrace/trace"
)

// Complaint returns what the MPI library said of a transfer that it gave up, or zero.
func (m *Model) Complaint() rdmafault.Complaint { return m.complaint }

// DescribeComplaint gives its sense too, since the job's output may be withheld from a report.
func (m *Model) DescribeComplaint() report.Statement {
	sense := map[rdmafault.Complaint]string{
		rdmafault.TimedOut: "an endpoint timed out", rdmafault.NoAnswer: "its retries ran out",
		rdmafault.NoBuffer: "a receiver was not ready", rdmafault.BadRequest: "a transfer was refused",
	}[m.complaint]
	return report.Say("the library said that %s: %s", report.Text(sense), m.complaintLine)
}

func (m *Model) findComplaint() {
	var lines []report.Quoted
	for r := range m.Job.Ranks {
		if LibraryAborted(r) {
			for line := range strings.SplitSeq(strings.Join(r.End.FatalError.Message, "\n"), "\n") {
				lines = append(lines, report.Quoted(line))
			}
		}
	}
	complaint, line := rdmafault.Complained(append(lines, m.Output()...))
	m.complaint, m.complaintLine = complaint, report.Quoted(strings.TrimSpace(string(line)))
}

// MayHaveGivenUp reports whether a rank ended as libraries end one whose transfer has failed: by an
// abort or exit from within a call. A program does so itself if it has errors returned to it.
func (m *Model) MayHaveGivenUp(r *trace.Rank) bool {
	switch end := r.End; {
	case !m.Objection(r).IsZero() || m.complaint == rdmafault.BadRequest:
		return false
	case LibraryAborted(r):
		e := LibraryErrorOf(r)
		return e.OfTransport() || vagueError.MatchString(e.Class)
	case Aborts(r):
		return m.complaint != 0
	case end == nil || end.Fault != nil && (end.Fault.Signal != "SIGABRT" || end.Fault.Meaning == trace.Sent):
		return false
	default:
		failed := end.Signal == "SIGABRT" || end.Kind == trace.Exited && end.Status != 0 || end.Kind == trace.Vanished && m.complaint != 0
		return failed && (OpenCall(r) != nil || m.complaint != 0)
	}
}

// LostBefore returns the ranks that had ended, or whose hosts had fallen silent, well before a
// rank's last moment. Retries toward them run out on a sound fabric.
func (m *Model) LostBefore(r *trace.Rank) (lost []int32) {
	last := m.wall(r.Rank, m.Processes[r.Rank].Now)
	for rank, p := range m.Processes {
		if p.Rank == nil {
			continue
		}
		ended := p.End != nil && time.Duration(last-m.wall(int32(rank), p.End.At)) > threshold.EndedTogether
		if ended || m.outdated[p.Host] > 0 {
			lost = append(lost, int32(rank))
		}
	}
	return lost
}

// Outlived reports whether a rank ended only after a time on some host's clock.
func (m *Model) Outlived(rank int32, h *trace.Host, t trace.Time) bool {
	end := m.Job.Rank(rank).End
	return end != nil && m.wall(rank, end.At) > m.clocks[h].Nanos(t)
}

// answeredAnEnd reports whether a rank's abort may be its library's answer to an earlier kill.
func (m *Model) answeredAnEnd(e, first ending) bool {
	killed := first.End != nil && first.End.Signal != "SIGTERM" && !EndedItself(first.Rank)
	if !killed || e.at-first.at <= threshold.EndedTogether || !m.MayHaveGivenUp(e.Rank) {
		return false
	}
	return m.complaint != 0 || slices.ContainsFunc(m.Fabric.PortsOf(e.Rank.Rank), func(p netmap.Port) bool {
		return len(rdmafault.Risen(p, e.Progress, trace.RetriesExhausted, trace.AckTimeout)) > 0
	})
}
