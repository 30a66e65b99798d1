package frames

import (
	"slices"
	"strings"

	"mpitrace/analyze/report"
	"mpitrace/trace"
)

// Function is equal for the samples of one function.
type Function struct {
	// Name is its symbol, or for code that has none "[below MatMult]" or "[libfoo.so.3]".
	Name    string
	Library string
	// File tells Python's functions of one name apart.
	File string
}

// String reads "smooth", or "dgemm_ in OpenBLAS".
func (f Function) String() string {
	return report.FunctionTime{Function: f.Name, Library: f.Library}.Name()
}

// Running returns the function that a sample counts for, and the frames from there outwards. As in
// perf, inlined code counts for the function that holds it. The interpreter's counts for the Python
// function that it runs. The name is empty where the stack does not show it.
func (x *Index) Running(stack []trace.SiteID) (Function, Stack) {
	inPython := slices.IndexFunc(stack, func(id trace.SiteID) bool { return x.at(id)[0].Python })
	if inPython > 0 && x.at(stack[0])[0].Library == python && !slices.ContainsFunc(stack[:inPython], func(id trace.SiteID) bool {
		return x.at(id)[0].Owner != Runtime
	}) {
		stack = stack[inPython:]
	}
	if len(stack) > 1 && x.at(stack[0])[0].Module == "[vdso]" { // which has no symbols, and is part of its caller to a user
		stack = stack[1:]
	}
	if len(stack) == 0 {
		return Function{}, nil
	}
	inlined, frames := x.at(stack[0]), x.OfStack(stack)
	f := inlined[len(inlined)-1]
	function := Function{Name: f.Function, Library: f.Library}
	switch {
	case f.Python:
		function.File = base(f.File)
	case f.Function == "" && f.Module != "":
		function.Name = frames.nameUnnamed(f)
	}
	return function, frames
}

// nameUnnamed names code without a symbol by the nearest caller in its own library that has one.
func (s Stack) nameUnnamed(code *Frame) string {
	for _, f := range s {
		if f.Owner == User && code.Owner != User {
			break
		}
		if f.Function != "" && code.Owner != Runtime && (f.Module == code.Module || f.Library == code.Library && f.Library != "") {
			return report.Below + f.Function + "]"
		}
	}
	return "[" + strings.Trim(base(code.Module), "[]") + "]"
}
