package network

import (
	"cmp"
	"slices"
	"time"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/rdmafault"
	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/netmap"
	"mpitrace/analyze/report"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

func init() {
	detect.Register(detect.Detector{
		Name: "rdma-loss", Doc: "RDMA ports often have to send packets again",
		Class: report.SlowNetwork, Certainty: report.Inferred, Run: rdmaLoss,
	})
}

// rdmaLoss finds ports whose retries are frequent for their traffic, or went on for much of the run.
func rdmaLoss(m *model.Model) []report.Finding {
	job := wholeJob(m)
	var troubles []rdmafault.Trouble
	for _, p := range job.ports {
		if t, found := rdmafault.Loss(p, len(m.FirstEnded) > 0); found && (t.Frequent || m.Costly(t.Lasted)) {
			troubles = append(troubles, t)
		}
	}
	if len(troubles) == 0 {
		return nil
	}
	slices.SortStableFunc(troubles, func(a, b rdmafault.Trouble) int { return cmp.Compare(b.Share, a.Share) })
	lost, worst := timeLost(m, job, troubles), troubles[0]
	if ofOthers(m, worst) {
		return nil
	}
	f := report.Finding{Kind: report.NetworkLoss, Severity: lossSeverity(m, lost), SecondsSaved: lost.Seconds()}
	f.Claim = lostTime(m, report.Dropped, report.NetworkLoss, receiverNotReady) // beside a hang, it may well be another job's
	ends := lossyEnds(job, troubles)
	if len(ends) == 2 && rdmafault.AllArrived(ends[0], ends[1]) && trace.MeaningOf(worst.Counter.Name) == trace.AckTimeout {
		return nil // answers came late, as on a host that is short of CPU
	}
	place, what := portPlace(ends), report.Text("packets are lost and sent again")
	if !worst.Frequent {
		what = report.Text("transfers keep timing out")
	}
	if len(ends) == 2 {
		if d, known := rdmafault.Between(ends[0], ends[1]); known {
			ends, place, f.Evidence = []netmap.Port{d.From, d.To}, directedPlace(d), []report.Statement{describeDirection(d)}
			if d.Sign == rdmafault.Missing {
				what = report.Say("%s of the packets are lost", report.Share{Part: float64(rdmafault.Shortfall(d.From, d.To)), Whole: float64(d.From.PacketsSent)})
			}
		}
	}
	f.Summary = report.Say("the network, %s: %s, which cost up to %s.", place, what, report.Duration(lost))
	f.Hosts, f.Waiting = hostsOfPorts(ends), ranksAt(m, []party{job}, ends)
	f.Evidence, f.Advice = append(f.Evidence, describeTroubles(troubles)...), pathAdvice(m, ends, false)
	setHeaviestCall(m, &f)
	return append(fatalLoss(m, f), f)
}

// lossyEnds names both of two ports. Of more, a bad one retries for all of its traffic, and its peers for a part.
func lossyEnds(job party, troubles []rdmafault.Trouble) (ends []netmap.Port) {
	if carrying := slices.DeleteFunc(slices.Clone(job.ports), isUnused); len(carrying) == 2 {
		return carrying
	}
	for _, t := range troubles {
		if t.Share*threshold.WorstPortFactor >= troubles[0].Share {
			ends = append(ends, t.Port)
		}
	}
	return ends
}

// timeLost is the longest that a trouble lasted, but no more than a rank at its port spent communicating.
func timeLost(m *model.Model, job party, troubles []rdmafault.Trouble) (lost time.Duration) {
	for _, t := range troubles[:min(len(troubles), mostSuspects)] {
		for _, rank := range ranksAt(m, []party{job}, []netmap.Port{t.Port}) {
			var communicating time.Duration
			for total := range m.Job.Totals(m.Job.Rank(rank)) {
				if class := total.Func.Info().Class; class != calls.Init && class != calls.Finalize && class != calls.FileIO {
					communicating += total.Time
				}
			}
			lost = max(lost, min(t.Lasted, communicating))
		}
	}
	return lost
}

// ofOthers reports whether a trouble went on while the ranks only computed, or waited for a late one.
// It looks at every rank, since a lost message may delay its receiver alone.
func ofOthers(m *model.Model, t rdmafault.Trouble) bool {
	timeline := m.Timeline
	if timeline == nil || timeline.Seconds == 0 {
		return false
	}
	var longest float64
	for _, r := range timeline.Ranks {
		if r.Seconds > 0 {
			longest = max(longest, (r.MPISeconds-r.Waiting)/r.Seconds*m.Seconds)
		}
	}
	least := t.Lasted.Seconds() / threshold.OthersFactor
	return longest < least && timeline.PollingSeconds/timeline.Seconds*m.Seconds < least && len(m.InCalls()) == 0
}

func describeTroubles(troubles []rdmafault.Trouble) (lines []report.Statement) {
	for _, t := range troubles[:min(len(troubles), 3)] {
		line := report.Say("%s: %s rose by %s over %s", t.Port.Interface(), t.Counter.Name, report.Number(t.Counter.Rise), report.Duration(t.Lasted))
		if t.Share > 0 {
			line = report.Say("%s, once in %s", line, report.Count(uint64(1/t.Share+0.5), "packet"))
		}
		lines = append(lines, line)
	}
	return append(lines, report.Text("a port's counters include other jobs and storage"))
}
