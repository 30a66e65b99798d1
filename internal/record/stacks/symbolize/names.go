package symbolize

import (
	"regexp"
	"strings"

	"github.com/ianlancetaylor/demangle"
)

// fortranProcedures match a procedure and its module, if that is in the symbol.
var fortranProcedures = []*regexp.Regexp{
	regexp.MustCompile(`^__(\w+?)(?:\.\w+?)?_MOD_(\w+)$`),                        // gfortran
	regexp.MustCompile(`^(?:([a-z]\w*?)_(?:mp|MP)_|[a-z]\w*?_IP_)(\w+)_$`),       // Intel
	regexp.MustCompile(`^_Q(?:M([a-z0-9_]+))?(?:[SF][a-z0-9_]*)*P([a-z0-9_]+)$`), // flang
	regexp.MustCompile(`^()([a-z](?:[a-z0-9_]*[a-z0-9])?)_$`),                    // any, outside a module
}

var (
	// copyMarks are a symbol's version, and what a compiler adds to its copies, such as ".constprop.0".
	copyMarks = regexp.MustCompile(`(\.[a-z0-9_]+)*(@.*)?$`)
	// clutter is what tells C++ functions apart for the linker alone.
	clutter = regexp.MustCompile(`\[abi:\w+\]|\(anonymous namespace\)::`)
	lambda  = regexp.MustCompile(`\{lambda.*?#\d+\}(::operator\(\))?`)
)

// demangled returns a symbol's name as the source spells it, without parameters.
func demangled(symbol string) string {
	symbol = copyMarks.ReplaceAllString(symbol, "")
	if symbol == "MAIN__" || symbol == "_QQmain" {
		return "MAIN"
	}
	for _, pattern := range fortranProcedures {
		if parts := pattern.FindStringSubmatch(symbol); parts != nil {
			return strings.TrimPrefix(parts[1]+"::"+parts[2], "::")
		}
	}
	name := demangle.Filter(symbol, demangle.NoParams, demangle.NoEnclosingParams, demangle.NoTemplateParams)
	name = lambda.ReplaceAllString(clutter.ReplaceAllString(name, ""), "{lambda}")
	return strings.ReplaceAll(name, "()::", "::")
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
	if name, _, _ := strings.Cut(plain, "<"); name != "" && !strings.HasPrefix(name, "operator") {
		return name
	}
	return plain
}
