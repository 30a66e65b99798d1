package porter

import (
	"errors"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// Receive takes up to so many descriptors from a rank, if the rank is this user's.
func Receive(connection *net.UnixConn, most int) (pid int, fds []int, err error) {
	peer, err := peerOf(connection)
	if err != nil || int(peer.Uid) != os.Geteuid() {
		return 0, nil, errors.Join(err, errors.New("the agent belongs to another user"))
	}
	control := make([]byte, unix.CmsgSpace(4*most))
	_, n, _, _, err := connection.ReadMsgUnix(make([]byte, 1), control)
	if err != nil {
		return 0, nil, err
	}
	messages, err := unix.ParseSocketControlMessage(control[:n])
	if err != nil || len(messages) != 1 {
		return 0, nil, errors.Join(err, errors.New("the agent is out of file descriptors"))
	}
	fds, err = unix.ParseUnixRights(&messages[0])
	if err != nil || len(fds) == 0 {
		return 0, nil, errors.Join(err, errors.New("the agent was sent no memory"))
	}
	return int(peer.Pid), fds, nil
}

func peerOf(connection *net.UnixConn) (peer *unix.Ucred, err error) {
	raw, err := connection.SyscallConn()
	if err != nil {
		return nil, err
	}
	controlErr := raw.Control(func(fd uintptr) { peer, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) })
	return peer, errors.Join(controlErr, err)
}
