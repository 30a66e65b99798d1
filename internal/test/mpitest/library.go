package mpitest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Library is an MPI library that the tests run on.
type Library struct {
	Name string

	flavor      string // its name in lab.sh
	launcher    string
	flags, env  []string // for jobs on one host
	cc, cxx, fc string   // compiler wrappers; empty where the language is unavailable
	linkFlags   []string
}

var (
	openMPIFlags = []string{"--oversubscribe", "--bind-to", "none"}
	openMPIEnv   = []string{
		"OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
		"OMPI_MCA_mpi_yield_when_idle=1", "OMPI_MCA_pml=ob1", "OMPI_MCA_btl=^ofi,uct",
		"OMPI_MCA_btl_tcp_if_include=lo", "OMPI_MCA_oob_tcp_if_include=lo",
	}
	hydraEnv = []string{"UCX_TLS=self,sm"}

	// conda-forge's wrappers would call conda-forge's compilers.
	compilerEnv = []string{
		"OMPI_CC=gcc", "OMPI_CXX=g++", "OMPI_FC=gfortran", "MPICH_CC=gcc", "MPICH_CXX=g++", "MPICH_FC=gfortran",
	}
)

// The libraries. The first two are Debian's, and the others conda-forge's.
var (
	OpenMPI4    = debian("ompi4", ".openmpi", openMPIFlags, openMPIEnv)
	MPICH4      = debian("mpich4", ".mpich", nil, hydraEnv)
	OpenMPI5    = conda("ompi5", openMPIFlags, openMPIEnv)
	MPICH5      = conda("mpich5", nil, hydraEnv)
	MVAPICH     = conda("mvapich", nil, hydraEnv)
	StandardABI = standardABI()
	IntelMPI    = intelMPI()

	Libraries = []*Library{OpenMPI4, MPICH4, OpenMPI5, MPICH5, StandardABI, MVAPICH, IntelMPI}
)

func debian(name, suffix string, flags, env []string) *Library {
	return &Library{
		Name: name, flavor: name, launcher: "mpirun" + suffix, flags: flags, env: env,
		cc: "mpicc" + suffix, cxx: "mpicxx" + suffix, fc: "mpifort" + suffix,
	}
}

func conda(name string, flags, env []string) *Library {
	return &Library{
		Name: name, flavor: name, launcher: Tool(name, "bin/mpiexec"), flags: flags, env: env,
		cc: Tool(name, "bin/mpicc"), cxx: Tool(name, "bin/mpicxx"), fc: Tool(name, "bin/mpifort"),
		linkFlags: []string{"-Wl,-rpath," + Tool(name, "lib")},
	}
}

func standardABI() *Library {
	lib := *MPICH5
	lib.Name, lib.cc, lib.cxx, lib.fc = "abi", lib.cc+"_abi", lib.cxx+"_abi", ""
	return &lib
}

// Intel's runtime comes without headers, so programs are compiled with those of MPICH, whose ABI it has.
func intelMPI() *Library {
	lib := *MPICH4
	dir := Tool("impi", "lib")
	lib.Name, lib.flavor, lib.launcher = "impi", "impi", Tool("impi", "bin/mpiexec.hydra")
	lib.env = []string{"I_MPI_ROOT=" + Tool("impi"), "I_MPI_PIN=0", "I_MPI_FABRICS=shm", "FI_PROVIDER_PATH=" + dir}
	lib.linkFlags = []string{"-Wl,--as-needed", "-L" + dir, "-Wl,-rpath," + dir, "-lmpifort", "-lmpi"}
	return &lib
}

func (l *Library) String() string { return l.Name }

