package trace

import (
	"bytes"
	"compress/gzip"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func warns(t *Trace, text string) bool {
	return slices.ContainsFunc(t.Warnings, func(w string) bool { return strings.Contains(w, text) })
}

func TestEveryPrefixGivesWhatItHolds(t *testing.T) {
	sealed := seal(t, sends(t, 4).bytes())
	path, most := save(t, sealed), 40
	for size := len(sealed) - 1; size > 0; size-- {
		if err := os.Truncate(path, int64(size)); err != nil {
			t.Fatal(err)
		}
		opened, err := Open(path)
		if err != nil {
			if most > 0 || !strings.Contains(err.Error(), "cut off") {
				t.Fatalf("at %d bytes: %v", size, err)
			}
			continue
		}
		events, gaps := readAll(opened.Jobs[0], 0)
		if !warns(opened, "cut off") || len(events) > most || len(events) < most-10 || (len(gaps) == 1) != (len(events) < 40) {
			t.Fatalf("at %d bytes: %d events, %d gaps, warnings %q", size, len(events), len(gaps), opened.Warnings)
		}
		most = len(events)
		_ = opened.Close()
	}
}

func TestDamageCostsOnlyTheChunksThatItTouches(t *testing.T) {
	sealed := seal(t, sends(t, 6).bytes())
	path := save(t, nil)
	for name, damage := range map[string]func(data []byte, at int) []byte{
		"flipped":  func(data []byte, at int) []byte { data[at] ^= 0x10; return data },
		"removed":  func(data []byte, at int) []byte { return slices.Delete(data, at, at+1) },
		"inserted": func(data []byte, at int) []byte { return slices.Insert(data, at, []byte(marker+"xyz")...) },
	} {
		for at := len(Preamble); at < len(sealed); at += 3 {
			if err := os.WriteFile(path, damage(slices.Clone(sealed), at), 0o600); err != nil {
				t.Fatal(err)
			}
			opened, err := Open(path)
			if err != nil {
				t.Fatalf("with byte %d %s: %v", at, name, err)
			}
			events, gaps := readAll(opened.Jobs[0], 0)
			if len(opened.Warnings) == 0 || len(events) < 50 || (len(gaps) > 0) != (len(events) < 60) {
				t.Fatalf("with byte %d %s: %d events, %d gaps, warnings %q", at, name, len(events), len(gaps), opened.Warnings)
			}
			_ = opened.Close()
		}
	}
}

func TestDamagedStartIsPassedOver(t *testing.T) {
	sealed := seal(t, sends(t, 6).bytes())
	clear(sealed[:100])
	opened := openBytes(t, sealed)
	if events, _ := readAll(opened.Jobs[0], 0); len(events) != 60 || !warns(opened, "damaged") {
		t.Errorf("%d events, and warnings %q", len(events), opened.Warnings)
	}
}

func TestOtherFilesAreNamed(t *testing.T) {
	sealed := seal(t, sends(t, 1).bytes())
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	_, _ = w.Write(sealed)
	_ = w.Close()
	newer := slices.Clone(sealed)
	newer[len(signature)]++
	pipe := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{
		save(t, nil): "is empty", save(t, []byte("rank 0: hello\n")): "is not a trace", save(t, zipped.Bytes()): "gunzip",
		save(t, newer): "version 3", t.TempDir(): "is a folder", pipe: "is a pipe", "/dev/zero": "device",
		save(t, bytes.ReplaceAll(sealed, []byte("\n"), []byte("\r\n"))):        "text mode",
		save(t, bytes.ReplaceAll(sealed, []byte("\r\n"), []byte("\n"))):        "text mode",
		save(t, slices.Concat(make([]byte, 257), []byte("ustar\x00"), sealed)): "tar -xf",
	} {
		if _, err := Open(path); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), path) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAdditionsOfALaterReleaseAreSkippedAndSurviveAMerge(t *testing.T) {
	payload, err := cborEncoder.Marshal(map[string]any{"program": "srun", "colour": []int{1, 2}})
	if err != nil {
		t.Fatal(err)
	}
	file := sends(t, 2).addRaw(t, header{kind: 99}, []byte("state")).addRaw(t, header{kind: 200}, []byte("history")).
		addRaw(t, header{kind: kindRun}, slices.Concat([]byte{byte(len(payload))}, payload, []byte("more")))
	sealed := seal(t, file.bytes())
	opened := openBytes(t, sealed)
	if events, _ := readAll(opened.Jobs[0], 0); len(events) != 20 || len(opened.Warnings) > 0 || opened.Run.Program != "srun" {
		t.Errorf("%d events, and warnings %q", len(events), opened.Warnings)
	}
	if !bytes.Contains(sealed, []byte("history")) || !bytes.Equal(seal(t, slices.Concat(sealed, sealed)), sealed) {
		t.Error("merging lost a chunk, or kept one twice")
	}
}

func TestControlCharactersAreReplaced(t *testing.T) {
	const hostile, harmless = "a\x1b[2J\n\u009b\u202e\xffé", "a?[2J???????é"
	var file recording
	recorder := file.recorder(0)
	call := plain("MPI_Allreduce")
	call.Op = hostile
	addAll(recorder, call)
	job := file.record(t, &Host{
		Part: testPart, Name: hostile, Setups: []Setup{{Settings: map[string]string{hostile: hostile}}},
		Ranks: []*Rank{{Ledger: recorder.Ledger()}},
	}).job(t)
	events, _ := readAll(job, 0)
	for _, text := range []string{job.Hosts[0].Name, job.Setup(0).Settings[harmless], events[0].Call.Op} {
		if text != harmless {
			t.Errorf("read %q", text)
		}
	}
}

func TestValuesOutOfRangeAreMadeHarmless(t *testing.T) {
	wild := &Signature{Peer: 99, Bytes: -7, Group: Members{{Step: 1, Count: 1 << 30}}}
	opened := openBytes(t, new(recording).record(t, &Host{
		Part: testPart, JobSize: 2, At: -5,
		Comms: []*Comm{nil, {ID: 2, Members: Members{{Count: 1 << 30}}}, {ID: 3, Parent: 4}, {ID: 4, Parent: 3}},
		Ranks: []*Rank{nil, {Rank: -1}, {
			Rank: 1, Setup: 5, Start: 1<<63 - 1, Threads: []Thread{{Open: wild, Polling: []Polling{{}}}}, Requests: []Request{{Op: Op{Peer: 2}}},
			Ledger: Ledger{Comms: []CommUse{{Recent: []*Signature{nil}, Sent: []Channel{{Peer: 2, Messages: 1}}}}},
		}},
		Network: &Network{Flows: []Flow{{Rank: 2, RTT: -1}}},
	}).bytes())
	job := opened.Jobs[0]
	r, flow := job.Rank(1), job.Hosts[0].Network.Flows[0]
	open, use := r.Threads[0].Open, r.Ledger.Comms[0]
	for what, holds := range map[string]bool{
		"ranks":     len(job.Hosts[0].Ranks) == 1 && job.Rank(0) == nil && job.Rank(-1) == nil && warns(opened, "no valid rank"),
		"times":     job.Hosts[0].At == 0 && r.Start == maxTime,
		"setup":     job.Setup(1) != nil,
		"comms":     job.Comm(2) == nil && job.Comm(4).Parent == 0 && job.Comm(World).Members.Len() == 2,
		"signature": open.Peer == InvalidPeer && open.Bytes == UnknownSize && open.Group == nil,
		"request":   r.Requests[0].Origin != nil && r.Requests[0].Peer == InvalidPeer && len(r.Threads[0].Polling) == 0,
		"ledger":    len(use.Recent) == 0 && len(use.Sent) == 0,
		"network":   flow.Rank == UnknownOwner && flow.RTT == 0,
	} {
		if !holds {
			t.Errorf("%s: %s", what, asJSON(t, job.Hosts))
		}
	}
}

func TestLimitsHoldInLittleMemory(t *testing.T) {
	bomb := compressor().EncodeAll(make([]byte, 64<<20), nil)
	claiming := func(size uint32) []byte {
		h := header{kind: kindHost, size: size, stored: uint32(len(bomb)), checksum: checksum(bomb)}
		chunk := append(make([]byte, headerSize), bomb...)
		h.put(chunk)
		return append([]byte(Preamble), chunk...)
	}
	records := slices.Concat([]byte("\xa1\x65ranks\x9a\x00\x10\x00\x00"), bytes.Repeat([]byte{0xa0}, 1<<20))
	w := newDictionaryWriter()
	w.unsigned(uint64(len(records)))
	falseHeader := make([]byte, headerSize)
	(&header{kind: kindHost, stored: 1 << 20}).put(falseHeader)

	for want, content := range map[string][]byte{
		"exceeds the limits": claiming(64 << 20),
		"is unreadable":      claiming(1000),
		"claim 1048576":      new(recording).addRaw(t, header{kind: kindHost}, append(w.data, records...)).bytes(),
		"the limit is":       new(recording).record(t, &Host{JobSize: maxRanks + 1}).bytes(),
		"is damaged":         append([]byte(Preamble), bytes.Repeat(falseHeader, 50_000)...),
	} {
		path := save(t, content)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := Open(path)
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; err == nil || !strings.Contains(err.Error(), want) || used > 16<<20 {
			t.Errorf("got %v after %d bytes, want %q", err, used, want)
		}
	}
}

func TestMalformedChunkBecomesAGap(t *testing.T) {
	file := sends(t, 4)
	h, _ := parseHeader(file.chunks[1])
	file.chunks = slices.Delete(file.chunks, 1, 2)
	noise := make([]byte, 100)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	job := file.addRaw(t, h, noise).job(t)
	cursor, gaps := job.Events(0), 0
	for batch := cursor.Next(); batch != nil; batch = cursor.Next() {
		if batch.Gap != nil {
			gaps++
		}
	}
	if gaps != 2 || cursor.Err() == nil || cursor.Next() != nil {
		t.Errorf("%d gaps, and the error %v", gaps, cursor.Err())
	}
}
