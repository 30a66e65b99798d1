package matrix

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"mpitrace/internal/test/mpitest"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// A test program says what its trace must hold, in comments such as
//
//	MPI_Recv(...); // want 0: bytes=8 got=1/5/4; 1,2: calls=3
//
// Each clause names ranks (* is all), then facts about what they called on that line. The facts
// hold for each function that the line calls, and calls=1 is implied. Where the calls differ in a
// fact, its values are sorted and joined with "|".
var wantComment = regexp.MustCompile(`(?://|!) want (.*)`)

// recording is a job with the events of each rank, by line of one source file.
type recording struct {
	*trace.Job
	lines  []string
	events map[place]map[calls.Func][]trace.Event
}

type place struct {
	rank int32
	line int
}

func openJobs(t *testing.T, path string) []*trace.Job {
	t.Helper()
	opened, err := trace.Open(path)
	mpitest.Must(t, err)
	t.Cleanup(func() { _ = opened.Close() })
	if len(opened.Jobs) == 0 || len(opened.Warnings) > 0 {
		t.Fatalf("%d jobs, and warnings %q", len(opened.Jobs), opened.Warnings)
	}
	return opened.Jobs
}

func eventsOf(t *testing.T, job *trace.Job, rank int32) []trace.Event {
	t.Helper()
	var events []trace.Event
	cursor := job.Events(rank)
	for batch := cursor.Next(); batch != nil; batch = cursor.Next() {
		if batch.Gap != nil {
			t.Errorf("rank %d has a gap in its history", rank)
		}
		events = append(events, batch.Events...)
	}
	mpitest.Must(t, cursor.Err())
	return events
}

// checkTrace checks the first job of a trace against the comments of its program.
func checkTrace(t *testing.T, path, source string) {
	t.Helper()
	text, err := os.ReadFile(mpitest.Path(source))
	mpitest.Must(t, err)
	r := recording{openJobs(t, path)[0], strings.Split(string(text), "\n"), map[place]map[calls.Func][]trace.Event{}}
	for rank := range int32(r.Size) {
		r.sortByLine(t, rank, filepath.Base(source))
	}
	for i, line := range r.lines {
		if match := wantComment.FindStringSubmatch(line); match != nil {
			r.checkLine(t, i+1, match[1])
		}
	}
}

// sortByLine also checks that no call is the library's own, and that the totals agree.
func (r recording) sortByLine(t *testing.T, rank int32, file string) {
	t.Helper()
	state := r.Rank(rank)
	if state == nil {
		t.Fatalf("rank %d is missing", rank)
	}
	var inHistory, inTotals uint64
	strays := map[string]bool{}
	for _, e := range eventsOf(t, r.Job, rank) {
		inHistory += e.Count
		switch site := r.Site(e.Call.Site); {
		case site != nil && filepath.Base(site.File) == file:
			at := place{rank, site.Line}
			if r.events[at] == nil {
				r.events[at] = map[calls.Func][]trace.Event{}
			}
			r.events[at][e.Call.Func] = append(r.events[at][e.Call.Func], e)
		case site == nil || filepath.Base(site.File) != "common.h":
			strays[fmt.Sprintf("%v at %+v", e.Call.Func, site)] = true
		}
	}
	for stray := range strays {
		t.Errorf("rank %d: a call from outside the program: %s", rank, stray)
	}
	for _, total := range state.Ledger.Totals {
		inTotals += total.Calls
	}
	if inTotals != inHistory || state.Ledger.Inexact || len(state.Requests) > 0 || !state.Finalized {
		t.Errorf("rank %d: %d calls in the history and %d in the totals, %d open requests, inexact %t, finalized %t",
			rank, inHistory, inTotals, len(state.Requests), state.Ledger.Inexact, state.Finalized)
	}
}

func (r recording) checkLine(t *testing.T, line int, clauses string) {
	t.Helper()
	for rank := range int32(r.Size) {
		want := wantedOf(rank, clauses)
		called := r.events[place{rank, line}]
		if want != nil && len(called) == 0 {
			t.Errorf("line %d, rank %d: no call was recorded", line, rank)
		}
		for function, events := range called {
			if !mentions(r.lines[line-1], function) {
				t.Errorf("line %d, rank %d: the line does not call %v", line, rank, function)
			}
			got := r.facts(events)
			got["functions"] = strconv.Itoa(len(called))
			for fact, value := range want {
				if got[fact] != value {
					t.Errorf("line %d, rank %d: %v has %s=%s, want %s", line, rank, function, fact, got[fact], value)
				}
			}
		}
	}
}

