package death

import (
	"regexp"
	"slices"
	"strings"

	"mpitrace/analyze/frames"
	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/report"
	"mpitrace/trace"
)

// libraryAbort explains the end of a rank that told that the MPI library was ending the job.
func libraryAbort(m *model.Model, r *trace.Rank, f *report.Finding) bool {
	if !model.LibraryAborted(r) {
		return false
	}
	said, call := model.LibraryErrorOf(r), model.FailedCall(r)
	reason, advice := reasonOf(m, r, said, call)
	if reason.IsZero() {
		reason = report.Say("it reported \"%s\"", report.Text(said.String()))
	} else {
		f.Evidence = append([]report.Statement{report.Say("the library reported \"%s\"", report.Text(said.String()))}, f.Evidence...)
	}
	f.Death, f.Advice = report.DeathByLibraryAbort, []report.Statement{advice}
	f.Summary = report.Say("the library ended %s%s: %s.", report.Ranks(m.FirstEnded), placeOfError(m, r, said, call, f), reason)
	return true
}

// placeOfError makes the failed call that of the finding, and reads " in MPI_Send at main (app.c:9)".
func placeOfError(m *model.Model, r *trace.Rank, said model.LibraryError, call *trace.Signature, f *report.Finding) report.Statement {
	if call != nil {
		detect.SetSignature(m, f, call)
		return report.Say(" in %s", m.CallAt(call))
	}
	f.Call, f.Bytes, f.Site, f.UserSite = said.Function, 0, "", ""
	var place report.Statement
	if said.Function != "" {
		place = report.Say(" in %s", report.Text(said.Function))
	}
	if callers := callersOfMPI(m, r.End.Task); callers.Lead() != nil {
		f.Site = callers[0].String()
		detect.SetUserSite(f, callers)
		place = report.Say("%s at %s", place, callers.Lead().Value())
	}
	return place
}

// callersOfMPI returns the frames of a thread from the caller of MPI outwards.
func callersOfMPI(m *model.Model, task *trace.Task) frames.Stack {
	if task == nil {
		return nil
	}
	stack := m.Frames.OfStack(task.Stack)
	for i, frame := range slices.Backward(stack) {
		if frame.Owner == frames.MPI {
			return stack[i+1:]
		}
	}
	return nil
}

// invalidArguments has the libraries' words for each argument that they reject, and its remedy.
var invalidArguments = []struct {
	words    *regexp.Regexp
	argument model.Argument
	advice   string
}{
	{regexp.MustCompile(`invalid (rank|root)`), model.PeerArgument, "Check how that rank is computed. For a neighbour that doesn't exist, pass MPI_PROC_NULL."},
	{regexp.MustCompile(`invalid communicator`), model.CommArgument,
		"Check where that communicator is made and freed. A rank that a split leaves out gets MPI_COMM_NULL, and must skip the call."},
	{regexp.MustCompile(`invalid count`), model.CountArgument, "Check how the count is computed. Above 2,147,483,647, split the message or use a larger datatype."},
	{regexp.MustCompile(`invalid datatype`), model.TypeArgument, "Call MPI_Type_commit before a datatype's first use, and MPI_Type_free after its last."},
	{regexp.MustCompile(`invalid buffer`), model.NoArgument,
		"Check that the call's buffers are allocated and distinct. To send and receive in one buffer, pass MPI_IN_PLACE."},
	{regexp.MustCompile(`invalid (mpi_)?request`), model.NoArgument, "Set each request before it is waited for: unused ones to MPI_REQUEST_NULL."},
	{regexp.MustCompile(`invalid`), model.NoArgument, "Correct that argument of the call."},
}

// reasonOf says more than the library did, where the trace bears that out. Otherwise the reason is zero.
func reasonOf(m *model.Model, r *trace.Rank, said model.LibraryError, call *trace.Signature) (reason, advice report.Statement) {
	fatal, words := r.End.FatalError, strings.ToLower(said.String())
	switch {
	case r.Finalized:
		return report.Text("it was called after MPI_Finalize"), report.Text("Move that call before MPI_Finalize. Destructors and exit handlers run after it.")
	case strings.Contains(words, "invalid tag"):
		return wrongTag(call, fatal.TagLimit), report.Text("Keep tags from 0 to MPI_TAG_UB, as by a remainder. Only 32,767 is sure with every library and network.")
	case strings.Contains(words, "truncated"):
		return m.Truncation(r), report.Text("Make the receive's count and datatype as large as the send's, or ask MPI_Probe and MPI_Get_count for the size.")
	case said.OutOfCommunicators():
		return report.Text("it has run out of communicators"),
			report.Text("Free each communicator, window and file when done with it (MPI_Comm_free, MPI_Win_free, MPI_File_close), or make it once and reuse it.")
	}
	for _, invalid := range invalidArguments {
		if invalid.words.MatchString(strings.ToLower(said.Class)) {
			return m.WrongAs(call, invalid.argument), report.Text(invalid.advice)
		}
	}
	switch {
	case fatal.FileLimit > 0:
		return report.Say("the rank had reached its limit of %s", report.Count(fatal.FileLimit, "open file")),
			report.Text("Close each file when done with it (MPI_File_close, close). If the job needs them all at once, raise ulimit -n where the ranks start.")
	case strings.HasPrefix(said.Function, "MPI_File_") || call != nil && strings.HasPrefix(call.Func.String(), "MPI_File_"):
		return reason, report.Text("Check the file's path, mode and permissions, and the space and quota of its file system, on that rank's host.")
	case said.OfTransport():
		return reason, report.Text("The transport failed. Check first whether a peer or its host had died, and then the network.")
	}
	return reason, report.Text("Remove the cause that the library names. To handle the error in the program, set MPI_ERRORS_RETURN and check the call's result.")
}

func wrongTag(call *trace.Signature, limit int32) report.Statement {
	if call == nil || limit <= 0 {
		return report.Statement{}
	}
	for _, tag := range []int32{call.Tag, call.RecvTag} {
		switch {
		case tag > limit:
			return report.Say("the tag %d is above MPI_TAG_UB, which is %d here", tag, limit)
		case tag < trace.AnyTag:
			return report.Say("the tag is negative (%d), and must lie from 0 to MPI_TAG_UB, which is %d here", tag, limit)
		}
	}
	return report.Statement{}
}
