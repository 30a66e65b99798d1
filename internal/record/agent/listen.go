package agent

import (
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"mpitrace/internal/record/porter"
	"mpitrace/internal/record/ring"
)

const socketFD, adoptedMemoryFD = 3, 4

// arrival is a rank that waits to be admitted.
type arrival struct {
	connection net.Conn
	memory     *ring.Memory

	// These are set if a killed agent has handed the rank over.
	bookmarks  *os.File
	ownThreads []int
}

// listen feeds arrivals from the socket that the first rank passed on.
func (a *agent) listen() (stop func(), err error) {
	socket := os.NewFile(socketFD, "socket")
	defer socket.Close()
	if a.adopting {
		connection, connectionErr := net.FileConn(socket)
		unix.CloseOnExec(adoptedMemoryFD)
		memory, memoryErr := ring.Map(adoptedMemoryFD, 0)
		if err := errors.Join(connectionErr, memoryErr); err != nil {
			return nil, err
		}
		go func() { a.arrivals <- arrival{connection: connection, memory: memory} }()
		return func() {}, nil
	}
	listener, err := net.FileListener(socket)
	if err != nil {
		return nil, err
	}
	if isJobAddress(listener.Addr().String()) {
		go accept(listener, a.receive)
		return func() { _ = listener.Close() }, nil
	}
	ofJob, err := claimJob(listener.(*net.UnixListener))
	if err != nil {
		return nil, err
	}
	continueOnNews(listener.(*net.UnixListener)) // other jobs must not wait for a stopped agent
	go accept(listener, func(connection *net.UnixConn) { refer(connection, func(string) {}) })
	go accept(ofJob, a.receive)
	return func() { _, _ = listener.Close(), ofJob.Close() }, nil
}

func accept(listener net.Listener, serve func(*net.UnixConn)) {
	for {
		connection, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(100 * time.Millisecond) // out of descriptors, until a rank ends
			continue
		}
		go serve(connection.(*net.UnixConn))
	}
}

func (a *agent) receive(connection *net.UnixConn) {
	memory, err := receiveMemory(connection)
	if err != nil {
		_, _ = fmt.Fprint(connection, err)
		_ = connection.Close()
		return
	}
	continueOnNews(connection)
	a.arrivals <- arrival{connection: connection, memory: memory}
}

// continueOnNews has the kernel send this process SIGCONT when a rank writes or goes, which it does
// only at its end. An agent that someone has stopped would otherwise stay for ever, with the job's
// last moments in its memory.
func continueOnNews(connection syscall.Conn) {
	raw, err := connection.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Control(func(fd uintptr) {
		if _, err := unix.FcntlInt(fd, unix.F_SETSIG, int(unix.SIGCONT)); err == nil {
			_, _ = unix.FcntlInt(fd, unix.F_SETOWN, os.Getpid())
			_, _ = unix.FcntlInt(fd, unix.F_SETFL, unix.O_ASYNC|unix.O_NONBLOCK)
		}
	})
}

// receiveMemory takes a rank's memory, if the rank is this user's.
func receiveMemory(connection *net.UnixConn) (*ring.Memory, error) {
	pid, fds, err := porter.Receive(connection, 1)
	if err != nil {
		return nil, err
	}
	return ring.Map(fds[0], pid)
}
