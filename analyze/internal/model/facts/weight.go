package facts

import (
	"regexp"
	"slices"
	"strings"

	"mpitrace/trace"
)

// Weight says how far a difference between the ranks of one job can explain a hang.
type Weight int

// The weights, from the least.
const (
	Negligible Weight = iota // usual within a cluster, or by design
	Local                    // it changes only what a rank does by itself
	Suspect                  // it may rightly differ, and yet libraries may choose protocols by it
	Decisive                 // ranks must agree on it
)

// wordsIn matches whole words of a setting's name, in either case.
func wordsIn(words ...string) *regexp.Regexp {
	return regexp.MustCompile(`(?i)(^|_)(` + strings.Join(words, "|") + `)(_|$)`)
}

var (
	// deviceChoice names the interfaces or adapters of a rank.
	deviceChoice = wordsIn("IF", "IFACE", "INTERFACE", "IFNAME", "DEVICES?", "HCA", "NICS?", "NETMASK", "UNIT", "ADAPTER", "DOMAIN")
	// ownPlace is the rest of what tells a process where it is and what is its own.
	ownPlace = wordsIn("PORTS?", "GID", "RAIL_MAPPING", "MULTIRAIL_MAP", "SUBNETS", "ADDR", "HOSTNAME", "RANK", "RANKID", "APPNUM", "PID",
		"PIN", "BIND", "BINDING", "AFFINITY", "CPU_MAPPING", "CPU_SET", "CPU_LIST", "CPUSET", "RMAPS", "NUMA", "PERHOST", "OMP_PLACES",
		"GPU", "GPUDIRECT", "CUDA", "ROCM", "ZE", "HMEM", "ACCELERATOR", "I_MPI_OFFLOAD", "LOG_FILE", "OUTPUT", "TMPDIR", "SESSION")
	local = wordsIn("DEBUG", "VERBOSE", `LOG\w*`, "SHOW", "DISPLAY", `PRINT\w*`, "STATS", `WARN\w*`, "BACKTRACE", "HANDLE_ERRORS", "PROFILE", "INFO",
		"YIELD", "WAIT_MODE", "SPIN", "DIRECTORY", "OMP", "JOB", "SNDBUF", "RCVBUF", "TIMEOUT", "RETRY", "R?CACHE", "ASYNC_PROGRESS", "RAILS")
	// protocol chooses an algorithm, a protocol, or the size at which either changes.
	protocol = wordsIn("COLL", "COLLECTIVES?", "HCOLL", "UCC", "ALGORITHM", "ADJUST", "TUNING", "PLATFORM",
		`I?(ALLREDUCE|ALLGATHER|ALLTOALL|BCAST|BARRIER|REDUCE|GATHER|SCATTER|SCAN|EXSCAN)[VW]?`,
		"EAGER", "RNDV", "RENDEZVOUS", `THRESH\w*`, `PROTO\w*`, "MSG_SIZE", "SEG_SIZE", "BUFFER_SIZE", "VBUF", "SAR_LIMIT", "MAX_SEND_SIZE",
		"CREDITS?", "RECEIVE_QUEUES", "SRQ", "SRX", "XRC", "MTU", "TAG_BITS", "RANK_BITS", "NUM_VCIS", "UNIFIED_MODE", "ADDRESS_VERSION", "NO_?LOCAL")
	// layerChoice picks one of several layers that can't talk to each other.
	layerChoice = regexp.MustCompile(`^(OMPI_MCA_(pml|mtl|osc|mtl_ofi_provider_include)|FI_PROVIDER|I_MPI_(FABRICS|SHM|OFI_PROVIDER)|PSM[23]?_DEVICES|MPIR_CVAR_(CH4_NETMOD|OFI_USE_PROVIDER))$`)
	// transportList has transports, of which two ranks need only one in common.
	transportList = regexp.MustCompile(`^(UCX_TLS|OMPI_MCA_btl)$`)
)

// member is the ranks that have one setup and program on one host.
type member struct {
	Group
	host    *trace.Host
	program string
}

