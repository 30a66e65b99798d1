package otf2test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"mpitrace/analyze"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// counts has figures by what they count, and none that is zero.
type counts map[string]int64

func (c counts) add(n int64, format string, args ...any) {
	key := fmt.Sprintf(format, args...)
	if c[key] += n; c[key] == 0 {
		delete(c, key)
	}
}

// WantCounts compares the archive of a whole history with the report and the ledgers, which are summed
// without the history: calls by function, all bytes, messages by pair of ranks, and collectives by rank.
func (a *Archive) WantCounts(t *testing.T, job *trace.Job) {
	t.Helper()
	got, want := a.count(), countTrace(t, job)
	all := maps.Clone(got)
	maps.Copy(all, want)
	for what := range all {
		if got[what] != want[what] {
			t.Errorf("%s: the archive has %d, and the trace %d", what, got[what], want[what])
		}
	}
}

func (a *Archive) count() counts {
	c := counts{}
	type visit struct {
		sent, received int64
		open           bool
	}
	visits, isends := map[uint64]visit{}, map[[2]uint64]Event{}
	for _, e := range a.Events {
		v, length, request := visits[e.Location], int64(e.Number("Length")), [2]uint64{uint64(e.Rank()), e.Number("Request")}
		switch e.Kind {
		case "ENTER":
			v = visit{open: strings.Contains(e.Text, "never_returned")}
			if name := strings.TrimPrefix(e.Name("Region"), "polling "); strings.HasPrefix(name, "MPI_") {
				c.add(int64(max(e.Attribute("failed_polls"), 1)), "calls of %s", name)
			}
			c.add(int64(e.Attribute("bytes")), "bytes")
		case "LEAVE":
			c.add(max(v.sent, v.received), "bytes")
			v = visit{}
		case "MPI_SEND", "MPI_ISEND":
			if v.sent, isends[request] = v.sent+length, e; !v.open { // a ledger has only calls that returned
				c.add(1, "sends from %d to %d", e.Rank(), e.Reference("Receiver"))
			}
		case "MPI_REQUEST_CANCELLED":
			if send, found := isends[request]; found {
				c.add(-1, "sends from %d to %d", e.Rank(), send.Reference("Receiver"))
			}
		case "MPI_RECV", "MPI_IRECV":
			v.received += length
			c.add(1, "receives by %d from %d", e.Rank(), e.Reference("Sender"))
		case "MPI_COLLECTIVE_END", "NON_BLOCKING_COLLECTIVE_COMPLETE":
			if c.add(int64(max(e.Number("Sent"), e.Number("Received"))), "bytes"); !v.open {
				c.add(1, "collectives of %d", e.Rank())
			}
		}
		visits[e.Location] = v
	}
	return c
}

func countTrace(t *testing.T, job *trace.Job) counts {
	report, err := analyze.Job(job, analyze.Options{})
	if err != nil {
		t.Fatal(err)
	}
	c := counts{}
	for _, f := range report.Functions {
		c.add(int64(f.Calls), "calls of %s", f.Name)
		c.add(int64(f.Bytes), "bytes")
	}
	for r := range job.Ranks {
		for _, use := range r.Ledger.Comms {
			for _, channel := range use.Sent {
				c.add(int64(channel.Messages), "sends from %d to %d", r.Rank, channel.Peer)
			}
			for _, channel := range use.Received {
				c.add(int64(channel.Messages), "receives by %d from %d", r.Rank, channel.Peer)
			}
			for _, counted := range use.Calls {
				info, kind := counted.Last.Func.Info(), job.Comm(use.ID).Kind
				hasName := info.Flow != calls.Neighbors || info.Has(calls.Persistent) && kind == trace.Communicator
				if info.Class == calls.Collective && hasName && info.Name != "MPI_Comm_set_info" && kind != trace.Window && kind != trace.File {
					c.add(int64(counted.Count), "collectives of %d", r.Rank)
				}
			}
		}
	}
	return c
}

// WantMatched checks that a reader finds both ends of each message and, in the collectives of each
// communicator, as many bytes received as sent where every byte is passed on once.
func (a *Archive) WantMatched(t *testing.T) {
	t.Helper()
	const message = "message from %d to %d on communicator %d with tag %d"
	excess, isends := counts{}, map[[2]uint64]Event{}
	for _, e := range a.Events {
		comm, request := e.Reference("Communicator"), [2]uint64{uint64(e.Rank()), e.Number("Request")}
		switch e.Kind {
		case "MPI_SEND", "MPI_ISEND":
			isends[request] = e
			excess.add(1, message, e.Rank(), e.Reference("Receiver"), comm, e.Number("Tag"))
		case "MPI_REQUEST_CANCELLED":
			if send, found := isends[request]; found {
				excess.add(-1, message, e.Rank(), send.Reference("Receiver"), send.Reference("Communicator"), send.Number("Tag"))
			}
		case "MPI_RECV", "MPI_IRECV":
			excess.add(-1, message, e.Reference("Sender"), e.Rank(), comm, e.Number("Tag"))
		case "MPI_COLLECTIVE_END", "NON_BLOCKING_COLLECTIVE_COMPLETE":
			operation, _, _ := strings.Cut(e.after("Operation: "), ",")
			if strings.HasPrefix(operation, "GATHER") || strings.HasPrefix(operation, "SCATTER") || strings.HasPrefix(operation, "ALLTOALL") {
				excess.add(int64(e.Number("Sent")-e.Number("Received")), "bytes of %s on communicator %d", operation, comm)
			}
		}
	}
	if len(excess) > 0 {
		t.Errorf("sent and not received: %v", excess)
	}
}
