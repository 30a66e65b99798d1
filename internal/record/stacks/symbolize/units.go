package symbolize

import (
	"debug/dwarf"
	"encoding/binary"
	"slices"

	"golang.org/x/sys/unix"
)

// debugInfo is the DWARF of one file, opened one compilation unit at a time.
type debugInfo struct {
	order    binary.ByteOrder
	sections map[string][]byte
	info     []byte
	starts   []int      // of all units; read only when needed
	shared   *debugInfo // see sharedFile; may be nil
}

var (
	dwarf5Sections = []string{".debug_addr", ".debug_line_str", ".debug_str_offsets", ".debug_rnglists"}
	lineSections   = append([]string{".debug_info", ".debug_abbrev", ".debug_aranges", ".debug_line", ".debug_ranges", ".debug_str"}, dwarf5Sections...)
)

func newDebugInfo(file *object) *debugInfo {
	d := &debugInfo{order: file.ByteOrder, sections: map[string][]byte{}}
	for _, name := range lineSections {
		d.sections[name] = file.section(name)
	}
	d.info = d.sections[".debug_info"]
	return d
}

// unitsSize is how much findLines reads, as far as the index tells.
func (d *debugInfo) unitsSize(all queries) (size int) {
	for _, start := range d.indexedUnits(all) {
		size += d.unitEnd(start) - start
	}
	return size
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
		if !known[start] && !d.partial(start) {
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

// partial reports whether a unit only holds declarations for others, as thousands do after dwz.
func (d *debugInfo) partial(start int) bool {
	const partialUnit = 3
	return d.order.Uint16(d.info[start+4:]) >= 5 && d.info[start+6] == partialUnit
}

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

// follow returns the entry that a field refers to, or nil. After link-time optimisation it lies in
// another unit, and after dwz in another file.
func (u *unit) follow(field *dwarf.Field) (*unit, *dwarf.Entry) {
	offset, local := field.Val.(dwarf.Offset)
	if far, ok := field.Val.(int64); ok && field.Class == dwarf.ClassReferenceAlt && u.file.shared != nil {
		offset = dwarf.Offset(far)
		u = u.file.shared.unitAt(offset)
	} else if !local {
		return nil, nil
	} else if int(offset) < u.start || int(offset) >= u.end {
		u = u.file.unitAt(offset)
	}
	if u == nil {
		return nil, nil
	}
	reader := u.Reader()
	reader.Seek(offset)
	entry, _ := reader.Next() // nil if damaged
	return u, entry
}

func (d *debugInfo) unitAt(offset dwarf.Offset) *unit {
	starts := d.unitStarts()
	next, _ := slices.BinarySearch(starts, int(offset)+1)
	if next == 0 {
		return nil
	}
	return d.openUnit(starts[next-1])
}

// text returns a string of an entry, which dwz may have moved to the shared file.
func (u *unit) text(entry *dwarf.Entry, attr dwarf.Attr) string {
	if field := entry.AttrField(attr); field != nil && field.Class == dwarf.ClassStringAlt && u.file.shared != nil {
		offset, _ := field.Val.(int64)
		all := u.file.shared.sections[".debug_str"]
		return unix.ByteSliceToString(all[min(int(offset), len(all)):])
	}
	text, _ := entry.Val(attr).(string)
	return text
}
