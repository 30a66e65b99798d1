package model

import (
	"math/big"

	"mpitrace/analyze/internal/threshold"
	"mpitrace/trace"
)

// Throttled returns the share of the time in which it wanted a core and its cgroup's quota was spent.
// The kernel counts that as run delay too.
func (r Runner) Throttled() float64 {
	if r.Usage == nil || r.Usage.Quota == nil || r.Demand() == 0 {
		return 0
	}
	q := r.Usage.Quota
	periods := float64(q.Exhausted) * q.Period.Seconds()
	each := q.Throttled.Seconds() / float64(min(q.Ranks*max(r.Usage.Threads, 1), max(r.Host.Machine.CPUs, 1)))
	return min(min(periods, each)/q.Span.Seconds()*r.Life/r.Demand(), r.Refused())
}

// Stolen returns the share of its CPUs' work that a hypervisor held up.
func (r Runner) Stolen() float64 {
	if r.Host.Load == nil {
		return 0
	}
	stolen := sumOver(r.CPUs, r.Host.Load.Stolen)
	return min(stolen/max(float64(CoreCount(r.CPUs))-IdleCores(r.Host, r.CPUs), 1), 1)
}

// Paging returns at most how many seconds it waited for swap. Major faults also read mapped files,
// so they count only if the host read as much from swap.
func (r Runner) Paging() float64 {
	u, load := r.Usage, r.Host.Load
	if u == nil || load == nil || u.Swapped < threshold.SwappedBytes || float64(load.SwapIns) < threshold.SwapInsOfFaults*float64(u.SwapFaults) {
		return 0
	}
	return min(u.Paging.Seconds(), r.Life)
}

// AllowedCPUs returns those to which the job could bind on a host.
func AllowedCPUs(h *trace.Host) *big.Int {
	if h.Load == nil {
		return new(big.Int)
	}
	return ParseCPUs(h.Load.Allowed)
}

// IdleCores returns how many of some CPUs were idle on average, or zero if that is unknown.
func IdleCores(h *trace.Host, cpus *big.Int) float64 {
	if h.Load == nil {
		return 0
	}
	return sumOver(cpus, h.Load.Idle)
}

func sumOver(cpus *big.Int, percents []int) (sum float64) {
	for cpu, percent := range percents {
		sum += float64(cpus.Bit(cpu)) * float64(percent) / 100
	}
	return sum
}
