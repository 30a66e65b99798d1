package advice

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mpitrace/trace"
)

// medium is a kind of device, named after libfabric's provider for it.
type medium string

const (
	nic       medium = "tcp"
	verbs     medium = "verbs" // InfiniBand, RoCE or iWARP
	omniPath  medium = "psm2"
	efa       medium = "efa"
	slingshot medium = "cxi"
)

// portNames has the names that the drivers and udev give to adapters that are not for plain verbs.
var portNames = map[medium]*regexp.Regexp{
	omniPath: regexp.MustCompile(`^(hfi1_|opa)`), efa: regexp.MustCompile(`^(efa_|rdmap)`), slingshot: regexp.MustCompile(`^cxi\d`),
}

// mediumOf returns the kind of device that a goal is about, if its arguments or its nature tell.
func mediumOf(goal Goal, arguments []string) medium {
	first := firstOf(arguments)
	switch goal {
	case UseSharedMemory, ProgressInBackground, UseInterfaces, AvoidInterfaces:
		return nic
	case UsePorts, AvoidPorts, UseRDMA, UseAllRails, WaitLongerForAcks:
		for kind, name := range portNames {
			if name.MatchString(first) {
				return kind
			}
		}
		if goal == UseAllRails && !strings.Contains(first, ":") {
			return nic
		}
		return verbs
	}
	return ""
}

// remaining turns the goal of avoiding devices into that of using the host's others that are up.
func remaining(h *trace.Host, goal Goal, avoided []string) (use Goal, others []string) {
	switch {
	case h.Network == nil:
	case goal == AvoidPorts:
		for i := range h.Network.Ports {
			if port := &h.Network.Ports[i]; port.Up {
				use, others = UsePorts, append(others, port.Name)
			}
		}
	case goal == AvoidInterfaces:
		for i := range h.Network.NICs {
			if n := &h.Network.NICs[i]; n.Up && len(n.Addresses) > 0 && n.Kind != "bridge" {
				use, others = UseInterfaces, append(others, n.Name)
			}
		}
	}
	return use, slices.DeleteFunc(others, func(name string) bool { return slices.Contains(avoided, name) })
}

func firstOf(arguments []string) string {
	if len(arguments) == 0 {
		return ""
	}
	return arguments[0]
}

// placeholders spells devices, such as "mlx5_0:1", as the various settings want them.
func placeholders(over medium, arguments []string) *strings.Replacer {
	var adapters []string
	for _, port := range arguments {
		if adapter, _, _ := strings.Cut(port, ":"); !slices.Contains(adapters, adapter) {
			adapters = append(adapters, adapter)
		}
	}
	adapter := firstOf(adapters)
	return strings.NewReplacer(
		"{}", strings.Join(arguments, ","), "{first}", firstOf(arguments), "{count}", strconv.Itoa(len(arguments)),
		"{adapter}", adapter, "{adapters}", strings.Join(adapters, ","), "{adapter:adapter}", strings.Join(adapters, ":"),
		"{unit}", adapter[len(strings.TrimRight(adapter, "0123456789")):], "{provider}", string(over),
	)
}
