// Package shm describes the memory that a rank shares with its agent, and how the two meet.
// layout.h explains the structures.
package shm

//go:generate sh -c "go tool cgo -godefs -objdir \"${TMPDIR:-/tmp}/mpitrace-godefs.$DOLLAR$DOLLAR\" layout_source.go | sed 2d | gofmt >layout.go; rm -rf \"${TMPDIR:-/tmp}/mpitrace-godefs.$DOLLAR$DOLLAR\""

// Hello is what a rank knows of itself before MPI starts. It lies at HelloAt as JSON, ended by a
// zero byte.
type Hello struct {
	PID     int
	Program string
	Job     string
	// Rank and Size are the launcher's word, until the header has the library's.
	Rank, Size int

	Library, Version, ABI, Path string
	Settings                    map[string]string
}

// An agent is started as "mpitrace agent MODE", with a socket as descriptor 3.
const (
	// Listen gives it the listening socket of its job and host. A rank connects, and sends one
	// byte with its memory's descriptor attached.
	Listen = "listen"
	// Adopt gives it a connection to one rank whose agent is gone, and that rank's memory as
	// descriptor 4.
	Adopt = "adopt"
)

// The agent answers Attach with Welcome, or with the reason why it can't record.
const (
	Attach  = 'a'
	Welcome = "agent %d\n" // with its pid
)

// GoThreadName is the name of the threads that the Go runtime leaves in a rank.
const GoThreadName = "mpitrace-go"

// ThreadRegion returns where a thread's structure lies, and the length of the ring that follows it.
func ThreadRegion(id int) (offset int64, ringWords int) {
	if id == 0 {
		return ThreadsAt, FirstRingWords
	}
	return ThreadsAt + 8*FirstRingWords + int64(id)*(ThreadSize+8*OtherRingWords) - 8*OtherRingWords, OtherRingWords
}
