package model

import (
	"testing"
	"time"

	"mpitrace/internal/test/tracetest"
	"mpitrace/shim/calls"
)

func TestExcessIsWhatARankHasBeyondItsPeers(t *testing.T) {
	const milli = time.Millisecond
	job := tracetest.New(4).OnHosts(2)
	for r := range job.All {
		late := time.Duration(r.ID/3) * milli
		for range 10 {
			r.Run(500*milli+10*late, "common app.c:5") // longest, and more only by a chance amount
			r.Run(100*milli+200*late, "refine app.c:6")
			r.RunBeside(1, 300*late, "worker app.c:3")
			r.Barrier().At("main app.c:10")
			r.Run(100*late, "fsync in /lib/libc.so.6", "save app.c:7").Blocked("fsync", "/out")
			r.Allreduce(8).At("main app.c:11")
		}
	}
	m := Build(job.Finalize().Build(t), Options{ReadHistory: func(*Model) bool { return false }})
	told := func(found []Excess) (text string) {
		for _, e := range found {
			text += e.Statement().String() + " " + e.Over().String() + "; "
		}
		return text
	}
	const refine, save = "refine (app.c:6) 2s; ", "fsync in libc, from save (app.c:7) 1s; "
	for want, got := range map[string][]Excess{
		refine + save: m.Excess(3, nil),
		refine:        m.ExcessBefore(3, nil, calls.Lookup("MPI_Barrier"), job.Site("main app.c:10")),
		save:          m.ExcessBefore(3, []int32{0}, calls.Lookup("MPI_Allreduce"), job.Site("main app.c:11")),
		"":            m.Excess(1, nil),
	} {
		if told(got) != want {
			t.Errorf("got %q, want %q", told(got), want)
		}
	}
}

func TestTheSameWorkBeforeAnotherCallIsNoExcess(t *testing.T) {
	job := tracetest.New(2)
	for range 20 {
		for r := range job.All {
			r.Run(200*time.Millisecond, "forces app.c:5")
		}
		job.Rank(0).Recv(1, 0, 8).At("main app.c:9")
		job.Rank(1).Send(0, 0, 8).At("main app.c:10")
		job.Rank(0).Send(1, 0, 8).At("main app.c:10")
		job.Rank(1).Recv(0, 0, 8).At("main app.c:9")
	}
	m := Build(job.Finalize().Build(t), Options{ReadHistory: func(*Model) bool { return false }})
	receive, site := calls.Lookup("MPI_Recv"), job.Site("main app.c:9")
	if found := append(m.ExcessBefore(0, nil, receive, site), m.ExcessWhenLonger(0, 1, receive, site)...); len(found) > 0 {
		t.Errorf("rank 0 is said to spend %v more in %s", found[0].Over(), found[0].Name)
	}
}
