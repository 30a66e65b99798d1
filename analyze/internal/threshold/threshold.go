// Package threshold holds the figures by which the analysis judges, each with its reason. Bounds on
// memory and on the length of lists are no judgements, and stay with their code.
package threshold

// WarningShare is the part of a run from which a loss is worth its reader's time.
const WarningShare = 0.05

// Noise is the loss that a way of measuring shows in healthy runs too.
type Noise struct {
	Seconds float64
	Share   float64 // of the run
}

// The noise of each way of measuring.
var (
	// CallTimes are exact, but a rank that loses its core for a few time slices adds those to a call.
	CallTimes = Noise{Seconds: 0.02}
	// PairedCalls are the same calls in runs whose set-up differs. They must differ in stage after
	// stage, which one lost time slice does not bring about.
	PairedCalls = Noise{Seconds: 0.01}
	// IdenticalRuns differ by this much on a busy machine.
	IdenticalRuns = Noise{Seconds: 0.1}
	// NetworkSamples see sockets and ports only now and then.
	NetworkSamples = Noise{Seconds: 0.1}
	// Scheduling is waiting for other ranks or for a core: no real program divides its work evenly.
	Scheduling = Noise{Seconds: 0.1, Share: 0.15}
)

// WorthWarning is the one rule for lost time: it must be a real part of the run, and more than the
// noise of its measure. Times are in seconds.
func WorthWarning(lost, run float64, noise Noise) bool {
	return lost >= max(WarningShare*run, noise.Share*run, noise.Seconds)
}
