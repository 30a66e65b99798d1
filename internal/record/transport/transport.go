// Package transport finds out which layer a rank's MPI library chose to carry its messages.
// That a library such as libucp is mapped proves nothing: many builds link every layer.
package transport

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/prometheus/procfs"

	"mpitrace/trace"
)

// rank is what can be seen of a process from outside.
type rank struct {
	areas []*procfs.ProcMap
	open  []string // the paths of its descriptors
}

// Observe returns what can be told of a running rank. versionText is that of MPI_Get_library_version,
// and ready says that MPI_Init has returned: until then the library tries layers that it may not keep.
func Observe(pid int, setup trace.Setup, versionText string, ready bool) trace.Transport {
	var r rank
	if process, err := procfs.NewProc(pid); err == nil {
		r.areas, _ = process.ProcMaps() // what can't be read stays unknown
		r.open, _ = process.FileDescriptorTargets()
	}
	var t trace.Transport
	if setup.Library == "Open MPI" {
		if memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", pid)); err == nil {
			t = r.selectedByOpenMPI(memory)
			_ = memory.Close()
		}
		if t.Layer == "" && ready {
			t = r.keptByOpenMPI()
		}
	} else {
		t.Layer = layerOfBuild(&setup, versionText)
	}
	if setup.Transport = t; ready && t.Layer == trace.LayerOFI && setup.TransportInUse().Provider == "" {
		t.Provider = r.provider(setup.Library)
	}
	return t
}

var (
	deviceLine = regexp.MustCompile(`(?m)^\S+ Device\s*:\s*ch[34]:([\w:, ]+)`)
	// Intel MPI has only libfabric from 2019 on. Cray MPICH has a library for each layer.
	intelOnOFI = regexp.MustCompile(`^20(19|[2-9]\d)`)
	crayPath   = regexp.MustCompile(`/mpich/[^/]+/(ofi|ucx)/`)
)

// layerOfBuild returns the layer of a library of the MPICH family.
func layerOfBuild(setup *trace.Setup, versionText string) trace.Layer {
	if setup.Library == "Intel MPI" && intelOnOFI.MatchString(setup.Version) {
		return trace.LayerOFI
	}
	if path := crayPath.FindStringSubmatch(setup.Path); path != nil && setup.Library == "Cray MPICH" {
		return trace.LayerOf(path[1])
	}
	line := deviceLine.FindStringSubmatch(versionText)
	if line == nil {
		return ""
	}
	built := strings.FieldsFunc(line[1], func(r rune) bool { return strings.ContainsRune(":, ", r) })
	switch chosen := strings.ToLower(setup.ControlVariable("CH4_NETMOD")); {
	case slices.Contains(built, chosen):
		return trace.LayerOf(chosen)
	case len(built) == 0, built[0] == "nemesis" && len(built) > 1 && built[1] != "tcp":
		return "" // ch3 over some other netmod
	}
	return trace.LayerOf(built[0]) // the first is the default
}

// provider tells libfabric's provider by a device that only one of them keeps open.
func (r *rank) provider(library string) string {
	for _, path := range r.open {
		switch name := filepath.Base(path); {
		case strings.HasPrefix(path, "/dev/cxi"):
			return "cxi"
		case strings.HasPrefix(path, "/dev/infiniband/uverbs"):
			if driver, _ := os.Readlink("/sys/class/infiniband_verbs/" + name + "/device/driver"); filepath.Base(driver) == "efa" {
				return "efa"
			}
		case strings.HasPrefix(name, "ucx_shm_posix_") && library == "Intel MPI":
			return "mlx" // a worker of UCX, which Intel MPI has only through this provider
		}
	}
	return ""
}
