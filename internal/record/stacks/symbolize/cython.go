package symbolize

import (
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

// Cython names a function by its kind, then by each package, module and class with the length in
// front, and last by its own name, which for a "def" follows a serial number.
var (
	cythonFunction = regexp.MustCompile(`^__pyx_(?:fuse_[0-9_]+?__pyx_)?(pw|pf|f|tp_dealloc)_(\d\w+)$`)
	cythonScope    = regexp.MustCompile(`^(\d+)(\w+)$`)
	// A serial number can pass for a length, as in "4wait_all". What looks like a class is taken for one.
	cythonClass    = regexp.MustCompile(`^_?[A-Z]`)
	cythonAccessor = regexp.MustCompile(`_?__(get|set|del)__$`)
)

// pythonName returns "Class.method" or "module.function" for a function that Cython made for the
// extension module at path, and any other name as it is.
func pythonName(function, path string) string {
	parts := cythonFunction.FindStringSubmatch(function)
	if parts == nil {
		return function
	}
	owner, _, _ := strings.Cut(filepath.Base(path), ".")
	_, name, found := strings.Cut("_"+parts[2], "_"+strconv.Itoa(len(owner))+owner+"_")
	if !found {
		return function
	}
	if parts[1] == "tp_dealloc" {
		return name + ".__dealloc__"
	}
	if class, rest := cutScope(name); rest != "" && (cythonClass.MatchString(class) || cythonScope.MatchString(rest)) {
		owner, name = class, rest
	}
	if property, rest := cutScope(name); cythonAccessor.MatchString(rest) {
		name = property
	}
	return owner + "." + strings.TrimLeft(name, "0123456789")
}

// cutScope splits "3Vec_norm" into "Vec" and "norm". Both are empty if name starts with no scope.
func cutScope(name string) (scope, rest string) {
	if parts := cythonScope.FindStringSubmatch(name); parts != nil {
		if n, _ := strconv.Atoi(parts[1]); n < len(parts[2]) && parts[2][n] == '_' {
			return parts[2][:n], parts[2][n+1:]
		}
	}
	return "", ""
}
