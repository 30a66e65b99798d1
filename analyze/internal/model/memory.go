package model

import (
	"cmp"
	"slices"
	"time"

	"mpitrace/analyze/internal/threshold"
	"mpitrace/trace"
)

// MemoryPool is a limit, and the ranks of one host that share it.
type MemoryPool struct {
	trace.MemoryLimit
	Host  *trace.Host
	Ranks []*trace.Rank // the largest first
}

// MemoryPools returns the pools of a host.
func MemoryPools(h *trace.Host) []MemoryPool {
	pools := make([]MemoryPool, len(h.MemoryLimits))
	for _, r := range h.Ranks {
		if r.Memory != nil {
			pools[r.Memory.Limit].Ranks = append(pools[r.Memory.Limit].Ranks, r)
		}
	}
	for i := range pools {
		pools[i].MemoryLimit, pools[i].Host = h.MemoryLimits[i], h
		slices.SortStableFunc(pools[i].Ranks, func(a, b *trace.Rank) int { return cmp.Compare(b.Memory.Last.Bytes, a.Memory.Last.Bytes) })
	}
	return pools
}

// MemoryPoolOf returns the pool of a rank whose memory was recorded.
func (m *Model) MemoryPoolOf(r *trace.Rank) MemoryPool {
	return MemoryPools(m.Job.Host(r.Rank))[r.Memory.Limit]
}

// Left is the room under the limit, as of each rank's last reading.
func (p MemoryPool) Left() int64 {
	left := p.Bytes - p.Others
	for _, r := range p.Ranks {
		left = max(left-r.Memory.Last.Bytes, 0)
	}
	return left
}

// Share returns a part of the limit.
func (p MemoryPool) Share(share float64) int64 { return int64(share * float64(p.Bytes)) }

// DiedAtMemoryKill reports whether the kernel names a rank as a victim of the out-of-memory killer,
// or counted one in its cgroup as it died. A launcher's kill of the other ranks there looks the same.
func DiedAtMemoryKill(r *trace.Rank) bool {
	return r.Memory != nil && r.End != nil && (r.Memory.Killed || DiedAt(r, r.Memory.CgroupKill))
}

// DiedAt reports whether a rank may have died of a SIGKILL that was noticed at some time.
func DiedAt(r *trace.Rank, noticed trace.Time) bool {
	if noticed == 0 || r.End == nil || r.End.Signal != "SIGKILL" && r.End.Kind != trace.Vanished || r.Progress > noticed {
		return false
	}
	return time.Duration(r.End.At-noticed) <= threshold.Dying+time.Duration(r.Memory.Peak/threshold.FreedPerSecond)*time.Second
}

// memoryVictims returns the ranks whose kill for lack of memory began the job's end, if they can be
// told from those that the launcher then killed.
func (m *Model) memoryVictims(ends []ending) []ending {
	struck := slices.DeleteFunc(slices.Clone(ends), func(e ending) bool { return !DiedAtMemoryKill(e.Rank) })
	if len(struck) == 0 || struck[0].at-ends[0].at > threshold.EndedTogether {
		return nil
	}
	if named := slices.DeleteFunc(slices.Clone(struck), func(e ending) bool { return !e.Memory.Killed }); len(named) > 0 {
		return named
	}
	if len(struck) == 1 {
		return struck
	}
	// The kernel takes the largest process, and no other may have overtaken it unseen.
	pool := m.MemoryPoolOf(struck[0].Rank)
	largest := slices.IndexFunc(struck, func(e ending) bool { return e.Rank == pool.Ranks[0] })
	if largest >= 0 && struck[largest].at-struck[0].at <= threshold.EndedTogether &&
		(len(pool.Ranks) == 1 || pool.Ranks[0].Memory.Last.Bytes-pool.Ranks[1].Memory.Last.Bytes > pool.Left()) {
		return struck[largest : largest+1]
	}
	if struck[1].at-struck[0].at > threshold.KillLoop {
		return struck[:1]
	}
	return nil
}
