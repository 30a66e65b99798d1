package perfetto

import (
	"mpitrace/export/internal/digest"
	"mpitrace/trace"
)

// network writes a process for each host, with its events and two counters for each device.
func (p *writer) network(network *digest.Network) {
	tracks := map[*trace.Host]event{}
	trackOf := func(host *trace.Host) event {
		on, named := tracks[host]
		if !named {
			on = p.track(p.job.Job.Size+len(tracks), 0)
			tracks[host] = on
			p.name("process", on.Process, 0, "network of "+digest.Text(host.Name))
			p.name("thread", on.Process, on.Thread, "events")
		}
		return on
	}
	for _, e := range network.Events {
		on := trackOf(e.Host)
		on.Phase, on.Category, on.Name, on.At, on.Args = "i", "network", e.Title(), micros(e.Moment), args(e.Facts())
		p.emit(on)
	}
	counters := func(r digest.Rate) {
		p.emit(event{
			Phase: "C", Category: "network", Name: r.Device, Process: trackOf(r.Host).Process, At: micros(r.From),
			Args: map[string]any{"sent B/s": int64(r.Sent), "received B/s": int64(r.Received)},
		})
	}
	// Idle spans are not in the trace, so a counter falls to zero wherever no span follows.
	type device struct {
		host *trace.Host
		name string
	}
	idle := map[device]digest.Rate{}
	p.job.Rates(func(r digest.Rate) {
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
}
