package python

import (
	"regexp"
	"slices"

	"mpitrace/internal/record/stacks/unwind"
	"mpitrace/trace"
)

var beginnings = []string{"<module>", "_run_module_as_main", "_bootstrap"}

// Merge puts a thread's Python frames in place of the interpreter's among its native ones, which
// must be uncut, and cuts the result. Python frames beyond the last native one come at the end.
func (in *Interpreter) Merge(native []unwind.Frame, frames []Frame) []unwind.Frame {
	if len(frames) == 0 {
		return unwind.Cut(native) // the interpreter's are all that tell what it does
	}
	evaluates, base := in.evaluators(native, len(frames)), in.base(native)
	// Below anything but a thread's usual beginning, the interpreter's frames tell why it runs, as at exit.
	usual := slices.Contains(beginnings, frames[len(frames)-1].Code.Function)
	merged := make([]unwind.Frame, 0, len(frames))
	var places []int // of frames in merged
	place := func() {
		places, merged = append(places, len(merged)), append(merged, unwind.Frame{})
	}
	for i, frame := range native {
		before := len(places)
		for frame.Module == in.module && len(places) < len(frames) {
			if anchor := frames[len(places)].anchor; anchor >= frame.CFA || anchor == 0 && i != base && (len(places) > before || !evaluates(frame)) {
				break
			}
			place()
		}
		if len(places) == before && (!in.isInternal(frame) || !usual && before == len(frames)) {
			merged = append(merged, frame)
		}
	}
	for len(places) < len(frames) {
		place()
	}
	for i, at := range places {
		if unwind.Keeps(at, len(merged)) {
			site := trace.PythonSite(frames[i].Code.File, frames[i].Code.Function, frames[i].Line())
			merged[at] = unwind.Frame{Module: site.Module, Python: &site}
		}
	}
	return unwind.Cut(merged)
}

func (s symbol) holds(frame unwind.Frame) bool {
	return s.start < frame.Offset && frame.Offset <= s.end
}

func (in *Interpreter) isInternal(frame unwind.Frame) bool {
	return frame.Module == in.module && !in.shared && !slices.ContainsFunc(in.landmarks, func(s symbol) bool { return s.holds(frame) })
}

// base returns the index of the interpreter's frame with which a thread began, or -1.
func (in *Interpreter) base(native []unwind.Frame) int {
	for i := len(native) - 2; i >= 0; i-- {
		if native[i].Module == in.module && threadLibrary.MatchString(native[i+1].Module) {
			return i
		}
	}
	return -1
}

var threadLibrary = regexp.MustCompile(`/lib(c|pthread)[.-][^/]*$`)

// evaluators tells which of the interpreter's native frames run a Python frame that has no anchor. The
// compiler moves the evaluator's rare paths out of its symbol, and there the size of a frame betrays it.
func (in *Interpreter) evaluators(native []unwind.Frame, want int) func(unwind.Frame) bool {
	var size uint64
	count := 0
	for _, frame := range native {
		if frame.Module == in.module && in.evaluator.holds(frame) {
			count, size = count+1, frame.CFA-frame.SP
		}
	}
	return func(frame unwind.Frame) bool {
		return in.evaluator.holds(frame) || count < want && frame.CFA-frame.SP == size
	}
}

// CallSpan returns the part of a thread's stack that leads from the innermost Python frame into native
// code of another module. It is empty at address zero if the thread is in no such call.
func (in *Interpreter) CallSpan(native []unwind.Frame) (from, to uint64) {
	evaluator := slices.IndexFunc(native, func(f unwind.Frame) bool { return f.Module == in.module && in.evaluator.holds(f) })
	for _, callee := range slices.Backward(native[:max(evaluator, 0)]) {
		const savedRegisters = 56
		if callee.Module != in.module && callee.CFA != 0 && callee.CFA < native[evaluator].CFA {
			return max(callee.SP, callee.CFA-savedRegisters), native[evaluator].CFA
		}
	}
	return 0, 0
}
