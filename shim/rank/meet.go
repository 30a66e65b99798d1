package main

import (
	"errors"
	"fmt"
	"hash/fnv"
	"os"
	"syscall"

	"mpitrace/shim/config"
	"mpitrace/shim/shm"
)

// attachSeconds bounds the wait for an agent, whose executable may come from a busy file system.
const attachSeconds = 10

// socketName is where the ranks of one job find their host's agent. An abstract socket leaves no
// file behind.
func socketName(recording config.Recording, job string) string {
	host, _ := os.Hostname()
	hash := fnv.New64a()
	_, _ = fmt.Fprintln(hash, recording.Run, recording.Parts, job, host)
	return fmt.Sprintf("@mpitrace-%d-%x", os.Geteuid(), hash.Sum64())
}

// meetAgent hands the rank's memory to its agent, and returns the connection. The rank that binds
// the socket starts the agent. An agent that was just leaving makes a try fail, so there are more.
func meetAgent(name string, memory int, start func(listener int) error) (connection int, err error) {
	address := &syscall.SockaddrUnix{Name: name}
	for range 50 {
		if err := startIfFirst(address, start); err != nil {
			return -1, fmt.Errorf("the agent can't be started: %w", err)
		}
		connection, err = attach(address, memory)
		if err == nil {
			return connection, nil
		}
		if !errors.Is(err, syscall.ECONNREFUSED) && !errors.Is(err, syscall.ECONNRESET) && !errors.Is(err, syscall.EPIPE) {
			break
		}
		_ = syscall.Nanosleep(&syscall.Timespec{Nsec: 2e6}, nil)
	}
	return -1, fmt.Errorf("the agent can't be reached: %w", err)
}

func newSocket() (int, error) {
	return syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
}

func startIfFirst(address *syscall.SockaddrUnix, start func(listener int) error) error {
	listener, err := newSocket()
	if err != nil {
		return err
	}
	defer func() { _ = syscall.Close(listener) }()
	if err := syscall.Bind(listener, address); errors.Is(err, syscall.EADDRINUSE) {
		return nil
	} else if err != nil {
		return err
	}
	if err := syscall.Listen(listener, 4096); err != nil {
		return err
	}
	return start(listener)
}

func attach(address *syscall.SockaddrUnix, memory int) (int, error) {
	connection, err := newSocket()
	if err != nil {
		return -1, err
	}
	if err := greet(connection, address, memory); err != nil {
		_ = syscall.Close(connection)
		return -1, err
	}
	return connection, nil
}

func greet(connection int, address *syscall.SockaddrUnix, memory int) error {
	timeout := &syscall.Timeval{Sec: attachSeconds}
	err := errors.Join(
		syscall.SetsockoptTimeval(connection, syscall.SOL_SOCKET, syscall.SO_RCVTIMEO, timeout),
		syscall.SetsockoptTimeval(connection, syscall.SOL_SOCKET, syscall.SO_SNDTIMEO, timeout),
		syscall.Connect(connection, address),
	)
	if err != nil {
		return err
	}
	owner, err := syscall.GetsockoptUcred(connection, syscall.SOL_SOCKET, syscall.SO_PEERCRED)
	if err != nil || int(owner.Uid) != os.Geteuid() {
		return errors.Join(err, errors.New("another user holds its socket"))
	}
	if err := syscall.Sendmsg(connection, []byte{shm.Attach}, syscall.UnixRights(memory), nil, syscall.MSG_NOSIGNAL); err != nil {
		return err
	}
	return readWelcome(connection)
}

// readWelcome reads the agent's answer: its pid, or why it won't record.
func readWelcome(connection int) error {
	answer := make([]byte, 1024)
	n, err := syscall.Read(connection, answer)
	for errors.Is(err, syscall.EINTR) {
		n, err = syscall.Read(connection, answer)
	}
	switch {
	case errors.Is(err, syscall.EAGAIN):
		return fmt.Errorf("it did not answer within %d s", attachSeconds)
	case err != nil:
		return err
	case n == 0:
		return syscall.ECONNRESET
	}
	var agent uintptr
	if _, err := fmt.Sscanf(string(answer[:n]), shm.Welcome, &agent); err != nil {
		return errors.New(string(answer[:n]))
	}
	// Where Yama lets only ancestors trace a process, this lets the agent take its stack.
	const setPtracer = 0x59616d61
	_, _, _ = syscall.RawSyscall(syscall.SYS_PRCTL, setPtracer, agent, 0)
	return nil
}
