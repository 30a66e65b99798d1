// Package child runs a job so that neither it nor its caller can tell that mpitrace stands between
// them. The job keeps the process group, terminal, descriptors, limits and signal settings that it
// would have had, and gets each signal once.
//
// The process that the user started is the relay, in C, because Go's runtime takes signals, threads
// and memory, and dies without them. Go runs in its child, the recorder, which gives it orders
// through this package. If those never come, the relay runs the job untraced.
package child

// #cgo CFLAGS: -Wall -Wextra -Wno-unused-parameter
// #cgo LDFLAGS: -Wl,--wrap=mmap
// #include "go_runtime.h"
// #include "protocol.h"
import "C"

import (
	"cmp"
	"encoding/binary"
	"errors"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
	"unsafe"

	_ "mpitrace/shim/limits" // for its C
)

// recorderCores bounds the recorder's threads, which count against the job's limits.
const recorderCores = 4

// message is struct message.
type message struct {
	Kind, Value int32
	Size        uint32
}

var (
	relay   *os.File // nil unless this process is a recorder
	ordered bool     // the relay has been given a command
)

// ErrNotStarted means that the command could not be executed. The relay has said why.
var ErrNotStarted = errors.New("the command could not be executed")

// Run calls main, and returns the status for this process to exit with. In a recorder that has
// ordered no command, as after a bad flag, the relay ends with main's status, and no job runs.
func Run(main func() int) int {
	if C.mpitrace_relay_socket < 0 {
		return main()
	}
	relay = os.NewFile(uintptr(C.mpitrace_relay_socket), "relay")
	runtime.GOMAXPROCS(min(runtime.GOMAXPROCS(0), recorderCores))
	// A batch system signals every process of a job, and stderr may be a broken pipe.
	signal.Notify(make(chan os.Signal, 1))
	if status := main(); !ordered {
		SetStatus(status)
	}
	return 0
}

// RelayPID returns the id of the process that the user started, which a rank keeps under Become.
func RelayPID() int { return cmp.Or(int(C.mpitrace_relay_pid), os.Getpid()) }

// JobEnvironment returns the environment that this process was given, with Go's variables.
func JobEnvironment() (env []string) {
	for _, entry := range unsafe.Slice(C.mpitrace_job_environment, C.mpitrace_job_variables) {
		env = append(env, C.GoString(entry))
	}
	return env
}

// Process is a running command.
type Process struct{ pid int }

// Exit is how a command ended.
type Exit struct {
	Status int            // as a shell reports it
	Signal syscall.Signal // that ended it, or zero
	// Asked is the first signal with which someone asked the job to end, or zero.
	Asked syscall.Signal
	// At is when that was, or else when the command ended.
	At time.Time
}

var (
	asked   syscall.Signal
	askedAt time.Time
)

// Start has the relay start the command, and end as that does once this process has ended.
func Start(argv, env []string) (*Process, error) {
	order(C.MESSAGE_START, argv, env)
	reply, err := receive()
	if err != nil || reply.Kind != C.MESSAGE_STARTED {
		return nil, ErrNotStarted
	}
	// Whoever is at the other end of a pipe sees when the command closes it.
	if null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0); err == nil {
		_ = syscall.Dup3(int(null.Fd()), syscall.Stdin, 0)
		_ = syscall.Dup3(int(null.Fd()), syscall.Stdout, 0)
		_ = null.Close()
	}
	return &Process{int(reply.Value)}, nil
}

// Become has the command replace the relay, which first ends this process.
func Become(argv, env []string) { order(C.MESSAGE_BECOME, argv, env) }

// SetStatus has the relay exit with a status, however the command ends.
func SetStatus(status int) { send(C.MESSAGE_EXIT, status, "") }

// Wait waits for the command to end.
func (p *Process) Wait() Exit {
	status := syscall.WaitStatus(syscall.SIGKILL) // what it gets when the relay is killed
	if reply, err := receive(); err == nil {
		status = syscall.WaitStatus(reply.Value)
	}
	at := cmp.Or(askedAt, time.Now())
	if status.Signaled() {
		return Exit{Status: 128 + int(status.Signal()), Signal: status.Signal(), Asked: asked, At: at}
	}
	return Exit{Status: status.ExitStatus(), Asked: asked, At: at}
}

func order(kind int32, argv, env []string) {
	ordered = true
	send(kind, len(argv), strings.Join(slices.Concat(argv, env), "\x00")+"\x00")
}

func send(kind int32, value int, text string) {
	header, _ := binary.Append(nil, binary.NativeEndian, message{kind, int32(value), uint32(len(text))})
	_, _ = relay.Write(append(header, text...)) // fails only if the relay was killed
}

// receive returns the relay's next news of the command.
func receive() (m message, err error) {
	for {
		if err := binary.Read(relay, binary.NativeEndian, &m); err != nil || m.Kind != C.MESSAGE_ASKED {
			return m, err
		}
		asked, askedAt = syscall.Signal(m.Value), cmp.Or(askedAt, time.Now())
	}
}
