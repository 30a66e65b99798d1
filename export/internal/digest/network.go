package digest

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"mpitrace/analyze"
	"mpitrace/analyze/netmap"
	"mpitrace/internal/present/words"
	"mpitrace/trace"
)

// Gravity ranks network events. Healthy jobs open, reset and retransmit too.
type Gravity int

// The gravities.
const (
	Routine Gravity = iota
	Trouble
	Fault
)

var gravities = map[trace.NetworkEventKind]Gravity{
	trace.NetRetransmit: Trouble, trace.NetZeroWindow: Trouble, trace.NetDrop: Trouble,
	trace.NetTimeout: Fault, trace.NetCounter: Fault, trace.NetLink: Fault,
}

// NetworkEvent is an event of the selected ranks or their hosts.
type NetworkEvent struct {
	trace.NetworkEvent
	Host    *trace.Host
	Moment  time.Duration
	Gravity Gravity
	// Ranks has the selected ranks at either end of its connection, or on the host of its device.
	Ranks []int32

	connections *netmap.Map
	path        *netmap.Path // if it is of a queue pair
}

// Title returns "timeout" or "counter tx_errors".
func (e *NetworkEvent) Title() string {
	if e.Detail == "" {
		return Text(string(e.Kind))
	}
	return Text(string(e.Kind) + " " + e.Detail)
}

// Facts says what happened, and where.
func (e *NetworkEvent) Facts() []Fact {
	what := e.connections.Describe(e.Host, e.NetworkEvent)
	if e.path != nil {
		what = e.path.Describe(e.NetworkEvent)
	}
	f := facts{{"what", Text(what)}, {"host", Text(e.Host.Name)}}
	f.add(e.Device != "", "device", Text(e.Device))
	f.add(e.Rank >= 0, "rank", int64(e.Rank))
	f.add(e.Local.IsValid(), "local", Text(e.Local.String()))
	f.add(e.Remote.IsValid(), "remote", Text(e.Remote.String()))
	f.add(e.Count > 0, "count", int64(e.Count))
	return f
}

// Network is a bounded choice of network events.
type Network struct {
	Events []NetworkEvent // in order of time
	// Omitted counts the rest, with those that the recording lost.
	Omitted uint64
	// Warnings says which logs could not be read.
	Warnings []string

	troubled map[int32][]time.Duration // by rank, the moments of events that are not Routine
}

// NetworkLogs visits the logs of the selected hosts. It returns a warning for each host with logs
// that can't be read.
func (j *Job) NetworkLogs(visit func(*trace.Host, *trace.NetworkLog)) (warnings []string) {
	for _, host := range j.Hosts {
		var first error
		unreadable := 0
		for log, err := range host.NetworkLogs() {
			if err == nil {
				visit(host, log)
			} else {
				first, unreadable = cmp.Or(first, err), unreadable+1
			}
		}
		if first != nil {
			warnings = append(warnings, Text(fmt.Sprintf("left out %s of the network history of %q: %v", words.Count(unreadable, "part"), host.Name, first)))
		}
	}
	return warnings
}

// EventsOf returns the selected events of a log.
func (j *Job) EventsOf(host *trace.Host, log *trace.NetworkLog) []NetworkEvent {
	var events []NetworkEvent
	for _, e := range log.Events {
		moment := j.Clocks.Since(host, e.At)
		ranks := j.selected(j.connections.Ranks(host, e)...)
		if j.Overlaps(moment, moment) && (e.Rank < 0 || len(ranks) > 0) {
			events = append(events, NetworkEvent{e, host, moment, gravities[e.Kind], ranks, j.connections, nil})
		}
	}
	return events
}

func (j *Job) selected(ranks ...int32) []int32 {
	return slices.DeleteFunc(slices.Clone(ranks), func(rank int32) bool { return j.Job.Rank(rank) == nil || !j.Source.Ranks.Has(rank) })
}

// PathEvents returns the selected events of the RDMA connections between ranks. They are in no log,
// since only the snapshots of both hosts tell which ranks a queue pair joins.
func (j *Job) PathEvents() (events []NetworkEvent) {
	for _, path := range netmap.NewFabric(j.Job.Hosts).Paths {
		host, ranks := path.From.Port.Host, j.selected(path.From.Pair.Rank, path.To.Pair.Rank)
		for _, e := range path.Events() {
			if moment := j.Clocks.Since(host, e.At); j.Overlaps(moment, moment) && len(ranks) > 0 && slices.Contains(j.Hosts, host) {
				events = append(events, NetworkEvent{e, host, moment, gravities[e.Kind], ranks, j.connections, &path})
			}
		}
	}
	return events
}

// Network returns at most limit events: the gravest, and of those the latest.
func (j *Job) Network(limit int) *Network {
	n, chosen := &Network{troubled: map[int32][]time.Duration{}}, top[NetworkEvent]{size: limit}
	offer := func(events []NetworkEvent) {
		for _, e := range events {
			n.Omitted++
			if score := int64(e.Gravity)<<60 + e.Moment.Microseconds(); chosen.wants(score) {
				chosen.add(score, e)
			}
		}
	}
	offer(j.PathEvents())
	n.Warnings = j.NetworkLogs(func(host *trace.Host, log *trace.NetworkLog) {
		if j.Overlaps(j.Clocks.Since(host, log.From), j.Clocks.Since(host, log.To)) {
			n.Omitted += log.Lost
		}
		offer(j.EventsOf(host, log))
	})
	n.Events = chosen.best()
	n.Omitted -= uint64(len(n.Events))
	slices.SortFunc(n.Events, func(a, b NetworkEvent) int { return cmp.Compare(a.Moment, b.Moment) })
	for _, e := range n.Events {
		for _, rank := range e.Ranks {
			if e.Gravity > Routine {
				n.troubled[rank] = append(n.troubled[rank], e.Moment)
			}
		}
	}
	return n
}

// troubles reports whether an event that is not Routine hit a call.
func (n *Network) troubles(step *analyze.Step) bool {
	moments := n.troubled[step.Rank]
	i, _ := slices.BinarySearch(moments, step.Enter)
	return i < len(moments) && moments[i] <= step.Exit
}

// Rate is the traffic of a NIC or RDMA port in a span of time, in bytes a second.
type Rate struct {
	Host           *trace.Host
	Device         string
	From, To       time.Duration
	Sent, Received float64
}

// Rates visits the selected traffic, host by host in order of time. Network tells of unreadable logs.
func (j *Job) Rates(visit func(Rate)) {
	j.NetworkLogs(func(host *trace.Host, log *trace.NetworkLog) {
		for _, t := range log.Traffic {
			from, to := j.Clocks.Since(host, t.From), j.Clocks.Since(host, t.To)
			if seconds := (to - from).Seconds(); seconds > 0 && j.Overlaps(from, to) {
				from, to = j.Clip(from, to)
				visit(Rate{host, Text(t.Device), from, to, float64(t.Sent) / seconds, float64(t.Received) / seconds})
			}
		}
	})
}
