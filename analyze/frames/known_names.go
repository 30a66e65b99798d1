package frames

import (
	"regexp"
	"slices"
	"strings"
)

// This file tells which part of a name decides its owner, for those who replace the rest.

// KnownStem returns the start of a file's or folder's name that makes it MPI's, the system's or a
// known library's: "libpetsc" of libpetsc_real.so.3. It is empty for any other name.
func KnownStem(name string) string {
	for _, module := range []*regexp.Regexp{mpiModule, systemModule, interpreter} {
		if stem := module.FindString(name); stem != "" {
			return strings.TrimRight(strings.TrimSuffix(stem, ".so"), "-.")
		}
	}
	rest := strings.TrimPrefix(name, "lib")
	for _, library := range knownLibraries {
		if match := library.stem.FindStringSubmatch(rest); match != nil {
			return name[:len(name)-len(rest)] + match[1]
		}
	}
	return ""
}

// KnownPrefix returns the start of a function's name that makes it the system's or a known
// library's, whatever capital letter follows: "Vec" of VecNorm. It is empty for any other name.
func KnownPrefix(function string) string {
	const longest = 32
	patterns := []*regexp.Regexp{systemFunction}
	for _, library := range knownLibraries {
		patterns = append(patterns, library.function)
	}
	i := slices.IndexFunc(patterns, func(p *regexp.Regexp) bool { return p.MatchString(function) })
	if i < 0 {
		return ""
	}
	function = function[strings.LastIndexByte(patterns[i].FindString(function), ' ')+1:] // without its return type
	for n := range min(len(function), longest) + 1 {
		if patterns[i].MatchString(function[:n] + "X") {
			return function[:n]
		}
	}
	return ""
}
