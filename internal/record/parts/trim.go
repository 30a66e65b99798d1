package parts

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mpitrace/trace"
	"mpitrace/trace/layout"
)

// Trim deletes history of a parts folder until at most bound bytes are left, and the reserve is
// free. An agent sees to that for its own job, but knows of no other, and is gone when its job is.
// The largest parts lose first, and each keeps its start and its end longest. It reports whether
// the reserve cost any history.
func Trim(dir string, bound, reserve int64) (gaveBack bool) {
	folders, _ := layout.PartFolders(dir) // what can't be listed can't be trimmed
	beyond := SpaceIn(dir).Beyond(reserve)
	if len(folders) == 0 || beyond >= 0 && oneJob(folders) {
		return false
	}
	var total int64
	histories := make([]*storedHistory, len(folders))
	for i, folder := range folders {
		histories[i] = listHistory(folder)
		total += histories[i].size
	}
	for excess := max(total-bound, -beyond); excess > 0; {
		largest := slices.MaxFunc(histories, func(a, b *storedHistory) int { return cmp.Compare(a.size, b.size) })
		if largest.size == 0 {
			break
		}
		freed := largest.dropOne()
		excess, gaveBack = excess-freed, gaveBack || freed > 0 && beyond < 0
	}
	return gaveBack
}

func oneJob(folders []string) bool {
	job := func(folder string) string {
		name, _, _ := strings.Cut(filepath.Base(folder), ".")
		return name
	}
	return job(folders[0]) == job(folders[len(folders)-1])
}

// storedHistory is the segments in a part's folder, oldest first.
type storedHistory struct {
	folder   string
	segments []os.FileInfo
	size     int64
}

func listHistory(folder string) *storedHistory {
	h := &storedHistory{folder: folder}
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if !layout.IsSegment(entry.Name()) {
			continue
		}
		if info, err := entry.Info(); err == nil {
			h.segments, h.size = append(h.segments, info), h.size+info.Size()
		}
	}
	return h
}

// dropOne returns the bytes that it has freed.
func (h *storedHistory) dropOne() int64 {
	if len(h.segments) == 1 {
		// An agent at work has the last segment open, so deleting that would free nothing.
		if beat, err := trace.ReadHeartbeat(h.folder); err != nil || beat.Running() {
			h.size = 0
			return 0
		}
	}
	i := min(1, (len(h.segments)-1)/2)
	segment := h.segments[i]
	h.segments, h.size = slices.Delete(h.segments, i, i+1), h.size-segment.Size()
	if os.Remove(filepath.Join(h.folder, segment.Name())) != nil {
		return 0
	}
	return segment.Size()
}
