package symbolize

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	securejoin "github.com/cyphar/filepath-securejoin"
	"golang.org/x/sys/unix"
)

// A view tells where the paths of ranks in containers lead. It holds nothing open, which would keep
// a container's runtime from unmounting its image.
type view struct {
	Roots []string // /proc/PID/root of each such rank
	// Shared has their programs that are the same file outside, and so can be read after their end.
	Shared []string
	Plain  bool // some rank is in no container
}

var ranksView struct {
	sync.Mutex
	view
}

// AddRank lets later look-ups find files as a process sees them.
func AddRank(pid int) {
	process := fmt.Sprint("/proc/", pid)
	own, _ := os.Readlink("/proc/self/ns/mnt")
	its, err := os.Readlink(process + "/ns/mnt")
	ranksView.Lock()
	defer ranksView.Unlock()
	if err != nil || its == own {
		ranksView.Plain = ranksView.Plain || err == nil
		return
	}
	ranksView.Roots = append(ranksView.Roots, process+"/root")
	program, _ := os.Readlink(process + "/exe")
	inside, insideErr := os.Stat(process + "/exe")
	if outside, err := os.Stat(program); err == nil && insideErr == nil && os.SameFile(inside, outside) {
		ranksView.Shared = append(ranksView.Shared, program)
	}
}

func currentView() view {
	ranksView.Lock()
	defer ranksView.Unlock()
	return ranksView.view // its lists only grow
}

// openAsRank also returns the path without links. It never takes the host's file for a container's
// of the same name, whose lines would be wrong.
func openAsRank(path string) (file *os.File, realPath string, err error) {
	const flags = os.O_RDONLY | unix.O_NONBLOCK
	v := currentView()
	for _, root := range v.Roots {
		// An absolute link would lead out of the container.
		if joined, err := securejoin.SecureJoin(root, path); err == nil {
			if file, err := os.OpenFile(joined, flags, 0); err == nil {
				return file, joined[len(root):], nil
			}
		}
	}
	if len(v.Roots) > 0 && !v.Plain && !slices.Contains(v.Shared, path) {
		return nil, "", fs.ErrNotExist
	}
	realPath, _ = filepath.EvalSymlinks(path) // opening fails too
	file, err = os.OpenFile(path, flags, 0)
	return file, realPath, err
}
