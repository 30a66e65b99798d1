package symbolize

import (
	"cmp"
	"debug/dwarf"
	"path/filepath"
)

// searchUnit answers the queries that lie in the unit at start.
func (d *debugInfo) searchUnit(start int, all queries) {
	u := d.openUnit(start)
	if u == nil {
		return
	}
	entries := u.root()
	root, _ := entries.Next()
	if root == nil || len(u.covered(root, all)) == 0 {
		return
	}
	lines, _ := u.LineReader(root)
	if lines == nil {
		return
	}
	folder := u.text(root, dwarf.AttrCompDir)
	locate := func(file *dwarf.LineFile, line int) place {
		switch {
		case file == nil:
			return place{}
		case filepath.IsAbs(file.Name) || !filepath.IsAbs(folder):
			return place{filepath.Clean(file.Name), line}
		}
		return place{filepath.Join(folder, file.Name), line}
	}
	findPlaces(lines, all, locate)
	u.findFrames(entries, all, func(inlined *dwarf.Entry) place {
		file, _ := inlined.Val(dwarf.AttrCallFile).(int64)
		line, _ := inlined.Val(dwarf.AttrCallLine).(int64)
		if files := lines.Files(); file < int64(len(files)) {
			return locate(files[file], int(line))
		}
		return place{}
	})
}

func (u *unit) covered(entry *dwarf.Entry, all queries) queries {
	var found queries
	ranges, _ := u.Ranges(entry) // an entry with damaged ranges covers nothing
	for _, r := range ranges {
		found = append(found, all.within(r[0], r[1])...)
	}
	return found
}

// findPlaces reads the line table once. LineReader.SeekPC would miss sequences that are out of order.
func findPlaces(lines *dwarf.LineReader, all queries, locate func(*dwarf.LineFile, int) place) {
	var row dwarf.LineEntry
	previous, discarded := dwarf.LineEntry{EndSequence: true}, false
	for ; lines.Next(&row) == nil; previous = row {
		if previous.EndSequence {
			discarded = row.Address == 0
		} else if !discarded {
			for _, q := range all.within(previous.Address, row.Address) {
				q.place = locate(previous.File, previous.Line)
			}
		}
	}
}

// findFrames skips no subtree, because a procedure that Fortran contains in another lies outside the
// addresses of its parent.
func (u *unit) findFrames(entries *dwarf.Reader, all queries, caller func(*dwarf.Entry) place) {
	for entry, _ := entries.Next(); entry != nil; entry, _ = entries.Next() {
		switch entry.Tag {
		case dwarf.TagSubprogram:
			for _, q := range u.covered(entry, all) {
				plain, symbol := u.names(entry)
				q.frames = []frame{{function: sourceName(plain, cmp.Or(symbol, q.symbol))}}
			}
		case dwarf.TagInlinedSubroutine:
			for _, q := range u.covered(entry, all) {
				q.frames = append(q.frames, frame{function: sourceName(u.names(entry)), calledFrom: caller(entry)})
			}
		}
	}
}

// attrOldLinkageName is DW_AT_MIPS_linkage_name, which compilers write before DWARF 4.
const attrOldLinkageName dwarf.Attr = 0x2007

// names gathers a function's names from its entry and from the declarations that this refers to.
func (u *unit) names(entry *dwarf.Entry) (plain, symbol string) {
	const maxReferences = 8
	for range maxReferences {
		plain = cmp.Or(plain, u.text(entry, dwarf.AttrName))
		symbol = cmp.Or(symbol, u.text(entry, dwarf.AttrLinkageName), u.text(entry, attrOldLinkageName))
		next := cmp.Or(entry.AttrField(dwarf.AttrAbstractOrigin), entry.AttrField(dwarf.AttrSpecification))
		if next == nil {
			break
		}
		if u, entry = u.follow(next); entry == nil {
			break
		}
	}
	return plain, symbol
}
