package parts

import (
	"bytes"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"mpitrace/internal/test/mpitest"
	"mpitrace/shim/calls"
	"mpitrace/trace"
	"mpitrace/trace/layout"
)

// agent plays an agent with one rank, which sends a thousand messages in each tick.
type agent struct {
	*Store
	t        *testing.T
	rank     trace.Rank
	recorder *trace.Recorder
	send     *trace.Call
	random   *rand.Rand
	now      trace.Time
	final    bool
}

const (
	tickLength   = trace.Time(1e9)
	callsPerTick = 1000
)

func newAgent(t *testing.T, dir string, rank int32, o Options) *agent {
	s := &trace.Signature{Func: calls.Lookup("MPI_Send"), Comm: trace.World, Peer: 1}
	a := &agent{
		Store: Create(dir, o), t: t, rank: trace.Rank{Rank: rank, PID: 100}, random: rand.New(rand.NewPCG(1, 1)),
		send: &trace.Call{Signature: s, Ops: []trace.Op{{Kind: trace.OpSend, Begins: true, Ends: true, Origin: s, Peer: 1}}},
	}
	a.recorder = a.Recorder(rank)
	t.Cleanup(func() { _ = a.Close() })
	return a
}

func (a *agent) tick(n int) *agent {
	for range n {
		for i := range trace.Time(callsPerTick) {
			enter := a.now + i*tickLength/callsPerTick + trace.Time(a.random.IntN(50_000))
			a.recorder.Add(a.send, enter, enter+trace.Time(a.random.IntN(50_000)), 1)
		}
		a.now += tickLength
		a.recorder.Flush()
	}
	return a
}

func (a *agent) snapshot() *agent {
	a.t.Helper()
	a.rank.Ledger, a.rank.Progress = a.recorder.Ledger(), a.now
	mpitest.Must(a.t, a.WriteState(&trace.Host{
		JobSize: 2, At: a.now, Final: a.final, Setups: []trace.Setup{{}}, Ranks: []*trace.Rank{&a.rank},
		Clock: []trace.ClockSample{{Wall: 1e18}},
	}))
	mpitest.Must(a.t, a.WritePulse(&trace.Pulse{At: a.now, Snapshot: a.now, Final: a.final}))
	return a
}

func mustOpen(t *testing.T, path string) *trace.Trace {
	t.Helper()
	opened, err := trace.Open(path)
	mpitest.Must(t, err)
	t.Cleanup(func() { _ = opened.Close() })
	return opened
}

func openJob(t *testing.T, path string) *trace.Job {
	t.Helper()
	opened := mustOpen(t, path)
	if len(opened.Jobs) != 1 || len(opened.Warnings) > 0 {
		t.Fatalf("%d jobs, and warnings %q", len(opened.Jobs), opened.Warnings)
	}
	return opened.Jobs[0]
}

func holds(job *trace.Job, at trace.Time) bool {
	spans, _ := job.Spans(0)
	return slices.ContainsFunc(spans, func(s trace.Span) bool { return s.From <= at && at <= s.To })
}

// expectCheckpoints checks that each stretch of history begins with the messages sent before it.
func expectCheckpoints(t *testing.T, job *trace.Job) {
	t.Helper()
	cursor := job.Events(0)
	for b := cursor.Next(); b != nil; b = cursor.Next() {
		if b.Gap == nil || len(b.Events) == 0 {
			continue
		}
		if !b.Gap.Synchronised || b.Gap.Counts[0].Sent[0].Messages != uint64(b.Events[0].Enter/tickLength*callsPerTick) {
			t.Errorf("the gap before %d is %+v", b.Events[0].Enter, b.Gap)
		}
	}
}

func historySize(t *testing.T, dir string) (size int64) {
	paths, err := filepath.Glob(filepath.Join(dir, "*", layout.HistoryPrefix+"*"))
	mpitest.Must(t, err)
	for _, path := range paths {
		info, err := os.Stat(path)
		mpitest.Must(t, err)
		size += info.Size()
	}
	return size
}

