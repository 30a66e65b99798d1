package main

import (
	"errors"
	"net"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"mpitrace/bpf"
	"mpitrace/internal/test/mpitest"
	"mpitrace/trace"
)

// benchProbes drives both ends of one connection from one thread. A lab delivers a packet within
// the call that sends it, so the thread's CPU time is the whole way with no wire and no wake-up:
// the worst case for the probes. The hosts share a kernel, so each packet meets the probes of both,
// at its NIC and again at the switch.
func benchProbes(b *bench) {
	const rounds = 60
	lab := mpitest.NewLab(b, 2, 1)
	client, server := lab.Connect(b, "h1", "h2")
	ends := map[string]int{"h1": descriptorOf(b, client), "h2": descriptorOf(b, server)}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	small, large := make([]byte, 8), make([]byte, 1<<20)
	pingPong := func() { pass(b, ends["h1"], ends["h2"], small); pass(b, ends["h2"], ends["h1"], small) }
	stream := func() { pass(b, ends["h1"], ends["h2"], large) }
	var latency, transfer [2][]float64 // seconds, without and with probes
	measure := func(with int) {
		latency[with] = append(latency[with], typical(50, pingPong)/2)
		transfer[with] = append(transfer[with], typical(1, stream))
	}
	measure(0)
	for range rounds {
		var attached []*bpf.Probes
		for host, fd := range ends {
			attached = append(attached, follow(b, lab, host, fd))
		}
		measure(1)
		for _, probes := range attached {
			var sent uint64
			probes.Sweep(func(_ uint64, packets trace.FlowPackets) bool { sent += packets.Sent; return true })
			if probes.Close(); sent == 0 {
				b.Fatalf("the probes saw no packet")
			}
		}
		measure(0)
	}
	const figure = "%+.1f%% (quartiles %+.1f and %+.1f): "
	rate, slower := changes(transfer, -1), changes(latency, 1)
	b.row(rate[1] >= -3, "bandwidth", "at most 3% less", figure+"%.0f MB/s without probes",
		rate[1], rate[0], rate[2], float64(len(large))/quartiles(transfer[0])[1]/1e6)
	b.row(slower[1] <= 5, "latency", "at most 5% more", figure+"%.2f µs one way without probes",
		slower[1], slower[0], slower[2], quartiles(latency[0])[1]*1e6)
}

func descriptorOf(b *bench, conn *net.TCPConn) (fd int) {
	raw, err := conn.SyscallConn()
	mpitest.Must(b, err)
	mpitest.Must(b, raw.Control(func(own uintptr) { fd = int(own) }))
	// BBR would pace its packets by a timer, for which this thread would spin.
	mpitest.Must(b, unix.SetsockoptString(fd, unix.IPPROTO_TCP, unix.TCP_CONGESTION, "reno"))
	return fd
}

// follow attaches a host's probes to a socket, as its agent would.
func follow(b *bench, lab *mpitest.Lab, host string, fd int) (probes *bpf.Probes) {
	cookie, err := unix.GetsockoptUint64(fd, unix.SOL_SOCKET, unix.SO_COOKIE)
	mpitest.Must(b, err)
	lab.On(b, host, func() (err error) {
		probes, err = bpf.Attach()
		return err
	})
	probes.Adopt(0, cookie)
	return probes
}

// pass sends a message from one non-blocking socket and receives it at the other.
func pass(b *bench, from, to int, message []byte) {
	moved := func(n int, err error) int {
		if err != nil && !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EINTR) {
			b.Fatalf("%v", err)
		}
		return max(n, 0)
	}
	for sent, received := 0, 0; received < len(message); received += moved(unix.Read(to, message[received:])) {
		if sent < len(message) {
			sent += moved(unix.Write(from, message[sent:]))
		}
	}
}

// typical returns the CPU seconds that work takes in the median of many batches.
func typical(batch int, work func()) float64 {
	cpu := func() time.Duration {
		var now unix.Timespec
		_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &now) // cannot fail
		return time.Duration(now.Nano())
	}
	seconds := make([]float64, 100)
	for i := range seconds {
		start := cpu()
		for range batch {
			work()
		}
		seconds[i] = (cpu() - start).Seconds()
	}
	return quartiles(seconds)[1] / float64(batch)
}
