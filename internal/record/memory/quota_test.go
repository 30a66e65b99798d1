package memory

import (
	"testing"
	"time"

	"mpitrace/trace"
)

func TestTheQuotaThatThrottles(t *testing.T) {
	for name, c := range map[string]struct{ before, after files }{
		"version 2, above a looser one": {files{
			"proc/self/mountinfo": "30 20 0:26 / /cg rw - cgroup2 cgroup2 rw", "proc/7/cgroup": "0::/user/job/task", "proc/8/cgroup": "0::/user/other",
			"cg/user/job/task/cpu.max": "max 100000", "cg/user/job/cpu.max": "400000 100000",
			"cg/user/cpu.max": "50000 100000", "cg/user/cpu.stat": "nr_throttled 5\nthrottled_usec 1000000",
		}, files{"cg/user/cpu.stat": "nr_throttled 35\nthrottled_usec 3000000", "cg/user/job/cpu.stat": "nr_throttled 1\nthrottled_usec 10"}},
		"version 1": {files{
			"proc/self/mountinfo": "31 20 0:27 / /set rw - cgroup cgroup rw,cpuset\n32 20 0:28 / /cg rw - cgroup cgroup rw,cpu,cpuacct",
			"proc/7/cgroup":       "6:cpuset:/\n5:cpu,cpuacct:/job\n0::/", "proc/8/cgroup": "5:cpu,cpuacct:/job", "cg/cpu.cfs_quota_us": "-1",
			"cg/job/cpu.cfs_quota_us": "50000", "cg/job/cpu.cfs_period_us": "100000",
		}, files{"cg/job/cpu.stat": "nr_periods 40\nnr_throttled 30\nthrottled_time 2000000000"}},
	} {
		t.Run(name, func(t *testing.T) {
			quotas := Quotas{Kernel: Kernel(t.TempDir())}
			c.before.writeTo(t, quotas.Kernel)
			for _, pid := range []int{7, 8, 7} {
				quotas.Add(pid, 1)
			}
			if got := quotas.Read(2); len(got) > 0 {
				t.Errorf("what came before the job counts: %+v", got[7])
			}
			c.after.writeTo(t, quotas.Kernel)
			want := trace.CPUQuota{Limit: 50 * time.Millisecond, Period: 100 * time.Millisecond, Ranks: 2, Span: 9, Exhausted: 30, Throttled: 2 * time.Second}
			if got := quotas.Read(10)[7]; got == nil || *got != want {
				t.Errorf("got %+v, want %+v", got, want)
			}
		})
	}
}