// wantedOf returns the facts that the clauses give for a rank, or nil if none names it.
func wantedOf(rank int32, clauses string) map[string]string {
	var want map[string]string
	for clause := range strings.SplitSeq(clauses, "; ") {
		ranks, facts, _ := strings.Cut(clause, ":")
		if ranks != "*" && !slices.Contains(strings.Split(ranks, ","), fmt.Sprint(rank)) {
			continue
		}
		if want == nil {
			want = map[string]string{"calls": "1"}
		}
		for fact := range strings.FieldsSeq(facts) {
			name, value, _ := strings.Cut(fact, "=")
			want[name] = value
		}
	}
	return want
}

// mentions reports whether a line names the function, or uses a macro that stands for several.
func mentions(line string, function calls.Func) bool {
	name := strings.TrimSuffix(strings.TrimPrefix(function.Info().Plain, "MPI_"), "_init")
	return strings.Contains(line, name) || regexp.MustCompile(`^\s*[A-Z_]{8,}\(`).MatchString(line)
}

// facts describes calls of one function from one line.
func (r recording) facts(events []trace.Event) map[string]string {
	values := map[string]map[string]bool{}
	sums := map[string]int64{"calls": 0, "polls": 0, "total": 0, "moved": 0, "begins": 0, "ends": 0, "cancelled": 0, "freed": 0}
	threads, comms, received, described := map[uint16]bool{}, map[trace.CommID]bool{}, map[string]bool{}, map[*trace.Call]bool{}
	for _, e := range events {
		if e.Call.Folded {
			sums["polls"] += int64(e.Count)
			continue
		}
		sums["calls"]++
		sums["total"] += e.Call.Bytes
		sums["moved"] += e.Call.Moved()
		threads[e.Call.Thread], comms[e.Call.Comm] = true, true
		for _, op := range e.Call.Ops {
			for name, is := range map[string]bool{"begins": op.Begins, "ends": op.Ends, "cancelled": op.Cancelled, "freed": op.Freed} {
				if is {
					sums[name]++
				}
			}
			if op.Kind == trace.OpRecv && op.Ends && !op.Cancelled {
				received[fmt.Sprintf("%s/%d/%d", peerName(op.Peer), op.Tag, op.Bytes)] = true
			}
		}
		if !described[e.Call] && len(described) < 100 {
			described[e.Call] = true
			for name, value := range r.describe(e.Call) {
				if values[name] == nil {
					values[name] = map[string]bool{}
				}
				values[name][fmt.Sprint(value)] = true
			}
		}
	}
	sums["threads"], sums["comms"] = int64(len(threads)), int64(len(comms))
	facts := map[string]string{"got": strings.Join(slices.Sorted(maps.Keys(received)), ",")}
	for name, sum := range sums {
		facts[name] = fmt.Sprint(sum)
	}
	for name, set := range values {
		facts[name] = strings.Join(slices.Sorted(maps.Keys(set)), "|")
	}
	return facts
}

func (r recording) describe(c *trace.Call) map[string]any {
	facts := map[string]any{
		"bytes": c.Bytes, "recv": c.RecvBytes, "peer": peerName(c.Peer), "tag": c.Tag, "op": c.Op, "failed": c.Result != 0,
		"sends": sizeList(c.SendSizes), "recvs": sizeList(c.RecvSizes), "group": rankList(c.Group),
	}
	facts["function"], _, _ = strings.Cut(r.Site(c.Site).Function, "(")
	if shape := c.Type; shape != nil {
		facts["type"], facts["size"], facts["extent"], facts["blocks"] = shape.Constructor, shape.Size, shape.Extent, shape.Blocks
	}
	if comm := r.Comm(c.Comm); comm != nil {
		facts["comm"], facts["kind"], facts["members"], facts["shared"] = comm.Name, comm.Kind, rankList(comm.Members), r.usedByAll(comm)
	}
	return facts
}

// usedByAll reports whether all of a communicator's members know it by the same ID.
func (r recording) usedByAll(comm *trace.Comm) bool {
	for rank := range slices.Concat(comm.Members, comm.Remote).All {
		state := r.Rank(rank)
		if state == nil || !slices.ContainsFunc(state.Ledger.Comms, func(use trace.CommUse) bool { return use.ID == comm.ID }) {
			return false
		}
	}
	return true
}

func peerName(peer int32) string {
	if peer >= 0 {
		return fmt.Sprint(peer)
	}
	return map[int32]string{
		trace.NoPeer: "none", trace.AnySource: "any", trace.ProcNull: "null", trace.IsRoot: "root",
		trace.OutsideJob: "outside", trace.InvalidPeer: "invalid",
	}[peer]
}

func rankList(members trace.Members) string {
	var names []string
	for rank := range members.All {
		names = append(names, peerName(rank))
	}
	return strings.Join(names, ",")
}

func sizeList(sizes []int64) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(sizes), "[]"), " ", ",")
}
