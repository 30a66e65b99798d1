package misuse

import (
	"slices"

	"mpitrace/analyze/report"
	"mpitrace/internal/present/words"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

func init() {
	addRules(rule{
		name: "send-buffer-changed", kind: report.BufferRace, severity: report.Error,
		demands: "a buffer that an operation reads must not be changed until the operation completes",
		says: func(breach) report.Statement {
			return report.Text("had its buffer changed before the operation completed")
		},
		other:  "the change was seen in",
		adjust: aboutLoan("Change or free the buffer only after %s, or send from a copy."),
	}, rule{
		name: "receive-buffer-written", kind: report.BufferRace, severity: report.Error,
		demands: "a buffer that an operation fills must not be used until the operation completes",
		says: func(breach) report.Statement {
			return report.Text("had its buffer written by something else before the operation completed")
		},
		other:  "a transfer writes each byte once, and one had changed twice by",
		adjust: aboutLoan("Write to the buffer only before this call, or after %s."),
	}, rule{
		name: "buffers-overlap", kind: report.BufferRace, severity: report.Error,
		demands: "until an operation completes, no other may write its buffer, or read one that it fills",
		says: func(b breach) report.Statement {
			verbs := map[bool]string{false: "reads", true: "writes"}
			return report.Say("%s memory that a pending %s %s", verbs[b.Values[0] != 0], b.Other.Func, verbs[b.Values[1] != 0])
		},
		other:  "the pending operation",
		adjust: aboutLoan("Give each operation a buffer of its own, or begin this one only after %s."),
	}, rule{
		name: "buffers-of-a-call-overlap", kind: report.BufferRace, severity: report.Error,
		section: "Procedure Specification", demands: "an argument that a call writes must not share memory with another",
		says:   func(breach) report.Statement { return report.Text("has send and receive buffers that overlap") },
		advice: "Use separate buffers. To work in one, use MPI_IN_PLACE in a collective, or MPI_Sendrecv_replace.",
	}, rule{
		name: "receive-type-overlaps", kind: report.BufferRace, severity: report.Error,
		section: "Use of General Datatypes in Communication", demands: "the entries of a receive's datatype must not overlap",
		says:   func(breach) report.Statement { return report.Text("would write some bytes of its buffer twice") },
		advice: "Check the datatype's strides, displacements and extent against its block lengths.",
	},
		skippedBuffers("buffer-unreadable", "the memory could not be read: it is a device's, unmapped or protected, or process_vm_readv is forbidden",
			"To check a GPU's buffers, run once with buffers in the host's memory."),
		skippedBuffers("buffer-unfollowed", "the datatype's layout is unknown or has too many pieces, or too many operations were pending",
			"A smaller case may be checked in full."),
	)
}

// aboutLoan words a finding for the sort of operation that holds the buffer.
func aboutLoan(advice string) func(breach, *report.Finding) bool {
	return func(b breach, f *report.Finding) bool {
		holder := b.Call
		if b.Rule == "buffers-overlap" {
			holder = b.Other
		}
		section, completion := loanTerms(holder)
		f.Evidence[len(f.Evidence)-1] = report.Cite(section, rules[b.Rule].demands)
		f.Advice = []report.Statement{report.Say(advice, completion)}
		return true
	}
}

func loanTerms(holder *trace.Signature) (section string, completion report.Statement) {
	info := holder.Func.Info()
	completion = report.Say("the wait or successful test for the %s", holder.Func)
	switch {
	case info.Class == calls.OneSided && info.Has(calls.Nonblocking):
		return "Request-based RMA Communication Operations", completion
	case info.Class == calls.OneSided:
		return "Communication Calls", report.Say("the flush, unlock, fence or MPI_Win_complete that ends the %s", holder.Func)
	case slices.Contains(info.Params, "file"):
		return "Data Access Routines", completion
	case info.Class == calls.Collective:
		return "Nonblocking Collective Operations", completion
	case info.Class == calls.Other:
		return "Partitioned Point-to-Point Communication", completion
	}
	return "Communication Initiation", completion
}

// skippedBuffers is a note that counts what --check could not see. It cites no rule.
func skippedBuffers(name, reason, advice string) rule {
	return rule{
		name: name, kind: report.BufferRace, severity: report.Note, advice: advice,
		says: func(breach) report.Statement { return report.Text("was not checked") },
		adjust: func(b breach, f *report.Finding) bool {
			f.Summary = report.Say("%s on %s %s not checked in full.", report.Count(b.Count, "buffer"), report.Ranks(f.Culprits), words.Agree(b.Count, "was", "were"))
			f.Evidence = []report.Statement{report.Text(reason), report.Say("the first was that of %s", b.m.CallAt(b.Call))}
			return true
		},
	}
}
