package redact

import (
	"fmt"
	"regexp"
	"strings"

	"mpitrace/analyze/frames"
	"mpitrace/trace"
)

// Whose code a frame is follows from the layout of its path, so these parts of one stay.
var (
	publicName = regexp.MustCompile(`^(|\.|\.\.|\*|~|usr|local|lib(32|64|exec)?|s?bin|include|share|opt|etc|var|run|tmp|home|scratch|dev|shm|pts|tty|null|zero|proc|sys|` +
		`nix|gnu|store|cvmfs|snap|tce|software|envs|src|build|tutorials|examples|tests|bits|c\+\+|release|debug|(site|dist)-packages|\.spack-env|` +
		`(x86_64|aarch64|powerpc64le)-linux-gnu|importlib|__init__\.py|__main__\.py|<(string|stdin|frozen (importlib\.\w+|runpy|os|site|abc|codecs)|__array_function__ internals)>|` +
		`\[(vdso|heap|stack)\]|mpitrace( exec)?|(ba|da|z|t?c)?sh|ssh|rsh|env|time|timeout|sleep|cat|cp|mv|rm|tar|gzip|tee|perl|sbatch|salloc)$`)
	// softwareStem adds to the libraries that the analysis knows.
	softwareStem = regexp.MustCompile(`(?i)^(\.?(?:(?:ana|mini)?conda|(?:mini|mamba)forge|(?:micro)?mamba|pixi|spack|easybuild)|` +
		`open-?mpi|mpich|mvapich|mpi|impi|hpcx|ucx|intel|oneapi|cray|nvidia|nvhpc|cuda|rocm|gcc|llvm|slurm|` + strings.Join(trace.Launchers, "|") + `|` +
		`lib(?:fabric|openblas|blas|lapack|mkl|sci|blis|cuda|cudart|cublas|nccl|rccl|amdhip|hsa-runtime|hwloc|numa|event|rdmacm|mlx[45]|efa|cxi|rxe|` +
		`ibumad|nl|xpmem|hcoll|sharp|slurm|pals|z|zstd|util|quadmath|[at]san|ubsan|imf|svml|intlc|tbb|lustreapi|gpfs))(?:[-_.\d]|$)`)
	// harmlessPart is a version or a word, with what stands before it.
	harmlessPart = regexp.MustCompile(`^[-_.]?(\d{1,4}|[A-Za-z]+)`)
	version      = regexp.MustCompile(`^v?\d{1,4}(\.\d{1,3}){0,3}$`)
	// publicPackage is a Python package whose files and functions anybody can look up.
	publicPackage = regexp.MustCompile(`/(?:site|dist)-packages/(?:mpi4py|numpy|scipy|h5py|netCDF4|petsc4py|slepc4py|pandas|torch|jax|cupy|numba)/`)

	sourceFile   = regexp.MustCompile(`(?i)\.(c|cc|cpp|cxx|cu|hip|h|hh|hpp|hxx|tcc|inc|f|for|f77|f90|f95|f03|f08|py|pyx|pxi|rs|jl)$`)
	sharedSuffix = regexp.MustCompile(`(\.cpython-\d{2,3}[a-z]?-(x86_64|aarch64|powerpc64le)-linux-gnu|\.abi3)?\.so(\.\d{1,4}){0,4}$`)
	dataFile     = regexp.MustCompile(`\.(pyc|egg|sh|exe|x|out|err|log|txt|dat|bin|csv|json|xml|h5|hdf5|nc|npy|npz|bp|vtk|vtu|gz|tar|lock|tmp|trace)$`)
	numberRun    = regexp.MustCompile(`\d+`)
)

func isPublicName(name string) bool { return publicName.MatchString(name) }

