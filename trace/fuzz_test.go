package trace_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"runtime/debug"
	"slices"
	"testing"
	"time"
	"unicode"

	"mpitrace/analyze"
	"mpitrace/analyze/compare"
	"mpitrace/analyze/report"
	"mpitrace/export"
	"mpitrace/export/html"
	"mpitrace/export/otf2"
	"mpitrace/export/otlp"
	"mpitrace/export/perfetto"
	"mpitrace/export/pprof"
	"mpitrace/internal/present/textreport"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

// story is a job that has some of everything, and that ends in one of three ways.
func story(ending int) *tracetest.Job {
	job := tracetest.New(4).OnHosts(2)
	job.Run = &trace.Run{Program: "mpirun"}
	pair, window := job.Comm("pair", 3, 1), job.Comm("window", 0, 1, 2, 3)
	window.Kind = trace.Window
	for r := range job.All {
		next, previous := (r.ID+1)%4, (r.ID+3)%4
		for step := range 3 {
			r.Run(time.Duration(1+r.ID)*100*time.Millisecond, "smooth a.c:5", "main a.c:4")
			r.Wait(r.Irecv(trace.AnySource, step, 1<<20), r.Isend(next, step, 1<<20).At("halo a.c:1"))
			r.Sendrecv(next, previous, 9, 8)
			r.Allreduce(8).At("sum a.c:2").Under("VecNorm in /usr/lib/libpetsc.so", "sum a.c:2")
		}
		r.Call("MPI_Alltoallw").With(func(s *trace.Signature) {
			s.SendSizes, s.RecvSizes = []int64{8, 8, 8, 8}, []int64{8, 8, 8, 8}
			s.Type = &trace.Datatype{Constructor: "vector", Size: 8, Extent: 64, Blocks: 2}
		})
		r.Call("MPI_Win_post").On(window).With(func(s *trace.Signature) { s.Group = tracetest.Members(next) })
		r.Message("MPI_Win_lock", next, 0, 0).On(window)
		r.Message("MPI_Iprobe", next, 1, 0).FailedPolls(50, time.Millisecond)
	}
	job.Rank(1).Bcast(3, 64).On(pair).Lost()
	job.Rank(3).Bcast(3, 64).On(pair)
	job.Rank(2).Send(9, 0, 8).Fails(6)
	job.Rank(3).Setenv("UCX_TLS", "tcp")
	addNetwork(job.Host(0), 0, "192.0.2.1:1", "192.0.2.2:2")
	addNetwork(job.Host(1), 2, "192.0.2.2:2", "192.0.2.1:1")
	switch ending {
	case 0:
		job.Finalize()
	case 1:
		for r := range job.All {
			r.Bcast(0, 150<<20).Hang()
		}
	default:
		r := job.Rank(0)
		r.OnRequests("MPI_Testany", r.Irecv(1, 5, 8), r.Call("MPI_Ibarrier")).Hang()
		job.Rank(1).Send(0, 6, 1<<20).Hang()
		job.Rank(2).Doing(trace.Blocked, "read io.c:3", "main a.c:4")
		job.Rank(3).Kill("SIGSEGV")
	}
	return job
}

func addNetwork(h *tracetest.Host, rank int32, local, remote string) {
	flow := trace.Flow{
		Rank: rank, Local: netip.MustParseAddrPort(local), Remote: netip.MustParseAddrPort(remote),
		First: h.Time(0), Last: h.Time(5 * time.Second), Waiting: h.Time(time.Second), InFlight: 1 << 16, Backoff: 5,
		FlowTotals: trace.FlowTotals{Acked: 1 << 20, Segments: 1000, Retransmitted: 100, Sending: time.Second}, Packets: &trace.FlowPackets{},
	}
	device := trace.Device{Name: "eth0", Up: true, Errors: []trace.Counter{{Name: "tx_errors", Rise: 1, Rose: flow.Waiting}}}
	h.Network = &trace.Network{
		At: flow.Last, Sources: trace.NetworkSources{Sockets: true, NIC: true}, Flows: []trace.Flow{flow},
		NICs:  []trace.NIC{{Device: device, MTU: 1500, Addresses: []netip.Prefix{netip.PrefixFrom(flow.Local.Addr(), 24)}}},
		Ports: []trace.RDMAPort{{Device: device, State: "DOWN"}},
	}
	h.NetworkLogs = []*trace.NetworkLog{{
		From: flow.First, To: flow.Last, Traffic: []trace.DeviceBytes{{Device: "eth0", From: flow.First, To: flow.Last, Sent: 1 << 20}},
		Events: []trace.NetworkEvent{{At: flow.Waiting, Kind: trace.NetRetransmit, Rank: rank, Local: flow.Local, Remote: flow.Remote}},
	}}
}

