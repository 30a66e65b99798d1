package preflight

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"

	"mpitrace/internal/record/preflight/pathtest"
	"mpitrace/trace"
)

// A folder is where the coordinator and the probes meet, so that they need none of the networks under
// test. Only its owner can enter it. Its files appear whole, and are never changed:
//
//	brief                    for all probes, from the start; touched while the coordinator lives
//	rank/RANK,SIZE,HOST      empty, from each process that the launcher starts
//	shell/INDEX,HOST         empty, from each that a remote shell starts
//	claim/KIND,HOST          empty, from the first process of a host to want a task
//	setup/HOST, host/HOST    what those two tasks found
//	order/N, answer.N/HOST   the steps of the test
type folder string

var subfolders = []string{"rank", "shell", "claim", "setup", "host", "order"}

type brief struct {
	Secret  pathtest.Secret
	Program string // whose libraries are to be looked up
}

// An order is one step for the hosts that it names. One that names none is the last.
type order struct {
	Listen map[string][]trace.RailAddress
	Send   map[string][]assignment
}

func (o *order) hosts() (names []string) {
	for name := range o.Listen {
		names = append(names, name)
	}
	for name := range o.Send {
		names = append(names, name)
	}
	return names
}

// An assignment is a path to test. The connections are made at once, or in turn if it is Alone.
type assignment struct {
	Rail         string
	From         netip.Addr
	To           netip.AddrPort
	Connections  int
	Again, Alone bool
}

type answer struct {
	Listeners map[string]netip.AddrPort // by rail
	Tests     []trace.PathTest
	Problems  []string
}

func orderName(step int) string     { return fmt.Sprint("order/", step) }
func answersFolder(step int) string { return fmt.Sprint("answer.", step) }

func (f folder) path(name string) string { return filepath.Join(string(f), name) }

func (f folder) write(name string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	draft := f.path(filepath.Join(filepath.Dir(name), "."+filepath.Base(name)))
	if err := os.WriteFile(draft, data, 0o600); err != nil {
		return err
	}
	return os.Rename(draft, f.path(name))
}

func (f folder) read(name string, value any) error {
	// Opening its folder makes NFS forget that the file was not there a moment ago.
	if parent, err := os.Open(filepath.Dir(f.path(name))); err == nil {
		parent.Close()
	}
	data, err := os.ReadFile(f.path(name))
	if err != nil {
		return err
	}
	return json.Unmarshal(data, value)
}

// mark makes an empty file, and reports whether this process was the first to.
func (f folder) mark(name string) bool {
	file, err := os.OpenFile(f.path(name), os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	return err == nil && file.Close() == nil
}

func (f folder) list(subfolder string) (names []string) {
	entries, _ := os.ReadDir(f.path(subfolder)) // what is missing now is asked for again
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, entry.Name())
		}
	}
	return names
}
