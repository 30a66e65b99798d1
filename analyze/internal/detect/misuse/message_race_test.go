package misuse_test

import (
	"slices"
	"testing"
	"time"

	"mpitrace/analyze/report"
	"mpitrace/internal/test/storytest"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

func TestMessageRaces(t *testing.T) {
	type ranks = *tracetest.Rank
	const wild = "collect app.c:5"
	take := func(r ranks) { r.Recv(trace.AnySource, 0, 8).At(wild) }
	first := func(a ranks) { a.Send(0, 0, 8).At("first app.c:10") }
	second := func(b ranks) { b.Compute(time.Millisecond).Send(0, 0, 8).At("second app.c:20") }
	for name, c := range map[string]struct {
		races bool
		tell  func(j *tracetest.Job, r, a, b ranks)
	}{
		"a late rival": {true, func(_ *tracetest.Job, r, a, b ranks) { first(a); second(b); take(r); take(r) }},
		"a late receiver": {true, func(_ *tracetest.Job, r, a, b ranks) {
			first(a)
			second(b)
			r.Compute(2 * time.Millisecond)
			take(r)
			r.Recv(2, 0, 8)
		}},
		"after a barrier": {true, func(j *tracetest.Job, r, a, b ranks) {
			for each := range j.All {
				each.Barrier()
			}
			first(a)
			second(b)
			take(r)
			take(r)
		}},
		"a token between the senders": {true, func(_ *tracetest.Job, r, a, b ranks) {
			first(a)
			a.Compute(time.Millisecond).Send(2, 1, 8)
			b.Recv(1, 1, 8)
			second(b)
			take(r)
			take(r)
		}},
		"requests": {true, func(_ *tracetest.Job, r, a, b ranks) {
			first(a)
			second(b)
			r.Wait(r.Irecv(trace.AnySource, trace.AnyTag, 8).At(wild), r.Irecv(trace.AnySource, 0, 8).At(wild))
		}},
		"a probe": {true, func(_ *tracetest.Job, r, a, b ranks) {
			first(a)
			second(b)
			r.Message("MPI_Probe", trace.AnySource, 0, 0).At(wild)
			r.Recv(1, 0, 8)
			r.Recv(2, 0, 8)
		}},
		"a manager": {true, func(_ *tracetest.Job, r, a, b ranks) {
			for range 50 {
				first(a)
				second(b)
				take(r)
				take(r)
				r.Send(1, 1, 8)
				r.Send(2, 1, 8)
				a.Recv(0, 1, 8)
				b.Recv(0, 1, 8)
			}
		}},
		"one sender": {false, func(_ *tracetest.Job, r, a, _ ranks) { first(a); first(a); take(r); take(r) }},
		"a barrier between": {false, func(j *tracetest.Job, r, a, b ranks) {
			first(a)
			take(r)
			for each := range j.All {
				each.Barrier()
			}
			second(b)
			take(r)
		}},
		"a broadcast between": {false, func(j *tracetest.Job, r, a, b ranks) {
			first(a)
			take(r)
			for each := range j.All {
				each.Bcast(0, 8)
			}
			second(b)
			take(r)
		}},
		"a reply that is passed on": {false, func(_ *tracetest.Job, r, a, b ranks) {
			first(a)
			take(r)
			r.Send(1, 1, 8)
			a.Recv(0, 1, 8)
			a.Send(2, 1, 8)
			b.Recv(1, 1, 8)
			second(b)
			take(r)
		}},
		"a token after a synchronous send": {false, func(_ *tracetest.Job, r, a, b ranks) {
			request := r.Irecv(trace.AnySource, 0, 8)
			a.Message("MPI_Ssend", 0, 0, 8)
			a.Send(2, 1, 8)
			b.Recv(1, 1, 8)
			second(b)
			r.Compute(3 * time.Millisecond).Wait(request)
			take(r)
		}},
		"another tag": {false, func(_ *tracetest.Job, r, a, b ranks) {
			first(a)
			b.Send(0, 1, 8)
			take(r)
			r.Recv(trace.AnySource, 1, 8)
		}},
		"another communicator": {false, func(j *tracetest.Job, r, a, b ranks) {
			other := j.Comm("", 0, 1, 2)
			first(a)
			b.Send(0, 0, 8).On(other)
			take(r)
			r.Recv(trace.AnySource, 0, 8).On(other)
		}},
		"an earlier receive for the rival": {false, func(_ *tracetest.Job, r, a, b ranks) {
			first(a)
			second(b)
			request := r.Irecv(2, 0, 8)
			take(r)
			r.Wait(request)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			for _, hosts := range []int{1, 3} {
				job := tracetest.New(3).OnHosts(hosts)
				c.tell(job, job.Rank(0), job.Rank(1), job.Rank(2))
				notes := slices.DeleteFunc(storytest.Played(t, job).Findings, func(f report.Finding) bool { return f.Kind != report.MessageRace })
				switch {
				case !c.races && len(notes) > 0, c.races && hosts == 1 && (len(notes) != 1 || notes[0].Severity != report.Note):
					t.Errorf("on %d hosts got %+v", hosts, notes)
				case len(notes) > 0:
					storytest.WantBlame(t, notes[0], []int32{0}, "app.c:5", "app.c:10", "app.c:20")
				}
			}
		})
	}
}
