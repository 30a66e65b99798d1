package network

import (
	"cmp"
	"fmt"
	"slices"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/netfault"
	"mpitrace/analyze/internal/model/waitfor"
	"mpitrace/analyze/netmap"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/words"
	"mpitrace/trace"
)

func init() {
	detect.Register(detect.Detector{
		Name: "network-loss", Doc: "connections lose much of what they send",
		Class: report.SlowNetwork, Certainty: report.Inferred, Run: networkLoss,
	})
}

// networkLoss finds connections that lose a large share of what they send. Every busy connection
// loses a little, since that is how TCP finds the rate of its path.
func networkLoss(m *model.Model) []report.Finding {
	lossy := m.LossyRoutes()
	if len(lossy) == 0 {
		return nil
	}
	slices.SortStableFunc(lossy, func(a, b *netmap.Route) int { return cmp.Compare(b.From.Flow.Lossy, a.From.Flow.Lossy) })
	worst := lossy[0].From.Flow
	suspects := netmap.Suspects(lossy, func(r *netmap.Route) (*netmap.Route, int, int) { return weighLoss(m, r) })
	end := suspects[0]
	f := report.Finding{Kind: report.NetworkLoss, Severity: lossSeverity(m, worst.Lossy), Hosts: suspectNames(suspects), SecondsSaved: worst.Lossy.Seconds()}
	f.Claim = lostTime(m, report.KeptAsNote, report.NetworkLoss, report.SlowLink)
	if !slices.ContainsFunc(lossy, func(r *netmap.Route) bool { return model.IsLossy(r.From.Flow) }) {
		f.Claim = lostTime(m, report.Dropped, f.YieldsTo...) // the timeouts may be those of the stop itself
	}
	if !slices.ContainsFunc(lossy, func(r *netmap.Route) bool { return !overruns(r) }) {
		f.Certainty = report.Suspected
	}
	f.Evidence = report.Texts(firstRoutes(lossy, describeLoss))
	for _, r := range lossy {
		f.Waiting = append(f.Waiting, r.From.Rank)
		if r.To.Rank >= 0 {
			f.Waiting = append(f.Waiting, r.To.Rank)
		}
	}
	setHeaviestCall(m, &f)
	share := fmt.Sprintf("%.0f%%", 100*model.LossShare(worst))
	if from := lossy[0].From; from.Host == end.Host && losesOffloaded(from) {
		f.Summary = report.Say("the network, at %s: %s of what it sends is lost, and its TCP segmentation offload is suspected.", from.Place(), share)
		f.Evidence = append(f.Evidence, report.Text(offloadLossEvidence(worst)), report.Text(driverOf(from)))
		f.Advice = report.Texts(offloadAdvice(from))
	} else {
		what := share + " of the segments are lost and sent again"
		if !model.IsLossy(worst) {
			what = "for " + words.Duration(worst.Lossy) + " of the run, segments were lost and timed out"
		}
		f.Summary = report.Say("the network, %s: %s.", suspectPlace("at", suspects), what)
		f.Advice = []report.Statement{report.Say("ethtool -S %s     on %s, and read the counters of its switch port: errors point at the cable or NIC, and discards at congestion",
			interfaceArgument(end), end.HostName())}
	}
	for _, nic := range end.Stack() {
		if len(nic.Errors) > 0 {
			f.Evidence = append(f.Evidence, report.Text(end.HostName()+" "+nic.Name+": "+quoteCounters(nic.Errors)))
		}
	}
	if counters := end.Host.Network.Errors; len(counters) > 0 {
		f.Evidence = append(f.Evidence, report.Text(end.HostName()+": "+quoteCounters(counters)))
	}
	return []report.Finding{f}
}

func init() {
	detect.Register(detect.Detector{
		Name: "network-loss-to-the-end", Doc: "the job was ended in transfers that loss had long held up",
		Class: report.Crawl, Certainty: report.Suspected, Run: fatalCrawl,
	})
}

