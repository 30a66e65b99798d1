package history

import (
	"math/bits"

	"mpitrace/shim/calls"
	"mpitrace/trace"
)

const (
	maxCells = 4096
	// A histogram has 1<<fineBits buckets to each power of two, up to 1<<octaves nanoseconds.
	fineBits = 4
	octaves  = 44
)

type cellKey struct {
	Func      calls.Func
	Site      trace.SiteID
	SizeClass int

	constructor string
	blockClass  int
}

// Cell sums the calls of all ranks that are alike in function, site, size and datatype.
type Cell struct {
	Calls, Bytes  uint64
	Time, Waiting int64
	// Fastest and Slowest are times of transfer: of a call, without its waiting.
	Fastest, Slowest int64
	cellKey
	Type *trace.Datatype // of one of the calls; nil unless it has gaps
	Comm trace.CommID    // of one of the calls

	histogram [(octaves - fineBits + 1) << fineBits]uint64
}

func (c *Cell) add(bytes, duration, waiting int64) {
	transfer := max(duration-waiting, 0)
	c.Calls++
	c.Bytes += uint64(bytes)
	c.Time += duration
	c.Waiting += waiting
	if transfer < c.Fastest || transfer > c.Slowest {
		c.Fastest, c.Slowest = min(c.Fastest, transfer), max(c.Slowest, transfer)
	}
	shift := max(bits.Len64(uint64(transfer))-fineBits-1, 0)
	c.histogram[min(shift<<fineBits+int(transfer>>shift), len(c.histogram)-1)]++
}

// Quantile returns the time of transfer that a share of the calls stay under.
func (c *Cell) Quantile(share float64) int64 {
	rest := uint64(share * float64(c.Calls-1))
	for i, n := range c.histogram {
		if rest < n {
			shift := max(i>>fineBits-1, 0)
			middle := int64(i-shift<<fineBits)<<shift + int64(1)<<shift/2
			return min(max(middle, c.Fastest), c.Slowest)
		}
		rest -= n
	}
	return c.Slowest
}
