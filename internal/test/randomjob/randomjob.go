// Package randomjob makes seeded random MPI programs, and runs them by MPI's rules in the slowest and
// plainest way. The analysis is checked against that.
package randomjob

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

// Step is one call of one rank.
type Step struct {
	Func  string
	Rank  int
	Index int // among the rank's calls, in which MPI_Init is 0
	Comm  int // into Program.Comms
	// From, To and Tag are those of the message that it was written for. With AnySource or AnyTag, a
	// receive does not give them.
	From, To, Tag     int
	AnySource, AnyTag bool
	Bytes             int64
	Awaits            []*Step
	Pause             time.Duration // before it
}

// Sends reports whether the step begins a send.
func (s *Step) Sends() bool { return s.Synchronous() || s.Func == "MPI_Send" || s.Func == "MPI_Isend" }

// Synchronous reports whether it is a send that needs its receive. All others are buffered.
func (s *Step) Synchronous() bool { return s.Func == "MPI_Ssend" || s.Func == "MPI_Issend" }

// Receives reports whether the step posts a receive.
func (s *Step) Receives() bool { return s.Func == "MPI_Recv" || s.Func == "MPI_Irecv" }

// Collective reports whether the step is a collective.
func (s *Step) Collective() bool { return s.Func == "MPI_Barrier" }

func (s *Step) nonblocking() bool { return s.Func[len("MPI_")] == 'I' }

func (s *Step) String() string {
	return fmt.Sprintf("rank %d call %d: %s on comm %d, %d to %d, tag %d, any source %t, any tag %t",
		s.Rank, s.Index, s.Func, s.Comm, s.From, s.To, s.Tag, s.AnySource, s.AnyTag)
}

// Program is the calls of all ranks after MPI_Init.
type Program struct {
	Comms [][]int // the first is MPI_COMM_WORLD
	Ranks [][]*Step

	random *rand.Rand
}

var more = flag.Int("more-seeds", 0, "random programs to try beyond the usual ones")

// Seeds returns the seeds that a test tries: so many, and those that -more-seeds adds.
func Seeds(usual int) []uint64 {
	seeds := make([]uint64, usual+*more)
	for i := range seeds {
		seeds[i] = uint64(i)
	}
	return seeds
}

// New returns a program that runs to its end, whatever the library buffers. Timing decides no match:
// a receive from any source has a tag that only one rank sends.
func New(seed uint64, length int, wildcards bool) *Program {
	random := rand.New(rand.NewPCG(seed, 1))
	size := 2 + random.IntN(4)
	p := &Program{Ranks: make([][]*Step, size), random: random}
	p.Comms = [][]int{slices.Sorted(slices.Values(random.Perm(size))), random.Perm(size)[:2+random.IntN(size-1)]}
	pending := make([][]*Step, size)
	add := func(rank int, s Step) {
		s.Rank, s.Pause = rank, time.Duration(random.IntN(100_000))
		if p.Ranks[rank] = append(p.Ranks[rank], &s); s.nonblocking() {
			pending[rank] = append(pending[rank], &s)
		}
	}
	await := func(rank, n int) {
		if requests := pending[rank]; n > 0 {
			random.Shuffle(len(requests), func(i, j int) { requests[i], requests[j] = requests[j], requests[i] })
			add(rank, Step{Func: "MPI_Waitall", Awaits: slices.Clone(requests[:n])})
			pending[rank] = requests[n:]
		}
	}
	pick := func(names ...string) string { return names[random.IntN(len(names))] }
	for i := range length {
		comm := random.IntN(4) / 3
		members := p.Comms[comm]
		pair := random.Perm(len(members))
		from, to := members[pair[0]], members[pair[1]]
		switch random.IntN(10) {
		case 0:
			for _, rank := range members {
				add(rank, Step{Func: "MPI_Barrier", Comm: comm})
			}
		case 1, 2:
			await(from, random.IntN(len(pending[from])+1))
		default:
			s := Step{Comm: comm, From: from, To: to, Tag: random.IntN(2), Bytes: int64(1 + i)}
			anySource := wildcards && random.IntN(4) == 0
			if anySource {
				s.Tag = 2 + from
			}
			s.Func = pick("MPI_Send", "MPI_Ssend", "MPI_Isend", "MPI_Issend")
			add(from, s)
			s.Func, s.AnySource, s.AnyTag = pick("MPI_Recv", "MPI_Irecv"), anySource, wildcards && !anySource && random.IntN(3) == 0
			add(to, s)
		}
	}
	for rank := range size {
		await(rank, len(pending[rank]))
	}
	return p.numbered()
}

// Break makes the mistakes that programmers make: a call is left out, or comes too early, or a rank
// computes for ever.
func (p *Program) Break() *Program {
	for range 1 + p.random.IntN(5) {
		rank := p.random.IntN(len(p.Ranks))
		steps := p.Ranks[rank]
		if len(steps) == 0 {
			continue
		}
		i := p.random.IntN(len(steps))
		switch s, mistake := steps[i], p.random.IntN(6); {
		case mistake == 0:
			p.Ranks[rank] = steps[:i]
		case mistake < 3 && !s.nonblocking():
			p.Ranks[rank] = slices.Delete(steps, i, i+1)
		case s.Awaits == nil:
			p.Ranks[rank] = slices.Insert(slices.Delete(steps, i, i+1), p.random.IntN(i+1), s)
		}
	}
	return p.numbered()
}

func (p *Program) numbered() *Program {
	for _, steps := range p.Ranks {
		for i, s := range steps {
			s.Index = i + 1
		}
	}
	return p
}

// Story tells the run as far as it came. Each call has a site of its own, whose line is its Index.
func (r *Run) Story() *tracetest.Job {
	job := tracetest.New(len(r.Ranks))
	part := job.Comm("part", r.Comms[1]...)
	for rank := range job.All {
		told := map[*Step]*tracetest.Call{}
		for _, s := range r.Begun(rank.ID) {
			rank.Compute(s.Pause)
			call := tell(rank, s, told).At(fmt.Sprintf("main app.c:%d", s.Index))
			if told[s] = call; s.Comm == 1 {
				call.On(part)
			}
			if s == r.Open(rank.ID) {
				call.Hang()
			}
		}
	}
	return job
}

// room is the size of every receive buffer, and small enough for any library to buffer.
const room = 1 << 10

func tell(rank *tracetest.Rank, s *Step, told map[*Step]*tracetest.Call) *tracetest.Call {
	switch {
	case s.Collective():
		return rank.Barrier()
	case s.Sends():
		return rank.Message(s.Func, s.To, s.Tag, s.Bytes)
	case s.AnySource:
		return rank.Message(s.Func, trace.AnySource, s.Tag, room)
	case s.AnyTag:
		return rank.Message(s.Func, s.From, trace.AnyTag, room)
	case s.Receives():
		return rank.Message(s.Func, s.From, s.Tag, room)
	}
	var requests []*tracetest.Call
	for _, request := range s.Awaits {
		requests = append(requests, told[request])
	}
	return rank.OnRequests(s.Func, requests...)
}
