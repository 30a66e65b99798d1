package fleet

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/words"
	"mpitrace/trace"
)

// search finds suspect hosts:
//
//  1. Test every host for every sign, at a level divided by the number of tests.
//  2. Take the strongest result. See whether a link explains it far better, or other hosts as well.
//  3. See whether it stands without the user who gave most of it.
//  4. Set its jobs aside and go on, so that no host is blamed for sharing them.
type search struct {
	*placement
	tests []*hostTest
	// leads has for each test the hosts that are worth testing again.
	leads    map[*hostTest][]int32
	setAside map[*hostTest][]bool
}

// accusation is evidence that has reached the level.
type accusation struct {
	evidence
	test *hostTest
	// hosts is the subject, and then those that explain its trouble as well.
	hosts    []int32
	troubled []*Job
	onlyUser string
}

func (r *Result) findSuspects(jobs []*Job, wanted Names) (findings []report.Finding) {
	const mostRounds = 64
	p, tooWide := place(jobs)
	if tooWide > 0 {
		r.Notes = append(r.Notes, "hosts are judged without the "+words.Count(tooWide, "widest job")+": give a shorter time with --since")
	}
	r.Hosts, r.Suspects = len(p.names), []Suspect{}
	s := newSearch(p)
	for round := 0; ; round++ {
		a := s.strongest()
		if a == nil {
			return findings
		}
		if round == mostRounds {
			r.Notes = append(r.Notes, fmt.Sprintf("the search for suspect hosts ended after %d, and there are more: look for what they share", mostRounds))
			return findings
		}
		s.narrow(a)
		doubt := s.crossExamine(a)
		s.close(a, doubt != "")
		switch names := p.namesOf(a.hosts); {
		case !slices.ContainsFunc(names, wanted.passesHost):
		case doubt != "":
			note := fmt.Sprintf("%s %s not blamed for the jobs of %s that %s: %s",
				words.List(names), words.Agree(len(names), "is", "are"), a.onlyUser, a.test.sign.Words(), doubt)
			r.Notes = append(r.Notes, note)
		default:
			suspect := s.suspect(a)
			r.Suspects, findings = append(r.Suspects, suspect), append(findings, r.suspectFinding(suspect, a.troubled, s.witness(a)))
		}
	}
}

func newSearch(p *placement) *search {
	s := &search{placement: p, tests: p.hostTests(), leads: map[*hostTest][]int32{}, setAside: map[*hostTest][]bool{}}
	for _, test := range s.tests {
		s.setAside[test] = make([]bool, len(p.jobs))
		for host := range p.names {
			s.leads[test] = append(s.leads[test], int32(host))
		}
	}
	return s
}

func (s *search) count() int { return len(s.tests) * len(s.names) }

// without returns a test on the jobs that are still open, but for those that are left out.
func (s *search) without(test *hostTest, leftOut func(*Job) bool) func(subject) evidence {
	setAside := s.setAside[test]
	return test.among(func(job int32) bool { return !setAside[job] && (leftOut == nil || !leftOut(s.jobs[job])) })
}

func (s *search) strongest() (best *accusation) {
	for _, test := range s.tests {
		try := s.without(test, nil)
		s.leads[test] = slices.DeleteFunc(s.leads[test], func(host int32) bool {
			e := try(subject{host})
			if e.surprise >= needed(s.count()) && (best == nil || e.surprise > best.surprise) {
				best = &accusation{evidence: e, test: test}
			}
			return e.surprise < needed(1)
		})
	}
	return best
}

// troubledWith returns the open jobs of a subject that show the sign.
func (s *search) troubledWith(test *hostTest, sub subject) []int32 {
	return slices.DeleteFunc(slices.Clone(s.jobsWith(sub)), func(job int32) bool { return s.setAside[test][job] || !test.shows(job, sub) })
}

