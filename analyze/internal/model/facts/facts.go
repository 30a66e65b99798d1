// Package facts lists what a trace records about how a job was set up, as names with values, so that
// ranks and runs can be told apart by just what differs.
package facts

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"mpitrace/trace"
)

// Set has facts by name. The name of a setting is that of its variable.
type Set map[string]string

// The names of facts that are not settings. All have a space or a small first letter.
const (
	Library     = "library"
	LibraryPath = "library file"
	CPU         = "CPU model"
	NIC         = "NIC model"
	Firmware    = "NIC firmware"
	Kernel      = "kernel version"
)

// IsSetting reports whether a fact is an environment variable.
func IsSetting(name string) bool {
	return name != "" && name[0] >= 'A' && name[0] <= 'Z' && !strings.Contains(name, " ")
}

// Phrase returns "UCX_TLS=tcp", "UCX_TLS not set" or "CPU model: AMD EPYC".
func (s Set) Phrase(name string) string {
	value, ok := s[name]
	switch {
	case IsSetting(name) && ok:
		return name + "=" + value
	case IsSetting(name):
		return name + " not set"
	case ok:
		return name + ": " + value
	}
	return name + ": unknown"
}

// Of returns the facts of the ranks that have one setup on one host. Those not recorded are left out.
func Of(host *trace.Host, setup *trace.Setup) Set {
	s := Set{}
	for name, value := range setup.Settings {
		if bearsOn(setup.Library, name) {
			s[name] = value
		}
	}
	s.Add(Library, strings.TrimSpace(setup.Library+" "+setup.Version))
	s.Add(LibraryPath, setup.Path)
	s.Add(CPU, host.Machine.CPUModel)
	s.Add(Kernel, host.Machine.Kernel)
	var models, firmware []string
	for _, device := range hardware(host.Network) {
		model := device.Driver
		if device.Mbps > 0 {
			model += fmt.Sprintf(" %g Gbit/s", float64(device.Mbps)/1000)
		}
		models, firmware = append(models, strings.TrimSpace(model)), append(firmware, device.Firmware)
	}
	s.Add(NIC, Join(models))
	s.Add(Firmware, Join(firmware))
	return s
}

// readers has the libraries that read the settings with a prefix.
var readers = map[string][]string{
	"OMPI_MCA_":  {"Open MPI"},
	"I_MPI_":     {"Intel MPI"},
	"MV2_":       {"MVAPICH"},
	"MVP_":       {"MVAPICH"},
	"MPICH_":     mpichFamily,
	"MPIR_CVAR_": mpichFamily,
}

var mpichFamily = []string{"MPICH", "Cray MPICH", "MVAPICH", "Intel MPI"}

// buildVariable matches what modules set for compiling. The library's file says where it came from.
var buildVariable = regexp.MustCompile(`^(MPICH|I_MPI|UCX|UCC|HCOLL)_(CC|CXX|FC|F77|F90|ROOT|HOME|DIR)$`)

// bearsOn leaves out what a library never reads. Launchers pass that to some hosts and not to others.
func bearsOn(library, setting string) bool {
	known := library == "Open MPI" || slices.Contains(mpichFamily, library)
	for prefix, libraries := range readers {
		if known && strings.HasPrefix(setting, prefix) && !slices.Contains(libraries, library) {
			return false
		}
	}
	return !buildVariable.MatchString(setting)
}

// Add sets a fact unless its value is unknown.
func (s Set) Add(name, value string) {
	if value != "" {
		s[name] = value
	}
}

// Join lists values in order, each once.
func Join(values []string) string {
	values = slices.DeleteFunc(slices.Sorted(slices.Values(values)), func(v string) bool { return v == "" })
	return strings.Join(slices.Compact(values), ", ")
}

// hardware returns the devices that are up, without bridges, tunnels and the like.
func hardware(network *trace.Network) []trace.Device {
	if network == nil {
		return nil
	}
	var devices []trace.Device
	for _, nic := range network.NICs {
		if nic.Up && (nic.Kind == "device" || nic.Kind == "") {
			devices = append(devices, nic.Device)
		}
	}
	for _, port := range network.Ports {
		if port.Up {
			devices = append(devices, port.Device)
		}
	}
	return devices
}

// Differing returns the names of the facts on which the sets disagree: the library, then settings,
// then the rest. A setting that is absent is not set, and any other absent fact is merely unknown.
func Differing(sets ...Set) []string {
	first, holders, differs := Set{}, map[string]int{}, map[string]bool{}
	for _, s := range sets {
		for name, value := range s {
			if holders[name]++; holders[name] == 1 {
				first[name] = value
			} else if first[name] != value {
				differs[name] = true
			}
		}
	}
	for name, n := range holders {
		if n < len(sets) && IsSetting(name) {
			differs[name] = true
		}
	}
	if differs[Library] {
		delete(differs, LibraryPath) // it goes without saying
	}
	return slices.SortedFunc(maps.Keys(differs), func(a, b string) int { return strings.Compare(sortKey(a), sortKey(b)) })
}

func sortKey(name string) string {
	switch {
	case name == Library:
		return "0"
	case IsSetting(name):
		return "1" + name
	}
	return "2" + name
}