// path replaces a path name by name. With isSource, the name of a source file stays unless Symbols are to go.
func (r *redactor) path(file string, isSource bool) string {
	file, deleted := strings.CutSuffix(file, " (deleted)")
	if deleted {
		return r.path(file, isSource) + " (deleted)"
	}
	if at := publicPackage.FindStringIndex(file); at != nil && isSource && !strings.Contains(file[at[1]:], "..") {
		return r.path(file[:at[0]], false) + r.withoutPrivate(file[at[0]:])
	}
	names, afterSoftware := strings.Split(file, "/"), false
	for i, name := range names {
		switch {
		case isSource && !r.Symbols && i == len(names)-1 && sourceFile.MatchString(name):
			names[i] = r.withoutPrivate(name)
		case !afterSoftware || !version.MatchString(name):
			names[i] = r.fileName(name)
		}
		afterSoftware = stemOf(name) != ""
	}
	return strings.Join(names, "/")
}

func stemOf(name string) string {
	if stem := frames.KnownStem(name); stem != "" {
		return stem
	}
	if match := softwareStem.FindStringSubmatch(name); match != nil {
		return match[1]
	}
	return ""
}

func (r *redactor) fileName(name string) string {
	if isPublicName(name) {
		return name
	}
	if alias, found := r.private[strings.ToLower(name)]; found {
		return alias
	}
	extension := sharedSuffix.FindString(name)
	isShared := extension != ""
	if !isShared {
		extension = sourceFile.FindString(name) + dataFile.FindString(name)
	}
	bare := strings.TrimSuffix(name, extension)
	stem := stemOf(name)
	if stem == "" || len(stem) > len(bare) {
		if rest, isLibrary := strings.CutPrefix(bare, "lib"); isLibrary && isShared {
			return "lib" + r.seriesAlias(rest, extension)
		}
		return r.seriesAlias(bare, extension)
	}
	kept := r.withoutPrivate(stem + harmlessStart(bare[len(stem):]))
	rest := bare[len(stem)+len(harmlessStart(bare[len(stem):])):]
	switch {
	case rest == "":
		return kept + extension
	case rest[0] == '.':
		return kept + "." + r.seriesAlias(rest, extension)
	}
	return kept + "-" + r.seriesAlias(rest, extension)
}

// harmlessStart returns the versions and known words with which a text begins, up to a separator.
func harmlessStart(text string) string {
	var whole int
	for at := 0; ; {
		match := harmlessPart.FindStringSubmatch(text[at:])
		if match == nil || !version.MatchString(match[1]) && !isKnownWord(match[1]) {
			return text[:whole]
		}
		at += len(match[0])
		if rest := text[at:]; rest == "" || strings.ContainsAny(rest[:1], "-_.") {
			whole = at
		} else if numberRun.MatchString(match[1]) {
			return text[:whole]
		}
	}
}

// seriesAlias keeps numbered files one series, and a folder that is named for a version one that begins with a digit.
func (r *redactor) seriesAlias(bare, extension string) string {
	alias := r.alias(trace.FileSeries(bare + extension))
	var number string
	if numbers := numberRun.FindAllString(bare, -1); numbers != nil {
		number = fmt.Sprint(r.numbers.of(strings.Join(numbers, " ")))
	}
	if strings.Contains(bare, "*") {
		number += "*"
	}
	switch {
	case number == "":
		return alias + extension
	case strings.IndexAny(bare, "0123456789*") == 0:
		return number + "_" + alias + extension
	}
	return alias + "_" + number + extension
}

var (
	unnamedFile = regexp.MustCompile(`^((pipe|socket):\[\d+\]|anon_inode:\[?(eventfd|eventpoll|timerfd|signalfd|inotify|io_uring)\]?|a child process)$`)
	// describedFile has the words around a name.
	describedFile = regexp.MustCompile(`^((?:standard input|child process \d+) \()(.*)\)$`)
)

// openFile is for what a thread waits on, which is a path or one of a few descriptions.
func (r *redactor) openFile(text string) string {
	if unnamedFile.MatchString(text) {
		return text
	}
	if match := describedFile.FindStringSubmatch(text); match != nil {
		return match[1] + r.openFile(match[2]) + ")"
	}
	return r.path(text, false)
}
