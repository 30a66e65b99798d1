package death

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"mpitrace/analyze/frames"
	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/report"
	"mpitrace/trace"
)

// An act is a way in which a program or its runtime gives up. The stack tells which, and where there
// is none the output does.
type act struct {
	death report.Death
	// did reads well after "rank 1" and "ranks 1-2".
	did string
	// aborts says that it ends in abort, and otherwise in exit or MPI_Abort.
	aborts    bool
	functions *regexp.Regexp
	// says has the lines of its message. The first is proof of it.
	says   []*regexp.Regexp
	advice string
}

var pattern = regexp.MustCompile

const findMemoryError = "Build with -g -fsanitize=address (Fortran: -fcheck=all): the faulty write may be long before this line."

var acts = []act{
	{
		death: report.DeathByAbort, did: "failed an assertion", aborts: true,
		functions: pattern(`^(__GI_)?_*assert(_perror)?_fail|__glibcxx_assert_fail`), says: []*regexp.Regexp{pattern(`Assertion .*failed`)},
		advice: "Find why the asserted condition is false on that rank: its input or its share of the data may differ.",
	}, {
		death: report.DeathByException, did: "did not catch a C++ exception", aborts: true,
		functions: pattern(`^__cxa_(re)?throw$|^std::(__throw_|rethrow_exception)`),
		says:      []*regexp.Regexp{pattern(`terminate called after throwing|terminating (with|due to) uncaught`), pattern(`^\s*what\(\): `)},
		advice:    "Remove the cause of the exception, or catch it, print it and call MPI_Abort.",
	}, {
		death: report.DeathByAbort, did: "had corrupt memory, and the C library aborted", aborts: true,
		functions: pattern(`^(__GI_)?(malloc_printerr|__stack_chk_fail|__fortify_fail|__chk_fail|(__libc_)?(c?free|malloc|calloc|realloc))$`),
		says:      []*regexp.Regexp{pattern(`^(free|malloc|realloc|munmap_chunk)\(\): |double free or corruption|^corrupted (size|double)|\*\*\* .* detected \*\*\*`)},
		advice:    findMemoryError,
	}, {
		death: report.DeathByCrash, did: "made a memory error that AddressSanitizer caught",
		functions: pattern(`^__asan_report_|^__asan::Report`), says: []*regexp.Regexp{pattern(`^SUMMARY: AddressSanitizer: [a-zA-Z]`)},
		advice: "Correct the access that the sanitizer's report names.",
	}, {
		death: report.DeathByExit, did: "stopped on a Fortran runtime error",
		functions: pattern(`^_gfortran_(runtime_error|os_error|generate_error|st_|transfer_)|^for_(_issue_diagnostic|emit_diagnostic)`),
		says:      []*regexp.Regexp{pattern(`^Fortran runtime error: |^forrtl: severe|^Error allocating \d+ bytes`), pattern(`^At line \d+ of file `)},
		advice:    "Correct what the runtime objects to: mostly a missing file, input in the wrong format, or an index out of bounds.",
	}, {
		death: report.DeathByExit, did: "ran ERROR STOP",
		functions: pattern(`^_gfortran_error_stop_`), says: []*regexp.Regexp{pattern(`^ERROR STOP`)},
		advice: ownDecision,
	},
}

const ownDecision = "The program chose to stop: see which condition leads to that line. The other ranks' errors only follow from it."

func lastStack(m *model.Model, r *trace.Rank) frames.Stack {
	if r.End == nil || r.End.Task == nil {
		return nil
	}
	return m.Frames.OfStack(r.End.Task.Stack)
}

// inner returns the frames that the user's code called.
func inner(stack frames.Stack) frames.Stack {
	if i := slices.Index(stack, stack.User()); i >= 0 {
		return stack[:i]
	}
	return stack
}

func has(stack frames.Stack, functions *regexp.Regexp) bool {
	return slices.ContainsFunc(stack, func(f *frames.Frame) bool { return functions.MatchString(f.Function) })
}

// summarize says what the first ranks did, and at which of the user's lines.
func summarize(m *model.Model, r *trace.Rank, f *report.Finding, did report.Statement) {
	stack := lastStack(m, r)
	if stack.User() == nil && model.Aborts(r) {
		stack = m.FramesOfCall(model.OpenCall(r))
	}
	if own := stack.Own(); own != nil {
		did = report.Say("%s at %s", did, own.Value())
	}
	detect.SetUserSite(f, stack) // never the line of a rank that only waited
	f.Summary = report.Say("%s %s.", report.Ranks(m.FirstEnded), did)
}

func aborted(r *trace.Rank) bool { return r.End != nil && r.End.Signal == "SIGABRT" }

func exited(r *trace.Rank) bool { return r.End != nil && r.End.Kind == trace.Exited }

