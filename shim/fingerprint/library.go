package fingerprint

import "strings"

// libraries has the words with which each library names itself. Those derived from MPICH come before
// it, since their text may mention it.
var libraries = []struct{ marker, name string }{
	{"Open MPI", "Open MPI"},
	{"Intel(R) MPI", "Intel MPI"},
	{"CRAY MPICH", "Cray MPICH"},
	{"MVAPICH", "MVAPICH"},
	{"MPICH", "MPICH"},
}

// Library returns the name and version in the text of MPI_Get_library_version. The name of a library
// that it does not know is the first line of that text.
func Library(text string) (name, version string) {
	text, _, _ = strings.Cut(text, "\x00")
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	for _, library := range libraries {
		if _, rest, ok := strings.Cut(line, library.marker); ok {
			return library.name, firstVersion(rest)
		}
	}
	return strings.TrimSpace(line), ""
}

// firstVersion skips the "2" of "MVAPICH2", and keeps the update of Intel's "2019 Update 9".
func firstVersion(text string) string {
	text = strings.Replace(strings.TrimPrefix(text, "2"), " Update ", ".", 1)
	for word := range strings.FieldsSeq(text) {
		word = strings.TrimRight(strings.TrimPrefix(word, "v"), ",")
		if word != "" && word[0] >= '0' && word[0] <= '9' {
			return word
		}
	}
	return ""
}