// narrow looks at the hosts that had nearly all of the same troubled jobs.
func (s *search) narrow(a *accusation) {
	const mostPairs = 8
	host, troubled := a.subject[0], s.troubledWith(a.test, a.subject)
	shared := make([]int, len(s.names))
	var companions []int32
	for _, job := range troubled {
		for _, other := range s.hostsOf[job] {
			if other != host && a.test.shows(job, subject{other}) {
				if shared[other]++; shared[other] == len(troubled)/2+1 {
					companions = append(companions, other)
				}
			}
		}
	}
	slices.SortStableFunc(companions, func(a, b int32) int { return shared[b] - shared[a] })
	try, alone := s.without(a.test, nil), a.evidence
	a.hosts = []int32{host}
	for _, other := range companions {
		if try(subject{other}).surprise >= alone.surprise-math.Log(threshold.RivalOdds) {
			a.hosts = append(a.hosts, other)
		}
	}
	// There are as many times more pairs as there are hosts, so a pair must do that much better.
	var pairs []evidence
	for _, other := range companions[:min(len(companions), mostPairs)] {
		if e := try(subject{host, other}); e.surprise > alone.surprise+math.Log(threshold.RivalOdds*float64(len(s.names))) {
			pairs = append(pairs, e)
		}
	}
	if len(pairs) > 0 {
		a.evidence = slices.MaxFunc(pairs, func(a, b evidence) int { return cmp.Compare(a.surprise, b.surprise) })
		a.hosts = slices.SortedFunc(slices.Values(a.subject), func(a, b int32) int { return cmp.Compare(s.names[a], s.names[b]) })
	}
	a.troubled = s.pick(s.troubledWith(a.test, a.subject))
}

// crossExamine sets onlyUser if the accusation falls without one user. It then returns any reason
// to think that the fault is that user's.
func (s *search) crossExamine(a *accusation) (doubt string) {
	theirs := largest(divide(a.troubled, func(j *Job) string { return j.Owner }))
	user := theirs[0].Owner
	if s.without(a.test, func(j *Job) bool { return j.Owner == user })(a.subject).surprise >= needed(1) {
		return ""
	}
	a.onlyUser = user
	if a.test.sign == Named { // measured on the host, whatever the program
		return ""
	}
	reruns := largest(divide(theirs, func(j *Job) trace.HostList { return j.HostNames }))
	isRerun := func(j *Job) bool { return j.Owner == user && j.HostNames == reruns[0].HostNames }
	if reruns[0].Hosts > 1 && len(reruns) > 1 && s.without(a.test, isRerun)(a.subject).surprise < needed(1) {
		return "they are reruns on the same hosts"
	}
	// A fault of the host would strike the jobs of others at least half as often.
	own, others := s.rates(a, user)
	var spared tally
	for i := range others.Jobs {
		spared.addBet(1-float64(own.Troubled)/float64(own.Jobs)/2, i >= others.Troubled)
	}
	if spared.chance() < threshold.FleetLevel {
		return fmt.Sprintf("only %s of other users did", others)
	}
	return ""
}

// rates says how often the subject's jobs show the sign, for one user and for the others.
func (s *search) rates(a *accusation, user string) (own, others Rate) {
	for _, job := range s.jobsWith(a.subject) {
		if s.setAside[a.test][job] {
			continue
		}
		rate := &others
		if s.jobs[job].Owner == user {
			rate = &own
		}
		if rate.Jobs++; a.test.shows(job, a.subject) {
			rate.Troubled++
		}
	}
	return own, others
}

// close sets aside the jobs that an accusation explains; if it was dismissed, only those of its user.
// A job in which findings name other hosts still counts against those.
func (s *search) close(a *accusation, dismissed bool) {
	for _, test := range s.tests {
		for _, job := range s.jobsWith(a.subject) {
			explained := test.sign != Named && test.sign != Culprit || test.shows(job, a.subject)
			if explained && (!dismissed || s.jobs[job].Owner == a.onlyUser) {
				s.setAside[test][job] = true
			}
		}
		if !dismissed && len(a.subject) == 1 {
			s.leads[test] = slices.DeleteFunc(s.leads[test], func(host int32) bool { return slices.Contains(a.hosts, host) })
		}
	}
}

// witness returns a host to test the suspect against: the busiest of the others.
func (s *search) witness(a *accusation) (name string) {
	most := 0
	for host, jobs := range s.jobsOn {
		if len(jobs) > most && !slices.Contains(a.hosts, int32(host)) {
			name, most = s.names[host], len(jobs)
		}
	}
	return name
}

func largest(parts [][]*Job) []*Job {
	return slices.MaxFunc(parts, func(a, b []*Job) int { return len(a) - len(b) })
}
