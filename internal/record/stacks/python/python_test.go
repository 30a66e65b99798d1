package python_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"mpitrace/internal/record/process"
	"mpitrace/internal/record/stacks/python"
	"mpitrace/internal/record/stacks/symbolize"
	"mpitrace/internal/record/stacks/unwind"
	"mpitrace/internal/test/mpitest"
	"mpitrace/shim/cpython"
	"mpitrace/trace"
)

const (
	debian = "/usr/bin/python3"
	scenes = 7 // of subject.py
)

var subject = mpitest.Path("internal/record/stacks/python/testdata/subject.py")

// scene is a thread as it describes itself.
type scene struct {
	Scene  string
	TID    int
	Frames []string
}

func start(t testing.TB, threads int, program string, args ...string) (pid int, all []scene) {
	t.Helper()
	cmd := exec.Command(program, args...)
	cmd.Stderr = os.Stderr
	_, err := cmd.StdinPipe()
	mpitest.Must(t, err)
	out, err := cmd.StdoutPipe()
	mpitest.Must(t, err)
	mpitest.Must(t, cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	all, decoder := make([]scene, threads), json.NewDecoder(out)
	for i := range all {
		mpitest.Must(t, decoder.Decode(&all[i]))
	}
	return cmd.Process.Pid, all
}

// stackOf returns a thread's sites, with a zero one where frames are left out.
func stackOf(pid, tid int) (task trace.Task, stack []trace.Site) {
	tasks, sites := process.Tasks(pid, nil, nil)
	task = tasks[slices.IndexFunc(tasks, func(t trace.Task) bool { return t.TID == tid })]
	sites = append(sites, trace.Site{})
	for _, id := range task.Stack {
		stack = append(stack, sites[slices.IndexFunc(sites, func(s trace.Site) bool { return s.ID == id })])
	}
	return task, stack
}

func pythonFrames(stack []trace.Site) (frames []string) {
	for _, site := range stack {
		if site.Python {
			frames = append(frames, fmt.Sprintf("%s %s:%d", site.Function, site.File, site.Line))
		}
	}
	return frames
}

// outline names Python functions, and the native modules between them.
func outline(stack []trace.Site) string {
	var names []string
	for _, site := range stack {
		name, _, _ := strings.Cut(filepath.Base(site.Module), ".")
		if site.Python {
			name = site.Function
		}
		names = append(names, name)
	}
	return strings.Join(slices.Compact(names), " ")
}

// wantScenes returns the stack of the main thread.
func wantScenes(t *testing.T, program string, args ...string) (main []trace.Site) {
	pid, all := start(t, scenes, program, args...)
	mpitest.Eventually(t, time.Minute, "every thread to wait where it said", func() bool {
		tasks, _ := process.Tasks(pid, nil, nil)
		return !slices.ContainsFunc(tasks, func(task trace.Task) bool {
			return task.TID == pid && task.Syscall != "read" || task.TID != pid && (task.Activity != trace.Sleeping || task.Syscall == "futex")
		})
	})
	for _, s := range all {
		task, stack := stackOf(pid, s.TID)
		got, want := pythonFrames(stack), s.Frames
		if gap := slices.IndexFunc(stack, func(s trace.Site) bool { return s.ID == 0 }); s.Scene == "deep" && gap >= 0 {
			inner := len(pythonFrames(stack[:gap]))
			want = slices.Delete(want, inner, inner+task.LeftOut)
		}
		if !slices.Equal(got, want) || len(stack) > 129 || task.NoPython != "" {
			t.Errorf("%s: got %q, want %q: %+v", s.Scene, got, want, task)
		}
		switch order := outline(stack); s.Scene {
		case "callback":
			if want := "libc libffi _ctypes compare _ctypes libffi libc libffi _ctypes sort run _bootstrap_inner _bootstrap libc"; order != want {
				t.Errorf("the frames are in the order\n%s, not\n%s", order, want)
			}
		case "main":
			main = stack
		}
	}
	return main
}

func eachInterpreter(t *testing.T, test func(t *testing.T, program string)) {
	t.Run("Debian", func(t *testing.T) { test(t, mpitest.NeedProgram(t, debian)) })
	for _, layout := range cpython.Layouts {
		name := fmt.Sprintf("python3.%d", layout.Minor)
		t.Run(name, func(t *testing.T) { test(t, mpitest.NeedProgram(t, mpitest.Tool(name, "bin", name))) })
	}
}

func TestEveryThreadHasTheFramesThatPythonGivesIt(t *testing.T) {
	eachInterpreter(t, func(t *testing.T, program string) {
		if order := outline(wantScenes(t, program, subject)); order != "libc <module> libc" {
			t.Errorf("the main thread has %s", order)
		}
	})
}

func TestARunningThreadIsReadWhole(t *testing.T) {
	eachInterpreter(t, func(t *testing.T, program string) {
		pid, all := start(t, 1, program, subject, "busy")
		seen := 0
		mpitest.Eventually(t, time.Minute, "five stacks in the recursion", func() bool {
			_, stack := stackOf(pid, pid)
			if frames := pythonFrames(stack); len(frames) > 2 && frames[len(frames)-1] == all[0].Frames[1] && strings.Contains(outline(stack), "churn busy <module>") {
				seen++
			}
			return seen == 5
		})
	})
}

func TestUnusualPathsThroughTheInterpreter(t *testing.T) {
	exiting := regexp.MustCompile(`^(Py_FinalizeEx|Py_Exit|_PyAtExit_Call)$`) // tail calls hide some
	eachInterpreter(t, func(t *testing.T, program string) {
		pid, _ := start(t, 1, program, subject, "rare")
		mpitest.Eventually(t, time.Minute, "a rare instruction in its place", func() bool {
			_, stack := stackOf(pid, pid)
			return outline(stack) == "libc libffi _ctypes <module> libc"
		})
		pid, _ = start(t, 1, program, subject, "exit")
		mpitest.Eventually(t, time.Minute, "a handler, and the exit that runs it", func() bool {
			_, stack := stackOf(pid, pid)
			symbolize.Resolve(stack)
			return strings.HasPrefix(outline(stack), "libc <lambda> ") &&
				slices.ContainsFunc(stack, func(s trace.Site) bool { return exiting.MatchString(s.Function) })
		})
	})
}

func compile(t *testing.T, source string, flags ...string) string {
	program := filepath.Join(t.TempDir(), "program")
	mpitest.Command("cc", "-Wall", "-Wextra", "-Werror", "-g", "-o", program, filepath.Join(filepath.Dir(subject), source)).Arg(flags...).OK(t)
	return program
}

func TestEmbeddedInterpreter(t *testing.T) {
	for _, name := range []string{"python3.9", "python3.14"} {
		t.Run(name, func(t *testing.T) {
			mpitest.NeedProgram(t, mpitest.Tool(name, "bin", name))
			t.Setenv("PYTHONHOME", mpitest.Tool(name))
			lib := mpitest.Tool(name, "lib")
			stack := wantScenes(t, compile(t, "embed.c", "-I", mpitest.Tool(name, "include", name), "-L", lib, "-Wl,-rpath,"+lib, "-l"+name), subject)
			symbolize.Resolve(stack)
			at := slices.IndexFunc(stack, func(s trace.Site) bool { return s.Python })
			if at < 0 || len(stack) < at+3 || stack[at+1].Function != "run_script" || stack[at+2].Function != "main" {
				t.Errorf("want the script, and then the program's own functions: %+v", stack)
			}
		})
	}
}

func TestUnknownInterpreterKeepsNativeFramesAndSaysWhy(t *testing.T) {
	for flags, want := range map[string]string{
		"-DOLD":                        "older than Python 3.9",
		"-DVERSION=0x036300f0":         "is Python 3.99",
		"-DVERSION=0x030e00a1":         "a preview of Python 3.14",
		"-DVERSION=0x030d00f0":         "a free-threaded Python 3.13",
		"-DVERSION=0x030b02f0 -DDEBUG": "a debug build of Python 3.11",
	} {
		pid, _ := start(t, 1, compile(t, "unknown.c", strings.Fields("-rdynamic "+flags)...))
		mpitest.Eventually(t, time.Minute, "native frames, and the words "+want, func() bool {
			task, stack := stackOf(pid, pid)
			return strings.Contains(task.NoPython, want) && strings.Contains(outline(stack), "libc program libc")
		})
	}
	pypy := unwind.Process{Mappings: []unwind.Mapping{{Path: "/usr/lib/libpypy3.9-c.so"}}}
	if _, err := python.Find(pypy, "/usr/bin/pypy3"); err == nil || !strings.Contains(err.Error(), "is PyPy") {
		t.Errorf("of PyPy: %v", err)
	}
}

func TestScript(t *testing.T) {
	for command, want := range map[string]string{
		"solve.py -c secret":                             "solve.py",
		"-u -X dev -m mpi4py solve.py -m mesh":           "solve.py",
		"-uXdev -W ignore -Wdefault::my run/solve.py":    "run/solve.py",
		"--check-hash-based-pycs never -- -solve.py":     "-solve.py",
		"-um ocean.run input.py":                         "ocean.run",
		"-mmpi4py -rc threads=0 --rc=a=1 -m ocean input": "ocean",
		"-m mpi4py.futures pool.py":                      "pool.py",
		"-m cProfile -o out.prof -m mpi4py solve.py":     "solve.py",
		"-m mpi4py":           "mpi4py",
		"-m mpi4py -c secret": "",
		"-uc secret more":     "",
		"-csecret more":       "",
		"- secret":            "",
		"-X":                  "",
		"-m":                  "",
		"":                    "",
	} {
		if got := python.Script("/usr/bin/python3.11", strings.Fields("python "+command)); got != want {
			t.Errorf("python %s runs %q, not %q", command, want, got)
		}
	}
	if got := python.Script("/opt/python-solver", []string{"python-solver", "secret"}); got != "" {
		t.Errorf("another program's argument is taken for a script: %s", got)
	}
	script := filepath.Join(t.TempDir(), "my solver")
	mpitest.Must(t, os.WriteFile(script, []byte("#!"+mpitest.NeedProgram(t, debian)+" -uX dev\nprint('{}')\ninput()\n"), 0o700))
	if pid, _ := start(t, 1, script, "secret"); process.Script(pid) != script {
		t.Errorf("%s is taken for %q", script, process.Script(pid))
	}
}

func BenchmarkFrames(b *testing.B) {
	pid, all := start(b, scenes, debian, subject)
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", pid))
	mpitest.Must(b, err)
	defer memory.Close()
	proc, _ := procfs.NewProc(pid)
	areas, _ := proc.ProcMaps()
	space := unwind.Process{Memory: memory}
	for _, area := range areas {
		space.Mappings = append(space.Mappings, unwind.Mapping{Start: uint64(area.StartAddr), Offset: uint64(area.Offset), Path: area.Pathname})
	}
	interpreter, err := python.Find(space, space.Mappings[0].Path)
	mpitest.Must(b, err)
	tid := all[slices.IndexFunc(all, func(s scene) bool { return s.Scene == "coroutine" })].TID
	for b.Loop() {
		frames, _ := interpreter.Frames(tid)
		b.ReportMetric(float64(len(frames)), "frames")
	}
}
