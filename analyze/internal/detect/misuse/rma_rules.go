package misuse

import (
	"slices"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/waitfor"
	"mpitrace/analyze/report"
	"mpitrace/shim/calls"
)

const (
	synchronizationCalls = "Synchronization Calls"
	activeTarget         = "General Active Target Synchronization"
	windowCreation       = "Window Creation"
	windowDestruction    = "Window Destruction"

	onlyInEpoch    = "a one-sided call must lie within an access epoch that covers its target"
	disjointEpochs = "the access epochs of a rank on one window must not overlap, but for locks of different targets"
	endEpochsFirst = "a rank must have completed its part in all one-sided communication on a window before it lets go of it"
)

func init() {
	addWindowRules(accessRules, nestingRules, leftOpenRules, windowArgumentRules)
}

func addWindowRules(tables ...[]rule) {
	for _, r := range slices.Concat(tables...) {
		r.kind, r.adjust = report.RMAMisuse, claimWindowFailure
		if r.severity == "" {
			r.severity = report.Error
		}
		addRules(r)
	}
}

func plainly(text string) func(breach) report.Statement {
	return func(breach) report.Statement { return report.Text(text) }
}

func ofTarget(pattern string) func(breach) report.Statement {
	return func(b breach) report.Statement { return report.Say(pattern, report.Rank(b.Call.Peer)) }
}

func ofValue(pattern string) func(breach) report.Statement {
	return func(b breach) report.Statement { return report.Say(pattern, b.Values[0]) }
}

var accessRules = []rule{{
	name: "access-without-epoch", section: synchronizationCalls, demands: onlyInEpoch, says: ofTarget("accesses %s outside any epoch"),
	advice: "Put the call between two calls of MPI_Win_fence on all ranks, or between MPI_Win_lock and MPI_Win_unlock of its target.",
}, {
	name: "access-after-last-fence", section: "Assertions", demands: "a fence with MPI_MODE_NOSUCCEED begins no epoch",
	says: ofTarget("accesses %s outside any epoch"), other: "the last fence asserted MPI_MODE_NOSUCCEED",
	advice: "Take MPI_MODE_NOSUCCEED from that fence on all ranks, or begin a new epoch before the call.",
}, {
	name: "access-to-unlocked", section: synchronizationCalls, demands: onlyInEpoch,
	says: ofTarget("accesses %s while it has locked only other targets"), other: "it holds the lock of",
	advice: "Give MPI_Win_lock and MPI_Win_unlock the same target as this call, or use MPI_Win_lock_all.",
}, {
	name: "access-outside-group", section: activeTarget, demands: "an epoch of MPI_Win_start gives access only to the ranks of its group",
	says: ofTarget("accesses %s, which is not in the group of its epoch,"), other: "the epoch began",
	advice: "Add the target to the group of MPI_Win_start, and this rank to the group of the target's MPI_Win_post.",
}, {
	name: "request-in-active-epoch", severity: report.Warning, section: "Request-based RMA Communication Operations",
	demands: "these calls are valid only in a passive target epoch", says: plainly("is called without a lock"), other: "the epoch began",
	advice: "Use the call without a request here, such as MPI_Put for MPI_Rput, or synchronize with MPI_Win_lock.",
}, {
	name: "flush-without-lock", section: "Flush and Sync", demands: "a flush may be called only in a passive target epoch",
	says: plainly("is called without a lock of its target"), other: "the lock that it holds is from",
	advice: "Flush only between the lock and the unlock of that target. A fence or MPI_Win_complete needs no flush.",
}, {
	name: "false-noprecede", section: "Assertions", demands: "a fence with MPI_MODE_NOPRECEDE must have no one-sided call of its rank to complete",
	says: plainly("asserts MPI_MODE_NOPRECEDE after a one-sided call"), other: "it has to complete",
	advice: "Take MPI_MODE_NOPRECEDE from this fence on all ranks. It suits only a fence that begins a series of epochs.",
}}

var nestingRules = []rule{{
	name: "locked-twice", section: "Lock", demands: disjointEpochs, says: ofTarget("locks %s a second time"), other: "it still holds the lock of",
	advice: "Call MPI_Win_unlock before the target is locked again. Threads share their rank's locks, so lock once for all of them.",
}, {
	name: "epoch-inside-lock", section: synchronizationCalls, demands: disjointEpochs,
	says: plainly("is called while the rank holds a lock on the window"), other: "the lock was taken",
	advice: "Release the lock first, with MPI_Win_unlock or MPI_Win_unlock_all.",
}, {
	name: "epoch-inside-start", section: synchronizationCalls, demands: disjointEpochs,
	says: plainly("is called inside an epoch of MPI_Win_start"), other: "that epoch began", advice: "Call MPI_Win_complete first.",
}, {
	name: "epoch-inside-post", section: synchronizationCalls, demands: "the exposure epochs of a rank on one window must not overlap",
	says: plainly("is called inside an epoch of MPI_Win_post"), other: "that epoch began", advice: "Call MPI_Win_wait first.",
}, {
	name: "epoch-inside-fence", section: synchronizationCalls, demands: disjointEpochs,
	says: plainly("is called before a fence has completed an earlier access"), other: "that access",
	advice: "Call MPI_Win_fence on all ranks first, or move that access into the new epoch.",
}, {
	name: "unlock-without-lock", section: "Lock", demands: "MPI_Win_unlock ends an MPI_Win_lock of the same target, and MPI_Win_unlock_all an MPI_Win_lock_all",
	says: plainly("has no lock to release"), other: "the lock that it holds is from",
	advice: "Pair each unlock with one lock of the same kind, target and window.",
}, {
	name: "complete-without-start", section: activeTarget, demands: "MPI_Win_complete ends an epoch that MPI_Win_start began",
	says: plainly("has no epoch of MPI_Win_start to end"), advice: "Pair it with one MPI_Win_start. An epoch of MPI_Win_post ends with MPI_Win_wait.",
}, {
	name: "wait-without-post", section: activeTarget, demands: "MPI_Win_wait, or an MPI_Win_test that succeeds, ends an epoch that MPI_Win_post began",
	says: plainly("has no epoch of MPI_Win_post to end"), advice: "Pair it with one MPI_Win_post. An epoch of MPI_Win_start ends with MPI_Win_complete.",
}}

