package hang

import (
	"slices"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/report"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

func init() {
	detect.Register(detect.Detector{
		Name: "sampled-wait", Doc: "stacks show ranks that wait, and none that advances",
		Class: report.NoVisibleCause, Certainty: report.Suspected, Sampled: true, Run: sampledWait,
	})
}

// sampledWait tells what it can without arguments or counts. Only ranks that can't be helping each
// other make an error, since a few seconds don't tell a hang from a long phase.
func sampledWait(m *model.Model) []report.Finding {
	if !m.Stalled {
		return nil
	}
	waiting, away := m.Sampled.Having(model.Stays, model.Polls), m.Sampled.Having(model.Away)
	groups := model.GroupSampled(waiting)
	f := detect.SampledFinding(groups[0])
	f.Kind, f.Severity, f.Waiting, f.BesideError = report.UnexplainedStall, report.Warning, model.NumbersOf(waiting), report.Dropped
	unknown := slices.Concat(m.MissingRanks, model.NumbersOf(m.Sampled.Having(model.Unseen)))
	var culprits []*model.SampledRank
	switch {
	case len(away) > 0:
		culprits = away
		sampledAbsence(m, &f, away)
	case len(unknown) > 0:
		f.Summary = report.Say("not visible. The wait may lead to %s, whose stacks could not be taken.", report.Ranks(unknown))
		f.Advice = []report.Statement{report.Text("Check that the hosts of those ranks are up, and that the ranks still run.")}
	default:
		culprits = sampledStandstill(m, &f, groups)
	}
	if len(culprits) > 0 {
		detect.SetUserSite(&f, model.GroupSampled(culprits)[0][0].Frames)
		f.Culprits = model.NumbersOf(culprits)
		f.Waiting, f.Hosts = report.Without(f.Waiting, f.Culprits), m.HostsOf(f.Culprits)
	}
	all := slices.Concat(model.GroupSampled(culprits), slices.DeleteFunc(groups, func(g []*model.SampledRank) bool { return slices.Contains(culprits, g[0]) }))
	for i, group := range all {
		if f.Stacks = append(f.Stacks, model.SampledStack(group)); i < detect.MostLines {
			f.Evidence = append(f.Evidence, m.DescribeSampled(group))
		}
	}
	f.Evidence = append(f.Evidence, report.Say("no rank was seen to advance in %s, which does not prove that none will", report.Duration(m.Sampled.Span)))
	f.Advice = append(f.Advice, report.Text("Attach again in a while to see if anything has moved. For the calls' arguments, start the job under mpitrace."))
	return []report.Finding{f}
}

func sampledAbsence(m *model.Model, f *report.Finding, away []*model.SampledRank) {
	groups := model.GroupSampled(away)
	first, ranks := groups[0][0], report.Ranks(model.NumbersOf(away))
	f.Kind, f.Summary = report.RankOutsideMPI, report.Say("probably waiting for %s, outside MPI.", ranks)
	if len(groups) == 1 {
		f.Summary = report.Say("probably waiting for %s, %s at %s.", ranks, first.Doing(), first.Frames.Lead().Value())
	}
	switch first.Task.Activity {
	case trace.Suspended:
		f.Advice = []report.Statement{report.Say("Continue %s, which a signal or a debugger has stopped: its pid is %d.", m.RankOn(first.Rank), m.Job.Rank(first.Rank).PID)}
	case trace.Blocked, trace.AwaitingThread:
		f.Advice = []report.Statement{report.Text("Find what should end the wait at that line: a writer, a lock's holder, a thread, or a file system.")}
	default:
		f.Advice = []report.Statement{report.Text("Unless this phase is meant to take long, look there for a loop that never ends.")}
	}
}

// sampledStandstill explains a job whose ranks are all in MPI, and returns those that stand out.
func sampledStandstill(m *model.Model, f *report.Finding, groups [][]*model.SampledRank) (culprits []*model.SampledRank) {
	ranks := slices.Concat(groups...)
	some := func(classes ...calls.Class) bool {
		return slices.ContainsFunc(ranks, func(r *model.SampledRank) bool { return slices.Contains(classes, r.Func.Info().Class) })
	}
	only := func(classes ...calls.Class) bool {
		return !slices.ContainsFunc(ranks, func(r *model.SampledRank) bool { return !slices.Contains(classes, r.Func.Info().Class) })
	}
	differ := slices.ContainsFunc(ranks, func(r *model.SampledRank) bool { return r.Func != ranks[0].Func })
	if len(groups) > 1 && len(groups[0]) > len(groups[1]) {
		culprits = slices.Concat(groups[1:]...)
	}
	unmet := true // no two of the calls could be each other's partners
	switch {
	case only(calls.Recv, calls.Probe):
		f.Kind, f.Summary = report.Deadlock, report.Text("probably a deadlock: every rank waits to receive, and none was seen to send.")
		f.Advice = []report.Statement{report.Text("Check who should send to each of those lines, and with which tag. In an exchange, use MPI_Sendrecv or post MPI_Irecv first.")}
	case only(calls.Send):
		f.Kind, f.Summary = report.Deadlock, report.Text("probably a deadlock: every rank waits to send, and none was seen to receive.")
		f.Advice = []report.Statement{report.Text("A large send waits for its receive. In an exchange, use MPI_Sendrecv or post MPI_Irecv first.")}
	case differ && only(calls.Collective, calls.Finalize):
		f.Kind, f.Summary = report.CollectiveMismatch, report.Say("probably collectives that differ: %s.", sampledCalls(groups))
		f.Advice = []report.Statement{report.Text("If those calls share a communicator, every rank must make them in the same order. Look for a branch that only some ranks take.")}
	case differ && !some(calls.Other, calls.FileIO, calls.Init):
		unmet = only(calls.Collective, calls.Finalize, calls.Recv, calls.Probe) || only(calls.Collective, calls.Finalize, calls.Send)
		if f.Summary = report.Say("not certain. Every rank is in MPI: %s.", sampledCalls(groups)); unmet {
			f.Kind, f.Summary = report.Deadlock, report.Say("probably a deadlock: %s.", sampledCalls(groups))
		}
		f.Advice = []report.Statement{report.Text("Check that each send and receive at those lines has a partner, with the same tag and communicator.")}
	default:
		unmet, f.Summary = false, report.Say("not visible in stacks: %s.", sampledCalls(groups))
		f.Advice = []report.Statement{report.Text("The call may only be slow. If not, check that the ranks agree on its arguments and its communicator.")}
	}
	if unmet && !mayAdvanceUnseen(m, ranks) {
		f.Severity = report.Error
	}
	return culprits
}

// mayAdvanceUnseen reports whether anything that stacks don't show could end the wait: a transfer
// over RDMA, file I/O, another thread or another job.
func mayAdvanceUnseen(m *model.Model, ranks []*model.SampledRank) bool {
	return m.Sources.RDMA || m.Sampled.OtherJobs > 0 || len(ranks) < m.Job.Size || slices.ContainsFunc(ranks, func(r *model.SampledRank) bool {
		return !r.Steady || r.Busy || slices.Contains(r.Func.Info().Params, "file") || slices.Contains(r.Func.Info().Params, "newfile") || r.Func.Info().Has(calls.Bridges)
	})
}

// sampledCalls reads "rank 0 is in MPI_Bcast and ranks 1-2 are in MPI_Barrier", the fewest first.
func sampledCalls(groups [][]*model.SampledRank) (list report.List) {
	var names []string
	ranks := map[string][]int32{}
	for _, group := range groups {
		name := group[0].Call()
		if ranks[name] == nil {
			names = append(names, name)
		}
		ranks[name] = append(ranks[name], model.NumbersOf(group)...)
	}
	slices.SortStableFunc(names, func(a, b string) int { return len(ranks[a]) - len(ranks[b]) })
	for _, name := range names {
		list = append(list, report.Say("%s in %s", report.Subject(ranks[name], "is", "are"), name))
	}
	return list
}
