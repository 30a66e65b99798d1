package netfault

import (
	"regexp"
	"slices"

	"mpitrace/analyze/netmap"
	"mpitrace/trace"
)

var (
	offloadCounter = regexp.MustCompile(`(?i)tso|lso|gso|toe|offload|tx_.*(timeout|hang)|transmit timeouts`)
	// Discards and sequence errors come with congestion, and "not ready" with a slow receiver.
	fabricCounter = regexp.MustCompile(`(?i)link_|symbol_err|port_rcv_(remote_physical_)?err|ack_timeout|retries_exceeded|retry_exceeded|icrc|crc_err`)
	damageCounter = regexp.MustCompile(`(?i)crc|fcs|symbol|frame_err|align|carrier|csum|checksum`)
)

// Offloading reports whether the kernel hands an interface packets larger than its MTU to cut up.
func Offloading(nic *trace.NIC) bool {
	return nic != nil && nic.MaxSegments != 1 && slices.Contains(nic.Offloads, "tso")
}

// Down returns an end's interface if it has lost its link, and else nil.
func Down(end netmap.End) *trace.NIC {
	if end.NIC != nil && !end.NIC.Up && end.NIC.Changed != 0 {
		return end.NIC
	}
	return nil
}

// Since returns the counters that rose at or after a time.
func Since(counters []trace.Counter, t trace.Time) []trace.Counter {
	return slices.DeleteFunc(slices.Clone(counters), func(c trace.Counter) bool { return c.Rose < t })
}

// OffloadErrors returns the counters of an end's offload engines that rose at or after a time.
func OffloadErrors(end netmap.End, t trace.Time) []trace.Counter {
	var risen []trace.Counter
	for _, nic := range end.Stack() {
		risen = append(risen, Since(nic.Errors, t)...)
	}
	return slices.DeleteFunc(risen, func(c trace.Counter) bool { return !OfOffload(c) })
}

// OfOffload reports whether a NIC's counter is about segmentation offload or a hung transmitter.
func OfOffload(c trace.Counter) bool { return offloadCounter.MatchString(c.Name) }

// OfFabric reports whether an RDMA port's counter is about its link or about retries that ran out.
func OfFabric(c trace.Counter) bool { return fabricCounter.MatchString(c.Name) }

// OfDamage reports whether a counter is about frames that were damaged on the wire.
func OfDamage(c trace.Counter) bool { return damageCounter.MatchString(c.Name) }
