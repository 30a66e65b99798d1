// Package frames turns the sites of a trace into frames, and tells the user's from those of libraries.
package frames

import (
	"slices"
	"strings"
	"sync"

	"mpitrace/analyze/report"
	"mpitrace/internal/present/words"
	"mpitrace/trace"
)

// Owner says whose code a frame is.
type Owner uint8

// The owners.
const (
	Unknown Owner = iota // the frame stands for those cut from a deep stack, or the trace lacks it
	User
	Library // such as PETSc or h5py
	Runtime // of the system or the language: libc, the C++ library, Python and its standard library
	MPI     // the MPI library, what it runs on, and the shim
)

// Frame is one function at one line. An inlined function has a frame of its own.
type Frame struct {
	trace.Site
	Owner Owner
	// Library is the name to show for code that is not the user's, such as "PETSc" or "libfoo".
	Library string

	text  string
	entry report.Entry
}

// String reads "load_mesh (solver.c:118)".
func (f *Frame) String() string { return f.text }

// Value returns the frame for a statement. It may be called on nil.
func (f *Frame) Value() report.Site {
	if f == nil {
		return report.Site{}
	}
	return report.Site{Site: &f.Site}
}

// Key is equal for the frames of one line. It may be called on nil.
func (f *Frame) Key() trace.LineKey { return f.Value().LineKey() }

func (f *Frame) sameFunction(other *Frame) bool {
	return f.Function == other.Function && f.Function != "" && base(f.Module) == base(other.Module) && base(f.File) == base(other.File)
}

// Index has the frames of one job. It is safe for concurrent use.
type Index struct {
	job    *trace.Job
	owners *owners

	lock   sync.Mutex
	bySite map[trace.SiteID]Stack
}

// New returns the index of a job.
func New(job *trace.Job, rules report.CodeRules) *Index {
	return &Index{job: job, owners: newOwners(job, rules), bySite: map[trace.SiteID]Stack{}}
}

var gap = Stack{{text: words.Site(nil)}}

// at returns the frames at one address.
func (x *Index) at(id trace.SiteID) Stack {
	x.lock.Lock()
	defer x.lock.Unlock()
	if known, ok := x.bySite[id]; ok {
		return known
	}
	site := x.job.Site(id)
	if site == nil {
		return gap
	}
	var frames Stack
	for _, line := range slices.Concat([]trace.SourceLine{{Function: site.Function, File: site.File, Line: site.Line}}, site.InlinedInto) {
		f := &Frame{Site: *site}
		f.Function, f.File, f.Line, f.InlinedInto, f.Caller = line.Function, line.File, line.Line, nil, 0
		f.Owner, f.Library = x.owners.of(&f.Site)
		f.text, f.entry = words.Site(&f.Site), entryOf(f)
		frames = append(frames, f)
	}
	x.bySite[id] = frames
	return frames
}

// OfSite returns what is known of a call without a stack: its site and that site's callers.
func (x *Index) OfSite(id trace.SiteID) (frames Stack) {
	for site := x.job.Site(id); site != nil; site = x.job.Site(site.Caller) {
		frames = append(frames, x.at(site.ID)...)
	}
	return frames
}

// OfStack returns all frames of a stack.
func (x *Index) OfStack(stack []trace.SiteID) Stack {
	frames := make(Stack, 0, len(stack))
	for _, id := range stack {
		frames = append(frames, x.at(id)...)
	}
	return frames
}

// OfCall returns the frames from the caller of MPI outwards, given the stack of the thread that is
// in the call or polls it. The stack may be empty, cut short, or from between two polls.
func (x *Index) OfCall(call *trace.Signature, stack []trace.SiteID) Stack {
	known, all := x.OfSite(call.Site), x.OfStack(stack)
	callers := all.callersOf(call, known)
	if len(callers) == 0 || callers.User() == nil && known.User() != nil {
		return known
	}
	return callers
}

func (s Stack) callersOf(call *trace.Signature, known Stack) Stack {
	if len(known) > 0 && !known[0].Python {
		if i := slices.IndexFunc(s, func(f *Frame) bool { return f.Offset == known[0].Offset && base(f.Module) == base(known[0].Module) }); i >= 0 {
			return s[i:]
		}
	}
	name := call.Func.String()
	for i, f := range slices.Backward(s) {
		if f.Owner == MPI || strings.EqualFold(strings.Trim(f.Function, "Pp_"), strings.TrimRight(name, "p")) {
			return s[i+1:]
		}
	}
	// Between polls, the frames around the function that polls are still those of the call.
	for i, f := range known {
		if j := slices.IndexFunc(s, f.sameFunction); j >= 0 {
			return slices.Concat(known[:i+1], s[j+1:])
		}
	}
	return nil
}

// Site returns the user's line that led to a site, or the site itself where none is known.
func (x *Index) Site(id trace.SiteID) report.Site { return x.OfSite(id).Lead().Value() }
