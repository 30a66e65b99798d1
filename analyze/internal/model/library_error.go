package model

import (
	"regexp"
	"slices"
	"strings"

	"mpitrace/trace"
)

// LibraryError is what the MPI library said as it ended the job, in its own words.
type LibraryError struct {
	Function string // the MPI call, if the message names it
	Class    string // such as "Invalid tag"
	Detail   string // the innermost entry of MPICH's error stack that adds to Class
}

var (
	mpichError   = regexp.MustCompile(`Fatal error in (\w+): (.*?)(?:, error stack:)?(?:\n|$)`)
	mpichEntry   = regexp.MustCompile(`(?m)^\S*\(\d*\)\.*: +(\S.*)$`)
	mpichCall    = regexp.MustCompile(`\bMPIX?_[A-Z][a-z]\w*`)
	mpichAbort   = regexp.MustCompile(`^Abort\(.*?: `)
	openMPIError = regexp.MustCompile(`^(MPI\w*): (.*)$`)
	vagueError   = regexp.MustCompile(`(?i)other|intern|unknown|in.status`)
	lostPeer     = regexp.MustCompile(`(?i)proc_(failed|aborted)|process fail|communication error|connect|socket|endpoint|transport|timed? ?out|unreachable|\b(ofi|ucx)\b`)
)

// LibraryAborted reports whether a rank told that the MPI library was ending the job.
func LibraryAborted(r *trace.Rank) bool { return r.End != nil && r.End.FatalError != nil }

// LibraryErrorOf reads the message of a rank that LibraryAborted. It is zero for any other.
func LibraryErrorOf(r *trace.Rank) LibraryError {
	if !LibraryAborted(r) {
		return LibraryError{}
	}
	message := strings.Join(r.End.FatalError.Message, "\n")
	if match := openMPIError.FindStringSubmatch(message); match != nil {
		return LibraryError{Function: mpichCall.FindString(match[1]), Class: match[2]}
	}
	match := mpichError.FindStringSubmatch(message)
	if match == nil {
		line, _, _ := strings.Cut(mpichAbort.ReplaceAllString(message, ""), "\n")
		return LibraryError{Function: mpichCall.FindString(strings.Replace(line, "internal_", "MPI_", 1)), Class: line}
	}
	name := strings.NewReplacer("internal_", "MPI_", "internalX_", "MPIX_", "PMPI_", "MPI_").Replace(match[1])
	e := LibraryError{Function: mpichCall.FindString(name), Class: match[2]}
	for _, entry := range mpichEntry.FindAllStringSubmatch(message, -1) {
		if text := strings.TrimSpace(entry[1]); text != e.Class && !strings.HasSuffix(text, ") failed") {
			e.Detail = text
		}
	}
	return e
}

func (e LibraryError) String() string {
	switch {
	case e.Detail == "":
		return e.Class
	case strings.HasPrefix(e.Detail, e.Class):
		return e.Detail
	}
	return e.Class + ": " + e.Detail
}

// OfTransport reports whether the error may be no more than the answer to the death of a peer.
func (e LibraryError) OfTransport() bool { return lostPeer.MatchString(e.String()) }

// OutOfCommunicators reports whether the library can make no further communicator.
func (e LibraryError) OutOfCommunicators() bool {
	return strings.Contains(strings.ToLower(e.String()), "too many communicators")
}

// erredByItself reports whether the library ended a rank for an error that no peer's death explains.
func erredByItself(r *trace.Rank) bool { return LibraryAborted(r) && !LibraryErrorOf(r).OfTransport() }

// FailedCall returns the call in which a rank LibraryAborted, or nil if that is not recorded.
func FailedCall(r *trace.Rank) *trace.Signature {
	if i := slices.IndexFunc(r.Threads, func(t trace.Thread) bool { return t.TID == r.End.FatalError.TID && !t.Exited }); i >= 0 {
		return r.Threads[i].Open
	}
	return nil
}