func TestBoundedHistoryKeepsTheStartTheStallsAndTheEnd(t *testing.T) {
	for _, bound := range []int64{64 << 10, 512 << 10} {
		dir := t.TempDir()
		a := newAgent(t, dir, 0, Options{MaxSize: bound, NoSync: true})
		a.tick(200).MarkStall()
		job := openJob(t, a.tick(400).snapshot().folder.path)

		for tick, want := range map[trace.Time]bool{0: true, 100: false, 199: true, 200: true, 400: false, 597: true, 599: true} {
			if holds(job, tick*tickLength+tickLength/2) != want {
				spans, _ := job.Spans(0)
				t.Errorf("within %d bytes, holding tick %d is not %v: %v", bound, tick, want, spans)
			}
		}
		if size := historySize(t, dir); size > bound || size < bound*3/4 || job.Rank(0).Ledger.Totals[0].Calls != 600*callsPerTick {
			t.Errorf("%d bytes of %d, and totals %+v", size, bound, job.Rank(0).Ledger.Totals)
		}
		expectCheckpoints(t, job)
	}
}

func TestManyStallsDoNotCrowdOutTheLatestHistory(t *testing.T) {
	dir := t.TempDir()
	const bound = 256 << 10
	a := newAgent(t, dir, 0, Options{MaxSize: bound, NoSync: true})
	for range 30 {
		a.tick(20).MarkStall()
	}
	a.tick(100).snapshot()
	job := openJob(t, dir)
	for _, tick := range []trace.Time{0, 19, 599, 685, 699} {
		if !holds(job, tick*tickLength+tickLength/2) || historySize(t, dir) > bound {
			spans, _ := job.Spans(0)
			t.Errorf("%d bytes, and tick %d is not among %v", historySize(t, dir), tick, spans)
		}
	}
}

func TestPartIsPrivateAndStaysInItsFolder(t *testing.T) {
	root := t.TempDir()
	dir := filepath.Join(root, "run.trace.parts")
	a := newAgent(t, dir, 0, Options{Job: "../../a b", Host: "h1.example.org"})
	mpitest.Must(t, a.tick(1).snapshot().Close())
	var names []string
	mpitest.Must(t, filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if names = append(names, info.Name()); info.Mode()&0o077 != 0 {
			t.Errorf("%s has mode %v", info.Name(), info.Mode())
		}
		return err
	}))
	if job := openJob(t, dir); job.ID != "../../a b" || !slices.Equal(names[2:], []string{"history-000001", "pulse", "state"}) {
		t.Errorf("job %q has the files %q", job.ID, names)
	}
}

// smallDisk mounts a file system of 2 MiB.
func smallDisk(t *testing.T) string {
	dir := t.TempDir()
	err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=2m")
	mpitest.Need(t, err == nil, "mounting a small file system needs root: %v", err)
	t.Cleanup(func() { _ = syscall.Unmount(dir, syscall.MNT_DETACH) })
	return dir
}

// fillDisk takes all the room that is left, as the job's own output might.
func fillDisk(t *testing.T, disk string) (path string) {
	path = filepath.Join(disk, "output")
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, fileMode)
	mpitest.Must(t, err)
	defer f.Close()
	if _, err := f.Write(make([]byte, 2<<20)); !isFull(err) {
		t.Fatalf("the disk is not full: %v", err)
	}
	return path
}

