package trace

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

type countedReads struct {
	io.ReaderAt
	reads int
}

func (c *countedReads) ReadAt(p []byte, at int64) (int, error) {
	c.reads++
	return c.ReaderAt.ReadAt(p, at)
}

func summaryFile(t *testing.T, all ...Summary) []byte {
	t.Helper()
	file, err := AppendSummaries([]byte(Preamble), all)
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func TestSummariesTakeOneOrTwoReads(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for jobs, wantReads := range map[int]int{1: 1, 2000: 2} {
		var all []Summary
		for range jobs {
			all = append(all, Summary{
				Run: "r", Job: fmt.Sprint(random.Uint64()), Seconds: 10, Cores: 4, ExitStatus: new(0), Lost: CoreSeconds{Hang: 8},
				Findings: []SummaryFinding{{Kind: "slow-link", Hosts: strings.Fields("a b c d e f g h"), Links: []Link{{"a", "eth0"}}}},
			})
		}
		file := summaryFile(t, all...)
		reader := &countedReads{ReaderAt: bytes.NewReader(file)}
		got, err := ReadSummaries(reader, int64(len(file)))
		if err != nil || !reflect.DeepEqual(got, all) || reader.reads != wantReads {
			t.Errorf("%d jobs: %d came back in %d reads: %v", jobs, len(got), reader.reads, err)
		}
	}
}

func TestEveryCutIsUnfinishedAndEveryChangeDamage(t *testing.T) {
	file := summaryFile(t, Summary{Run: "r", Job: "j"})
	for i := range file {
		if _, err := ReadSummaries(bytes.NewReader(file), int64(i)); !errors.Is(err, ErrUnfinished) {
			t.Errorf("cut at %d: %v", i, err)
		}
		changed := slices.Clone(file)
		changed[i] ^= 0x40
		if _, err := ReadSummaries(bytes.NewReader(changed), int64(len(file))); !errors.Is(err, ErrDamaged) {
			t.Errorf("changed at %d: %v", i, err)
		}
	}
}

func TestASummaryIsBounded(t *testing.T) {
	s := (&Summary{
		Verdict: strings.Repeat("é\x1b\n", 1000), Seconds: 10, Cores: 2, Ranks: -1, Lost: CoreSeconds{15, 1e300, -1},
		Findings: make([]SummaryFinding, 100), Efficiency: &Efficiency{Parallel: 7},
	}).Bounded()
	if len(s.Verdict) > maxVerdict || !utf8.ValidString(s.Verdict) || strings.ContainsAny(s.Verdict, "\x1b\n") ||
		s.Ranks != 0 || s.Lost != (CoreSeconds{15, 5, 0}) || len(s.Findings) != maxFindings || s.Efficiency.Parallel != 1 {
		t.Errorf("got %+v", s)
	}
}

func TestAStaleSummaryIsNotRunning(t *testing.T) {
	for outcome, want := range map[string]string{"running": "unknown", "hung": "hung"} {
		s := Summary{Outcome: outcome, Live: true, Expires: 100}
		if fresh, stale := s.AsOf(time.Unix(0, 99)), s.AsOf(time.Unix(0, 101)); !fresh.Live || fresh.Outcome != outcome || stale.Live || stale.Outcome != want {
			t.Errorf("%s is %+v, and later %+v", outcome, fresh, stale)
		}
	}
}

func TestHostLists(t *testing.T) {
	for names, want := range map[string]HostList{
		"n003 n001 n002 n002 n010 login": "login,n[001-003,010]",
		"h9 h10 h11 h1":                  "h[1,9-11]",
		"r1n1.a2.org r1n2.a2.org r2n1":   "r1n[1-2].a2.org,r2n1",
		"a,b[1]":                         "a?b?1?",
	} {
		if got := MakeHostList(strings.Fields(names)); got != want {
			t.Errorf("%s gives %s, want %s", names, got, want)
		}
	}
	random := rand.New(rand.NewPCG(3, 4))
	for range 200 {
		var names []string
		for range 1 + random.IntN(60) {
			names = append(names, fmt.Sprintf("%s%0*d%s", []string{"", "n", "n0", "x1c"}[random.IntN(4)], random.IntN(4), random.IntN(15), []string{"", "-ib", ".b7"}[random.IntN(3)]))
		}
		list := MakeHostList(names)
		if got := slices.Sorted(slices.Values(list.Names())); !slices.Equal(got, slices.Compact(slices.Sorted(slices.Values(names)))) {
			t.Fatalf("%v gives %s, and that %v", names, list, got)
		}
	}
	if got := HostList("n[1-999999999],[,x[a-b]").Names(); len(got) != maxListedHosts {
		t.Errorf("a list without end has %d names", len(got))
	}
}
