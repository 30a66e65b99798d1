package launch

import (
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/procfs"

	"mpitrace/analyze/report"
	"mpitrace/trace"
)

// stderrGrace is how long site mode may keep a launcher waiting for the end of a rank's stderr.
const stderrGrace = 8 * time.Second

// A hush drops the messages of site mode until there is a verdict to tell.
type hush struct {
	to     io.Writer
	lifted atomic.Bool
}

func (h *hush) Write(text []byte) (int, error) {
	if !h.lifted.Load() {
		return len(text), nil
	}
	return h.to.Write(text)
}

func hushedIf(quiet bool, messages io.Writer) io.Writer {
	if quiet {
		return &hush{to: messages}
	}
	return messages
}

// speakUp lets the messages through from now on.
func (s *session) speakUp() {
	if h, hushed := s.messages.(*hush); hushed {
		h.lifted.Store(true)
	}
}

// looksTroubled reports whether a job's owner would say that it hung or failed. One whose ranks all
// exit with 0 does not, though they may have left out MPI_Finalize.
func looksTroubled(r *report.Report, t *trace.Trace) bool {
	return r.Outcome == report.Hung || r.Outcome == report.Failed && slices.ContainsFunc(t.Jobs, func(job *trace.Job) bool {
		for rank := range job.Ranks {
			if end := rank.End; end == nil && !rank.Finalized || end != nil && (end.Kind != trace.Exited || end.Status != 0) {
				return true
			}
		}
		return false
	})
}

// awaitOverstay returns once rank 0 has ended, and its stderr must be given back: a launcher waits
// for that, and so for a spool or a collector that does not answer. While other ranks of the host
// run and the spool answers, it is kept for their verdict.
func awaitOverstay(rank0Lives func() bool, readSpool func(), hostDone <-chan struct{}, grace time.Duration) {
	for {
		select {
		case <-hostDone:
			time.Sleep(grace)
			return
		case <-time.After(grace / 2):
		}
		if rank0Lives() {
			continue
		}
		answered := make(chan struct{})
		go func() {
			readSpool()
			close(answered)
		}()
		select {
		case <-answered:
		case <-time.After(grace):
			return
		}
	}
}

// lives is false for a zombie, which Hydra reaps only after the end of its output.
func lives(pid int) bool {
	p, err := procfs.NewProc(pid)
	if err != nil {
		return false
	}
	stat, err := p.Stat()
	return err == nil && stat.State != "Z"
}
