// Package otf2 writes a job as an archive of the Open Trace Format 2, version 3.0, without its library.
//
// An archive is an anchor NAME.otf2, the definitions NAME.def, and a folder NAME with two files for
// each location. Ranks are written one by one, and the definitions last, so that memory holds only
// what events refer to and one chunk for each thread of a rank.
package otf2

import (
	"fmt"
	"hash/fnv"
	"math"
	"os"
	"path/filepath"
	"strconv"

	"mpitrace/export"
	"mpitrace/export/internal/digest"
	"mpitrace/internal/present/words"
	"mpitrace/internal/version"
)

// Suffix ends the name of the file that a reader is given.
const Suffix = ".otf2"

// mostAbsentRanks bounds the empty files that a small trace can cause by the size that it claims.
const mostAbsentRanks = 1 << 16

type archive struct {
	job  *digest.Job
	base string // the path of its files, less their suffixes

	strings   table[string]
	regions   table[region]
	comms     *communicators
	locations []location
	// first and last bound the times of all events.
	first, last uint64

	read, toRead int64 // events of the history
	losses
}

// losses counts what an archive does not show as it happened.
type losses struct {
	polls, open, gaps, unplaced uint64
}

// Write makes the archive of a name in an empty folder. It returns what the user should be told.
func Write(dir, name string, source export.Source) (notices []string, err error) {
	job, err := digest.New(source)
	if err != nil {
		return nil, err
	}
	absent := job.Job.Size
	for range job.Job.Ranks {
		absent--
	}
	if absent > mostAbsentRanks {
		return nil, fmt.Errorf("OTF2 needs files for every rank, and the trace lacks %s of its job; the limit is %s",
			words.Count(absent, "rank"), words.Number(mostAbsentRanks))
	}
	a := &archive{job: job, base: filepath.Join(dir, name), comms: newCommunicators(job), first: math.MaxUint64, toRead: job.Events()}
	if err := os.Mkdir(a.base, 0o700); err != nil {
		return nil, err
	}
	for rank := range int32(job.Job.Size) {
		if err := a.writeRank(rank); err != nil {
			return nil, err
		}
	}
	definitions, chunkSize, err := a.writeDefinitions()
	if err != nil {
		return nil, err
	}
	return a.notices(), os.WriteFile(a.base+Suffix, a.anchor(definitions, chunkSize), 0o600)
}

func (a *archive) anchor(definitions uint64, definitionChunk int) fields {
	const anchorFormat, traceFormat, posixFiles, uncompressed = 3, 2, 1, 1
	id := fnv.New64a()
	fmt.Fprint(id, a.job.Job.ID, a.job.Wall(0).UnixNano(), a.job.Selection)
	// Scalasca replays messages, which needs both ends of each.
	complete := len(a.job.Ranks) == a.job.Job.Size && !a.job.Timed() && a.open+a.gaps+a.unplaced == 0

	f := fields{chunkHeader, littleEndian}.text("OTF2").u8(anchorFormat).u8(traceFormat).u8(3).u8(0).u8(0)
	f = f.full64(smallestChunk).full64(uint64(definitionChunk)).u8(posixFiles).u8(uncompressed)
	f = f.full64(uint64(len(a.locations))).full64(definitions)
	f = f.text("").text("mpitrace " + version.String()).text(a.job.Verdict()) // machine, creator and description
	f = f.full32(1).text("OTF2::MPI_COMMUNICATION_COMPLETE").text(strconv.FormatBool(complete))
	f = f.full64(max(id.Sum64(), 1)).full32(0).full32(0) // no snapshots and no thumbnails
	return f.u8(endOfFile).u8(endOfBuffer).u8(endOfChunk)
}

func (a *archive) notices() (notices []string) {
	add := func(n uint64, noun, format string) {
		if n > 0 {
			notices = append(notices, fmt.Sprintf(format, words.Count(n, noun)))
		}
	}
	add(a.polls, "failed poll", `the regions named "polling" stand for %s`)
	add(a.open, "call", "%s had not returned; the attribute never_returned marks each")
	add(a.gaps, "gap", "the trace's history has %s; the export marks where")
	add(a.unplaced, "operation", "left out %s with a peer or communicator that is unknown or reaches outside the job; the calls are there")
	return notices
}

// table numbers values from zero in order of first use, as OTF2 wants its definitions.
type table[T comparable] struct {
	ids    map[T]uint32
	values []T
}

func (t *table[T]) id(value T) uint32 {
	id, known := t.ids[value]
	if !known {
		if t.ids == nil {
			t.ids = map[T]uint32{}
		}
		id = uint32(len(t.values))
		t.ids[value], t.values = id, append(t.values, value)
	}
	return id
}
