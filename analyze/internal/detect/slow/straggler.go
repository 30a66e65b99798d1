// Package slow has the detectors of time that a job loses in its own code and on its hosts.
package slow

import (
	"cmp"
	"slices"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/history"
	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/words"
	"mpitrace/shim/calls"
)

// workload is one rank's time, in seconds.
type workload struct {
	*history.RankTime
	waiting, busy float64
	delayed       float64 // the waiting of others that its own work caused
}

// imbalance is a job's ranks, split into those whose work the others wait for, and the rest.
type imbalance struct {
	m          *model.Model
	slow, rest []workload
	// inferring says that a rank is taken to be held up where it only polls, or waits in a later thread.
	inferring bool
	// uneven says that only waiting counts which an even load would end.
	uneven bool
}

func init() {
	detect.Register(detect.Detector{
		Name: "straggler", Doc: "the others wait for the work of a few ranks",
		Class: report.LateRanks, Certainty: report.Inferred, NeedsHistory: true, Run: stragglers,
	})
}

// stragglers finds the few ranks whose work the others wait for. Where all wait for each other
// in turn, or a master waits for whichever worker is done, no rank stands out.
func stragglers(m *model.Model) []report.Finding {
	findings := stragglersByHistory(m)
	if !m.HistoryCut {
		return findings
	}
	// What is left of the history may be too little, or unlike the rest of the run.
	whole := stragglersByTotals(m)
	if whole != nil && (findings == nil || findings[0].Severity == report.Note && whole[0].Severity == report.Warning || !slices.Equal(report.RankSet(findings[0].Culprits), report.RankSet(whole[0].Culprits))) {
		return append(whole, findings...)
	}
	return findings
}

func stragglersByHistory(m *model.Model) []report.Finding {
	for _, inferring := range []bool{false, true} {
		im := imbalance{m: m, inferring: inferring}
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
			if code := im.m.History.Codes[i]; nanos > 0 && (!code.Inside || code.Func.Info().Class == calls.FileIO) {
				yield(i, sign*model.InSeconds(nanos))
			}
		}
	}
	add(r.Caused, 1)
	add(r.Idled, -1)
	if im.inferring {
		add(r.Inferred, 1)
	}
	if im.uneven {
		add(r.Serial, -1)
	}
}

func (im *imbalance) workloads() []workload {
	var loads []workload
	for i := range im.m.History.Ranks {
		w := workload{RankTime: &im.m.History.Ranks[i]}
		if w.waiting = model.InSeconds(w.Waiting); im.inferring {
			w.waiting += model.InSeconds(w.Spun)
		}
		w.busy = model.InSeconds(w.Covered) - w.waiting
		im.delays(w.RankTime, func(_ int, seconds float64) { w.delayed += seconds })
		if w.Covered > 0 {
			loads = append(loads, w)
		}
	}
	return loads
}