// weigh judges a fact in which members differ. Only what is known to need agreement is Decisive.
func weigh(name string, members []member) Weight {
	weight := Suspect
	switch {
	case name == Library, layerChoice.MatchString(name):
		return Decisive
	case name == Kernel:
		return Negligible
	case name == LibraryPath:
	case !IsSetting(name):
		return Suspect
	case transportList.MatchString(name):
		return weighTransports(name, members)
	case protocol.MatchString(name) && !local.MatchString(name):
		return Decisive
	case deviceChoice.MatchString(name):
		return weighDevices(name, members)
	case ownPlace.MatchString(name):
		return Negligible
	case local.MatchString(name):
		weight = Local
	}
	if deliberate(name, members) {
		return Negligible
	}
	return weight
}

// deliberate reports whether a fact differs within a host, or goes with the program. Neither comes
// from a host's login files or modules.
func deliberate(name string, members []member) bool {
	follows := func(key func(member) string) bool {
		values := map[string]string{}
		return !slices.ContainsFunc(members, func(m member) bool {
			value, seen := values[key(m)]
			values[key(m)] = m.Facts[name]
			return seen && value != m.Facts[name]
		})
	}
	return !follows(func(m member) string { return m.host.Name }) || follows(func(m member) string { return m.program })
}

var (
	gpuTransport    = regexp.MustCompile(`cuda|rocm|gdr_copy|^ze`)
	sharedTransport = regexp.MustCompile(`^(sm|shm|mm|vader|posix|sysv|cma|knem|xpmem)$`)
)

// weighTransports finds lists that leave two ranks no transport in common.
func weighTransports(name string, members []member) Weight {
	oneHost := !slices.ContainsFunc(members, func(m member) bool { return m.host.Name != members[0].host.Name })
	var lists [][]string
	for _, m := range members {
		value := m.Facts[name]
		if value == "" || strings.HasPrefix(value, "^") || strings.Contains(value, "all") {
			return Suspect // what that leaves depends on the host
		}
		var list []string
		for transport := range strings.SplitSeq(value, ",") {
			family, _, _ := strings.Cut(transport, "_")
			switch {
			case transport == "self", gpuTransport.MatchString(transport):
			case sharedTransport.MatchString(transport):
				if oneHost {
					list = append(list, "sm")
				}
			case transport == "ib":
				list = append(list, "rc", "ud", "dc")
			default:
				list = append(list, family)
			}
		}
		lists = append(lists, slices.Compact(slices.Sorted(slices.Values(list))))
	}
	switch lists = distinctLists(lists); {
	case len(lists) == 1:
		return Negligible
	case anyDisjoint(lists):
		return Decisive
	}
	return Local
}

// weighDevices takes a device for each rank or host as meant, unless two choices lie on different
// kinds of fabric.
func weighDevices(name string, members []member) Weight {
	var fabrics [][]string
	for _, m := range members {
		if kinds := fabricsOf(m.host.Network, m.Facts[name]); len(kinds) > 0 && !strings.Contains(name, "exclude") {
			fabrics = append(fabrics, kinds)
		}
	}
	if anyDisjoint(distinctLists(fabrics)) {
		return Decisive
	}
	return Negligible
}

// fabricsOf returns the kinds of fabric of a list of devices, or nil unless it knows them all.
func fabricsOf(network *trace.Network, devices string) (kinds []string) {
	if network == nil {
		return nil
	}
	for device := range strings.SplitSeq(devices, ",") {
		port := slices.IndexFunc(network.Ports, func(p trace.RDMAPort) bool { return NamesPort(device, p.Name) })
		switch {
		case port >= 0 && network.Ports[port].LinkLayer != "":
			kinds = append(kinds, network.Ports[port].LinkLayer)
		case slices.ContainsFunc(network.NICs, func(nic trace.NIC) bool { return nic.Name == device }):
			kinds = append(kinds, "TCP")
		default:
			return nil
		}
	}
	return kinds
}

func distinctLists(lists [][]string) [][]string {
	slices.SortFunc(lists, slices.Compare)
	return slices.CompactFunc(lists, slices.Equal)
}

func anyDisjoint(lists [][]string) bool {
	for i, a := range lists {
		for _, b := range lists[:i] {
			if !slices.ContainsFunc(a, func(item string) bool { return slices.Contains(b, item) }) {
				return true
			}
		}
	}
	return false
}
