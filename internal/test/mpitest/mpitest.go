// Package mpitest runs real MPI jobs under the built product, for tests and benchmarks.
//
//	lib := mpitest.OpenMPI4
//	app := lib.Compile(t, "testdata/cases/send_past_eager.c")
//	run := lib.Mpirun(t, 2, app).Traced(t, "--stall-after", "1s", "--kill-on-stall").Run(t)
//	run.WantStatus(t, 124).Analyze(t).WantFirst(t, "deadlock").WantCulprits(t, 0, 1)
//
// Whatever a job needs and the machine lacks skips the test, or fails it when CI=true.
package mpitest

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"
)

// T is the part of testing.TB that this package uses, so that the benchmarks can use it too.
type T interface {
	Helper()
	Cleanup(func())
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
	Skipf(format string, args ...any)
}

// Need skips the test for the given reason unless ok. In CI it fails the test instead.
func Need(t T, ok bool, reason string, args ...any) {
	t.Helper()
	switch {
	case ok:
	case os.Getenv("CI") == "true":
		t.Fatalf("CI must run this test, but "+reason, args...)
	default:
		t.Skipf(reason, args...)
	}
}

// NeedRoot is Need for a test that only root can run.
func NeedRoot(t T) {
	t.Helper()
	Need(t, os.Geteuid() == 0, "it needs root")
}

// NeedProgram is Need for a program on the PATH or at an absolute path. It returns the path.
func NeedProgram(t T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	Need(t, err == nil, "%s is not installed (see scripts/setup.sh)", name)
	return path
}

// Must ends the test if err is not nil.
func Must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// Eventually waits for a condition, and ends the test if it has not come about in time.
func Eventually(t T, limit time.Duration, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(limit); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %v in vain for %s", limit, what)
		}
	}
}

// Path returns the absolute path of a file of the checkout. An absolute name is returned as it is.
func Path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(checkout, name)
}

// checkout is found before any test can change the working directory.
var checkout = func() string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	return dir
}()

// Tool returns a path inside the folder where scripts/setup.sh puts what Debian does not have.
func Tool(elem ...string) string {
	cache := "/var/cache"
	if os.Geteuid() != 0 {
		cache, _ = os.UserCacheDir()
	}
	tools := cmp.Or(os.Getenv("MPITRACE_TEST_TOOLS"), filepath.Join(cache, "mpitrace-test"))
	return filepath.Join(append([]string{tools}, elem...)...)
}

// Dir returns a new folder that every user can write to, and that goes with the test. Its path is
// short, because MPI libraries put sockets under it.
func Dir(t T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "mpitest")
	Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	Must(t, os.Chmod(dir, 0o777))
	return dir
}

// Prefix returns the folder that holds the product's bin and lib, where any user can run them.
// That is $MPITRACE_TEST_PREFIX, or else a copy of what "make build" makes.
func Prefix(t T) string {
	t.Helper()
	if prefix := os.Getenv("MPITRACE_TEST_PREFIX"); prefix != "" {
		return prefix
	}
	prefix, err := buildProduct()
	Must(t, err)
	return prefix
}

// Mpitrace returns the product's command with the given arguments.
func Mpitrace(t T, args ...string) Cmd {
	t.Helper()
	return Command(filepath.Join(Prefix(t), "bin", "mpitrace")).Arg(args...)
}

var buildProduct = sync.OnceValues(func() (string, error) {
	prefix := cacheDir("product", Path("."))
	return prefix, locked(prefix, func() error {
		if err := quietly(exec.Command("make", "-C", Path("."), "build")); err != nil {
			return err
		}
		// Files that are up to date stay in place, since another package's tests may be using them.
		const copyChanged = `cd "$1" && for f in bin/* lib/*/*; do install -CD "$f" "$2/$f" || exit; done`
		return quietly(exec.Command("sh", "-c", copyChanged, "sh", Path("build"), prefix))
	})
})

// cacheDir names a folder, kept between runs, for what is made from the key.
func cacheDir(kind string, key ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(key, "\x00")))
	return Tool("built", fmt.Sprintf("%s-%x", kind, sum[:8]))
}

// locked makes a folder and runs work while no other test process works in it.
func locked(dir string, work func() error) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	if err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	return work()
}

// quietly runs a command whose output matters only when it fails.
func quietly(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%v: %w\n%s", cmd, err, output)
	}
	return nil
}
