package network

import (
	"cmp"
	"slices"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/rdmafault"
	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/report"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// rdmaStall explains stuck calls by the ports of their ranks, or else by the library's own words.
func rdmaStall(m *model.Model) *report.Finding {
	parties := stuckParties(m)
	s := inspectStuck(m, parties)
	if s == nil && !complainsOfFabric(m, parties) {
		return nil
	}
	if len(m.FirstEnded) > 0 || !ofOwnLink(s) && peerLeftFirst(m, s) {
		return nil
	}
	f := detect.StuckFinding(m, report.NetworkStall, report.Statement{})
	explainFabric(m, &f, s, parties, callsMatch(m))
	return &f
}

func inspectStuck(m *model.Model, parties []party) *scene {
	if len(m.Stuck) == 0 {
		return nil
	}
	latest := slices.MinFunc(m.Stuck, func(a, b model.StuckCall) int { return cmp.Compare(a.For, b.For) })
	return inspect(m, parties, func(h *trace.Host) rdmafault.Wait {
		return rdmafault.Wait{Since: stuckSince(m, h), Until: h.At, Joined: h.At - trace.Time(latest.For)}
	})
}

// peerLeftFirst reports whether a rank may have been gone when the trouble began, and so not have answered.
func peerLeftFirst(m *model.Model, s *scene) bool {
	return slices.ContainsFunc(m.LostBefore(m.Job.Rank(m.Stuck[0].Rank)), func(rank int32) bool {
		return s == nil || !m.Outlived(rank, s.faults[0].Port.Host, s.faults[0].Began()+trace.Time(threshold.PortSampleLag))
	})
}

func init() {
	detect.Register(detect.Detector{
		Name: "rdma-failure", Doc: "a rank ended when its library gave up on the fabric",
		Class: report.FailedConnection, Certainty: report.Inferred, Run: rdmaFailure,
	})
}

// rdmaFailure finds a job that died of the fabric, while the peers were still there to answer.
func rdmaFailure(m *model.Model) []report.Finding {
	if len(m.FirstEnded) == 0 {
		return nil
	}
	r := m.Job.Rank(m.FirstEnded[0])
	if !m.MayHaveGivenUp(r) {
		return nil
	}
	call, parties := lastTransfer(r), []party{lastParty(m, r)}
	s := inspect(m, parties, func(h *trace.Host) rdmafault.Wait {
		if h == m.Job.Host(r.Rank) && r.End != nil {
			return rdmafault.Wait{Since: min(stuckSince(m, h), r.Progress), Until: r.End.At}
		}
		return rdmafault.Wait{Since: stuckSince(m, h), Until: h.At}
	})
	if s == nil && !complainsOfFabric(m, parties) || len(m.LostBefore(r)) > 0 && !ofOwnLink(s) {
		return nil
	}
	f := report.Finding{Kind: report.NetworkStall, Severity: report.Error, Waiting: append(model.RanksOf(m.InCalls()), m.FirstEnded...)}
	f.Explains = slices.Clone(f.Waiting)
	ended := report.Say("The library gave up, and that ended %s", report.Ranks(m.FirstEnded))
	if call != nil {
		detect.SetSignature(m, &f, call)
		ended = report.Say("%s in %s", ended, m.CallAt(call))
	}
	explainFabric(m, &f, s, parties, ended.Then(report.Text(".")))
	return []report.Finding{f}
}

// ofOwnLink reports whether a fault is of a port's own link, which no peer's death brings about.
func ofOwnLink(s *scene) bool {
	return s != nil && (s.cause() == rdmafault.Down || s.cause() == rdmafault.Flapped)
}

// lastTransfer returns the call in which a rank ended, or the one whose error it acted on.
func lastTransfer(r *trace.Rank) *trace.Signature {
	if call := model.OpenCall(r); call != nil && !model.Aborts(r) {
		return call
	}
	return model.LastCall(r)
}

// lastParty has the peer of a rank's last call, if no other transfer was under way, and else all ranks.
func lastParty(m *model.Model, r *trace.Rank) party {
	if call := lastTransfer(r); call != nil && call.Peer >= 0 && len(r.Requests) == 0 {
		if class := call.Func.Info().Class; class == calls.Send || class == calls.Recv {
			if p := partyOf(m, []int32{r.Rank, call.Peer}); len(p.ports) > 0 {
				return p
			}
		}
	}
	return wholeJob(m)
}

// complainsOfFabric reports whether the library's words are enough, where the ports show nothing.
func complainsOfFabric(m *model.Model, parties []party) bool {
	complaint := m.Complaint()
	if complaint != rdmafault.TimedOut {
		return complaint == rdmafault.NoAnswer || complaint == rdmafault.NoBuffer
	}
	return slices.ContainsFunc(parties, func(p party) bool {
		return len(p.ports) > 0 && !slices.ContainsFunc(p.ranks, func(rank int32) bool {
			r := m.Job.Rank(rank)
			return r == nil || r.Process.Stopped || !slices.ContainsFunc(r.Threads, model.InMPI)
		})
	})
}
