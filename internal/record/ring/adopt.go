package ring

import (
	"mpitrace/shim/calls"
	"mpitrace/shim/shm"
	"mpitrace/trace"
)

// Adopt makes the Reader the successor of a killed agent, given the ledger that it saved last.
// The rings can't be read without what that agent knew, so all later calls count as lost.
func (r *Reader) Adopt(saved trace.Ledger) { r.adopted = &saved }

func (r *Reader) adoptedLedger() trace.Ledger {
	ledger := trace.Ledger{Traffic: r.adopted.Traffic, Rejected: r.adopted.Rejected, Lost: r.adopted.Lost, Inexact: true}
	saved := map[calls.Func]shm.Sum{}
	for _, total := range r.adopted.Totals {
		ledger.Totals = append(ledger.Totals, total)
		saved[total.Func] = shm.Sum{Calls: saved[total.Func].Calls + total.Calls, Bytes: saved[total.Func].Bytes + total.Bytes}
	}
	for _, f := range calls.All() {
		var all shm.Sum
		for _, t := range r.threads {
			all.Calls += t.shared.Sums[f].Calls
			all.Bytes += t.shared.Sums[f].Bytes
		}
		// A persistent request moves bytes with no new call of the function that made it.
		if all.Calls > saved[f].Calls || f.Info().Has(calls.Persistent) && all.Bytes > saved[f].Bytes {
			addLost(&ledger, f, all.Calls-min(all.Calls, saved[f].Calls), all.Bytes-min(all.Bytes, saved[f].Bytes), 0)
		}
	}
	return ledger
}
