package redact

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/fxamacker/cbor/v2"
	"github.com/klauspost/compress/zstd"

	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

var (
	canaryAddress = netip.MustParseAddr("2001:db8:cafe:f00d:e42:a1ff:feb2:c3d4")
	canarySite    = trace.NativeSite("canary", 1).ID
)

// planter fills every field, and gives each text a canary that is named for its field.
type planter struct {
	form    string // has %s for the canary
	planted map[string]class
}

func (p planter) fill(v reflect.Value, name string, c class) {
	text := strings.ReplaceAll(p.form, "%s", name)
	switch target := v.Addr().Interface().(type) {
	case *trace.Private:
		*target, p.planted[name] = []byte("Assertion "+text+" failed\nendpoint timeout "+text), c
	case *map[string]string:
		*target, p.planted[name] = map[string]string{text: "1", "UCX_TLS": text}, c
	case *netip.Addr:
		*target, p.planted[name] = canaryAddress.WithZone(name), c
	case *netip.AddrPort:
		*target, p.planted[name] = netip.AddrPortFrom(canaryAddress.WithZone(name), 1), c
	case *netip.Prefix:
		*target = netip.PrefixFrom(canaryAddress, 64)
	case *trace.SiteID:
		*target = canarySite
	default:
		p.fillByKind(v, name, text, c)
	}
}

func (p planter) fillByKind(v reflect.Value, name, text string, c class) {
	switch kind := v.Kind(); {
	case kind == reflect.String:
		v.SetString(text)
		p.planted[name] = c
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		p.fill(v.Elem(), name, c)
	case kind == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		p.fill(v.Index(0), name, c)
	case kind == reflect.Struct:
		for field, value := range v.Fields() {
			if c := classOf(v.Type(), field.Name); field.IsExported() && c != unstored {
				p.fill(value, "canary"+v.Type().Name()+field.Name+"Q", c)
			}
		}
	case v.CanInt():
		v.SetInt(1)
	case v.CanUint():
		v.SetUint(1)
	}
}

type appender struct{ file *[]byte }

func (appender) Stretch() int                    { return 0 }
func (a appender) Append(chunk []byte, _ uint64) { *a.file = append(*a.file, chunk...) }

// plant writes a trace with a record of each kind and a call, after the edit of its host.
func plant(t *testing.T, form string, edit func(*trace.Host)) (path string, planted map[string]class) {
	t.Helper()
	p, file := planter{form, map[string]class{}}, []byte(trace.Preamble)
	for _, record := range trace.NewRecords() {
		p.fill(reflect.ValueOf(record).Elem(), "", nested)
		if h, ok := record.(*trace.Host); ok {
			edit(h)
		}
		var err error
		file, err = trace.AppendRecord(file, record, 1, 0)
		must(t, err)
	}
	var call trace.Call
	p.fill(reflect.ValueOf(&call).Elem(), "", nested)
	recorder := trace.NewRecorder(1, 1, appender{&file})
	recorder.Add(&call, 1, 2, 1)
	recorder.Flush()
	return save(t, file), p.planted
}

func save(t *testing.T, file []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "run.trace")
	must(t, os.WriteFile(path, file, 0o600))
	return path
}

func TestNoCanaryPasses(t *testing.T) {
	forms := []string{"%s", "/usr/lib/%s/libmpi-%s.so.1", "/src/petsc-%s/%s_7.c", "error at %s:22 (%s@%s.example), %s=^%s", "std::sort<%s>", "standard input (%s)"}
	for _, form := range forms {
		for _, symbols := range []bool{true, false} {
			path, planted := plant(t, form, func(*trace.Host) {})
			copied, _ := copyOf(t, path, Options{Symbols: symbols})
			before, after := tracetest.Decompressed(t, path), bytes.ToLower(tracetest.Decompressed(t, copied))
			for canary, c := range planted {
				mayStay := c == fixed || c == product || !symbols && (c == symbol || strings.HasSuffix(form, ".c") && slices.Contains([]class{source, prose, settings}, c))
				if !bytes.Contains(before, []byte(canary)) {
					t.Errorf("%s was not planted", canary)
				} else if stays := bytes.Contains(after, bytes.ToLower([]byte(canary))); stays && !mayStay || !stays && c == fixed {
					t.Errorf("as %q with symbols %v, %s stays: %v", form, symbols, canary, stays)
				}
			}
			for _, secret := range [][]byte{
				canaryAddress.AsSlice()[:6], canaryAddress.AsSlice()[10:],
				binary.BigEndian.AppendUint64(nil, uint64(canarySite)), binary.AppendUvarint(nil, uint64(canarySite)),
			} {
				if !bytes.Contains(before, secret) || bytes.Contains(tracetest.Decompressed(t, copied), secret) {
					t.Errorf("the bytes %x were not planted, or stay", secret)
				}
			}
		}
	}
}

