package network

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/facts"
	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/advice"
	"mpitrace/trace"
)

// idleRail is a NIC or RDMA port that a host leaves idle while another holds its data back.
type idleRail struct {
	host               *trace.Host
	busy, idle         string
	busySent, idleSent fmt.Stringer
	limited            time.Duration
	usable             string // why the idle one is taken to be usable
	unmeasured         bool   // the busy one is only presumed to be the limit
}

func init() {
	detect.Register(detect.Detector{
		Name: "rail-imbalance", Doc: "a usable rail is idle while another limits the job",
		Class: report.SlowNetwork, Certainty: report.Inferred, Run: railImbalance,
	})
}

// railImbalance finds a usable rail that is idle while another limits the job.
func railImbalance(m *model.Model) []report.Finding {
	var rails []idleRail
	for _, h := range m.Job.Hosts {
		if h.Network != nil {
			rails = slices.Concat(rails, idleNICs(m, h), idlePorts(m, h))
		}
	}
	rails = slices.DeleteFunc(rails, func(r idleRail) bool { return lossSeverity(m, r.limited/2) != report.Warning })
	if len(rails) == 0 {
		return nil
	}
	slices.SortStableFunc(rails, func(a, b idleRail) int { return cmp.Compare(b.limited, a.limited) })
	first := rails[0]
	f := report.Finding{Kind: report.RailImbalance, Severity: report.Warning, SecondsSaved: first.limited.Seconds() / 2}
	f.Claim = lostTime(m, report.Dropped)
	for _, r := range rails {
		if len(f.Hosts) < 8 && !slices.Contains(f.Hosts, r.host.Name) {
			f.Hosts = append(f.Hosts, r.host.Name)
		}
	}
	does, did := "limits the job", "was the limit for"
	if first.unmeasured {
		does, did = "carries the job's large messages", "large transfers took"
	}
	f.Summary = report.Say("%s is idle while %s %s, on %s.", first.idle, first.busy, does, report.Hosts(f.Hosts))
	for _, r := range rails[:min(len(rails), 2)] {
		f.Evidence = append(f.Evidence, report.Say("%s: %s sent %s and %s %s; %s sent %s", report.Host(r.host.Name),
			r.busy, r.busySent, did, report.Duration(r.limited), r.idle, r.idleSent))
	}
	if first.unmeasured {
		f.Evidence = append(f.Evidence, report.Say("the driver of %s counts no bytes, so the trace can't show that it was full", first.busy))
	}
	f.Evidence = append(f.Evidence, report.Say("%s is up, and %s", first.idle, first.usable))
	concerned := *first.host
	concerned.Setups = first.setups()
	if settings := railSettings(&concerned); len(settings) > 0 {
		f.Evidence = append(f.Evidence, report.Say("settings that steer rails: %s", report.Join(settings, " ")))
	}
	f.Advice = adviceFor(&concerned, advice.UseAllRails, first.busy, first.idle)
	if name := choiceByRank(first.host); name != "" && first.listed() {
		f.Advice = append(f.Advice, report.Say("The ranks each have their own %s, which lists the idle rail already, so leave that as it is.", name))
	} else if name != "" {
		f.Advice = append(f.Advice, report.Say("The ranks each have their own %s, so add an idle rail to each one's list, where that is set.", name))
	}
	setHeaviestCall(m, &f)
	return []report.Finding{f}
}

// choiceByRank returns a setting by which the ranks of a host choose different devices, if any.
func choiceByRank(h *trace.Host) string {
	for i := range h.Setups {
		for _, name := range facts.DeviceSettings(&h.Setups[i]) {
			if h.Setups[i].Settings[name] != h.Setups[0].Settings[name] {
				return name
			}
		}
	}
	return ""
}

var railSetting = regexp.MustCompile(`(?i)rail|tcp_bandwidth|tcp_latency|MAX_NICS|MULTI_NIC|NIC_POLICY`)

func railSettings(h *trace.Host) []report.Statement {
	var settings []report.Statement
	for _, setup := range h.Setups[:min(len(h.Setups), 1)] {
		for _, name := range slices.Sorted(maps.Keys(setup.Settings)) {
			if railSetting.MatchString(name) || slices.Contains(facts.DeviceSettings(&setup), name) {
				settings = append(settings, report.Say("%s", report.Variable{Name: name, Value: setup.Settings[name]}))
			}
		}
	}
	return settings[:min(len(settings), 4)]
}

