package rdma

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"mpitrace/internal/record/netdev"
	"mpitrace/trace"
)

// port follows one port's link and counters.
type port struct {
	netdev.Device
	location
	details trace.RDMAPort // all but its Device
	journal *netdev.Journal

	files   map[string]string // nil until the port has been up
	sampled trace.Time
	traffic map[string]uint64 // the last readings, by name
	totals  rises

	sinceMoved map[string]uint64 // the rise of each error counter
	troubled   uint32            // readings with such a rise
	moving     bool
}

// rises has an entry for each meaning that a port counts.
type rises map[trace.CounterMeaning]uint64

func newPort(l location, journal *netdev.Journal) *port {
	p := &port{
		Device: netdev.NewDevice(l.name, journal), location: l, journal: journal,
		traffic: map[string]uint64{}, totals: rises{}, sinceMoved: map[string]uint64{},
	}
	p.Driver, p.Counters.Routine = l.driver, isRoutine
	p.Firmware, p.details.LinkLayer, p.details.NIC = l.readIdentity()
	return p
}

func isRoutine(counter string) bool {
	meaning := trace.MeaningOf(counter)
	return meaning == trace.Congestion || meaning == trace.LinkRepaired
}

// ofTransport tells the meanings that only the layer that retries can count.
func ofTransport(meaning trace.CounterMeaning) bool {
	return !meaning.IsTraffic() && !slices.Contains(
		[]trace.CounterMeaning{trace.LinkDamage, trace.LinkRepaired, trace.LinkFlap, trace.Discarded, trace.Congestion}, meaning)
}

// sample returns the bytes of payload since the last.
func (p *port) sample(now trace.Time, used bool) (carried uint64) {
	link, d := p.readLink(), &p.details
	up := link.state == active
	if link.state == "" && p.sampled != 0 { // a reading that failed is no change of state
		up = p.Up
	} else {
		up = up || link.state == "" && p.Driver == slingshot // its files differ between releases
		d.State, d.Physical = cmp.Or(link.state, "UNKNOWN"), link.physical
	}
	if link.state == active {
		p.journal.Changed = p.journal.Changed || p.Mbps != 0 && link.mbps != p.Mbps
		p.Mbps, d.Width, d.LID = link.mbps, link.width, link.lid
	}
	if p.files == nil && (up || link.state == "") {
		p.files = p.counterFiles()
	}
	rose, troubled := p.readCounters(now)
	p.Observe(up, p.totals[trace.BytesSent], p.totals[trace.BytesReceived], now)
	if rose[trace.PacketsReceived] > 0 {
		p.Heard = p.sampled
	}
	if rose[trace.PacketsSent]+rose[trace.BytesSent] > 0 {
		d.Spoke = p.sampled
	}
	carried = rose.payload(time.Duration(now - p.sampled))
	if carried > 0 {
		d.Moved, p.troubled = now, 0
		clear(p.sinceMoved)
	} else if troubled {
		p.troubled++
	}
	// A verdict on a stall needs to know that payload has stopped, and that retries go on.
	if used && carried == 0 && (p.moving || troubled && netdev.IsNews(p.troubled)) {
		p.journal.Changed = true
	}
	p.moving, p.sampled = carried > 0, now
	return carried
}

func (p *port) readCounters(now trace.Time) (rose rises, troubled bool) {
	rose = rises{}
	for name, path := range p.files {
		value, ok := readCounter(path)
		if !ok {
			continue
		}
		meaning, step := trace.MeaningOf(name), uint64(0)
		if meaning.IsTraffic() {
			if last, known := p.traffic[name]; known && value > last {
				step = (value - last) * p.unitOf(name)
			}
			p.traffic[name] = value
			p.totals[meaning] += step
		} else {
			step = p.Counters.Observe(name, value, now)
			p.sinceMoved[name] += step
			troubled = troubled || step > 0 && !isRoutine(name)
		}
		if meaning != "" && (step > 0 || !isSaturated(name, value)) {
			rose[meaning] += step
		}
	}
	if len(rose) > 0 { // an adapter that is gone has still counted until then
		p.details.Counted = slices.Sorted(maps.Keys(rose))
	}
	return rose, troubled
}

const (
	// Payload is more than this much a second. Keepalives, wire-up and a file system's pings are less.
	chatterPackets, chatterBytes = 32, 64 << 10
	// packetSize stands in where a port counts only bytes or only packets: RoCE's at Ethernet's usual MTU.
	packetSize = 1024
	// burst is how many packets one answer may stand for: an acknowledgement, or a refusal that wastes them.
	burst = 256
)

// payload returns the bytes that were delivered in a span of time, or zero if there were only
// retries and chatter. What a port sent counts only if it was answered without complaint.
func (r rises) payload(span time.Duration) uint64 {
	seconds := max(span, time.Duration(netdev.Interval)).Seconds()
	bulk := func(packets, bytes uint64) uint64 {
		if float64(packets) < chatterPackets*seconds || bytes > 0 && float64(bytes) < chatterBytes*seconds {
			return 0
		}
		return cmp.Or(bytes, packets*packetSize)
	}
	sent := cmp.Or(r[trace.PacketsSent], r[trace.BytesSent]/packetSize)
	received := cmp.Or(r[trace.PacketsReceived], r[trace.BytesReceived]/packetSize)
	wasted := r[trace.Duplicate] + burst*(r[trace.NotReady]+r[trace.PeerNotReady])
	carried := bulk(received-min(received, wasted), r[trace.BytesReceived])
	if wasted+r[trace.AckTimeout] == 0 && sent <= burst*received {
		carried = max(carried, bulk(sent, r[trace.BytesSent]))
	}
	return carried
}

func (p *port) describe() trace.RDMAPort {
	described := p.details
	described.Device, described.Counted = p.Describe(), slices.Clone(described.Counted)
	described.PacketsSent, described.PacketsReceived = p.totals[trace.PacketsSent], p.totals[trace.PacketsReceived]
	for i := range described.Errors {
		described.Errors[i].SinceMoved = p.sinceMoved[described.Errors[i].Name]
	}
	return described
}
