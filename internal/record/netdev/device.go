// Package netdev follows what NICs and RDMA ports have in common: a link, traffic and error
// counters. It keeps the network's history, and paces the readings.
package netdev

import (
	"time"

	"mpitrace/trace"
)

const (
	// Interval is the least time between readings: under a second, so that every other pulse has one.
	Interval = trace.Time(800 * time.Millisecond)
	// minLoggedBytes in one reading are more than the chatter of an idle host.
	minLoggedBytes = 64 << 10
)

// Device follows what NICs and RDMA ports have in common.
type Device struct {
	trace.Device
	Counters       *Counters
	journal        *Journal
	sampled        trace.Time
	sent, received uint64 // the kernel's counts at the last reading
}

// NewDevice returns a device that has not been read yet.
func NewDevice(name string, journal *Journal) Device {
	return Device{Device: trace.Device{Name: name}, Counters: NewCounters(name, journal), journal: journal}
}

// Observe takes in a reading of the link and of the bytes carried so far. The first is the baseline.
func (d *Device) Observe(up bool, sent, received uint64, now trace.Time) {
	if d.sampled != 0 {
		d.observeLink(up, now)
		d.observeTraffic(sent-min(sent, d.sent), received-min(received, d.received), now)
	}
	d.Up, d.sent, d.received, d.sampled = up, sent, received, now
}

func (d *Device) observeLink(up bool, now trace.Time) {
	if up == d.Up {
		return
	}
	d.Changed, d.journal.Changed = now, true
	event := trace.NetworkEvent{At: now, Kind: trace.NetLink, Device: d.Name, Rank: trace.NoPeer, Detail: "down"}
	if up {
		event.Detail = "up"
	}
	d.journal.Add(event)
}

func (d *Device) observeTraffic(sent, received uint64, now trace.Time) {
	d.Sent += sent
	d.Received += received
	if received > 0 {
		d.Heard = d.sampled
	}
	span := time.Duration(now - d.sampled)
	const saturation = 0.6 // of the nominal rate, which framing and gaps between messages keep out of reach
	if d.Mbps > 0 && float64(max(sent, received))*8 >= saturation*float64(d.Mbps)*1e6*span.Seconds() {
		d.Saturated += span
	}
	if sent+received >= minLoggedBytes {
		d.journal.Log.Traffic = append(d.journal.Log.Traffic,
			trace.DeviceBytes{Device: d.Name, From: d.sampled, To: now, Sent: sent, Received: received})
	}
}

// Describe returns the device as of the last reading.
func (d *Device) Describe() trace.Device {
	described := d.Device
	described.Errors = d.Counters.List()
	return described
}
