package analyze

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"mpitrace/analyze/internal/model/netfault"
	"mpitrace/analyze/internal/model/waitfor"
	"mpitrace/analyze/netmap"
	"mpitrace/internal/present/words"
	"mpitrace/trace"
)

// networkLoss finds connections that lose a large share of what they send. Every busy connection
// loses a little, since that is how TCP finds the rate of its path.
func networkLoss(m *model) []Finding {
	lossy := m.lossyRoutes()
	if m.found(SlowLink) != nil {
		lossy = slices.DeleteFunc(lossy, overruns)
	}
	if len(lossy) == 0 || m.found(NetworkStall) != nil || m.found(NetworkLoss) != nil {
		return nil
	}
	slices.SortStableFunc(lossy, func(a, b *netmap.Route) int { return cmp.Compare(b.From.Flow.Lossy, a.From.Flow.Lossy) })
	worst := lossy[0].From.Flow
	suspects := netmap.Suspects(lossy, m.weighLoss)
	end := suspects[0]
	f := Finding{Kind: NetworkLoss, Severity: m.lossSeverity(worst.Lossy), Hosts: suspectNames(suspects), SecondsSaved: worst.Lossy.Seconds()}
	f.Evidence = firstRoutes(lossy, describeLoss)
	for _, r := range lossy {
		f.Waiting = append(f.Waiting, r.From.Rank)
		if r.To.Rank >= 0 {
			f.Waiting = append(f.Waiting, r.To.Rank)
		}
	}
	m.setHeaviestCall(&f)
	share := fmt.Sprintf("%.0f%%", 100*lossShare(worst))
	if from := lossy[0].From; from.Host == end.Host && losesOffloaded(from) {
		f.Summary = fmt.Sprintf("the network, at %s: %s of what it sends is lost, and its TCP segmentation offload is suspected.", from.Place(), share)
		f.Evidence = append(f.Evidence, offloadLossEvidence(worst), driverOf(from))
		f.Advice = offloadAdvice(from)
	} else {
		what := share + " of the segments are lost and sent again"
		if !isLossy(worst) {
			what = "for " + words.Duration(worst.Lossy) + " of the run, segments were lost and timed out"
		}
		f.Summary = fmt.Sprintf("the network, %s: %s.", suspectPlace("at", suspects), what)
		f.Advice = []string{fmt.Sprintf("ethtool -S %s     on %s, and read the counters of its switch port: errors point at the cable or NIC, and discards at congestion",
			interfaceArgument(end), end.HostName())}
	}
	for _, nic := range end.Stack() {
		if len(nic.Errors) > 0 {
			f.Evidence = append(f.Evidence, end.HostName()+" "+nic.Name+": "+quoteCounters(nic.Errors))
		}
	}
	if counters := end.Host.Network.Errors; len(counters) > 0 {
		f.Evidence = append(f.Evidence, end.HostName()+": "+quoteCounters(counters))
	}
	return []Finding{f}
}

// fatalCrawl finds a job that was ended in calls which loss had held up for much of its life.
func fatalCrawl(m *model) []Finding {
	if m.report.Live || m.completed || m.explained() {
		return nil
	}
	waits := m.unaccounted(func(*waitfor.Wait) bool { return true })
	underWay := slices.ContainsFunc(waits, func(w *waitfor.Wait) bool { return w.State == waitfor.Matched })
	findings := networkLoss(m)
	if !underWay || m.report.Stalled || len(findings) == 0 || findings[0].SecondsSaved < m.report.Seconds/3 {
		return nil
	}
	f := &findings[0]
	f.Severity, f.Waiting = Error, ranksOf(waits)
	f.Summary += " The job was ended before its transfers got through."
	m.setCall(f, mostTelling(waits))
	return findings
}

func (m *model) lossyRoutes() []*netmap.Route {
	return slices.DeleteFunc(slices.Clone(m.connections().Routes), func(r *netmap.Route) bool {
		return !r.OfRanks() || !isLossy(r.From.Flow) && !m.hadOutage(r.From.Flow)
	})
}

// overruns reports whether a route's loss may be no more than the overflow of the queue before a slow link.
func overruns(r *netmap.Route) bool {
	f := r.From.Flow
	return f.Queued > 0 && f.Queued >= f.Limited/2 && lossShare(f) < 0.2
}

func lostSegments(f *trace.Flow) uint64 { return f.Retransmitted - min(f.Retransmitted, f.Spurious) }

func lossShare(f *trace.Flow) float64 {
	return min(float64(lostSegments(f))/float64(max(f.Segments, 1)), 1)
}

// isLossy needs many losses, or a few that cost time, as those of small messages do.
func isLossy(f *trace.Flow) bool {
	lost, share := lostSegments(f), lossShare(f)
	return share >= 0.01 && (lost >= 200 || lost >= 5 && (f.Timeouts >= 2 || f.Lossy >= time.Second)) && lost > uint64(f.Backoff)*2
}

// hadOutage finds a spell of timeouts that cost real time, however well the flow did otherwise.
func (m *model) hadOutage(f *trace.Flow) bool {
	timingOut := f.WorstBackoff >= 3 || float64(f.Timeouts) >= f.Lossy.Seconds()
	return f.Lossy >= 2*time.Second && timingOut && m.lossSeverity(f.Lossy) == Warning
}

// weighLoss clears a sender that sends much to a third host without loss, and a receiver that gets much from one.
func (m *model) weighLoss(r *netmap.Route) (route *netmap.Route, sender, receiver int) {
	clean := func(f *trace.Flow) bool {
		return f != nil && f.Segments >= 2000 && lossShare(f) < lossShare(r.From.Flow)/10
	}
	sender, receiver = netmap.Suspect+1, netmap.Suspect
	if losesOffloaded(r.From) {
		return r, sender, 0
	}
	if slices.ContainsFunc(m.connections().RoutesFrom(r.From.Host), func(o *netmap.Route) bool {
		return o.From.NIC == r.From.NIC && o.To.Host != r.To.Host && clean(o.From.Flow)
	}) {
		sender = netmap.Cleared
	}
	if slices.ContainsFunc(m.connections().RoutesFrom(r.To.Host), func(o *netmap.Route) bool {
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
	if !netfault.Offloading(from.NIC) || lossShare(f) < 0.2 {
		return false
	}
	if p := f.Packets; p != nil && p.Offloaded >= 8 {
		return p.LargestPassed <= uint32(from.NIC.MTU)+64 || p.LargestPassed < p.Largest && f.WorstBackoff <= 1 && lossShare(f) >= 0.35
	}
	return f.WorstBackoff <= 2 && lossShare(f) >= 0.35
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
