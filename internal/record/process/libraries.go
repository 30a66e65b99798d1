package process

import (
	"context"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// LibrariesOf asks the loader which libraries a program lacks, and for its MPI library: the path of
// that, or its name if it is missing, or nothing.
func LibrariesOf(program string, environ []string) (missing []string, mpi string) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	ldd := exec.CommandContext(ctx, "ldd", "--", program)
	ldd.Env, ldd.WaitDelay = append(slices.Clip(environ), "LC_ALL=C"), time.Second
	listing, _ := ldd.Output() // a script has none
	for line := range strings.Lines(string(listing)) {
		name, place, _ := strings.Cut(strings.TrimSpace(line), " => ")
		path, _, found := strings.Cut(place, " (0x")
		if !found {
			path = name
		}
		if place == "not found" && !slices.Contains(missing, name) {
			missing = append(missing, name)
		}
		// Those of the languages' bindings have longer names.
		isCore := strings.HasPrefix(name, "libmpi.") || strings.HasPrefix(name, "libmpich.")
		if isCore || mpi == "" && strings.HasPrefix(name, "libmpi") && !strings.HasPrefix(name, "libmpitrace") {
			mpi = path
		}
	}
	return missing, mpi
}
