package analyze

import "slices"

// detector is one diagnosis. It reads the model and returns its findings, usually none.
type detector struct {
	detect func(*model) []Finding
	// history says that it needs events, and so is skipped under Options.StateOnly.
	history bool
}

// detectors run in this order, which is also the order of their errors in a report: faults of the
// program, then causes outside it, then what is left when no cause is visible. Each sees the
// findings of those before it.
var detectors = []detector{
	// A cause that would pass for a fault of the program.
	{detect: networkFailure},

	// Faults of the program that stop it.
	{detect: fatalMismatches},
	{detect: rankExited},
	{detect: unreadyPartitions},
	{detect: finalizedEarly},
	{detect: deadlocks},

	// Causes outside the program. They lead only if the model is not yet explained.
	{detect: networkStall},
	{detect: rankOutside},
	{detect: likelyDeadlocks},
	{detect: fatalCrawl},
	{detect: configMismatch},

	// What is left.
	{detect: silentMismatches},
	{detect: unexplainedStall},
	{detect: endedFromOutside},
	{detect: recordingStopped},

	// Misuse that the job got away with.
	{detect: rejectedCalls},
	{detect: leftovers},
	{detect: unsafeSends, history: true},

	// Lost time.
	{detect: slowLink},
	{detect: networkLoss},
	{detect: railImbalance},
	{detect: slowTransport},
	{detect: cpuOversubscribed},
	{detect: stragglers, history: true},
	{detect: datatypeOverhead, history: true},
}

func (m *model) detect() []Finding {
	for _, d := range detectors {
		if !d.history || !m.opts.StateOnly {
			m.findings = append(m.findings, d.detect(m)...)
		}
	}
	return Arrange(m.findings)
}

// explained reports whether an earlier detector has found why the job hung or died.
func (m *model) explained() bool {
	return slices.ContainsFunc(m.findings, func(f Finding) bool { return f.Severity == Error })
}

// found returns the first finding of a kind so far, or nil. A later detector may add evidence to it.
func (m *model) found(kind Kind) *Finding {
	if i := slices.IndexFunc(m.findings, func(f Finding) bool { return f.Kind == kind }); i >= 0 {
		return &m.findings[i]
	}
	return nil
}
