package ring

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"mpitrace/trace"
)

type module struct {
	bias, start, end uint64
	path             string // empty for the program itself
}

// siteTable turns a rank's return addresses into places in files.
type siteTable struct {
	program   string
	modules   []module
	byAddress map[uint64]trace.SiteID
	fresh     []trace.Site
}

func (t *siteTable) id(address uint64) trace.SiteID {
	if id, known := t.byAddress[address]; known {
		return id
	}
	for _, m := range t.modules {
		if address >= m.start && address < m.end {
			site := trace.NativeSite(cmp.Or(m.path, t.program), address-m.bias)
			t.byAddress[address] = site.ID
			t.fresh = append(t.fresh, site)
			return site.ID
		}
	}
	return 0
}

// TakeSites returns the call sites seen since the last call, without symbols.
func (r *Reader) TakeSites() []trace.Site {
	sites := r.sites.fresh
	r.sites.fresh = nil
	for i := range sites {
		if path := sites[i].Module; !filepath.IsAbs(path) {
			// A library found through a relative search path. Readlink asks no file server.
			folder, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", r.Hello.PID))
			sites[i].Module = filepath.Join(folder, path)
		}
	}
	return sites
}
