package randomjob

import "slices"

// Run is a program that has gone as far as it can.
type Run struct {
	*Program
	// Partner has the receive of each matched send, and the reverse.
	Partner map[*Step]*Step

	returned []int // by rank
}

// Run lets calls return until none can.
func (p *Program) Run() *Run {
	r := &Run{Program: p, returned: make([]int, len(p.Ranks))}
	for moved := true; moved; {
		r.match()
		moved = false
		for rank := range p.Ranks {
			if r.Open(rank) != nil && len(r.Needs(rank)) == 0 {
				r.returned[rank]++
				moved = true
				break
			}
		}
	}
	return r
}

// Begun returns the calls that a rank has entered.
func (r *Run) Begun(rank int) []*Step {
	return r.Ranks[rank][:min(r.returned[rank]+1, len(r.Ranks[rank]))]
}

// Open returns the call that a rank is in, or nil.
func (r *Run) Open(rank int) *Step {
	if r.returned[rank] == len(r.Ranks[rank]) {
		return nil
	}
	return r.Ranks[rank][r.returned[rank]]
}

// Pending returns a rank's sends and receives whose end it has not seen.
func (r *Run) Pending(rank int) []*Step {
	return slices.DeleteFunc(slices.Clone(r.Begun(rank)), func(s *Step) bool {
		awaited := slices.ContainsFunc(r.Ranks[rank][:r.returned[rank]], func(wait *Step) bool { return slices.Contains(wait.Awaits, s) })
		return !s.Sends() && !s.Receives() || s != r.Open(rank) && (!s.nonblocking() || awaited)
	})
}

// match gives each receive, in the order of posting, the first message that fits and is not taken.
func (r *Run) match() {
	r.Partner = map[*Step]*Step{}
	for rank := range r.Ranks {
		for _, receive := range r.Begun(rank) {
			if !receive.Receives() {
				continue
			}
			for _, send := range r.Begun(receive.From) {
				if send.Sends() && send.To == rank && send.Comm == receive.Comm && (receive.AnyTag || send.Tag == receive.Tag) && r.Partner[send] == nil {
					r.Partner[send], r.Partner[receive] = receive, send
					break
				}
			}
		}
	}
}

// Collectives returns those that a rank has begun on a communicator.
func (r *Run) Collectives(rank, comm int) []*Step {
	return slices.DeleteFunc(slices.Clone(r.Begun(rank)), func(s *Step) bool { return !s.Collective() || s.Comm != comm })
}

// Needs returns what keeps a rank in its call: it needs one rank of each set to act.
func (r *Run) Needs(rank int) (needs [][]int) {
	open := r.Open(rank)
	if open == nil || open.nonblocking() {
		return nil
	}
	for _, s := range append([]*Step{open}, open.Awaits...) {
		switch {
		case s.Collective():
			for _, member := range r.Comms[s.Comm] {
				if len(r.Collectives(member, s.Comm)) < len(r.Collectives(rank, s.Comm)) {
					needs = append(needs, []int{member})
				}
			}
		case r.Partner[s] != nil:
		case s.Synchronous():
			needs = append(needs, []int{s.To})
		case s.AnySource:
			needs = append(needs, r.Comms[s.Comm])
		case s.Receives():
			needs = append(needs, []int{s.From})
		}
	}
	return needs
}

// Deadlocked tells by rank which can never go on, whatever the ranks outside MPI do next.
func (r *Run) Deadlocked() []bool {
	stuck := slices.Repeat([]bool{true}, len(r.Ranks))
	hopeless := func(anyOf []int) bool {
		return !slices.ContainsFunc(anyOf, func(peer int) bool { return !stuck[peer] })
	}
	for range r.Ranks {
		for rank := range r.Ranks {
			stuck[rank] = slices.ContainsFunc(r.Needs(rank), hopeless)
		}
	}
	return stuck
}
