package rdmafault

import (
	"time"

	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/netmap"
	"mpitrace/trace"
)

// Trouble is a counter that rose often enough, for the traffic of its port, to have cost time.
type Trouble struct {
	Port    netmap.Port
	Counter trace.Counter
	// Share is its rise for each packet, and zero if the port's traffic is unknown.
	Share float64
	// Lasted is for how long it rose. Frequent is false for rare timeouts, which count only by that.
	Lasted   time.Duration
	Frequent bool
}

// briefTimeouts adapt to the round trip, so that one costs far less than the sample in which it is seen.
var briefTimeouts = map[string]bool{"retrans_timeout_events": true, "roce_adp_retrans_to": true}

// Loss returns the worst sign of lost packets at a port. With cutShort, it leaves out each
// counter's last spell, since ports also retry toward a rank that has died.
func Loss(p netmap.Port, cutShort bool) (worst Trouble, found bool) {
	for _, c := range Risen(p, 0, trace.AckTimeout, trace.GapReported, trace.GapSeen, trace.Resent) {
		meaning, least := trace.MeaningOf(c.Name), threshold.RetryShare
		if meaning == trace.Resent {
			least = threshold.LossyShare
		}
		c.Rise -= min(c.Rise, ofRefusals(p, meaning))
		if cutShort {
			c.Rise -= min(c.Rise, c.Spell)
			c.Rising -= min(c.Rising, time.Duration(c.Rose-c.Began))
		}
		t := rate(p, c, least)
		outage := meaning == trace.AckTimeout && !briefTimeouts[c.Name] && c.Rise >= threshold.FewLost && c.Rising >= threshold.OutageTime
		if (t.Frequent || outage) && (!found || t.Lasted > worst.Lasted) {
			worst, found = t, true
		}
	}
	return worst, found
}

// ofRefusals returns how much of a counter's rise may be no loss: the packets that follow one which
// a receiver refused are out of sequence, and are sent again.
func ofRefusals(p netmap.Port, meaning trace.CounterMeaning) uint64 {
	switch meaning {
	case trace.GapSeen:
		return Total(p, trace.NotReady)
	case trace.GapReported, trace.Resent:
		return Total(p, trace.PeerNotReady)
	}
	return 0
}

// Refusals returns the sign that a port's packets often find a receiver with no buffer, or that it is one.
func Refusals(p netmap.Port, meaning trace.CounterMeaning) (Trouble, bool) {
	for _, c := range Risen(p, 0, meaning) {
		if t := rate(p, c, threshold.NotReadyShare); t.Frequent && (c.Rise >= threshold.ManyLost || t.Lasted >= threshold.OutageTime) {
			return t, true
		}
	}
	return Trouble{}, false
}

func rate(p netmap.Port, c trace.Counter, least float64) Trouble {
	t := Trouble{Port: p, Counter: c, Lasted: c.Rising}
	if all := packets(p); all > 0 {
		t.Share = min(float64(c.Rise)/float64(all), 1)
	}
	t.Frequent = t.Share >= least && (c.Rise >= threshold.ManyLost || c.Rise >= threshold.FewLost && c.Rises > 1)
	if t.Frequent && c.Spell == c.Rise {
		t.Lasted = max(t.Lasted, time.Duration(c.Rose-c.Began)) // a sender waits between its timeouts
	}
	return t
}

// packets returns the traffic that a counter is held against. The reader of a transfer counts its
// retries, so that is the port's busier direction.
func packets(p netmap.Port) uint64 {
	return max(p.PacketsSent, p.PacketsReceived, max(p.Sent, p.Received)/threshold.RDMAPacket)
}
