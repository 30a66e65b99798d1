package process

import (
	"slices"
	"strings"
	"sync"

	"mpitrace/internal/record/stacks/symbolize"
	"mpitrace/internal/record/stacks/unwind"
	"mpitrace/shim/calls"
)

// moduleFacts is what samples need of a file before their sites are looked up.
type moduleFacts struct {
	hasLines bool
	wrappers sync.Map // of the shim: a calls.Func by offset
}

var modules sync.Map // *moduleFacts by path

func factsOf(module string) *moduleFacts {
	facts, known := modules.Load(module)
	if !known {
		facts, _ = modules.LoadOrStore(module, &moduleFacts{hasLines: symbolize.HasLines(module)})
	}
	return facts.(*moduleFacts)
}

// wrappedCall returns the function of the outermost of the shim's wrappers in a stack, or zero.
func wrappedCall(frames []unwind.Frame) calls.Func {
	for _, frame := range slices.Backward(frames) {
		if !isOurs(frame) {
			continue
		}
		wrappers := &factsOf(frame.Module).wrappers
		call, known := wrappers.Load(frame.Offset)
		if !known {
			symbol, _, _ := strings.Cut(symbolize.Symbol(frame.Module, frame.Offset), ".") // such as ".cold"
			call = calls.Lookup(strings.TrimPrefix(strings.TrimPrefix(symbol, "wrap_"), "P"))
			wrappers.Store(frame.Offset, call)
		}
		if call := call.(calls.Func); call != 0 {
			return call
		}
	}
	return 0
}
