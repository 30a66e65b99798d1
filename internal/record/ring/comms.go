package ring

import (
	"slices"
	"sync/atomic"

	"mpitrace/shim/shm"
	"mpitrace/trace"
)

// freedCommsKept is how many communicators are remembered for the history's sake once the ledger
// has let go of them.
const freedCommsKept = 1024

type comm struct {
	trace.Comm
	sources, destinations []int32
	freedInDrain          uint64
}

// worldRank translates a peer as the program gave it.
func (c *comm) worldRank(peer int32) int32 {
	switch {
	case peer < 0:
		return peer
	case c == nil:
		return trace.InvalidPeer
	case c.Remote != nil:
		return c.Remote.At(int(peer))
	}
	return c.Members.At(int(peer))
}

// commTable holds a rank's communicators, windows and files.
type commTable struct {
	byID    map[trace.CommID]*comm
	freed   []*comm // which the recorder has not been told of
	retired []*comm // which it has, oldest first
}

var commKinds = []trace.CommKind{trace.Communicator, trace.Window, trace.File, trace.PersistentCollective}

func (t *commTable) add(note *shm.CommNote, site trace.SiteID, lists []uint64) (valid bool) {
	longest := max(note.Members, note.Remote, note.Sources, note.Destinations)
	if note.Kind >= uint64(len(commKinds)) || longest > uint64(len(lists)) ||
		2*(note.Members+note.Remote)+note.Sources+note.Destinations != uint64(len(lists)) {
		return false
	}
	c := &comm{Comm: trace.Comm{ID: trace.CommID(note.Id), Kind: commKinds[note.Kind], Parent: trace.CommID(note.Parent), Site: site}}
	if c.ID == trace.World {
		c.Name = "MPI_COMM_WORLD"
	}
	c.Members, c.Remote = strides(lists[:2*note.Members]), strides(lists[2*note.Members:][:2*note.Remote])
	var neighbors []int32
	for _, neighbor := range lists[2*(note.Members+note.Remote):] {
		neighbors = append(neighbors, c.worldRank(int32(neighbor)))
	}
	c.sources, c.destinations = neighbors[:note.Sources], neighbors[note.Sources:]
	if note.Members == 0 {
		parent := t.byID[c.Parent]
		if parent == nil {
			return true // its note was lost, which the rank has marked
		}
		c.Members, c.Remote, c.sources, c.destinations = parent.Members, parent.Remote, parent.sources, parent.destinations
	}
	t.byID[c.ID] = c
	return true
}

func (t *commTable) free(id trace.CommID, drain uint64) {
	if c := t.byID[id]; c != nil && c.freedInDrain == 0 {
		c.freedInDrain = drain
		t.freed = append(t.freed, c)
	}
}

func (t *commTable) describe(id trace.CommID) (*trace.Comm, []int32) {
	if c := t.byID[id]; c != nil {
		return &c.Comm, c.destinations
	}
	return nil, nil
}

// commsInUse returns the communicators of all requests and open calls.
func (r *Reader) commsInUse() map[trace.CommID]bool {
	inUse := map[trace.CommID]bool{}
	for i, requests := 0, r.usedRequests(); i < len(requests); i++ {
		if requests[i].Flags != 0 {
			inUse[trace.CommID(requests[i].Signature.Comm)] = true
		}
	}
	for _, t := range r.threads {
		if open := atomic.LoadUint64(&t.shared.Open); open != 0 {
			inUse[trace.CommID(t.shared.Slots[(open-1)%shm.Slots].Signature.Comm)] = true
		}
	}
	return inUse
}

// retireComms tells the recorder of the freed communicators that nothing can use any more, and
// forgets the oldest. A free is noted before the calls ahead of it are read, hence a drain's delay.
func (r *Reader) retireComms() {
	t, inUse := &r.comms, r.commsInUse()
	t.freed = slices.DeleteFunc(t.freed, func(c *comm) bool {
		if c.freedInDrain == r.drains || inUse[c.ID] {
			return false
		}
		r.recorder.Free(c.ID)
		t.retired = append(t.retired, c)
		return true
	})
	r.recorder.Flush()
	surplus := len(t.retired) - freedCommsKept
	t.retired = slices.DeleteFunc(t.retired, func(c *comm) bool {
		if surplus--; surplus < 0 || r.recorder.Refers(c.ID) {
			return false
		}
		delete(t.byID, c.ID)
		return true
	})
}

// Comms returns the communicators, windows and files that the rank's State may refer to.
func (r *Reader) Comms() []*trace.Comm {
	comms := make([]*trace.Comm, 0, len(r.comms.byID))
	for _, c := range r.comms.byID {
		copied := c.Comm
		comms = append(comms, &copied)
	}
	return comms
}
