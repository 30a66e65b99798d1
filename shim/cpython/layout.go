// Package cpython knows how CPython lays out its threads, frames and code objects. The shim reads them
// inside a rank, and the agent from outside.
package cpython

// Layout has the offsets of one minor version, in release builds with the GIL, on amd64 and arm64.
// A field is zero in the versions that its comment leaves out.
type Layout struct {
	Minor int

	// Until 3.12: from _PyRuntime to the first interpreter, and from there to the next and to its first thread.
	RuntimeInterpreters, InterpreterNext, InterpreterThreads uint64
	// From 3.13 these three move between patch releases. _PyRuntime begins with DebugCookie, and then
	// holds the version, whether the build is free-threaded, and the three offsets, each in a word.
	DebugVersion, DebugFreeThreaded                                  uint64
	DebugInterpreters, DebugInterpreterNext, DebugInterpreterThreads uint64

	ThreadNext, ThreadPthread uint64
	ThreadTID                 uint64 // from 3.11
	ThreadFrame               uint64 // the innermost frame, but for 3.11 and 3.12
	// In 3.10 to 3.12, each call of the evaluator keeps a linked record on the C stack.
	ThreadCFrame, CFramePrevious uint64
	CFrameFrame                  uint64 // the innermost frame, in 3.11 and 3.12

	FramePrevious    uint64
	FrameCode        uint64 // a pointer once CodeTagBits are cleared
	FrameLasti       uint64 // until 3.10, an int32: see LastiOffset
	FrameInstruction uint64 // from 3.11, a pointer into the code's instructions
	FrameOwner       uint64 // from 3.11, a byte
	FrameIsEntry     uint64 // in 3.11, a byte that is set in the first frame of a call of the evaluator
	// From 3.12, a frame whose owner is OwnerEntry or more runs no code of the program. It lies on the
	// C stack, and marks a call of the evaluator.
	OwnerEntry uint64

	// From a thread to the record of the exception that it handles, to that, and to its traceback.
	ThreadHandling, HandlingValue, ExceptionTraceback uint64
	FrameObjectFrame                                  uint64 // from 3.11: from the object that a traceback has to the frame itself

	CodeFile, CodeName, CodeLines uint64
	CodeFirstLine                 uint64 // an int32
	CodeInstructions              uint64 // from 3.11

	ASCIIData, CompactData uint64 // where the characters of a string begin
}

// What all versions have in common.
const (
	ObjectType    = 8
	TypeName      = 24
	TypeDealloc   = 48
	BytesSize     = 16
	BytesData     = 32
	UnicodeLength = 16
	UnicodeState  = 32

	TracebackNext  = 16
	TracebackFrame = 24
	TracebackLasti = 32 // an int32, in bytes

	CodeTagBits = 3
	DebugCookie = "xdebugpy"
)

// Layouts has every known version, oldest first.
var Layouts = []Layout{
	{
		Minor:               9,
		RuntimeInterpreters: 32, InterpreterNext: 0, InterpreterThreads: 8,
		ThreadFrame: 24, ThreadNext: 8, ThreadPthread: 176,
		FramePrevious: 24, FrameCode: 32, FrameLasti: 104,
		ThreadHandling: 144, HandlingValue: 8, ExceptionTraceback: 32,
		CodeFile: 104, CodeName: 112, CodeFirstLine: 40, CodeLines: 120,
		ASCIIData: 48, CompactData: 72,
	},
	{
		Minor:               10,
		RuntimeInterpreters: 32, InterpreterNext: 0, InterpreterThreads: 8,
		ThreadFrame: 24, ThreadCFrame: 48, CFramePrevious: 8, ThreadNext: 8, ThreadPthread: 176,
		FramePrevious: 24, FrameCode: 32, FrameLasti: 96,
		ThreadHandling: 144, HandlingValue: 8, ExceptionTraceback: 32,
		CodeFile: 104, CodeName: 112, CodeFirstLine: 40, CodeLines: 120,
		ASCIIData: 48, CompactData: 72,
	},
	{
		Minor:               11,
		RuntimeInterpreters: 40, InterpreterNext: 0, InterpreterThreads: 16,
		ThreadCFrame: 56, CFrameFrame: 8, CFramePrevious: 16, ThreadNext: 8, ThreadPthread: 152, ThreadTID: 160,
		FramePrevious: 48, FrameOwner: 69, FrameCode: 32, FrameInstruction: 56, FrameIsEntry: 68,
		ThreadHandling: 120, ExceptionTraceback: 40, FrameObjectFrame: 24,
		CodeFile: 112, CodeName: 120, CodeFirstLine: 72, CodeLines: 136, CodeInstructions: 184,
		ASCIIData: 48, CompactData: 72,
	},
	{
		Minor:               12,
		RuntimeInterpreters: 40, InterpreterNext: 0, InterpreterThreads: 72,
		ThreadCFrame: 56, CFrameFrame: 0, CFramePrevious: 8, ThreadNext: 8, ThreadPthread: 136, ThreadTID: 144,
		FramePrevious: 8, FrameOwner: 70, FrameCode: 0, FrameInstruction: 56, OwnerEntry: 3,
		ThreadHandling: 104, ExceptionTraceback: 40, FrameObjectFrame: 24,
		CodeFile: 112, CodeName: 120, CodeFirstLine: 68, CodeLines: 136, CodeInstructions: 192,
		ASCIIData: 40, CompactData: 56,
	},
	{
		Minor:        13,
		DebugVersion: 8, DebugFreeThreaded: 16, DebugInterpreters: 40, DebugInterpreterNext: 64, DebugInterpreterThreads: 72,
		ThreadFrame: 72, ThreadNext: 8, ThreadPthread: 152, ThreadTID: 160,
		FramePrevious: 8, FrameOwner: 70, FrameCode: 0, FrameInstruction: 56, OwnerEntry: 3,
		ThreadHandling: 120, ExceptionTraceback: 40, FrameObjectFrame: 24,
		CodeFile: 112, CodeName: 120, CodeFirstLine: 68, CodeLines: 136, CodeInstructions: 200,
		ASCIIData: 40, CompactData: 56,
	},
	{
		Minor:        14,
		DebugVersion: 8, DebugFreeThreaded: 16, DebugInterpreters: 40, DebugInterpreterNext: 64, DebugInterpreterThreads: 72,
		ThreadFrame: 72, ThreadNext: 8, ThreadPthread: 152, ThreadTID: 160,
		FramePrevious: 8, FrameOwner: 74, FrameCode: 0, FrameInstruction: 56, OwnerEntry: 3,
		ThreadHandling: 120, ExceptionTraceback: 40, FrameObjectFrame: 24,
		CodeFile: 112, CodeName: 120, CodeFirstLine: 68, CodeLines: 136, CodeInstructions: 208,
		ASCIIData: 40, CompactData: 56,
	},
}

// LayoutOf returns the layout of Python 3.minor, or nil.
func LayoutOf(minor int) *Layout {
	for i := range Layouts {
		if Layouts[i].Minor == minor {
			return &Layouts[i]
		}
	}
	return nil
}

// LastiOffset turns a frame's FrameLasti into bytes. 3.10 counts instructions.
func (l *Layout) LastiOffset(lasti int32) int {
	if l.Minor == 10 {
		return 2 * int(lasti)
	}
	return int(lasti)
}
