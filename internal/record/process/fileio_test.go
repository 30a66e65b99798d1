package process

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestWhichPagingIsFileIO(t *testing.T) {
	const (
		library = "1000000-2000000 r-xp 00001000 08:01 7 /lib/libuct.so\n2000000-3000000 r--p 01001000 08:01 7 /lib/libuct.so\n"
		data    = "4000000-8000000 r--s 00000000 08:01 8 /scratch/my mesh.dat\n"
	)
	queue := func(device string) func(int) string {
		return func(look int) string {
			return fmt.Sprintf("9000000-9100000 rw-s %08x 00:05 9 %s\n", look<<20, device)
		}
	}
	always := func(maps string) func(int) string { return func(int) string { return maps } }
	steadily := func(look int) int { return look << 10 }
	for name, c := range map[string]struct {
		maps     func(look int) string
		resident func(look int) (kibibytes int)
		want     bool
	}{
		"a walk through data":           {always(library + data), steadily, true},
		"one window after another":      {queue("/dev/shm/mesh"), func(int) int { return 1024 }, true},
		"code alone":                    {always(library), steadily, false},
		"an error's code, beside data":  {always(library + data), func(look int) int { return 1024 + look/25*512 }, false},
		"new queue pairs":               {queue("/dev/infiniband/uverbs0"), steadily, false},
		"new rings of events":           {queue("anon_inode:[perf_event]"), steadily, false},
		"new windows of a PCI resource": {queue("/sys/bus/pci/devices/0/resource0"), steadily, false},
	} {
		dir, f, before := t.TempDir(), WatchFileIO(0), &ioSample{}
		var moved []bool
		for look := 1; look <= 30; look++ {
			for file, text := range map[string]string{"maps": c.maps(look), "status": fmt.Sprintf("RssFile:\t%d kB\n", c.resident(look))} {
				if err := os.WriteFile(filepath.Join(dir, file), []byte(text), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			sample := &ioSample{looks: look, faults: int64(look)}
			moved, before = append(moved, f.pagedIn(procDir(dir), sample, before, bulkRate)), sample
		}
		if slices.Contains(moved[1:], !c.want) {
			t.Errorf("%s: want %v from the second look on, got %v", name, c.want, moved)
		}
	}
}

func TestTheKernelsFilesHoldNoData(t *testing.T) {
	for path, want := range map[string]bool{"/proc/self/stat": false, "/sys/devices/system/cpu/online": false, os.Args[0]: true} {
		file, err := os.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		if _, _, got := processDir(os.Getpid()).openFile(int(file.Fd())); got != want {
			t.Errorf("%s: got %v", path, got)
		}
		_ = file.Close()
	}
}
