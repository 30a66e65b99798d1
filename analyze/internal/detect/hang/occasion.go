package hang

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"mpitrace/analyze/frames"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/waitfor"
	"mpitrace/analyze/report"
	"mpitrace/trace"
)

// occasion is why code runs that no line of the program calls in so many words.
type occasion struct {
	functions *regexp.Regexp // of which the stack has one
	// when reads well after "rank 2 calls MPI_Barrier".
	when string
	// endsScript says that the rank has left its Python script, which the others may still be running.
	endsScript bool
	advice     string
}

// occasions has those first that bring the later ones about.
var occasions = []occasion{
	{functions: regexp.MustCompile(`^_?Py(_FinalizeEx|_Finalize|_Exit|AtExit_Call)$`), when: "at the interpreter's exit", endsScript: true,
		advice: "Close or destroy parallel objects before the script ends, at the same line on every rank."},
	{functions: regexp.MustCompile(`^(exit|__run_exit_handlers)$`), when: "at the program's exit",
		advice: "Handlers and static destructors run even when one rank alone exits. End a failing rank with MPI_Abort."},
	{functions: regexp.MustCompile(`(^|\.)__del(alloc)?__$|^PyObject_CallFinalizer|^_Py_Dealloc$|^__pyx_tp_(dealloc|finalize)_`), when: "from a destructor",
		advice: "Python frees an object when its last reference goes or garbage is collected, which differs between ranks. Close or destroy it explicitly, on every rank."},
	{functions: regexp.MustCompile(`(^|::)~\w`), when: "from a destructor",
		advice: "An exception or an early return runs a destructor on that rank alone. Move the collective to a function that every rank calls, or end a failing rank with MPI_Abort."},
	{functions: regexp.MustCompile(`(^|_MOD_|::)__final_`), when: "from a finalizer",
		advice: "A finalizer runs wherever its variable is deallocated or goes out of scope. Move the collective to a procedure that every rank calls."},
}

var duringException = occasion{when: "during an exception",
	advice: "Only the rank that has the exception runs this clean-up. Catch the exception before it, print it, and end the job with MPI_Abort."}

// occasionOf returns nil for a call in the ordinary course of the program. The temporaries that a
// library destroys in its own functions are its own affair, and don't count.
func occasionOf(stack frames.Stack) *occasion {
	if user := stack.User(); user != nil && !user.Python {
		stack = stack[max(slices.Index(stack, user)-1, 0):]
	}
	first := len(occasions)
	for _, f := range stack {
		first = min(first, occasionIndex(f.Function))
	}
	if first == len(occasions) {
		return nil
	}
	return &occasions[first]
}

// occasionIndexes has each function matched once, since thousands of ranks share a few functions.
var occasionIndexes sync.Map

// occasionIndex returns the first of the occasions that a function shows, or len(occasions).
func occasionIndex(function string) int {
	if known, ok := occasionIndexes.Load(function); ok {
		return known.(int)
	}
	i := 0
	for i < len(occasions) && !occasions[i].functions.MatchString(function) {
		i++
	}
	occasionIndexes.Store(function, i)
	return i
}

// exceptionIn returns the thread of a rank that is in a call during an exception, or nil.
func exceptionIn(m *model.Model, rank int32, call *trace.Signature) *trace.Task {
	for _, w := range m.Graph.Of(rank) {
		tasks := m.Job.Rank(rank).Process.Tasks
		if i := slices.IndexFunc(tasks, func(t trace.Task) bool { return w.Call == call && t.TID == w.Thread.TID && t.Exception }); i >= 0 {
			return &tasks[i]
		}
	}
	return nil
}

// presentSide returns the call that a rank is in now for some occasion, or else a zero side.
func presentSide(m *model.Model, rank int32) side {
	for _, w := range m.Graph.Of(rank) {
		if w.Call == nil {
			continue
		}
		if s := sideOf(m, []int32{rank}, w.Call); s.occasion != nil {
			return s
		}
	}
	return side{}
}

// earlyEndAdvice is for a rank whose Python script is over while those of others are not.
func earlyEndAdvice(m *model.Model, rank int32) []report.Statement {
	if abortsOnException(m) {
		return []report.Statement{report.Say("Find why the script of %s ended early: sys.exit, an early return, or fewer turns of a loop.", report.Rank(rank))}
	}
	return []report.Statement{
		report.Say("Look for a traceback from %s, or a sys.exit: its script has ended, and the others wait for it.", report.Rank(rank)),
		report.Command("python -m mpi4py script.py").With(report.Text("makes an uncaught exception end the job")),
	}
}

// abortsOnException reports whether the script already runs under "python -m mpi4py".
func abortsOnException(m *model.Model) bool {
	return slices.ContainsFunc(m.InCalls(), func(w *waitfor.Wait) bool {
		return slices.ContainsFunc(m.FramesOfCall(w.Call), func(f *frames.Frame) bool { return strings.HasSuffix(f.File, "/mpi4py/run.py") })
	})
}
