package netfault

import (
	"regexp"
	"slices"

	"mpitrace/trace"
)

var (
	// Discards and sequence errors come with congestion, and "not ready" with a slow receiver.
	fabricCounter = regexp.MustCompile(`(?i)link_|symbol_err|port_rcv_(remote_physical_)?err|ack_timeout|retries_exceeded|retry_exceeded|icrc|crc_err`)
	damageCounter = regexp.MustCompile(`(?i)crc|fcs|symbol|frame_err|align|carrier|csum|checksum`)
)

// Since returns the counters that rose at or after a time.
func Since(counters []trace.Counter, t trace.Time) []trace.Counter {
	return slices.DeleteFunc(slices.Clone(counters), func(c trace.Counter) bool { return c.Rose < t })
}

// OfFabric reports whether an RDMA port's counter is about its link or about retries that ran out.
func OfFabric(c trace.Counter) bool { return fabricCounter.MatchString(c.Name) }

// OfDamage reports whether a counter is about frames that were damaged on the wire.
func OfDamage(c trace.Counter) bool { return damageCounter.MatchString(c.Name) }
