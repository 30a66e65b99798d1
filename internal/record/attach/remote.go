package attach

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"mpitrace/internal/present/words"
	"mpitrace/trace"
)

const (
	// ObserveCommand is the hidden command that runs Serve.
	ObserveCommand = "observe"
	// answerMark sets the answer apart from what a login script prints.
	answerMark = "\nmpitrace-answer "
	// hostTimeout is for logging in, and for observeTimeout.
	hostTimeout = observeTimeout + 10*time.Second
)

type invocation struct {
	args, environ []string
	dir           string
}

// A shell says how to run a command on a host.
type shell func(host string, command []string) invocation

// overRemoteShell reaches hosts as a launcher does, by default with ssh.
func overRemoteShell(launcher *process, agent []string) shell {
	if agent == nil {
		agent = []string{"ssh"}
	}
	if named(agent[0], []string{"ssh"}) {
		agent = slices.Concat(agent[:1], []string{"-x", "-o", "BatchMode=yes", "-o", "ConnectTimeout=10"}, agent[1:])
	}
	// Ours come last, as the launcher's login may be over, and its ssh-agent gone.
	environ := slices.Concat(launcher.environ, os.Environ(), []string{"PATH=" + launcher.variable("PATH") + ":" + os.Getenv("PATH")})
	dir, _ := os.Readlink(launcher.path("cwd"))
	if _, err := os.Stat(dir); err != nil {
		dir = ""
	}
	return func(host string, command []string) invocation {
		args := slices.Concat(agent, remoteShellOptions(launcher), []string{host})
		for _, word := range command {
			args = append(args, words.Shell(word))
		}
		return invocation{args, environ, dir}
	}
}

// run returns a command's output. It has no terminal to prompt on, and ends with this process.
func run(ctx context.Context, i invocation) ([]byte, error) {
	cmd := exec.CommandContext(ctx, "/usr/bin/env", i.args...) // which searches the PATH that it is given
	var complaints bytes.Buffer
	cmd.Env, cmd.Dir, cmd.Stderr, cmd.WaitDelay = i.environ, i.dir, &complaints, time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGTERM}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	runtime.LockOSThread() // the child gets its signal when the thread that started it ends
	defer runtime.UnlockOSThread()
	output, err := cmd.Output()
	if err == nil {
		return output, nil
	}
	if ctx.Err() != nil {
		return output, errors.New("no answer in time")
	}
	lines := strings.Split(strings.TrimSpace(complaints.String()), "\n")
	return output, errors.New(cmp.Or(strings.TrimSpace(strings.Join(lines[max(len(lines)-2, 0):], " ")), err.Error()))
}

// ask has another host observe its ranks. They come back on its stdout, so it needs no file.
func (p *plan) ask(ctx context.Context, executable, host string) ([]*trace.Host, error) {
	ctx, cancel := context.WithTimeout(ctx, hostTimeout)
	defer cancel()
	request, err := json.Marshal(p.selector)
	if err != nil {
		return nil, err
	}
	output, err := run(ctx, p.shell(host, []string{executable, ObserveCommand, base64.RawURLEncoding.EncodeToString(request)}))
	_, answer, answered := bytes.Cut(output, []byte(answerMark))
	if !answered {
		return nil, cmp.Or(err, errors.New("its shell did not run mpitrace"))
	}
	var hosts []*trace.Host
	if err := json.NewDecoder(bytes.NewReader(answer)).Decode(&hosts); err != nil {
		return nil, fmt.Errorf("its answer is damaged: %w", err)
	}
	return slices.DeleteFunc(hosts, func(h *trace.Host) bool { return h == nil || h.Attached == nil || slices.Contains(h.Ranks, nil) }), nil
}

// Serve is the other host's side of an attach. It ends within observeTimeout, whatever becomes of the asker.
func Serve(ctx context.Context, request string, answer io.Writer) error {
	var s selector
	if text, err := base64.RawURLEncoding.DecodeString(request); err != nil || json.Unmarshal(text, &s) != nil {
		return errors.New("this command is started by mpitrace attach, not by hand")
	}
	defer time.AfterFunc(hostTimeout, func() { os.Exit(2) }).Stop() // reading /proc or answering may block
	var hosts []*trace.Host
	if name, _ := os.Hostname(); name != s.Origin {
		table, err := listProcesses()
		if err != nil {
			return err
		}
		if hosts, err = observe(ctx, s.jobs(table)); err != nil {
			return err
		}
	}
	if _, err := io.WriteString(answer, answerMark); err != nil {
		return err
	}
	return json.NewEncoder(answer).Encode(hosts)
}