// split takes for slow the ranks that cause far more waiting than they suffer, and those that are
// nearly as busy: these would take their place.
func (im *imbalance) split() {
	loads := im.workloads()
	var most, busiest float64
	for _, w := range loads {
		most = max(most, w.delayed)
	}
	var others []workload
	for _, w := range loads {
		if w.delayed > threshold.DelayOfWorst*most && w.delayed > threshold.DelayOverWaiting*w.waiting {
			im.slow, busiest = append(im.slow, w), max(busiest, w.busy)
		} else {
			others = append(others, w)
		}
	}
	if len(im.slow) == 0 || len(others) == 0 {
		return
	}
	work := func(w workload) float64 { return w.busy - model.InSeconds(w.InMPI-w.Waiting) }
	slices.SortStableFunc(others, func(a, b workload) int { return cmp.Compare(work(a), work(b)) })
	usual := min(work(others[len(others)/2]), meanOf(others, work))
	for _, w := range others {
		if work(w) > usual+threshold.NearlyAsBusy*(busiest-usual) {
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
func starvedLonger(m *model.Model, slow, others []int32) float64 {
	return runDelayOf(m, slow) - runDelayOf(m, others)
}

// runDelayOf returns for how long some ranks lacked a core, on average.
func runDelayOf(m *model.Model, ranks []int32) float64 {
	return meanOf(ranks, func(rank int32) float64 { return m.Job.Rank(rank).Process.RunDelay.Seconds() })
}

// yieldToLackOfCores has a straggler give way if most of its delay was spent without a core.
func yieldToLackOfCores(f *report.Finding, starved float64) {
	if starved > threshold.RunDelayExplains*f.SecondsSaved {
		f.YieldsTo = []report.Kind{report.CPUOversubscribed}
	}
}

func (im *imbalance) findings() []report.Finding {
	var delayed, busiest, run, restBusiest float64
	f := report.Finding{Kind: report.Straggler}
	for _, w := range im.slow {
		f.Culprits = append(f.Culprits, w.Rank)
		delayed, busiest, run = delayed+w.delayed, max(busiest, w.busy), max(run, model.InSeconds(w.Covered))
	}
	each := min(delayed/float64(len(im.rest)), meanOf(im.rest, func(w workload) float64 { return w.waiting }))
	var others []int32
	for _, w := range im.rest {
		if others = append(others, w.Rank); w.waiting >= threshold.HeldUpShare*each {
			f.Waiting, restBusiest = append(f.Waiting, w.Rank), max(restBusiest, w.busy)
		}
	}
	// Were they as quick as the next busiest, that one would set the pace.
	restBusy := meanOf(im.rest, func(w workload) float64 { return w.busy })
	f.SecondsSaved = min(each, max(busiest-restBusiest, (busiest-restBusy)/2))
	if f.SecondsSaved < threshold.WarningShare*run {
		return nil
	}
	held := f.SecondsSaved
	longer, overall := longerOutside(im.m, f.Culprits, others)
	if im.m.HistoryCut {
		// The history shows who waits for whom, and the totals how much that can have cost in all.
		whole := totalsOf(im.m.Job.Rank(f.Culprits[0])).run
		f.SecondsSaved = max(f.SecondsSaved, min(longer, f.SecondsSaved*whole/run))
	}
	starved := starvedLonger(im.m, f.Culprits, others)
	longest := meanOf(im.rest, func(w workload) float64 { return model.InSeconds(w.LongestWait) })
	// The share is that of the history, while the seconds are those of the whole run.
	if f.Severity = severityOfLoss(f.SecondsSaved, run*f.SecondsSaved/held, longest, starved); f.Severity == "" || im.inferring && f.Severity == report.Note {
		return nil
	}
	yieldToLackOfCores(&f, starved)
	codes := im.worstCodes()
	f.Hosts, f.Call, f.Site = im.m.HostsOf(f.Culprits), codes[0].Call, codes[0].Site
	functions := im.slowerFunctions(codes, others)
	f.Explains = f.Culprits
	f.Summary = report.Say("%s the others waiting for %s of %s, %sin %s.", report.Subject(f.Culprits, "keeps", "keep"),
		report.Share{Part: each, Whole: run}, im.m.Stretch(), words.Agree(len(codes), "", "most of all "), functions.within(codes[0]))
	theirs, usual := report.ContrastSeconds(busiest, restBusy)
	f.Evidence = []report.Statement{report.Say("%s busy for %s%s; the others for %s on average",
		report.Subject(f.Culprits, "was", "were"), words.Agree(len(f.Culprits), "", "up to "), theirs, usual)}
	if im.m.HistoryCut {
		f.Evidence = []report.Statement{overall, report.Text("the history is cut, and the figures below are of what it holds"), f.Evidence[0]}
	}
	functions.addTo(&f)
	for _, c := range codes {
		f.Evidence = append(f.Evidence, c.evidence())
	}
	if im.inferring {
		f.Severity = report.Note
		f.Evidence = append(f.Evidence, report.Text("inferred: the others polled in a tight loop or waited in a second thread, and may have worked meanwhile"))
	} else {
		waitedIn := slices.MaxFunc(im.m.Timeline.Sites, func(a, b report.SiteTime) int { return cmp.Compare(a.Waiting, b.Waiting) })
		f.Evidence = append(f.Evidence, report.Say("a profile would blame %s, but %s of its time is waiting",
			report.Code{Call: waitedIn.Call, Site: waitedIn.Site, Inside: true}, report.Share{Part: waitedIn.Waiting, Whole: waitedIn.HeldSeconds}))
	}
	im.addContext(&f, starved)
	return []report.Finding{f}
}

// slowCode is code of some ranks, and the waiting that it caused.
type slowCode struct {
	report.Cause
	ranks []int32
	index int   // into the history's Codes
	worst int32 // the rank on which it caused most
	most  float64
}

func (c slowCode) evidence() report.Statement {
	return report.Say("other ranks waited %s in all for %s, on %s", report.Seconds(c.Seconds), report.Code(c.Cause), report.Ranks(c.ranks))
}

// worstCodes returns the few pieces of the slow ranks' code that caused most waiting. It is never empty.
func (im *imbalance) worstCodes() []slowCode {
	codes := make([]slowCode, len(im.m.History.Codes))
	for _, w := range im.slow {
		own := map[int]float64{}
		im.delays(w.RankTime, func(code int, seconds float64) { own[code] += seconds })
		for index, seconds := range own {
			c := &codes[index]
			if seconds > w.delayed/10 {
				c.ranks = append(c.ranks, w.Rank)
			}
			if seconds > c.most || c.most == 0 {
				c.worst, c.most = w.Rank, seconds
			}
			c.index, c.Cause = index, im.m.Cause(w.Rank, index, int64((c.Seconds+seconds)*1e9))
		}
	}
	slices.SortStableFunc(codes, func(a, b slowCode) int { return cmp.Compare(b.Seconds, a.Seconds) })
	if codes[0].ranks == nil {
		codes[0].ranks = []int32{codes[0].worst}
	}
	n := 1
	for n < min(len(codes), 3) && codes[n].Seconds > codes[0].Seconds/4 && codes[n].ranks != nil {
		n++
	}
	return codes[:n]
}

func (im *imbalance) addContext(f *report.Finding, starved float64) {
	ranks := report.Ranks(f.Culprits)
	var path float64
	for _, r := range im.m.Timeline.Ranks {
		path += r.Critical
	}
	critical := meanOf(im.slow, func(w workload) float64 { return model.InSeconds(w.Critical) }) * float64(len(im.slow))
	f.Evidence = append(f.Evidence, report.Say("%s of the critical path runs on %s", report.Share{Part: critical, Whole: path}, ranks))
	if starved > threshold.RunDelayMentioned*f.SecondsSaved {
		f.Evidence = append(f.Evidence, report.Say("%s also lacked a core for %s longer than the others", ranks, report.Seconds(starved)))
	}
	adviseOnStraggler(im.m, f)
}

func adviseOnStraggler(m *model.Model, f *report.Finding) {
	f.Advice = []report.Statement{report.Say("Give %s less of that work, or profile it there; the job could end up to %s sooner.",
		report.Ranks(f.Culprits), report.Seconds(f.SecondsSaved))}
	if shared := f.SecondsSaved * float64(m.Job.Size-len(f.Culprits)) / float64(m.Job.Size); shared < threshold.SharedWorkMentioned*f.SecondsSaved {
		f.Advice[0] = f.Advice[0].Then(report.Say(" If the others take their share of it, %s.", report.Seconds(shared)))
	}
	if len(f.Hosts) < m.Hosts {
		f.Advice = append(f.Advice, report.Say("If all ranks have the same work, run once without %s: the host may be slow.", report.Hosts(f.Hosts)))
	}
}
