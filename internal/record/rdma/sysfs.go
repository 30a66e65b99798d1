package rdma

import (
	"cmp"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mpitrace/internal/record/netdev"
	"mpitrace/internal/record/process"
	"mpitrace/trace"
)

// The drivers that need more than the common layout of sysfs.
const (
	mlx5      = "mlx5_core"
	efa       = "efa"
	omniPath  = "hfi1"
	slingshot = "cxi"
	softRoCE  = "rxe"
)

// location says where a port's files are.
type location struct {
	name, adapter, driver string
	adapterDir, dir       string
	counterDirs           []string
}

// listPorts returns those of class/infiniband, and then Slingshot's.
func listPorts(root string) (ports []location) {
	dirs, _ := filepath.Glob(filepath.Join(root, "sys/class/infiniband/*/ports/*")) // the pattern is valid
	for _, dir := range dirs {
		adapterDir := filepath.Dir(filepath.Dir(dir))
		l := location{adapter: filepath.Base(adapterDir), adapterDir: adapterDir, dir: dir}
		l.name, l.counterDirs = l.adapter+":"+filepath.Base(dir), []string{dir + "/counters", dir + "/hw_counters"}
		if _, err := os.Stat(dir + "/hw_counters/sent_pkts"); err == nil { // its device, if any, is the NIC's
			l.driver = softRoCE
		} else if driver, err := os.Readlink(adapterDir + "/device/driver"); err == nil {
			l.driver, _, _ = strings.Cut(filepath.Base(driver), ".") // a subfunction's is "mlx5_core.sf"
		}
		if l.driver == efa { // older drivers count traffic for the adapter, which has one port
			l.counterDirs = append(l.counterDirs, adapterDir+"/hw_counters")
		}
		ports = append(ports, l)
	}
	dirs, _ = filepath.Glob(filepath.Join(root, "sys/class/cxi/cxi*"))
	for _, dir := range dirs {
		name := filepath.Base(dir)
		ports = append(ports, location{
			name: name, adapter: name, driver: slingshot, adapterDir: dir + "/device", dir: dir + "/device/port",
			counterDirs: []string{dir + "/device/telemetry", filepath.Join(root, "run/cxi", name)},
		})
	}
	return ports
}

// hasDeviceFiles finds RDMA in a container that hides sysfs.
func hasDeviceFiles(root string) bool {
	return slices.ContainsFunc([]string{"infiniband/uverbs*", "hfi1_*", "cxi*"}, func(pattern string) bool {
		files, _ := filepath.Glob(filepath.Join(root, "dev", pattern)) // the patterns are valid
		return len(files) > 0
	})
}

// counterFiles returns the paths of the counters that are worth reading, by name. Those of unknown
// meaning are guessed from their names, except where a driver has hundreds.
func (l *location) counterFiles() map[string]string {
	files, guess := map[string]string{}, l.driver != omniPath && l.driver != slingshot
	traffic := map[trace.CounterMeaning]bool{} // bnxt_re counts it in both folders
	for i, dir := range l.counterDirs {
		entries, _ := os.ReadDir(dir) // drivers differ in which folders they have
		for _, entry := range entries {
			name, meaning := entry.Name(), trace.MeaningOf(entry.Name())
			if files[name] != "" || traffic[meaning] || l.driver == omniPath && slices.Contains(notOfOmniPath, name) {
				continue
			}
			ofPort := i < 2 // the adapter's own errors are those of its commands
			if meaning != "" || guess && ofPort && netdev.CountsErrors(name) {
				files[name], traffic[meaning] = filepath.Join(dir, name), meaning.IsTraffic()
			}
		}
	}
	return files
}

// notOfOmniPath are InfiniBand's counters that hfi1 leaves at zero, and one in which it counts the
// replays of a healthy link.
var notOfOmniPath = []string{"symbol_error", "port_xmit_wait", "port_rcv_switch_relay_errors", "local_link_integrity_errors"}

