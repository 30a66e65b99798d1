package model

import (
	"strings"
	"time"

	"mpitrace/analyze/internal/threshold"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// rankIO is the time of a rank in file I/O, over the whole run. Of threads other than the main one,
// only MPI-IO counts.
type rankIO struct {
	posix []Spent
	calls []trace.Total // of MPI-IO, without the time in which they waited for late ranks
}

func isMPIIO(f calls.Func) bool { return f != 0 && strings.HasPrefix(f.Info().Name, "MPI_File_") }

// IsFileIO reports whether a sample is of a system call on one of the program's files.
func IsFileIO(d trace.Doing) bool {
	return strings.HasPrefix(d.File, "/") && (d.In == 0 || d.In.Info().Class != calls.Init && d.In.Info().Class != calls.Finalize)
}

// fileCall is the calls of one function and site.
type fileCall struct {
	function calls.Func
	site     trace.SiteID
}

// ioByRank returns the time in file I/O.
func (m *Model) ioByRank() []rankIO {
	all := make([]rankIO, len(m.Processes))
	own := make([]map[fileCall]time.Duration, len(all))
	quickest, sampled := map[fileCall]time.Duration{}, map[fileCall]time.Duration{}
	for r := range m.Job.Ranks {
		io, inside := &all[r.Rank], map[fileCall]time.Duration{}
		for _, sum := range r.Samples {
			switch call := (fileCall{sum.In, sum.Site}); {
			case sum.Worker || sum.State == trace.Stopped || !IsFileIO(sum.Doing):
			case isMPIIO(sum.In):
				inside[call] += sum.Time
				sampled[call] = max(sampled[call], inside[call])
			default:
				io.posix = append(io.posix, Spent{sum.Doing, m.Job.Host(r.Rank).Profile.Stacks.Sites(sum.Stack), sum.Time, sum.Count})
			}
		}
		own[r.Rank] = map[fileCall]time.Duration{}
		plausible := map[fileCall]float64{}
		for total, returned := range m.totals(r) {
			if call := (fileCall{total.Func, total.Site}); returned && isMPIIO(total.Func) {
				io.calls = append(io.calls, total)
				own[r.Rank][call] += total.Time
				plausible[call] += float64(total.Calls)*threshold.CollectiveFileCall + float64(total.Bytes)/threshold.SlowFileRate
			}
		}
		for call, took := range own[r.Rank] {
			took = time.Duration(min(float64(took), plausible[call]*float64(time.Second)))
			if known, ok := quickest[call]; !ok || took < known {
				quickest[call] = took
			}
		}
	}
	// A collective call also waits for late ranks. Its I/O is what its quickest member took, or what
	// samples show of the member that did the writing.
	for rank := range all {
		io := &all[rank]
		for i := range io.calls {
			total := &io.calls[i]
			call := fileCall{total.Func, total.Site}
			if took := own[rank][call]; total.Func.Info().Class == calls.Collective && took > 0 {
				total.Time = time.Duration(float64(total.Time) * min(float64(max(quickest[call], sampled[call]))/float64(took), 1))
			}
		}
	}
	return all
}
