// Package porter waits outside a container, and starts agents there for the ranks inside. An agent
// in one rank's container could not inspect the ranks in others, would not see the output folder,
// and would lose its files or its life with that container.
//
// A rank sends the descriptors that an agent starts with, and is answered "started" or an error.
package porter

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"mpitrace/shim/shm"
)

const (
	listenerFD, runtimeFD = 3, 4
	// patience is the time between looks at the container, and what a rank has to send its request.
	patience = time.Second
)

// Start starts a porter that lives as long as the process of the container's runtime, and returns
// the name of its abstract socket. Its agents get env.
func Start(executable string, runtimePID int, env []string) (string, error) {
	name := "mpitrace-porter-" + rand.Text()
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: "@" + name})
	if err != nil {
		return "", err
	}
	defer listener.Close()
	socket, err := listener.File()
	if err != nil {
		return "", err
	}
	defer socket.Close()
	process, err := os.Open(fmt.Sprint("/proc/", runtimePID)) // unlike its pid, this never comes to mean another
	if err != nil {
		return "", err
	}
	defer process.Close()
	return name, detached(env, []*os.File{socket, process}, executable, "porter").Start()
}

// detached passes on only the given files: launchers wait until every copy of a rank's is closed.
func detached(env []string, files []*os.File, executable string, args ...string) *exec.Cmd {
	open, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range open {
		if fd, _ := strconv.Atoi(entry.Name()); fd > unix.Stderr {
			unix.CloseOnExec(fd)
		}
	}
	command := exec.Command(executable, args...)
	command.Env, command.ExtraFiles, command.SysProcAttr = env, files, &syscall.SysProcAttr{Setsid: true}
	return command
}

// Main is the porter that Start has started.
func Main() error {
	inherited, err := net.FileListener(os.NewFile(listenerFD, "socket"))
	listener, isUnix := inherited.(*net.UnixListener)
	if err != nil || !isUnix {
		return errors.New("the porter is started with a container, not by hand")
	}
	signal.Notify(make(chan os.Signal, 1)) // a batch system signals every process of a job
	// Agents inherit this thread's CPUs, and must not share the one that a rank is bound to.
	runtime.LockOSThread()
	var all unix.CPUSet
	all.Fill()
	_ = unix.SchedSetaffinity(0, &all)

	for unix.Fstatat(runtimeFD, "stat", new(unix.Stat_t), 0) == nil {
		_ = listener.SetDeadline(time.Now().Add(patience))
		rank, err := listener.AcceptUnix()
		if errors.Is(err, os.ErrDeadlineExceeded) {
			continue
		} else if err != nil {
			return err
		}
		answer := "started"
		if err := startAgent(rank); err != nil {
			answer = err.Error()
		}
		_, _ = rank.Write([]byte(answer)) // it may have given up
		_ = rank.Close()
	}
	return nil
}

func startAgent(rank *net.UnixConn) error {
	_ = rank.SetDeadline(time.Now().Add(10 * patience))
	_, fds, err := Receive(rank, 2)
	if err != nil {
		return err
	}
	var files []*os.File
	for _, fd := range fds {
		files = append(files, os.NewFile(uintptr(fd), "a rank's"))
	}
	defer func() {
		for _, file := range files {
			_ = file.Close()
		}
	}()
	mode := shm.Listen
	if len(files) == 2 { // the second is the rank's memory
		mode = shm.Adopt
	}
	agent := detached(os.Environ(), files, os.Args[0], "agent", mode)
	if err := agent.Start(); err != nil {
		return err
	}
	go func() { _ = agent.Wait() }()
	return nil
}