const endings = 3

// consume reads all of a file, as the commands do, and checks what Trace promises.
func consume(t *testing.T, path string, content []byte) {
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	opened, err := trace.Open(path)
	if err != nil {
		return
	}
	defer opened.Close()
	for _, job := range opened.Jobs {
		if _, err := json.Marshal(job.Hosts); err != nil {
			t.Errorf("the state cannot be shown: %v", err)
		}
		for _, h := range job.Hosts {
			for range h.NetworkLogs() {
			}
		}
		for r := range job.Ranks {
			checkHistory(t, job, r.Rank)
		}
		found := analyse(t, job)
		if found != nil && len(content)%slowShare == 0 {
			exportAll(t, job, found)
		}
	}
	if len(content)%slowShare == 0 {
		compareWithItself(t, opened)
	}
}

// Only one file in slowShare is exported and compared, which takes ten times as long as the rest.
const slowShare = 8

// exportAll lets a format refuse a job, but not crash.
func exportAll(t *testing.T, job *trace.Job, found *report.Report) {
	for _, write := range []func(io.Writer, export.Source) ([]string, error){html.Write, otlp.Write, perfetto.Write, pprof.Write} {
		_, _ = write(io.Discard, export.Source{Job: job, Report: found})
	}
	if job.Size <= 16 { // it makes two files for each rank
		_, _ = otf2.Write(t.TempDir(), "traces", export.Source{Job: job, Report: found})
	}
}

func compareWithItself(t *testing.T, opened *trace.Trace) {
	runs, err := compare.Summarize("run", opened, report.CodeRules{})
	for n := 2; err == nil && n <= 3; n++ {
		result, _ := compare.Runs(slices.Repeat(runs, n))
		_, err := json.Marshal(result)
		if err = errors.Join(err, textreport.Comparison(terminal{t}, result), html.WriteComparison(io.Discard, result)); err != nil {
			t.Errorf("the comparison cannot be shown: %v", err)
		}
	}
}

// terminal fails the test when it gets a character that would control one.
type terminal struct{ *testing.T }

func (t terminal) Write(text []byte) (int, error) {
	if bytes.ContainsFunc(text, func(r rune) bool { return r != '\n' && unicode.IsControl(r) }) {
		t.Errorf("the terminal got %q", text)
	}
	return len(text), nil
}

func analyse(t *testing.T, job *trace.Job) *report.Report {
	found, err := analyze.Job(job, analyze.Options{})
	if err != nil {
		return nil
	}
	_, err = json.Marshal(found)
	if err = errors.Join(err, textreport.Full(terminal{t}, found)); err != nil {
		t.Errorf("the report cannot be shown: %v", err)
	}
	return found
}

func checkHistory(t *testing.T, job *trace.Job, rank int32) {
	cursor := job.Events(rank)
	for batch := cursor.Next(); batch != nil; batch = cursor.Next() {
		for _, e := range batch.Events {
			strays := slices.ContainsFunc(e.Call.Ops, func(op trace.Op) bool { return int(op.Peer) >= job.Size || op.Origin == nil })
			if e.Enter < 0 || e.Exit < e.Enter || strays || int(e.Call.Peer) >= job.Size || batch.Calls[e.Call.Index()] != e.Call {
				t.Fatalf("rank %d has the event %+v of %+v", rank, e, e.Call)
			}
		}
	}
}

