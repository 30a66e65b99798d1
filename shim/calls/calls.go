// Package calls is the table of MPI calls that mpitrace records. The shim's wrappers are generated
// from it, and the analysis takes each call's name and meaning from it.
package calls

// Func identifies an MPI function. The numbers change between releases, so traces store names.
// The zero Func stands for a function that this release does not know.
type Func uint16

// Class says what a call does, and so what it can wait for.
type Class uint8

// The classes of calls.
const (
	Other           Class = iota // may block, on nothing that the trace can name
	Init                         // starts MPI or a session
	Finalize                     // ends MPI or a session
	Abort                        // ends the job
	Send                         // sends one message
	Recv                         // takes one message; a matched probe takes it too
	Sendrecv                     // sends one message and takes another
	Probe                        // looks at a message and leaves it
	MatchedRecv                  // fetches the data of a message that a matched probe took
	Start                        // starts persistent requests
	WaitAll                      // needs all of its requests
	WaitAny                      // needs one of its requests
	Cancel                       // asks to withdraw a request
	RequestFree                  // gives up a request
	Collective                   // has a place in the order of its communicator, window or file
	GroupCollective              // is called by the members of a group alone
	OneSided                     // reads or writes a window
	Lock                         // locks a window on one rank or on all
	Unlock                       // ends a Lock
	Flush                        // completes one-sided calls
	WinPost                      // exposes a window to a group
	WinStart                     // begins access to a group's windows
	WinComplete                  // ends a WinStart
	WinWait                      // ends a WinPost, once the group has completed
	FileIO                       // uses a file without the other ranks
	Bookkeeping                  // wrapped to learn about a handle, and never recorded
)

// Flow says whose arrival a collective needs before it can return. A library may wait for more.
type Flow uint8

// The flows of collectives.
const (
	Loose     Flow = iota // nobody's for certain
	AllToAll              // everyone needs everyone, unless no data is exchanged
	OneToAll              // everyone needs the root
	AllToOne              // the root needs everyone
	Prefix                // everyone needs the ranks before it
	Neighbors             // everyone needs its sources in the topology
)

// Trait is a set of properties of a call.
type Trait uint16

// The traits of calls.
const (
	Nonblocking  Trait = 1 << iota // begins an operation and returns a request
	Persistent                     // returns a request that a Start begins
	Polls                          // returns at once, and may report that nothing is ready
	LargeCount                     // its counts are 64 bits wide
	Synchronous                    // a send that completes only once it is matched
	Buffered                       // a send that completes whether or not it is matched
	SameSize                       // a collective whose members must give equal sizes
	Bridges                        // a collective that also waits for processes outside its communicator
	BlockPerPeer                   // a collective whose count is what it sends to each peer
	Recent                         // newer than MPI 3.0, or removed by it, so a library may lack it
	OnlyEarly                      // goes straight to the library, unless it comes before MPI_Init
)

// Info describes one function.
type Info struct {
	Name   string // such as "MPI_Bcast_c"
	Plain  string // the name without the large-count suffix; collectives match when this does
	Class  Class
	Flow   Flow
	Traits Trait
	Params []string // the role of each parameter, as explained in table.go
}

// Has reports whether the call has any of the traits.
func (i *Info) Has(traits Trait) bool { return i.Traits&traits != 0 }

var (
	infos  = expand(table)
	byName = indexByName()
)

func indexByName() map[string]Func {
	index := make(map[string]Func, len(infos))
	for f := range infos {
		index[infos[f].Name] = Func(f)
	}
	return index
}

// All returns every known function.
func All() []Func {
	all := make([]Func, len(infos)-1)
	for i := range all {
		all[i] = Func(i + 1)
	}
	return all
}

// Lookup returns the function of that name, or the zero Func.
func Lookup(name string) Func { return byName[name] }

// Info describes f. The result is shared and must not be changed.
func (f Func) Info() *Info {
	if int(f) >= len(infos) {
		f = 0
	}
	return &infos[f]
}

func (f Func) String() string { return f.Info().Name }

// MarshalText returns the function's name.
func (f Func) MarshalText() ([]byte, error) { return []byte(f.String()), nil }

// UnmarshalText accepts any name, so that a call added by a later release does not spoil a trace.
func (f *Func) UnmarshalText(name []byte) error {
	*f = byName[string(name)]
	return nil
}
