package sockets

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"

	"mpitrace/bpf"
	"mpitrace/trace"
)

const helperName = "mpitrace-bpf"

// routineDrops are the reasons for which a healthy connection frees packets.
var routineDrops = []string{
	"NOT_SPECIFIED", "QUEUE_PURGE", "SOCKET_CLOSE", "TCP_CLOSE", "TCP_RESET", "TCP_FLAGS", "TCP_ABORT_ON_DATA",
	"TCP_OLD_DATA", "TCP_OLD_ACK", "TCP_OLD_SEQUENCE", "TCP_TOO_OLD_ACK", "TCP_OFOMERGE", "TCP_OFO_DROP",
	"TCP_RFC7323_PAWS", "TCP_RFC7323_PAWS_ACK",
}

// CheckBPF attaches the probes and detaches them. Its error says what is missing.
func CheckBPF() error {
	probes, err := attachProbes()
	if err == nil {
		probes.Close()
	}
	return err
}

// attachProbes uses this process's privileges if it has them, and else the first helper that works.
func attachProbes() (*bpf.Probes, error) {
	if bpf.Privileged() {
		return bpf.Attach()
	}
	var failure error
	found := helpers()
	for _, helper := range found {
		probes, err := bpf.AttachThrough(helper)
		if err == nil {
			return probes, nil
		}
		if failure == nil {
			failure = fmt.Errorf("%w; %s", err, remedy(found))
		}
	}
	if failure == nil {
		failure = errors.New("eBPF needs root, or the helper " + helperName + " with CAP_BPF and CAP_PERFMON beside mpitrace or on the PATH")
	}
	return nil, failure
}

// helpers lists the copies of the helper. One on a local disk serves where mpitrace itself lies
// on a file system that ignores capabilities.
func helpers() []string {
	self, _ := os.Executable() // without it, the first candidate is a relative path, which is skipped
	var found []string
	for _, candidate := range []string{filepath.Join(filepath.Dir(self), helperName), helperName, filepath.Join(helperFolder, helperName)} {
		if path, err := exec.LookPath(candidate); err == nil && !slices.Contains(found, path) {
			found = append(found, path)
		}
	}
	return found
}

// attach runs in the background, so that neither the start nor the end of a job waits for it.
func (w *Watcher) attach() {
	probes, err := attachProbes()
	w.mu.Lock()
	switch {
	case err != nil:
		w.noBPF = err.Error()
		w.sockets.doWithoutProbes()
	case w.closed:
		probes.Close()
	default:
		w.noBPF, w.missingHooks = "", probes.MissingHooks()
		w.owners.useProbes(probes)
		w.sockets.sample(w.now()) // finds the sockets that were made, or have failed, meanwhile
		w.sockets.useProbes(probes)
	}
	w.journal.Changed = true
	w.mu.Unlock()
	debug.FreeOSMemory() // the kernel's types
}

func (t *sockets) useProbes(probes *bpf.Probes) {
	t.probes = probes
	t.exactEvents = !slices.Contains(probes.MissingHooks(), "inet_sock_set_state") &&
		!slices.Contains(probes.MissingHooks(), "tcp_retransmit_skb")
	for listener := range t.listeners {
		probes.AddListener(listener.Rank, listener.Address.Port())
	}
	for cookie, f := range t.flows {
		t.probe(cookie, f)
	}
}

// probe has the probes follow a socket that they may have missed.
func (t *sockets) probe(cookie uint64, f *flow) {
	if t.probes != nil && !f.Closed && f.Rank != trace.Launcher && !f.ends().withinHost() {
		t.probes.Adopt(f.Rank, cookie)
	}
}

func (w *Watcher) readProbes(probes *bpf.Probes, now trace.Time) {
	probes.Events(w.now, func(event bpf.Event) {
		if event.Cookie != 0 {
			w.sockets.takeEvent(&event)
		} else if n := w.devices.byIndex(event.Interface); n != nil {
			n.Counters.Add(event.Detail, event.Count, event.At)
		}
	})
	probes.Sweep(func(cookie uint64, packets trace.FlowPackets) bool {
		f := w.sockets.flows[cookie]
		if f != nil {
			f.Packets = &packets
		}
		return f == nil || !f.Closed
	})
	for reason, count := range probes.Drops {
		if !slices.Contains(routineDrops, reason) {
			w.devices.host.Total("dropped: "+reason, count, now)
		}
	}
	w.devices.host.Total("bad TCP checksums", probes.BadChecksums(), now)
	w.journal.Log.Lost += probes.TakeLost()
}

func (t *sockets) takeEvent(event *bpf.Event) {
	e := ends{event.Local, event.Remote}
	f := t.flows[event.Cookie]
	if f == nil && event.Closed { // it came and went between two samples
		f = t.open(event.Cookie, event.Rank, e, event.At)
		f.Closed, f.Connecting, f.Acked, f.Received = true, event.NeverOpened, event.Acked, event.Received
	}
	if event.Error != 0 { // which comes only with Closed
		f.Rank, f.Error, t.journal.Changed = event.Rank, event.Error.Error(), true
	}
	if !e.withinHost() && (event.Kind != trace.NetDrop || !slices.Contains(routineDrops, event.Detail)) {
		t.journal.Add(event.NetworkEvent)
	}
}
