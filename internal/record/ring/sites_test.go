package ring

import (
	"slices"
	"testing"

	"mpitrace/shim/shm"
	"mpitrace/trace"
)

const (
	lineSite = 1<<63 | iota
	calledSite
)

func (w *writer) noteLine(number, line uint64, names string) {
	words := make([]uint64, len(names)/8+1)
	copy(wordsAsText(words), names)
	w.note(shm.NoteLine, append([]uint64{number, line}, words...)...)
}

func (w *writer) sendFrom(site uint64) {
	send := message("MPI_Send", reversed, 0, 5, 64)
	send.Site = site
	w.define(1, send)
	w.call(1, 10, 20)
	w.reader.Drain()
}

func TestASuccessorKnowsTheNotedSites(t *testing.T) {
	w := bookmarked(t)
	w.noteLine(lineSite, 7, "step\x00solve\xff.py")
	w.note(shm.NoteCaller, calledSite, 0x1234, lineSite)
	w.sendFrom(0x1238)
	must(t, w.replaceReader())
	w.sendFrom(calledSite)

	line := trace.PythonSite("solve\ufffd.py", "step", 7)
	sites := w.reader.TakeSites()
	for _, want := range []trace.Site{line, trace.NativeSite("/app", 0x1234).CalledFrom(line.ID)} {
		if !slices.ContainsFunc(sites, func(s trace.Site) bool { return s.ID == want.ID && s.Module == want.Module && s.Caller == want.Caller }) {
			t.Errorf("%+v is not among %+v", want, sites)
		}
	}
}

func TestASiteCannotBeItsOwnCaller(t *testing.T) {
	w := newWriter(t)
	w.note(shm.NoteCaller, calledSite, 0x1234, calledSite)
	w.sendFrom(calledSite)
	if sites := w.reader.TakeSites(); len(sites) != 1 || sites[0].Offset != 0x1234 || sites[0].Caller != 0 {
		t.Errorf("got %+v", sites)
	}
}