// unitOf returns how many bytes or packets one step of a traffic counter stands for.
func (l *location) unitOf(counter string) uint64 {
	const word, flit = 4, 8
	switch {
	case counter != "port_xmit_data" && counter != "port_rcv_data":
		return 1
	case l.driver == omniPath:
		return flit
	}
	return word
}

// link is the state of a port's link.
type link struct {
	state, physical, width string
	mbps                   int64
	lid                    uint32
}

const active = "ACTIVE"

var slingshotSpeed = regexp.MustCompile(`(\d+)G`) // such as "BS_200G" or "ck400G"

func (l *location) readLink() link {
	if _, err := os.Stat(l.dir); os.IsNotExist(err) && l.driver != slingshot {
		return link{state: "REMOVED"}
	}
	var k link
	if l.driver == slingshot {
		// The 400 Gb/s adapter keeps these files in 0/link, and a virtual function has none.
		state := cmp.Or(readText(l.dir, "link"), readText(l.dir, "0/link/state"), readText(l.adapterDir, "net", l.slingshotNIC(), "operstate"))
		if k.state = strings.ToUpper(state); k.state == "UP" {
			k.state = active
		}
		if speed := slingshotSpeed.FindStringSubmatch(cmp.Or(readText(l.dir, "speed"), readText(l.dir, "0/link/speed"))); speed != nil {
			k.mbps = mbps(speed[1])
		}
		return k
	}
	_, k.state, _ = strings.Cut(readText(l.dir, "state"), ": ") // "4: ACTIVE"
	_, k.physical, _ = strings.Cut(readText(l.dir, "phys_state"), ": ")
	if k.state == active {
		gbps, width, _ := strings.Cut(readText(l.dir, "rate"), " Gb/sec") // "100 Gb/sec (4X EDR)"
		k.mbps, k.width = mbps(gbps), strings.Trim(width, " ()")
		if lid, err := strconv.ParseUint(readText(l.dir, "lid"), 0, 32); err == nil {
			k.lid = uint32(lid)
		}
	}
	return k
}

func mbps(gbps string) int64 {
	value, _ := strconv.ParseFloat(gbps, 64) // zero is unknown
	return int64(value * 1000)
}

// readIdentity returns what does not change.
func (l *location) readIdentity() (firmware, linkLayer, nic string) {
	if l.driver != slingshot {
		return readText(l.adapterDir, "fw_ver"), readText(l.dir, "link_layer"),
			cmp.Or(readText(l.dir, "gid_attrs/ndevs/0"), readText(l.adapterDir, "parent"))
	}
	return readText(l.adapterDir, "uc/qspi_blob_version"), "Slingshot", l.slingshotNIC()
}

func (l *location) slingshotNIC() string {
	if nics, _ := os.ReadDir(l.adapterDir + "/net"); len(nics) > 0 {
		return nics[0].Name()
	}
	return ""
}

// ceilings are where InfiniBand's port counters stop, and stay until an administrator resets them.
// Those of traffic pass theirs if the adapter has the extended counters.
var ceilings = map[uint64][]string{
	15:            {"local_link_integrity_errors", "excessive_buffer_overrun_errors"},
	math.MaxUint8: {"link_downed", "link_error_recovery", "port_xmit_constraint_errors", "port_rcv_constraint_errors"},
	math.MaxUint16: {
		"symbol_error", "port_rcv_errors", "port_rcv_remote_physical_errors", "port_rcv_switch_relay_errors", "port_xmit_discards",
	},
	math.MaxUint32: {"port_xmit_data", "port_rcv_data", "port_xmit_packets", "port_rcv_packets", "port_xmit_wait"},
}

func isSaturated(name string, value uint64) bool { return slices.Contains(ceilings[value], name) }

// readCounter fails on values such as "N/A (no PMA)". Slingshot's have a time: "17@1700000000.5".
func readCounter(path string) (uint64, bool) {
	text, _, _ := strings.Cut(readText(path), "@")
	value, err := strconv.ParseUint(text, 10, 64)
	return value, err == nil
}

// readText returns the value in a file of sysfs, or "" if the driver has none.
func readText(path ...string) string {
	text, _ := process.ReadSmall(filepath.Join(path...))
	return text
}
