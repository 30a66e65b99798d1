package netmap

import (
	"cmp"
	"slices"

	"mpitrace/trace"
)

// Stack returns the end's interface and all that it runs on, through any bridges, bonds and VLANs.
func (e End) Stack() []*trace.NIC {
	if e.NIC == nil {
		return nil
	}
	stack := []*trace.NIC{e.NIC}
	for i := 0; i < len(stack); i++ {
		for _, nic := range e.Below(stack[i]) {
			if !slices.Contains(stack, nic) {
				stack = append(stack, nic)
			}
		}
	}
	return stack
}

// Below returns what an interface of the end's stack runs on directly.
func (e End) Below(upper *trace.NIC) []*trace.NIC {
	var lower, virtual []*trace.NIC
	for i := range e.Host.Network.NICs {
		switch nic := &e.Host.Network.NICs[i]; {
		case nic == upper || nic.Master != upper.Name && nic.Name != upper.Parent:
		case nic.Master == upper.Name && upper.Kind == "bridge" && nic.MayLeadToGuest():
			virtual = append(virtual, nic)
		default:
			lower = append(lower, nic)
		}
	}
	if len(lower) > 0 || len(virtual) == 0 || !e.hasReachedOthers() {
		return lower
	}
	// Within a container, the bridge's way out is a veth too: the one that took the host's own traffic.
	const margin = 4
	return slices.DeleteFunc(virtual, func(nic *trace.NIC) bool { return nic.Sent < upper.Sent/margin })
}

// hasReachedOthers reports whether a connection has opened from the end's interface to another host.
func (e End) hasReachedOthers() bool {
	return slices.ContainsFunc(e.Host.Network.Flows, func(f trace.Flow) bool {
		return !f.Connecting && e.Host.NICWith(f.Local.Addr()) == e.NIC && e.Host.NICWith(f.Remote.Addr()) == nil
	})
}

// Carriers returns the NICs at the bottom of the end's stack, the one that has sent most first.
func (e End) Carriers() []*trace.NIC {
	carriers := slices.DeleteFunc(e.Stack(), func(nic *trace.NIC) bool { return len(e.Below(nic)) > 0 })
	if len(carriers) == 0 {
		return e.Stack() // a loop, which only a damaged trace has
	}
	slices.SortStableFunc(carriers, func(a, b *trace.NIC) int { return cmp.Compare(b.Sent, a.Sent) })
	return carriers
}

// OnWire returns the end with its NIC in place of a bridge or VLAN, if only one NIC lies below that.
func (e End) OnWire() End {
	if carriers := e.Carriers(); len(carriers) == 1 {
		e.NIC = carriers[0]
	}
	return e
}
