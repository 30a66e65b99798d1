package symbolize

import (
	"regexp"
	"strings"

	"github.com/ianlancetaylor/demangle"
)

// moduleProcedures match a Fortran module and its procedure, as gfortran, Intel's compilers and flang
// join them.
var moduleProcedures = []*regexp.Regexp{
	regexp.MustCompile(`^__(\w+?)_MOD_(\w+)$`),
	regexp.MustCompile(`^([a-z]\w*?)_mp_(\w+)_$`),
	regexp.MustCompile(`^_QM([a-z0-9_]+)P([a-z0-9_]+)$`),
}

// demangled returns a symbol's name as the source spells it, without parameters.
func demangled(symbol string) string {
	// Drop a symbol's version, and the marks of a compiler's copies such as ".constprop.0".
	if i := strings.IndexAny(symbol, ".@"); i > 0 {
		symbol = symbol[:i]
	}
	if symbol == "MAIN__" || symbol == "_QQmain" {
		return "MAIN"
	}
	for _, pattern := range moduleProcedures {
		if parts := pattern.FindStringSubmatch(symbol); parts != nil {
			return parts[1] + "::" + parts[2]
		}
	}
	return demangle.Filter(symbol, demangle.NoParams, demangle.NoTemplateParams)
}

// sourceName chooses between a function's plain name and its symbol, which is better only where it
// adds the class, namespace or module.
func sourceName(plain, symbol string) string {
	if qualified := demangled(symbol); plain == "" || strings.Contains(qualified, "::") {
		return qualified
	}
	if i := strings.Index(plain, "._omp_fn"); i > 0 {
		return demangled(plain[:i])
	}
	return plain
}
