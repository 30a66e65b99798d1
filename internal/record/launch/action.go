package launch

import (
	"bufio"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"mpitrace/analyze/report"
	"mpitrace/internal/present/words"
	"mpitrace/internal/record/launch/child"
	"mpitrace/shim/config"
)

const (
	// actionGrace is how long --kill-on-stall waits for the command of --on-stall.
	actionGrace = 20 * time.Second
	// The command's output is passed on up to so many lines, of so many bytes.
	mostActionLines, longestActionLine = 50, 1000
)

// An action is one run of the command of --on-stall. It is never waited for beyond its grace, and
// never ended: it may be sending the mail that tells of the job's end.
type action struct {
	started time.Time
	done    chan struct{}
}

// act starts the command of --on-stall, or returns nil if there is none.
func (s *session) act(r *report.Report) *action {
	if s.recording.OnStall == "" {
		return nil
	}
	a, path, dir := &action{time.Now(), make(chan struct{})}, s.output, s.workingDir()
	if exists(path) {
		path = s.recording.Parts // the name would not lead to them
	}
	command := exec.Command("/bin/sh", "-c", "--", s.recording.OnStall)
	command.Dir, command.Env = dir, actionEnvironment(child.JobEnvironment(), s.argv == nil).with("MPITRACE_TRACE", path)
	go func() {
		defer close(a.done)
		defer s.recoverPanic()
		if err := runAction(command, r, s.messages); err != nil {
			say(s.messages, "warning: the command of --on-stall failed: %v", err)
		}
	}()
	return a
}

// running reports whether the command has yet to end. a may be nil.
func (a *action) running() bool {
	if a == nil {
		return false
	}
	select {
	case <-a.done:
		return false
	default:
		return true
	}
}

// holdsKill reports whether the command still has time before the job is ended. a may be nil.
func (a *action) holdsKill() bool { return a.running() && time.Since(a.started) < actionGrace }

// await returns once the command no longer holds a kill. a may be nil.
func (a *action) await() {
	if a != nil {
		select {
		case <-a.done:
		case <-time.After(time.Until(a.started.Add(actionGrace))):
		}
	}
}

func (s *session) announceGrace() {
	say(s.messages, "--kill-on-stall waits for the command of --on-stall, %s at most", words.Duration(actionGrace))
}

// runAction shares no descriptor, terminal or process group of the job with the command. So it can't
// take the job's input or signals, nor keep a reader of the job's output waiting.
func runAction(command *exec.Cmd, r *report.Report, messages io.Writer) error {
	input, err := reportFile(r)
	if err != nil {
		return err
	}
	defer input.Close()
	output, end, err := os.Pipe()
	if err != nil {
		return err
	}
	command.Stdin, command.Stdout, command.Stderr = input, end, end
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	err = startUnblocked(command)
	_ = end.Close() // the command has its own
	passedOn := make(chan struct{})
	go func() {
		defer close(passedOn)
		defer output.Close()
		passOn(output, messages)
	}()
	if err == nil {
		err = command.Wait()
	}
	select {
	case <-passedOn:
	case <-time.After(time.Second): // it has left a process behind
	}
	return err
}

// startUnblocked keeps an agent's blocked signals from the command, whose alarms would never ring.
func startUnblocked(command *exec.Cmd) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var none, before unix.Sigset_t
	if err := unix.PthreadSigmask(unix.SIG_SETMASK, &none, &before); err != nil {
		return err
	}
	defer func() { _ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil) }()
	return command.Start()
}

// reportFile holds the report in memory. Unlike a pipe, it is whole however late it is read.
func reportFile(r *report.Report) (*os.File, error) {
	fd, err := unix.MemfdCreate("report", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "the report")
	if err = json.NewEncoder(file).Encode(r); err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

func passOn(output io.Reader, messages io.Writer) {
	lines := bufio.NewReaderSize(output, longestActionLine)
	for range mostActionLines {
		line, _, err := lines.ReadLine()
		if err != nil {
			return
		}
		say(messages, "on-stall: %s", line)
	}
	// Slowly, so that a command that never stops writing takes no core from the job.
	for buffer := make([]byte, 64<<10); ; time.Sleep(10 * time.Millisecond) {
		if _, err := lines.Read(buffer); err != nil {
			return
		}
	}
}

// rankVariables begin the names by which an MPI program would join the job, as the rank whose they are.
var rankVariables = []string{"PMI_", "PMIX_", "OMPI_", "PRTE_", "HYDI_"}

// actionEnvironment is the job's, without what would record the command or make it a rank.
func actionEnvironment(env environment, ofRank bool) environment {
	if preload := strings.TrimPrefix(injection{}.before(env.get("LD_PRELOAD")), ":"); preload != "" {
		env = env.with("LD_PRELOAD", preload)
	} else {
		env = env.without("LD_PRELOAD")
	}
	return slices.DeleteFunc(env.without(config.Variable).without("MPITRACE_ON_STALL"), func(entry string) bool {
		return ofRank && slices.ContainsFunc(rankVariables, func(prefix string) bool { return strings.HasPrefix(entry, prefix) })
	})
}

// workingDir is where the command runs: under "mpitrace exec", where rank 0 is. Empty is this process's.
func (s *session) workingDir() string {
	if s.rank0 == 0 {
		return ""
	}
	dir, err := os.Readlink("/proc/" + strconv.Itoa(s.rank0) + "/cwd")
	if err != nil || !exists(dir) {
		return ""
	}
	return dir
}
