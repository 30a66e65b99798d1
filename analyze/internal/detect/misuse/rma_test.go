package misuse_test

import (
	"testing"

	"mpitrace/analyze/report"
	"mpitrace/internal/test/storytest"
	"mpitrace/internal/test/tracetest"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// exposing gives each rank a window of 64 bytes in units of 4, and lets edit add to it.
func exposing(j *tracetest.Job, creator string, edit func(rank int32, w *trace.WindowUse)) {
	made := j.Side(creator, "app.c:5")
	for r := range j.All {
		use := trace.WindowUse{Made: made, Size: 64, Unit: 4}
		edit(int32(r.ID), &use)
		r.Edit = func(state *trace.Rank) { state.Windows = []trace.WindowUse{use} }
	}
}

func onTarget(j *tracetest.Job, name, place string, target int32) *trace.Signature {
	call := j.Side(name, place)
	call.Peer = target
	return call
}

func wantMisuse(t *testing.T, j *tracetest.Job, culprits []int32, phrase string) {
	t.Helper()
	if analysis := storytest.Played(t, j); phrase == "" {
		storytest.WantKinds(t, analysis)
	} else {
		storytest.WantBlame(t, storytest.WantKinds(t, analysis, report.RMAMisuse), culprits, phrase)
	}
}

func TestBoundsOfWindows(t *testing.T) {
	for name, c := range map[string]struct {
		reach    trace.Reach
		attached []trace.Region
		more     bool
		phrase   string
	}{
		"all of it":          {reach: trace.Reach{Most: 15, End: 4}},
		"a negative offset":  {reach: trace.Reach{Least: 1, Most: 1, First: -4, End: 60}},
		"one too many":       {reach: trace.Reach{Most: 16, End: 4}, phrase: "bytes 64 to 67 of a window that has 64 bytes on rank 2"},
		"before it":          {reach: trace.Reach{Least: -1, End: 4}, phrase: "bytes -4 to -1"},
		"wrapping around":    {reach: trace.Reach{Most: 1 << 62, End: 4}, phrase: "bytes 18446744073709551616 to"},
		"in two regions":     {reach: trace.Reach{Least: 100, Most: 900, End: 8}, attached: []trace.Region{{Start: 100, Size: 8}, {Start: 900, Size: 8}}},
		"past a region":      {reach: trace.Reach{Least: 100, Most: 104, End: 8}, attached: []trace.Region{{Start: 100, Size: 8}}, phrase: "has not attached"},
		"in an unlisted one": {reach: trace.Reach{Least: 100, Most: 104, End: 8}, attached: []trace.Region{{Start: 100, Size: 8}}, more: true},
	} {
		t.Run(name, func(t *testing.T) {
			j, creator := tracetest.New(3), "MPI_Win_create"
			if c.attached != nil {
				creator = "MPI_Win_create_dynamic"
			}
			c.reach.Call = onTarget(j, "MPI_Put", "app.c:9", 2)
			exposing(j, creator, func(rank int32, w *trace.WindowUse) {
				if rank < 2 {
					w.Size, w.Unit, w.Reaches = 0, 1, []trace.Reach{c.reach} // the origin's own size and unit don't count
				} else if c.attached != nil {
					w.Size, w.Unit, w.Attached, w.MoreAttached = 0, 1, c.attached, c.more
				}
			})
			wantMisuse(t, j, []int32{0, 1}, c.phrase)
		})
	}
}

func TestConflictsInWindows(t *testing.T) {
	type pair struct{ a, b *trace.Access }
	after := func(n uint64) trace.Passage { return trace.Passage{Comm: trace.World, Collectives: n} }
	under := func(mode trace.AccessMode, p pair) { p.a.Mode, p.b.Mode = mode, mode }
	become := func(a *trace.Access, name, op string) {
		a.Call.Func, a.Call.Op = calls.Lookup(name), op
	}
	sums := func(p pair) {
		become(p.a, "MPI_Accumulate", "MPI_SUM")
		become(p.b, "MPI_Accumulate", "MPI_SUM")
	}
	for name, c := range map[string]struct {
		change    func(pair)
		oneOrigin bool
		posts     []trace.Members
		phrase    string
	}{
		"two puts":           {change: func(pair) {}, phrase: "both touch bytes 0 to 3"},
		"a fence between":    {change: func(p pair) { p.b.Epoch++ }},
		"side by side":       {change: func(p pair) { p.b.Disp = 1 }},
		"in a hole":          {change: func(p pair) { p.a.Runs, p.b.Disp = []trace.Region{{Size: 4}, {Start: 8, Size: 4}}, 1 }},
		"strides that meet":  {change: func(p pair) { p.a.Stride, p.a.Repeats, p.b.Disp = 2, 4, 6 }, phrase: "bytes 24 to 27"},
		"two gets":           {change: func(p pair) { become(p.a, "MPI_Get", ""); become(p.b, "MPI_Get", "") }},
		"a get and a sum":    {change: func(p pair) { sums(p); become(p.b, "MPI_Get", "") }, phrase: "unless both are accumulates"},
		"two sums":           {change: sums},
		"an atomic read":     {change: func(p pair) { sums(p); become(p.b, "MPI_Fetch_and_op", "MPI_NO_OP") }},
		"two operations":     {change: func(p pair) { sums(p); p.b.Call.Op = "MPI_MAX" }, phrase: "MPI_SUM and MPI_MAX"},
		"ordered operations": {change: func(p pair) { sums(p); p.b.Call.Op = "MPI_MAX" }, oneOrigin: true},
		"two types":          {change: func(p pair) { sums(p); p.b.BasicType++ }, phrase: "same predefined datatype"},
		"half an element":    {change: func(p pair) { sums(p); p.b.Runs[0].Start = 2 }, phrase: "elements coincide"},
		"shared locks":       {change: func(p pair) { under(trace.UnderShared, p) }, phrase: "both hold shared locks"},
		"an exclusive lock":  {change: func(p pair) { under(trace.UnderShared, p); p.a.Mode = trace.UnderExclusive }},
		"a barrier between":  {change: func(p pair) { under(trace.UnderShared, p); p.b.Knows, p.b.Outlasts = after(2), after(2) }},
		"a message between":  {change: func(p pair) { under(trace.UnderShared, p); p.b.Knows = trace.Passage{} }},
		"no flush":           {change: func(p pair) { under(trace.UnderExclusive, p) }, oneOrigin: true, phrase: "Put an MPI_Win_flush"},
		"a flush":            {change: func(p pair) { under(trace.UnderShared, p); p.b.Issued, p.b.Completed = 1, 1 }, oneOrigin: true},
		"one exposure":       {change: func(p pair) { under(trace.UnderStart, p) }, posts: []trace.Members{tracetest.Members(0, 1)}, phrase: "same exposure"},
		"two exposures":      {change: func(p pair) { under(trace.UnderStart, p) }, posts: []trace.Members{tracetest.Members(0), tracetest.Members(1)}},
	} {
		t.Run(name, func(t *testing.T) {
			j := tracetest.New(3)
			put := func(place string) *trace.Access {
				return &trace.Access{
					Call: onTarget(j, "MPI_Put", place, 2), Repeats: 1, Runs: []trace.Region{{Size: 4}}, BasicType: 1, Element: 4,
					Mode: trace.UnderFence, Epoch: 1, Knows: after(1), Outlasts: after(1),
				}
			}
			p := pair{put("app.c:9"), put("app.c:12")}
			c.change(p)
			accesses, culprits := [3][]trace.Access{{*p.a}, {*p.b}}, []int32{0, 1}
			if c.oneOrigin {
				accesses, culprits = [3][]trace.Access{{*p.a, *p.b}}, []int32{0}
			}
			exposing(j, "MPI_Win_create", func(rank int32, w *trace.WindowUse) { w.Accesses, w.Posts = accesses[rank], c.posts })
			wantMisuse(t, j, culprits, c.phrase)
		})
	}
}

func TestMisuseOfAWindowExplainsTheEnd(t *testing.T) {
	storytest.WantVerdicts(t, []storytest.Verdict{
		{Name: "the target crashes in its fence", Size: 2, Tell: func(j *tracetest.Job) {
			reach := trace.Reach{Call: onTarget(j, "MPI_Put", "app.c:9", 1), Most: 1 << 30, End: 4}
			exposing(j, "MPI_Win_create", func(rank int32, w *trace.WindowUse) {
				if rank == 0 {
					w.Reaches = []trace.Reach{reach}
				}
			})
			for r := range j.All {
				r.Call("MPI_Win_fence").On(&trace.Comm{ID: trace.World}).At("app.c:10").Hang()
			}
			j.Rank(1).Kill("SIGSEGV")
		}, Kind: report.RMAMisuse, Culprits: []int32{0}, Call: "MPI_Put", Phrases: []string{"app.c:9", "SIGSEGV"}},
		{Name: "a second lock hangs", Size: 2, Tell: func(j *tracetest.Job) {
			j.Rank(0).Breaks(trace.Breach{Rule: "locked-twice", Call: onTarget(j, "MPI_Win_lock", "app.c:9", 1), Other: onTarget(j, "MPI_Win_lock", "app.c:7", 1)})
			j.Rank(0).Call("MPI_Win_lock").With(func(s *trace.Signature) { s.Comm, s.Peer, s.Op = trace.World, 1, "exclusive" }).At("app.c:9").Hang()
			storytest.InBarrier(j, 1)
		}, Kind: report.RMAMisuse, Culprits: []int32{0}, Waiting: []int32{1}, Call: "MPI_Win_lock", Phrases: []string{"a second time", "app.c:7"}},
	})
}
