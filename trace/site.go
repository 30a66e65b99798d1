package trace

import (
	"encoding/binary"
	"hash/fnv"
	"path/filepath"
)

// SiteID names a place in the program, and is the same on every host. Zero is an unknown place.
type SiteID uint64

// Site is a place in the program. Function, File and Line are empty where it has no symbols.
type Site struct {
	ID       SiteID `json:"id"`
	Module   string `json:"module"` // path of the executable or library, or of the Python file
	Offset   uint64 `json:"offset"` // the return address as the module's ELF file numbers it
	Function string `json:"function,omitempty"`
	Within   uint64 `json:"within,omitempty"` // bytes from the start of Function, where Line is unknown
	File     string `json:"file,omitempty"`
	Line     int    `json:"line,omitempty"`
	// InlinedInto has the functions that hold Function's code, innermost first, each at its call.
	InlinedInto []SourceLine `json:"inlined_into,omitempty"`
	Python      bool         `json:"python,omitempty"`
	// Unread says that the module's lines are still to be read, or that reading them was cut short.
	Unread bool `json:"unread,omitempty"`
	// Caller is a frame further out that was known when the call was made, such as the Python line
	// above a library. There may be unknown frames between. Its own Caller leads on, and never back.
	Caller SiteID `json:"caller,omitempty"`
}

// SourceLine is a line of a function.
type SourceLine struct {
	Function string `json:"function,omitempty"`
	File     string `json:"file,omitempty"`
	Line     int    `json:"line,omitempty"`
}

// NativeSite returns a return address without its symbols.
func NativeSite(module string, offset uint64) Site {
	return Site{ID: siteID(filepath.Base(module), offset), Module: module, Offset: offset}
}

// PythonSite returns a line of a Python file.
func PythonSite(file, function string, line int) Site {
	// Many packages have a file of one name, such as __init__.py.
	name := filepath.Base(filepath.Dir(file)) + "/" + filepath.Base(file) + "\x00" + function
	return Site{ID: siteID(name, uint64(line)), Module: file, Function: function, File: file, Line: line, Python: true}
}

// CalledFrom returns the site as it is reached from a caller, with an ID of its own.
func (s Site) CalledFrom(caller SiteID) Site {
	s.ID, s.Caller = siteID(string(binary.LittleEndian.AppendUint64(nil, uint64(s.ID))), uint64(caller)), caller
	return s
}

// siteID takes no whole path, since hosts may keep a file in different folders.
func siteID(name string, number uint64) SiteID {
	hash := fnv.New64a()
	hash.Write(binary.LittleEndian.AppendUint64([]byte(name), number))
	return SiteID(max(hash.Sum64(), 1))
}

// LineKey is equal for the sites of one line and caller, as compilers copy the calls that they unroll or inline.
type LineKey struct {
	line   SourceLine
	offset uint64 // in place of an unknown line
	caller SiteID
}

// LineKey may be called on nil.
func (s *Site) LineKey() LineKey {
	switch {
	case s == nil:
		return LineKey{}
	case s.Line == 0:
		return LineKey{SourceLine{s.Function, filepath.Base(s.Module), 0}, s.Offset, s.Caller}
	}
	return LineKey{SourceLine{s.Function, filepath.Base(s.File), s.Line}, 0, s.Caller}
}

// breakCallerCycles sees that every chain of callers ends.
func (j *Job) breakCallerCycles() {
	breakCycles(j.sites, func(s *Site) *SiteID { return &s.Caller })
}
