package fleet

import (
	"slices"

	"mpitrace/trace"
)

// hostTest sets the trouble of a subject's jobs against what chance would give them.
type hostTest struct {
	sign Sign
	// among prepares for testing with only the jobs that are kept.
	among func(kept func(job int32) bool) func(subject) evidence
	// shows reports whether a job of the subject has the sign.
	shows func(job int32, s subject) bool
}

// evidence is the result of one test of one subject.
type evidence struct {
	subject  subject
	jobs     int
	hits     int
	expected float64
	surprise float64
}

func (t *tally) about(s subject) evidence {
	return evidence{s, t.jobs, t.hits, t.expected, t.surprise()}
}

// hostTests has a test for each sign that any job shows. Of two that tie, the earlier says more.
func (p *placement) hostTests() (tests []*hostTest) {
	for _, test := range []*hostTest{p.namedTest(), p.presenceTest(Broke), p.presenceTest(Slow), p.presenceTest(Inefficient), p.culpritTest()} {
		if test != nil {
			tests = append(tests, test)
		}
	}
	return tests
}

// presenceTest asks whether, among like jobs, those that had the subject are the troubled ones.
func (p *placement) presenceTest(sign Sign) *hostTest {
	trials, classes := trialsOf(sign, p.jobs, p.hostsOf)
	if !slices.ContainsFunc(trials, func(t trial) bool { return t.troubled }) {
		return nil
	}
	among := func(kept func(int32) bool) func(subject) evidence {
		whole, met := make([]draw, classes), make([]bool, len(trials))
		for job, t := range trials {
			if t.counts && kept(int32(job)) {
				whole[t.like].jobs++
				if t.troubled {
					whole[t.like].troubled++
				}
			}
		}
		draws := slices.Clone(whole)
		var touched []int32
		return func(s subject) evidence {
			clear(met)
			touched = touched[:0]
			for _, job := range p.jobsWith(s) {
				if t := trials[job]; t.counts && kept(job) {
					if draws[t.like] == whole[t.like] {
						touched = append(touched, t.like)
					}
					draws[t.like].pick(t, met)
				}
			}
			var sum tally
			for _, like := range touched {
				sum.addDraw(draws[like])
				draws[like] = whole[like]
			}
			return sum.about(s)
		}
	}
	return &hostTest{sign, among, func(job int32, _ subject) bool { return trials[job].troubled }}
}

// pick moves one of the draw's jobs among the picked, or drops it if it is a rerun of one that was met.
func (d *draw) pick(t trial, met []bool) {
	switch {
	case !t.troubled:
		d.picked++
	case met[t.rerun]:
		d.jobs, d.troubled = d.jobs-1, d.troubled-1
	default:
		met[t.rerun], d.picked, d.hits = true, d.picked+1, d.hits+1
	}
}

// namedTest asks whether findings about machines name the subject more often than the other hosts
// of their jobs. It needs no job without the subject.
func (p *placement) namedTest() *hostTest {
	blamed := p.blamed(blamesMachine)
	return p.betTest(Named, blamed, func() bookmaker {
		return func(job int32, s subject) float64 {
			chance := 1.0
			for i := range s {
				chance *= float64(len(blamed[job])-i) / float64(len(p.hostsOf[job])-i)
			}
			return chance
		}
	})
}

// culpritTest does the same for findings that blame ranks. But a bug strikes the same rank each time,
// and mostly the first or the last. So a program counts once for each place that the host had in it,
// never on its first host, and little on its last.
func (p *placement) culpritTest() *hostTest {
	type seat struct {
		program   string
		place, of int
	}
	blamed := p.blamed(func(f trace.SummaryFinding) bool { return !blamesMachine(f) })
	return p.betTest(Culprit, blamed, func() bookmaker {
		met := map[seat]bool{}
		return func(job int32, s subject) float64 {
			hosts, named := p.hostsOf[job], len(blamed[job])
			at := seat{p.jobs[job].name(), slices.Index(hosts, s[0]), len(hosts)}
			if slices.Contains(blamed[job], hosts[0]) {
				named--
			}
			if len(s) > 1 || at.place == 0 || named == 0 || met[at] {
				return 0
			}
			met[at] = true
			chance := float64(named) / float64(len(hosts)-1)
			if at.place == len(hosts)-1 {
				return max(chance, 0.5)
			}
			return chance
		}
	})
}

// A bookmaker gives the chance that a job blames a sound subject, or 0 if the job does not count.
// It sees the jobs of one subject in order.
type bookmaker func(job int32, s subject) float64

func (p *placement) betTest(sign Sign, blamed [][]int32, newBookmaker func() bookmaker) *hostTest {
	if !slices.ContainsFunc(blamed, func(hosts []int32) bool { return hosts != nil }) {
		return nil
	}
	shows := func(job int32, s subject) bool {
		return !slices.ContainsFunc(s, func(host int32) bool { return !slices.Contains(blamed[job], host) })
	}
	everBlamed := make([]bool, len(p.names))
	for _, host := range slices.Concat(blamed...) {
		everBlamed[host] = true
	}
	among := func(kept func(int32) bool) func(subject) evidence {
		return func(s subject) evidence {
			var sum tally
			if everBlamed[s[0]] {
				chance := newBookmaker()
				for _, job := range p.jobsWith(s) {
					if blamed[job] != nil && kept(job) {
						sum.addBet(chance(job, s), shows(job, s))
					}
				}
			}
			return sum.about(s)
		}
	}
	return &hostTest{sign, among, shows}
}
