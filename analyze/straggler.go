package analyze

import (
	"cmp"
	"fmt"
	"slices"

	"mpitrace/analyze/internal/model/history"
	"mpitrace/internal/present/words"
	"mpitrace/shim/calls"
)

// A loss is worth a warning from this share of the run on, if it is also so many seconds.
const (
	realShare   = 0.15
	realSeconds = 0.1
)

func lostRealTime(saved, run float64) bool { return saved >= max(realSeconds, realShare*run) }

// workload is one rank's time, in seconds.
type workload struct {
	*history.RankTime
	waiting, busy float64
	delayed       float64 // the waiting of others that its own work caused
}

// imbalance is a job's ranks, split into those whose work the others wait for, and the rest.
type imbalance struct {
	*model
	slow, rest []workload
	// inferring says that a rank is taken to be held up where it only polls, or waits in a later thread.
	inferring bool
}

// stragglers finds the few ranks whose work the others wait for. Where all wait for each other
// in turn, or a master waits for whichever worker is done, no rank stands out.
func stragglers(m *model) []Finding {
	findings := m.stragglersByHistory()
	if !m.report.HistoryCut {
		return findings
	}
	// What is left of the history may be too little, or unlike the rest of the run.
	whole := m.stragglersByTotals()
	if whole != nil && (findings == nil || findings[0].Severity == Note || !slices.Equal(rankSet(findings[0].Culprits), rankSet(whole[0].Culprits))) {
		return append(whole, findings...)
	}
	return findings
}

func (m *model) stragglersByHistory() []Finding {
	for _, inferring := range []bool{false, true} {
		im := imbalance{model: m, inferring: inferring}
		if im.split(); len(im.slow) > 0 && len(im.slow) <= len(im.rest) {
			if findings := im.findings(); findings != nil {
				return findings
			}
		}
	}
	return nil
}

// delays yields the waiting that a rank's own work caused, by index of code. A transfer is not its
// own work: the slowness of that has detectors of its own.
func (im *imbalance) delays(r *history.RankTime, yield func(code int, seconds float64)) {
	add := func(sums []int64, sign float64) {
		for i, nanos := range sums {
			if code := im.history.Codes[i]; nanos > 0 && (!code.Inside || code.Func.Info().Class == calls.FileIO) {
				yield(i, sign*inSeconds(nanos))
			}
		}
	}
	add(r.Caused, 1)
	add(r.Idled, -1)
	if im.inferring {
		add(r.Inferred, 1)
	}
}

// split takes for slow the ranks that cause far more waiting than they suffer, and those that are
// nearly as busy: these would take their place.
func (im *imbalance) split() {
	var loads []workload
	var most, busiest float64
	for i := range im.history.Ranks {
		w := workload{RankTime: &im.history.Ranks[i]}
		if w.waiting = inSeconds(w.Waiting); im.inferring {
			w.waiting += inSeconds(w.Spun)
		}
		w.busy = inSeconds(w.Covered) - w.waiting
		im.delays(w.RankTime, func(_ int, seconds float64) { w.delayed += seconds })
		if w.Covered > 0 {
			loads, most = append(loads, w), max(most, w.delayed)
		}
	}
	var others []workload
	for _, w := range loads {
		if w.delayed > most/8 && w.delayed > 1.5*w.waiting {
			im.slow, busiest = append(im.slow, w), max(busiest, w.busy)
		} else {
			others = append(others, w)
		}
	}
	if len(im.slow) == 0 || len(others) == 0 {
		return
	}
	work := func(w workload) float64 { return w.busy - inSeconds(w.InMPI-w.Waiting) }
	slices.SortStableFunc(others, func(a, b workload) int { return cmp.Compare(work(a), work(b)) })
	usual := min(work(others[len(others)/2]), meanOf(others, work))
	for _, w := range others {
		if work(w) > usual+0.55*(busiest-usual) {
			im.slow = append(im.slow, w)
		} else {
			im.rest = append(im.rest, w)
		}
	}
}

func meanOf[T any](loads []T, value func(T) float64) float64 {
	var sum float64
	for _, w := range loads {
		sum += value(w)
	}
	return sum / float64(len(loads))
}

// starvedLonger returns how much longer than the others some ranks lacked a core.
func (m *model) starvedLonger(slow, others []int32) float64 {
	delay := func(rank int32) float64 { return m.job.Rank(rank).Process.RunDelay.Seconds() }
	return meanOf(slow, delay) - meanOf(others, delay)
}

func (m *model) lackOfCoresExplains(starved, saved float64) bool {
	return starved > 0.75*saved && m.found(CPUOversubscribed) != nil
}

