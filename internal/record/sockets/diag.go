package sockets

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"syscall"
	"unsafe"

	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"mpitrace/internal/record/netdev"
)

// Constants of linux/inet_diag.h and linux/sock_diag.h.
const (
	tcpDiagGetSock   = 18 // the older request, which covers IPv4 and IPv6 in one walk of the table
	inetDiagInfo     = 2
	probeTimer       = 4
	tcpDestroyGroup  = 1 // SKNLGRP_INET_TCP_DESTROY
	tcp6DestroyGroup = 3 // SKNLGRP_INET6_TCP_DESTROY
)

// diagID is struct inet_diag_sockid.
type diagID struct {
	localPort, remotePort [2]byte
	local, remote         [16]byte
	_                     uint32
	cookie                [2]uint32
}

// diagRequest is struct inet_diag_req.
type diagRequest struct {
	_          [3]uint8
	extensions uint8
	_          diagID
	states     uint32
	_          uint32
}

// diagHeader is struct inet_diag_msg.
type diagHeader struct {
	family, state, timer, _ uint8
	id                      diagID
	_                       uint32
	unread, queued          uint32
	uid, inode              uint32
}

// socket is the kernel's report on one TCP socket. Fields that an old kernel lacks read as zero.
type socket struct {
	diagHeader
	info       unix.TCPInfo
	infoLength int // as the kernel gave it; zero if it gave none
	// duplicates bounds the needless retransmissions since the last sample, where info lacks their count.
	duplicates uint64
}

func (s *socket) cookie() uint64 { return uint64(s.id.cookie[1])<<32 | uint64(s.id.cookie[0]) }

func (s *socket) ends() ends {
	end := func(address [16]byte, port [2]byte) netip.AddrPort {
		ip := netip.AddrFrom16(address).Unmap()
		if s.family == unix.AF_INET {
			ip = netip.AddrFrom4([4]byte(address[:4]))
		}
		return netip.AddrPortFrom(ip, binary.BigEndian.Uint16(port[:]))
	}
	return ends{end(s.id.local, s.id.localPort), end(s.id.remote, s.id.remotePort)}
}

// diag reads the TCP sockets of this network namespace. It needs no privilege.
type diag struct {
	queries map[int]*nl.SocketHandle
	// destroys has the kernel's notices of freed sockets. If it is nil, a closed flow's totals merely
	// lack its last half second.
	destroys *nl.NetlinkSocket
	buffer   []byte
}

func openDiag() (*diag, error) {
	queries, err := nl.Subscribe(unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return nil, fmt.Errorf("open sock_diag: %w", err)
	}
	d := &diag{queries: map[int]*nl.SocketHandle{unix.NETLINK_SOCK_DIAG: {Socket: queries}}, buffer: make([]byte, 8<<10)}
	if d.destroys, err = nl.Subscribe(unix.NETLINK_SOCK_DIAG, tcpDestroyGroup, tcp6DestroyGroup); err == nil {
		_ = d.destroys.SetReceiveBufferSize(1<<20, false) // a smaller one loses more in a burst
	}
	return d, nil
}

func (d *diag) close() {
	d.queries[unix.NETLINK_SOCK_DIAG].Close()
	if d.destroys != nil {
		d.destroys.Close()
	}
}

// dump visits every socket that a process may hold. The argument of visit is reused.
func (d *diag) dump(visit func(*socket)) error {
	const unowned = 1<<unix.BPF_TCP_TIME_WAIT | 1<<unix.BPF_TCP_SYN_RECV | 1<<unix.BPF_TCP_CLOSE
	request := nl.NewNetlinkRequest(tcpDiagGetSock, unix.NLM_F_DUMP)
	request.Sockets = d.queries
	request.AddRawData(bytesOf(&diagRequest{extensions: 1 << (inetDiagInfo - 1), states: (1<<unix.BPF_TCP_NEW_SYN_RECV - 1) &^ unowned}))
	var s socket
	err := request.ExecuteIter(unix.NETLINK_SOCK_DIAG, 0, func(message []byte) bool {
		s.parse(message)
		visit(&s)
		return true
	})
	if err != nil {
		return fmt.Errorf("list sockets with sock_diag: %w", err)
	}
	return nil
}

// destroyed visits the last report of each socket that the kernel has freed since the last call.
func (d *diag) destroyed(visit func(*socket)) {
	var s socket
	for i := 0; d.destroys != nil && i < 4*netdev.ItemsPerSample; i++ {
		// The library's Receive would wait, and take 64 KiB for each notice.
		n, err := unix.Read(d.destroys.GetFd(), d.buffer)
		if errors.Is(err, unix.ENOBUFS) {
			continue
		}
		if err != nil {
			return
		}
		messages, _ := syscall.ParseNetlinkMessage(d.buffer[:n]) // none, if it is cut off
		for _, message := range messages {
			s.parse(message.Data)
			visit(&s)
		}
	}
}

func (s *socket) parse(data []byte) {
	*s = socket{}
	attributes, _ := nl.ParseRouteAttr(data[copy(bytesOf(&s.diagHeader), data):]) // none, if they are malformed
	for _, attribute := range attributes {
		if attribute.Attr.Type == inetDiagInfo {
			s.infoLength = copy(bytesOf(&s.info), attribute.Value) // an old kernel's is shorter, and a new one's longer
		}
	}
}

// bytesOf views a kernel structure that holds no pointer as its bytes.
func bytesOf[T any](v *T) []byte { return unsafe.Slice((*byte)(unsafe.Pointer(v)), unsafe.Sizeof(*v)) }
