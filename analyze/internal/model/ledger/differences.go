package ledger

import (
	"math"

	"mpitrace/trace"
)

// Difference is how two ends of a transfer differ. The graver comes later.
type Difference uint8

// The differences.
const (
	Alike        Difference = iota // or it can't be told
	Renamed                        // the same values under another name
	Untyped                        // MPI_BYTE against another type
	OtherSign                      // signed against unsigned integers of one size
	AsCharacters                   // characters against another type, in the same number of bytes
	TooLong                        // the types fit, and the receiver has no room for them all
	OtherType
)

// Data is what one end of a transfer sends, or has room for.
type Data struct {
	Pattern trace.Pattern
	Bytes   int64
}

// Contrast is the gravest difference of two type signatures, at its first place.
type Contrast struct {
	Difference     Difference
	Sent, Expected string // the basic datatypes there
	Offset         int64  // in bytes of data
}

// mostSteps bounds the runs that are compared.
const mostSteps = 1024

// walk is a place in the endless repetition of a pattern.
type walk struct {
	runs []trace.TypeRun
	at   int
	left int64 // bytes of the run
	size int64 // of the pattern
}

func newWalk(p trace.Pattern) *walk {
	w := &walk{runs: basicRuns(p), at: -1}
	for _, run := range w.runs {
		w.size += run.Size * run.Count
	}
	return w
}

func (w *walk) run() trace.TypeRun {
	if w.left == 0 {
		w.at = (w.at + 1) % len(w.runs)
		if w.left = w.runs[w.at].Size * w.runs[w.at].Count; len(w.runs) == 1 {
			w.left = math.MaxInt64
		}
	}
	return w.runs[w.at]
}

// contrast compares two type signatures as far as both go, or up to a datatype of which nothing is
// known. MPI_PACKED is such a one, as it matches any.
func contrast(sent, expected Data) (worst Contrast) {
	if sent.Pattern == expected.Pattern {
		return worst
	}
	a, b := newWalk(sent.Pattern), newWalk(expected.Pattern)
	if a.size <= 0 || b.size <= 0 {
		return worst
	}
	// Two repeating sequences that agree for the sum of their periods agree for ever.
	end := min(sent.Bytes, expected.Bytes, a.size+b.size)
	for offset, steps := int64(0), 0; offset < end && steps < mostSteps && worst.Difference != OtherType; steps++ {
		x, y := a.run(), b.run()
		if FamilyOf(x.Name) == 0 || FamilyOf(y.Name) == 0 {
			break
		}
		d := differ(x, y)
		splits := d == Untyped && len(b.runs) == 1 && sent.Bytes%y.Size != 0
		if splits || d == AsCharacters && sent.Bytes != expected.Bytes {
			d = OtherType
		}
		if d > worst.Difference {
			worst = Contrast{d, x.Name, y.Name, offset}
		}
		step := min(a.left, b.left, end-offset)
		offset, a.left, b.left = offset+step, a.left-step, b.left-step
	}
	return worst
}

func differ(x, y trace.TypeRun) Difference {
	isText := func(r trace.TypeRun) bool { return FamilyOf(r.Name) == Character && r.Size == 1 }
	fx, sx := representation(x)
	fy, sy := representation(y)
	switch integers := fx <= Unsigned && fy <= Unsigned; {
	case x.Name == y.Name && x.Size == y.Size:
		return Alike
	case fx == Byte || fy == Byte:
		return Untyped
	case sx == sy && fx == fy, sx == sy && (isText(x) && fy <= Unsigned || isText(y) && fx <= Unsigned):
		return Renamed
	case sx == sy && integers:
		return OtherSign
	case isText(x) || isText(y):
		return AsCharacters
	}
	return OtherType
}

// representation tells how values lie in memory, whatever the language.
func representation(r trace.TypeRun) (Family, int64) {
	switch family := FamilyOf(r.Name); family {
	case FortranInteger, Address:
		return Signed, r.Size
	case Complex:
		return Float, r.Size / 2
	default:
		return family, r.Size
	}
}
