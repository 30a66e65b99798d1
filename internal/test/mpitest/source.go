package mpitest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// MarkedLine returns "name.c:12" for the line of a source file that ends in the comment "// MARK".
func MarkedLine(t T, source, mark string) string {
	t.Helper()
	text, err := os.ReadFile(Path(source))
	Must(t, err)
	before, _, found := strings.Cut(string(text), "// "+mark+"\n")
	if !found {
		t.Fatalf("no line of %s is marked %q", source, mark)
	}
	return fmt.Sprint(filepath.Base(source), ":", strings.Count(before, "\n")+1)
}
