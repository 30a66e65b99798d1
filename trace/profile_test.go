package trace

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"mpitrace/shim/calls"
)

// reread passes a record through the encoder and the decoder.
func reread(t *testing.T, record, into Record) {
	t.Helper()
	data, err := AppendRecord(nil, record, 1, 0)
	if err != nil {
		t.Fatal(err)
	}
	h, _ := parseHeader(data)
	if err := (&chunk{header: h, file: fileInMemory(data), offset: headerSize}).decode(into); err != nil {
		t.Fatal(err)
	}
}

func TestSamplesAreReadAsTheyWereAdded(t *testing.T) {
	want := []Sample{
		{Rank: 1, TID: 7, At: 500, Weight: 10, Stack: []SiteID{3, 2, 1}},
		{Rank: 1, TID: 7, At: 400, Weight: 30, Doing: Doing{State: OffCPU, Syscall: "fsync", File: "/out", Site: 9}},
		{Rank: 0, TID: 8, At: 600, Weight: 10, Stack: []SiteID{4, 1}, Doing: Doing{In: calls.Lookup("MPI_Recv"), Worker: true}},
	}
	var b ProfileBuilder
	for _, s := range want {
		b.Add(s)
	}
	var log SampleLog
	reread(t, b.TakeLog(), &log)
	validator{2}.sampleLog(&log)
	if got := slices.Collect(log.Samples); !reflect.DeepEqual(got, want) || log.From != 370 || log.To != 600 {
		t.Errorf("got %+v from %d to %d, want %+v", got, log.From, log.To, want)
	}
	if b.TakeLog() != nil {
		t.Error("the log was given twice")
	}
}

func TestSumsStayBoundedAndKeepWhatIsCostly(t *testing.T) {
	const rounds = 40000
	b := ProfileBuilder{Profile: Profile{Method: ByPerf}}
	random, hot := rand.New(rand.NewPCG(1, 2)), []SiteID{5, 4, 3, 2, 1}
	var hotTime time.Duration
	for i := range rounds {
		stack := []SiteID{SiteID(random.Uint64()), SiteID(random.Uint64()), SiteID(random.Uint64()), 1}
		if i > rounds/2 && i%4 == 0 { // only once start-up has filled the table
			stack, hotTime = hot, hotTime+time.Millisecond
		}
		b.Add(Sample{Weight: time.Millisecond, Stack: stack})
	}
	written, h := &Host{Ranks: []*Rank{{}}}, new(Host)
	b.AddTo(written)
	reread(t, written, h)
	validProfile(h)
	var all, whole time.Duration
	for _, sum := range h.Ranks[0].Samples {
		if all += sum.Time; slices.Equal(h.Profile.Stacks.Sites(sum.Stack), hot) {
			whole += sum.Time
		}
	}
	if all != rounds*time.Millisecond || whole != hotTime {
		t.Errorf("the sums have %v in all, and %v of the costly stack's %v", all, whole, hotTime)
	}
	if len(h.Profile.Stacks) > maxStackNodes || len(h.Ranks[0].Samples) > b.maxSums() {
		t.Errorf("there are %d nodes and %d sums", len(h.Profile.Stacks), len(h.Ranks[0].Samples))
	}
}

func TestSamplesOutOfRangeAreMended(t *testing.T) {
	log := SampleLog{
		Stacks: Stacks{{Site: 1, Caller: 2}, {Site: 2, Caller: 1}}, Spots: []Spot{{Stack: 2}, {Stack: 3}},
		Threads: []SampleSeries{
			{Gaps: []time.Duration{-5, 7}, Weights: []time.Duration{-1, 1}, Seen: []uint32{0, 1}},
			{Gaps: []time.Duration{1}, Weights: []time.Duration{1}, Seen: []uint32{2}},
			{Seen: []uint32{0}},
			{Rank: 1, Gaps: []time.Duration{1}, Weights: []time.Duration{1}, Seen: []uint32{0}},
		},
	}
	validator{1}.sampleLog(&log)
	if got, want := slices.Collect(log.Samples), []Sample{{Stack: []SiteID{2, 1}}, {At: 7, Weight: 1}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestFoldsKeepTheTimeOfFunctionsWithManyAddresses(t *testing.T) {
	const ranks, functions, addresses, samples = 64, 20, 100, 100000
	b, h := ProfileBuilder{Profile: Profile{Method: ByPerf}}, &Host{}
	for id := range functions * addresses {
		h.Sites = append(h.Sites, Site{ID: SiteID(1 + id), Function: string(rune('a' + id%functions))})
	}
	for rank := range int32(ranks) {
		h.Ranks = append(h.Ranks, &Rank{Rank: rank})
	}
	b.AddTo(h)
	random, want, got := rand.New(rand.NewPCG(3, 4)), map[string]time.Duration{}, map[string]time.Duration{}
	for range samples {
		site := h.Sites[random.IntN(len(h.Sites))]
		want[site.Function] += time.Millisecond
		b.Add(Sample{Rank: random.Int32N(ranks), Weight: time.Millisecond, Stack: []SiteID{site.ID, 9000, 9001}})
	}
	b.AddTo(h)
	for _, r := range h.Ranks {
		for _, sum := range r.Samples {
			if stack := h.Profile.Stacks.Sites(sum.Stack); len(stack) > 0 {
				got[h.Sites[stack[0]-1].Function] += sum.Time
			}
		}
	}
	if b.kept == 0 || !reflect.DeepEqual(got, want) {
		t.Errorf("after a fold to %d sums, got %v, want %v", b.kept, got, want)
	}
}

func TestSuspensionsAreBoundedAndNeverOverlap(t *testing.T) {
	h := &Host{Suspensions: append([]Suspension{{10, 30}, {20, 40}, {60, 50}}, make([]Suspension, 1000)...)}
	validator{1}.host(h)
	if want := []Suspension{{10, 30}, {30, 40}, {60, 60}, {60, 60}}; len(h.Suspensions) != MostSuspensions || !slices.Equal(h.Suspensions[:4], want) {
		t.Errorf("got %v", h.Suspensions)
	}
}

func TestALogOfDeepStacksHasBoundedFrames(t *testing.T) {
	const fit = maxLogFrames / maxStack
	log := SampleLog{Spots: slices.Repeat([]Spot{{Stack: maxStack}}, fit+1)}
	for i := range StackID(maxStack) {
		log.Stacks = append(log.Stacks, StackNode{Site: 1, Caller: i})
	}
	if (validator{1}).sampleLog(&log); log.Spots[fit-1].Stack != maxStack || log.Spots[fit].Stack != 0 {
		t.Errorf("the last spots are %+v", log.Spots[fit-1:])
	}
}

func TestASmallSnapshotOfAHostWithManyCPUsIsRead(t *testing.T) {
	var got Host
	reread(t, &Host{Load: &Load{Idle: make([]int, 768), Stolen: make([]int, 768)}}, &got)
	if len(got.Load.Idle) != 768 {
		t.Errorf("got %+v", got.Load)
	}
}
