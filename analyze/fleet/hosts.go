package fleet

import (
	"slices"

	"mpitrace/trace"
)

// The bounds on what is held of the jobs' hosts: 8 bytes for each place, and a name for each host.
const mostPlaces, mostHosts = 12_000_000, 200_000

// placement says which jobs ran on which hosts, both by number.
type placement struct {
	jobs    []*Job // by start
	names   []string
	numbers numbering[string]
	hostsOf [][]int32 // in the order of their names, which is usually that of their ranks
	jobsOn  [][]int32 // ascending
}

// place leaves out the jobs that name no host, and the widest of those that don't fit.
func place(all []*Job) (p *placement, tooWide int) {
	p = new(placement)
	narrowFirst := those(all, func(j *Job) bool { return j.HostNames != "" })
	slices.SortStableFunc(narrowFirst, func(a, b *Job) int { return a.Hosts - b.Hosts })
	placed, places := map[*Job][]int32{}, 0
	for i, j := range narrowFirst {
		names := namesOf(j)
		if places += len(names); places > mostPlaces || len(p.names) > mostHosts {
			tooWide = len(narrowFirst) - i
			break
		}
		hosts := make([]int32, len(names))
		for k, name := range names {
			if hosts[k] = p.numbers.of(name); int(hosts[k]) == len(p.names) {
				p.names = append(p.names, name)
			}
		}
		placed[j] = hosts
	}
	p.jobs = those(all, func(j *Job) bool { return placed[j] != nil })
	counts := make([]int, len(p.names))
	for _, j := range p.jobs {
		p.hostsOf = append(p.hostsOf, placed[j])
		for _, host := range placed[j] {
			counts[host]++
		}
	}
	for _, count := range counts {
		p.jobsOn = append(p.jobsOn, make([]int32, 0, count))
	}
	for job, hosts := range p.hostsOf {
		for _, host := range hosts {
			// A list that names a host twice is one job there.
			if on := p.jobsOn[host]; len(on) == 0 || on[len(on)-1] != int32(job) {
				p.jobsOn[host] = append(on, int32(job))
			}
		}
	}
	return p, tooWide
}

// namesOf adds the hosts that only a finding knows of, such as one that never joined.
func namesOf(j *Job) []string {
	names := j.HostNames.Names()
	names = names[:min(len(names), max(j.Hosts, 1))] // or a job could pass for narrow, and crowd out the others
	for _, f := range j.Findings {
		for _, name := range f.Hosts {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// subject is what is tested: one host, or the two ends of a link.
type subject []int32

// jobsWith returns the jobs that had all hosts of the subject.
func (p *placement) jobsWith(s subject) []int32 {
	if len(s) == 1 {
		return p.jobsOn[s[0]]
	}
	return slices.DeleteFunc(slices.Clone(p.jobsOn[s[0]]), func(job int32) bool {
		_, found := slices.BinarySearch(p.jobsOn[s[1]], job)
		return !found
	})
}

// blamed returns for each job the hosts that its chosen findings name.
func (p *placement) blamed(chosen func(trace.SummaryFinding) bool) [][]int32 {
	const cutAt = 16 // a summary's list ends there, which favours the hosts that come first
	blamed := make([][]int32, len(p.jobs))
	for i, j := range p.jobs {
		for _, f := range j.Findings {
			for _, name := range f.Hosts {
				if host := p.numbers.of(name); chosen(f) && len(f.Hosts) < cutAt && !slices.Contains(blamed[i], host) {
					blamed[i] = append(blamed[i], host)
				}
			}
		}
	}
	return blamed
}

func (p *placement) namesOf(hosts []int32) (names []string) {
	for _, host := range hosts {
		names = append(names, p.names[host])
	}
	return names
}

func (p *placement) pick(numbers []int32) (jobs []*Job) {
	for _, job := range numbers {
		jobs = append(jobs, p.jobs[job])
	}
	return jobs
}