func (im *imbalance) findings() []Finding {
	var delayed, busiest, run, restBusiest float64
	f := Finding{Kind: Straggler, Severity: Warning}
	for _, w := range im.slow {
		f.Culprits = append(f.Culprits, w.Rank)
		delayed, busiest, run = delayed+w.delayed, max(busiest, w.busy), max(run, inSeconds(w.Covered))
	}
	each := min(delayed/float64(len(im.rest)), meanOf(im.rest, func(w workload) float64 { return w.waiting }))
	var others []int32
	for _, w := range im.rest {
		if others = append(others, w.Rank); w.waiting >= each/4 {
			f.Waiting, restBusiest = append(f.Waiting, w.Rank), max(restBusiest, w.busy)
		}
	}
	// Were they as quick as the next busiest, that one would set the pace.
	restBusy := meanOf(im.rest, func(w workload) float64 { return w.busy })
	f.SecondsSaved = min(each, max(busiest-restBusiest, (busiest-restBusy)/2))
	if f.SecondsSaved < realShare*run {
		return nil
	}
	longer, overall := im.longerOutside(f.Culprits, others)
	if im.report.HistoryCut {
		// The history shows who waits for whom, and the totals how much that can have cost in all.
		whole := totalsOf(im.job.Rank(f.Culprits[0])).run
		f.SecondsSaved = max(f.SecondsSaved, min(longer, f.SecondsSaved*whole/run))
	}
	starved := im.starvedLonger(f.Culprits, others)
	if f.SecondsSaved < realSeconds || im.lackOfCoresExplains(starved, f.SecondsSaved) {
		return nil
	}
	codes := im.worstCodes()
	f.Hosts, f.Call, f.Site = im.hostsOf(f.Culprits), codes[0].Call, codes[0].Site
	f.Summary = fmt.Sprintf("%s the others waiting for %s of %s, %sin %s.", subject(f.Culprits, "keeps", "keep"),
		words.Percent(each, run), im.report.Stretch(), words.Agree(len(codes), "", "most of all "), codes[0].Code())
	theirs, usual := words.ContrastSeconds(busiest, restBusy)
	f.Evidence = []string{fmt.Sprintf("%s busy for %s%s; the others for %s on average",
		subject(f.Culprits, "was", "were"), words.Agree(len(f.Culprits), "", "up to "), theirs, usual)}
	if im.report.HistoryCut {
		f.Evidence = []string{overall, "the history is cut, and the figures below are of what it holds", f.Evidence[0]}
	}
	for _, c := range codes {
		f.Evidence = append(f.Evidence, fmt.Sprintf("other ranks waited %s in all for %s, on %s", words.Seconds(c.Seconds), c.Code(), words.Ranks(c.ranks)))
	}
	if im.inferring {
		f.Severity = Note
		f.Evidence = append(f.Evidence, "inferred: the others polled in a tight loop or waited in a second thread, and may have worked meanwhile")
	} else {
		waitedIn := slices.MaxFunc(im.report.Timeline.Sites, func(a, b SiteTime) int { return cmp.Compare(a.Waiting, b.Waiting) })
		f.Evidence = append(f.Evidence, fmt.Sprintf("a profile would blame %s, but %s of its time is waiting",
			Cause{Call: waitedIn.Call, Site: waitedIn.Site, Inside: true}.Code(), words.Percent(waitedIn.Waiting, waitedIn.HeldSeconds)))
	}
	im.addContext(&f, starved)
	return []Finding{f}
}

// slowCode is code of some ranks, and the waiting that it caused.
type slowCode struct {
	Cause
	ranks []int32
}

// worstCodes returns the few pieces of the slow ranks' code that caused most waiting. It is never empty.
func (im *imbalance) worstCodes() []slowCode {
	codes := make([]slowCode, len(im.history.Codes))
	for _, w := range im.slow {
		own := map[int]float64{}
		im.delays(w.RankTime, func(code int, seconds float64) { own[code] += seconds })
		for index, seconds := range own {
			c := &codes[index]
			if seconds > w.delayed/10 {
				c.ranks = append(c.ranks, w.Rank)
			}
			c.Cause = im.cause(w.Rank, index, int64((c.Seconds+seconds)*1e9))
		}
	}
	slices.SortStableFunc(codes, func(a, b slowCode) int { return cmp.Compare(b.Seconds, a.Seconds) })
	if codes[0].ranks == nil {
		codes[0].ranks = []int32{codes[0].Rank}
	}
	n := 1
	for n < min(len(codes), 3) && codes[n].Seconds > codes[0].Seconds/4 && codes[n].ranks != nil {
		n++
	}
	return codes[:n]
}

func (im *imbalance) addContext(f *Finding, starved float64) {
	ranks := words.Ranks(f.Culprits)
	var path float64
	for _, r := range im.report.Timeline.Ranks {
		path += r.Critical
	}
	critical := meanOf(im.slow, func(w workload) float64 { return inSeconds(w.Critical) }) * float64(len(im.slow))
	f.Evidence = append(f.Evidence, fmt.Sprintf("%s of the critical path runs on %s", words.Percent(critical, path), ranks))
	if starved > f.SecondsSaved/4 {
		f.Evidence = append(f.Evidence, fmt.Sprintf("%s also lacked a core for %s longer than the others", ranks, words.Seconds(starved)))
	}
	im.adviseOnStraggler(f)
}

func (m *model) adviseOnStraggler(f *Finding) {
	f.Advice = []string{fmt.Sprintf("Give %s less of that work, or profile it there; the job could end up to %s sooner.",
		words.Ranks(f.Culprits), words.Seconds(f.SecondsSaved))}
	if len(f.Hosts) < m.report.Hosts {
		f.Advice = append(f.Advice, fmt.Sprintf("If all ranks have the same work, run once without %s: the host may be slow.", words.List(f.Hosts)))
	}
}
