package preflight

import (
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"mpitrace/internal/present/words"
	"mpitrace/internal/record/process"
	"mpitrace/internal/record/sockets"
	"mpitrace/shim/fingerprint"
	"mpitrace/shim/shm"
	"mpitrace/trace"
)

// describeHost records locked memory only where this process has the limits of a rank.
func describeHost(name string, asRank bool) *trace.Host {
	const at = trace.Time(time.Second) // zero would mean never
	watcher := sockets.Start(sockets.Options{BPF: "off", Now: func() trace.Time { return at }})
	defer watcher.Close()
	if asRank {
		watcher.AddRank(0, os.Getpid())
	}
	watcher.Sample()
	watcher.SampleNICs()
	watcher.SampleRDMA(false)
	network := watcher.State()
	network.Flows, network.Listeners = nil, nil // the launcher's
	return &trace.Host{
		Name: name, Machine: process.Machine(), Network: network,
		At: at, Clock: []trace.ClockSample{{At: at, Wall: time.Now().UnixNano()}},
	}
}

// setup is what a rank would have found on a host.
type setup struct {
	Setup trace.Setup
	Probe trace.HostTest
}

func describeSetup(program string) setup {
	own := fingerprint.Of(shm.Hello{PID: os.Getpid(), Environment: os.Environ()})
	s := setup{Setup: trace.Setup{Settings: own.Settings}, Probe: trace.HostTest{Limits: limits()}}
	var library string
	if program != "" {
		if path, err := findProgram(program); err != nil {
			s.Probe.Lacks = []string{program}
		} else {
			s.Probe.Lacks, library = process.LibrariesOf(path, os.Environ())
		}
	}
	if library == "" { // an interpreter loads it only later
		library = likelyLibrary(own.Launcher)
	}
	if library != "" {
		s.Setup.Path, _ = filepath.EvalSymlinks(library) // its name then has the version
		s.Probe.LibrarySum = checksum(library)
	}
	if own.Launcher != "Slurm" {
		s.Setup.Library = own.Launcher
	}
	if own.Launcher == "MPICH" && strings.Contains(strings.ToLower(s.Setup.Path), "mvapich") {
		s.Setup.Library = "MVAPICH"
	}
	return s
}

// findProgram also looks in the working directory, as launchers do.
func findProgram(name string) (string, error) {
	if path, err := exec.LookPath(name); err == nil || strings.Contains(name, "/") {
		return path, err
	}
	return exec.LookPath("./" + name)
}

// likelyLibrary returns the launcher's kind of MPI library from LD_LIBRARY_PATH, or else from beside its daemon.
func likelyLibrary(launcher string) string {
	names := []string{"libmpich.so.12", "libmpi.so.12", "release/libmpi.so.12"}
	switch launcher {
	case "Open MPI":
		names = []string{"libmpi.so.40"}
	case "Slurm", "":
		names = append(names, "libmpi.so.40")
	}
	dirs := filepath.SplitList(os.Getenv("LD_LIBRARY_PATH"))
	if daemon, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", os.Getppid())); err == nil && launcher != "Slurm" && launcher != "" {
		prefix := filepath.Dir(filepath.Dir(daemon))
		multiarch, _ := filepath.Glob(prefix + "/lib/*-linux-gnu") // a prefix that is no pattern has none
		dirs = append(append(dirs, prefix+"/lib", prefix+"/lib64"), multiarch...)
	}
	for _, dir := range dirs {
		for _, name := range names {
			if info, err := os.Stat(filepath.Join(dir, name)); err == nil && info.Mode().IsRegular() {
				return filepath.Join(dir, name)
			}
		}
	}
	return ""
}

func checksum(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	sum := crc32.NewIEEE()
	if _, err := io.Copy(sum, file); err != nil {
		return ""
	}
	return fmt.Sprintf("%08x", sum.Sum32())
}

// limits has the hard limit on open files, since Go has raised the soft one to that.
func limits() map[string]string {
	found := map[string]string{}
	for name, resource := range map[string]int{
		"memlock": unix.RLIMIT_MEMLOCK, "stack": unix.RLIMIT_STACK, "as": unix.RLIMIT_AS, "data": unix.RLIMIT_DATA, "nofile": unix.RLIMIT_NOFILE,
	} {
		var limit unix.Rlimit
		switch {
		case unix.Getrlimit(resource, &limit) != nil:
		case resource == unix.RLIMIT_NOFILE:
			found[name] = strconv.FormatUint(limit.Max, 10)
		case limit.Cur == unix.RLIM_INFINITY:
			found[name] = "unlimited"
		default:
			found[name] = words.Size(limit.Cur)
		}
	}
	return found
}
