package netfault

import (
	"regexp"
	"slices"
	"strings"

	"mpitrace/analyze/netmap"
	"mpitrace/trace"
)

// Offloading reports whether the kernel hands an interface packets larger than its MTU to cut up.
func Offloading(nic *trace.NIC) bool {
	return nic != nil && nic.MaxSegments != 1 && slices.Contains(nic.Offloads, "tso")
}

// Offloads reports whether such packets get down to a NIC. A bridge takes them whatever its ports do.
func Offloads(end netmap.End) bool {
	return Offloading(end.NIC) && slices.ContainsFunc(end.Carriers(), Offloading)
}

// Down returns the interface whose loss of its link has cut an end off, or nil. A bridge stays up
// as long as any port is, and a bond does without some of its members.
func Down(end netmap.End) *trace.NIC {
	stack := end.Stack()
	cutBy := map[*trace.NIC]*trace.NIC{}
	for _, nic := range slices.Backward(stack) {
		if !nic.Up && nic.Changed != 0 {
			cutBy[nic] = nic
		}
		below := end.Below(nic)
		if slices.ContainsFunc(below, func(lower *trace.NIC) bool { return lower.Up && cutBy[lower] == nil }) {
			continue
		}
		var last *trace.NIC
		for _, lower := range below {
			if cut := cutBy[lower]; cut != nil && (last == nil || cut.Changed > last.Changed) {
				last, cutBy[nic] = cut, cut
			}
		}
	}
	return cutBy[end.NIC]
}

// OffloadErrors returns the counters of an end's offload engines that rose at or after a time.
func OffloadErrors(end netmap.End, t trace.Time) []trace.Counter {
	var risen []trace.Counter
	for _, nic := range end.Stack() {
		risen = append(risen, Since(nic.Errors, t)...)
	}
	return slices.DeleteFunc(risen, func(c trace.Counter) bool { return !OfOffload(c) })
}

// These match whole words of a counter's name, as nameWords gives them.
var (
	segmentation  = regexp.MustCompile(` (tso|lso|gso|toe|segmentation|tcp seg) `)
	hungQueue     = regexp.MustCompile(` (offload|timeouts?|hangs?|hung|watchdog) `)
	transmitting  = regexp.MustCompile(` (tx|txq|transmit|xmit) `)
	otherFunction = regexp.MustCompile(` (rx|rxq|rcv|recv|receive|received|lro|gro|hwtstamp|tstamp|timestamp|ptp|ts|tls|ipsec|macsec|xdp|xsk|pause|pfc) `)

	wordStart = regexp.MustCompile(`([a-z])([A-Z])|([A-Z])([A-Z][a-z])`)
	notLetter = regexp.MustCompile(`[^a-z]+`)
)

// nameWords turns "tx3_tso_err" and "TxTSOErr" into " tx tso err ".
func nameWords(name string) string {
	return notLetter.ReplaceAllString(" "+strings.ToLower(wordStart.ReplaceAllString(name, "$1$3 $2$4"))+" ", " ")
}

// OfOffload reports whether a NIC's counter is about offload on the way out, or a hung transmitter.
// A receive counter, such as rx_csum_offload_errors, counts frames that others sent or damaged.
func OfOffload(c trace.Counter) bool {
	name := nameWords(c.Name)
	return !otherFunction.MatchString(name) &&
		(segmentation.MatchString(name) || transmitting.MatchString(name) && hungQueue.MatchString(name))
}
