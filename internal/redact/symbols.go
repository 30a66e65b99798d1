package redact

import (
	"fmt"
	"regexp"
	"strings"

	"mpitrace/analyze/frames"
	"mpitrace/shim/calls"
)

var (
	// application is built from source with its users' own code in it.
	application = regexp.MustCompile(`(?i)lammps|openfoam`)
	// publicFunction has the names that tell the analysis what happened, in whichever module they lie.
	publicFunction = regexp.MustCompile(`^(main|MAIN__|_start|<(module|lambda|listcomp|genexpr)>|__(init|enter|exit|del|dealloc|call)__|` +
		`(__GI_)?_*(exit|abort|run_exit_handlers|assert(_perror)?_fail|cxa_(re)?throw|stack_chk_fail|fortify_fail|chk_fail)|` +
		`malloc_printerr|free|malloc|calloc|realloc|memcpy|memmove)$`)
	// tellingStart and tellingPart have those of which only so much matters.
	tellingStart = regexp.MustCompile(`^(_gfortran_(runtime_error|os_error|generate_error|st_|transfer_|error_stop_)|for_(_issue|emit)_diagnostic|` +
		`__asan_report_|__asan::Report|std::(__throw_|rethrow_exception|__glibcxx_assert_fail)|__pyx_(tp_(dealloc|finalize)_)?)`)
	tellingPart = regexp.MustCompile(`(?:^|::|_MOD_)(~|__final_)`)
	destructor  = regexp.MustCompile(`\.__del(alloc)?__$`)
	plainSymbol = regexp.MustCompile(`^([\w.:~@$]+|<\w+>)$`)
)

// isPublicModule reports whether a module is a well-known one, with nothing of the user's in its name.
func (r *redactor) isPublicModule(module string) bool {
	name := module[strings.LastIndexByte(module, '/')+1:]
	isBinary := sharedSuffix.MatchString(name) || frames.KnownStem(name) == name && strings.HasPrefix(name, "python")
	return publicPackage.MatchString(module) || isBinary && stemOf(name) != "" && r.fileName(name) == name && !application.MatchString(name)
}

func (r *redactor) symbol(name string) string {
	// The arguments of a library's template may be the user's types.
	if r.inPublicModule && (!r.Symbols || plainSymbol.MatchString(name)) {
		return name
	}
	if !r.Symbols {
		return r.withoutPrivate(name)
	}
	if publicFunction.MatchString(name) || calls.Lookup(strings.TrimPrefix(name, "P")) != 0 {
		return name
	}
	start := tellingStart.FindString(name)
	if start == "" {
		start = frames.KnownPrefix(name)
	}
	if match := tellingPart.FindStringSubmatch(name); match != nil && (start == "" || strings.HasSuffix(start, "::")) {
		start += match[1]
	}
	return fmt.Sprint(start, "Function", r.functions.of(name)) + destructor.FindString(name)
}
