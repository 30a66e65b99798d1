package symbolize

import (
	"debug/dwarf"
	"encoding/binary"
	"slices"
)

// debugInfo is the DWARF of one file, opened one compilation unit at a time.
type debugInfo struct {
	order    binary.ByteOrder
	sections map[string][]byte
	info     []byte
	starts   []int // of all units; read only when needed
}

var dwarf5Sections = []string{".debug_addr", ".debug_line_str", ".debug_str_offsets", ".debug_rnglists"}

func newDebugInfo(file *object) *debugInfo {
	d := &debugInfo{order: file.ByteOrder, sections: map[string][]byte{}, info: file.section(".debug_info")}
	for _, name := range append([]string{".debug_abbrev", ".debug_aranges", ".debug_line", ".debug_ranges", ".debug_str"}, dwarf5Sections...) {
		d.sections[name] = file.section(name)
	}
	return d
}

// findLines searches the units that the file's index names, and then, since some compilers write no
// index, the others.
func (d *debugInfo) findLines(all queries) {
	if len(d.info) == 0 {
		return
	}
	indexed := d.indexedUnits(all)
	for _, start := range indexed {
		d.searchUnit(start, all)
	}
	open := slices.DeleteFunc(slices.Clone(all), func(q *query) bool { return q.place.line > 0 })
	if len(open) == 0 {
		return
	}
	known := d.indexEntries(func(int, uint64, uint64) {})
	for _, start := range d.unitStarts() {
		if !known[start] {
			d.searchUnit(start, open)
		}
	}
}

func (d *debugInfo) indexedUnits(all queries) []int {
	var starts []int
	d.indexEntries(func(unit int, low, high uint64) {
		if len(all.within(low, high)) > 0 {
			starts = append(starts, unit)
		}
	})
	return slices.Compact(starts)
}

// indexEntries visits each address range of .debug_aranges, and returns the units that it covers.
func (d *debugInfo) indexEntries(visit func(unit int, low, high uint64)) map[int]bool {
	const header, tuple = 16, 16
	units := map[int]bool{}
	for rest := d.sections[".debug_aranges"]; len(rest) >= header; {
		size := 4 + int(d.order.Uint32(rest))
		if size < header || size > len(rest) {
			break
		}
		unit := int(d.order.Uint32(rest[6:]))
		units[unit] = true
		for ranges := rest[header:size]; len(ranges) >= tuple; ranges = ranges[tuple:] {
			low := d.order.Uint64(ranges)
			visit(unit, low, low+d.order.Uint64(ranges[8:]))
		}
		rest = rest[size:]
	}
	return units
}

func (d *debugInfo) unitEnd(start int) int { return start + 4 + int(d.order.Uint32(d.info[start:])) }

func (d *debugInfo) unitStarts() []int {
	if d.starts == nil {
		for start := 0; start+4 < len(d.info); start = d.unitEnd(start) {
			d.starts = append(d.starts, start)
		}
	}
	return d.starts
}

// unit is one compilation unit. Its offsets are those of the whole section.
type unit struct {
	*dwarf.Data
	file       *debugInfo
	start, end int
}

// openUnit returns nil for a unit that is damaged or in the rare 64-bit format.
//
// dwarf.New parses the abbreviations of every unit, which takes hundreds of megabytes in a large
// program. So the first unit is made to look as if it reached up to the wanted one.
func (d *debugInfo) openUnit(start int) *unit {
	end := d.unitEnd(start)
	if end > len(d.info) {
		return nil
	}
	if start > 0 {
		defer d.order.PutUint32(d.info, d.order.Uint32(d.info))
		d.order.PutUint32(d.info, uint32(start-4))
	}
	s := d.sections
	data, err := dwarf.New(s[".debug_abbrev"], nil, nil, d.info[:end], s[".debug_line"], nil, s[".debug_ranges"], s[".debug_str"])
	if err != nil {
		return nil
	}
	for _, name := range dwarf5Sections {
		_ = data.AddSection(name, s[name]) // it only stores the slice
	}
	return &unit{Data: data, file: d, start: start, end: end}
}

// root returns a reader at the unit's first entry, just past its header.
func (u *unit) root() *dwarf.Reader {
	const skeletonUnit = 4 // its header also holds the ID of a split unit
	header := u.file.info[u.start:]
	size := 11
	if u.file.order.Uint16(header[4:]) >= 5 {
		if size = 12; header[6] == skeletonUnit {
			size += 8
		}
	}
	reader := u.Reader()
	reader.Seek(dwarf.Offset(u.start + size))
	return reader
}

// entry follows a reference, which after link-time optimisation leads into another unit.
func (u *unit) entry(offset dwarf.Offset) (*unit, *dwarf.Entry) {
	if int(offset) < u.start || int(offset) >= u.end {
		starts := u.file.unitStarts()
		next, _ := slices.BinarySearch(starts, int(offset)+1)
		if u = u.file.openUnit(starts[next-1]); u == nil {
			return nil, nil
		}
	}
	reader := u.Reader()
	reader.Seek(offset)
	entry, _ := reader.Next() // nil if damaged
	return u, entry
}
