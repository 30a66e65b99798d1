package process

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"mpitrace/internal/record/memory"
	"mpitrace/internal/test/mpitest"
	"mpitrace/trace"
)

func TestIdleAndStolenTimeCountFromTheFirstReading(t *testing.T) {
	root := t.TempDir()
	mpitest.Must(t, os.Mkdir(filepath.Join(root, "proc"), 0o700))
	meter := HostMeter{Kernel: memory.Kernel(root)}
	read := func(at time.Duration, stat, vmstat string) *trace.Load {
		mpitest.Must(t, os.WriteFile(filepath.Join(root, "proc/stat"), []byte(stat), 0o600))
		mpitest.Must(t, os.WriteFile(filepath.Join(root, "proc/vmstat"), []byte(vmstat), 0o600))
		return meter.Read(trace.Time(at))
	}
	read(time.Second, "cpu0 9 0 0 500 0 0 0 70 0 0\ncpu2 9 0 0 500 5 0 0 0 0 0\n", "pswpin 40\n")
	load := read(3*time.Second, "cpu0 159 0 0 500 0 0 0 120 0 0\ncpu2 29 0 0 660 25 0 0 0 0 0\n", "pswpin 100\n")
	if !slices.Equal(load.Idle, []int{0, 0, 90}) || !slices.Equal(load.Stolen, []int{25, 0, 0}) || load.SwapIns != 60 {
		t.Errorf("%+v", load)
	}
}

func TestPagingIsBoundedByTimeAndByFaults(t *testing.T) {
	var m Meter
	m.notePaging(mainUsage{age: time.Second, faults: 900}, 0)
	m.notePaging(mainUsage{age: 2 * time.Second, user: 100 * time.Millisecond, delay: 200 * time.Millisecond, faults: 5900}, 64<<20)
	m.notePaging(mainUsage{age: 9 * time.Second, user: 100 * time.Millisecond, delay: 200 * time.Millisecond, faults: 5902}, 1<<20)
	if want := (trace.Usage{Swapped: 64 << 20, SwapFaults: 5002, Paging: 700*time.Millisecond + 2*slowestFault}); m.usage != want {
		t.Errorf("got %+v, want %+v", m.usage, want)
	}
}

func TestOnlyTheUsersOwnRivalsAreNamed(t *testing.T) {
	mpitest.NeedRoot(t)
	var rivals Rivals
	var pids []int
	for _, user := range []uint32{0, 65534} {
		child := exec.Command("sleep", "600")
		child.Dir, child.SysProcAttr = "/", &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: user}}
		mpitest.Must(t, child.Start())
		t.Cleanup(func() { _, _ = child.Process.Kill(), child.Wait() })
		pids = append(pids, child.Process.Pid)
		rivals.note(child.Process.Pid, time.Second)
	}
	var load trace.Load
	if rivals.AddTo(&load); !load.Strangers || !slices.Equal(load.Rivals, []trace.Rival{{PID: pids[0], Program: "sleep"}}) {
		t.Errorf("%+v", load)
	}
}
