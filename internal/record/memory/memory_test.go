package memory

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"mpitrace/trace"
)

type files map[string]string

func (f files) writeTo(t *testing.T, k Kernel) {
	t.Helper()
	for name, text := range f {
		path := filepath.Join(string(k), name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func statm(ownMiB int) string {
	return fmt.Sprintf("999999 %d 700 1 0 9 0", 700+ownMiB<<20/os.Getpagesize())
}

func TestTheTightestLimitAndItsKills(t *testing.T) {
	const (
		v2 = "30 20 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw"
		v1 = "31 20 0:27 / /cpu rw - cgroup cgroup rw,cpu\n32 20 0:28 / /cg rw - cgroup cgroup rw,memory\n33 20 0:29 / /unified rw - cgroup2 none rw"
	)
	for name, c := range map[string]struct {
		before, atKill files
		want           trace.MemoryLimit
	}{
		"Slurm on version 2": {files{
			"proc/self/mountinfo": v2, "proc/7/cgroup": "0::/job/step/task", "cg/job/step/task/memory.max": "max",
			"cg/job/step/task/memory.events": "oom 0\noom_kill 2", "cg/job/step/memory.max": "629145600", "cg/job/memory.max": "524288000",
			"cg/job/memory.stat": "anon 115343360\nfile 400000000\nshmem 10485760\nanon_thp 2097152",
		}, files{"cg/job/step/task/memory.events": "oom 0\noom_kill 3", "cg/job/memory.events": "oom 1\noom_kill 3"},
			trace.MemoryLimit{Bytes: 500 << 20, Cgroup: true, Others: 20 << 20, Reached: true}},
		"Slurm on version 1": {files{
			"proc/self/mountinfo": v1, "proc/7/cgroup": "5:cpu:/\n4:memory:/job/task\n0::/other", "cg/job/task/memory.limit_in_bytes": "9223372036854771712",
			"cg/job/memory.limit_in_bytes": "524288000", "cg/job/memory.stat": "rss 0\ntotal_rss 125829120\ntotal_rss_huge 2097152",
		}, files{"cg/job/task/memory.oom_control": "oom_kill_disable 0\nunder_oom 0\noom_kill 1", "cg/job/memory.memsw.failcnt": "12"},
			trace.MemoryLimit{Bytes: 500 << 20, Cgroup: true, Others: 20 << 20, Reached: true}},
		"a container, on a host that runs out": {files{
			"proc/self/mountinfo": "30 20 0:26 /pod /cg rw - cgroup2 cgroup2 rw", "proc/7/cgroup": "0::/pod/plain", "cg/memory.max": "524288000",
		}, files{"cg/memory.events": "oom 0\noom_kill 1"}, trace.MemoryLimit{Bytes: 500 << 20, Cgroup: true}},
		"a limit above the host's memory": {files{
			"proc/self/mountinfo": v2, "proc/7/cgroup": "0::/job", "cg/job/memory.max": "4294967296",
		}, files{"cg/job/memory.events": "oom_kill 1"}, trace.MemoryLimit{Bytes: 1 << 30, Others: 412 << 20}},
	} {
		t.Run(name, func(t *testing.T) {
			k := Kernel(t.TempDir())
			files{"proc/meminfo": "MemTotal:  1048576 kB\nMemAvailable:  524288 kB", "proc/vmstat": "oom_kill 5", "proc/7/statm": statm(100)}.writeTo(t, k)
			c.before.writeTo(t, k)
			w := Watch(k)
			w.Read([]Process{{PID: 7}}, 1)

			files{"proc/vmstat": "oom_kill 6"}.writeTo(t, k)
			if got := w.Read([]Process{{PID: 7}}, 2).Ranks[7]; got.CgroupKill != 0 || got.HostKill != 2 {
				t.Errorf("after another job's kill: %+v", got)
			}

			c.atKill.writeTo(t, k)
			reading := w.Read([]Process{{PID: 7, Gone: true}}, 3)
			if got := reading.Ranks[7]; got.CgroupKill != 3 || got.Last.Bytes != 100<<20 || got.Peak != 100<<20 {
				t.Errorf("after its own: %+v", got)
			}
			if len(reading.Limits) != 1 || reading.Limits[0] != c.want {
				t.Errorf("the limits are %+v, want %+v", reading.Limits, c.want)
			}
		})
	}
}

func TestVictimsInTheKernelsLog(t *testing.T) {
	for record, want := range map[string]int64{
		"3,501,9,-;Memory cgroup out of memory: Killed process 7 (a b) total-vm:9kB, anon-rss:2048kB, file-rss:4kB": 2 << 20,
		"3,501,9,-;Killed process 7 (app), UID 1000, total-vm:9kB, anon-rss:1024kB, file-rss:4kB":                   1 << 20,
		"12,501,9,-;a program says Killed process 7 (app) total-vm:9kB, anon-rss:1024kB":                            0,
	} {
		k := Kernel(t.TempDir())
		files{"dev/kmsg": ""}.writeTo(t, k)
		log := k.OpenLog()
		files{"dev/kmsg": "\n" + record}.writeTo(t, k)
		if got := log.Victims()[7]; got != want {
			t.Errorf("%s: got %d", record, got)
		}
	}
}

func TestSharedPagesDoNotCount(t *testing.T) {
	const size = 64 << 20
	for flags, counts := range map[int]bool{unix.MAP_SHARED: false, unix.MAP_PRIVATE: true} {
		before := Kernel("/").Own(os.Getpid())
		pages, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, flags|unix.MAP_ANONYMOUS|unix.MAP_POPULATE)
		if err != nil {
			t.Fatal(err)
		}
		if growth := Kernel("/").Own(os.Getpid()) - before; growth > size/2 != counts {
			t.Errorf("a mapping with flags %#x added %d bytes", flags, growth)
		}
		if err := unix.Munmap(pages); err != nil {
			t.Fatal(err)
		}
	}
}

func TestASeriesStaysBoundedAndKeepsTheFloor(t *testing.T) {
	var s series
	const readings = 100_000
	for i := range int64(readings) {
		s.add(trace.MemorySample{At: trace.Time(i * int64(time.Second)), Bytes: i + i%7*readings})
	}
	if n := len(s.samples); n < maxSamples/2 || n > maxSamples || s.samples[n-1].Bytes < 0.9*readings {
		t.Fatalf("the samples are %v", s.samples)
	}
	for _, sample := range s.samples {
		if sample.Bytes >= readings {
			t.Errorf("%v is on a tooth", sample)
		}
	}
}
