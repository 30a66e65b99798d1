package mpitest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
)

const insideVariable = "MPITEST_INSIDE_LAB"

type namedT interface {
	T
	Name() string
}

// InsideLab runs body in a second copy of the calling test, on h1 of a new lab of two hosts.
// It serves code that watches the network of its own process.
func InsideLab(t namedT, body func(*Lab)) {
	t.Helper()
	if prefix := os.Getenv(insideVariable); prefix != "" {
		body(&Lab{Prefix: prefix})
		return
	}
	lab := NewLab(t, 2, 1)
	self, err := os.Executable()
	Must(t, err)
	only := "-test.run=^" + strings.ReplaceAll(t.Name(), "/", "$/^") + "$"
	lab.Exec("h1", self, only, "-test.v").In(checkout).With(insideVariable+"="+lab.Prefix).OK(t).WantOutput(t, "--- PASS: "+t.Name())
}

// On runs work in the network of a host. Sockets that it makes stay there.
func (l *Lab) On(t T, host string, work func() error) {
	t.Helper()
	namespace, err := os.Open("/run/netns/" + l.Prefix + "-" + host)
	Must(t, err)
	defer namespace.Close()
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	home, err := os.Open("/proc/thread-self/ns/net")
	Must(t, err)
	defer home.Close()
	Must(t, unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET))
	Must(t, errors.Join(work(), unix.Setns(int(home.Fd()), unix.CLONE_NEWNET)))
}

// Connect returns both ends of a new TCP connection from one host to another.
func (l *Lab) Connect(t T, from, to string) (client, server *net.TCPConn) {
	t.Helper()
	var listener *net.TCPListener
	l.On(t, to, func() error {
		var plain net.ListenConfig
		plain.SetMultipathTCP(false)
		opened, err := plain.Listen(context.Background(), "tcp4", "10.77.0."+strings.TrimPrefix(to, "h")+":0")
		listener, _ = opened.(*net.TCPListener)
		return err
	})
	defer listener.Close()
	l.On(t, from, func() (err error) {
		client, err = net.DialTCP("tcp4", nil, listener.Addr().(*net.TCPAddr))
		return err
	})
	server, err := listener.AcceptTCP()
	Must(t, err)
	Must(t, errors.Join(client.SetKeepAlive(false), server.SetKeepAlive(false)))
	t.Cleanup(func() { _, _ = client.Close(), server.Close() })
	return client, server
}

// Transfer writes so many bytes to one end of a connection, and reads them from the other.
func Transfer(t T, from, to net.Conn, bytes int) {
	t.Helper()
	sent := make(chan error, 1)
	go func() {
		_, err := from.Write(make([]byte, bytes))
		sent <- err
	}()
	_, err := io.CopyN(io.Discard, to, int64(bytes))
	Must(t, errors.Join(err, <-sent))
}

// Filter adds an nftables rule to a hook of a host, such as "input", or to "forward" of the switch "sw".
func (l *Lab) Filter(t T, host, hook, rule string) {
	t.Helper()
	table := "inet test"
	if host == "sw" {
		table = "bridge test"
	}
	nft := l.Exec(host, "nft", "-f", "-")
	nft.Stdin = fmt.Sprintf("table %s {\nchain %s {\ntype filter hook %[2]s priority 0\n%s\n}\n}\n", table, hook, rule)
	nft.OK(t)
}
