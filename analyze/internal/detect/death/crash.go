package death

import (
	"slices"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/report"
	"mpitrace/trace"
)

// crash words a fatal signal, also one that a handler turned into an exit or an abort.
func crash(m *model.Model, r *trace.Rank, f *report.Finding) bool {
	if r.End == nil || r.End.Fault == nil || r.End.Fault.Signal == "SIGABRT" && r.End.Fault.Meaning != trace.Sent || !m.Objection(r).IsZero() {
		return false
	}
	fault, stack := r.End.Fault, lastStack(m, r)
	who, did := report.Ranks(crashedAlike(m, r)), "crashed with"
	if f.Death = report.DeathByCrash; fault.Meaning == trace.Sent {
		f.Death, did = report.DeathByKill, "received"
	}
	what := report.Say("%s %s %s", who, report.Text(did), report.Signal(fault.Signal))
	call := model.OpenCall(r)
	inMPI := call != nil && !model.Aborts(r)
	if inMPI {
		what = report.Say("%s inside %s", what, m.CallAt(call))
	} else if own := stack.Own(); own != nil {
		what = report.Say("%s at %s", what, own.Value())
	}
	detect.SetUserSite(f, stack)

	why, advice := explainFault(fault, report.Host(m.Job.Host(r.Rank).Name))
	if f.Summary = report.Say("%s.", what); !why.IsZero() {
		f.Summary = report.Say("%s: %s.", what, why)
	}
	if inMPI && slices.Contains(badPointers, fault.Meaning) {
		advice = report.Text("Check that call's buffers, counts and datatypes: a crash inside MPI mostly comes from them.")
	}
	if !advice.IsZero() {
		f.Advice = []report.Statement{advice}
	}
	if r.End.Signal != fault.Signal {
		f.Evidence = append(f.Evidence, report.Say("a handler took the signal, and the rank then %s", model.Ending(r)))
	}
	return true
}

// crashedAlike returns those of the first ranks of which the same can be said as of r.
func crashedAlike(m *model.Model, r *trace.Rank) []int32 {
	line := func(r *trace.Rank) string {
		if own := lastStack(m, r).Own(); own != nil {
			return own.String()
		}
		return ""
	}
	return slices.DeleteFunc(slices.Clone(m.FirstEnded), func(number int32) bool {
		other := m.Job.Rank(number)
		return other.End == nil || other.End.Fault == nil || other.End.Fault.Signal != r.End.Fault.Signal ||
			other.End.Fault.Meaning != r.End.Fault.Meaning || line(other) != line(r)
	})
}

var badPointers = []trace.Meaning{trace.NullPointer, trace.Unmapped, trace.Protected, trace.InvalidAddress}

const (
	checkBounds = "Check the indices and pointers at that line. A build with -g -fsanitize=address (Fortran: -fcheck=all) finds an earlier bad access."
	checkValues = "Check the values at that line. The program has turned on floating-point traps, as with -ffpe-trap or feenableexcept."
)

// explainFault returns what a fault means, and the remedy. Either is zero if nothing is known.
func explainFault(f *trace.Fault, host report.Host) (why, advice report.Statement) {
	say, text := report.Say, report.Text
	switch f.Meaning {
	case trace.NullPointer:
		return say("it used a null pointer (address 0x%x)", f.Address),
			text("Find why that pointer or array is not set on this rank: look for an empty share of the data, or an allocation or open that failed.")
	case trace.NullCall:
		return text("it called a null function pointer"), text("Set that function pointer or callback before it is called.")
	case trace.Unmapped:
		return say("nothing is mapped at address 0x%x", f.Address), text(checkBounds)
	case trace.Protected:
		if f.File != "" {
			return say("address 0x%x is in a protected part of %s", f.Address, f.File),
				text("Look for a write to a constant, such as a string literal or a literal passed as an argument, or for an index out of bounds.")
		}
		return say("the memory at address 0x%x forbids that access", f.Address), text(checkBounds)
	case trace.InvalidAddress:
		return text("it used an invalid or misaligned address, as from a pointer that was overwritten or never set"), text(checkBounds)
	case trace.StackOverflow:
		return say("its stack overflowed the limit of %s", report.Bytes(f.Limit)),
			text("If the stack shows a recursion without end, end it. Otherwise allocate large local arrays on the heap, or run ulimit -s unlimited where the ranks start.")
	case trace.ThreadStackOverflow:
		return say("a thread overflowed its stack of %s", report.Bytes(f.Limit)),
			text("Allocate large local arrays on the heap, or give threads more stack (OpenMP: OMP_STACKSIZE).")
	case trace.FileSystemFull:
		return say("the file system that holds the mapped file %s is full", f.File),
			say("Free space there on %s, or put that file elsewhere. For /dev/shm, remove what earlier jobs left, or give the container more (--shm-size).", host)
	case trace.BeyondFile:
		return say("it touched a mapping past the end of %s", f.File),
			text("Give the file its full size before mapping it, and let nothing truncate or overwrite it while the job runs.")
	case trace.MemoryError:
		return say("the kernel reports a hardware error in the memory of %s", host), say("Tell the administrators, and run without %s.", host)
	case trace.IntegerDivision:
		return text("it divided an integer by zero, or the lowest integer by -1"), text("Check the divisor at that line: a count may be zero on this rank.")
	case trace.FloatDivision:
		return text("it divided a floating-point number by zero"), text(checkValues)
	case trace.FloatOverflow:
		return text("a floating-point result overflowed"), text(checkValues)
	case trace.FloatInvalid:
		return text("a floating-point operation was invalid, such as 0/0 or the root of a negative number"), text(checkValues)
	case trace.MissingInstruction:
		return say("the CPU of %s lacks %s", host, f.Extension),
			say("Build that code for the oldest CPU that runs it, without -march=native or -xHost, or ask for hosts that have %s.", f.Extension)
	case trace.Trap:
		return text("it reached a trap that the compiler put there"),
			text("Look there for __builtin_trap, a failed check, or undefined behaviour such as a function that returns no value.")
	case trace.Sent:
		return say("process %d sent it", f.Sender), say("Find who sends %s: a watchdog, a user, or the batch system.", report.Signal(f.Signal))
	}
	switch {
	case f.Code > 0 && f.Signal == "SIGILL":
		return say("the CPU of %s refused an instruction", host),
			text("If that code was built for a newer CPU, build it without -march=native or -xHost. Otherwise look for an overwritten function pointer.")
	case f.File != "":
		return say("the mapped file %s could not supply a page", f.File), text("Check that file's size, and its file system for space, quota and errors.")
	}
	return why, advice
}
