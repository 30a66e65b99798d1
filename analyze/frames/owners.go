package frames

import (
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mpitrace/analyze/report"
	"mpitrace/trace"
)

var (
	mpiModule = regexp.MustCompile(`^(lib(mpi(ch)?(fort|cxx)?|mpi_(mpifh|usempi\w*|cxx|abi|cray|gnu\w*|intel|nvidia|gtl\w*|ibm\w*)|` +
		`mpitrace|open-pal|open-rte|pmix|pmi2?|uc[mpstc](_\w+)?|fabric|psm2|ibverbs)[-.]|(lib)?mca_\w+\.so)`)
	// systemModule has the loader and the runtimes of C, C++, Fortran and OpenMP.
	systemModule   = regexp.MustCompile(`^(ld-|linux-vdso|\[vdso|lib(c|m|pthread|rt|dl|ffi|gcc_s|gfortran|gomp|omp|iomp5|stdc\+\+|c\+\+|c\+\+abi|ifcore|ifcoremt)[-.])`)
	systemFunction = regexp.MustCompile(`^(_start$|__libc_|_gfortran_|GOMP_|(\w+ )?(std|__gnu_cxx)::)`)
	interpreter    = regexp.MustCompile(`^(lib)?python[\d.]*[a-z]?($|\.so)`)
	sharedObject   = regexp.MustCompile(`\.so($|\.)`)

	pythonPackage   = regexp.MustCompile(`.*/(?:site|dist)-packages/(?:[^/]+\.egg/)?([^/.]+)`)
	standardLibrary = regexp.MustCompile(`/lib(64)?/python\d[\d.]*t?/|^<frozen `)

	// sharedPrefix is where many packages lie together, and packagePrefix where each has a folder.
	sharedPrefix  = regexp.MustCompile(`^(/usr(/local)?)?/(lib[^/]*|s?bin|include|share)/|/\.?((ana|mini)?conda|(mini|mamba)forge|(micro)?mamba|pixi)\d*/|/\.spack-env/`)
	packagePrefix = regexp.MustCompile(`(?i)^/(opt|nix/store|gnu/store|cvmfs|snap|usr/(tce|mpi))/|/\.?(spack|easybuild)[^/]*/|/software/[^/]+/\d[^/]*/(lib(64)?|include)/`)
	header        = regexp.MustCompile(`/include/(?:[^/]+-linux-gnu/)?([^/]+)(/?)`)
	example       = regexp.MustCompile(`/(tutorials|examples|tests)/`)
)

// owners tells whose code a frame is, from where its files lie.
type owners struct {
	rules   report.CodeRules
	scripts map[string]bool
	// homes has the prefixes that hold the program and no other package, and stores those of the MPI
	// library and the interpreter, which hold packages whatever their names.
	homes, stores []string
}

func newOwners(job *trace.Job, rules report.CodeRules) *owners {
	o := &owners{rules: rules, scripts: map[string]bool{}}
	programs, stores := map[string]bool{}, map[string]bool{}
	for _, h := range job.Hosts {
		for _, setup := range h.Setups {
			stores[path.Dir(setup.Path)] = true
		}
		for _, r := range h.Ranks {
			programs[r.Program], o.scripts[r.Script] = true, true
		}
	}
	for program := range programs {
		switch prefix := prefixOf(program); {
		case interpreter.MatchString(base(program)):
			stores[prefix+"/lib"] = true
		case path.IsAbs(program) && strings.Count(prefix, "/") > 1 && !sharedPrefix.MatchString(program) && !stores[prefix+"/lib"]:
			o.homes = append(o.homes, prefix)
		}
	}
	for folder := range stores {
		if path.IsAbs(folder) && strings.HasPrefix(base(folder), "lib") {
			o.stores = append(o.stores, folder, path.Join(path.Dir(folder), "include"))
		}
	}
	return o
}

// prefixOf returns /opt/app for /opt/app/bin/solver and for /opt/app/solver.
func prefixOf(program string) string { return strings.TrimSuffix(path.Dir(program), "/bin") }

func base(file string) string { return file[strings.LastIndexByte(file, '/')+1:] }

