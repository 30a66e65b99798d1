package otf2

import (
	"fmt"

	"mpitrace/export/internal/digest"
)

// The kinds of definitions.
const (
	defClock         = 5
	defParadigm      = 6
	defString        = 10
	defAttribute     = 11
	defTreeNode      = 12
	defLocationGroup = 13
	defLocation      = 14
	defRegion        = 15
	defGroup         = 18
	defComm          = 22
	defTreeDomain    = 27
	defInterComm     = 43
)

// The paradigms, which say whose code a region is.
const (
	paradigmUser        = 1
	paradigmMPI         = 4
	paradigmMeasurement = 6
)

// The types of attributes.
const (
	typeUint64 = 4
	typeString = 11
)

// The attributes of events.
const (
	attrBytes = iota
	attrFailedPolls
	attrErrorCode
	attrNeverReturned
	attrEnding
)

var attributes = [...]struct {
	name, about string
	kind        uint8
}{
	attrBytes:         {"bytes", "Bytes of a one-sided call, a file call or a neighbourhood collective", typeUint64},
	attrFailedPolls:   {"failed_polls", "Calls that found nothing", typeUint64},
	attrErrorCode:     {"error_code", "The MPI library rejected the call", typeUint64},
	attrNeverReturned: {"never_returned", "The call had not returned at its Leave, and had these arguments", typeString},
	attrEnding:        {"ending", "How the rank ended", typeString},
}

// location is a thread. That of thread 0 has its rank as its id, and stands for it in communicators.
type location struct {
	rank   int32
	thread uint16
	events uint64
}

func (l location) id() uint64 { return uint64(l.thread)<<32 | uint64(l.rank) }

// writeDefinitions returns how many it wrote, and the size of their chunks.
func (a *archive) writeDefinitions() (count uint64, chunkSize int, err error) {
	// A first pass finds the strings, which must come before their use, and the longest record.
	const overhead = headerSize + 10 + trailerSize
	chunkSize = smallestChunk
	a.definitions(func(_ uint8, body fields) {
		for len(body)+overhead > chunkSize && chunkSize < largestChunk {
			chunkSize *= 2
		}
	})
	file := newChunkedFile(a.base+".def", chunkSize)
	define := func(kind uint8, body fields) {
		file.define(fields{}.record(kind, body))
		count++
	}
	const ticksPerSecond = 1e9
	first := min(a.first, a.last)
	define(defClock, fields{}.u64(ticksPerSecond).u64(first).u64(a.last-first).u64(uint64(max(a.job.Wall(0).UnixNano(), 0))+first))
	for id, s := range a.strings.values {
		define(defString, fields{}.u32(uint32(id)).text(s))
	}
	a.definitions(define)
	return count, chunkSize, file.close()
}

func (a *archive) text(s string) uint32 { return a.strings.id(digest.Text(s)) }

func (a *archive) definitions(define func(kind uint8, body fields)) {
	const processes = 0
	define(defParadigm, fields{paradigmMPI}.u32(a.text("MPI")).u8(processes))
	for id, attribute := range attributes {
		define(defAttribute, fields{}.u32(uint32(id)).u32(a.text(attribute.name)).u8(attribute.kind).u32(a.text(attribute.about)))
	}
	a.defineSystem(define)
	for id, r := range a.regions.values {
		name, file := a.text(r.name), uint32(undefined)
		if r.file != "" {
			file = a.text(r.file)
		}
		// The zeros are the type, which the role replaced in OTF2 1.1, and the flags.
		define(defRegion, fields{}.u32(uint32(id)).u32(name).u32(a.text(r.about)).u8(0).
			u32(file).u32(r.line).u32(r.line).u32(name).u8(r.role).u8(r.paradigm).u32(0))
	}
	a.defineCommunicators(define)
}

// defineSystem defines a machine of hosts, with a process for each rank and a location for each thread.
func (a *archive) defineSystem(define func(kind uint8, body fields)) {
	const machine, sharedMemory, process, cpuThread = 0, 1, 1, 1
	var hosts table[string]
	nodes := make([]uint32, a.job.Job.Size)
	for rank := range nodes {
		nodes[rank] = 1 + hosts.id(a.job.HostName(int32(rank)))
	}
	define(defTreeNode, fields{}.u32(0).u32(a.text("job "+a.job.Job.ID)).u32(a.text("machine")).u32(undefined))
	define(defTreeDomain, fields{}.u32(0).u8(machine))
	for i, name := range hosts.values {
		node := uint32(i + 1)
		if name == "" {
			define(defTreeNode, fields{}.u32(node).u32(a.text("not in the trace")).u32(a.text("node")).u32(0))
			continue
		}
		define(defTreeNode, fields{}.u32(node).u32(a.text(name)).u32(a.text("node")).u32(0))
		define(defTreeDomain, fields{}.u32(node).u8(sharedMemory))
	}
	for rank, node := range nodes {
		define(defLocationGroup, fields{}.u32(uint32(rank)).u32(a.text(fmt.Sprint("MPI Rank ", rank))).u8(process).u32(node).u32(undefined))
	}
	for _, l := range a.locations {
		define(defLocation, fields{}.u64(l.id()).u32(a.text(fmt.Sprint("thread ", l.thread))).u8(cpuThread).u64(l.events).u32(uint32(l.rank)))
	}
}
