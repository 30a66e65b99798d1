package trace

import (
	"cmp"
	"path"
	"time"
)

// Rank is the state of one MPI process when its host took a snapshot, or when it ended.
type Rank struct {
	Rank    int32  `json:"rank"`
	PID     int    `json:"pid"`
	Program string `json:"program"`
	// Script is the file or module that Program runs, where that is an interpreter.
	Script string `json:"script,omitempty"`
	Setup  int    `json:"setup"` // index into its host's Setups
	Start  Time   `json:"start"` // its first MPI call
	// Ready is when MPI_Init returned. It is zero before that, and in traces of release 1.
	Ready Time `json:"ready,omitempty"`
	// Threading is "single", "funneled", "serialized" or "multiple"; empty until MPI has started.
	Threading string `json:"threading,omitempty"`
	// Progress is when a call last returned, polls that took nothing aside.
	Progress Time `json:"progress"`
	// Moving says that calls returned while the snapshot was read, so its parts may disagree.
	Moving    bool `json:"moving,omitempty"`
	Finalized bool `json:"finalized,omitempty"` // MPI_Finalize returned, or its last session ended
	End       *End `json:"end,omitempty"`

	Threads  []Thread  `json:"threads,omitempty"`
	Requests []Request `json:"requests,omitempty" cbor:"-"` // begun and not ended, oldest first
	Ledger   Ledger    `json:"ledger" cbor:"-"`
	// FailedCollectives is what the Ledger leaves out of the order of collectives.
	FailedCollectives []FailedCollective `json:"failed_collectives,omitempty"`
	// Handles has those that are not freed, by the site that made them.
	Handles []Handles `json:"handles,omitempty"`
	Process Process   `json:"process"`
	Memory  *Memory   `json:"memory,omitempty"`
	Usage   *Usage    `json:"usage,omitempty"`
	// Checked says that it ran under --check. Breaches are kept with or without that.
	Checked  bool     `json:"checked,omitempty"`
	Breaches []Breach `json:"breaches,omitempty"`
	// Windows has its first windows and its latest.
	Windows []WindowUse `json:"windows,omitempty"`
	// Samples is empty unless its host has a Profile.
	Samples []SampleSum `json:"samples,omitempty"`
	Files   []FileUse   `json:"files,omitempty"` // at which samples found it
}

// Name is what its user calls the rank's program: solve.py, and not python3.
func (r *Rank) Name() string { return path.Base(cmp.Or(r.Script, r.Program)) }

// Thread is a thread that has called MPI. With neither Open nor Polling it is outside MPI.
type Thread struct {
	ID     uint16 `json:"id"`
	TID    int    `json:"tid"`
	Exited bool   `json:"exited,omitempty"`

	Open *Signature `json:"open,omitempty"` // the call that it is in
	// Polling has the polls that have failed since its last other call.
	Polling []Polling `json:"polling,omitempty"`
	// Since is when it entered Open, else began Polling, else left Last.
	Since Time `json:"since"`
	// Awaits has the Request numbers that Open waits for or that Polling tests.
	Awaits []uint32   `json:"awaits,omitempty"`
	Last   *Signature `json:"last,omitempty"` // the last call that returned
}

// Polling is a run of failed polls that has not ended. They are not yet in the Ledger.
type Polling struct {
	Call  *Signature `json:"call"`
	Count uint64     `json:"count"`
	Seen  Time       `json:"seen"` // when Count was last seen to rise
}

// Request is an operation that began and whose end the program has not seen. The library may have
// completed it long ago.
type Request struct {
	Op
	Since Time `json:"since"`
	// Place is the place of a collective in the order of its communicator, from zero.
	Place uint64 `json:"place,omitempty"`
	// Cancelling says that the program has called MPI_Cancel on it.
	Cancelling bool `json:"cancelling,omitempty"`
}

// EndKind says how a rank ended.
type EndKind string

// The ways in which a rank ends.
const (
	Exited  EndKind = "exited"
	Aborted EndKind = "aborted" // it called MPI_Abort
	// LibraryAborted says that the MPI library met a FatalError. How the process then went is not kept.
	LibraryAborted EndKind = "library-aborted"
	Signaled       EndKind = "signaled"
	Vanished       EndKind = "vanished" // it is gone, and how could not be observed
)