// railUse sums what a host's ranks did on one NIC.
type railUse struct {
	sent     uint64
	limited  time.Duration
	peers    []*trace.Host
	launcher bool
}

// limitedFor returns how long the network held a flow back. Samples miss the end of each message,
// when the rest of it queues at the NIC; but a flow that never has data waiting is merely unacknowledged.
func limitedFor(f *trace.Flow) time.Duration {
	if f.Limited.Seconds() >= threshold.BackloggedShare*f.Sending.Seconds() {
		return f.Sending
	}
	return f.Limited
}

func idleNICs(m *model.Model, h *trace.Host) []idleRail {
	uses := map[*trace.NIC]railUse{}
	var busy *trace.NIC
	for _, r := range m.Network.RoutesFrom(h) {
		use := uses[r.From.NIC]
		use.launcher = use.launcher || r.From.Rank == trace.Launcher
		if r.OfRanks() && r.From.NIC != nil && !r.From.Flow.Connecting {
			use.sent, use.limited, use.peers = use.sent+r.From.Flow.Acked, max(use.limited, limitedFor(r.From.Flow)), append(use.peers, r.To.Host)
			if busy == nil || use.sent > uses[busy].sent {
				busy = r.From.NIC
			}
		}
		uses[r.From.NIC] = use
	}
	var rails []idleRail
	for i := range h.Network.NICs {
		idle := &h.Network.NICs[i]
		if busy == nil || idle == busy || !idle.Up || idle.Mbps*2 < busy.Mbps || uses[idle].sent > uses[busy].sent/threshold.IdleRailFactor {
			continue
		}
		if usable := usableNIC(h, busy, idle, uses); usable != "" && reaches(idle, uses[busy].peers[0]) {
			rails = append(rails, idleRail{
				host: h, busy: busy.Name, idle: idle.Name, busySent: report.Bytes(uses[busy].sent), idleSent: report.Bytes(uses[idle].sent),
				limited: uses[busy].limited, usable: usable,
			})
		}
	}
	return rails
}

// usableNIC tells a rail from a management port, or from one that the user has chosen to leave out.
func usableNIC(h *trace.Host, busy, idle *trace.NIC, uses map[*trace.NIC]railUse) string {
	allows, excludes := selectedBy(h, idle)
	allowsBusy, _ := selectedBy(h, busy)
	switch {
	case excludes || allowsBusy != "" && allows == "":
		return ""
	case len(uses[idle].peers) > 0:
		return "the library has opened connections on it"
	case allows != "":
		return allows + " names it"
	case !uses[idle].launcher && idle.Kind == "device" && idle.Driver == busy.Driver && idle.Mbps == busy.Mbps && idle.Mbps > 0:
		return "has the same driver and speed, and reaches the same hosts"
	}
	return ""
}

var selectingSetting = regexp.MustCompile(`(?i)btl_tcp_if_|NET_DEVICES|FI_.*_IFACE|TCP_NETMASK`)

// selectedBy returns the setting that lists a NIC for the library to use, or whether one rules it out.
func selectedBy(h *trace.Host, nic *trace.NIC) (setting string, excluded bool) {
	names := func(item string) bool {
		subnet, err := netip.ParsePrefix(item)
		return item == nic.Name || err == nil && slices.ContainsFunc(nic.Addresses, subnet.Overlaps)
	}
	for _, setup := range h.Setups {
		for _, name := range slices.Sorted(maps.Keys(setup.Settings)) {
			value, negated := strings.CutPrefix(setup.Settings[name], "^")
			if selectingSetting.MatchString(name) && slices.ContainsFunc(strings.Split(value, ","), names) {
				if negated || strings.HasSuffix(name, "exclude") {
					return "", true
				}
				setting = name
			}
		}
	}
	return setting, false
}

// reaches reports whether another host has a live interface on the same subnet.
func reaches(nic *trace.NIC, peer *trace.Host) bool {
	for i := range peer.Network.NICs {
		other := &peer.Network.NICs[i]
		for _, subnet := range nic.Addresses {
			if other.Up && slices.ContainsFunc(other.Addresses, func(p netip.Prefix) bool { return p != subnet && p.Overlaps(subnet) }) {
				return true
			}
		}
	}
	return false
}
