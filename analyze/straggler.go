package analyze

import (
	"cmp"
	"fmt"
	"slices"

	"mpitrace/analyze/internal/history"
	"mpitrace/internal/words"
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
	history.RankTime
	busy    float64 // not waiting
	delayed float64 // the waiting of others that its own work caused
}

// stragglers finds the few ranks whose work the others wait for. Where all wait for each other
// in turn, or a master waits for whichever worker is done, no rank stands out.
func stragglers(m *model) []Finding {
	slow, rest := m.splitByDelay()
	if len(slow) == 0 || len(slow) > len(rest) {
		return nil
	}
	var delayed, busiest, run, runDelay, restBusiest, restBusy float64
	f := Finding{Kind: Straggler, Severity: Warning}
	for _, w := range slow {
		f.Culprits = append(f.Culprits, w.Rank)
		delayed += w.delayed
		busiest, run = max(busiest, w.busy), max(run, inSeconds(w.Covered))
		runDelay += m.job.Rank(w.Rank).Process.RunDelay.Seconds() / float64(len(slow))
	}
	each := delayed / float64(len(rest))
	for _, w := range rest {
		restBusy += w.busy / float64(len(rest))
		if inSeconds(w.Waiting) >= each/4 {
			f.Waiting, restBusiest = append(f.Waiting, w.Rank), max(restBusiest, w.busy)
		}
	}
	// Were they as quick as the next busiest, that one would set the pace.
	f.SecondsSaved = min(each, max(busiest-restBusiest, (busiest-restBusy)/2))
	starved := runDelay > 0.75*each && m.found(CPUOversubscribed) != nil
	if !lostRealTime(f.SecondsSaved, run) || starved {
		return nil
	}
	code, inCode := m.worstCode(slow)
	f.Hosts, f.Call, f.Site = m.hostsOf(f.Culprits), code.Func.String(), m.site(code.Site)
	f.Summary = fmt.Sprintf("%s the others waiting for %s of the run, in %s.",
		subject(f.Culprits, "keeps", "keep"), words.Percent(each, run), m.codeName(code))
	f.Evidence = []string{
		fmt.Sprintf("%s busy for %s; the others for %s on average",
			subject(f.Culprits, "was", "were"), words.Seconds(busiest), words.Seconds(restBusy)),
		fmt.Sprintf("%s waited %s in all because of that, %s of it for %s",
			words.Ranks(f.Waiting), words.Seconds(delayed), words.Percent(inCode, delayed), m.codeName(code)),
	}
	m.addStragglerContext(&f, slow, runDelay)
	return []Finding{f}
}

// splitByDelay returns the ranks that cause far more waiting than they suffer, and all others.
func (m *model) splitByDelay() (slow, rest []workload) {
	loads := make([]workload, len(m.history.Ranks))
	var most float64
	for i, r := range m.history.Ranks {
		nanos := -r.Idled
		for code, caused := range r.Caused {
			if ownWork(m.history.Codes[code]) {
				nanos += caused
			}
		}
		loads[i] = workload{r, inSeconds(r.Covered - r.Waiting), inSeconds(nanos)}
		most = max(most, loads[i].delayed)
	}
	for _, w := range loads {
		switch {
		case w.Covered == 0:
		case w.delayed > most/8 && w.delayed > 2*inSeconds(w.Waiting):
			slow = append(slow, w)
		default:
			rest = append(rest, w)
		}
	}
	return slow, rest
}

// ownWork tells what a rank does by itself from a transfer, whose slowness has detectors of its own.
func ownWork(code history.Code) bool { return !code.Inside || code.Func.Info().Class == calls.FileIO }

// worstCode returns the code of some ranks that caused most waiting, and how many seconds.
func (m *model) worstCode(loads []workload) (history.Code, float64) {
	sums := make([]int64, len(m.history.Codes))
	for _, w := range loads {
		for code, caused := range w.Caused {
			if ownWork(m.history.Codes[code]) {
				sums[code] += caused
			}
		}
	}
	worst := slices.Index(sums, slices.Max(sums))
	return m.history.Codes[worst], inSeconds(sums[worst])
}

func (m *model) codeName(code history.Code) string {
	return Cause{Call: code.Func.String(), Site: m.site(code.Site), Inside: code.Inside}.Code()
}

func (m *model) addStragglerContext(f *Finding, slow []workload, runDelay float64) {
	t := m.report.Timeline
	waitedIn := slices.MaxFunc(t.Sites, func(a, b SiteTime) int { return cmp.Compare(a.Waiting, b.Waiting) })
	f.Evidence = append(f.Evidence, fmt.Sprintf("most waiting shows in %s, %s of whose time is not transfer",
		Cause{Call: waitedIn.Call, Site: waitedIn.Site, Inside: true}.Code(), words.Percent(waitedIn.Waiting, waitedIn.Seconds)))
	var critical int64
	for _, w := range slow {
		critical += w.Critical
	}
	path := t.CriticalPath[len(t.CriticalPath)-1].To - t.CriticalPath[0].From
	f.Evidence = append(f.Evidence, fmt.Sprintf("%s of the critical path runs on %s", words.Percent(inSeconds(critical), path), words.Ranks(f.Culprits)))
	f.Advice = []string{fmt.Sprintf("Give %s less of that work, or profile it there; the job could end up to %s sooner.",
		words.Ranks(f.Culprits), words.Seconds(f.SecondsSaved))}
	if runDelay > f.SecondsSaved/4 {
		f.Evidence = append(f.Evidence, fmt.Sprintf("%s also spent %s waiting for a core", words.Ranks(f.Culprits), words.Seconds(runDelay)))
	}
	if len(f.Hosts) < m.report.Hosts {
		f.Advice = append(f.Advice, fmt.Sprintf("If all ranks have the same work, run once without %s: the host may be slow.", words.List(f.Hosts)))
	}
}