// FuzzFile changes the bytes of a file, and so tries the framing.
func FuzzFile(f *testing.F) {
	content, err := os.ReadFile(story(0).Write(f))
	if err != nil {
		f.Fatal(err)
	}
	f.Add(content)
	f.Fuzz(func(t *testing.T, content []byte) { consume(t, filepath.Join(t.TempDir(), "trace"), content) })
}

// FuzzContent changes what chunks hold, and gives them right checksums.
func FuzzContent(f *testing.F) {
	for ending := range endings {
		f.Add(trace.Unpack(f, story(ending).Write(f)))
	}
	f.Fuzz(func(t *testing.T, unpacked []byte) {
		consume(t, filepath.Join(t.TempDir(), "trace"), trace.Pack(unpacked))
	})
}

// forSeeds runs a trial for each of some seeds, and names the one that fails.
func forSeeds(t *testing.T, seeds uint64, trial func(*rand.Rand)) {
	for seed := range seeds {
		func() {
			defer func() {
				if cause := recover(); cause != nil {
					t.Errorf("%v\n%s", cause, debug.Stack())
				}
				if t.Failed() {
					t.Fatalf("with seed %d", seed)
				}
			}()
			trial(rand.New(rand.NewPCG(seed, 0)))
		}()
	}
}

func TestBulkChangedBytesOfContent(t *testing.T) {
	path := filepath.Join(t.TempDir(), "trace")
	for ending := range endings {
		original := trace.Unpack(t, story(ending).Write(t))
		forSeeds(t, 150, func(random *rand.Rand) {
			unpacked := slices.Clone(original)
			for range 1 + random.IntN(8) {
				at := random.IntN(len(unpacked))
				unpacked[at] = [...]byte{0, 0x7f, 0xff, unpacked[at] + 1, unpacked[at] - 2, byte(random.Int())}[random.IntN(6)]
			}
			consume(t, path, trace.Pack(unpacked))
		})
	}
}

func TestBulkExtremeValuesOfState(t *testing.T) {
	path := filepath.Join(t.TempDir(), "trace")
	for ending := range endings {
		sound := story(ending).Write(t)
		forSeeds(t, 150, func(random *rand.Rand) {
			opened, err := trace.Open(sound)
			content, readErr := os.ReadFile(sound)
			if err != nil || readErr != nil {
				t.Fatal(err, readErr)
			}
			defer opened.Close()
			for _, h := range opened.Jobs[0].Hosts {
				identity := *h
				distort(reflect.ValueOf(h).Elem(), random, 20+random.IntN(200))
				h.Part, h.Job, h.At = identity.Part, identity.Job, max(h.At, identity.At+1) // so that it supersedes the sound one
				if content, err = trace.AppendRecord(content, h, 0, 0); err != nil {
					t.Fatal(err)
				}
			}
			consume(t, path, content)
		})
	}
}

// distort gives one value in so many an extreme.
func distort(value reflect.Value, random *rand.Rand, rarity int) {
	extremes := [...]int64{0, 1, 2, 3, 4, -1, -2, -4, -5, 1000, math.MaxInt32, math.MinInt32, math.MaxInt64, math.MinInt64}
	extreme := extremes[random.IntN(len(extremes))]
	switch kind, hit := value.Kind(), random.IntN(rarity) == 0; {
	case !value.CanSet():
	case hit && value.CanInt():
		value.SetInt(extreme)
	case hit && value.CanUint():
		value.SetUint(uint64(extreme))
	case hit && kind == reflect.Bool:
		value.SetBool(!value.Bool())
	case hit && kind == reflect.String && extreme != 0:
		value.SetString("\x1b[2J%s")
	case hit && kind == reflect.Slice && extreme > 0:
		value.Set(reflect.AppendSlice(value, value))
	case hit:
		value.SetZero()
	case kind == reflect.Pointer:
		distort(value.Elem(), random, rarity)
	case kind == reflect.Slice:
		for i := range value.Len() {
			distort(value.Index(i), random, rarity)
		}
	case kind == reflect.Struct:
		for _, member := range value.Fields() {
			distort(member, random, rarity)
		}
	}
}
