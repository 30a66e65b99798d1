package facts

import (
	"maps"
	"slices"
	"strings"

	"mpitrace/analyze/internal/threshold"
	"mpitrace/trace"
)

// CountsOnlyPackets reports whether a port's driver gives no bytes, as that of soft RoCE.
func CountsOnlyPackets(p *trace.RDMAPort) bool {
	return p.Sent+p.Received == 0 && p.PacketsSent+p.PacketsReceived > 0
}

// PortTraffic returns the bytes that a port sent and received, or where it CountsOnlyPackets the
// most that those can have held.
func PortTraffic(p *trace.RDMAPort) uint64 {
	if CountsOnlyPackets(p) {
		return (p.PacketsSent + p.PacketsReceived) * threshold.RDMAPacket
	}
	return p.Sent + p.Received
}

// NamesPort reports whether an item of a setting, "mlx5_0" or "mlx5_0:1", stands for an RDMA port.
func NamesPort(item, port string) bool { return item == port || strings.HasPrefix(port, item+":") }

// DeviceSettings returns, in order, the names of the settings that choose a rank's interfaces or adapters.
func DeviceSettings(setup *trace.Setup) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(setup.Settings)), func(name string) bool {
		return !deviceChoice.MatchString(name) || !bearsOn(setup.Library, name) || ownPlace.MatchString(name) || layerChoice.MatchString(name)
	})
}

// OpenedByRanks is false for a port that is known to carry only the traffic of others.
func OpenedByRanks(network *trace.Network, p *trace.RDMAPort) bool {
	return len(p.Ranks) > 0 || !slices.ContainsFunc(network.Ports, func(other trace.RDMAPort) bool { return len(other.Ranks) > 0 })
}

// ChoosesPort reports whether a setting lists a port for the library to use.
func ChoosesPort(setup *trace.Setup, port string) bool {
	listed, excluded := listsPort(setup, port)
	return listed && !excluded
}

// ExcludesPort reports whether a setting rules a port out by its name.
func ExcludesPort(setup *trace.Setup, port string) bool {
	_, excluded := listsPort(setup, port)
	return excluded
}

func listsPort(setup *trace.Setup, port string) (listed, excluded bool) {
	for _, name := range DeviceSettings(setup) {
		value, negated := strings.CutPrefix(setup.Settings[name], "^")
		if slices.ContainsFunc(strings.Split(value, ","), func(item string) bool { return NamesPort(item, port) }) {
			return true, negated || strings.HasSuffix(name, "exclude")
		}
	}
	return false, false
}

// LowestMemlock returns the rank with the least limit on locked memory, or nil if none is known to have one.
func LowestMemlock(network *trace.Network) (lowest *trace.LockedMemory) {
	if network == nil {
		return nil
	}
	for i := range network.Locked {
		if l := &network.Locked[i]; !l.Unlimited && (lowest == nil || l.Limit < lowest.Limit) {
			lowest = l
		}
	}
	return lowest
}
