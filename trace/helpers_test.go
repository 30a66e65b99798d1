package trace

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"mpitrace/shim/calls"
	"mpitrace/trace/layout"
)

func plain(name string) *Call {
	return &Call{Signature: &Signature{Func: calls.Lookup(name), Peer: NoPeer}}
}

// transfer returns a blocking call on World that has one operation.
func transfer(name string, kind OpKind, peer, tag int32, bytes int64) *Call {
	s := &Signature{Func: calls.Lookup(name), Comm: World, Peer: peer, Tag: tag, Count: bytes, Bytes: bytes}
	return &Call{Signature: s, Ops: []Op{{Kind: kind, Begins: true, Ends: true, Origin: s, Peer: peer, Tag: tag, Bytes: bytes}}}
}

// recording is a file of chunks in the making.
type recording struct {
	chunks  [][]byte
	stretch int
}

const testPart = 7

func (r *recording) Stretch() int                  { return r.stretch }
func (r *recording) Append(chunk []byte, _ uint64) { r.chunks = append(r.chunks, slices.Clone(chunk)) }

func (r *recording) recorder(rank int32) *Recorder { return NewRecorder(testPart, rank, r) }

func (r *recording) record(t testing.TB, record Record) *recording {
	t.Helper()
	chunk, err := AppendRecord(nil, record, testPart, uint32(len(r.chunks)))
	if err != nil {
		t.Fatal(err)
	}
	r.Append(chunk, 0)
	return r
}

// finish adds the state of a job of four ranks, of which the recorders have some.
func (r *recording) finish(t testing.TB, recorders ...*Recorder) *recording {
	t.Helper()
	host := &Host{Part: testPart, Job: "job", JobSize: 4, Name: "h1", Setups: []Setup{{}}}
	for _, recorder := range recorders {
		host.Ranks = append(host.Ranks, &Rank{Rank: recorder.Rank, Ledger: recorder.Ledger()})
	}
	return r.record(t, host)
}

func (r *recording) bytes() []byte { return append([]byte(Preamble), slices.Concat(r.chunks...)...) }

// addRaw adds a chunk with any payload, and right checksums.
func (r *recording) addRaw(t testing.TB, h header, payload []byte) *recording {
	t.Helper()
	chunk, err := appendChunk(nil, h, 0, payload)
	if err != nil {
		t.Fatal(err)
	}
	r.Append(chunk, 0)
	return r
}

func save(t testing.TB, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "run.trace")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func openBytes(t testing.TB, content []byte) *Trace {
	t.Helper()
	opened, err := Open(save(t, content))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = opened.Close() })
	return opened
}

func (r *recording) job(t testing.TB) *Job { return openBytes(t, r.bytes()).Jobs[0] }

func seal(t testing.TB, content []byte) []byte {
	t.Helper()
	var sealed bytes.Buffer
	if _, err := Merge(&sealed, []layout.File{{Path: save(t, content)}}, nil); err != nil {
		t.Fatal(err)
	}
	return sealed.Bytes()
}

// readAll returns a rank's events and gaps, in order.
func readAll(job *Job, rank int32) (events []Event, gaps []*Gap) {
	cursor := job.Events(rank)
	for batch := cursor.Next(); batch != nil; batch = cursor.Next() {
		if batch.Gap != nil {
			gaps = append(gaps, batch.Gap)
		}
		events = append(events, batch.Events...)
	}
	return events, gaps
}

// asJSON shows all that is exported of a value, through its pointers.
func asJSON(t testing.TB, value any) string {
	t.Helper()
	text, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// fill gives every exported field a valid value other than zero, so that a field which the writer
// or the reader forgets shows in a round trip.
func fill(value reflect.Value, random *rand.Rand) {
	switch p := value.Addr().Interface().(type) {
	case *calls.Func:
		*p = calls.All()[random.IntN(len(calls.All()))]
		return
	case *Members:
		*p = MembersOf(3, 0, 1, OutsideJob)
		return
	case *netip.Addr:
		*p = netip.MustParseAddr("fe80::1%eth0")
		return
	case *netip.AddrPort:
		*p = netip.MustParseAddrPort("192.0.2.1:80")
		return
	case *netip.Prefix:
		*p = netip.MustParsePrefix("192.0.2.1/24")
		return
	}
	switch kind := value.Kind(); {
	case kind == reflect.Struct:
		for field, member := range value.Fields() {
			if field.IsExported() && field.Tag.Get("json") != "-" {
				fill(member, random)
			}
		}
	case kind == reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		fill(value.Elem(), random)
	case kind == reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		fill(value.Index(0), random)
	case kind == reflect.Array:
		for i := range value.Len() {
			fill(value.Index(i), random)
		}
	case kind == reflect.Map:
		key, element := reflect.New(value.Type().Key()).Elem(), reflect.New(value.Type().Elem()).Elem()
		fill(key, random)
		fill(element, random)
		value.Set(reflect.MakeMap(value.Type()))
		value.SetMapIndex(key, element)
	case kind == reflect.String:
		value.SetString(fmt.Sprint("téxt ", random.Int()))
	case kind == reflect.Bool:
		value.SetBool(true)
	case kind == reflect.Int64:
		value.SetInt(1 + random.Int64N(1<<40))
	case kind == reflect.Uint64:
		value.SetUint(1 + random.Uint64N(1<<40))
	case value.CanInt():
		value.SetInt(1 + random.Int64N(3))
	case value.CanFloat():
		value.SetFloat(random.Float64())
	default:
		value.SetUint(1 + random.Uint64N(3))
	}
}

func filled[T any](random *rand.Rand) *T {
	value := new(T)
	fill(reflect.ValueOf(value).Elem(), random)
	return value
}

func filledHost(random *rand.Rand) *Host {
	h := filled[Host](random)
	h.Part, h.JobSize = testPart, 4
	h.Placement.Late[0].Task.MPIFrames, h.Ranks[0].End.Task.MPIFrames = 1, 1
	r := h.Ranks[0]
	h.Suspensions[0].To += h.Suspensions[0].From
	h.Profile.Stacks[0].Caller, r.Samples[0].Stack = 0, 1
	r.Setup, r.Memory.Limit, r.Ledger.Totals[0].Polls = 0, 0, 1
	r.Process.Tasks[0].MPIFrames, r.Process.Earlier[0].MPIFrames, r.Process.Children[0].Task.MPIFrames = 1, 1, 1 // no more than their stacks have
	return h
}
