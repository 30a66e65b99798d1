package rdma

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/vishvananda/netlink/nl"

	"mpitrace/internal/record/netdev"
	"mpitrace/internal/test/mpitest"
	"mpitrace/trace"
)

const (
	second  = trace.Time(time.Second)
	rankPID = 100 // of rank 3
)

type files map[string]any

// host is a made /sys and /proc, with a made kernel.
type host struct {
	*Watcher
	t   *testing.T
	now trace.Time

	pairs   []pair // of adapter 0
	name    string
	count   uint64
	failure error
	dumps   int
}

type pair struct{ thread, kind, state, number, remote, send, receive uint32 }

const (
	rc, ud                    = 2, 4
	initial, ready, inAnError = 1, 3, 6
)

func newHost(t *testing.T) *host {
	h := &host{t: t}
	h.Watcher = newWatcher(t.TempDir(), h, &netdev.Journal{})
	return h
}

func (h *host) write(dir string, contents files) {
	for name, value := range contents {
		path := filepath.Join(h.root, dir, name)
		mpitest.Must(h.t, os.MkdirAll(filepath.Dir(path), 0o755))
		mpitest.Must(h.t, os.WriteFile(path, fmt.Appendln(nil, value), 0o644))
	}
}

func (h *host) link(path, target string) {
	path = filepath.Join(h.root, path)
	mpitest.Must(h.t, os.MkdirAll(filepath.Dir(path), 0o755))
	mpitest.Must(h.t, os.Symlink(target, path))
}

// addAdapter makes one with an active port, and returns the port's folder.
func (h *host) addAdapter(name, driver string, uverbs int, contents files) string {
	dir := "sys/class/infiniband/" + name
	if driver != "" {
		h.link(dir+"/device/driver", "../../bus/pci/drivers/"+driver)
	}
	if uverbs == 0 {
		h.name = name
	}
	h.write("sys/class/infiniband_verbs", files{fmt.Sprintf("uverbs%d/ibdev", uverbs): name})
	h.write(dir+"/ports/1", files{"state": "4: ACTIVE"})
	h.write(dir+"/ports/1", contents)
	return dir + "/ports/1"
}

func (h *host) addRank(devices ...string) {
	dir := fmt.Sprint("proc/", rankPID)
	h.write(dir, files{
		"status": fmt.Sprintf("Tgid:\t%d\nVmPin:\t 2048 kB\nVmRSS:\t 8192 kB\nCapEff:\t0000000000000000", rankPID),
		"limits": "Max open files  1024  4096  files\nMax locked memory         65536                unlimited            bytes",
	})
	for fd, device := range devices {
		h.link(fmt.Sprint(dir, "/fd/", fd), device)
	}
	h.AddRank(3, rankPID)
}

// newSoftRoCE returns a host on which a rank has rxe0 open, and the folder of its counters.
func newSoftRoCE(t *testing.T) (*host, string) {
	h := newHost(t)
	dir := h.addAdapter("rxe0", "", 0, files{"link_layer": "Ethernet", "../../parent": "d0"}) + "/hw_counters"
	h.write(dir, files{
		"sent_pkts": 0, "rcvd_pkts": 0, "duplicate_request": 0, "completer_retry_err": 0, "rcvd_rnr_err": 0, "send_rnr_err": 0,
		"retry_exceeded_err": 0, "lifespan": 10,
	})
	h.addRank("/dev/infiniband/uverbs0")
	return h, dir
}

// step samples a second later.
func (h *host) step() Progress {
	h.now += second
	h.journal.Changed = false
	h.Sample(h.now, false)
	return h.TakeProgress()
}

func (h *host) state() *trace.Network {
	state := &trace.Network{}
	h.Describe(state)
	return state
}

func (h *host) adapters() (map[string]adapter, error) {
	return map[string]adapter{h.name: {queuePairs: max(h.count, uint64(len(h.pairs)))}}, nil
}

// dump gives each queue pair a message, laid out as the kernel's.
func (h *host) dump(uint32) (messages [][]byte, err error) {
	h.dumps++
	for _, q := range h.pairs {
		table := nl.NewRtAttr(attrTable|int(nl.NLA_F_NESTED), nil)
		entry := table.AddRtAttr(attrEntry, nil)
		for kind, value := range map[int]uint32{
			nl.RDMA_NLDEV_ATTR_PORT_INDEX: 1, attrNumber: q.number, attrRemote: q.remote,
			attrSendPSN: q.send, attrReceivePSN: q.receive, attrThread: q.thread,
		} {
			if value != 0 {
				entry.AddRtAttr(kind, nl.Uint32Attr(value))
			}
		}
		entry.AddRtAttr(attrType, []byte{byte(q.kind)})
		entry.AddRtAttr(attrState, []byte{byte(q.state)})
		messages = append(messages, append(nl.NewRtAttr(nl.RDMA_NLDEV_ATTR_DEV_NAME, nl.ZeroTerminated(h.name)).Serialize(), table.Serialize()...))
	}
	return messages, h.failure
}