func TestUsersAndHostsLeaveTheNamesThatStay(t *testing.T) {
	path, _ := plant(t, "%s", func(h *trace.Host) {
		h.Name, h.User, h.BatchJob = "blue-07.lab.example", "akhan", "8812345"
		h.Machine.Kernel, h.Setups[0].Version = "6.1.0-AKhan", "5.0.3 built on blue-07"
		h.Setups[0].Settings = map[string]string{"UCX_akhan_X": "8812345", "MPICH_A": "blue-07.lab.example:22"}
		h.Sites[0].Function, h.Sites[0].File = "akhan_solve", "/x/akhan.c"
		h.Problems = []string{"job 8812345 of akhan cannot reach lab.example"}
	})
	copied, _ := copyOf(t, path, Options{})
	wantText(t, strings.ToLower(string(tracetest.Decompressed(t, copied))), []string{"6.1.0-user1", "user1_solve", "job batch1 of user1 cannot reach domain1"},
		"akhan", "blue", "lab.example", "8812345")
}

// chunk makes one by the specification.
func chunk(kind byte, part uint64, payload []byte) []byte {
	le, table := binary.LittleEndian, crc32.MakeTable(crc32.Castagnoli)
	encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest))
	stored := encoder.EncodeAll(payload, nil)
	header := append(le.AppendUint64([]byte{0x8c, 'M', 'T', 'c', kind, 0, 2, 0}, part), make([]byte, 28)...)
	header = le.AppendUint32(le.AppendUint32(le.AppendUint32(header, uint32(len(stored))), uint32(len(payload))), crc32.Checksum(stored, table))
	return append(le.AppendUint32(header, crc32.Checksum(header, table)), stored...)
}

func TestWhatAReaderPassesOverIsLeftOut(t *testing.T) {
	const kindHost = 3
	state, err := cbor.Marshal(map[string]any{"part": 2, "name": "b", "job_size": 2, "later": "canary key", "ranks": []any{map[string]int{"rank": 1}}})
	must(t, err)
	tables := fmt.Sprintf("%s\x09\x0acanary row\x00", make([]byte, 8))
	file := slices.Concat([]byte(trace.Preamble), chunk(77, 1, []byte("canary state")), chunk(200, 1, []byte("canary history")), []byte("canary damage"),
		chunk(kindHost, 2, slices.Concat(binary.AppendUvarint(nil, uint64(len(state))), state, []byte(tables+"canary tail"))))
	for at, arch := range []string{"canary snapshot", "x86_64"} {
		file, err = trace.AppendRecord(file, &trace.Host{Part: 1, Name: "a", At: trace.Time(at), Machine: trace.Machine{Arch: arch}, Ranks: []*trace.Rank{{}}}, 0, 0)
		must(t, err)
	}
	file, err = trace.AppendSummaries(file, []trace.Summary{{Verdict: "canary summary"}})
	must(t, err)

	copied, _ := copyOf(t, save(t, file), Options{})
	wantText(t, string(tracetest.Decompressed(t, copied)), []string{"x86_64", "host1", "host2", damageNote}, "canary")
	if job := open(t, copied).Jobs[0]; job.Rank(0) == nil || job.Rank(1) == nil {
		t.Error("the copy lacks a rank")
	}
}
