package trace

import (
	"time"

	"mpitrace/shim/calls"
)

// SampleMethod is how a host's ranks were sampled.
type SampleMethod string

// The methods.
const (
	ByPerf SampleMethod = "perf"
	ByProc SampleMethod = "proc" // which shows no stack of a thread that runs
)

// Profile is what the sums of a host's ranks share.
type Profile struct {
	Method SampleMethod `json:"method,omitempty"` // empty if nothing was sampled
	// Why says why perf events were not used.
	Why      string        `json:"why,omitempty"`
	Interval time.Duration `json:"interval"`       // between the samples of a thread, at the end
	Lost     uint64        `json:"lost,omitempty"` // samples that a full buffer dropped
	Stacks   Stacks        `json:"stacks,omitempty"`
}

// StackID is the place of a stack's innermost node in its Stacks, from 1. Zero is no stack.
type StackID uint32

// StackNode is a frame, and all that called it. A Site of zero stands for frames that were left out.
type StackNode struct {
	Site   SiteID  `json:"site"`
	Caller StackID `json:"caller"` // less than its own ID
}

// Stacks stores stacks as a tree, so that they share their outer frames.
type Stacks []StackNode

// Sites returns a stack, innermost first.
func (s Stacks) Sites(id StackID) (sites []SiteID) {
	for ; id != 0 && len(sites) < maxStack; id = s[id-1].Caller {
		sites = append(sites, s[id-1].Site)
	}
	return sites
}

// CPUState says whether a sampled thread ran.
type CPUState string

// The states of a sampled thread.
const (
	OnCPU     CPUState = ""
	InKernel  CPUState = "kernel"    // on the CPU, in a system call or a fault
	OffCPU    CPUState = "off"       // asleep or blocked
	Preempted CPUState = "preempted" // runnable, without a core
	Stopped   CPUState = "stopped"   // by a signal or a debugger, or frozen
)

// Doing is what a sample found a thread doing, apart from its stack.
type Doing struct {
	// Worker is set for a thread other than the rank's main one.
	Worker bool `json:"worker,omitempty"`
	// In is the MPI function that it was in or polled, and zero outside MPI.
	In calls.Func `json:"in,omitempty"`
	// Site is that of the call that it was in, or else of its last one.
	Site    SiteID   `json:"site,omitempty"`
	State   CPUState `json:"state,omitempty"`
	Syscall string   `json:"syscall,omitempty"`
	File    string   `json:"file,omitempty"` // of Syscall
	// PythonLate says that the thread may have gone on before the Python frames of its stack were read.
	PythonLate bool `json:"python_late,omitempty"`
}

// Works reports whether the time is a function's: outside MPI, and running or blocking the main thread.
func (d Doing) Works() bool {
	return d.In == 0 && (d.State == OnCPU || d.State == InKernel || d.State == OffCPU && !d.Worker)
}

// Sample is one look at one thread.
type Sample struct {
	Doing
	Rank int32 `json:"rank"`
	TID  int   `json:"tid"`
	At   Time  `json:"at"`
	// Weight is the time that it stands for. Off the CPU, that is the time up to At.
	Weight time.Duration `json:"weight"`
	Stack  []SiteID      `json:"stack,omitempty"` // innermost first
}

// Spot is what equal samples share.
type Spot struct {
	Doing
	Stack StackID `json:"stack"`
}

// SampleSum adds up a rank's samples of one Spot, whose Stack is in its host's Profile.
type SampleSum struct {
	Spot
	Time  time.Duration `json:"time"`
	Count uint64        `json:"count"`
}

func (s Stacks) validate() {
	for i := range s {
		if int(s[i].Caller) > i {
			s[i].Caller = 0
		}
	}
}

func (s *Spot) validate(stacks Stacks) {
	s.In = calls.Lookup(s.In.String())
	if int(s.Stack) > len(stacks) {
		s.Stack = 0
	}
}

// maxSampleTime, over two years, keeps sums of many weights from overflowing.
const maxSampleTime = 1 << 56

func validProfile(h *Host) {
	if h.Profile != nil {
		validTime(&h.Profile.Interval)
		h.Profile.Stacks.validate()
	}
	for _, r := range h.Ranks {
		if h.Profile == nil {
			r.Samples = nil
		}
		left := time.Duration(maxSampleTime)
		for i := range r.Samples {
			sum := &r.Samples[i]
			sum.validate(h.Profile.Stacks)
			clamp(&sum.Time, 0, left)
			left -= sum.Time
			sum.Count = min(sum.Count, maxFolded)
		}
	}
}

// inheritedSamples gives the successor of a killed agent the sums that it had saved.
type inheritedSamples struct {
	heir, from *Host
	shift      StackID // from the IDs of the one's stacks to those of their copies
}

func (in *inheritedSamples) add(r *Rank, earlier placedRank) {
	if len(earlier.Samples) == 0 || in.from != nil && in.from != earlier.host {
		return
	}
	shifted := func(id StackID) StackID { return min(id, 1)*in.shift + id }
	if in.from == nil {
		in.from = earlier.host
		if in.heir.Profile == nil {
			in.heir.Profile = &Profile{Method: in.from.Profile.Method, Why: in.from.Profile.Why}
		}
		profile := in.heir.Profile
		in.shift, profile.Lost = StackID(len(profile.Stacks)), profile.Lost+in.from.Profile.Lost
		for _, node := range in.from.Profile.Stacks {
			profile.Stacks = append(profile.Stacks, StackNode{node.Site, shifted(node.Caller)})
		}
	}
	for _, sum := range earlier.Samples {
		sum.Stack = shifted(sum.Stack)
		r.Samples = append(r.Samples, sum)
	}
}