// fatalCrawl finds a job that was ended in calls which loss had held up for much of its life.
func fatalCrawl(m *model.Model) []report.Finding {
	if m.Live || m.Completed {
		return nil
	}
	waits := m.InCalls()
	underWay := slices.ContainsFunc(waits, func(w *waitfor.Wait) bool { return w.State == waitfor.Matched })
	findings := networkLoss(m)
	if !underWay || m.Stalled || len(findings) == 0 || findings[0].SecondsSaved < m.Seconds/3 {
		return nil
	}
	f := &findings[0]
	f.Claim = report.Claim{BesideError: report.Dropped}
	f.Severity, f.Waiting = report.Error, model.RanksOf(waits)
	f.Summary = f.Summary.Then(report.Text(" The job was ended before its transfers got through."))
	detect.SetCall(m, f, model.MostTelling(waits))
	return findings
}

// overruns reports whether a route's loss may be no more than the overflow of the queue before a slow link.
func overruns(r *netmap.Route) bool {
	f := r.From.Flow
	return f.Queued > 0 && f.Queued >= f.Limited/2 && model.LossShare(f) < 0.2
}

// weighLoss clears a sender that sends much to a third host without loss, and a receiver that gets much from one.
func weighLoss(m *model.Model, r *netmap.Route) (route *netmap.Route, sender, receiver int) {
	clean := func(f *trace.Flow) bool {
		return f != nil && f.Segments >= 2000 && model.LossShare(f) < model.LossShare(r.From.Flow)/10
	}
	sender, receiver = netmap.Suspect+1, netmap.Suspect
	if losesOffloaded(r.From) {
		return r, sender, 0
	}
	if slices.ContainsFunc(m.Network.RoutesFrom(r.From.Host), func(o *netmap.Route) bool {
		return o.From.NIC == r.From.NIC && o.To.Host != r.To.Host && clean(o.From.Flow)
	}) {
		sender = netmap.Cleared
	}
	if slices.ContainsFunc(m.Network.RoutesFrom(r.To.Host), func(o *netmap.Route) bool {
		return o.From.NIC == r.To.NIC && o.To.Host != r.From.Host && clean(o.To.Flow)
	}) {
		receiver = netmap.Cleared
	}
	return r, sender, receiver
}

// losesOffloaded reports whether much is lost while retransmissions, which go out one by one, get through.
// Loss that strikes at random would hit them as often, and so cause timeouts in a row.
func losesOffloaded(from netmap.End) bool {
	f := from.Flow
	if !netfault.Offloading(from.NIC) || model.LossShare(f) < 0.2 {
		return false
	}
	if p := f.Packets; p != nil && p.Offloaded >= 8 {
		return p.LargestPassed <= uint32(from.NIC.MTU)+64 || p.LargestPassed < p.Largest && f.WorstBackoff <= 1 && model.LossShare(f) >= 0.35
	}
	return f.WorstBackoff <= 2 && model.LossShare(f) >= 0.35
}

func offloadLossEvidence(f *trace.Flow) string {
	if p := f.Packets; p != nil && p.Offloaded > 0 && p.LargestPassed > 0 {
		given, passed := words.ContrastSizes(uint64(p.Largest), uint64(p.LargestPassed))
		return fmt.Sprintf("the NIC was given %s of up to %s; none above %s passed at the first attempt",
			words.Count(p.Offloaded, "offloaded packet"), given, passed)
	}
	return "bursts are lost, while the same data gets through when it is sent again a segment at a time"
}

func describeLoss(r *netmap.Route) string {
	f := r.From.Flow
	text := fmt.Sprintf("%s: %s of %s retransmitted, %s", r, words.Number(f.Retransmitted), words.Count(f.Segments, "segment"), words.Count(f.Timeouts, "timeout"))
	if f.Sending > 0 {
		text += fmt.Sprintf("; %s in %s (%s)", words.Size(f.Acked), words.Duration(f.Sending), words.Rate(float64(f.Acked)/f.Sending.Seconds()))
	}
	return text
}
