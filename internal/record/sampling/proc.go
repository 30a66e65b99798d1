package sampling

import "mpitrace/trace"

// lookAtThreads adds what perf's samples lack: time off the CPU and in the kernel, and all the time
// of a thread that has no event.
func (r *rank) lookAtThreads() {
	s := r.sampler
	if s.profile.Method == "" && s.profile.Why != "" {
		s.profile.Method = trace.ByProc
	}
	for _, t := range r.threads {
		if t.helper {
			continue
		}
		now := s.clock.Now() // a round over many ranks takes a while
		for _, spent := range r.accounts.Look(t.tid, &t.account, now, t.event == nil) {
			doing := trace.Doing{State: spent.State, Syscall: spent.Syscall, File: spent.File}
			r.add(t, spent.Stack, trace.Sample{Doing: doing, At: now, Weight: spent.Time})
		}
	}
}
