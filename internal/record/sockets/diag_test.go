package sockets

import (
	"slices"
	"testing"
	"unsafe"

	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"
)

func TestTCPInfoOfOlderAndNewerKernels(t *testing.T) {
	info := unix.TCPInfo{Bytes_acked: 7, Snd_wnd: 9}
	longer := slices.Concat(bytesOf(&info), make([]byte, 16))
	for size, window := range map[int]uint32{int(unsafe.Offsetof(info.Bytes_sent)): 0, len(longer): 9} {
		var s socket
		s.parse(slices.Concat(bytesOf(&diagHeader{inode: 5}), nl.NewRtAttr(8, []byte{1}).Serialize(), nl.NewRtAttr(inetDiagInfo, longer[:size]).Serialize()))
		if s.inode != 5 || s.info.Bytes_acked != 7 || s.info.Snd_wnd != window || s.knowsWindow != (window != 0) {
			t.Errorf("%d bytes give %+v", size, s)
		}
	}
}
