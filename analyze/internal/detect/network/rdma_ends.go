package network

import (
	"slices"

	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/facts"
	"mpitrace/analyze/internal/model/rdmafault"
	"mpitrace/analyze/netmap"
)

// This file tells the port at which a path is broken from its victims.

// ends returns the one or two ports at which an unanswered path is broken. If nothing locates it,
// they are those that retry, each of which is as likely the victim of its peer.
func (s *scene) ends(m *model.Model) (ports []netmap.Port, located bool) {
	struck := s.struck()
	parties := onRailsOf(m, s.parties, struck)
	all := portsOf(parties)
	if carrying := slices.DeleteFunc(slices.Clone(all), isUnused); len(carrying) >= 2 {
		all = carrying
	}
	if len(all) == 2 {
		return all, true
	}
	for _, standsOut := range []func(netmap.Port) bool{
		func(p netmap.Port) bool { return rdmafault.IsDamaged(p, s.waits[p.Host]) },
		func(p netmap.Port) bool {
			return !slices.ContainsFunc(parties, func(q party) bool { return !slices.Contains(q.ports, p) })
		},
		// A port with nothing to do is deaf too, unless the others show that idle ports hear something.
		func(p netmap.Port) bool {
			return rdmafault.AloneDeaf(p, all) && (slices.Contains(struck, p) || len(all) > len(struck)+1)
		},
	} {
		if odd := slices.DeleteFunc(slices.Clone(all), func(p netmap.Port) bool { return !standsOut(p) }); len(odd) == 1 {
			return odd, true
		}
	}
	return struck, false
}

// onRailsOf keeps, of each rank's ports, those that are named like some others, if it has such.
func onRailsOf(m *model.Model, parties []party, ports []netmap.Port) (narrowed []party) {
	rails := map[string]bool{}
	for _, p := range ports {
		rails[p.Name] = true
	}
	for _, p := range parties {
		kept := map[netmap.Port]bool{}
		for _, rank := range p.ranks {
			own := m.Fabric.PortsOf(rank)
			onRail := slices.ContainsFunc(own, func(port netmap.Port) bool { return rails[port.Name] })
			for _, port := range own {
				kept[port] = kept[port] || !onRail || rails[port.Name]
			}
		}
		if onRails := slices.DeleteFunc(slices.Clone(p.ports), func(port netmap.Port) bool { return !kept[port] }); len(onRails) >= 2 {
			p.ports = onRails
		}
		narrowed = append(narrowed, p)
	}
	return narrowed
}

func isUnused(p netmap.Port) bool { return facts.PortTraffic(p.RDMAPort) == 0 && len(p.Errors) == 0 }