// Mpirun returns the command that starts ranks on this machine. Args are the launcher's further
// flags, then the program and its arguments.
func (l *Library) Mpirun(t T, ranks int, args ...string) Cmd {
	t.Helper()
	job := Command(NeedProgram(t, l.launcher)).Arg(l.flags...).Arg("-n", strconv.Itoa(ranks)).Arg(args...).With(l.env...)
	if l == OpenMPI4 {
		base := Dir(t)
		host, err := os.Hostname()
		Must(t, err)
		pinSessionFolder(t, base, host)
		job = job.With("OMPI_MCA_orte_tmpdir_base=" + base)
	}
	return job
}

// pinSessionFolder makes the folder that a user's Open MPI 4 jobs share on a host, and keeps it from
// becoming empty. Otherwise a job fails if another makes or removes that folder as it starts.
func pinSessionFolder(t T, base, host string) {
	t.Helper()
	const nobody = 65534
	users := []int{os.Geteuid()}
	if os.Geteuid() == 0 {
		users = append(users, nobody)
	}
	host, _, _ = strings.Cut(host, ".")
	for _, user := range users {
		folder := filepath.Join(base, fmt.Sprintf("ompi.%s.%d", host, user))
		Must(t, os.MkdirAll(filepath.Join(folder, "pinned"), 0o700))
		Must(t, os.Lchown(folder, user, -1))
	}
}

// Compiler returns the library's compiler wrapper for the language of a source file.
func (l *Library) Compiler(t T, source string) Cmd {
	t.Helper()
	NeedProgram(t, l.launcher)
	wrapper := map[string]string{".c": l.cc, ".cpp": l.cxx, ".f90": l.fc, ".F90": l.fc, ".f": l.fc}[filepath.Ext(source)]
	if wrapper == "" {
		t.Fatalf("%s cannot compile %s", l.Name, source)
	}
	return Command(NeedProgram(t, wrapper)).With(compilerEnv...)
}

// Compile builds a C, C++ or Fortran file with -g -O1 and the flags, unless that was done before,
// and returns a program that any user can run. A Python file becomes a script for Debian's mpi4py,
// which is linked with OpenMPI4.
func (l *Library) Compile(t T, source string, flags ...string) string {
	t.Helper()
	source = Path(source)
	text, err := os.ReadFile(source)
	Must(t, err)
	name := filepath.Base(source)
	dir := cacheDir(l.Name, slices.Concat([]string{source}, inputs(append([]string{source}, flags...)), flags, l.linkFlags)...)
	program := filepath.Join(dir, name[:len(name)-len(filepath.Ext(name))])

	var build func(output string) error
	if filepath.Ext(source) == ".py" {
		Need(t, exec.Command(python, "-c", "import mpi4py").Run() == nil, "%s has no mpi4py", python)
		build = func(output string) error {
			return os.WriteFile(output, append([]byte("#!"+python+"\n"), text...), 0o755)
		}
	} else {
		compiler := l.Compiler(t, source).Arg("-g", "-O1", source).Arg(flags...).Arg(l.linkFlags...).Arg("-lm", "-pthread")
		build = func(output string) error {
			cmd := exec.Command(compiler.Args[0], compiler.Arg("-o", output).Args[1:]...)
			cmd.Dir, cmd.Env = dir, append(os.Environ(), compiler.Env...)
			return quietly(cmd)
		}
	}
	Must(t, locked(dir, func() error {
		if _, err := os.Stat(program); err == nil {
			return nil
		}
		if err := build(program + ".new"); err != nil {
			return err
		}
		return os.Rename(program+".new", program)
	}))
	return program
}

const python = "/usr/bin/python3"

// inputs returns the text of the files among a compiler's arguments, and of the headers beside them.
func inputs(args []string) (texts []string) {
	for _, arg := range args {
		if !filepath.IsAbs(arg) {
			continue
		}
		headers, _ := filepath.Glob(filepath.Join(filepath.Dir(arg), "*.h"))
		for _, file := range append(headers, arg) {
			text, _ := os.ReadFile(file) // the compiler reports what it cannot read
			texts = append(texts, string(text))
		}
	}
	return texts
}
