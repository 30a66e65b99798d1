package frames

import (
	"cmp"
	"slices"

	"mpitrace/analyze/report"
	"mpitrace/shim/calls"
)

// Stack has frames, the innermost first. They are shared, and must not be changed.
type Stack []*Frame

// user returns the index of User, or -1.
func (s Stack) user() int {
	if i := slices.IndexFunc(s, func(f *Frame) bool { return f.Owner == User && f.Line > 0 }); i >= 0 {
		return i
	}
	if i := slices.IndexFunc(s, func(f *Frame) bool { return f.Owner == User && f.Function != "" }); i >= 0 {
		return i
	}
	return slices.IndexFunc(s, func(f *Frame) bool { return f.Owner == User })
}

// User returns the innermost frame of the user's own code, with a line if any has one. It may be nil.
func (s Stack) User() *Frame {
	if i := s.user(); i >= 0 {
		return s[i]
	}
	return nil
}

// Innermost returns nil for an empty stack.
func (s Stack) Innermost() *Frame {
	if len(s) == 0 {
		return nil
	}
	return s[0]
}

// Lead returns the frame by which to name the place. It is nil only for an empty stack.
func (s Stack) Lead() *Frame { return cmp.Or(s.Own(), s.Innermost()) }

// Own returns the user's frame, else the innermost of a library, else nil.
func (s Stack) Own() *Frame {
	user, library := s.User(), slices.IndexFunc(s, func(f *Frame) bool { return f.Owner == Library && f.Function != "" })
	switch {
	case user != nil && (user.Function != "" || user.Line > 0 || library < 0):
		return user
	case library >= 0: // a library's function says more than an offset in the program
		return s[library]
	}
	return nil
}

// Library takes the frames of a call. It names the library that made the call for its own ends, and
// is empty where the user wrote the call, be it through a binding such as mpi4py.
func (s Stack) Library() string {
	for _, f := range s {
		switch {
		case f.Owner == User:
			return ""
		case f.Owner == Library && !isBinding(f):
			return f.Library
		}
	}
	return ""
}

// Entries returns where each library was entered on the way in from the user's frame, the outermost first.
func (s Stack) Entries() (entries []report.Entry) {
	inner, user := s, s.User()
	if user != nil {
		inner = s[:s.user()]
	}
	var names []string
	var named []bool
	for _, f := range slices.Backward(inner) {
		// The user's code comes here only where it lacks lines, as does a library that is linked statically.
		if f.Owner != Library && f.Owner != User || isBinding(f) && f.entry.Function == "" {
			continue
		}
		entry := f.entry
		switch i := slices.Index(names, f.Library); {
		case entry == report.Entry{}:
		case i < 0:
			names, named, entries = append(names, f.Library), append(named, entry.Function != ""), append(entries, entry)
		case !named[i] && entry.Function != "" && i == len(names)-1:
			named[i], entries[i] = true, entry
		}
	}
	return entries
}

// Path leads from the user's frame to an MPI call, or with zero to the innermost library.
func (s Stack) Path(function calls.Func) report.Path {
	path := report.Path{From: s.User().Value(), Via: s.Entries(), Func: function}
	if path.From.Site != nil && path.From.Line > 0 {
		return path
	}
	// Without the user's line, the innermost function is the best clue to what the program does.
	if i := slices.IndexFunc(s, func(f *Frame) bool { return f.Owner == Library || f.Owner == User }); i >= 0 && s[i].Owner == Library && len(path.Via) > 0 {
		if last := s[i].entry.Function; last != "" && last != path.Via[len(path.Via)-1].Function {
			path.Via = append(path.Via, report.Entry{Function: last})
		}
	}
	return path
}

// Call names an MPI call by the user's line, and by the library's function that the user called.
func (s Stack) Call(function calls.Func) report.Call {
	call := report.Call{Func: function, Site: s.Lead().Value()}
	if entries := s.Entries(); s.Library() != "" && s.Lead() == s.User() && len(entries) > 0 {
		call.In = entries[max(slices.IndexFunc(entries, func(e report.Entry) bool { return e.Function != "" }), 0)]
	}
	return call
}

// Undebugged returns the file of the user's whose lack of debug information hides the user's line, or "".
func (s Stack) Undebugged() string {
	i := slices.IndexFunc(s, func(f *Frame) bool { return f.Owner == User })
	if i < 0 || s[i].Line > 0 || s[i].Unread || s.User().Line > 0 && s.User().Module == s[i].Module {
		return ""
	}
	return s[i].Module
}

// Shown leaves out what tells a reader nothing: the runtime's frames at the outer end, the
// interpreter's own, and all but the entry into the runtime or MPI at the inner end.
func (s Stack) Shown() Stack {
	tells := func(f *Frame) bool { return f.Owner != Runtime && f.Owner != MPI || f.Python }
	first := slices.IndexFunc(s, tells)
	if first < 0 {
		return s
	}
	for !tells(s[len(s)-1]) {
		s = s[:len(s)-1]
	}
	shown := slices.Clone(s[max(first-1, 0):])
	if !slices.ContainsFunc(s, func(f *Frame) bool { return f.Python }) {
		return shown
	}
	return slices.DeleteFunc(shown, func(f *Frame) bool { return f.Library == python && !f.Python })
}

// InOutline reports whether a frame is the user's, a cut, or the outermost of a library's that has a name.
func (s Stack) InOutline(i int) bool {
	f := s[i]
	if f.Owner != Library {
		return f.Owner == User || f.Owner == Unknown
	}
	for _, outer := range s[i+1:] {
		if outer.Library != f.Library {
			break
		}
		if outer.Function != "" {
			return false
		}
	}
	return f.Function != ""
}

// Parting finds the innermost function of the user's that all stacks came through by the same calls.
// It returns that function's frame in each stack, or nil unless they took different lines from it.
func Parting(stacks []Stack) []*Frame {
	own := make([]Stack, len(stacks))
	for i, s := range stacks {
		own[i] = slices.DeleteFunc(slices.Clone(s), func(f *Frame) bool { return f.Owner != User && f.Owner != Unknown })
		slices.Reverse(own[i])
	}
	for depth := 0; len(own) > 1; depth++ {
		level := make([]*Frame, len(own))
		for i, s := range own {
			if depth >= len(s) || !s[depth].sameFunction(own[0][depth]) {
				return nil
			}
			level[i] = s[depth]
		}
		if slices.ContainsFunc(level, func(f *Frame) bool { return f.Key() != level[0].Key() }) {
			return level
		}
	}
	return nil
}
