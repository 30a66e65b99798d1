package sockets

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Constants of linux/inet_diag.h and linux/sock_diag.h.
const (
	tcpDiagGetSock = 18 // the older request, which covers IPv4 and IPv6 in one walk of the table
	inetDiagInfo   = 2
	probeTimer     = 4
	destroyGroups  = 1<<0 | 1<<2 // SKNLGRP_INET_TCP_DESTROY and SKNLGRP_INET6_TCP_DESTROY
)

// diagID is struct inet_diag_sockid.
type diagID struct {
	localPort, remotePort [2]byte
	local, remote         [16]byte
	_                     uint32
	cookie                [2]uint32
}

// diagRequest is struct inet_diag_req in its netlink message.
type diagRequest struct {
	header     unix.NlMsghdr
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

// socket is the kernel's report on one TCP socket. Fields that an old kernel lacks are zero.
type socket struct {
	diagHeader
	info        unix.TCPInfo
	knowsWindow bool // info has Snd_wnd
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
	queries, obituaries int
	buffer              []byte
}

func openDiag() (*diag, error) {
	const kind = unix.SOCK_RAW | unix.SOCK_CLOEXEC | unix.SOCK_NONBLOCK
	queries, err := unix.Socket(unix.AF_NETLINK, kind, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return nil, fmt.Errorf("open sock_diag: %w", err)
	}
	obituaries, err := unix.Socket(unix.AF_NETLINK, kind, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		_ = unix.Close(queries)
		return nil, fmt.Errorf("open sock_diag: %w", err)
	}
	// Without these a closed flow's totals merely lack its last half second.
	_ = unix.SetsockoptInt(obituaries, unix.SOL_SOCKET, unix.SO_RCVBUF, 1<<20)
	_ = unix.Bind(obituaries, &unix.SockaddrNetlink{Family: unix.AF_NETLINK, Groups: destroyGroups})
	return &diag{queries, obituaries, make([]byte, 32<<10)}, nil
}

func (d *diag) close() {
	_ = unix.Close(d.queries)
	_ = unix.Close(d.obituaries)
}

// dump visits every socket that a process may hold. The argument of visit is reused.
func (d *diag) dump(visit func(*socket)) error {
	const unowned = 1<<unix.BPF_TCP_TIME_WAIT | 1<<unix.BPF_TCP_SYN_RECV | 1<<unix.BPF_TCP_CLOSE
	request := diagRequest{extensions: 1 << (inetDiagInfo - 1), states: (1<<unix.BPF_TCP_NEW_SYN_RECV - 1) &^ unowned}
	request.header = unix.NlMsghdr{
		Len: uint32(unsafe.Sizeof(request)), Type: tcpDiagGetSock, Flags: unix.NLM_F_REQUEST | unix.NLM_F_DUMP,
	}
	_, err := unix.Write(d.queries, bytesOf(&request))
	for done := false; err == nil && !done; {
		done, err = d.receive(d.queries, visit)
	}
	if err != nil {
		return fmt.Errorf("list sockets with sock_diag: %w", err)
	}
	return nil
}

// destroyed visits the last report of each socket that the kernel has freed since the last call.
func (d *diag) destroyed(visit func(*socket)) {
	for range 4 * itemsPerSample {
		if _, err := d.receive(d.obituaries, visit); err != nil && !errors.Is(err, unix.ENOBUFS) {
			return
		}
	}
}

func (d *diag) receive(fd int, visit func(*socket)) (done bool, err error) {
	n, err := unix.Read(fd, d.buffer)
	if err != nil {
		return false, err
	}
	messages, err := syscall.ParseNetlinkMessage(d.buffer[:n])
	var s socket
	for _, message := range messages {
		switch message.Header.Type {
		case unix.NLMSG_DONE:
			return true, nil
		case unix.NLMSG_ERROR:
			return true, unix.Errno(-int32(binary.NativeEndian.Uint32(message.Data)))
		}
		s.parse(message.Data)
		visit(&s)
	}
	return false, err
}

func (s *socket) parse(data []byte) {
	*s = socket{}
	data = data[copy(bytesOf(&s.diagHeader), data):]
	for len(data) >= unix.SizeofRtAttr {
		size, kind := int(binary.NativeEndian.Uint16(data)), binary.NativeEndian.Uint16(data[2:])
		if size < unix.SizeofRtAttr || size > len(data) {
			return
		}
		if kind == inetDiagInfo {
			n := copy(bytesOf(&s.info), data[unix.SizeofRtAttr:size])
			s.knowsWindow = uintptr(n) > unsafe.Offsetof(s.info.Snd_wnd)
		}
		data = data[min((size+3)&^3, len(data)):]
	}
}

// bytesOf views a kernel structure that holds no pointer as its bytes.
func bytesOf[T any](v *T) []byte { return unsafe.Slice((*byte)(unsafe.Pointer(v)), unsafe.Sizeof(*v)) }
