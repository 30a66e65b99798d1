package model

import (
	"cmp"
	"math/big"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"mpitrace/trace"
)

// Runner is a rank as the scheduler saw it.
type Runner struct {
	*trace.Rank
	Host *trace.Host
	CPUs *big.Int // a bit for each CPU that it may run on
	Life float64  // in seconds
	// Confined says that its host has cores that it may not use.
	Confined bool
}

// Starved returns the share of its life in which it was ready to run and had no core.
func (r Runner) Starved() float64 { return min(r.Process.RunDelay.Seconds()/r.Life, 1) }

// Demand returns the seconds in which it ran or wanted to.
func (r Runner) Demand() float64 {
	return min((r.Process.CPUTime + r.Process.RunDelay).Seconds(), r.Life)
}

// Refused returns the share of its demand that was not met.
func (r Runner) Refused() float64 { return min(r.Process.RunDelay.Seconds()/r.Demand(), 1) }

// MeanStarvation returns the share of its life in which the mean rank lacked a core.
func (m *Model) MeanStarvation() float64 {
	var sum float64
	runners := slices.Concat(m.Runners...)
	for _, r := range runners {
		sum += r.Starved() / float64(len(runners))
	}
	return sum
}

// runnersByKernel groups the ranks that can compete. Containers of one machine count as one host.
func (m *Model) runnersByKernel() [][]Runner {
	var machines [][]Runner
	index, bindings := map[string]int{}, map[string]*big.Int{}
	for _, h := range m.Job.Hosts {
		kernel := cmp.Or(h.Machine.Boot, h.Name)
		if _, known := index[kernel]; !known {
			index[kernel], machines = len(machines), append(machines, nil)
		}
		for _, r := range h.Ranks {
			if r.Process.At <= r.Start || r.Process.RunDelay == 0 && r.Process.CPUTime == 0 {
				continue
			}
			if bindings[r.Process.CPUs] == nil {
				bindings[r.Process.CPUs] = ParseCPUs(r.Process.CPUs)
			}
			cpus, life := bindings[r.Process.CPUs], InSeconds(int64(r.Process.At-r.Start))
			machines[index[kernel]] = append(machines[index[kernel]], Runner{r, h, cpus, life, CoreCount(cpus) < h.Machine.CPUs})
		}
	}
	return machines
}

// ParseCPUs reads a list such as "0-3,8". It is empty if that is malformed.
func ParseCPUs(list string) *big.Int {
	set, one := new(big.Int), big.NewInt(1)
	for part := range strings.SplitSeq(list, ",") {
		from, to, _ := strings.Cut(part, "-")
		first, errFirst := strconv.ParseUint(from, 10, 16)
		last, errLast := strconv.ParseUint(cmp.Or(to, from), 10, 16)
		if errFirst != nil || errLast != nil || last < first {
			return new(big.Int)
		}
		run := new(big.Int).Lsh(one, uint(last-first+1))
		set.Or(set, run.Lsh(run.Sub(run, one), uint(first)))
	}
	return set
}

// CoreCount returns the size of a set of CPUs.
func CoreCount(cpus *big.Int) int {
	n := 0
	for _, word := range cpus.Bits() {
		n += bits.OnesCount(uint(word))
	}
	return n
}
