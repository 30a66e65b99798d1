package otf2

import (
	"fmt"

	"mpitrace/export/internal/digest"
	"mpitrace/trace"
)

// communicators numbers those that events use, each after its parent, and their groups.
type communicators struct {
	job     *digest.Job
	byID    map[trace.CommID]*communicator // nil for one that OTF2 cannot hold
	defined []*communicator
	standIn *communicator

	groupKeys table[string]
	groups    []trace.Members
}

type communicator struct {
	*trace.Comm
	name          string
	ref, parent   uint32
	group, remote uint32
}

func newCommunicators(job *digest.Job) *communicators {
	all := &communicators{job: job, byID: map[trace.CommID]*communicator{}}
	all.find(trace.World)
	return all
}

// find returns nil for a window or a file, and for a communicator that is unknown or has members of another job.
// A persistent collective has an order of its own, so it is a communicator too.
func (all *communicators) find(id trace.CommID) *communicator {
	found, known := all.byID[id]
	if c := all.job.Job.Comm(id); !known && c != nil {
		if (c.Kind == trace.Communicator || c.Kind == trace.PersistentCollective) && all.inJob(c.Members) && all.inJob(c.Remote) {
			found = all.add(c, all.job.CommName(id))
		}
		all.byID[id] = found
	}
	return found
}

// forMessages is find, but a message between two of the job's ranks needs no true communicator.
func (all *communicators) forMessages(id trace.CommID) *communicator {
	if found := all.find(id); found != nil {
		return found
	}
	if all.standIn == nil {
		all.standIn = all.add(&trace.Comm{Members: all.world()}, "other communicators")
	}
	return all.standIn
}

func (all *communicators) world() trace.Members {
	return trace.Members{{Step: 1, Count: int32(all.job.Job.Size)}}
}

func (all *communicators) inJob(members trace.Members) bool {
	for rank := range members.All {
		if rank < 0 || int(rank) >= all.job.Job.Size {
			return false
		}
	}
	return true
}

func (all *communicators) add(c *trace.Comm, name string) *communicator {
	added := &communicator{Comm: c, name: name, parent: undefined, group: all.group(c.Members)}
	// In a parent's place an intercommunicator has its bridge, which a trace does not name.
	if len(c.Remote) > 0 {
		added.remote = all.group(c.Remote)
	} else if parent := all.find(c.Parent); parent != nil {
		added.parent = parent.ref
	}
	added.ref = uint32(len(all.defined))
	all.defined = append(all.defined, added)
	return added
}

// group counts from one, since group zero lists the ranks' locations.
func (all *communicators) group(members trace.Members) uint32 {
	id := all.groupKeys.id(fmt.Sprint(members))
	if int(id) == len(all.groups) {
		all.groups = append(all.groups, members)
	}
	return id + 1
}

func (a *archive) defineCommunicators(define func(kind uint8, body fields)) {
	// A group has its type twice: first as OTF2 numbered it before 1.2.
	const oldLocations, locations, oldRanks, ranks, noFlags = 6, 4, 4, 5, 0
	defineGroup := func(id uint32, oldType, groupType uint8, members trace.Members) {
		f := fields{}.u32(id).u32(a.text("")).u8(oldType).u32(uint32(members.Len()))
		for rank := range members.All {
			f = f.u64(uint64(rank))
		}
		define(defGroup, f.u8(groupType).u8(paradigmMPI).u32(noFlags))
	}
	defineGroup(0, oldLocations, locations, a.comms.world())
	for i, members := range a.comms.groups {
		defineGroup(uint32(i+1), oldRanks, ranks, members)
	}
	for _, c := range a.comms.defined {
		f := fields{}.u32(c.ref).u32(a.text(c.name)).u32(c.group)
		if len(c.Remote) > 0 {
			define(defInterComm, f.u32(c.remote).u32(c.parent).u32(noFlags))
		} else {
			define(defComm, f.u32(c.parent).u32(noFlags))
		}
	}
}
