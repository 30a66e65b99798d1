// Package install installs the product in each of its three ways from a clone, deletes the clone,
// and then records a job.
package install

import (
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"mpitrace/internal/test/mpitest"
	"mpitrace/internal/version"
)

const buildTime = 15 * time.Minute

// clone returns a clone, by URL, of a repository that holds the files of the checkout as they are.
func clone(t *testing.T) string {
	origin, dir := mpitest.Dir(t), filepath.Join(mpitest.Dir(t), "mpitrace")
	mpitest.NeedProgram(t, "git")
	mpitest.Command("sh", "-ec", `git init -q --bare "$1"
		git --git-dir="$1" --work-tree=. add --all
		git --git-dir="$1" --work-tree=. -c user.name=test -c user.email=test@localhost commit -q --no-gpg-sign -m Snapshot
		git clone -q "file://$1" "$2"`, "sh", origin, dir).In(mpitest.Path(".")).OK(t)
	return dir
}

// builder runs a command as a user without root, who has the Go caches of the test. When that is
// root's test, it is a user namespace that makes root's files, and no more, this user's own.
func builder(t *testing.T, args ...string) mpitest.Cmd {
	cmd := mpitest.Command(args...).Within(buildTime)
	if os.Geteuid() != 0 {
		return cmd
	}
	guarded := `for dir in /usr /etc; do mount --bind -o ro $dir $dir; done; exec unshare --user --map-user=1000 --map-group=1000 "$@"`
	return cmd.Under("unshare", "--mount", "sh", "-ec", guarded, "sh")
}

func record(t *testing.T, mpitrace string) mpitest.Cmd {
	lib := mpitest.OpenMPI4
	return lib.Mpirun(t, 2, lib.Compile(t, "testdata/programs/rounds.c"), "10").Under(mpitrace, "--")
}

func wantRecorded(t *testing.T, cmd mpitest.Cmd, mpitrace string) *mpitest.Result {
	t.Helper()
	run := cmd.OK(t).WantOutput(t, "completed: rounds, 2 ranks")
	mpitest.Command(mpitrace, "analyze", run.Trace()).OK(t).WantOutput(t, "MPI_Allreduce")
	return run
}

func TestMakeInstall(t *testing.T) {
	t.Parallel()
	source, prefix := clone(t), filepath.Join(mpitest.Dir(t), "my tools")
	builder(t, "make", "install", "PREFIX="+prefix).In(source).OK(t)
	mpitest.Must(t, os.RemoveAll(source))
	mpitrace := filepath.Join(prefix, "bin/mpitrace")
	wantRecorded(t, record(t, mpitrace).Unprivileged(), mpitrace)

	page := mpitest.Command(mpitest.NeedProgram(t, "man"), "--warnings", "-M", filepath.Join(prefix, "share/man"), "mpitrace").OK(t)
	if page.WantOutput(t, "--kill-on-stall", "mpitrace merge").Stderr != "" {
		t.Errorf("the man page has mistakes: %s", page.Stderr)
	}
	complete := `source "$1"; shift; COMP_WORDS=(mpitrace "$@") COMP_CWORD=$#; _mpitrace; echo "${COMPREPLY[*]}"`
	for line, want := range map[string]string{"ana": "analyze", "--st": "--stall-after", "exec --bpf o": "on off", "merge --o": "--output"} {
		script := filepath.Join(prefix, "share/bash-completion/completions/mpitrace")
		if got := mpitest.Command("bash", "-c", complete, "bash", script).Arg(strings.Fields(line)...).OK(t).Stdout; got != want+"\n" {
			t.Errorf("%q is completed to %q, want %q", line, got, want)
		}
	}
	mpitest.Command("ls", "LICENSE", "examples/job.sbatch").In(filepath.Join(prefix, "share/doc/mpitrace")).OK(t)

	mpitest.Command("make", "uninstall", "PREFIX="+prefix).In(mpitest.Path(".")).OK(t)
	if left := mpitest.Command("find", prefix, "-type", "f").OK(t).Stdout; left != "" {
		t.Errorf("make uninstall left\n%s", left)
	}
}

func TestGoInstall(t *testing.T) {
	t.Parallel()
	source, home := clone(t), mpitest.Dir(t)
	builder(t, "go", "install", "./cmd/mpitrace").In(source).With("GOBIN=" + filepath.Join(home, "bin")).OK(t)
	mpitest.Must(t, os.RemoveAll(source))
	mpitrace := filepath.Join(home, "bin/mpitrace")
	goCache := strings.TrimSpace(mpitest.Command("go", "env", "GOCACHE").OK(t).Stdout)
	job := record(t, mpitrace).With("XDG_CACHE_HOME="+filepath.Join(home, "cache"), "GOCACHE="+goCache, "GOPROXY=off").Within(buildTime)

	job.With("CC=false").OK(t).WantOutput(t, "the job runs untraced", "needs Go and a C compiler", "10 rounds")
	wantRecorded(t, job, mpitrace).WantOutput(t, "building the libraries")
	wantRecorded(t, job.With("CC=false"), mpitrace)
}

