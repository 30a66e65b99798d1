package memory

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Group is a cgroup, or else the whole host.
type Group struct {
	kernel Kernel
	dir    string
	v1     bool
}

// IsCgroup is false for the whole host.
func (g Group) IsCgroup() bool { return g.dir != "" }

// Groups returns the cgroup that counts the kill of a process, and the group with the tightest limit
// on it. Of equal limits the outer one binds, as it covers more.
func (k Kernel) Groups(pid int) (own, binding Group) {
	own, binding = Group{kernel: k}, Group{kernel: k}
	mount, below, v1 := k.locate(pid, "memory")
	if mount == "" {
		return own, binding
	}
	tightest := binding.Limit() - 1
	for ; ; below = filepath.Dir(below) {
		g := Group{k, filepath.Join(mount, below), v1}
		// In version 2, a cgroup without the controller is charged to the nearest above with it.
		if !own.IsCgroup() && g.read("memory.max", "memory.limit_in_bytes") != "" {
			own = g
		}
		if limit := g.Limit(); limit > 0 && limit <= tightest {
			binding, tightest = g, limit
		}
		if below == "." {
			return own, binding
		}
	}
}

// locate finds a controller's cgroup of a process below a mount, which in a container is not the tree's root.
func (k Kernel) locate(pid int, controller string) (mount, below string, v1 bool) {
	controls := func(list string) bool { return slices.Contains(strings.Split(list, ","), controller) }
	var path string
	for line := range strings.SplitSeq(k.read("proc", strconv.Itoa(pid), "cgroup"), "\n") {
		if fields := strings.SplitN(line, ":", 3); len(fields) == 3 && !v1 && (fields[1] == "" || controls(fields[1])) {
			path, v1 = fields[2], fields[1] != ""
		}
	}
	for line := range strings.Lines(k.read("proc/self/mountinfo")) {
		before, after, _ := strings.Cut(line, " - ")
		place, system := strings.Fields(before), strings.Fields(after)
		if len(place) < 5 || len(system) < 3 {
			continue
		}
		if v1 && system[0] == "cgroup" && controls(system[2]) || !v1 && system[0] == "cgroup2" {
			if below, err := filepath.Rel(place[3], path); err == nil && filepath.IsLocal(below) {
				return place[4], below, v1
			}
		}
	}
	return "", "", false
}

func (g Group) read(v2, v1 string) string {
	if g.v1 {
		return g.kernel.read(g.dir, v1)
	}
	return g.kernel.read(g.dir, v2)
}

// Limit is zero, or beyond the host's memory, if there is none.
func (g Group) Limit() int64 {
	if !g.IsCgroup() {
		return sum(g.kernel.read("proc/meminfo"), "MemTotal:") << 10
	}
	return number(g.read("memory.max", "memory.limit_in_bytes"))
}

// Used leaves out the cache, which the kernel gives up before it kills.
func (g Group) Used() int64 {
	switch {
	case !g.IsCgroup():
		text := g.kernel.read("proc/meminfo")
		return (sum(text, "MemTotal:") - sum(text, "MemAvailable:")) << 10
	case g.v1:
		return sum(g.kernel.read(g.dir, "memory.stat"), "total_rss", "total_shmem")
	}
	return sum(g.kernel.read(g.dir, "memory.stat"), "anon", "shmem")
}

// Kills counts a cgroup's processes that the out-of-memory killer chose, whichever limit was reached.
func (g Group) Kills() int64 {
	if !g.IsCgroup() {
		return 0
	}
	return sum(g.read("memory.events", "memory.oom_control"), "oom_kill")
}

// Refusals counts the times that a cgroup came up against its own limit.
func (g Group) Refusals() int64 {
	switch {
	case !g.IsCgroup():
		return 0
	case g.v1:
		return number(g.kernel.read(g.dir, "memory.failcnt")) + number(g.kernel.read(g.dir, "memory.memsw.failcnt"))
	}
	return sum(g.kernel.read(g.dir, "memory.events"), "oom")
}
