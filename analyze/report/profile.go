package report

import "strings"

// Efficiency has the figures of the POP model, from 0 to 1. Useful time is that outside MPI.
type Efficiency struct {
	Parallel      float64 `json:"parallel"`      // the product of the other two
	LoadBalance   float64 `json:"load_balance"`  // the mean useful time over the greatest
	Communication float64 `json:"communication"` // the greatest useful time over the run's
	// Seconds is the run's: the longest rank's time between start-up and shutdown.
	Seconds float64 `json:"-"`
}

// Time splits the time of the ranks' main threads, in seconds summed over them. It covers the
// whole run, and leaves out MPI_Init, what follows MPI_Finalize, and time suspended.
type Time struct {
	Seconds float64 `json:"seconds"` // the sum of the next six
	MPI     float64 `json:"mpi"`
	// Compute is the rest. It holds the next four unless Sampled.
	Compute   float64 `json:"compute"`
	Polling   float64 `json:"polling"` // in polls that failed
	IO        float64 `json:"io"`      // in system calls on files, outside MPI
	Blocked   float64 `json:"blocked"` // otherwise off the CPU
	Preempted float64 `json:"preempted"`

	MPIIO   float64 `json:"mpi_io"` // the part of MPI in calls on files
	Sampled bool    `json:"sampled"`
}

// PeakMemory has the peaks of the ranks' own memory, in bytes.
type PeakMemory struct {
	Rank  int32 `json:"rank"` // whose peak is greatest
	Bytes int64 `json:"bytes"`
	Sum   int64 `json:"sum"`
}

// FunctionTime is the time outside MPI in which a function was the innermost, over all threads.
type FunctionTime struct {
	Function string `json:"function"`
	// Library is empty for the user's own code.
	Library string `json:"library,omitempty"`
	// Site is the user's line that has most of the time, in the function or above it. Without one it
	// is the function's own.
	Site    string  `json:"site"`
	Seconds float64 `json:"seconds"`
	OffCPU  float64 `json:"off_cpu_seconds"` // a part of Seconds
	Samples uint64  `json:"samples"`
}

// Below begins the name of code that has no symbol, and is known by its caller: "[below MatMult]".
const Below = "[below "

// Name reads "smooth", or "dgemm_ in OpenBLAS". It names no library twice.
func (f FunctionTime) Name() string {
	if strings.HasPrefix(f.Function, f.Library) || strings.HasPrefix(f.Function, "[") && !strings.HasPrefix(f.Function, Below) {
		return f.Function
	}
	return f.Function + " in " + f.Library
}

// LibraryCall is the time in MPI of the calls that a library made for one line of the user's.
type LibraryCall struct {
	UserSite string  `json:"user_site"`
	Via      string  `json:"via"`  // as in "PETSc KSPSolve"
	Call     string  `json:"call"` // that has most of the time
	Seconds  float64 `json:"seconds"`
}

// Sampling says what the profile rests on.
type Sampling struct {
	Method   string  `json:"method"` // "perf", "proc", "mixed" or "none"
	Interval float64 `json:"interval_seconds"`
	// Samples and Seconds are those outside MPI, of which the profile lists the costliest.
	Samples uint64  `json:"samples"`
	Seconds float64 `json:"seconds"`
	Lost    uint64  `json:"lost"`
	// Few says that there are too few samples to rank functions by.
	Few bool `json:"few"`
	// Lacks says what the profile is missing, and why.
	Lacks []string `json:"lacks"`
}