func TestDist(t *testing.T) {
	t.Parallel()
	_, err := os.Stat(mpitest.Tool("sysroot"))
	mpitest.Need(t, err == nil, "conda-forge's sysroot is not installed (see scripts/setup.sh)")
	source, dist := clone(t), mpitest.Dir(t)
	mpitest.Command("make", "dist").In(source).Within(buildTime).OK(t)
	mpitest.Command("sh", "-c", `mv dist/* "$0"`, dist).In(source).OK(t)
	mpitest.Must(t, os.RemoveAll(source))

	t.Run("archive", func(t *testing.T) {
		mpitest.Command("sh", "-c", `tar xf *.tar.gz && mv mpitrace-*/ moved && ln -s moved/bin/mpitrace link`).In(dist).OK(t)
		mpitrace := filepath.Join(dist, "link")
		wantRecorded(t, record(t, mpitrace).With("CC=false").Unprivileged(), mpitrace)
		mpitest.Command(filepath.Join(dist, "moved/share/mpitrace/task-prolog.sh")).OK(t).WantOutput(t, "/moved/lib/mpitrace/libmpitrace-preload.so")
		for _, file := range []string{"bin/mpitrace", "lib/mpitrace/libmpitrace-preload.so", "lib/mpitrace/libmpitrace-shim.so"} {
			wantOldGlibc(t, filepath.Join(dist, "moved", file))
		}
	})
	t.Run("deb", func(t *testing.T) {
		mpitest.NeedProgram(t, "dpkg")
		root := mpitest.Dir(t)
		// The package goes into a root of its own, which lacks the libc6 that it depends on.
		mpitest.Command("sh", "-ec", `mkdir -p "$0/var/lib/dpkg"
			dpkg --root="$0" --log=/dev/null --force-depends,not-root,bad-path --install *.deb`, root).In(dist).OK(t)
		mpitrace := filepath.Join(root, "usr/bin/mpitrace")
		wantRecorded(t, record(t, mpitrace).With("CC=false").Unprivileged(), mpitrace)
		wantSiteFiles(t, filepath.Join(root, "usr"))
	})
	t.Run("rpm", func(t *testing.T) {
		mpitest.NeedProgram(t, "rpm")
		root := mpitest.Dir(t)
		query := `rpm --dbpath "$0/db" -qp --queryformat '%{NAME} %{VERSION}\n[%{FILEUSERNAME} %{FILEMODES:perms} %{FILENAMES}\n]' --requires *.rpm`
		mpitest.Command("sh", "-c", query, root).In(dist).OK(t).WantOutput(t,
			"mpitrace "+version.String(), "glibc >= 2.28", "root -rwxr-xr-x /usr/bin/mpitrace\n", "/usr/share/man/man1/mpitrace.1.gz")
		mpitest.Command("sh", "-ec", `umask 022; rpm2cpio "$0"/*.rpm | cpio -id --quiet; chmod -R a+rX usr`, dist).In(root).OK(t)
		mpitrace := filepath.Join(root, "usr/bin/mpitrace")
		wantRecorded(t, record(t, mpitrace).With("CC=false").Unprivileged(), mpitrace)
		wantSiteFiles(t, filepath.Join(root, "usr"))
	})
}

func wantSiteFiles(t *testing.T, prefix string) {
	t.Helper()
	mpitest.Command("diff", "-r", mpitest.Path("packaging/site"), filepath.Join(prefix, "share/mpitrace")).OK(t)
	mpitest.Command("test", "-x", filepath.Join(prefix, "share/mpitrace/task-prolog.sh")).OK(t)
}

func TestTheCondaRecipeHasThisVersion(t *testing.T) {
	recipe, err := os.ReadFile(mpitest.Path("packaging/conda/recipe.yaml"))
	mpitest.Must(t, err)
	if release, _, _ := strings.Cut(version.String(), "+"); !strings.Contains(string(recipe), fmt.Sprintf("version: %q", release)) {
		t.Errorf("the recipe does not name version %s", release)
	}
}

func wantOldGlibc(t *testing.T, path string) {
	t.Helper()
	file, err := elf.Open(path)
	mpitest.Must(t, err)
	defer file.Close()
	needs, err := file.DynamicVersionNeeds()
	mpitest.Must(t, err)
	for _, library := range needs {
		for _, need := range library.Needs {
			var minor int
			if _, err := fmt.Sscanf(need.Dep, "GLIBC_2.%d", &minor); err != nil || minor > 28 {
				t.Errorf("%s needs %s", path, need.Dep)
			}
		}
	}
}

func TestDemo(t *testing.T) {
	t.Parallel()
	source := clone(t)
	mpitest.NeedProgram(t, "mpirun")
	builder(t, "make", "demo").In(source).OK(t).WantOutput(t, "MPI_Bcast", "150 MiB", "stuck.c:", "rank 2")
}