func TestFullDiskCostsHistoryAndNeverTheState(t *testing.T) {
	disk := smallDisk(t)
	dir := filepath.Join(disk, "run.trace.parts")
	a := newAgent(t, dir, 0, Options{}).tick(5).snapshot()
	var output string
	for range 20 {
		output = fillDisk(t, disk)
		a.tick(1).snapshot()
	}
	mpitest.Must(t, Freeze(dir, ""))
	if _, err := Seal(filepath.Join(disk, "run.trace"), dir); !isFull(err) {
		t.Errorf("sealing ended with %v", err)
	}
	job := openJob(t, filepath.Join(disk, "run.trace"))
	const problem = "history could not be written (no space left on device): 20,000 calls are in the totals only"
	if h := job.Hosts[0]; h.At != a.now || !slices.Equal(h.Problems, []string{problem}) || job.EventCount(0) != 5*callsPerTick {
		t.Errorf("at %d there are %d events, and the problems %q", h.At, job.EventCount(0), h.Problems)
	}

	mpitest.Must(t, os.Remove(output))
	mpitest.Must(t, os.Remove(filepath.Join(a.folder.path, layout.FrozenPrefix+layout.StateFile)))
	a.tick(1).snapshot()
	if job = openJob(t, dir); job.EventCount(0) != 6*callsPerTick {
		t.Errorf("with room again, there are %d events", job.EventCount(0))
	}
	expectCheckpoints(t, job)
}

func TestStateThatOutgrowsItsSpareTakesRoomFromHistory(t *testing.T) {
	disk := smallDisk(t)
	a := newAgent(t, disk, 0, Options{MaxSize: 4 << 20}).tick(250).snapshot()
	fillDisk(t, disk)
	for range 50_000 {
		a.rank.Requests = append(a.rank.Requests, trace.Request{Since: trace.Time(a.random.Int64N(1 << 56))})
	}
	a.snapshot()
	if job := openJob(t, disk); len(job.Rank(0).Requests) != 50_000 || !holds(job, tickLength/2) {
		t.Errorf("%d requests, and %d events", len(job.Rank(0).Requests), job.EventCount(0))
	}
}

func TestStoreCarriesOnWhenItsFolderBecomesWritable(t *testing.T) {
	obstacle := filepath.Join(t.TempDir(), "scratch")
	mpitest.Must(t, os.WriteFile(obstacle, nil, fileMode))
	dir := filepath.Join(obstacle, "run.trace.parts")
	a := newAgent(t, dir, 0, Options{}).tick(2)
	if a.WriteState(&trace.Host{}) == nil {
		t.Error("writing below a file succeeded")
	}
	mpitest.Must(t, os.Remove(obstacle))
	mpitest.Must(t, os.Mkdir(obstacle, folderMode))
	a.tick(1).snapshot()
	job := openJob(t, dir)
	if problems := job.Hosts[0].Problems; job.EventCount(0) != callsPerTick || !strings.Contains(problems[0], "2,000 calls") {
		t.Errorf("%d events, and the problems %q", job.EventCount(0), problems)
	}
	expectCheckpoints(t, job)
}

func TestKillWithinAChunkIsNoDamage(t *testing.T) {
	dir := t.TempDir()
	a := newAgent(t, dir, 0, Options{}).tick(2).snapshot().tick(1)
	segment := filepath.Join(a.folder.path, segment{number: 1}.name())
	data, err := os.ReadFile(segment)
	mpitest.Must(t, err)
	last := bytes.LastIndex(data, data[len(trace.Preamble):][:8])
	for _, size := range []int{len(data) - 1, last + 30, last + 1, last} {
		mpitest.Must(t, os.Truncate(segment, int64(size)))
		if job := openJob(t, dir); job.EventCount(0) != 2*callsPerTick {
			t.Errorf("%d bytes hold %d events", size, job.EventCount(0))
		}
	}
}

func TestReadingWhileSegmentsRotate(t *testing.T) {
	dir := t.TempDir()
	a := newAgent(t, dir, 0, Options{MaxSize: 64 << 10, NoSync: true}).tick(1).snapshot()
	done := make(chan struct{})
	go func() {
		defer close(done)
		for range 100 {
			a.tick(1).snapshot()
		}
	}()
	for running := true; running; {
		select {
		case <-done:
			running = false
		default:
		}
		opened, err := trace.Open(dir)
		if err != nil || len(opened.Warnings) > 0 || len(opened.Jobs) != 1 {
			t.Errorf("opening gave %v and %+v", err, opened)
			<-done
			return
		}
		expectCheckpoints(t, opened.Jobs[0])
		_ = opened.Close()
	}
}
