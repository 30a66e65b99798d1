package ring

import (
	"testing"

	"mpitrace/shim/calls"
	"mpitrace/shim/shm"
)

func TestABreachIsNewsAndOutlastsItsReader(t *testing.T) {
	w := bookmarked(t)
	before := w.reader.Activity().Changes
	raw := &w.header.Breaches[0]
	*raw = shm.Breach{Call: shm.Side{Site: 0x2000, Comm: reversed, Function: uint32(calls.Lookup("MPI_Send"))}, Values: [4]int64{-7}, Count: 3}
	copy(raw.Rule[:], "sample")
	w.header.Breach_count = 1
	if w.reader.Activity().Changes == before {
		t.Error("a breach brings no new snapshot")
	}
	for tag := range int32(300) { // enough for a bookmark
		w.define(5, message("MPI_Send", reversed, 1, tag, 8))
		w.call(5, 1, 2)
	}
	w.reader.Drain()
	must(t, w.replaceReader())
	got := w.reader.State().Breaches
	if len(got) != 1 {
		t.Fatalf("the breaches are %+v", got)
	}
	if b := got[0]; b.Rule != "sample" || b.Count != 3 || b.Values[0] != -7 || b.Other != nil || b.Call.Site == 0 || b.Call.Peer != jobSize-1 {
		t.Errorf("the breach is %+v, of %+v", b, b.Call)
	}
}
