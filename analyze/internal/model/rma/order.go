package rma

import (
	"slices"

	"mpitrace/trace"
)

const (
	noOp    = "MPI_NO_OP"
	replace = "MPI_REPLACE"
)

func swaps(a *trace.Access) bool { return a.Call.Func.String() == "MPI_Compare_and_swap" }

func atomic(a *trace.Access) bool { return a.Call.Op != "" || swaps(a) }

func fetches(a *trace.Access) bool { return slices.Contains(a.Call.Func.Info().Params, "into") }

// Writes reports whether an access may change its target.
func Writes(a *trace.Access) bool { return a.Call.Op != noOp && (atomic(a) || !fetches(a)) }

func passive(a *trace.Access) bool { return a.Mode != trace.UnderFence && a.Mode != trace.UnderStart }

// clash returns zero for overlapping pieces that may be under way at once.
func clash(a, b piece) Reason {
	x, y := a.side.Access, b.side.Access
	sameType := x.BasicType == y.BasicType && x.BasicType != 0
	element := max(x.Element, y.Element)
	switch {
	case !Writes(x) && !Writes(y):
		return 0
	case !atomic(x) || !atomic(y):
		return NotAtomic
	case !sameType && x.BasicType != 0 && y.BasicType != 0:
		return OtherType
	case sameType && element > 0 && (b.start-a.start)%element != 0:
		return Misaligned
	case a.side.Origin != b.side.Origin && Writes(x) && Writes(y) && operation(x) != operation(y): // those of one origin keep their order
		return OtherOperation
	}
	return 0
}

func operation(a *trace.Access) string {
	if swaps(a) {
		return replace
	}
	return a.Call.Op
}

// concurrent reports whether it is certain that neither access was complete before the other began.
func (s *search) concurrent(a, b *Side) bool {
	switch {
	case a.Origin == b.Origin:
		return a.Issued <= b.Completed && b.Issued <= a.Completed
	case a.Mode == trace.UnderExclusive || b.Mode == trace.UnderExclusive:
		return false
	case passive(a.Access) && passive(b.Access):
		return s.cannotPrecede(a, b) && s.cannotPrecede(b, a)
	case a.Mode != b.Mode:
		return false
	case a.Mode == trace.UnderFence:
		return a.Epoch == b.Epoch
	}
	// MPI_Win_complete ends a fetch, while other accesses last until the target's MPI_Win_wait.
	return a.exposure != 0 && a.exposure == b.exposure &&
		(!fetches(a.Access) || s.cannotPrecede(a, b)) && (!fetches(b.Access) || s.cannotPrecede(b, a))
}

// cannotPrecede reports whether b's origin had no way to know that a was complete: its last news is
// from a collective that a's origin left before that. Any collective may synchronize, so nothing that
// follows it on one rank can lie before it on another.
func (s *search) cannotPrecede(a, b *Side) bool {
	if b.Knows.Comm == 0 || b.Knows.Comm != a.Outlasts.Comm || b.Knows.Collectives > a.Outlasts.Collectives {
		return false
	}
	// It may have waited for the exclusive lock of some other target, or watched its own memory for a flag.
	if b.Mode == trace.UnderLockAll && s.exclusive[b.Call.Comm] {
		return false
	}
	other := func(write *trace.Access) bool { return write != a.Access }
	return !slices.ContainsFunc(s.signals[signal{b.Origin, b.Knows}], other) && !slices.ContainsFunc(s.signals[signal{b.Origin, a.Outlasts}], other)
}
