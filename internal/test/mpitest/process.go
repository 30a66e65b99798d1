package mpitest

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Process is a command that has been started. When the test ends, so does all that it left running.
type Process struct {
	Dir string // its working directory

	cmd            *exec.Cmd
	mark           string // a variable that its descendants inherit
	stdout, stderr output
	done           chan struct{}
	elapsed        time.Duration
	timedOut       bool
}

// Start starts the command in the background, in a process group of its own.
func (c Cmd) Start(t T) *Process {
	t.Helper()
	c.Timeout = cmp.Or(c.Timeout, time.Minute)
	if c.Dir == "" {
		c.Dir = Dir(t)
	}
	args, env := c.words(t)
	p := &Process{Dir: c.Dir, cmd: exec.Command(args[0], args[1:]...), mark: "MPITEST_JOB=" + rand.Text(), done: make(chan struct{})}
	p.cmd.Dir = c.Dir
	p.cmd.Env = slices.Concat(p.cmd.Environ(), env, c.Env, []string{p.mark})
	p.cmd.Stdout, p.cmd.Stderr = &p.stdout, &p.stderr
	if c.Stdin != "" {
		p.cmd.Stdin = strings.NewReader(c.Stdin)
	}
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	p.cmd.WaitDelay = time.Second // for descendants that keep its output open
	start := time.Now()
	Must(t, p.cmd.Start())
	timer := time.AfterFunc(c.Timeout, p.KillAll)
	go func() {
		_ = p.cmd.Wait() // Wait reports the status
		p.elapsed, p.timedOut = time.Since(start), !timer.Stop()
		close(p.done)
	}()
	t.Cleanup(func() {
		p.KillAll()
		<-p.done
	})
	return p
}

// PID returns the id of the command's own process, which is also that of its group.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Signal sends a signal to the command's own process.
func (p *Process) Signal(t T, signal syscall.Signal) {
	t.Helper()
	Must(t, p.cmd.Process.Signal(signal))
}

// PIDs returns the live processes that the command started, directly or not, and itself. They are
// known by their environment, which a lab's remote hosts do not inherit: see Lab.PIDs.
func (p *Process) PIDs() []int {
	var pids []int
	files, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, file := range files {
		if environ, _ := os.ReadFile(file); bytes.Contains(environ, []byte(p.mark)) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(file)))
			pids = append(pids, pid)
		}
	}
	return pids
}

// KillAll sends SIGKILL to all of PIDs, until none is left.
func (p *Process) KillAll() {
	for range 100 {
		pids := p.PIDs()
		for _, pid := range pids {
			_ = syscall.Kill(pid, syscall.SIGKILL) // it may have ended meanwhile
		}
		if len(pids) == 0 {
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
	_ = p.cmd.Process.Kill() // in case it has cleared its environment
}

// Output returns what the command has written so far, to stdout and then to stderr.
func (p *Process) Output() string { return p.stdout.String() + p.stderr.String() }

// Running reports whether the command's own process still runs.
func (p *Process) Running() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// WaitFor waits until the command has written the text to stdout or stderr.
func (p *Process) WaitFor(t T, text string) {
	t.Helper()
	for p.Running() && !strings.Contains(p.Output(), text) {
		time.Sleep(10 * time.Millisecond)
	}
	if !strings.Contains(p.Output(), text) {
		t.Fatalf("%q was never printed by %v", text, p.Wait(t))
	}
}

// Trace returns the default path of the command's trace.
func (p *Process) Trace() string { return filepath.Join(p.Dir, "run.trace") }

// Wait waits for the command's own process to end.
func (p *Process) Wait(t T) *Result {
	t.Helper()
	<-p.done
	state := p.cmd.ProcessState
	r := &Result{
		Process: p, Stdout: p.stdout.String(), Stderr: p.stderr.String(), Status: state.ExitCode(),
		Elapsed: p.elapsed, Usage: state.SysUsage().(*syscall.Rusage),
	}
	if status := state.Sys().(syscall.WaitStatus); status.Signaled() {
		r.Status = 128 + int(status.Signal())
	}
	if p.timedOut {
		t.Fatalf("timed out: %v", r)
	}
	return r
}

// Result is a command that has ended.
type Result struct {
	*Process
	Stdout, Stderr string
	Status         int // as a shell gives it
	Elapsed        time.Duration
	Usage          *syscall.Rusage
}

func (r *Result) String() string {
	return fmt.Sprintf("%v\nstatus %d after %v\n--- stdout\n%s--- stderr\n%s", r.cmd, r.Status, r.Elapsed, r.Stdout, r.Stderr)
}

// WantStatus ends the test unless the command exited with that status.
func (r *Result) WantStatus(t T, status int) *Result {
	t.Helper()
	if r.Status != status {
		t.Fatalf("want status %d from %v", status, r)
	}
	return r
}

// WantOutput checks that each text is on stdout or stderr.
func (r *Result) WantOutput(t T, texts ...string) *Result {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(r.Output(), text) {
			t.Errorf("want %q from %v", text, r)
		}
	}
	return r
}

// output is a buffer that can be read while a process writes to it.
type output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(data)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}