var leftOpenRules = []rule{{
	name: "lock-left-open", section: windowDestruction, demands: endEpochsFirst, says: plainly("is called with a window still locked"),
	other: "the lock was taken", advice: "Release the lock first, with MPI_Win_unlock or MPI_Win_unlock_all.",
}, {
	name: "start-left-open", section: windowDestruction, demands: endEpochsFirst, says: plainly("is called with an epoch of MPI_Win_start still open"),
	other: "that epoch began", advice: "Call MPI_Win_complete first.",
}, {
	name: "post-left-open", section: windowDestruction, demands: endEpochsFirst, says: plainly("is called with an epoch of MPI_Win_post still open"),
	other: "that epoch began", advice: "Call MPI_Win_wait first.",
}, {
	name: "fence-left-open", section: windowDestruction, demands: endEpochsFirst, says: plainly("is called before a fence has completed an access"),
	other: "that access", advice: "Call MPI_Win_fence on all ranks after the last access.",
}}

var windowArgumentRules = []rule{{
	name: "window-size-negative", section: windowCreation, demands: "the size of a window's memory is not negative",
	says: ofValue("is given a size of %d bytes"), advice: "Compute the size as an MPI_Aint (Fortran: MPI_ADDRESS_KIND). A rank that exposes nothing passes 0.",
}, {
	name: "window-unit-not-positive", section: windowCreation, demands: "the displacement unit is positive",
	says: ofValue("is given a displacement unit of %d"), advice: "Pass the size of an element as the unit, or 1 for displacements in bytes, even where the size is 0.",
}, {
	name: "window-without-memory", section: windowCreation, demands: "a window exposes memory that exists, from its base on",
	says: ofValue("is given a null pointer for %d bytes"), advice: "Allocate the memory first, or pass a size of 0 on a rank that exposes nothing.",
}, {
	name: "lock-type-unknown", section: "Lock", demands: "a lock is either MPI_LOCK_EXCLUSIVE or MPI_LOCK_SHARED",
	says: ofValue("is given the lock type %d"), advice: "Pass one of the two as the first argument, before the target's rank.",
}, {
	name: "assertion-unknown", section: "Assertions", demands: "an assertion is 0, or combines the MPI_MODE_ constants that are listed for its call",
	says:   ofValue("is given an assertion that it doesn't take (%d)"),
	advice: "Pass 0. Locks and MPI_Win_start take only MPI_MODE_NOCHECK, which a fence does not.",
}}

// claimWindowFailure makes a breach the cause of a death or a hang in any call on its window, since
// a library may meet the fault only as it completes the epoch, or on the target.
func claimWindowFailure(b breach, f *report.Finding) bool {
	m, window := b.m, b.Call.Comm
	if f.Class == report.BrokenRule || m.Completed || window == 0 {
		return true
	}
	if len(m.FirstEnded) > 0 {
		first := m.Job.Rank(m.FirstEnded[0])
		call := model.OpenCall(first)
		if call == nil || call.Comm != window || call.Func.Info().Class == calls.Abort || !model.EndedItself(first) {
			return true
		}
		end := report.Say("%s then %s in %s", report.Rank(first.Rank), model.HowEnded(first, 1), m.CallAt(call))
		if model.LibraryAborted(first) {
			end = report.Say("the library then ended %s in %s: \"%s\"", report.Rank(first.Rank), m.CallAt(call), report.Text(model.LibraryErrorOf(first).String()))
		}
		f.Evidence = append(f.Evidence, end)
		takeBlame(m, f, m.InCalls())
		f.Explains = append(f.Explains, m.FirstEnded...)
		return true
	}
	stuck := m.Graph.Select(func(w *waitfor.Wait) bool {
		return m.Stalled && w.Call != nil && w.Call.Comm == window && slices.Contains(f.Culprits, w.Rank)
	})
	if len(stuck) > 0 {
		f.Evidence = append(f.Evidence, report.Say("%s then hung in %s", report.Rank(stuck[0].Rank), m.CallAt(stuck[0].Call)))
		takeBlame(m, f, m.Graph.Behind(stuck))
	}
	return true
}

func takeBlame(m *model.Model, f *report.Finding, heldUp []*waitfor.Wait) {
	f.Severity, f.Class, f.Certainty, f.Hint = report.Error, report.BrokenRule, report.Proven, report.Statement{}
	detect.Blame(m, f, f.Culprits, heldUp)
}
