package process

import (
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"mpitrace/trace"
)

// Machine describes this host. What it can't read stays empty.
func Machine() trace.Machine {
	var name unix.Utsname
	_ = unix.Uname(&name)
	boot, _ := ReadSmall("/proc/sys/kernel/random/boot_id")
	cpuinfo, _ := ReadSmall("/proc/cpuinfo")
	online := readCPUs("/sys/devices/system/cpu/online")
	return trace.Machine{
		CPUModel: cpuModel(cpuinfo), CPUs: online.Count(), Boot: boot,
		Kernel: unix.ByteSliceToString(name.Release[:]), Arch: unix.ByteSliceToString(name.Machine[:]),
	}
}

func cpuModel(cpuinfo string) string {
	if part := valueOf(cpuinfo, "CPU part"); part != "" { // arm64 gives numbers, and no name
		return "ARM implementer " + valueOf(cpuinfo, "CPU implementer") + " part " + part
	}
	return strings.Join(strings.Fields(valueOf(cpuinfo, "model name")), " ")
}

// readCPUs reads a list such as "0-3,8".
func readCPUs(path string) (set unix.CPUSet) {
	list, _ := ReadSmall(path)
	for span := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
		low, high, _ := strings.Cut(span, "-")
		for cpu := number(low); cpu <= max(number(low), number(high)); cpu++ {
			set.Set(int(cpu))
		}
	}
	return set
}

// formatSet is the inverse of readCPUs.
func formatSet(set *unix.CPUSet) string {
	var spans []string
	for n, left := 0, set.Count(); left > 0; n++ {
		if !set.IsSet(n) {
			continue
		}
		low := n
		for set.IsSet(n + 1) {
			n++
		}
		left -= n - low + 1
		span := strconv.Itoa(low)
		if n > low {
			span += "-" + strconv.Itoa(n)
		}
		spans = append(spans, span)
	}
	return strings.Join(spans, ",")
}

var cpusByNode = sync.OnceValue(func() map[int]unix.CPUSet {
	const prefix = "/sys/devices/system/node/node"
	nodes := map[int]unix.CPUSet{}
	folders, _ := filepath.Glob(prefix + "[0-9]*")
	for _, folder := range folders {
		nodes[int(number(strings.TrimPrefix(folder, prefix)))] = readCPUs(folder + "/cpulist")
	}
	return nodes
})

// nodesOf returns the NUMA nodes that a binding touches.
func nodesOf(binding *unix.CPUSet, nodes map[int]unix.CPUSet) string {
	var touched unix.CPUSet
	for node, cpus := range nodes {
		for word := range cpus {
			if cpus[word]&binding[word] != 0 {
				touched.Set(node)
			}
		}
	}
	return formatSet(&touched)
}