// End is how and when a rank ended.
type End struct {
	Kind   EndKind `json:"kind"`
	At     Time    `json:"at"`
	Status int     `json:"status"`           // exit status, or the code given to MPI_Abort
	Signal string  `json:"signal,omitempty"` // such as "SIGSEGV"

	FatalError *FatalError `json:"fatal_error,omitempty"`
	// Abrupt says that it exited without running its exit handlers, as by _exit.
	Abrupt bool `json:"abrupt,omitempty"`
	// Later says that the rank ended after its job was frozen: the rest of its state is from
	// before, and the end is most likely mpitrace's own doing.
	Later bool `json:"later,omitempty"`
	// Task is the thread that took the fatal signal, or called exit or MPI_Abort, with its stack.
	Task *Task `json:"task,omitempty"`
	// Fault is the signal behind the end, also where its handler went on to call exit, abort or
	// MPI_Abort. Task's stack then begins where the signal struck.
	Fault *Fault `json:"fault,omitempty"`
}

// Process is a rank as the operating system last showed it.
type Process struct {
	At        Time          `json:"at"`
	CPUs      string        `json:"cpus,omitempty"` // its binding, such as "0-3,8"
	NUMANodes string        `json:"numa_nodes,omitempty"`
	CPUTime   time.Duration `json:"cpu_time,omitempty"`
	// RunDelay is how long its threads that call MPI were runnable and had no core.
	RunDelay time.Duration `json:"run_delay,omitempty"`
	Stopped  bool          `json:"stopped,omitempty"` // by a signal or a debugger, or frozen
	// Handling is the signal, such as "SIGTERM", in whose handler its main thread was.
	Handling string `json:"handling,omitempty"`
	// FileIO is when it, or a child of it, was last seen to read or write a file's data in bulk.
	FileIO Time `json:"file_io,omitempty"`
	// Tasks has the program's own threads, without those of mpitrace and of the MPI library.
	// They are inspected once the rank has made no progress for a while, and dropped when it does.
	Tasks []Task `json:"tasks,omitempty"`
	// Children are inspected and dropped with Tasks.
	Children []Child `json:"children,omitempty"`
	// Earlier has the Tasks of earlier samples, oldest first, where the host is Attached.
	Earlier []Task `json:"earlier,omitempty"`
}

// Activity is what a thread outside MPI is doing.
type Activity string

// The activities of a thread.
const (
	Computing      Activity = "computing"
	Sleeping       Activity = "sleeping" // in a wait that a timer will end
	Blocked        Activity = "blocked"
	AwaitingThread Activity = "awaiting-thread" // in an untimed wait that only its own process can end
	Suspended      Activity = "suspended"
)

// Task is one thread as the operating system showed it.
type Task struct {
	TID      int      `json:"tid"`
	At       Time     `json:"at"`
	Activity Activity `json:"activity,omitempty"`
	Syscall  string   `json:"syscall,omitempty"` // such as "flock"
	On       string   `json:"on,omitempty"`      // the file, pipe or socket of that system call
	HeldBy   int      `json:"held_by,omitempty"` // the process that holds the file lock that it wants
	Stack    []SiteID `json:"stack,omitempty"`   // innermost first
	// WaitsFor has the children for which it waits, or the processes at the other end of its pipes. It
	// has its own process if no other was found there.
	WaitsFor []int `json:"waits_for,omitempty"`
	// MPIFrames counts the innermost frames that lie inside an MPI call: Stack[MPIFrames] made the call.
	MPIFrames int `json:"mpi_frames,omitempty"`
	// Watched says that the stack's memory was read for a while, and Steady counts the outermost frames that did not change.
	Watched bool `json:"watched,omitempty"`
	Steady  int  `json:"steady,omitempty"`
	// Starved says that it mostly waited for a core meanwhile, so that a passing change may have been missed.
	Starved bool `json:"starved,omitempty"`
	// Exception says that one of C++ or Python is on its way or being handled. RaisedAt is Python's traceback.
	Exception bool     `json:"exception,omitempty"`
	RaisedAt  []SiteID `json:"raised_at,omitempty"`
	// LeftOut counts the frames of a deep stack for which one zero stands in Stack.
	LeftOut int    `json:"left_out,omitempty"`
	NoStack string `json:"no_stack,omitempty"` // why there is none, or why it lacks its outer frames
	// NoPython says why a thread of a Python interpreter has only native frames.
	NoPython string `json:"no_python,omitempty"`
}
