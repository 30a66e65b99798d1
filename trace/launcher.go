package trace

import (
	"slices"
	"strings"
)

// Launchers has the names of the programs that start ranks, and end them on SIGTERM. A suffix may
// follow, as in mpirun.mpich.
var Launchers = []string{"mpirun", "mpiexec", "orterun", "prterun", "prun", "srun"}

// RanLauncher reports whether the command was a launcher itself, and not a script or another wrapper.
func (r *Run) RanLauncher() bool {
	name, _, _ := strings.Cut(r.Program, ".")
	return slices.Contains(Launchers, name) && !strings.HasSuffix(r.Program, ".sh")
}

// markFollowed marks the jobs that were over when another began.
func markFollowed(jobs []*Job) {
	var lastStart int64
	ends := make([]int64, len(jobs))
	for i, job := range jobs {
		var start int64
		for _, h := range job.Hosts {
			clock := h.WallClock()
			for _, r := range h.Ranks {
				if at := clock.Nanos(r.Start); start == 0 || at < start {
					start = at
				}
				ends[i] = max(ends[i], clock.Nanos(job.StateTime(r)))
			}
		}
		lastStart = max(lastStart, start)
	}
	for i, job := range jobs {
		job.OneOfSeveral = len(jobs) > 1
		job.Followed = job.OneOfSeveral && ends[i] != 0 && ends[i] < lastStart
	}
}
