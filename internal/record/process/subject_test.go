package process

import (
	"bufio"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"mpitrace/internal/record/stacks/symbolize"
	"mpitrace/internal/test/mpitest"
	"mpitrace/trace"
)

// The signals of testdata/subject.c.
const countSignal, finishSignal = syscall.Signal(36), syscall.Signal(64)

func compile(t testing.TB, flags ...string) string {
	t.Helper()
	program := filepath.Join(mpitest.Dir(t), "a subject")
	mpitest.Command(mpitest.NeedProgram(t, "gcc"), "-Wall", "-Wextra", "-Werror", "-g", "-pthread", "-o", program,
		mpitest.Path("internal/record/process/testdata/subject.c")).Arg(flags...).OK(t)
	return program
}

// subject is a grandchild, as a rank is no child of its agent.
type subject struct {
	pid    int
	parent *exec.Cmd
	input  io.WriteCloser
	output *bufio.Reader
}

func start(t testing.TB, program string, args ...string) *subject {
	t.Helper()
	s := &subject{parent: exec.Command("sh", append([]string{"-c", `"$@"; exit $?`, "sh", program}, args...)...)}
	s.parent.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	s.input, _ = s.parent.StdinPipe()
	output, _ := s.parent.StdoutPipe()
	s.output = bufio.NewReader(output)
	mpitest.Must(t, s.parent.Start())
	t.Cleanup(func() {
		if s.parent.ProcessState == nil {
			_, _ = syscall.Kill(-s.parent.Process.Pid, syscall.SIGKILL), s.parent.Wait()
		}
	})
	_, err := s.output.ReadString('\n')
	mpitest.Must(t, err)
	child, err := processDir(s.parent.Process.Pid).thread(s.parent.Process.Pid).read("children")
	mpitest.Must(t, err)
	s.pid = int(number(child))
	return s
}

func (s *subject) signal(t testing.TB, signal syscall.Signal) {
	t.Helper()
	mpitest.Must(t, syscall.Kill(s.pid, signal))
}

// wantUndisturbed returns the rest of the subject's output.
func (s *subject) wantUndisturbed(t testing.TB) string {
	t.Helper()
	_ = s.input.Close()
	rest, _ := io.ReadAll(s.output)
	if err := s.parent.Wait(); err != nil {
		t.Errorf("the subject noticed the inspection: %v", err)
	}
	return string(rest)
}

// await inspects until a thread does what is wanted, with these functions on its stack in this order.
func (s *subject) await(t testing.TB, activity trace.Activity, functions ...string) trace.Task {
	t.Helper()
	var tasks []trace.Task
	var sites []trace.Site
	for deadline := time.Now().Add(20 * time.Second); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		tasks, sites = Tasks(s.pid, nil, nil)
		symbolize.Resolve(sites)
		for _, task := range tasks {
			var seen []string
			for _, id := range task.Stack {
				if id == 0 {
					continue
				}
				site := sites[slices.IndexFunc(sites, func(s trace.Site) bool { return s.ID == id })]
				if slices.Contains(functions, site.Function) {
					seen = append(seen, site.Function)
				}
			}
			if task.Activity == activity && slices.Equal(slices.Compact(seen), functions) {
				return task
			}
		}
	}
	t.Fatalf("no thread is %s in %v: %+v\n%+v", activity, functions, tasks, sites)
	return trace.Task{}
}
