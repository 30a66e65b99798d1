// Package shm describes the memory that a rank shares with its agent, and how the two meet.
// layout.h explains the structures.
package shm

//go:generate sh -c "go tool cgo -godefs -objdir \"${TMPDIR:-/tmp}/mpitrace-godefs.$DOLLAR$DOLLAR\" layout_source.go | sed 2d | gofmt >layout.go; rm -rf \"${TMPDIR:-/tmp}/mpitrace-godefs.$DOLLAR$DOLLAR\""

import (
	"errors"
	"slices"
	"strconv"
	"strings"
)

// Hello is what a rank knows of itself before MPI starts. Its fields lie at HelloAt in this order,
// each text ended by a zero byte, and the list by an empty text.
type Hello struct {
	PID                int
	Program, ABI, Path string
	VersionText        string   // of MPI_Get_library_version
	Environment        []string // has secrets, so only package fingerprint's choice may be saved
}

// ParseHello reads the memory from HelloAt on.
func ParseHello(data []byte) (Hello, error) {
	const fixed = 5
	texts := strings.Split(strings.TrimRight(string(data), "\x00")+"\x00\x00\x00\x00\x00", "\x00")
	pid, err := strconv.Atoi(texts[0])
	if err != nil {
		return Hello{}, errors.New("a rank's shared memory is damaged")
	}
	environment := texts[fixed : fixed+slices.Index(texts[fixed:], "")]
	return Hello{pid, texts[1], texts[2], texts[3], texts[4], environment}, nil
}

// An agent is started as "mpitrace agent MODE", with a socket as descriptor 3.
const (
	// Listen gives it a listening socket. A rank connects, and sends one byte with its memory's
	// descriptor attached. It begins at the socket of its recording and host, since it doesn't know
	// its job, and is referred to the socket of that.
	Listen = "listen"
	// Adopt gives it a connection to one rank whose agent is gone, and that rank's memory as
	// descriptor 4.
	Adopt = "adopt"
	// Configure gives it a connection that a rank in site mode has made. It answers with one message,
	// the rank's config.Recording, or with none if the rank is not to be recorded, and ends.
	Configure = "configure"
)

// The agent answers a rank with one of these, or with the reason why it can't record.
const (
	Referral = "socket %s\n" // with the address of the job's socket
	Welcome  = "agent %d\n"  // with the pid that the rank is to name as its tracer
)

// MemoryName is how /proc shows the shared memory.
const MemoryName = "/memfd:mpitrace"

// ThreadRegion returns where a thread's structure lies, and the length of the ring that follows it.
func ThreadRegion(id int) (offset int64, ringWords int) {
	if id == 0 {
		return ThreadsAt, FirstRingWords
	}
	return ThreadsAt + 8*FirstRingWords + int64(id)*(ThreadSize+8*OtherRingWords) - 8*OtherRingWords, OtherRingWords
}
