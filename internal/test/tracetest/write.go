package tracetest

import (
	"cmp"
	"errors"
	"fmt"
	"hash/fnv"
	"maps"
	"reflect"
	"slices"
	"testing"
	"time"

	"mpitrace/internal/record/parts"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// WriteParts writes the part of each host into a parts folder, which other jobs may share.
func (j *Job) WriteParts(t testing.TB, dir string) {
	t.Helper()
	p := j.play()
	now := p.snapshotTime()
	var err error
	if j.Run != nil {
		err = parts.WriteRun(dir, j.Run)
	}
	for _, h := range j.hosts {
		if !h.Missing {
			err = errors.Join(err, p.writeHost(dir, h, now))
		}
	}
	if err != nil {
		t.Fatal(err)
	}
}

// end returns when a thread last did something.
func (a *actor) end() time.Duration {
	if a.open != nil {
		return a.open.enter
	}
	return a.now + a.pause
}

func (a *actor) waits() bool { return a.open != nil && a.open.Func.Info().Class != calls.Abort }

func (p *play) snapshotTime() time.Duration {
	var last time.Duration
	quiet := time.Microsecond
	for _, a := range slices.Concat(p.actors...) {
		if last = max(last, a.end()); a.waits() {
			quiet = 2 * p.job.StallAfter
		}
	}
	return last + cmp.Or(p.job.Quiet, quiet)
}

func (p *play) writeHost(dir string, h *Host, now time.Duration) error {
	j := p.job
	id := fnv.New64a()
	_, _ = fmt.Fprint(id, j.ID, " ", h.Name)
	store := parts.Create(dir, parts.Options{Job: j.ID, Host: h.Name, Part: trace.PartID(id.Sum64()), MaxSize: j.MaxSize, NoSync: true})
	state := h.Host
	state.JobSize, state.StallAfter, state.At, state.Final = len(j.ranks), j.StallAfter, h.Time(now), !j.Running
	state.Comms = j.comms
	for _, id := range slices.Sorted(maps.Keys(j.sites)) {
		state.Sites = append(state.Sites, j.sites[id])
	}
	const samples = 16
	for i := range int64(samples + 1) {
		state.Clock = append(state.Clock, h.sample(time.Duration(int64(now)*i/samples)))
	}
	pulse := trace.Pulse{At: state.At, Snapshot: state.At, Interval: time.Second, JobSize: state.JobSize, Quiet: now, Final: state.Final}
	for _, r := range j.ranks {
		if r.Host != h {
			continue
		}
		rank := p.rankState(r, store.Recorder(int32(r.ID)), now)
		if rank.Setup = slices.IndexFunc(state.Setups, func(s trace.Setup) bool { return reflect.DeepEqual(s, r.Setup) }); rank.Setup < 0 {
			rank.Setup, state.Setups = len(state.Setups), append(state.Setups, r.Setup)
		}
		if r.Edit != nil {
			r.Edit(rank)
		}
		state.Ranks = append(state.Ranks, rank)
		countIn(&pulse, rank)
	}
	p.writeSamples(h, store, &state)
	for _, log := range h.NetworkLogs {
		store.WriteNetwork(log)
	}
	return errors.Join(store.WriteState(&state), store.WritePulse(&pulse), store.Close())
}

func countIn(pulse *trace.Pulse, r *trace.Rank) {
	pulse.Ranks++
	pulse.Quiet = min(pulse.Quiet, time.Duration(pulse.At-r.Progress))
	pulse.Suspended = pulse.Suspended || r.Process.Stopped
	if r.End != nil {
		return
	}
	pulse.Alive++
	for _, t := range r.Threads {
		if t.Open != nil || len(t.Polling) > 0 {
			pulse.LongestWait = max(pulse.LongestWait, time.Duration(pulse.At-t.Since))
		}
	}
}

func (p *play) rankState(r *Rank, recorder *trace.Recorder, now time.Duration) *trace.Rank {
	clock, actors := r.Host.Time, p.actors[r.ID]
	start := clock(overhead)
	state := &trace.Rank{Rank: int32(r.ID), PID: r.TID(), Program: "app", Start: start, Progress: start, Process: r.Process, Usage: r.Usage}
	state.Breaches = r.breaches
	if len(actors[0].returned) > 0 {
		state.Threading = "single"
	}
	if len(actors) > 1 {
		state.Threading = "multiple"
	}
	var ended time.Duration
	for _, a := range actors {
		if ended = max(ended, a.end()); a.waits() {
			ended = now
		}
	}
	if r.end != nil {
		end := *r.end
		end.At, now = cmp.Or(end.At, clock(ended)), ended
		state.End = &end
	}
	for _, a := range actors {
		state.Threads = append(state.Threads, a.state(clock, now))
	}
	for _, op := range p.begun[r.ID] {
		if !op.ended && op.Request != 0 && op.by.exit != 0 {
			request := trace.Request{Op: op.Op, Since: clock(op.since), Place: op.place, Cancelling: op.cancelling}
			request.Cancelled = false
			state.Requests = append(state.Requests, request)
		}
	}
	state.Process.At, state.Process.Tasks = clock(now), slices.Clone(r.Process.Tasks)
	for i := range state.Process.Tasks {
		state.Process.Tasks[i].At = clock(now)
	}
	p.record(r, recorder, state)
	return state
}

func (a *actor) state(clock func(time.Duration) trace.Time, now time.Duration) trace.Thread {
	state := trace.Thread{ID: a.id, TID: a.TID(), Since: clock(a.now)}
	if n := len(a.returned); n > 0 {
		state.Last = a.returned[n-1].signature
	}
	if a.open == nil {
		return state
	}
	state.Since = clock(a.open.enter)
	for _, request := range a.open.awaits {
		state.Awaits = append(state.Awaits, request.request)
	}
	if a.open.Func.Info().Has(calls.Polls) {
		count := cmp.Or(a.open.polls, uint64((now-a.open.enter)/time.Microsecond)+1)
		state.Polling = []trace.Polling{{Call: a.open.signature, Count: count, Seen: clock(now)}}
	} else {
		state.Open = a.open.signature
	}
	return state
}

// record hands the calls that returned to the recorder, as an agent does.
func (p *play) record(r *Rank, recorder *trace.Recorder, state *trace.Rank) {
	recorder.Describe = func(id trace.CommID) (*trace.Comm, []int32) { return p.job.comm(id), nil }
	var actions []*action
	for _, a := range p.actors[r.ID] {
		actions = append(actions, a.returned...)
	}
	slices.SortStableFunc(actions, func(x, y *action) int { return cmp.Compare(x.exit, y.exit) })
	for _, a := range actions {
		call := &trace.Call{Signature: a.signature, Thread: a.thread.id, Result: a.result, Ops: a.ops, Folded: a.polls > 0}
		enter, exit := r.Host.Time(a.enter), r.Host.Time(a.exit)
		if a.lost {
			recorder.Skip(call, max(a.polls, 1), time.Duration(exit-enter), exit)
		} else {
			recorder.Add(call, enter, exit, max(a.polls, 1))
		}
		if !call.Folded {
			state.Progress = exit
		}
		if state.Ready == 0 && a.Func.Info().Class == calls.Init {
			state.Ready = exit
		}
		switch a.Func.String() {
		case "MPI_Finalize":
			state.Finalized = true
		case "MPI_Comm_free", "MPI_Comm_disconnect", "MPI_Win_free", "MPI_File_close":
			recorder.Free(a.Comm)
		}
	}
	state.Ledger = recorder.Ledger()
	state.FailedCollectives = recorder.FailedCollectives()
}
