package threshold

import "time"

// A job that is known only by samples.
const (
	// LeastStacks is how many samples of a thread it takes to say that it stayed or moved.
	LeastStacks = 3
	// FirstSocketSample is when a socket has been read once. What it shows until then is of the past.
	FirstSocketSample = 500 * time.Millisecond
	// SampledSilence is longer than the timeouts of a lossy connection that still delivers.
	SampledSilence = 3 * time.Second
)
