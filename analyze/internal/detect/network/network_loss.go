package network

import (
	"cmp"
	"slices"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/netfault"
	"mpitrace/analyze/internal/model/waitfor"
	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/netmap"
	"mpitrace/analyze/report"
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
	if !slices.ContainsFunc(lossy, func(r *netmap.Route) bool { return !overflowsQueue(r) }) {
		f.Certainty = report.Suspected
	}
	f.Evidence = firstRoutes(lossy, describeLoss)
	for _, r := range lossy {
		f.Waiting = append(f.Waiting, r.From.Rank)
		if r.To.Rank >= 0 {
			f.Waiting = append(f.Waiting, r.To.Rank)
		}
	}
	setHeaviestCall(m, &f)
	share := report.Share{Part: model.LossShare(worst), Whole: 1}
	if from := lossy[0].From; from.Host == end.Host && losesOffloaded(from) {
		f.Summary = offloadLossSummary(from, share, "what it sends is lost")
		f.Evidence = append(f.Evidence, offloadLossEvidence(worst), driverOf(from))
		f.Advice = offloadAdvice(from)
	} else {
		what := report.Say("%s of the segments are lost and sent again", share)
		if !model.IsLossy(worst) {
			what = report.Say("for %s of the run, segments were lost and timed out", report.Duration(worst.Lossy))
		}
		f.Summary = report.Say("the network, %s: %s.", suspectPlace("at", suspects), what)
		f.Advice = lossAdvice(end)
	}
	for _, nic := range end.Stack() {
		if len(nic.Errors) > 0 {
			f.Evidence = append(f.Evidence, report.Say("%s: %s", report.Interface{Host: end.HostName(), Name: nic.Name}, quoteCounters(nic.Errors)))
		}
	}
	if counters := end.Host.Network.Errors; len(counters) > 0 {
		f.Evidence = append(f.Evidence, report.Say("%s: %s", report.Host(end.HostName()), quoteCounters(counters)))
	}
	return append(fatalLoss(m, f), f)
}

// fatalLoss makes an error of a loss, if the job was ended in calls which that had held up for much of its life.
func fatalLoss(m *model.Model, f report.Finding) []report.Finding {
	if m.Live || m.Completed || m.Stalled || f.SecondsSaved < threshold.FatalLossShare*m.Seconds {
		return nil
	}
	waits := m.InCalls()
	if !slices.ContainsFunc(waits, func(w *waitfor.Wait) bool { return w.State == waitfor.Matched }) {
		return nil
	}
	f.Claim = report.Claim{Class: report.Crawl, Certainty: report.Suspected, BesideError: report.Dropped}
	f.Severity, f.Waiting = report.Error, model.RanksOf(waits)
	f.Summary = f.Summary.Then(report.Text(" The job was ended before its transfers got through."))
	detect.SetCall(m, &f, model.MostTelling(waits))
	return []report.Finding{f}
}

// overflowsQueue reports whether a route's loss may be no more than the overflow of the queue before a slow link.
func overflowsQueue(r *netmap.Route) bool {
	f := r.From.Flow
	return f.Queued > 0 && f.Queued >= f.Limited/2 && model.LossShare(f) < threshold.MostResent && !losesOffloaded(r.From)
}

// weighLoss clears a sender that sends much to a third host without loss, and a receiver that gets much from one.
func weighLoss(m *model.Model, r *netmap.Route) (route *netmap.Route, sender, receiver int) {
	clean := func(f *trace.Flow) bool {
		return f != nil && f.Segments >= threshold.CleanSegments && model.LossShare(f) < model.LossShare(r.From.Flow)/threshold.CleanFactor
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
	if !netfault.Offloads(from) {
		return false
	}
	mostResent := model.LossShare(f) >= threshold.MostResent
	if p := f.Packets; p != nil && p.Offloaded >= threshold.OffloadedPackets {
		const linkHeaders = 64
		// If none passes, each of them costs a retransmission or more.
		if p.LargestPassed <= uint32(from.NIC.MTU)+linkHeaders {
			return mostResent || model.LostSegments(f) >= p.Offloaded
		}
		return mostResent && p.LargestPassed < p.Largest && f.WorstBackoff <= 1
	}
	return mostResent && f.WorstBackoff <= 2
}

func offloadLossEvidence(f *trace.Flow) report.Statement {
	if p := f.Packets; p != nil && p.Offloaded > 0 && p.LargestPassed > 0 {
		given, passed := report.ContrastBytes(uint64(p.Largest), uint64(p.LargestPassed))
		return report.Say("the NIC was given %s of up to %s; none above %s passed at the first attempt",
			report.Count(p.Offloaded, "offloaded packet"), given, passed)
	}
	return report.Text("bursts are lost, while the same data gets through when it is sent again a segment at a time")
}

func describeLoss(r *netmap.Route) report.Statement {
	f := r.From.Flow
	text := report.Say("%s: %s of %s retransmitted", r.Connection(), report.Number(f.Retransmitted), report.Count(f.Segments, "segment"))
	if timeouts := report.Count(f.Timeouts, "timeout"); f.Knows(trace.TimeoutCount) {
		text = report.Say("%s, %s", text, timeouts)
	} else if f.Timeouts > 0 {
		text = report.Say("%s, at least %s", text, timeouts)
	}
	if f.Sending > 0 {
		text = report.Say("%s; %s in %s (%s)", text, report.Bytes(f.Acked), report.Duration(f.Sending), report.Rate(float64(f.Acked)/f.Sending.Seconds()))
	}
	return text
}

func offloadLossSummary(end netmap.End, share report.Share, ofWhat string) report.Statement {
	return report.Say("the network, at %s: %s of %s, and its TCP segmentation offload is suspected.", end.OnWire().Interface(), share, report.Text(ofWhat))
}

func lossAdvice(end netmap.End) []report.Statement {
	return []report.Statement{onCarriers(end, "ethtool -S %s").With(
		report.Say("on %s, and read the counters of its switch port: errors point at the cable or NIC, and discards at congestion", report.Host(end.HostName())))}
}
