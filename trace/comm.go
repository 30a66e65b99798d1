package trace

// CommID names a communicator, window or file, and is the same on all of its members.
// Zero means none, or a handle that was null, freed or never seen.
type CommID uint64

// World is MPI_COMM_WORLD. In a program that uses sessions alone it holds all of the job's ranks.
const World CommID = 1

// CommKind says what a Comm stands for. Each has its own order of collectives.
type CommKind string

// The kinds of Comm.
const (
	Communicator         CommKind = "communicator"
	Window               CommKind = "window"
	File                 CommKind = "file"
	PersistentCollective CommKind = "persistent"
)

// Comm describes a communicator, window or file.
type Comm struct {
	ID      CommID   `json:"id"`
	Kind    CommKind `json:"kind"`
	Name    string   `json:"name,omitempty"` // as the program named it; a file's name
	Parent  CommID   `json:"parent,omitempty"`
	Site    SiteID   `json:"site,omitempty"` // where one of its members made it
	Members Members  `json:"members"`
	// Remote is the other group of an intercommunicator. Which group is which depends on the
	// member that reported it.
	Remote Members `json:"remote,omitempty"`
}

// Members lists world ranks in the order of a group. It may hold OutsideJob.
type Members []Stride

// Stride is the Count ranks First, First+Step, and so on.
type Stride struct {
	First int32 `json:"first"`
	Step  int32 `json:"step"`
	Count int32 `json:"count"`
}

// MembersOf packs a list of ranks.
func MembersOf(ranks ...int32) Members {
	var m Members
	for _, rank := range ranks {
		if n := len(m); n > 0 {
			last := &m[n-1]
			if last.Count == 1 {
				last.Step = rank - last.First
			}
			if rank == last.First+last.Step*last.Count {
				last.Count++
				continue
			}
		}
		m = append(m, Stride{First: rank, Count: 1})
	}
	return m
}

// Len returns the number of members.
func (m Members) Len() int {
	n := 0
	for _, s := range m {
		n += int(s.Count)
	}
	return n
}

// At returns the world rank of member i, or InvalidPeer.
func (m Members) At(i int) int32 {
	for _, s := range m {
		if i >= 0 && i < int(s.Count) {
			return s.First + s.Step*int32(i)
		}
		i -= int(s.Count)
	}
	return InvalidPeer
}

// Index returns the place of a world rank among the members, or -1.
func (m Members) Index(rank int32) int {
	before := 0
	for _, s := range m {
		distance := rank - s.First
		if distance == 0 {
			return before
		}
		if s.Step != 0 && distance%s.Step == 0 && distance/s.Step > 0 && distance/s.Step < s.Count {
			return before + int(distance/s.Step)
		}
		before += int(s.Count)
	}
	return -1
}

// All yields the world ranks in order.
func (m Members) All(yield func(rank int32) bool) {
	for _, s := range m {
		for i := range s.Count {
			if !yield(s.First + s.Step*i) {
				return
			}
		}
	}
}
