package metrics

import (
	"slices"

	"mpitrace/analyze/report"
	"mpitrace/trace"
)

// These are all the values that a label can have. None needs escaping.
var (
	outcomes = []report.Outcome{report.Completed, report.Hung, report.Failed, report.Unknown} // of jobs that have ended
	losses   = [...]string{"hang", "death", "waiting"}
	factors  = [...]string{"parallel", "load_balance", "communication"}

	// A test holds this to the kinds that the analysis of a job can find.
	kinds = []report.Kind{
		noCause, otherCause,
		report.Deadlock, report.CollectiveMismatch, report.UnmatchedMessage, report.RankExited, report.LaunchFailed,
		report.RankOutsideMPI, report.NetworkStall, report.ConfigMismatch, report.UnexplainedStall, report.RecordingStopped,
		report.MemoryGrowth, report.RejectedCall, report.TypeMismatch, report.InvalidArgument, report.ResourceLeak,
		report.BufferRace, report.MessageRace, report.RMAMisuse, report.UnsafeSend, report.Straggler, report.LoadImbalance,
		report.CPUOversubscribed, report.IOWait, report.HostIsSlow, report.NetworkLoss, report.SlowLink, report.RailImbalance,
		report.SlowTransport, report.DatatypeOverhead, report.NoOverlap, report.MessageFlood, report.Bimodal,
		"low-memlock", "receiver-not-ready", "thread-misuse",
	}
	deaths = []report.Death{
		report.DeathByCrash, report.DeathByMemory, report.DeathByKill, report.DeathByAbort, report.DeathByLibraryAbort,
		report.DeathByException, report.DeathByExit, report.DeathByTimeLimit, report.DeathUnknown,
	}
)

const (
	noCause    report.Kind = "none"
	otherCause report.Kind = "other"
)

// A cause has a death only with the kind RankExited.
type cause struct {
	kind  report.Kind
	death report.Death
}

func causeOf(s *trace.Summary) cause {
	kind, death := report.Kind(s.Kind), report.Death(s.Death)
	switch {
	case kind == "", report.Severity(s.Severity) == report.Note && report.Outcome(s.Outcome) == report.Completed:
		return cause{kind: noCause}
	case !slices.Contains(kinds, kind):
		return cause{kind: otherCause}
	case kind != report.RankExited:
		return cause{kind: kind}
	case !slices.Contains(deaths, death):
		return cause{kind, report.DeathUnknown}
	}
	return cause{kind, death}
}

func allCauses() (all []cause) {
	for _, kind := range kinds {
		if kind != report.RankExited {
			all = append(all, cause{kind: kind})
		}
	}
	for _, death := range deaths {
		all = append(all, cause{report.RankExited, death})
	}
	return all
}

func (c cause) labels() []label {
	if c.death == "" {
		return []label{{"cause", string(c.kind)}}
	}
	return []label{{"cause", string(c.kind)}, {"death", string(c.death)}}
}
