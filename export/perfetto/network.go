package perfetto

import (
	"mpitrace/export/internal/digest"
	"mpitrace/trace"
)

// network writes a process for each host, with its events and two counters for each device.
func (p *writer) network(network *digest.Network) error {
	processes := map[*trace.Host]int{}
	process := func(host *trace.Host) int {
		if processes[host] == 0 {
			processes[host] = p.job.Job.Size + 1 + len(processes)
			p.name("process", processes[host], 0, "network of "+digest.Text(host.Name))
			p.name("thread", processes[host], 1, "events")
		}
		return processes[host]
	}
	for _, e := range network.Events {
		p.emit(event{
			Phase: "i", Category: "network", Name: e.Title(), Process: process(e.Host), Thread: 1,
			At: micros(e.Moment), Args: args(e.Facts()),
		})
	}
	counters := func(r digest.Rate) {
		p.emit(event{
			Phase: "C", Category: "network", Name: r.Device, Process: process(r.Host), At: micros(r.From),
			Args: map[string]any{"sent B/s": int64(r.Sent), "received B/s": int64(r.Received)},
		})
	}
	// Idle spans are not in the trace, so a counter falls to zero wherever no span follows.
	type device struct {
		host *trace.Host
		name string
	}
	idle := map[device]digest.Rate{}
	err := p.job.Rates(func(r digest.Rate) {
		key := device{r.Host, r.Device}
		if last, ok := idle[key]; ok && last.From < r.From {
			counters(last)
		}
		counters(r)
		idle[key] = digest.Rate{Host: r.Host, Device: r.Device, From: r.To}
	})
	for _, last := range idle {
		counters(last)
	}
	return err
}
