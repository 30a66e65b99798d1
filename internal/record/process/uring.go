package process

import (
	"os"
	"strings"
)

// namesIOURing reports whether the paths of some mappings show an io_uring, or the library that makes them.
func namesIOURing(paths string) bool {
	return strings.Contains(paths, "anon_inode:[io_uring]") || strings.Contains(paths, "/liburing.so") || strings.Contains(paths, "/liburing-")
}

// LookForIOURing reads the rank's mappings now. Later the Walker looks whenever it reads them anyway.
func (w *Walker) LookForIOURing() {
	maps, _ := os.ReadFile(processDir(w.pid).path("maps")) // none, if it has ended
	w.ioURing = w.ioURing || namesIOURing(string(maps))
}

// UsesIOURing reports whether the rank was seen to have an io_uring, or to be ready to make one.
func (w *Walker) UsesIOURing() bool { return w.ioURing }