// failedExit reports whether a rank left by exit or MPI_Abort in a way that an error can explain.
func failedExit(r *trace.Rank) bool { return model.Aborts(r) || exited(r) && r.End.Status != 0 }

func runtimeGaveUp(m *model.Model, r *trace.Rank, f *report.Finding) bool {
	stack, output := inner(lastStack(m, r)), programOutput(m)
	fits := func(a act) bool {
		return a.aborts && (aborted(r) || r.End != nil && r.End.Fault != nil && r.End.Fault.Signal == "SIGABRT") || !a.aborts && failedExit(r) && !model.Aborts(r)
	}
	i := slices.IndexFunc(acts, func(a act) bool { return fits(a) && has(stack, a.functions) })
	if i < 0 {
		i = slices.IndexFunc(acts, func(a act) bool { return fits(a) && output.lastMatch(a.says[0]) >= 0 })
	}
	if i < 0 {
		return false
	}
	f.Death = acts[i].death
	summarize(m, r, f, report.Text(acts[i].did))
	tell(m, f, output.last(acts[i].says...), report.Text(acts[i].advice))
	return true
}

// crashInOutput recognises a crash that a library's handler turned into an exit, where only that
// handler's message shows it.
func crashInOutput(m *model.Model, r *trace.Rank, f *report.Finding) bool {
	if !failedExit(r) {
		return false
	}
	said := programOutput(m).last(pattern(fmt.Sprintf(`^\[%d\]PETSC ERROR: Caught signal number (4|7|8|11) |^forrtl: severe \((168|174)\)`, r.Rank)))
	if said == nil {
		return false
	}
	f.Death = report.DeathByCrash
	summarize(m, r, f, report.Text("crashed, and a library's signal handler ended the job"))
	tell(m, f, said, report.Text(findMemoryError))
	return true
}

var pythonExit = pattern(`^(handle_system_exit|_Py_HandleSystemExit)`)

func pythonException(m *model.Model, r *trace.Rank, f *report.Finding) bool {
	if !failedExit(r) || has(lastStack(m, r), pythonExit) {
		return false
	}
	said, raised := programOutput(m).traceback(), frames.Stack(nil)
	if r.End != nil && r.End.Task != nil && r.End.Task.Exception {
		raised = m.Frames.OfStack(r.End.Task.RaisedAt)
	}
	// A script that ran a failing child process may show that child's traceback.
	if raised == nil && (said == nil || r.Script == "" && !strings.Contains(r.Program, "python")) {
		return false
	}
	f.Death = report.DeathByException
	summarize(m, r, f, report.Text("raised a Python exception"))
	if user := raised.User(); user != nil {
		f.Summary = report.Say("%s raised a Python exception at %s.", report.Ranks(m.FirstEnded), user.Value())
		detect.SetUserSite(f, raised)
	}
	tell(m, f, said, report.Text("Remove the cause of the exception. The other ranks' errors only follow from it."))
	return true
}

// petscHeading comes before PETSc's reason, which pages of context follow.
var petscHeading = pattern(`PETSC ERROR: -+ Error Message`)

// deliberateEnd recognises abort, MPI_Abort and exit, where nothing more is known of their reason.
func deliberateEnd(m *model.Model, r *trace.Rank, f *report.Finding) bool {
	did, advice := model.Ending(r), report.Text(ownDecision)
	said := lastWords(m)
	switch call := model.OpenCall(r); {
	case !m.Objection(r).IsZero(), call != nil && !model.Aborts(r):
		return false // it may be the MPI library's doing
	case model.Aborts(r):
		f.Death = report.DeathByAbort
	case aborted(r) && has(inner(lastStack(m, r)), pattern(`^(__GI_)?abort$`)):
		f.Death, did = report.DeathByAbort, report.Text("called abort")
	case !exited(r):
		return false
	case r.Finalized:
		f.Death, did = report.DeathByExit, report.Say("%s after MPI_Finalize", did)
		advice = report.Text("The program shut down in good order and reported a failure: correct what its message names, often the input.")
	case r.End.Status != 0:
		f.Death = report.DeathByExit
	default:
		f.Death, did = report.DeathByExit, report.Say("%s without calling MPI_Finalize", did)
		said, advice = programOutput(m).closing().last(pattern(`^STOP `), complaint), f.Advice[0]
	}
	lines := programOutput(m)
	if i := lines.lastMatch(petscHeading); i >= 0 {
		said = lines[i+1 : min(i+3, len(lines))]
	}
	summarize(m, r, f, did)
	if f.UserSite == "" && advice.String() == ownDecision {
		advice = report.Text("The program chose to stop: correct what its message names. The other ranks' errors only follow from it.")
	}
	tell(m, f, said, advice)
	return true
}
