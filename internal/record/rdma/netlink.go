package rdma

import (
	"cmp"
	"encoding/binary"
	"strconv"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"mpitrace/trace"
)

// kernel is RDMA netlink.
type kernel interface {
	// adapters is cheap: it asks no firmware.
	adapters() (map[string]adapter, error)
	// dump returns the messages that list an adapter's queue pairs, with an error if they are not all.
	// On hardware, each queue pair of any process takes a command to the firmware.
	dump(index uint32) ([][]byte, error)
}

type adapter struct {
	index      uint32
	queuePairs uint64
}

// From linux/rdma/rdma_netlink.h.
const (
	commandGetQueuePairs = 10

	attrTable, attrEntry   = 19, 20
	attrNumber, attrRemote = 21, 22
	attrReceivePSN         = 23
	attrSendPSN            = 24
	attrType, attrState    = 26, 27
	attrThread             = 28
)

var (
	typeNames  = map[uint32]string{2: "RC", 3: "UC", 4: "UD", 8: "RAW_PACKET", 9: "XRC_INI", 10: "XRC_TGT", 255: "DRIVER"}
	stateNames = map[uint32]string{0: "RESET", 1: "INIT", 2: "RTR", 3: "RTS", 4: "SQD", 5: "SQE", 6: "ERR"}
)

type netlinkKernel struct{}

func (netlinkKernel) adapters() (map[string]adapter, error) {
	resources, err := netlink.RdmaResourceList()
	adapters := map[string]adapter{}
	for _, r := range resources {
		adapters[r.Name] = adapter{r.Index, r.RdmaResourceSummaryEntries["qp"]}
	}
	return adapters, err
}

func (netlinkKernel) dump(index uint32) (messages [][]byte, err error) {
	request := nl.NewNetlinkRequest(nl.RDMA_NL_NLDEV<<nl.RDMA_NL_GET_CLIENT_SHIFT|commandGetQueuePairs, unix.NLM_F_DUMP)
	request.AddData(nl.NewRtAttr(nl.RDMA_NLDEV_ATTR_DEV_INDEX, nl.Uint32Attr(index)))
	// A queue pair that the driver can't query ends the dump, with the error in NLMSG_DONE.
	err = request.ExecuteIter(unix.NETLINK_RDMA, 0, func(message []byte) bool {
		messages = append(messages, message)
		return true
	})
	return messages, err
}

func notAnswered(err error) string { return "RDMA netlink did not answer (" + err.Error() + ")" }

// listed is a queue pair as the kernel shows it. Its thread is 0 if it is the kernel's own.
type listed struct {
	trace.QueuePair
	thread int
}

// parseQueuePairs returns those of the messages that are sound.
func parseQueuePairs(adapter string, messages [][]byte) (list []listed, err error) {
	nested := func(data []byte, kind uint16) (values [][]byte) {
		attrs, failure := nl.ParseRouteAttr(data)
		err = cmp.Or(err, failure)
		for _, attr := range attrs {
			if attr.Attr.Type&nl.NLA_TYPE_MASK == kind {
				values = append(values, attr.Value)
			}
		}
		return values
	}
	for _, message := range messages {
		for _, table := range nested(message, attrTable) {
			for _, entry := range nested(table, attrEntry) {
				q, failure := parseEntry(adapter, entry)
				if err = cmp.Or(err, failure); failure == nil {
					list = append(list, q)
				}
			}
		}
	}
	return list, err
}

func parseEntry(adapter string, entry []byte) (listed, error) {
	attrs, err := nl.ParseRouteAttrAsMap(entry)
	number := func(kind uint16) uint32 {
		switch value := attrs[kind].Value; len(value) {
		case 1:
			return uint32(value[0])
		case 4:
			return binary.NativeEndian.Uint32(value)
		}
		return 0
	}
	name := func(names map[uint32]string, kind uint16) string {
		return cmp.Or(names[number(kind)], strconv.Itoa(int(number(kind))))
	}
	q := listed{thread: int(number(attrThread)), QueuePair: trace.QueuePair{
		Port: adapter, Type: name(typeNames, attrType), State: name(stateNames, attrState),
		Number: number(attrNumber), Remote: number(attrRemote),
		SendPSN: number(attrSendPSN) % trace.PSNs, ReceivePSN: number(attrReceivePSN) % trace.PSNs,
	}}
	if port := number(nl.RDMA_NLDEV_ATTR_PORT_INDEX); port != 0 {
		q.Port += ":" + strconv.Itoa(int(port))
	}
	return q, err
}
