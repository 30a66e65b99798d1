package process

import (
	"errors"
	"fmt"
	"os/exec"

	"golang.org/x/sys/unix"
)

// CheckStacks returns nil if stacks can be taken on this host, and else the reason. It takes that
// of a child, which Yama allows just when it allows a rank to name its agent.
func CheckStacks() error {
	child := exec.Command("/bin/sh", "-c", "read line")
	input, err := child.StdinPipe()
	if err == nil {
		err = child.Start()
	}
	if err != nil {
		return fmt.Errorf("starting a process to try it on: %w", err)
	}
	defer func() { _, _ = input.Close(), child.Wait() }()

	t := openTarget(child.Process.Pid, child.Process.Pid)
	defer t.close()
	if t.err != nil {
		return t.err
	}
	_, err = captureThread(t.pid, t)
	if errors.Is(err, unix.ENOSYS) {
		return errors.New("this system has no ptrace")
	}
	return err
}
