package ring

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"mpitrace/shim/shm"
	"mpitrace/trace"
)

type module struct {
	bias, start, end uint64
	path             string // empty for the program itself
}

// notedSite is a site that is more than a return address: a Python line, or else another site with its
// caller. Its number has the top bit set.
type notedSite struct {
	Number         uint64
	File, Function string
	Line           int
	Site, Caller   uint64
}

// siteTable turns a rank's return addresses and noted sites into places in files.
type siteTable struct {
	program   string
	modules   []module
	notes     []notedSite // each after those that it refers to
	noted     map[uint64]trace.Site
	callers   map[uint64]uint64
	byAddress map[uint64]trace.SiteID // and by number
	fresh     []trace.Site
}

func newSiteTable(program string) siteTable {
	return siteTable{program: program, noted: map[uint64]trace.Site{}, callers: map[uint64]uint64{}, byAddress: map[uint64]trace.SiteID{}}
}

func lineNote(body []uint64) notedSite {
	function, file, _ := strings.Cut(strings.ToValidUTF8(text(body[2:]), "\ufffd"), "\x00")
	return notedSite{Number: body[0], Line: int(int32(body[1])), Function: function, File: file}
}

func (t *siteTable) add(note notedSite) {
	if _, known := t.noted[note.Number]; known || len(t.notes) == shm.MaxNotedSites {
		return
	}
	site, ok := t.find(note.Site)
	if note.Site == 0 {
		site = trace.PythonSite(note.File, note.Function, note.Line)
	} else if !ok {
		return
	} else if caller, ok := t.find(note.Caller); ok {
		site, t.callers[note.Number] = site.CalledFrom(caller.ID), note.Caller
	}
	t.notes, t.noted[note.Number] = append(t.notes, note), site
}

func (t *siteTable) find(address uint64) (trace.Site, bool) {
	if site, ok := t.noted[address]; ok {
		return site, true
	}
	for _, m := range t.modules {
		if address >= m.start && address < m.end {
			return trace.NativeSite(cmp.Or(m.path, t.program), address-m.bias), true
		}
	}
	return trace.Site{}, false
}

// id puts a site and its callers into the trace.
func (t *siteTable) id(address uint64) trace.SiteID {
	if id, known := t.byAddress[address]; known {
		return id
	}
	site, ok := t.find(address)
	if !ok {
		return 0
	}
	t.byAddress[address] = site.ID
	t.fresh = append(t.fresh, site)
	if site.Caller != 0 {
		t.id(t.callers[address])
	}
	return site.ID
}

// TakeSites returns the call sites seen since the last call, without symbols.
func (r *Reader) TakeSites() []trace.Site {
	sites := r.sites.fresh
	r.sites.fresh = nil
	for i := range sites {
		if path := sites[i].Module; !sites[i].Python && !filepath.IsAbs(path) {
			// A library found through a relative search path. Readlink asks no file server.
			folder, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", r.Hello.PID))
			sites[i].Module = filepath.Join(folder, path)
		}
	}
	return sites
}