// of returns a frame's owner, and the name of its library.
func (o *owners) of(s *trace.Site) (Owner, string) {
	owner, name := o.byEvidence(s)
	// A rule for the source says more than one for the module that it was built into.
	for _, file := range []string{s.File, s.Module} {
		user, library := longestFit(o.rules.User, file), longestFit(o.rules.Library, file)
		switch {
		case user > library && file != s.File && header.MatchString(s.File):
			return o.withinProgram(s)
		case user > library:
			return User, ""
		case library > 0 && owner == User:
			return Library, moduleName(file)
		case library > 0:
			return owner, name
		}
	}
	return owner, name
}

func (o *owners) byEvidence(s *trace.Site) (Owner, string) {
	module, inPackage := base(s.Module), pythonPackage.FindStringSubmatch(s.Module)
	switch {
	case s.Module == "" && s.Line == 0:
		return Unknown, ""
	case s.Python && o.scripts[s.File]:
		return User, ""
	case !s.Python && mpiModule.MatchString(module):
		return MPI, "MPI"
	case !s.Python && systemModule.MatchString(module):
		return Runtime, moduleName(module)
	}
	if library := libraryOfModule(module); library != "" {
		return Library, library
	}
	switch {
	case inPackage != nil:
		return Library, inPackage[1]
	case s.Module == "<__array_function__ internals>": // wrappers that it compiles as it starts
		return Library, "numpy"
	case standardLibrary.MatchString(s.Module), interpreter.MatchString(module):
		return Runtime, python
	case s.Python:
		return User, ""
	case sharedObject.MatchString(module) && o.isInstalled(s.Module):
		return Library, moduleName(module)
	}
	return o.withinProgram(s)
}

// withinProgram looks for the code of others in the user's own modules: inlined, or linked statically.
func (o *owners) withinProgram(s *trace.Site) (Owner, string) {
	if systemFunction.MatchString(s.Function) {
		return Runtime, ""
	}
	file := path.Clean(s.File)
	installed := o.isInstalled(file)
	for _, library := range knownLibraries {
		// Users name their functions as the library does, so a source file must bear the name out.
		inTree := slices.ContainsFunc(strings.Split(path.Dir(file), "/"), library.stem.MatchString) && strings.Contains(file, "/src/") && !example.MatchString(file)
		if library.function.MatchString(s.Function) && (s.File == "" || installed || inTree) {
			return Library, library.name
		}
	}
	switch folder := header.FindStringSubmatch(file); {
	case folder == nil:
	case folder[1] == "c++" || installed && slices.Contains([]string{"bits", "sys"}, folder[1]):
		return Runtime, ""
	case installed:
		return Library, moduleName(folder[1])
	}
	return User, ""
}

// isInstalled reports whether a file belongs to a package other than the program's own.
func (o *owners) isInstalled(file string) bool {
	holds := func(folder string) bool { return strings.HasPrefix(file, folder+"/") }
	if sharedPrefix.MatchString(file) || slices.ContainsFunc(o.stores, holds) {
		return true
	}
	return packagePrefix.MatchString(file) && !slices.ContainsFunc(o.homes, holds)
}

func libraryOfModule(module string) string {
	if stem, ok := strings.CutPrefix(module, "lib"); ok && sharedObject.MatchString(module) {
		for _, library := range knownLibraries {
			if library.stem.MatchString(stem) {
				return library.name
			}
		}
	}
	return ""
}

// moduleName returns "libfoo" for /usr/lib/libfoo.so.3.
func moduleName(file string) string {
	name, _, _ := strings.Cut(base(file), ".")
	return name
}

// longestFit returns the length of the longest rule that stands for a file, or zero.
func longestFit(rules, file string) (longest int) {
	names := strings.Split(path.Clean(file), "/")
	for _, rule := range filepath.SplitList(rules) {
		rule = path.Clean(rule)
		length := strings.Count(strings.TrimSuffix(rule, "/"), "/") + 1
		for i := 0; file != "" && i+length <= len(names); i++ {
			part := strings.Join(names[i:i+length], "/")
			if fits, _ := path.Match(rule, part); fits || part == strings.TrimSuffix(rule, "/") || strings.HasPrefix(part, rule+".") && sharedObject.MatchString(part) {
				longest = max(longest, len(rule))
			}
		}
	}
	return longest
}
