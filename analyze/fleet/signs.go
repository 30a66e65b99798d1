package fleet

import (
	"math/bits"
	"slices"

	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/report"
	"mpitrace/trace"
)

// Sign is a way in which a job shows trouble.
type Sign string

// The signs. The first three are of a whole job, and the others point at some of its hosts.
const (
	Broke       Sign = "broke"       // it did not complete
	Slow        Sign = "slow"        // it took longer than its like, or was warned of a host or the network
	Inefficient Sign = "inefficient" // its parallel efficiency is below that of its like
	Named       Sign = "named"       // a finding about hosts or the network names the host
	Culprit     Sign = "culprit"     // the host has the ranks that another finding blames
)

// Words completes "jobs that ...".
func (s Sign) Words() string {
	return map[Sign]string{
		Broke: "hung or died", Slow: "ran slowly", Inefficient: "spent unusually long in MPI",
		Named: "blame it for a fault of a host or the network", Culprit: "have their ranks at fault there",
	}[s]
}

var (
	networkKinds = []report.Kind{report.NetworkStall, report.NetworkLoss, report.SlowLink}
	machineKinds = append([]report.Kind{report.HostIsSlow, report.RailImbalance, report.SlowTransport, report.ConfigMismatch, "low-memlock"}, networkKinds...)
)

func blamesMachine(f trace.SummaryFinding) bool {
	return slices.Contains(machineKinds, report.Kind(f.Kind))
}

// trial is what one job adds to the test of a sign of whole jobs.
type trial struct {
	counts, troubled bool
	// like numbers the jobs that had the same prospects, and only those are set against each other.
	like int32
	// rerun is the same for troubled jobs that may all have one cause in their program. Together they count once.
	rerun int32
}

// work is what jobs share if they are likely to share a bug.
type work struct{ user, program string }

func (j *Job) work() work { return work{j.Owner, j.name()} }

// sizeClass doubles, since a larger job both fails more often and has any given host more often.
func (j *Job) sizeClass() int { return bits.Len(uint(max(j.Hosts, 1))) }

// troubleBy returns for a sign of whole jobs those that can show it, and whether they do.
func troubleBy(sign Sign, jobs []*Job) map[*Job]bool {
	shown := map[*Job]bool{}
	if sign == Broke {
		for _, j := range jobs {
			shown[j] = j.broke()
		}
		return shown
	}
	type setUp struct {
		work
		ranks, cores int
	}
	cost := func(j *Job) float64 { return j.Seconds }
	completed := those(jobs, func(j *Job) bool { return !j.broke() })
	if sign == Inefficient {
		cost = func(j *Job) float64 { return 1 / j.Efficiency.Parallel }
		completed = those(completed, func(j *Job) bool { return j.Efficiency != nil && j.Efficiency.Parallel > 0 })
	}
	for _, alike := range divide(completed, func(j *Job) setUp { return setUp{j.work(), j.Ranks, j.Cores} }) {
		costs := make([]float64, len(alike))
		for i, j := range alike {
			costs[i] = cost(j)
		}
		slices.Sort(costs)
		usual := costs[len(costs)/4] // the median would be a slow job's where most jobs meet the bad host
		for _, j := range alike {
			shown[j] = cost(j) > threshold.SlowJob*usual || sign == Slow && slices.ContainsFunc(j.Findings, func(f trace.SummaryFinding) bool {
				return blamesMachine(f) && f.Severity != string(report.Note)
			})
		}
	}
	return shown
}

// trialsOf returns a trial for each job, and the number of classes of like jobs. Like jobs have one
// user, program and size. Those that have too few are set against other such jobs of their size.
func trialsOf(sign Sign, jobs []*Job, hostsOf [][]int32) (trials []trial, classes int) {
	type class struct {
		work
		size int
	}
	shown, members := troubleBy(sign, jobs), map[class]int{}
	for j := range shown {
		members[class{j.work(), j.sizeClass()}]++
	}
	var likes numbering[class]
	streaks, firstRare := map[work]*streak{}, map[work]int32{}
	trials = make([]trial, len(jobs))
	for i, j := range jobs {
		t, w := &trials[i], j.work()
		if t.troubled, t.counts = shown[j]; !t.counts {
			continue
		}
		c := class{w, j.sizeClass()}
		rare := members[c] < threshold.LikeJobs
		if rare {
			c.work = work{}
		}
		t.like = likes.of(c)
		switch {
		case !t.troubled:
			delete(streaks, w)
		case rare:
			if _, known := firstRare[w]; !known {
				firstRare[w] = int32(i)
			}
			t.rerun = firstRare[w]
		default:
			if streaks[w] == nil {
				streaks[w] = &streak{onHosts: map[trace.HostList]int32{}}
			}
			t.rerun = streaks[w].add(int32(i), j.HostNames, hostsOf)
		}
	}
	return trials, len(likes.known)
}

// streak is the troubled jobs of one user and program since the last that went well.
type streak struct {
	firsts  []int32
	onHosts map[trace.HostList]int32
}

// add returns the first job of the streak that ran on mostly the same hosts.
func (s *streak) add(job int32, names trace.HostList, hostsOf [][]int32) int32 {
	const recent = 8
	if first, known := s.onHosts[names]; known {
		return first
	}
	own := slices.Sorted(slices.Values(hostsOf[job]))
	for _, first := range s.firsts[max(0, len(s.firsts)-recent):] {
		shared := 0
		for _, host := range hostsOf[first] {
			if _, found := slices.BinarySearch(own, host); found {
				shared++
			}
		}
		if 2*shared > max(len(own), len(hostsOf[first])) {
			s.onHosts[names] = first
			return first
		}
	}
	s.firsts, s.onHosts[names] = append(s.firsts, job), job
	return job
}
