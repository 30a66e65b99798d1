package analyze_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"mpitrace/analyze"
	"mpitrace/analyze/report"
	"mpitrace/internal/test/storytest"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

const milli = time.Millisecond

// stepsOf returns a copy of every step of a job.
func stepsOf(t *testing.T, job *trace.Job) []analyze.Step {
	t.Helper()
	var steps []analyze.Step
	err := analyze.Walk(job, analyze.Align(job), func(s *analyze.Step) error {
		kept := *s
		kept.Charges, kept.Received = slices.Clone(s.Charges), slices.Clone(s.Received)
		steps = append(steps, kept)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return steps
}

func wantCaused(t *testing.T, analysis *report.Report, byRank ...time.Duration) {
	t.Helper()
	for rank, want := range byRank {
		storytest.WantAbout(t, fmt.Sprint("the waiting caused by rank ", rank), analysis.Timeline.Ranks[rank].Caused, want)
	}
}

func TestWaitingIsSplitByKind(t *testing.T) {
	job := tracetest.New(2)
	a, b := job.Rank(0), job.Rank(1)
	a.Compute(100*milli).Send(1, 0, 8)
	b.Recv(0, 0, 8)
	a.Message("MPI_Ssend", 1, 0, 8)
	b.Compute(200*milli).Recv(0, 0, 8)
	a.Compute(400 * milli).Barrier().At("solve app.c:9")
	b.Barrier().At("solve app.c:9")

	analysis := storytest.Played(t, job)
	w := analysis.Timeline.Waiting
	storytest.WantAbout(t, "late sender", w.LateSender, 100*milli)
	storytest.WantAbout(t, "late receiver", w.LateReceiver, 200*milli)
	storytest.WantAbout(t, "collective", w.Collective, 400*milli)
	wantCaused(t, analysis, 500*milli, 200*milli)
	if c := analysis.Timeline.Causes[0]; c.Rank != 0 || c.Code() != "the code before MPI_Barrier at solve (app.c:9)" {
		t.Errorf("the first cause is %+v", c)
	}
	var path []int32
	for _, leg := range analysis.Timeline.CriticalPath {
		if leg.To-leg.From > 0.01 {
			path = append(path, leg.Rank)
		}
	}
	if !slices.Equal(path, []int32{0, 1, 0}) {
		t.Errorf("the critical path is %+v", analysis.Timeline.CriticalPath)
	}
}

func TestAnExchangeWaitsForItsSender(t *testing.T) {
	for _, bytes := range []int64{8, 1 << 20} {
		job := tracetest.New(2)
		job.Rank(0).Compute(100*milli).Sendrecv(1, 1, 0, bytes)
		job.Rank(1).Sendrecv(0, 0, 0, bytes)
		storytest.WantAbout(t, "late sender", storytest.Played(t, job).Timeline.Waiting.LateSender, 100*milli)
	}
}

func TestARootThatWaitsInAReductionPassesTheBlameOn(t *testing.T) {
	job := tracetest.New(3)
	for r := range job.All {
		for range 10 {
			r.Compute(time.Duration(r.ID/2)*50*milli+milli).Reduce(0, 8)
			r.Bcast(0, 8)
		}
	}
	wantCaused(t, storytest.Played(t, job), 0, 0, 2*10*50*milli)
}

func TestEveryWayToWaitForASender(t *testing.T) {
	for name, receive := range map[string]func(r *tracetest.Rank){
		"wait":     func(r *tracetest.Rank) { r.Wait(r.Irecv(0, 5, 8)) },
		"wildcard": func(r *tracetest.Rank) { r.Wait(r.Irecv(trace.AnySource, trace.AnyTag, 8)) },
		"waitany":  func(r *tracetest.Rank) { r.OnRequests("MPI_Waitany", r.Irecv(0, 5, 8)) },
		"probe":    func(r *tracetest.Rank) { r.Message("MPI_Probe", trace.AnySource, 5, 0); r.Recv(0, 5, 8) },
		"mprobe":   func(r *tracetest.Rank) { r.Message("MPI_Mprobe", 0, 5, 0) },
		"persistent": func(r *tracetest.Rank) {
			request := r.Message("MPI_Recv_init", 0, 5, 8)
			r.OnRequests("MPI_Start", request)
			r.Wait(request)
		},
		"after a cancelled receive": func(r *tracetest.Rank) {
			first, second := r.Irecv(0, 5, 8), r.Irecv(0, 5, 8)
			r.OnRequests("MPI_Cancel", first)
			r.Wait(first)
			r.Wait(second)
		},
	} {
		t.Run(name, func(t *testing.T) {
			job := tracetest.New(2)
			job.Rank(0).Compute(300*milli).Send(1, 5, 8)
			receive(job.Rank(1))
			analysis := storytest.Played(t, job)
			storytest.WantAbout(t, "late sender", analysis.Timeline.Waiting.LateSender, 300*milli)
			wantCaused(t, analysis, 300*milli, 0)
		})
	}
}

func TestCommunicatorsKeepTheirOwnOrder(t *testing.T) {
	job := tracetest.New(4)
	even, odd, inter := job.Comm("even", 0, 2), job.Comm("odd", 3, 1), job.Comm("inter", 0, 2)
	inter.Remote = tracetest.Members(1, 3)
	job.Rank(0).Compute(100 * milli)
	for r := range job.All {
		r.Wait(r.Call("MPI_Ibarrier").On([]*trace.Comm{even, odd}[r.ID%2]))
		if r.ID == 3 {
			r.Compute(300 * milli)
		}
		r.Barrier().On(inter)
	}
	analysis := storytest.Played(t, job)
	wantCaused(t, analysis, 100*milli, 0, 0, 700*milli)
}

func TestWaitsAreChargedThroughChains(t *testing.T) {
	const ranks, steps = 8, 20
	job := tracetest.New(ranks)
	for r := range job.All {
		for range steps {
			r.Compute(10 * milli)
			if r.ID == 2 {
				r.Compute(90 * milli)
			}
			left, right := (r.ID+ranks-1)%ranks, (r.ID+1)%ranks
			r.Wait(r.Irecv(left, 0, 64).At("exchange halo.c:5"), r.Irecv(right, 0, 64), r.Isend(left, 0, 64), r.Isend(right, 0, 64))
		}
		r.Barrier()
	}
	analysis := storytest.Played(t, job)
	wantCaused(t, analysis, 0, 0, (ranks-1)*steps*90*milli, 0, 0, 0, 0, 0)
	if c := analysis.Timeline.Causes[0]; c.Site != "exchange (halo.c:5)" {
		t.Errorf("the first cause is %+v", c)
	}
}

func TestAChainSharesTheBlame(t *testing.T) {
	job := tracetest.New(3)
	job.Rank(0).Compute(100*milli).Send(1, 0, 8)
	job.Rank(1).Recv(0, 0, 8)
	job.Rank(1).Compute(30*milli).Send(2, 0, 8)
	job.Rank(2).Recv(1, 0, 8)
	for _, s := range stepsOf(t, job.Build(t)) {
		if s.Rank == 2 && s.Waiting > milli {
			byRank := map[int32]float64{}
			for _, c := range s.Charges {
				byRank[c.Rank] += c.Time.Seconds()
			}
			storytest.WantAbout(t, "the share of rank 0", byRank[0], 100*milli)
			storytest.WantAbout(t, "the share of rank 1", byRank[1], 30*milli)
			return
		}
	}
	t.Error("rank 2 never waited")
}

func TestBlamePassesThroughARankThatPolls(t *testing.T) {
	job := tracetest.New(3)
	job.Rank(0).Compute(200*milli).Send(1, 0, 8)
	poller := job.Rank(1)
	request := poller.Irecv(0, 0, 8)
	poller.OnRequests("MPI_Test", request).FailedPolls(1e6, 201*milli)
	poller.OnRequests("MPI_Test", request)
	poller.Send(2, 0, 8)
	job.Rank(2).Recv(1, 0, 8)
	analysis := storytest.ReportOn(t, job.Build(t))
	storytest.WantAbout(t, "the waiting of the poller", analysis.Timeline.Ranks[1].Waiting, 0)
	storytest.WantAbout(t, "the waiting caused by rank 0", analysis.Timeline.Ranks[0].Caused, 200*milli)
}

func TestAWildcardKeepsItsPlaceOfPosting(t *testing.T) {
	// The calls between push the wildcard's end into a later batch of the reader.
	for _, between := range []int{0, 300} {
		job := tracetest.New(2)
		job.Rank(0).Send(1, 0, 1)
		job.Rank(0).Compute(50*milli).Send(1, 0, 2)
		r := job.Rank(1)
		wildcard, named := r.Irecv(trace.AnySource, 0, 2), r.Irecv(0, 0, 2)
		r.Wait(named)
		for range between {
			r.Call("MPI_Win_sync")
		}
		r.Wait(wildcard)
		var sends []uint64
		for _, s := range stepsOf(t, job.Build(t)) {
			for _, m := range s.Received {
				sends = append(sends, m.Index)
			}
		}
		if !slices.Equal(sends, []uint64{2, 1}) {
			t.Errorf("with %d calls between, the receives took the sends %v", between, sends)
		}
	}
}

func TestASendThatIsOpenInAnotherThreadIsFound(t *testing.T) {
	job := tracetest.New(2)
	job.Rank(0).NewThread().Compute(100*milli).Send(1, 0, 8).Takes(time.Second)
	job.Rank(0).Compute(500 * milli).Call("MPI_Win_sync")
	job.Rank(1).Recv(0, 0, 8)
	storytest.WantAbout(t, "late sender", storytest.ReportOn(t, job.Build(t)).Timeline.Waiting.LateSender, 100*milli)
}

func TestMatchingResumesAfterAGap(t *testing.T) {
	for lossy := range 2 {
		job := tracetest.New(2)
		for step := range 30 {
			calls := [][]*tracetest.Call{
				{job.Rank(0).Compute(10*milli).Send(1, 0, 8), job.Rank(0).Compute(5 * milli).Barrier()},
				{job.Rank(1).Recv(0, 0, 8), job.Rank(1).Barrier()},
			}
			for _, call := range calls[lossy] {
				if step >= 10 && step < 20 {
					call.Lost()
				}
			}
		}
		analysis := storytest.Played(t, job)
		// The gap of rank 0 lasts until its first send, and so has the wait for that.
		storytest.WantAbout(t, "late sender", analysis.Timeline.Waiting.LateSender, time.Duration(19+lossy)*10*milli)
		storytest.WantAbout(t, "collective", analysis.Timeline.Waiting.Collective, 20*5*milli)
		storytest.WantKinds(t, analysis, report.Straggler)
	}
}

func TestTagsThatNeverRepeat(t *testing.T) {
	const messages = 70_000
	job := tracetest.New(2)
	for tag := range messages {
		job.Rank(0).Compute(20*time.Microsecond).Send(1, tag, 8)
		job.Rank(1).Recv(0, tag, 8)
	}
	built, matched := job.Build(t), 0
	err := analyze.Walk(built, analyze.Align(built), func(s *analyze.Step) error {
		if len(s.Received) == 1 && s.Received[0].Index == s.Index {
			matched++
		}
		return nil
	})
	if err != nil || matched != messages {
		t.Errorf("%d of %d messages were matched: %v", matched, messages, err)
	}
}

func TestSizesLinksAndTraffic(t *testing.T) {
	job := tracetest.New(2).OnHosts(2)
	job.Transfer = func(_, _ int, bytes int64) time.Duration { return time.Duration(2000 + 10*bytes) }
	for range 10 {
		job.Rank(0).Compute(20*milli).Send(1, 0, 1e6)
		job.Rank(1).Recv(0, 0, 2e6)
		for r := range job.All {
			r.Barrier()
		}
	}
	timeline := storytest.Played(t, job).Timeline
	row := timeline.Sizes[slices.IndexFunc(timeline.Sizes, func(s report.SizeTime) bool { return s.Call == "MPI_Recv" })]
	if row.Calls != 10 || row.Bytes != 1e7 || math.Abs(row.Bandwidth/1e8-1) > 0.04 {
		t.Errorf("the receives are %+v", row)
	}
	if l := timeline.Links; len(l) != 1 || l[0].From != "h1" || l[0].To != "h2" || l[0].Bytes != 1e7 {
		t.Fatalf("the links are %+v", l)
	}
	storytest.WantAbout(t, "the time of the link", timeline.Links[0].Seconds, 100*milli)
	if b := timeline.Traffic.Bytes; b[0][1] != 1e7 || b[1][0] != 0 {
		t.Errorf("the traffic is %v", b)
	}
}

func TestWalkStopsAtAnError(t *testing.T) {
	job := tracetest.New(2).Finalize().Build(t)
	stop, visits := errors.New("enough"), 0
	err := analyze.Walk(job, analyze.Align(job), func(*analyze.Step) error { visits++; return stop })
	if !errors.Is(err, stop) || visits != 1 {
		t.Errorf("got %v after %d visits", err, visits)
	}
}
